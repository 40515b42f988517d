"""The frozen front end's outputs, kept on disk while a run lasts so that later epochs skip it."""

import hashlib
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import IO

import torch

from surefit.core.cache import cache_root, has_spare_disk


class FrontEndCache:
    """Keyed on the sound itself, and holding this process's own results, so a hit gives a miss's bits.

    The file has no name, so the system removes it however the process ends.
    """

    def __init__(self, most_bytes: float) -> None:
        self._room = most_bytes
        self._places: dict[bytes, tuple[int, torch.Size, torch.dtype]] = {}
        self._file: IO[bytes] | None = None

    def get(self, waveform: torch.Tensor, compute: Callable[[torch.Tensor], torch.Tensor]) -> torch.Tensor:
        key = hashlib.sha256(waveform.contiguous().numpy().data).digest()
        if self._file and key in self._places:
            start, shape, dtype = self._places[key]
            states = torch.empty(shape, dtype=dtype)
            with suppress(OSError):
                self._file.seek(start)
                if self._file.readinto(_bytes_of(states)) == states.nbytes:  # type: ignore[attr-defined]
                    return states
        states = compute(waveform).contiguous()
        try:
            self._keep(key, states)
        except OSError:  # It only saves time.
            self._room = 0
        return states

    def _keep(self, key: bytes, states: torch.Tensor) -> None:
        if states.nbytes <= self._room and has_spare_disk():
            cache_root().mkdir(parents=True, exist_ok=True)
            self._file = self._file or tempfile.TemporaryFile(dir=cache_root(), buffering=0)  # noqa: SIM115
            start = self._file.seek(0, 2)
            if self._file.write(_bytes_of(states)) == states.nbytes:
                self._places[key] = start, states.shape, states.dtype
            self._room -= states.nbytes


def _bytes_of(tensor: torch.Tensor) -> memoryview:
    return tensor.view(-1).view(torch.uint8).numpy().data
