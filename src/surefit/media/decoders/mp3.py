"""Reading all of an MP3 file that does not state its length.

libsndfile guesses such a file's length from its first frame and stops there, so a file that begins loudly
loses most of its sound. It is shown the file behind a header that promises more frames than there can be.
"""

import os
import struct
from typing import BinaryIO

_RATES = {3: (44100, 48000, 32000), 2: (22050, 24000, 16000), 0: (11025, 12000, 8000)}
_SMALLEST_FRAME = 24


class WithHeader:
    """`header`, then `file` from `start`, with as much of a file's interface as soundfile needs."""

    def __init__(self, header: bytes, file: BinaryIO, start: int, size: int) -> None:
        self._header, self._file, self._shift = header, file, start - len(header)
        self._size = size - self._shift
        self._position = 0

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._size)[whence], 0)
        return self._position

    def read(self, count: int) -> bytes:
        content = self._header[self._position : self._position + count]
        if len(content) < count:
            self._file.seek(self._position + len(content) + self._shift)
            content += self._file.read(count - len(content))
        self._position += len(content)
        return content


def find_first_frame(file: BinaryIO) -> tuple[int, bytes]:
    """Where the sound starts, after any ID3 tags and their padding, and the first bytes there."""
    start = 0
    while len(tag := _read_at(file, start, 10)) == 10 and tag.startswith(b"ID3"):
        start += 10 + sum((byte & 0x7F) << 7 * place for place, byte in enumerate(reversed(tag[6:])))
    block = _read_at(file, start, 4096)
    start += len(block) - len(block.lstrip(b"\0"))
    return start, _read_at(file, start, 44)


def states_length(frame: bytes) -> bool:
    return b"Xing" in frame or b"Info" in frame


def generous_header(frame: bytes, size: int) -> bytes | None:
    """A Xing frame to go before `frame` in a file of `size` bytes, if that is a frame of layer III."""
    if len(frame) < 4 or frame[0] != 0xFF or frame[1] & 0xE6 != 0xE2:
        return None
    version, rate_index, mono = frame[1] >> 3 & 3, frame[2] >> 2 & 3, frame[3] >> 6 == 3
    if version not in _RATES or rate_index == 3:
        return None
    # The frame is written at 64 kbit/s, whose code and frame size depend on the MPEG version.
    bitrate_code, slots, side_info = (5, 144, (32, 17)) if version == 3 else (8, 72, (17, 9))
    header = bytes([0xFF, frame[1] | 1, bitrate_code << 4 | rate_index << 2, frame[3]])
    xing = b"Xing" + struct.pack(">II", 1, min(size // _SMALLEST_FRAME + 1, 2**31 - 1))
    return (header + bytes(side_info[mono]) + xing).ljust(slots * 64000 // _RATES[version][rate_index], b"\0")


def _read_at(file: BinaryIO, position: int, count: int) -> bytes:
    file.seek(position)
    return file.read(count)
