"""A run does not depend on there being memory for its samples, or for what is fitted after it."""

from contextlib import contextmanager

import torch

from surefit.core.model_folder import damaged_files
from surefit.tasks.pose.demo import write_scenes
from tests.support import Here
from tests.tasks.tts.voices import write_corpus


@contextmanager
def no_memory_for(run, phase):
    def ask_for_too_much(*_):
        if run.context.reporter.current.name.startswith(phase):
            torch.empty(2**60, dtype=torch.uint8)

    with torch.nn.modules.module.register_module_forward_pre_hook(ask_for_too_much):
        yield


def test_training_goes_on_without_its_samples(tmp_path):
    settings = {"model.name": "tiny", "data.train": write_corpus(tmp_path), "train.steps": 2}
    run = Here("tts", {**settings, "eval.every": 2, "run.out": tmp_path / "run"})
    with no_memory_for(run, "making samples"):
        assert run.train().status == "done"
    assert [(event["step"], event["files"]) for event in run.events("eval")] == [(0, []), (2, [])]
    assert ["making samples" in problem["cause"] for problem in run.problems("host-oom")] == [True, True]
    assert not damaged_files(run.run.model)


def test_a_model_is_kept_without_its_calibration_and_the_same_command_adds_it(tmp_path):
    settings = {"model.name": "tiny", "data.train": write_scenes(tmp_path, train=4, valid=2, side=64)}
    settings |= {"data.image_size": 64, "train.steps": 1, "run.out": tmp_path / "run"}
    run = Here("pose", settings)
    with no_memory_for(run, "calibrating"):
        assert run.train().status == "done"
    [problem] = run.problems("host-oom")
    assert problem["severity"] == "warning" and "same command" in problem["fix"]
    card = run.run.model / "surefit.json"
    assert not damaged_files(run.run.model) and "calibration" not in run.run.read(card)
    assert not Here("pose", settings).train().events("step")
    assert "calibration" in run.run.read(card)
