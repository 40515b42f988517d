"""One thread owns the model. Whatever has arrived while it worked goes through the model together."""

import queue
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, Self

from surefit.api.predict import OpenModel
from surefit.core.problems import Problem, SurefitError
from surefit.core.reporter import Event, Reporter
from surefit.core.resolve import with_values
from surefit.predictor import Result
from surefit.server import limits
from surefit.server.errors import Refusal

_GATHERING_SHARE, _LONGEST_GATHERING = 0.1, 0.05
"""Clients answered together come back together, and are awaited for this share of the last batch's time."""
_SECONDS_TO_STOP = 5


@dataclass
class Job:
    inputs: Sequence[Any] = ()
    """`InMemory`, or the path of a file that the server itself wrote."""
    texts: Sequence[str] = ()
    decode: dict[str, Any] = field(default_factory=dict)
    direction: str | None = None
    out: Path | None = None
    """A job that writes files goes alone."""
    results: Future[list[Result]] = field(default_factory=Future)
    is_abandoned: bool = False

    @property
    def kind(self) -> object:
        return id(self) if self.out else (bool(self.texts), self.decode, self.direction)


class Batcher:
    def __init__(self, opened: OpenModel, reporter: Reporter) -> None:
        self.opened, self.reporter, self.settings = opened, reporter, opened.predictor.settings
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._problems: list[Problem] = []
        self._running: Sequence[Job] = ()
        reporter.listeners.append(self._note)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        for job in self._running:
            job.is_abandoned = True
        self._jobs.put(None)
        self._thread.join(_SECONDS_TO_STOP)

    def submit(self, job: Job) -> None:
        self._jobs.put(job)

    def _note(self, event: Event) -> None:
        if event["event"] == "problem" and event["severity"] == "error":
            self._problems.append(Problem.from_json(event))

    def _work(self) -> None:
        expected, patience = 1, 0.0
        while first := self._jobs.get():
            waiting, deadline = [first], time.monotonic() + patience
            with suppress(queue.Empty):
                while job := self._jobs.get(len(waiting) < expected, max(deadline - time.monotonic(), 0)):
                    waiting.append(job)
                return
            began, answered = time.monotonic(), len(waiting)
            while waiting:
                kind = waiting[0].kind
                self._answer([job for job in waiting if job.kind == kind])
                waiting = [job for job in waiting if job.kind != kind]
            expected = answered + self._jobs.qsize()
            patience = min(_GATHERING_SHARE * (time.monotonic() - began), _LONGEST_GATHERING)

    def _answer(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            if job.is_abandoned:
                job.results.set_result([])
        if not (jobs := [job for job in jobs if not job.results.done()]):
            return
        self._running = jobs
        try:
            results = iter(self._predict(jobs))
        except Exception as error:
            if jobs[1:]:  # So that one bad request costs the others nothing.
                for job in jobs:
                    self._answer([job])
            else:
                jobs[0].results.set_exception(_as_refusal(error))
            return
        finally:
            self._running = ()
        for job in jobs:
            own = list(results if job.out else islice(results, len(job.inputs) + len(job.texts)))
            if failed := next((result for result in own if "error" in result), None):
                known = (problem for problem in self._problems if problem.cause == failed["error"])
                job.results.set_exception(Refusal.of(next(known, Problem("usage", "", failed["error"], ""))))
            else:
                job.results.set_result(own)

    def _predict(self, jobs: Sequence[Job]) -> list[Result]:
        first, results = jobs[0], list[Result]()
        self._problems.clear()
        changes = {f"decode.{name}": value for name, value in first.decode.items()}
        self.opened.predictor.settings = with_values(self.settings, changes) if changes else self.settings
        inputs, texts = (
            [each for job in jobs for each in job.inputs],
            [each for job in jobs for each in job.texts],
        )
        with closing(self.opened.predict(inputs, texts, first.out, first.direction)) as stream:
            for result in stream:
                results.append(result)
                if result.get("frame", 0) >= limits.FRAMES:
                    raise too_many_frames()
                if len(jobs) == 1 and first.is_abandoned:
                    break
        return results


def too_many_frames() -> Refusal:
    cause = f"the video has more than {limits.FRAMES:,} frames"
    return Refusal(413, "file-too-large", cause, "Send a shorter one, or use `surefit predict`.")


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, SurefitError):
        return Refusal.of(error.problems[0])
    traceback.print_exception(error, file=sys.stderr)
    return Refusal(
        500, "internal-error", "the model failed on this input", "The server's terminal has the details."
    )
