"""How hard training found each example. A model ends by knowing a wrong label too, but it takes longer."""

import time
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from surefit.core.files import write_atomically
from surefit.core.run_folder import RunFolder
from surefit.data.corpus import Corpus

_MOST_ROWS = 2_000_000
_SECONDS_BETWEEN_SAVES = 120
_MEMORY = 200
"""An example's loss is measured against about so many before it."""
_FLOOR = 0.05


class LossHistory:
    """For each row, the mean over its showings of how far its loss was above the others' at the time."""

    def __init__(self, run: RunFolder, corpus: Corpus, resuming: bool) -> None:
        self._run, self._corpus = run, corpus
        rows = len(corpus) if len(corpus) <= _MOST_ROWS else 0
        stored = _stored(run) if resuming else {}
        self._sums, self._counts = (
            stored[name].copy() if len(stored.get(name, ())) == rows > 0 else np.zeros(rows, np.float32)
            for name in ("sums", "counts")
        )
        self._usual, self._seen, self._saved = 0.0, 0, time.monotonic()

    def add(self, ids: Sequence[int], losses: Sequence[float]) -> None:
        if not ids or not len(self._sums):
            return
        logs = np.log(np.maximum(losses, 0) + _FLOOR)
        self._seen += len(ids)
        self._usual += (logs.mean() - self._usual) * min(len(ids) / min(self._seen, _MEMORY), 1)
        np.add.at(self._sums, ids, logs - self._usual)
        np.add.at(self._counts, ids, 1)
        if time.monotonic() - self._saved > _SECONDS_BETWEEN_SAVES:
            self.save()

    def save(self) -> None:
        self._saved = time.monotonic()
        with suppress(OSError):  # Only `audit` reads it, and can do without.
            if self._seen:
                arrays = {"rows": _identities(self._corpus), "sums": self._sums, "counts": self._counts}
                write_atomically(self._run.example_losses, save(arrays), durable=False)


def training_losses(run: RunFolder, corpus: Corpus, ids: Sequence[int]) -> NDArray[np.float64]:
    """NaN for a row that this run did not see as it is now."""
    found = np.full(len(ids), np.nan)
    if stored := _stored(run):
        rows, owners = np.unique(stored["rows"], return_inverse=True)
        sums, counts = (np.bincount(owners, stored[name]) for name in ("sums", "counts"))
        places = rows.searchsorted(wanted := _identities(corpus)[list(ids)]).clip(max=len(rows) - 1)
        seen = (rows[places] == wanted) & (counts[places] > 0)
        found[seen] = sums[places[seen]] / counts[places[seen]]
    return found


def trained_on(run: RunFolder, corpus: Corpus, ids: Sequence[int]) -> NDArray[np.bool_]:
    with suppress(OSError, SafetensorError, LookupError):
        stored = load_file(run.data_record)
        return np.isin(corpus.contents[list(ids)], stored["train.contents"][stored["train.ids"]])
    return np.zeros(len(ids), bool)


def _identities(corpus: Corpus) -> NDArray[np.uint64]:
    return corpus.keys * np.uint64(3) + corpus.contents


def _stored(run: RunFolder) -> dict[str, NDArray]:
    with suppress(OSError, SafetensorError):
        return load_file(run.example_losses)
    return {}
