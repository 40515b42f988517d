"""The two ways to decode a file: libsndfile for audio formats, and PyAV for M4A and video."""

import os
import re
import stat
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from surefit.core.problems import SurefitError, first_line, refuse
from surefit.media import mp3

Samples = NDArray[np.float32]

SOUND_SUFFIXES = frozenset(
    {".wav", ".flac", ".mp3", ".ogg", ".opus", ".oga", ".aif", ".aiff", ".au", ".caf", ".sph", ".w64"}
)
CONTAINER_SUFFIXES = frozenset(
    {".m4a", ".m4b", ".aac", ".wma", ".amr", ".3gp", ".mp4", ".m4v", ".mov", ".mkv", ".mka", ".webm"}
    | {".avi", ".wmv", ".flv", ".ogv", ".mpg", ".mpeg", ".mts"}
)
# FFmpeg also knows playlists, which would make it open other files and addresses.
_CONTAINER_FORMATS = "mov,matroska,aac,asf,amr,avi,flv,ogg,mpeg,mpegts"
_CONTAINER_MAGIC = re.compile(
    rb"....(ftyp|moov|mdat)|\x1aE\xdf\xa3|\xff[\xf0\xf1\xf8\xf9]|0&\xb2u|#!AMR|RIFF....AVI |FLV\x01",
    re.DOTALL,
)
_WRONG_SIZE = re.compile(r"(?:data|SSND|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)")
_BLOCK_FRAMES = 1 << 17
_RATES = range(1000, 768_001)
_REPLACE = "Copy or export the file again, or take it out of the data."


class Decoder(ABC):
    path: str | Path
    rate: int
    seconds: float | None
    """The length, if the file states it exactly."""

    @abstractmethod
    def blocks(self, start: int, count: int | None) -> Iterator[Samples]:
        """Up to `count` mono frames from frame `start`, in blocks that are never empty."""

    def damaged(self, cause: str) -> SurefitError:
        return refuse("audio-unreadable", self.path, cause, _REPLACE)

    def cut_short(self, frames: int) -> SurefitError:
        return self.damaged(
            f"the file is damaged or cut short: its sound ends after {frames / self.rate:.2f} s"
        )


@contextmanager
def open_decoder(path: str | Path) -> Iterator[Decoder]:
    """Whatever is wrong with the file, on opening it or later, is raised as a `SurefitError`."""
    with ExitStack() as stack:
        head = _head(path)
        decoder: Decoder
        if _CONTAINER_MAGIC.match(head):
            decoder = _Container(path, stack)
        else:
            try:
                decoder = _Sound(path, stack)
            except (soundfile.SoundFileError, TypeError):  # TypeError: a name that ends in .raw
                if Path(path).suffix.lower() not in CONTAINER_SUFFIXES:
                    raise _not_audio(path, head) from None
                decoder = _Container(path, stack)
        if decoder.rate not in _RATES:
            raise decoder.damaged(f"the file claims a sample rate of {decoder.rate} Hz")
        yield decoder


def inaccessible(path: str | Path, error: OSError) -> SurefitError:
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return refuse("data-path-missing", path, "there is no such file", "Check the path.")
    cause = f"the file cannot be read: {error.strerror or error}"
    return refuse("file-unreadable", path, cause, "Check its permissions and its disk.")


def _head(path: str | Path) -> bytes:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):  # noqa: PTH116
            raise refuse("audio-unreadable", path, "this is a folder, a pipe or a device", "Name a file.")
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            head = file.read(32)
    except OSError as error:
        raise inaccessible(path, error) from error
    if not head:
        raise refuse("audio-empty", path, "the file is empty (0 bytes)", _REPLACE)
    return head


def _not_audio(path: str | Path, head: bytes) -> SurefitError:
    if head.startswith(b"version https://git-lfs"):
        cause, fix = "the file is only a Git LFS pointer", "Run `git lfs pull` in its repository."
    elif head.lstrip().lower().startswith((b"<!doctype", b"<html")):
        cause, fix = "the file is a web page, not audio", "Download it again."
    else:
        cause, fix = "the file is damaged, or is not audio in a known format", _REPLACE
    return refuse("audio-unreadable", path, cause, fix)


class _ForwardFile(soundfile.SoundFile):
    def seekable(self) -> bool:
        # Otherwise soundfile seeks after every read, which is slow and makes MP3 click at each block's edge.
        return False


