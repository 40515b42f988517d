"""The page that real runs leave, however they end."""

import os
import queue

import pytest

from surefit.launch import supervise
from tests.reporting.folders import Page, start, step, write_run
from tests.support import Command, as_arguments, events, summary, wait_for

pytestmark = pytest.mark.slow


def train(settings, *more):
    return Command("train", "toy", *as_arguments(settings), *more)


def files_of(run):
    files = [path for path in run.rglob("*") if path.is_file() and path.name not in ("log.txt", ".lock")]
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in files}


def test_a_run_has_a_page_at_every_stage_and_a_refused_start_leaves_it_alone(toy):
    run = toy["run.out"]
    page = run / "report.html"
    running = train(toy, "--steps", 100_000, "toy.pause=0.05")
    running.until(lambda: events(run, "step"))
    assert Command("report", run, "--json").finish().json == {"report": str(page), "status": "running"}
    assert "of 100,000, with about" in Page(page).text

    Command("stop", run).finish()
    assert running.finish(130).err.splitlines()[-1] == f"The report is in {page}"
    steps = summary(run)["steps"]
    assert f"Stopped after step {steps} of 100,000. The same train command goes on" in Page(page).text

    before = files_of(run)
    assert "report" not in train(toy, "--seed", 5).finish(2).err.splitlines()[-1]
    assert files_of(run) == before

    train(toy, "--steps", steps + 2).finish()
    text = Page(page).text
    assert f"Trained for {steps + 2} steps" in text and f"{summary(run)['metrics']['error']:.4g}" in text
    assert "where the run was resumed" in text and f"steps: {steps + 2}" in text


def test_a_page_that_cannot_be_written_does_not_harm_the_run(toy):
    run = toy["run.out"]
    running = train(toy, "--steps", 2, "--json")
    running.until((run / "summary.json").exists)
    (run / "report.html").mkdir()
    running.finish()
    assert running.json["status"] == "done" and events(run)[-1]["event"] == "end"
    assert "[report-failed]" in running.err and "The report is in" not in running.err

    refused = Command("report", run, "--json").finish(2)
    assert [problem["id"] for problem in refused.json["problems"]] == ["out-unusable"]


def test_a_dead_run_is_called_dead_and_a_folder_that_is_no_run_is_refused(tmp_path):
    run = write_run(tmp_path / "run", [start(), step(1)])
    run.summary.write_text('{"status": "running"}', encoding="utf-8")
    page = run.path / "report.html"
    assert Command("report", run.path).finish().out == f"{page}\n"
    assert "run dead Its process ended without warning after step 1." in Page(page).text

    assert "[run-not-found]" in Command("report", tmp_path).finish(2).err
    assert not (tmp_path / "report.html").exists()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a file whose reading hangs")
def test_a_page_that_hangs_on_a_file_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(supervise, "_REPORT_TIMEOUT", 0.2)
    run = write_run(tmp_path, [])
    os.mkfifo(run.skipped)
    assert "given up" in supervise._report_failure(run, "done", queue.SimpleQueue())
    run.skipped.open("wb").close()  # Lets the thread end.
    wait_for((tmp_path / "report.html").exists)
