"""Cache files that are whole or ignored: some bytes, an array of records, JSON notes and a checksum."""

import hashlib
import json
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from surefit.core.files import rename

_SIZES = struct.Struct("<QQ")
_DIGEST_BYTES = 32


@contextmanager
def drafting(path: Path) -> Iterator[BinaryIO]:
    """A file that appears at `path` only if the block ends well. Hold the cache entry's lock."""
    draft = path.with_name("draft")
    try:
        with draft.open("w+b") as file:
            yield file
        rename(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def seal(file: BinaryIO, records: bytes | bytearray, notes: object) -> None:
    text = json.dumps(notes).encode()
    for part in (records, text, _SIZES.pack(len(records), len(text))):
        file.write(part)
    file.write(_digest(file, file.tell()))


def unseal(path: Path, dtype: np.dtype[np.void]) -> tuple[NDArray[np.void], Any] | None:
    """The records and the notes, or None if the file is absent or damaged."""
    try:
        with path.open("rb") as file:
            end = path.stat().st_size - _DIGEST_BYTES
            if end < _SIZES.size or _digest(file, end) != file.read():
                return None
            file.seek(end - _SIZES.size)
            records, notes = _SIZES.unpack(file.read(_SIZES.size))
            file.seek(end - _SIZES.size - notes - records)
            return np.frombuffer(file.read(records), dtype), json.loads(file.read(notes))
    except OSError:
        return None


def _digest(file: BinaryIO, size: int) -> bytes:
    digest = hashlib.sha256()
    file.seek(0)
    while block := file.read(min(size - file.tell(), 1 << 20)):
        digest.update(block)
    return digest.digest()
