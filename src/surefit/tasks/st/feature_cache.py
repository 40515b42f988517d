"""Log-mel features on disk, so that only the first epoch decodes audio."""

import io
import shutil
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from surefit.core.cache import cache_key, cache_root
from surefit.core.files import write_atomically

_FORMAT = 1
# Checkpoints may share the disk, and they matter more.
_SPARE_BYTES = 10**10


def cached_features(
    kind: object, content: int, compute: Callable[[], NDArray[np.float32]]
) -> NDArray[np.float32]:
    """The features of the audio whose hash is `content`. A hit and a miss give the same bits.

    The cache only saves time, so a damaged entry is made again and a full disk is no error.
    """
    name = f"{content:016x}"
    path = cache_root() / "log-mel" / cache_key(_FORMAT, kind) / name[:2] / f"{name}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.load(path).astype(np.float32)
    features = compute().astype(np.float16)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        if shutil.disk_usage(path.parent).free > _SPARE_BYTES:
            stored = io.BytesIO()
            np.save(stored, features)
            write_atomically(path, stored.getvalue(), durable=False)
    return features.astype(np.float32)
