"""The length of a run, and the learning rate fitted to it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from surefit.core.settings import TrainSettings
from surefit.core.units import parse_duration

_DECAYS: dict[str, Callable[[float, float], float]] = {
    "linear": lambda position, warmup: (1 - position) / (1 - warmup),
    "cosine": lambda position, warmup: (1 + math.cos(math.pi * (position - warmup) / (1 - warmup))) / 2,
    "inverse_sqrt": lambda position, warmup: math.sqrt(warmup / position),
    "constant": lambda position, warmup: 1.0,
}
_EDGE = 1e-3


@dataclass(frozen=True)
class Length:
    """A number of steps, or else of seconds."""

    steps: int | None
    seconds: float = math.inf

    @classmethod
    def of(cls, settings: TrainSettings, steps_per_epoch: int) -> "Length":
        if settings.time:
            return cls(None, parse_duration(settings.time))
        return cls(settings.steps or max(round((settings.epochs or 1) * steps_per_epoch), 1))

    def share(self, step: int, seconds: float) -> float:
        return step / self.steps if self.steps else seconds / self.seconds

    def reached(self, step: int, seconds: float) -> bool:
        return step > 0 and seconds >= self.seconds if self.steps is None else step >= self.steps


@dataclass(frozen=True)
class Schedule:
    length: Length
    peak: float
    warmup: float
    decay: str

    def rate(self, step: int, seconds: float) -> float:
        """The rate for update `step`, begun `seconds` into the run. It is never zero."""
        if steps := self.length.steps:
            position, warmup = step / (steps + 1), max(math.ceil(self.warmup * steps), 1) / (steps + 1)
        else:
            position = min(max(seconds / self.length.seconds, _EDGE), 1 - _EDGE)
            warmup = min(max(self.warmup, _EDGE), 1 - _EDGE)
        return self.peak * (
            position / warmup if position <= warmup else _DECAYS[self.decay](position, warmup)
        )


def is_due(interval: int | str, step: int, seconds_since_last: float) -> bool:
    return (
        step % interval == 0 if isinstance(interval, int) else seconds_since_last >= parse_duration(interval)
    )
