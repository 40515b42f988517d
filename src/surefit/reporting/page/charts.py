"""The geometry of a chart. Places are percentages, so it fits any width while its text keeps its size."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from surefit.core.units import counted
from surefit.reporting.page.history import Series

_MOST_POINTS = 240
_MOST_DOTS = 40
_LOG_FROM_RATIO = 10


@dataclass(frozen=True)
class Point:
    """One value, or the mean and the range of several neighbours."""

    step: float
    mean: float
    low: float
    high: float
    broken: int
    """How many of them were not finite."""


@dataclass(frozen=True)
class Line:
    name: str
    path: str
    band: str
    dots: list[tuple[float, float, str]]


@dataclass(frozen=True)
class Chart:
    title: str
    remarks: list[str]
    lines: list[Line]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    breaks: list[int]
    """Where values were not finite."""
    best: float | None
    resumes: list[float]

    @property
    def banded(self) -> bool:
        return any(line.band for line in self.lines)


class Scale:
    def __init__(self, low: float, high: float, *, log: bool = False) -> None:
        self.log = log
        low, high = self._stretched(low), self._stretched(high)
        if high - low <= max(abs(high) * 1e-9, 1e-300):  # A flat line goes through the middle.
            margin = abs(high) / 10 if abs(high) > 1e-290 else 1
            low, high = low - margin, high + margin
        self._low, self._high = low, high

    def _stretched(self, value: float) -> float:
        return math.log10(value) if self.log else value

    def place(self, value: float) -> float:
        return round(100 * (self._stretched(value) - self._low) / (self._high - self._low), 2)

    def ticks(self, least_gap: float = 0) -> list[float]:
        """Three to six round values."""
        span = self._high - self._low
        if self.log:
            powers = range(math.floor(self._low), math.floor(self._high) + 1, math.ceil(span / 5))
            factors = (1, 2, 5) if span < 2 else (1, 3) if span < 3 else (1,)
            values = (factor * 10.0**power for power in powers for factor in factors)
            return [value for value in values if value and 0 <= self.place(value) <= 100]
        unit = 10.0 ** math.floor(math.log10(span / 5.5))
        gaps = (unit * factor for factor in (1, 2, 5, 10, 20))
        gap = max(next(gap for gap in gaps if span / gap <= 5.5), least_gap)
        return [count * gap for count in range(math.ceil(self._low / gap), math.floor(self._high / gap) + 1)]


def downsample(series: Series) -> Iterator[Point]:
    """Each point keeps its range, so that one spike in a million steps still shows."""
    size = max(math.ceil(len(series.steps) / _MOST_POINTS), 1)
    for start in range(0, len(series.steps), size):
        steps, values = series.steps[start : start + size], series.values[start : start + size]
        middle = (steps[0] + steps[-1]) / 2
        finite = list(filter(math.isfinite, values))
        drawn = finite or [math.nan]
        yield Point(middle, sum(drawn) / len(drawn), min(drawn), max(drawn), len(values) - len(finite))


def draw(
    title: str,
    named: Mapping[str, Series],
    last_step: int,
    resumes: Sequence[int],
    best_step: int | None = None,
    *,
    from_zero: bool = False,
    may_be_log: bool = False,
) -> Chart:
    downsampled = {name: list(downsample(series)) for name, series in named.items() if series.steps}
    points = [point for own in downsampled.values() for point in own]
    finite = [point for point in points if not math.isnan(point.mean)]
    low, high = min((p.low for p in finite), default=0), max((p.high for p in finite), default=0)
    log = may_be_log and low > 0 and high > low * _LOG_FROM_RATIO
    if from_zero and low >= 0 and not log:
        low, high = 0, high or 1
    across, up = Scale(0, max(last_step, 1)), Scale(low, high, log=log)

    remarks = ["log scale"] if log else []
    if broken := sum(point.broken for point in points):
        remarks.append(f"× marks {counted(broken, 'value')}, not finite")
    lines = [_line(name, own, across, up) for name, own in downsampled.items()]
    x_ticks = [(across.place(step), _step_label(step)) for step in across.ticks(least_gap=1)]
    y_ticks = list(zip((100 - up.place(value) for value in up.ticks()), _labels(up.ticks()), strict=True))
    breaks = sorted({2 * round(across.place(point.step) / 2) for point in points if point.broken})
    best = across.place(best_step) if best_step and best_step <= last_step else None
    resumed = sorted({round(across.place(step), 1) for step in resumes[-_MOST_DOTS:] if step <= last_step})
    return Chart(title, remarks, lines, x_ticks, y_ticks, breaks, best, resumed)


def _line(name: str, points: list[Point], across: Scale, up: Scale) -> Line:
    def at(step: float, value: float) -> str:
        return f"{across.place(step):g},{100 - up.place(value):.4g}"

    path, band, dots = "", "", []
    for is_gap, group in groupby(points, lambda point: math.isnan(point.mean)):
        if is_gap:
            continue
        run = list(group)
        path += "M" + " ".join(at(point.step, point.mean) for point in run)
        if any(point.low < point.high for point in run):
            edge = [*((p.step, p.high) for p in run), *((p.step, p.low) for p in reversed(run))]
            band += "M" + " ".join(at(*corner) for corner in edge) + "Z"
        if len(points) <= _MOST_DOTS or len(run) == 1:
            for point in run:
                label = f"step {point.step:,.0f}: {point.mean:.4g}"
                dots.append((across.place(point.step), round(100 - up.place(point.mean), 2), label))
    return Line(name, path, band, dots)


def _step_label(step: float) -> str:
    for suffix, size in (("M", 1e6), ("k", 1e3)):
        if step >= size:
            return f"{step / size:g}{suffix}"
    return f"{step:g}"


def _labels(values: list[float]) -> list[str]:
    """With as few digits as tell them apart."""
    for digits in range(4, 13):
        labels = [f"{value:.{digits}g}".replace("e-0", "e-").replace("e+0", "e") for value in values]
        if len(set(labels)) == len(labels):
            break
    return labels
