"""What a release stored opens in every later one. The folders here are never written again."""

import shutil
from pathlib import Path

import pytest

import surefit
from tests.support import Here, losses

FORMAT_1 = Path(__file__).parent / "format-1"


def test_a_run_stopped_in_format_1_goes_on_as_it_would_have_then(toy):
    shutil.copytree(FORMAT_1, toy["run.out"])
    run = Here(
        "toy", {**toy, "train.steps": 6, "eval.every": 2, "train.ema": 0.9, "train.average": 2}
    ).train()
    assert losses(run.events("step")) == pytest.approx({4: 0.174094, 5: 0.170018, 6: 0.166009}, rel=1e-4)


def test_its_config_and_its_model_still_open(toy):
    data = {key: toy[key] for key in ("data.train", "data.valid", "run.out")}
    assert surefit.check(FORMAT_1 / "config.yaml", settings=data)["plan"]["steps"] == 6
    assert surefit.evaluate(FORMAT_1 / "model", toy["data.valid"])["count"] == 7
