"""A model of how a language is spelt, learnt from a few thousand lines. It suits any language."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import regex
from numpy.typing import NDArray

_ORDER = 4
_BUCKETS = 1 << 19
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_BACKOFF = 6.0
"""A context must have been seen about so often to count for as much as the shorter one."""
_NOT_LETTERS = regex.compile(r"[^\p{L}\p{M}]+")
_TRUSTED = 0.85
Floats = NDArray[np.float64]


def letters_of(text: str) -> str:
    return f" {_NOT_LETTERS.sub(' ', text).strip().lower()} "


class Spelling:
    """Interpolated n-grams of letters. The oddest lines are left out, so that noise is not learnt."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._learn(texts)
        scores, _ = self.scores(texts, np.ones(len(texts), bool))
        self._learn(
            [
                text
                for text, is_usual in zip(texts, scores >= np.quantile(scores, 1 - _TRUSTED), strict=True)
                if is_usual
            ]
        )

    def _learn(self, texts: Sequence[str]) -> None:
        grams, _ = _grams(texts)
        self._counts = [np.bincount(own, minlength=_BUCKETS).astype(np.int32) for own in grams]
        self._known, self._total = set(texts), len(grams[0])

    def scores(self, texts: Sequence[str], were_sampled: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        """The mean log-probability of each line's letters, and their number. No line vouches for itself."""
        grams, sizes = _grams(texts)
        own = np.repeat(were_sampled & [text in self._known for text in texts], sizes)
        counts = [(table[each] - own).clip(0) for table, each in zip(self._counts, grams, strict=True)]
        chances = (counts[0] + 0.5) / (self._total + 1000)
        for shorter, longer in pairwise(counts):
            context = np.roll(shorter, 1)
            chances = (np.minimum(longer, context) + _BACKOFF * chances) / (context + _BACKOFF)
        starts = np.cumsum(sizes) - sizes
        logs = np.log(chances)
        logs[starts] = 0
        return np.add.reduceat(logs, starts) / (sizes - 1), sizes.astype(np.float64) - 2


def _grams(texts: Sequence[str]) -> tuple[list[NDArray[np.intp]], NDArray[np.intp]]:
    """For each order, the bucket of the n-gram that ends at each letter. None reaches into another line."""
    lines = list(map(letters_of, texts))
    codes = np.frombuffer("".join(lines).encode("utf-32-le"), "<u4").astype(np.uint64)
    sizes = np.array(list(map(len, lines)), np.intp)
    hashes, grams = np.zeros(len(codes), np.uint64), []
    for _ in range(_ORDER):
        hashes = np.roll(hashes, 1)
        hashes[np.cumsum(sizes) - sizes] = 0
        hashes = (hashes + codes) * _MIXER
        hashes ^= hashes >> np.uint64(29)
        grams.append((hashes % np.uint64(_BUCKETS)).astype(np.intp))
    return grams, sizes