class _Sound(Decoder):
    def __init__(self, path: str | Path, stack: ExitStack) -> None:
        self.path = path
        # Windows needs text to reach its wide-character API; elsewhere a name need not be valid text.
        name = os.fspath(path) if sys.platform == "win32" else os.fsencode(path)
        self._file = stack.enter_context(_ForwardFile(name))
        if self._file.format == "RAW":  # A guess from the extension, which would turn any file into noise.
            raise _not_audio(path, b"")
        length_is_exact = self._file.frames < 2**62
        if self._file.subtype == "MPEG_LAYER_III":
            length_is_exact = self._reopen_mp3(stack)
        self._position = 0
        self.rate = self._file.samplerate
        self.seconds = self._file.frames / self.rate if length_is_exact else None

    def blocks(self, start: int, count: int | None) -> Iterator[Samples]:
        file = self._file
        end = file.frames if count is None else min(start + count, file.frames)
        try:
            if start != self._position and start < end:
                self._position = -1
                file.seek(start)
            while start < end:
                self._position = -1
                block = file.read(min(end - start, _BLOCK_FRAMES), dtype="float32")
                if len(block) == 0:
                    break
                self._position = start = start + len(block)
                yield block if block.ndim == 1 else _mix(block.T)
        except soundfile.SoundFileError as error:
            raise self.damaged(f"the file is damaged or cut short ({first_line(error)})") from error
        if self.seconds is not None and end - start > 0.1 * self.rate:
            raise self.cut_short(start)
        if end == file.frames and _log_shows_a_cut(file.extra_info):
            raise self.cut_short(end)

    def _reopen_mp3(self, stack: ExitStack) -> bool:
        """Make sure that all of the file can be read, and say whether it states its length."""
        try:
            file = stack.enter_context(Path(self.path).open("rb"))  # noqa: SIM115
            start, frame = mp3.find_first_frame(file)
            size = os.fstat(file.fileno()).st_size
        except OSError as error:
            raise inaccessible(self.path, error) from error
        if mp3.states_length(frame):
            return True
        if header := mp3.generous_header(frame, size):
            self._file = stack.enter_context(_ForwardFile(mp3.WithHeader(header, file, start, size)))
        return False


def _log_shows_a_cut(log: str) -> bool:
    """libsndfile reads what is left of a WAV or Ogg file that was cut short, and only its log tells."""
    if sizes := _WRONG_SIZE.search(log):
        # A recorder that cannot go back writes a huge size, and some programs count the header in.
        return int(sizes[2]) + 256 < int(sizes[1]) < 0x7FFF0000
    return "lacks an end-of-stream bit" in log and "Junk after the last page" in log


class _Container(Decoder):
    def __init__(self, path: str | Path, stack: ExitStack) -> None:
        self.path = path
        try:
            import av
        except ImportError:
            cause = "reading M4A, AAC and video files needs the extra `av`"
            fix = 'Run `pip install "surefit[av]"`, or convert the file to WAV or FLAC.'
            raise refuse("extra-missing", path, cause, fix) from None
        self._av = av
        with self._decoding():
            self._container = stack.enter_context(
                av.open(
                    f"file:{Path(path).absolute()}",
                    options={"format_whitelist": _CONTAINER_FORMATS, "protocol_whitelist": "file"},
                    metadata_errors="ignore",
                )
            )
            if not self._container.streams.audio:
                raise refuse("audio-empty", path, "the file has no sound track", _REPLACE)
            self._stream = stream = self._container.streams.audio[0]
            self._frames = self._container.decode(stream)
            first = next(self._frames, None)
        if first is None:
            raise refuse("audio-empty", path, "the file holds no sound", _REPLACE)
        self._first, self._fresh = first, True
        self.rate = first.sample_rate
        self._tick = float(stream.time_base or 1 / self.rate)
        # Other containers only estimate their length, and Matroska's is that of its longest track.
        self.seconds = None
        if "mp4" in self._container.format.name and stream.duration:
            self.seconds = stream.duration * self._tick
        elif "matroska" in self._container.format.name and len(self._container.streams) == 1:
            self.seconds = (self._container.duration or 0) / av.time_base or None

    def blocks(self, start: int, count: int | None) -> Iterator[Samples]:
        with self._decoding():
            position = 0
            for position, block in self._from(start):
                part = block[max(start - position, 0) : None if count is None else start + count - position]
                if len(part):
                    yield part
                position += len(block)
                if count is not None and position >= start + count:
                    return
        if 0 < position < ((self.seconds or 0) - 0.5) * self.rate:
            raise self.cut_short(position)

    def _from(self, start: int) -> Iterator[tuple[int, Samples]]:
        """Blocks and their positions, from a second or more before `start` so that the decoder settles."""
        origin = self._first.pts or 0
        lead_in = start / self.rate - 1
        if self._fresh and lead_in <= 0:
            frames = chain([self._first], self._frames)
        else:
            target = origin + int(lead_in / self._tick) if lead_in > 0 else min(origin, 0) - 1
            self._container.seek(target, stream=self._stream)
            frames = chain(self._container.decode(self._stream))
        self._fresh = False
        position = None
        for frame in frames:
            if position is None:
                position = round(((frame.pts or 0) - origin) * self._tick * self.rate)
            if frame.sample_rate != self.rate:
                raise self.damaged("the sample rate changes in the middle of the file")
            samples = frame.to_ndarray()
            if not frame.format.is_planar:
                samples = samples.reshape(frame.samples, -1).T
            if samples.dtype.kind != "f":
                full_scale = 2 ** (8 * samples.itemsize - 1)
                samples = samples / full_scale - (samples.dtype.kind == "u")
            yield position, _mix(samples)
            position += frame.samples

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except (self._av.FFmpegError, OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or first_line(error)
            raise self.damaged(f"the file is damaged or cut short ({reason})") from error


def _mix(channels: NDArray[np.floating]) -> Samples:
    with np.errstate(all="ignore"):  # Non-finite samples are reported by the caller.
        return (sum(channels[1:], channels[0]) / len(channels)).astype(np.float32, copy=False)
