"""Log-mel features on disk, so that only the first epoch decodes audio."""

import hashlib
import io
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from surefit.core.cache import cache_key, cache_root, has_spare_disk
from surefit.core.files import write_atomically

_FORMAT = 2
_DIGEST = 32


class FeatureCache:
    """It only saves time, so a damaged entry is made again and a full disk is no error."""

    def __init__(self, kind: object, most_bytes: float) -> None:
        """`most_bytes` is how much this process may add."""
        self._folder = cache_root() / "log-mel" / cache_key(_FORMAT, kind)
        self._room = most_bytes

    def get(self, content: int, compute: Callable[[], NDArray[np.float32]]) -> NDArray[np.float32]:
        """The features of the audio whose hash is `content`. A hit and a miss give the same bits."""
        name = f"{content:016x}"
        path = self._folder / name[:2] / name
        with suppress(OSError, ValueError, EOFError):
            if (stored := path.read_bytes())[:_DIGEST] == _digest(name, stored[_DIGEST:]):
                return np.load(io.BytesIO(stored[_DIGEST:])).astype(np.float32)
        features = compute().astype(np.float16)
        if features.nbytes <= self._room and has_spare_disk():
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                np.save(array := io.BytesIO(), features)
                write_atomically(path, _digest(name, array.getvalue()) + array.getvalue(), durable=False)
                self._room -= features.nbytes
        return features.astype(np.float32)


def _digest(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()
