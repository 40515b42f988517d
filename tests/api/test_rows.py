"""Training on rows in memory."""

import inspect

import numpy as np
import pytest
from typer.main import get_command

import surefit
from surefit.api.rows import as_path
from surefit.cli.main import app
from tests.contract.case import load_case
from tests.support import Here, tones


def test_every_verb_but_serve_is_a_typed_function():
    renamed = {"eval": "evaluate", "import": "import_job"}
    verbs = {name for name, each in get_command(app).commands.items() if not each.hidden} - {"serve"}
    assert len(verbs) > 12
    for verb in verbs:
        signature = inspect.signature(getattr(surefit, renamed.get(verb, verb)))
        assert signature.return_annotation is not signature.empty
        assert all(each.annotation is not each.empty for each in signature.parameters.values())


def rows_of(task):
    rng = np.random.default_rng(0)
    if task == "asr":
        return [
            {"audio": tones(text, rng), "rate": 16000, "text": text} for text in ("ab", "cd", "bad", "ca") * 2
        ]
    if task == "translate":
        return [(f"house {n}", f"Haus {n}") for n in range(8)]
    pictures = rng.integers(0, 255, (8, 64, 64, 3), np.uint8)
    return [{"image": each, "keypoints": [[10, 10], [40, 30], [np.nan] * 2]} for each in pictures]


@pytest.mark.parametrize("task", ["asr", "translate", "pose"])
def test_rows_train_and_are_found_again(task, tmp_path):
    model = {
        key: value for key, value in load_case(task).prepare(tmp_path).items() if key.startswith("model.")
    }
    path = as_path(rows_of(task))
    assert path == as_path(iter(rows_of(task)))
    settings = model | {"data.train": path, "train.steps": 1, "run.out": tmp_path / "run"}
    context = Here(task, settings).context
    assert len(context.train) + len(context.valid) == 8


@pytest.mark.slow
def test_train_takes_rows(tmp_path):
    rows = rows_of("pose")
    surefit.train("pose", train=rows[:6], valid=rows[6:], model="tiny", steps=1, out=tmp_path)
    assert surefit.evaluate(tmp_path, rows[:3])["count"] == 3


def test_rows_that_cannot_be_read_are_named():
    with pytest.raises(surefit.SurefitError, match="needs its `rate`"):
        as_path([{"audio": np.zeros(100), "text": "a"}])
