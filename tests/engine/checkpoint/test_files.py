"""What users do to a run's folders, and what a bad disk does."""

import os
import shutil
import sys

import pytest

from surefit import SurefitError, evaluate
from surefit.core.written import RECORD
from tests.support import Command, Here, as_arguments, summary


@pytest.fixture
def settings(toy):
    return {**toy, "train.steps": 4, "eval.every": 1, "checkpoint.every": 1, "train.average": 2}


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize("recorded", [True, False], ids=["format 2", "format 1"])
def test_what_a_user_added_or_edited_outlives_every_save(settings, recorded):
    run = Here("toy", settings).train().run
    folders = [run.model, *run.checkpoints.iterdir(), *run.candidates.iterdir()]
    for number, folder in enumerate(folders):
        (folder / "lm").mkdir()
        (folder / "lm" / "notes.txt").write_text(f"notes {number}", encoding="utf-8")
        if not recorded:
            (folder / RECORD).unlink()
            (folder / "README.md").unlink(missing_ok=True)
    edited = [run.config, run.model / "surefit.json"][: 1 + recorded]
    for path in edited:
        path.write_bytes(path.read_bytes() + b"\n\n")
    wanted = {f"notes {n}".encode() for n in range(len(folders))} | {path.read_bytes() for path in edited}
    longer = Here("toy", {**settings, "train.steps": 20}).train()
    assert any(event["best"] for event in longer.events("eval")) and not folders[1].exists()
    assert wanted <= set(snapshot(run.path).values())
    assert (run.model / "lm" / "notes.txt").exists()
    assert len(list(run.path.rglob("*.old-*"))) == len(edited)


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def zeroed(path):
    path.write_bytes(path.read_bytes()[:-200] + bytes(200))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("model.safetensors", cut),
        ("model.safetensors", zeroed),
        ("model.safetensors", os.unlink),
        ("surefit.json", cut),
        ("", shutil.rmtree),
    ],
)
@pytest.mark.parametrize("more", [{"train.average": 1}, {"train.ema": 0.5, "optim.lr": 0.3}])
def test_a_damaged_model_is_named_and_restored(settings, name, damage, more):
    run = Here("toy", settings | more).train().run
    weights = (run.model / "model.safetensors").read_bytes()
    was_averaged = "averaged" in run.read(run.model / "surefit.json")
    damage(run.model / name)
    [problem] = Here("toy", settings | more).train().problems("model-damaged")
    assert ("weights are intact" if name == "surefit.json" else "restored from step") in problem["cause"]
    if name == "model.safetensors" or not was_averaged:
        assert (run.model / "model.safetensors").read_bytes() == weights
    assert not Here("toy", settings | more).train().problems("model-damaged")


def test_damage_that_still_loads_is_named_when_the_model_is_used(settings, capsys):
    zeroed(Here("toy", settings).train().run.model / "model.safetensors")
    evaluate(settings["run.out"], settings["data.valid"])
    assert "[model-damaged]" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no umask")
@pytest.mark.parametrize("umask", [0o022, 0o007])
def test_the_umask_decides_who_may_read(settings, umask):
    before = os.umask(umask)
    try:
        run = Here("toy", {**settings, "model.freeze": ["layers"]}).train().run
    finally:
        os.umask(before)
    assert {path.stat().st_mode & 0o777 for path in snapshot(run.path)} == {0o666 & ~umask}


@pytest.mark.slow
def test_missing_checkpoints_are_named_and_a_refused_start_changes_nothing(toy, tmp_path):
    def train(*more, code=0):
        return Command("train", "toy", *as_arguments(toy), *more).finish(code)

    run = toy["run.out"]
    train("--steps", 3)
    before = snapshot(run)
    assert "is back in" in train("--fresh", f"data.train={tmp_path / 'absent'}", code=2).err
    assert snapshot(run) == before and not list(tmp_path.glob("run.old-*"))

    shutil.rmtree(run / "checkpoints")
    before = snapshot(run)
    again = train("--steps", 3, "--json")
    assert "finished at step 3, but no checkpoint is left" in again.err
    assert again.json["steps"] == summary(run)["steps"] == 3
    with pytest.raises(SurefitError, match="--model"):
        Here("toy", {**toy, "train.steps": 6}).train()
    assert snapshot(run) == before


def test_a_run_that_is_ahead_of_its_checkpoints_says_so(settings):
    run = Here("toy", settings).train().run
    run.summary.write_text('{"status": "stopped", "steps": 4}', encoding="utf-8")
    assert run.missing_checkpoint() is None
    shutil.rmtree(run.saved_steps()[-1][1])
    assert (
        "had saved step 4, but the newest checkpoint left is that of step 3" in run.missing_checkpoint().cause
    )
