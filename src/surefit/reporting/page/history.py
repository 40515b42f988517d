"""A run's events, read in one pass and boiled down to what the page shows."""

import json
import math
import re
from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from surefit.core.problems import Problem
from surefit.core.reporter import Event
from surefit.reporting.wording import plan_rows

_LONGEST_LINE = 10_000_000
_BYTES_PARSED_IN_FULL = 3_000_000
_STEP = re.compile(
    rb'\{"event": "step", "time": [^,]+, "step": (\d+), "loss": ([^,]+), "lr": ([^,]+), .*\}\s'
)
_MOST_SAMPLED = 200
_PROBLEMS_PER_KIND, _MOST_PROBLEMS, _MOST_NOTES = 10, 200, 50
_MALFORMED = (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError)


def number(value: Any) -> float:
    """NaN for whatever cannot be drawn. Events hold null in place of a value that was not finite."""
    return float(value) if isinstance(value, int | float) and abs(value) < 1e300 else math.nan


class Series:
    """Values in order of step. A step that comes again replaces itself and all that followed it."""

    def __init__(self) -> None:
        self.steps, self.values = array("q"), array("d")

    def add(self, step: int, value: float) -> None:
        if self.steps and step <= self.steps[-1]:
            self.forget_after(step - 1)
        self.steps.append(step)
        self.values.append(value)

    def forget_after(self, step: int) -> None:
        kept = bisect_right(self.steps, step)
        del self.steps[kept:], self.values[kept:]


class History:
    def __init__(self, path: Path) -> None:
        self.loss, self.rate = Series(), Series()
        self.terms: dict[str, Series] = {}
        self.scores: dict[str, Series] = {}
        self.plan: Event = {}
        self.plan_rows: list[tuple[str, str]] = []
        self.before: Event = {}
        self.best: Event = {}
        self.latest: Event = {}
        self.last_step: Event = {}
        self.refused = False
        self.resumes: list[int] = []
        self.sampled: list[tuple[int, Any]] = []
        """The step and the files of evaluations, spread over the run."""
        self.notes: list[str] = []
        self.problems: dict[Problem, int] = {}
        """Each with the launch that last saw it."""
        self.unlisted: Counter[str] = Counter()
        self.seconds = 0.0
        """From each start to the last sign of life that followed it."""
        self.last_time: float | None = None
        self.damaged_lines = 0
        self.launch = 0
        """How many times the run had ended before its latest launch."""
        self._listed: Counter[str] = Counter()
        self._ended = self._training = False
        with suppress(FileNotFoundError):
            self._read(path)

    def _read(self, path: Path) -> None:
        # In a long run most lines give only their loss and rate, which is several times faster than JSON.
        stride = path.stat().st_size // _BYTES_PARSED_IN_FULL + 1
        skimmed = None
        for count, line in enumerate(self._lines(path)):
            if count % stride and (match := _STEP.fullmatch(line)):
                try:
                    step, loss, rate = int(match[1]), float(match[2]), float(match[3])
                    self.loss.add(step, loss if abs(loss) < 1e300 else math.nan)
                    self.rate.add(step, rate if abs(rate) < 1e300 else math.nan)
                    skimmed = line
                    continue
                except (ValueError, OverflowError):
                    pass
            if skimmed:
                self._parse(skimmed)
                skimmed = None
            self._parse(line)
        if skimmed:
            self._parse(skimmed)

    def _lines(self, path: Path) -> Iterator[bytes]:
        with path.open("rb") as file:
            while line := file.readline(_LONGEST_LINE):
                if line[-1:] == b"\n":  # The last one may be half written.
                    yield line

    def _parse(self, line: bytes) -> None:
        try:
            self._take(json.loads(line))
        except _MALFORMED:
            self.damaged_lines += bool(line.strip())

    def _take(self, event: Event) -> None:
        kind, time = event["event"], float(event["time"])
        if self._ended:
            self.launch, self._ended, self.refused = self.launch + 1, False, False
            if not self.loss.steps:
                self.unlisted.clear()
        if kind in ("step", "eval", "checkpoint", "end") and self._training:
            self.seconds += max(time - (self.last_time or time), 0)
        if kind in ("start", "step", "eval", "checkpoint", "end"):
            self.last_time = time
        match kind:
            case "plan":
                self.plan_rows, self.plan = plan_rows({**event, "resume_step": 0}), event
            case "start":
                self._start(int(event["step"]))
            case "step":
                self._step(int(event["step"]), event)
            case "eval":
                self._evaluation(int(event["step"]), event)
            case "problem":
                self._problem(Problem.from_json({name: str(value) for name, value in event.items()}))
            case "note" if event["text"] not in self.notes:
                self.notes = [*self.notes[1 - _MOST_NOTES :], str(event["text"])]
            case "end":
                self._ended, self._training, self.refused = True, False, bool(event.get("refused"))

    def _start(self, step: int) -> None:
        """Whatever came after `step` was lost with the process, and will be done again."""
        self._training = True
        for series in (self.loss, self.rate, *self.terms.values(), *self.scores.values()):
            series.forget_after(step)
        self.resumes = [earlier for earlier in self.resumes if earlier < step] + ([step] if step else [])
        self.last_step = {}
        if not step:  # The problems of a launch that left nothing say nothing about this one.
            self.problems = {problem: seen for problem, seen in self.problems.items() if seen == self.launch}
            self._listed = Counter(problem.id for problem in self.problems)
            self.scores, self.terms = {}, {}

    def _step(self, step: int, event: Event) -> None:
        self.loss.add(step, number(event["loss"]))
        self.rate.add(step, number(event["lr"]))
        for name, value in event.get("terms", {}).items():
            self.terms.setdefault(name, Series()).add(step, number(value))
        self.last_step = event

    def _evaluation(self, step: int, event: Event) -> None:
        metrics = {name: number(value) for name, value in event["metrics"].items()}
        for name, value in metrics.items():
            self.scores.setdefault(name, Series()).add(step, value)
        event = {**event, "step": step, "metrics": metrics}
        if "averaged" in event:  # An average of models makes no samples of its own.
            event |= {"files": self.latest.get("files"), "files_step": self.latest.get("step")}
        self.latest = event
        if not step:
            self.before = event
        elif event.get("best"):
            self.best = event
        if step and event.get("files") and "averaged" not in event:
            kept = [each for each in self.sampled if each[0] < step]
            self.sampled = [*(kept[::2] if len(kept) > _MOST_SAMPLED else kept), (step, event["files"])]

    def _problem(self, problem: Problem) -> None:
        if problem in self.problems:
            self.problems[problem] = self.launch
            return
        # The reason for a failure comes last, and must not be crowded out by warnings.
        room = _MOST_PROBLEMS * (2 if problem.severity == "error" else 1) - len(self.problems)
        if room > 0 and (problem.severity == "error" or self._listed[problem.id] < _PROBLEMS_PER_KIND):
            self._listed[problem.id] += 1
            self.problems[problem] = self.launch
        else:
            self.unlisted[problem.id] += 1
