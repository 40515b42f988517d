"""surefit's own logs and run folders, other toolkits' folders, and the command."""

import os

import pytest

from surefit import SurefitError
from surefit.core.problems import Problem
from surefit.core.run_folder import RunFolder
from surefit.diagnose.explain import explain_path
from surefit.reporting.console import Console
from surefit.reporting.journal import Journal
from tests.logs.writing import LAUNCHER_REPORT, NO_CUDA_FOR_TENSORFLOW, OUT_OF_MEMORY, WATCHDOG, steps
from tests.support import SUREFIT, Command, as_arguments

SKIPPED = Problem("audio-unreadable", "train.csv:4", "the file is damaged", "Replace it.", "warning")
FULL = Problem("disk-space", "run", "No space left on device", "Free some.")


def start(folder, *problems, status=None, output=""):
    """One start of a run, recorded as its supervisor would. With no status, it is killed."""
    run, console = RunFolder(folder), Console()
    console.muted = True
    with run.owned(), Journal(run, console) as journal:
        journal.log(f"  validation 7 examples held out from the training data\n{output}")
        for problem in problems:
            console.show(journal.record({"event": "problem", **problem.to_json()}))
        if status:
            console.show(journal.finish(status, refused=False))


def ids_in(path):
    return [finding.id for finding in explain_path(path)[1].findings]


@pytest.mark.slow
def test_a_real_run_that_went_well_has_no_finding(toy):
    run = toy["run.out"]
    printed = Command("train", "toy", "--steps", 3, *as_arguments(toy)).finish().err
    (run.parent / "console.txt").write_text(printed, encoding="utf-8")
    for path in (run, run / "log.txt", run / "events.jsonl", run.parent / "console.txt"):
        answer = explain_path(path)[1]
        assert (answer.toolkit, answer.findings, answer.first_error) == ("surefit", [], None)


def test_recorded_problems_are_given_as_recorded_with_the_error_first(tmp_path):
    start(tmp_path, SKIPPED, SKIPPED.at("train.csv:9"), FULL, status="failed")
    for path in (tmp_path, tmp_path / "log.txt", tmp_path / "events.jsonl"):
        error, warning = explain_path(path)[1].findings
        assert (error.id, error.cause, error.fix) == (
            "disk-space",
            "run: No space left on device",
            "Free some.",
        )
        assert (warning.id, warning.severity) == ("audio-unreadable", "warning")


def test_the_error_of_an_earlier_start_is_over(tmp_path):
    start(tmp_path, SKIPPED, FULL, status="failed")
    start(tmp_path, status="done")
    assert ids_in(tmp_path) == ["audio-unreadable"]


def test_a_crashed_workers_traceback_is_explained(tmp_path):
    crashed = Problem("worker-crashed", "rank 0", "OutOfMemoryError", "See the log.")
    start(tmp_path, crashed, status="failed", output=OUT_OF_MEMORY)
    assert ids_in(tmp_path) == ["gpu-oom", "worker-crashed"]


def test_a_run_that_was_killed_is_dead_but_one_that_is_going_is_not(tmp_path):
    start(tmp_path)
    assert ids_in(tmp_path) == ["run-dead"]
    with RunFolder(tmp_path).owned():
        assert ids_in(tmp_path) == []


def test_of_several_ranks_logs_the_one_with_the_cause_is_taken(tmp_path):
    with pytest.raises(SurefitError, match="log-not-found"):
        explain_path(tmp_path)
    for rank, log in enumerate([WATCHDOG, OUT_OF_MEMORY, steps(3)]):
        (tmp_path / f"trainer_{rank}_log.txt").write_text(log, encoding="utf-8")
    assert explain_path(tmp_path)[0].name == "trainer_1_log.txt"


def test_the_command_reads_standard_input_without_torch(tmp_path):
    log = tmp_path / "train.log"
    log.write_text(NO_CUDA_FOR_TENSORFLOW + OUT_OF_MEMORY + LAUNCHER_REPORT, encoding="utf-16")
    with log.open("rb") as file:
        timed = (SUREFIT[0], "-X", "importtime", *SUREFIT[1:])
        command = Command("explain", "-", "--json", stdin=file, prefix=timed).finish()
    assert "torch" not in command.err
    (finding,) = command.json["findings"]
    assert (finding["id"], finding["line"]) == ("gpu-oom", 6)
    assert finding["cause"] and finding["fix"]
    assert [item["role"] for item in command.json["noise"]] == ["harmless", "secondary", "secondary"]


def test_a_log_cannot_command_the_terminal(tmp_path):
    log = tmp_path / "train.log"
    log.write_text("ValueError: \x1b]0;title\x07 \u202egnp.exe", encoding="utf-8")
    printed = Command("explain", log).finish().out
    assert printed.startswith("No known cause. The first real error is on line 1:")
    assert all(character.isprintable() or character == "\n" for character in printed)


def test_what_cannot_be_read_is_refused(tmp_path):
    answer = Command("explain", tmp_path / "absent.log", "--json").finish(2).json
    assert answer["problems"][0]["id"] == "data-path-missing"
    if os.name == "posix":
        with pytest.raises(SurefitError, match="device"):
            explain_path(type(tmp_path)("/dev/zero"))
