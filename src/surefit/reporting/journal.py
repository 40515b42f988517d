"""The run folder's record of what happened: events, log and summary."""

import os
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from surefit.core.files import to_json, write_json
from surefit.core.model_folder import CARD
from surefit.core.problems import Problem
from surefit.core.reporter import Event
from surefit.core.run_folder import RUN_FORMAT, RunFolder
from surefit.reporting.console import Console
from surefit.reporting.trackers import Trackers
from surefit.reporting.wording import printable

_MOST_PROBLEMS_RETURNED = 10_000


class AppendedFile:
    """Holds on to what a full disk will not take, and leaves no half line behind."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._pending = bytearray()
        # A kill in the middle of a write leaves a line that no reader could parse.
        with suppress(OSError), path.open("r+b") as file:
            start = file.seek(max(file.seek(0, os.SEEK_END) - 1_000_000, 0))
            tail = file.read()
            if not tail.endswith(b"\n"):
                file.truncate(start + tail.rfind(b"\n") + 1)

    def add(self, line: str) -> None:
        self._pending += line.encode("utf-8", "backslashreplace") + b"\n"

    def flush(self) -> None:
        with suppress(OSError), self._path.open("ab", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            if file.write(self._pending) == len(self._pending):
                self._pending.clear()
            else:
                file.truncate(size)


class Journal:
    def __init__(self, run: RunFolder, console: Console, trackers: Trackers | None = None) -> None:
        self.run, self._trackers = run, trackers
        self._console = console
        self._events, self._log = AppendedFile(run.events), AppendedFile(run.log)
        self.summary: dict[str, Any] = run.read(run.summary)
        self.problems: list[Problem] = []
        self.changed_the_record = not run.has_work()
        """A start that is refused, or has nothing left to do, leaves an earlier run's files as they were."""
        self._state: dict[str, Any] = {"pid": os.getpid(), "host": socket.gethostname()}
        self._before = self.summary.get("before", {}) if run.has_work() else {}
        self._furthest = 0
        self.has_started = False

    def __enter__(self) -> Self:
        self._console.copy_to = self.log
        self.publish_state("starting")
        if self.changed_the_record:
            self._write_summary("running")
        return self

    def __exit__(self, *error: object) -> None:
        if self._trackers:
            self._trackers.close(self._console.set_phase)
            self._tell_of_trackers()
        self._console.copy_to = None

    @property
    def reach(self) -> tuple[int, int]:
        """How far the run has come: its furthest step, and its saved one."""
        return self._furthest, max((step for step, _ in self.run.saved_steps()), default=0)

    def record(self, event: Event) -> Event:
        event = {"event": event["event"], "time": round(time.time(), 3), **event}
        match event["event"]:
            case "problem" if len(self.problems) < _MOST_PROBLEMS_RETURNED or event["severity"] == "error":
                self.problems.append(Problem.from_json(event))
            case "plan":
                planned = None if event.get("by_the_clock") else event["steps"]
                self._state |= {"planned_steps": planned, "seconds_left": event["estimated_seconds"]}
            case "start":
                event["format"] = RUN_FORMAT
                self.changed_the_record = self.has_started = True
                self._state["step"] = event["step"]
                self._write_summary("running")
            case "step":
                self._state |= {"step": event["step"], "seconds_left": event["seconds_left"]}
                self._furthest = max(self._furthest, event["step"])
            case "eval" | "checkpoint":
                self._before = self._before if event["step"] else event["metrics"]
                self._write_summary("running")
        self._events.add(to_json(event, ascii_only=True))
        if self.changed_the_record:
            self._events.flush()
        if self._trackers:
            self._trackers.add(event)
            self._tell_of_trackers()
        return event

    def _tell_of_trackers(self) -> None:
        for problem in self._trackers.news() if self._trackers else ():
            self._console.show(self.record({"event": "problem", **problem.to_json()}))

    def log(self, text: str) -> None:
        for line in text.rstrip("\n").split("\n"):
            self._log.add(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {printable(line)}")
        if self.changed_the_record:
            self._log.flush()

    def finish(self, status: str, refused: bool) -> Event:
        with suppress(OSError):
            self.run.tidy()
        already_done = self.summary.get("status") == "done" and status != "failed"
        results = self.run.read(self.run.model / CARD).get("calibration", {}).get("results", {})
        is_news = any(self.summary.get(name) != value for name, value in results.items())
        self.changed_the_record |= not refused and (is_news or not already_done)
        self._write_summary(status)
        return self.record({"event": "end", **self.summary, "refused": refused})

    def publish_state(self, phase: str) -> None:
        with suppress(OSError):
            write_json(self.run.live, {**self._state, "phase": phase, "time": time.time()}, durable=False)

    def _write_summary(self, status: str) -> None:
        card = self.run.read(self.run.model / CARD)
        self.summary = {
            "format": RUN_FORMAT,
            "status": status,
            "steps": self.reach[1]
            or (0 if self.changed_the_record and status != "done" else self.summary.get("steps", 0)),
            "metrics": card.get("metrics", {}),
            "model": str(self.run.model) if card else None,
            "best_step": card.get("step"),
            "before": self._before,
            "planned_steps": self._state.get("planned_steps"),
            **card.get("calibration", {}).get("results", {}),
        }
        if self.changed_the_record:
            try:
                write_json(self.run.summary, self.summary, durable=status != "running")
            except OSError:
                # A full disk has no room for a second copy, but the old one's block will hold this.
                with suppress(OSError), self.run.summary.open("r+b") as file:
                    file.write(to_json(self.summary, ascii_only=True).encode())
                    file.truncate()
