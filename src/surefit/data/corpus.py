"""What the engine knows about a set of examples: a few numbers a row, never the audio or the text."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Self

import numpy as np
from numpy.typing import NDArray

from surefit.core.problems import Problem, refuse

Ids = NDArray[np.int32]
"""Examples, each named by its order among the data rows (bad rows count; blank and title lines do not)."""


def row_hash(*parts: str | bytes) -> int:
    """64 bits that are the same on every machine and in every release, since runs store them."""
    joined = b"\0".join(part.encode("utf-8", "replace") if isinstance(part, str) else part for part in parts)
    return int.from_bytes(hashlib.blake2b(joined, digest_size=8).digest(), "little")


class Corpus(ABC):
    """An index of rows. Every array has one entry a row, unusable rows included."""

    name: str
    """The source, as shown to the user."""
    sizes: NDArray[np.float32]
    """Each example's cost in the task's unit, such as seconds or tokens."""
    keys: NDArray[np.uint64]
    """A hash of what each row says. It ignores how the table was saved, where the row's file is, and
    whether it can be read. A resumed run compares keys and contents to see whether the data changed."""
    contents: NDArray[np.uint64]
    """A hash of each example's input itself, such as the audio, or 0 if it is unreadable. It finds
    validation examples that also occur in training, and files that were replaced."""
    faults: dict[int, Problem]
    """Why each unusable row is unusable."""

    weights: NDArray[np.float32] | None = None
    """In a mix with unequal weights, how often an epoch shows each row."""

    excluded: NDArray[np.bool_] | None = None
    """Sound rows that the user asked to have left out, as by cleaning."""
    first_synthetic: int | None = None
    """From this row on, a model wrote the rows. They are never held out."""
    faults_with_a_remedy: tuple[str, ...] = ()
    """The ids of those whose own fix mends all such rows at once, and so leads the advice on bad rows."""
    recording_noun = "recording"
    spares_long_recordings = True
    """Whether a recording is held out whole even if it is far more than validation needs."""

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def true_sizes(self) -> NDArray[np.float32]:
        """`sizes` without whatever a task has added to them, such as a model's own padding."""
        return self.sizes

    def joined(self, others: Sequence[Self]) -> "Corpus":
        """These rows and then the others', as one corpus of this kind. `join_rows` does the common part."""
        raise refuse("setting-conflict", "data.train", "this task cannot mix corpora", "Give only one.")

    def join_rows(self, parts: Sequence["Corpus"]) -> None:
        self.name = ", ".join(part.name for part in parts)
        self.sizes, self.keys, self.contents = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("sizes", "keys", "contents")
        )
        starts = accumulate(map(len, parts), initial=0)
        self.faults = {
            start + row: fault
            for part, start in zip(parts, starts, strict=False)
            for row, fault in part.faults.items()
        }

    def recordings(self) -> NDArray[np.uint64] | None:
        """If rows are spans of longer recordings: a number for each row's recording."""
        return None

    def recording_name(self, example: int) -> str:
        return self.where(example)

    def exclusions(self) -> Iterator[Sequence[str]]:
        """A table of the excluded rows, its header first."""
        return iter(())

    def inputs(self, ids: Ids) -> list[NDArray[np.uint64]]:
        """Hashes of these rows. Two rows overlap if any hash of one is a hash of the other."""
        return [self.contents[ids]]

    def revert_to_format_1(self) -> None:  # noqa: B027
        """Know and read each row as a run of format 1 did, so that it resumes. Call this before any use."""

    @abstractmethod
    def where(self, example: int) -> str:
        """The row's place, as `FILE:LINE`."""

    def reject(self, example: int, id: str, cause: str, fix: str) -> None:
        """Mark a row as unusable, unless it has a fault already."""
        if example not in self.faults:
            self.faults[example] = Problem(id, self.where(example), cause, fix)

    def usable(self) -> Ids:
        good = np.ones(len(self), dtype=bool) if self.excluded is None else ~self.excluded
        good[list(self.faults)] = False
        return np.flatnonzero(good).astype(np.int32)
