"""Intact 16-bit mono WAV, the usual form of a speech corpus, read in a fraction of libsndfile's time."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from surefit.media.decoders.base import BLOCK_FRAMES, Decoder, Samples

_PLAIN_WAV = re.compile(rb"RIFF....WAVEfmt \x10\0\0\0\x01\0\x01\0(....)....\x02\0\x10\0", re.DOTALL)


class PlainWav(Decoder):
    def __init__(self, path: str | Path, file: BinaryIO, rate: int, start: int, frames: int) -> None:
        self.path, self.rate, self.seconds = path, rate, frames / rate
        self._file, self._start, self._frames = file, start, frames

    @classmethod
    def recognise(cls, path: str | Path, file: BinaryIO, head: bytes, size: int) -> "PlainWav | None":
        if not (found := _PLAIN_WAV.match(head)):
            return None
        position = 36
        while position + 8 <= len(head):
            name, length = struct.unpack_from("<4sI", head, position)
            position += 8
            if name == b"data":
                rate = int.from_bytes(found[1], "little")
                intact = rate and 0 < length <= size - position
                return cls(path, file, rate, position, length // 2) if intact else None
            position += length + length % 2
        return None

    def blocks(self, start: int, count: int | None) -> Iterator[Samples]:
        end = self._frames if count is None else min(start + count, self._frames)
        for first in range(start, end, BLOCK_FRAMES):
            size = 2 * min(end - first, BLOCK_FRAMES)
            self._file.seek(self._start + 2 * first)
            if len(content := self._file.read(size)) < size:
                raise self.cut_short(first)
            yield np.frombuffer(content, "<i2") * np.float32(1 / 32768)
