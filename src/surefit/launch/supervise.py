"""Running a training job from this process, as node 0 or as one of the others."""

import os
import queue
import time
from pathlib import Path

from surefit.core.files import writing
from surefit.core.problems import SurefitError, first_line, refuse, warning
from surefit.core.run_folder import RunFolder
from surefit.core.settings import Settings
from surefit.core.shell import command
from surefit.core.units import show_duration
from surefit.launch.exit_codes import FAILED, REFUSED
from surefit.launch.follower import Follower
from surefit.launch.leader import Leader
from surefit.launch.node import Outcome
from surefit.launch.signals import signals_into
from surefit.launch.topology import find_topology, local_gpus
from surefit.launch.wire import Inbox, drain, in_background
from surefit.reporting.console import Console
from surefit.reporting.journal import Journal
from surefit.reporting.trackers import Trackers
from surefit.reporting.wording import program, short_path

_REPORT_TIMEOUT = 60.0


def supervise(settings: Settings, fresh: bool, console: Console) -> Outcome:
    """Raises SurefitError if the job cannot even begin; later problems are shown and returned."""
    inbox: Inbox = queue.SimpleQueue()
    with signals_into(inbox):
        topology = find_topology(settings, os.environ)
        console.set_phase("looking for GPUs")
        gpus = local_gpus(settings, topology)
        if topology.node_rank > 0:
            if topology.launcher != "surefit":
                console.muted = True  # The launcher merges every task's output, and node 0 says it all.
            return Follower(settings, topology, gpus, inbox, console).run()

        run = RunFolder(settings.run.out or "")
        check_model_is_elsewhere(settings, run)
        with run.owned():
            run.tidy()
            aside = run.move_aside() if fresh else None
            gap = run.missing_checkpoint()
            with Journal(run, console, Trackers(run, settings)) as journal:
                if gap:
                    console.show(journal.record({"event": "problem", **gap.to_json()}))
                if aside:
                    console.show(journal.record({"event": "note", "text": f"The old run is now in {aside}."}))
                outcome = Leader(settings, topology, gpus, inbox, console).run(journal)
                # A crash leaves its traceback in the new log, which must then stay.
                if not aside or journal.has_started or outcome.code == FAILED:
                    _write_report(journal, outcome, inbox, console)
                    return outcome
            with writing(run.path, f"the old run, which is in {aside},"):
                run.move_back(aside)
            console.say(f"The old run is back in {short_path(run.path)}, as it was.")
            return outcome


def check_model_is_elsewhere(settings: Settings, run: RunFolder) -> None:
    model = Path(settings.model.name or "")
    if model.is_absolute() and model.resolve() in (run.path.resolve(), run.model.resolve()):
        cause = "the run would replace the very model that it starts from"
        fix = "Give another --out. To lengthen this run, repeat its first command with a greater length."
        raise refuse("out-unusable", run.path, cause, fix)


def _write_report(journal: Journal, outcome: Outcome, inbox: Inbox, console: Console) -> None:
    """The run is over and saved by now, and nothing here may change how it ended."""
    run, page = journal.run, journal.run.report
    console.set_phase("writing the report")
    if journal.changed_the_record and (cause := _report_failure(run, journal.summary["status"], inbox)):
        fix = f"The run is not affected. To try again: {command(*program(), 'report', short_path(run.path))}"
        console.show({"event": "problem", **warning("report-failed", page, cause, fix).to_json()})
    elif outcome.code != REFUSED and page.exists():
        console.say(f"The report is in {short_path(page)}")


def _report_failure(run: RunFolder, status: str, inbox: Inbox) -> str | None:
    """On a thread that can be left behind: it reads the user's audio, from a disk that may have hung."""
    causes = []

    def write() -> None:
        try:
            from surefit.reporting.page import write_page

            write_page(run, status)
        except SurefitError as error:
            causes.append(error.problems[0].cause)
        except Exception as error:
            causes.append(f"the report could not be made: {type(error).__name__}: {first_line(error)}")

    thread, began = in_background(write), time.monotonic()
    while thread.is_alive():
        thread.join(0.1)
        waited = time.monotonic() - began
        # Launchers repeat a signal at once, which is no sign of impatience.
        interrupted = any(message["event"] == "signal" for message in drain(inbox, 0)) and waited > 1
        if thread.is_alive() and (interrupted or waited > _REPORT_TIMEOUT):
            return f"the report was given up after {show_duration(waited)}"
    return next(iter(causes), None)
