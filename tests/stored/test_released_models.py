"""A run of every model family, as each released format stored it. See scripts/store_runs.py."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.stored.archive import predictions, scores, unpack
from tests.support import Here, losses

ARCHIVES = sorted(Path(__file__).parent.glob("models-*/*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: f"{path.parent.name}/{path.name.partition('.')[0]}")
def stored(request, tmp_path):
    if request.param.name.startswith("tts_piper"):
        pytest.importorskip("onnx")
    return SimpleNamespace(**unpack(request.param, tmp_path), run=tmp_path / "run")


def near(value):
    """Like `pytest.approx`, through nested lists and tables. A rounded number may be off by one place."""
    if isinstance(value, dict):
        return {key: near(item) for key, item in value.items()}
    if isinstance(value, list):
        return [near(item) for item in value]
    if not isinstance(value, float):
        return value
    place = next((10**-digits for digits in (2, 3) if round(value, digits) == value), 0)
    return pytest.approx(value, rel=1e-3, abs=1.1 * place)


def test_the_run_goes_on_with_the_losses_that_it_would_have_had(stored):
    resumed = Here(stored.task, stored.settings).train(stop_after=6)
    expected = {int(step): loss for step, loss in stored.losses.items()}
    assert losses(resumed.events("step")) == pytest.approx(expected, rel=1e-4)


def test_the_model_scores_and_predicts_as_it_did(stored, tmp_path):
    found = scores(stored.run, stored.task, stored.settings["data.valid"])
    expected = {  # The table of errors by keypoint is rounded.
        name: near(each) if isinstance(each, dict) else pytest.approx(each, rel=1e-4, abs=1e-6)
        for name, each in stored.scores.items()
    }
    assert {name: found[name] for name in stored.scores} == expected
    results = zip(predictions(stored.run, stored.request, tmp_path / "out"), stored.predictions, strict=True)
    assert [{key: now[key] for key in then} for now, then in results] == near(stored.predictions)


@pytest.mark.slow
def test_the_run_goes_on_from_its_own_config(stored):
    longer = {"train.steps": 6} if getattr(stored, "finished", False) else {}
    resumed = Here(stored.run, longer).train(stop_after=4)
    assert losses(resumed.events("step")) == pytest.approx({4: stored.losses["4"]}, rel=1e-4)
