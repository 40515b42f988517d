"""Sentences, or pairs of them, in any number of directions."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from surefit.core.problems import Problem, refuse
from surefit.core.reporter import Reporter
from surefit.core.units import counted
from surefit.data.corpus import Corpus, Ids
from surefit.data.records import Records
from surefit.data.text.languages import Direction, Language
from surefit.data.text.lines import Lines

_CHUNK = 1 << 18
REASONS = (
    "",
    "a duplicate of an earlier pair",
    "the target is a copy of the source",
    "the source is in another script",
    "the target is in another script",
    "the source is in another language",
    "the target is in another language",
    "the lengths do not match",
)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Part:
    """One direction's rows: its lines, less those that are blank on both sides.

    Text in one language is its own target.
    """

    tokens: tuple[Records, Records]
    """The source's and the target's token ids by line, once a task has measured the corpus."""
    taught: Lines | None = None
    """A teacher's translations, which training sees in place of the targets."""
    taught_tokens: Records | None = None
    given: Lines | None = None
    """If a model wrote one side: the other, by which alone the rows are known."""

    def __init__(self, direction: Direction, source: Lines, target: Lines) -> None:
        self.direction, self.source, self.target = direction, source, target
        blanks = [source.blanks(), target.blanks()]
        self._lines = min(len(source), len(target))
        if any(
            len(side) - self._lines > (own >= self._lines).sum()
            for side, own in zip(self.sides, blanks, strict=True)
        ):
            raise refuse(
                "parallel-length-mismatch",
                source.path,
                f"it has {counted(len(source), 'line')}, but {target.path.name} has {len(target):,}",
                "Line N of one file must translate line N of the other. Look for a missing line, a "
                "heading, or a sentence that a line break cuts in two.",
            )
        blanks = [own[own < self._lines] for own in blanks]
        self._gaps = np.intersect1d(blanks[0], blanks[1])
        self._rows_before_gaps = self._gaps - np.arange(len(self._gaps))
        self._half_blank = [np.setdiff1d(own, self._gaps) for own in blanks]

    def __len__(self) -> int:
        return self._lines - len(self._gaps)

    @property
    def sides(self) -> tuple[Lines, Lines]:
        return self.source, self.target

    def line(self, row: int) -> int:
        return row + int(self._rows_before_gaps.searchsorted(row, "right"))

    def lines(self, rows: NDArray[np.integer]) -> NDArray[np.int64]:
        return rows + self._rows_before_gaps.searchsorted(rows, "right")

    def by_row(self, by_line: NDArray[np.int32]) -> NDArray[np.int32]:
        by_line = by_line[: self._lines]
        return np.delete(by_line, self._gaps) if len(self._gaps) else by_line

    def faults(self) -> Iterator[tuple[int, Problem]]:
        for side, blanks, name in zip(self.sides, self._half_blank, ("source", "target"), strict=True):
            cause, fix = f"the {name} is empty", "Fill it in, or remove the pair from both sides."
            empty = {line: Problem("text-empty", side.where(line), cause, fix) for line in blanks.tolist()}
            for line, problem in (empty | side.faults).items():
                yield line - int(self._gaps.searchsorted(line)), problem

    def row_keys(self) -> Iterator[NDArray[np.uint64]]:
        """A pair has one key in both directions, so that holding it out holds out its reverse too."""
        source, target = self.direction
        one, other = self.sides if source.name <= target.name else reversed(self.sides)
        if self.given:
            one = other = self.given
        for first in range(0, self._lines, _CHUNK):
            count = min(_CHUNK, self._lines - first)
            gaps = self._gaps[slice(*self._gaps.searchsorted([first, first + count]))]
            yield np.delete(one.hashes(first, count) * _MIXER + other.hashes(first, count), gaps - first)


PartReader = Callable[[Direction], Part]


@dataclass(frozen=True)
class Query:
    split: str
    directions: Sequence[Direction]
    encoding: str | None
    reporter: Reporter


class TextCorpus(Corpus):
    reasons: NDArray[np.uint8]
    """Why cleaning excluded each row, as a place in `REASONS`."""

    def __init__(self, name: str, parts: Sequence[Part]) -> None:
        self.name, self.parts = name, parts
        self.starts = [0, *accumulate(map(len, parts))]
        """The first example of each part, and then the number of examples."""
        self.sizes = np.zeros(self.starts[-1], np.float32)
        self.keys = self.contents = np.empty(self.starts[-1], np.uint64)
        self.faults = {}
        for part, start in zip(parts, self.starts, strict=False):
            self.faults.update((start + row, problem) for row, problem in part.faults())
            for keys in part.row_keys():
                self.keys[start : start + len(keys)] = keys
                start += len(keys)

    def joined(self, others: Sequence["TextCorpus"]) -> "TextCorpus":
        corpora = [self, *others]
        return TextCorpus(
            ", ".join(each.name for each in corpora), [part for each in corpora for part in each.parts]
        )

    def add_synthetic(self, parts: Sequence[Part], weight_of_the_rest: float) -> None:
        whole, count = TextCorpus(self.name, [*self.parts, *parts]), len(self)
        weights = np.ones(len(whole), np.float32)
        weights[:count] = weight_of_the_rest * (1 if self.weights is None else self.weights)
        self.parts, self.starts, self.sizes, self.faults = (
            whole.parts,
            whole.starts,
            whole.sizes,
            whole.faults,
        )
        self.keys = self.contents = whole.keys
        self.weights, self.first_synthetic = weights, count
        if self.excluded is not None:
            self.excluded = np.pad(self.excluded, (0, len(whole) - count))

    def inputs(self, ids: Ids) -> list[NDArray[np.uint64]]:
        """Each side's sentence, since a model that has seen either has seen too much."""
        hashes = np.zeros((2, len(ids)), np.uint64)
        for part, (start, stop) in zip(self.parts, pairwise(self.starts), strict=True):
            if len(own := np.flatnonzero((ids >= start) & (ids < stop))):
                lines = part.lines(ids[own] - start)
                first = int(lines.min())
                for row, side in zip(hashes, part.sides, strict=True):
                    row[own] = side.hashes(first, int(lines.max()) + 1 - first)[lines - first]
        return list(hashes)

    def exclusions(self) -> Iterator[Sequence[str]]:
        yield "where", "reason", "source", "target"
        for example in np.flatnonzero(self.reasons).tolist():
            part, line = self.locate(example)
            yield self.where(example), REASONS[self.reasons[example]], part.source[line], part.target[line]

    def texts(self) -> list[tuple[Language, Lines]]:
        """Each file or column once, though several directions may use it."""
        sides = (pair for part in self.parts for pair in zip(part.direction, part.sides, strict=True))
        return list({(language, lines.digest): (language, lines) for language, lines in sides}.values())

    def locate(self, example: int) -> tuple[Part, int]:
        """The example's part, and its line there."""
        at = bisect_right(self.starts, example) - 1
        return self.parts[at], self.parts[at].line(int(example) - self.starts[at])

    def where(self, example: int) -> str:
        part, line = self.locate(example)
        return part.source.where(line)
