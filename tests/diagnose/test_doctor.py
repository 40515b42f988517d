import os
import sys
import tomllib
from pathlib import Path

import psutil
import pytest

from surefit.core.reporter import Reporter
from surefit.diagnose.doctor import examine, report_lines
from surefit.diagnose.training_check import failures, run_trials, table_lines
from surefit.registry import BUILT_IN
from tests.support import Command

TOKEN = "a-token-of-no-known-form"


def shadow(folder, module, code):
    (folder / f"{module}.py").write_text(code, encoding="utf-8")
    return os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))


def problems(answer):
    return {(problem["id"], problem["where"]): problem for problem in answer["problems"]}


def test_a_working_machine_is_described_and_listens_on_loopback_only():
    env = {"HF_TOKEN": TOKEN, "GLOO_SOCKET_IFNAME": "absent0", "CUDA_VISIBLE_DEVICES": ""}
    command = Command("doctor", "--json", env=env).finish()
    facts = command.json["plan"]
    # gloo would fail on that adapter, so its success shows that the user's choice of one was not followed.
    assert (command.json["ok"], facts["all_reduce"]) == (True, "gloo")
    assert {"wav", "flac"} <= set(facts["audio_formats"])
    assert facts["speed_against_fp32"]["bf16"] > 0
    assert facts["packages"]["torch"].startswith("2.")
    assert "not found out" not in "".join(report_lines(facts))
    assert TOKEN not in command.out + command.err


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for nvidia-smi is a shell script")
@pytest.mark.slow
def test_a_gpu_that_torch_cannot_use_gets_the_install_command(tmp_path):
    if pytest.importorskip("torch").cuda.is_available():
        pytest.skip("torch can use this machine's GPU")
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GeForce GTX 1650\n", encoding="utf-8")
    (tmp_path / "nvidia-smi").chmod(0o755)
    printed = Command("doctor", env={"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}).finish(2).out
    assert "GeForce GTX 1650 (not used by torch)" in printed
    assert printed.count("[cuda-unavailable]") == 1
    assert "pip install --force-reinstall torch --index-url" in printed


def test_libraries_that_fail_or_crash_are_named_without_private_details(tmp_path):
    shadow(tmp_path, "pycocotools", "import os; os._exit(3)")
    path = shadow(tmp_path, "torch", f"raise OSError({f'cannot load {Path.home()}/c10.dll for {TOKEN}'!r})")
    answer = Command("doctor", "--json", env={"PYTHONPATH": path, "HF_TOKEN": TOKEN}).finish(2).json
    assert problems(answer)["library-broken", "torch"]["cause"].endswith("cannot load ~/c10.dll for [hidden]")
    assert "exit code 3" in problems(answer)["library-broken", "pycocotools"]["cause"]
    assert answer["plan"]["memory_bytes"] > 0
    assert "not found out" in "".join(report_lines(answer["plan"]))


def test_every_extra_is_listed_and_counts_only_with_all_its_packages(monkeypatch):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))
    extras = project["project"]["optional-dependencies"].keys() - {"all", "dev"}
    monkeypatch.setattr("surefit.diagnose.probing.Probing.run", lambda self: None)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: name != "onnxscript")
    assert set(examine(Reporter())["plan"]["extras"]) == extras - {"export", "piper"}


def test_a_library_that_hangs_is_named_and_ended(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", shadow(tmp_path, "torch", "import time; time.sleep(999)"))
    before = set(psutil.Process().children())
    answer = examine(Reporter(), timeout=1)
    assert "no answer" in problems(answer)["library-broken", "torch"]["cause"]
    assert set(psutil.Process().children()) <= before


@pytest.mark.slow
def test_every_task_trains_saves_resumes_and_predicts():
    trials = run_trials(["cpu"], Reporter())
    assert [trial["task"] for trial in trials] == list(BUILT_IN) and not list(failures(trials))
    assert table_lines(trials)[1].split()[:7] == ["asr", "cpu", "fp32", "ok", "ok", "ok", "ok"]


def test_a_trial_that_hangs_is_named_with_its_stage_and_the_others_still_run():
    problems = list(failures(run_trials(["cuda:0"], Reporter(), timeout=0.001)))
    assert [problem.where for problem in problems] == [f"{task} on cuda:0" for task in BUILT_IN]
    assert "at 'train': there was no answer" in problems[0].cause and "--device cpu" in problems[0].fix
