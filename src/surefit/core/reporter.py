"""How working code tells the user what it is doing, without printing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from surefit.core.problems import Problem

Event = dict[str, Any]


@dataclass
class Phase:
    name: str
    total: float | None = None
    done: float = 0


class Reporter:
    """Holds the current phase, which a display polls, and passes events on at once."""

    def __init__(self, *listeners: Callable[[Event], None]) -> None:
        self.listeners = list(listeners)
        self.current = Phase("starting")
        self.ticks = 0
        """Rises with every sign of progress. A worker whose ticks stand still is late."""
        self.waiting = False
        """True while this process waits for the others, so that it is not the one blamed."""
        self.exchanges: Callable[[], int] = lambda: 0
        """How many exchanges of tensors it has begun. Inside a pass, whoever has begun more is waiting."""

    def phase(self, name: str, total: float | None = None) -> None:
        """Begin a piece of work, named like "reading train.csv"."""
        self.current = Phase(name, total)
        self.ticks += 1

    def advance(self, amount: float = 1) -> None:
        self.current.done += amount
        self.ticks += 1

    def ticking(self, quiet: bool = False) -> "Reporter":
        """For a part of the current phase: its progress shows that work goes on, and changes nothing else.

        If it is `quiet`, its notes and warnings are dropped too.
        """
        return _Ticking(self, [] if quiet else self.listeners)

    def note(self, text: str) -> None:
        self.event("note", text=text)

    def problem(self, problem: Problem) -> None:
        self.event("problem", **problem.to_json())

    def event(self, kind: str, /, **fields: Any) -> None:
        for listener in self.listeners:
            listener({"event": kind, **fields})


class _Ticking(Reporter):
    def __init__(self, outer: Reporter, listeners: list[Callable[[Event], None]]) -> None:
        super().__init__(*listeners)
        self._outer = outer

    def advance(self, amount: float = 1) -> None:
        self._outer.advance(0)
