"""Scores example by example, in a form from which any subset's score follows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class ExampleRow:
    where: str
    input: str
    """The path of the audio or the image, or the source sentence."""
    label: str
    output: str
    groups: dict[str, str] = field(default_factory=dict)
    """Such as its speaker, its recording and its language."""
    audio: dict[str, Any] | None = None
    """The clip's `path`, `offset` and `seconds`."""
    picture: Callable[[], Any] | None = None
    """Draws the label and the output, as a PIL image."""


@dataclass(frozen=True)
class Tally:
    """A score is no mean of the examples' scores, but a function of counts that add up, such as of errors."""

    counts: Floats
    """By example."""
    score: Callable[[Floats], float]
    """From the sum of any rows."""

    @classmethod
    def of_ratios(cls, pairs: ArrayLike) -> Self:
        return cls(
            np.array(pairs, float).reshape(-1, 2), lambda sums: sums[0] / sums[1] if sums[1] else np.nan
        )

    @classmethod
    def of_means(cls, values: Sequence[float | None]) -> Self:
        known = np.isfinite(numbers := np.array(values, float))
        return cls.of_ratios(np.column_stack([np.where(known, numbers, 0), known]))

    def of(self, rows: Sequence[int]) -> float:
        return float(self.score(self.counts[list(rows)].sum(axis=0)))


@dataclass(frozen=True)
class Breakdown:
    rows: list[ExampleRow]
    tallies: dict[str, Tally]
    """The first is the one that models are compared by."""
    parts: dict[str, dict[str, dict[str, float]]] = field(default_factory=dict)
    """Scores by something that is no group of examples: by its kind, such as `keypoint`, and by its name."""

    def only(self, rows: Sequence[int]) -> "Breakdown":
        tallies = {
            name: replace(tally, counts=tally.counts[list(rows)]) for name, tally in self.tallies.items()
        }
        return Breakdown([self.rows[number] for number in rows], tallies)

    def without_pictures(self) -> "Breakdown":
        """What draws them holds the model."""
        return replace(self, rows=[replace(row, picture=None) for row in self.rows])

    def members(self, kind: str) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for number, row in enumerate(self.rows):
            found.setdefault(row.groups.get(kind, ""), []).append(number)
        return found

    def by_group(self) -> dict[str, dict[str, dict[str, float]]]:
        """Only for the kinds that tell examples apart, and not each from all the others."""
        kinds = {
            kind: self.members(kind)
            for kind in dict.fromkeys(kind for row in self.rows for kind in row.groups)
        }
        return {
            kind: {name: {"count": len(rows), **self.scores(rows)} for name, rows in sorted(members.items())}
            for kind, members in kinds.items()
            if 1 < len(members) < len(self.rows)
        } | self.parts

    def scores(self, rows: Sequence[int]) -> dict[str, float]:
        return {name: tally.of(rows) for name, tally in self.tallies.items()}
