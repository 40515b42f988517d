"""`doctor --train`: running the trials, and saying at which stage any of them failed, crashed or hung."""

import json
import queue
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from surefit.core.problems import Problem
from surefit.core.reporter import Reporter
from surefit.core.units import show_duration
from surefit.launch.child import ChildProcess
from surefit.launch.wire import Inbox, in_background
from surefit.launch.workers import worker_environment
from surefit.registry import BUILT_IN

STAGES = ("train", "save", "resume", "predict")
_STAGE_TIMEOUT = 180.0
"""Seconds for one stage."""
Trial = dict[str, Any]


def run_trials(devices: Sequence[str], reporter: Reporter, timeout: float = _STAGE_TIMEOUT) -> list[Trial]:
    """For each device and task: how each stage went, with the `seconds` in all or the `error`."""
    trials = []
    with tempfile.TemporaryDirectory(prefix="surefit-doctor-", ignore_cleanup_errors=True) as folder:
        for number, device in enumerate(devices):
            waiting = list(BUILT_IN)
            while waiting:  # A process that crashes takes only one task with it.
                for trial in _in_one_process(
                    list(waiting), device, Path(folder, str(number)), reporter, timeout
                ):
                    trials.append({"task": waiting.pop(0), "device": device, **trial})
    return trials


def _in_one_process(
    tasks: list[str], device: str, folder: Path, reporter: Reporter, timeout: float
) -> Iterator[Trial]:
    environment = {**worker_environment(), "HF_HUB_OFFLINE": "1", "SUREFIT_CACHE": str(folder / "cache")}
    child = ChildProcess(
        "surefit.diagnose.trials", json.dumps([str(folder), device, *tasks]), environment, subprocess.DEVNULL
    )
    inbox: Inbox = queue.SimpleQueue()

    def listen() -> None:
        for message in child.messages():
            inbox.put(message)
        inbox.put({"event": "end", "error": child.ending()})

    in_background(listen)
    try:
        for task in tasks:
            reporter.phase(f"trying {task} on {device}")
            message: dict[str, Any] = {"event": "stage", "stage": STAGES[0]}
            while message["event"] == "stage":
                stage = STAGES.index(message["stage"])
                try:
                    message = inbox.get(timeout=timeout)
                except queue.Empty:
                    message = {"event": "end", "error": f"there was no answer in {show_duration(timeout)}"}
            is_last, passed = message.pop("event") == "end", stage if "error" in message else len(STAGES)
            outcomes = {
                name: "ok" if at < passed else "FAILED" if at == passed else "-"
                for at, name in enumerate(STAGES)
            }
            yield outcomes | message
            if is_last:
                return
    finally:
        child.kill()
        child.reap(timeout=2)


def failures(trials: Sequence[Trial]) -> Iterator[Problem]:
    for trial in trials:
        if stage := next((name for name in STAGES if trial[name] == "FAILED"), None):
            fix = "Please report it, with this table." + " Until then, use --device cpu." * (
                trial["device"] != "cpu"
            )
            yield Problem(
                "trial-failed",
                f"{trial['task']} on {trial['device']}",
                f"at '{stage}': {trial['error']}",
                fix,
            )


def table_lines(trials: Sequence[Trial]) -> list[str]:
    columns = ("task", "device", "precision", *STAGES, "seconds")
    rows = [columns, *([str(trial.get(name, "-")) for name in columns] for trial in trials)]
    return ["".join(f"{cell:<11}" for cell in row).rstrip() for row in rows]
