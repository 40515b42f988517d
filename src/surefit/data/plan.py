"""Which examples make up each update: a pure function of the seed, the step and the examples' sizes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from surefit.data.corpus import Ids

Sizes = NDArray[np.float32]
_GOLDEN_STEP = (math.sqrt(5) - 1) / 2


class Stream(IntEnum):
    """Independent uses of one seed. Runs depend on these numbers, so they never change."""

    PLAN = 1
    EXAMPLE = 2
    MODEL = 3
    SAMPLE = 4
    VALIDATION = 5


def derived_rng(seed: int, stream: Stream, *position: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, *position)))


@dataclass(frozen=True)
class GlobalBatch:
    epoch: int
    ids: Ids
    """Longest first."""
    sizes: Sizes

    def share(self, rank: int, world_size: int) -> "GlobalBatch":
        """Dealt like cards, so that every rank gets about the same work. A share may be empty."""
        return GlobalBatch(self.epoch, self.ids[rank::world_size], self.sizes[rank::world_size])


class BatchPlan:
    """Every epoch sorts the examples by a slightly jittered size and cuts them at the same places.

    So batches hold little padding yet differ between epochs, and every epoch has the same number of
    updates, which makes the step number the whole data position.
    """

    def __init__(
        self,
        ids: Ids,
        sizes: Sizes,
        seed: int,
        *,
        examples: int | None = None,
        budget: float | None = None,
        jitter: float = 0.05,
        repeats: Sizes | None = None,
    ) -> None:
        """Give `examples` a batch, or a `budget` for its padded size. An example over budget goes alone."""
        order = np.argsort(sizes, kind="stable")
        self._ids, self._sizes = ids[order], sizes[order]
        self._repeats = None if repeats is None else repeats[order]
        del order
        self._seed, self._jitter = seed, jitter
        self._cached: tuple[int, Ids, NDArray[np.int64]] | None = None

        # No epoch's k-th shortest example is longer than this, so the cuts hold for every epoch.
        ceilings = self._sizes[self._drawn(offset=1.0)]
        self.examples_per_epoch = len(ceilings)
        self.size_per_epoch = float(ceilings.sum(dtype=np.float64))
        self.longest = float(self._sizes[-1])
        if examples:
            self._cuts = np.append(np.arange(0, len(ceilings), examples), len(ceilings))
        elif budget:
            self._cuts = _cuts_by_budget(ceilings, budget, math.exp(2 * jitter))
        else:
            raise ValueError("a plan needs `examples` or `budget`")

    @property
    def steps_per_epoch(self) -> int:
        return len(self._cuts) - 1

    @property
    def repeats_examples(self) -> bool:
        return self._repeats is not None

    def batch(self, step: int) -> GlobalBatch:
        epoch, position = divmod(step - 1, self.steps_per_epoch)
        members, turns = self._epoch(epoch)
        turn = turns[position]
        chosen = np.sort(members[self._cuts[turn] : self._cuts[turn + 1]])[::-1]
        return GlobalBatch(epoch, self._ids[chosen], self._sizes[chosen])

    def around(self, quantile: float) -> GlobalBatch:
        """A whole batch from that far up the sizes: 1 holds the longest example, 0.5 is typical."""
        turn = min(int(quantile * self.steps_per_epoch), self.steps_per_epoch - 1)
        count = int(np.diff(self._cuts[max(turn - 1, 0) : turn + 2]).max())
        end = math.ceil(self._cuts[turn + 1] / self.examples_per_epoch * len(self._ids))
        chosen = np.arange(max(end - count, 0), min(end, len(self._ids)))[::-1]
        return GlobalBatch(0, self._ids[chosen], self._sizes[chosen])

    def _epoch(self, epoch: int) -> tuple[Ids, NDArray[np.int64]]:
        if self._cached is None or self._cached[0] != epoch:
            self._cached = None  # Free the last epoch before building the next.
            rng = derived_rng(self._seed, Stream.PLAN, epoch)
            start = derived_rng(self._seed, Stream.PLAN).random()
            members = self._drawn(offset=1 - (start + epoch * _GOLDEN_STEP) % 1)
            rng.shuffle(members)  # Equal sizes meet at random even without jitter.
            keys = rng.random(len(members), dtype=np.float32)
            keys *= math.expm1(2 * self._jitter)
            keys += 1
            keys *= self._sizes[members]
            order = np.argsort(keys, kind="stable")
            del keys
            self._cached = epoch, members[order], rng.permutation(self.steps_per_epoch)
        return self._cached[1:]

    def _drawn(self, offset: float) -> Ids:
        """Positions in size order that one epoch shows.

        With repeats, evenly spaced pointers, shifted by `offset` in (0, 1], fall on examples laid end to
        end at their weights. Each comes up as often as its weight on average, and the total is constant.
        """
        positions = np.arange(len(self._ids), dtype=np.int32)
        if self._repeats is None:
            return positions
        edges = np.cumsum(self._repeats, dtype=np.float64)
        total = max(round(edges[-1]), 1)
        edges *= total / edges[-1]
        edges[-1] = total
        edges += 1 - offset
        passed = np.minimum(edges.astype(np.int32), total)
        del edges
        return np.repeat(positions, np.diff(passed, prepend=np.int32(0)))


def _cuts_by_budget(ceilings: Sizes, budget: float, slack: float) -> NDArray[np.int64]:
    cuts = [len(ceilings)]
    while cuts[-1] > 0:
        longest = min(float(ceilings[cuts[-1] - 1]) * slack, float(ceilings[-1]))
        cuts.append(max(cuts[-1] - _how_many_fit(budget, longest), 0))
    return np.array(cuts[::-1])


def micro_batches(sizes: Sequence[float], budget: float, most: int | None = None) -> list[slice]:
    """Cut examples, given longest first, into runs whose padded size is within the budget."""
    parts: list[slice] = []
    start = 0
    while start < len(sizes):
        count = min(_how_many_fit(budget, sizes[start]), most or len(sizes), len(sizes) - start)
        parts.append(slice(start, start + count))
        start = parts[-1].stop
    return parts


def _how_many_fit(budget: float, size: float) -> int:
    return max(int(min(budget / max(size, 1e-9), 2**31)), 1)
