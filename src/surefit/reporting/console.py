"""Standard error: a live display in a terminal, plain lines when piped, and never a long silence."""

import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

from surefit.core.problems import Problem
from surefit.core.reporter import Event, Reporter
from surefit.core.units import show_duration
from surefit.core.version import __version__
from surefit.reporting.notebook import open_cell
from surefit.reporting.wording import lines_for, printable, short_path, step_text

_LONGEST_SILENCE = 5.0
_BRISK_STEP = 2.0
_PROBLEMS_SHOWN_PER_KIND = 20
_WITHOUT_A_LIST = ("predict", "serve", "align", "suggest")
"""Verbs whose warnings are about inputs that neither a run nor `check` reads."""
_STYLES = {"error": "bold red", "warning": "yellow"}


class Console:
    def __init__(self) -> None:
        self.phase: dict[str, Any] = {"phase": "starting", "fraction": None}
        self.copy_to: Callable[[str], None] | None = None
        """Also gets every line, as a pipe would."""
        self.warnings: list[Problem] = []
        """All so far, shown or not."""
        self.muted = False
        self._lock = threading.RLock()
        self._closed = threading.Event()
        self._terminal: Any = None
        self._followed: Reporter | None = None
        self._last_line = self._last_step = self._phase_began = time.monotonic()
        self._unit = ""
        self._steps: list[Event] = []
        """Those since the last line about steps."""
        self._progress, self._done = "", None
        self._problem_counts: Counter[str] = Counter()
        self._lists_problems = True

    def __enter__(self) -> Self:
        if sys.stderr is not None and sys.stderr.isatty():
            from surefit.reporting.terminal import open_terminal

            self._terminal = open_terminal()
        self._terminal = self._terminal or open_cell()
        self._thread = threading.Thread(target=self._keep_talking, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._closed.set()
        self._thread.join()
        self._mention_hidden()
        if self._terminal:
            with suppress(OSError):
                self._terminal.clear()

    def reporter(self) -> Reporter:
        """For work done in this process: its events are shown and its phases followed."""
        self._followed = Reporter(self.show)
        return self._followed

    @contextmanager
    def following(self, reporter: Reporter) -> Iterator[None]:
        """The same for a reporter that outlives this console."""
        self._followed = reporter
        reporter.listeners.append(self.show)
        try:
            yield
        finally:
            reporter.listeners.remove(self.show)

    def greet(self, job: str) -> None:
        self._lists_problems = job not in _WITHOUT_A_LIST
        self.say(f"surefit {__version__}: {job}")

    def set_phase(self, name: str, fraction: float | None = None, *, announce: bool = False) -> None:
        self._followed = None
        self._enter(name, fraction)
        if announce:
            self.say(name)

    def _enter(self, name: str, fraction: float | None) -> None:
        if name != self.phase["phase"]:
            self._phase_began = time.monotonic()
        self.phase = {"phase": name, "fraction": fraction}

    def show(self, event: Event) -> None:
        with self._lock:
            kind = event["event"]
            if kind == "step":
                self._show_step(event)
                return
            if kind == "plan":
                self._unit = event["unit"]
            if kind in ("eval", "end"):
                self._say_steps()
            if kind == "problem" and event["severity"] == "warning":
                self.warnings.append(Problem.from_json(event))
                self._problem_counts[event["id"]] += 1
                if self._problem_counts[event["id"]] > _PROBLEMS_SHOWN_PER_KIND:
                    return
            if kind in ("plan", "end") or event.get("severity") == "error":
                self._mention_hidden()
            for number, line in enumerate(lines_for(event)):
                self.say(line, style=_STYLES.get(event.get("severity", "")) if number == 0 else None)

    def say(self, line: str, *, style: str | None = None, transient: bool = False) -> None:
        """A `transient` line only shows that work goes on, which a terminal's live display does already."""
        line = printable(line)
        with self._lock:
            self._last_line = time.monotonic()
            if self.copy_to:
                self.copy_to(line)
            if self.muted or sys.stderr is None:
                return
            with suppress(OSError, ValueError):  # A closed terminal must not end the run.
                if not self._terminal:
                    sys.stderr.write(line + "\n")
                    sys.stderr.flush()
                elif not transient:
                    self._terminal.print(line, style)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Keep the live display out of the way while standard output is written."""
        with self._lock:
            if self._terminal:
                self._terminal.clear()
            yield

    def _show_step(self, event: Event) -> None:
        first, self._last_step = not self._progress, time.monotonic()
        self._steps.append(event)
        recent = self._steps[-50:]
        loss = sum(step["loss"] for step in recent) / len(recent)
        speed = sum(step["size"] for step in recent) / max(sum(step["seconds"] for step in recent), 1e-4)
        self._progress = step_text(event, loss, speed, self._unit)
        self._done = event["step"] / event["steps"] if event["steps"] else None
        if first:
            self._say_steps()

    def _say_steps(self) -> None:
        if self._steps:
            self._steps = []
            self.say(self._progress, transient=True)

    def _mention_hidden(self) -> None:
        for id, count in self._problem_counts.items():
            if count > _PROBLEMS_SHOWN_PER_KIND:
                listed = " See a run's skipped.tsv, or `check --json`." if self._lists_problems else ""
                self.say(f"... and more of the kind [{id}].{listed}")
        self._problem_counts.clear()

    def _keep_talking(self) -> None:
        while not self._closed.wait(0.25):
            if followed := self._followed:
                phase = followed.current
                self._enter(phase.name, phase.done / phase.total if phase.total else None)
            with self._lock:
                if time.monotonic() - self._last_line >= _LONGEST_SILENCE:
                    if self._steps:
                        self._say_steps()
                    else:
                        self.say(self._phase_text(), transient=True)
                if self._terminal and not self.muted:
                    # While steps go by, the phase only repeats their number, and late.
                    brisk = self._progress and time.monotonic() - self._last_step < _BRISK_STEP
                    phase_text = "" if brisk and "step " in self.phase["phase"] else self._phase_text()
                    with suppress(OSError, ValueError):
                        self._terminal.update(self._progress, self._done, phase_text)

    def _phase_text(self) -> str:
        name, fraction = self.phase["phase"], self.phase["fraction"]
        elapsed = time.monotonic() - self._phase_began
        text = f"{printable(short_path(name))}: {show_duration(elapsed)} so far"
        if fraction and fraction < 1 and elapsed > 1:
            text += f", {fraction:.0%} done, about {show_duration(elapsed * (1 - fraction) / fraction)} to go"
        return text
