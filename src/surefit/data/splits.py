"""Choosing the examples to train on and to validate on, and noticing when the two overlap."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surefit.core.problems import Problem, refuse, warning
from surefit.core.units import counted
from surefit.data.corpus import Corpus, Ids
from surefit.data.plan import Sizes, Stream, derived_rng

_HELD_OUT_SHARE = 0.05
_HELD_OUT_RANGE = (20, 1000)
_MOST_HELD_OUT = 0.4
_NAMED = 3
_CHUNK = 100_000


@dataclass(frozen=True)
class Subset:
    corpus: Corpus
    ids: Ids
    sizes: Sizes
    """The sizes of `ids` when the run began; a file may have gone since."""

    @classmethod
    def of(cls, corpus: Corpus, ids: Ids | None = None) -> "Subset":
        ids = corpus.usable() if ids is None else ids
        return cls(corpus, ids, corpus.sizes[ids].astype(np.float32, copy=False))

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def total_size(self) -> float:
        return float(self.sizes.sum(dtype=np.float64))

    def sample(self, count: int | None, seed: int) -> "Subset":
        if count is None or count >= len(self):
            return self
        chosen = np.sort(derived_rng(seed, Stream.SAMPLE).choice(len(self), count, replace=False))
        return Subset(self.corpus, self.ids[chosen], self.sizes[chosen])


def hold_out(corpus: Corpus, note: Callable[[str], None] = lambda _: None) -> tuple[Subset, Subset]:
    """Split by the hash of each input, so that neither the seed nor the order of the rows matters,
    and copies of one input fall on the same side."""
    every = corpus.usable()
    ids = every[every < (corpus.first_synthetic or len(corpus))]

    def parted(held: NDArray[np.bool_]) -> tuple[Subset, Subset]:
        train = np.concatenate([ids[~held], every[len(ids) :]])
        return Subset.of(corpus, train), Subset.of(corpus, ids[held])

    if len(ids) < 2:
        cause = "one usable row cannot be split into training and validation data"
        raise refuse("empty-dataset", corpus.name, cause, "Add rows, or give --valid.")
    fewest, most = _HELD_OUT_RANGE
    count = min(max(round(len(ids) * _HELD_OUT_SHARE), fewest), most, max(len(ids) // 10, 1))
    hashes = corpus.contents[ids]
    if (recordings := corpus.recordings()) is not None and (
        held := _by_recording(corpus, ids, recordings[ids], count, note)
    ).any():
        return parted(held)
    held = hashes <= np.partition(hashes, count - 1)[count - 1]
    if held.sum() > min(2 * count, len(ids) - 1):  # Mostly copies, so some must be parted.
        held[np.flatnonzero(held)[count:]] = False
    return parted(held)


def _by_recording(
    corpus: Corpus,
    ids: Ids,
    recordings: NDArray[np.uint64],
    count: int,
    note: Callable[[str], None],
) -> NDArray[np.bool_]:
    """Neighbouring spans share their voice, room and words, so a model would score too well on them."""
    hashes = corpus.contents[ids]
    _, firsts, of_row, sizes = np.unique(
        recordings, return_index=True, return_inverse=True, return_counts=True
    )
    marks = np.full(len(sizes), np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(marks, of_row, hashes)
    is_held, total, by_size = np.zeros(len(sizes), dtype=bool), 0, np.lexsort((marks, sizes))
    most = min(max(2 * count, int(sizes.min()) * corpus.spares_long_recordings), _MOST_HELD_OUT * len(hashes))
    for recording in np.argsort(marks).tolist():
        if total < count and total + sizes[recording] <= most:
            is_held[recording], total = True, total + sizes[recording]
    if 2 * total >= count:
        rows = np.sort(ids[firsts[is_held]]).tolist()
        names = ", ".join([*map(corpus.recording_name, rows[:_NAMED]), *(["..."] if rows[_NAMED:] else [])])
        whole = counted(len(rows), f"whole {corpus.recording_noun}")
        note(f"Held out for validation, and not trained on: {whole} ({names}). --valid chooses others.")
        return is_held[of_row]
    note(
        f"No {corpus.recording_noun} can be spared whole, so the validation data is the last part of the "
        "longest."
    )
    held = np.zeros(len(hashes), dtype=bool)
    held[np.flatnonzero(of_row == by_size[-1])[-count:]] = True
    return held


def overlap(train: Subset, valid: Subset) -> Problem | None:
    wanted = np.stack(valid.corpus.inputs(valid.ids))
    distinct = np.unique(wanted[wanted != 0])
    twins = np.full(len(distinct), -1)
    for start in range(0, len(train), _CHUNK):
        ids = train.ids[start : start + _CHUNK]
        for hashes in train.corpus.inputs(ids):
            found, places = _find(hashes, distinct)
            twins[places[found]] = ids[found]
    by_hash, places = _find(wanted, distinct[twins >= 0])
    found, places = np.asarray(by_hash.any(axis=0)), places[by_hash.argmax(axis=0), np.arange(len(valid))]
    if not found.any():
        return None
    first = int(np.argmax(found))
    twin = train.corpus.where(int(twins[twins >= 0][places[first]]))
    return warning(
        "valid-overlaps-train",
        valid.corpus.where(int(valid.ids[first])),
        f"{found.sum():,} of the {len(valid):,} validation examples also occur in the training data (this "
        f"one at {twin}), so the scores will look better than they are",
        "Remove them from one of the two.",
    )


def _find(
    values: NDArray[np.uint64], among: NDArray[np.uint64]
) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
    """Whether each value is in a sorted array, and where."""
    if not len(among):
        return np.zeros(values.shape, dtype=bool), np.zeros(values.shape, dtype=np.intp)
    places = np.minimum(np.searchsorted(among, values), len(among) - 1)
    return among[places] == values, places
