"""Choosing what to label next: the interface that each task implements, and the choice itself."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from surefit.core.outputs import OutputFolder
from surefit.data.corpus import Corpus
from surefit.predictor import Predictor, Request

PredictorT = TypeVar("PredictorT", bound=Predictor)
CorpusT = TypeVar("CorpusT", bound=Corpus)
Features = NDArray[np.float32]

MOST_CANDIDATES = 4000
"""Of more than this, an even sample is considered."""
_TEXT_FEATURES = 512


@dataclass(frozen=True)
class Candidate:
    input: str
    uncertainty: float
    features: Features
    """Alike for examples that would teach the same."""
    draft: Any
    part: dict[str, Any] = field(default_factory=dict)
    """Its `frame`, or its `start` and `end`."""


class Suggester(ABC, Generic[PredictorT, CorpusT]):
    def __init__(self, predictor: PredictorT, labelled: Sequence[CorpusT], count: int) -> None:
        self.predictor, self.reporter, self.labelled, self.count = (
            predictor,
            predictor.reporter,
            labelled,
            count,
        )
        self.already_labelled = 0
        """How many inputs `candidates` has passed over for that reason."""

    @abstractmethod
    def candidates(self, request: Request) -> Iterator[Candidate]:
        """What the model makes of each input that is not labelled already."""

    def labelled_features(self) -> list[Features]:
        """Of a sample of what is labelled, so that more of the same is not picked."""
        return []

    @abstractmethod
    def write_drafts(self, picks: Sequence[Candidate], folder: OutputFolder) -> list[Path]:
        """Files that open in a labelling tool, and that `--train` reads."""


def choose(candidates: Sequence[Candidate], known: Sequence[Features], count: int) -> list[Candidate]:
    """One at a time, each the one that stands for the most uncertainty that nothing chosen stands for yet.

    That is greedy facility location. The least sure examples alone would be near copies, or noise.
    """
    features = np.array([*(each.features for each in candidates), *known], np.float32)
    lengths, size = np.square(features).sum(axis=1), len(candidates)
    distances = (lengths[:size, None] + lengths - 2 * features[:size] @ features.T).clip(0)
    # Within about this distance lies the share of the pool that one pick can stand for.
    reach = np.median(np.quantile(distances[:, :size], min(max(1 / count, 2 / size), 1), axis=1))
    likeness = np.exp(-distances / max(float(reach), 1e-9))
    covered, likeness = likeness[:, size:].max(axis=1, initial=0), likeness[:, :size]
    ranks = np.array([each.uncertainty for each in candidates]).argsort(kind="stable").argsort()
    weights = ((ranks + 1) / size).astype(np.float32)
    bounds, picks = np.full(size, np.inf), list[Candidate]()
    while len(picks) < min(count, size):  # A gain only ever falls, so an old one is a bound.
        best = int(bounds.argmax())
        bounds[best] = weights[best] * (1e-6 + (likeness[best] - covered).clip(0) @ weights)
        if bounds[best] >= bounds.max():
            picks.append(candidates[best])
            covered, bounds[best] = np.maximum(covered, likeness[best]), -1
    return picks


def text_features(text: str) -> Features:
    text = f" {text.casefold()} "
    runs = {zlib.crc32(text[at : at + 4].encode(errors="replace")) for at in range(len(text) - 2)}
    features = np.bincount(
        [run % _TEXT_FEATURES for run in runs], [run >> 31 or -1 for run in runs], _TEXT_FEATURES
    )
    return (features / max(float(np.linalg.norm(features)), 1)).astype(np.float32)


T = TypeVar("T")


def even_sample(items: Iterable[T], most: int) -> list[T]:
    """Between half of `most` and all of it, from a stream of any length."""
    kept, step = list[T](), 1
    for number, item in enumerate(items):
        if number % step == 0:
            kept.append(item)
            if len(kept) > most:
                kept, step = kept[::2], 2 * step
    return kept
