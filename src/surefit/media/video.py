"""Reading and writing video frames, through PyAV."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from surefit.core.extras import require_extra
from surefit.core.files import writing
from surefit.core.problems import first_line, refuse
from surefit.core.textfile import file_size
from surefit.media.image import Pixels, out_of_memory

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".mpg", ".mpeg", ".mts", ".flv")
# FFmpeg also knows playlists, which would make it open other files and addresses.
_OPTIONS = {"format_whitelist": "mov,matroska,avi,asf,flv,mpeg,mpegts", "protocol_whitelist": "file"}
_USUAL_RATE = 25
MOST_PIXELS = 40_000_000
"""In one frame, of which a decoder holds many. 8K has 35 million."""


def is_video(name: str) -> bool:
    return name.lower().endswith(VIDEO_SUFFIXES)


class VideoReader:
    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._path, self._av = path, _pyav(path)
        self._may_be_too_large = False
        file_size(path)
        with self._decoding():
            # FFmpeg decodes some frames on opening, and their size may change later.
            limit = {"max_pixels": str(MOST_PIXELS)}
            self._container = stack.enter_context(
                self._av.open(f"file:{path.absolute()}", options=_OPTIONS | limit, metadata_errors="ignore")
            )
        if not self._container.streams.video:
            raise refuse(
                "video-unreadable", path, "the file has no pictures", "Check that it is the right one."
            )
        self._stream = self._container.streams.video[0]
        if codec := self._stream.codec_context:
            codec.options |= limit
            self._may_be_too_large = not 0 < codec.width * codec.height <= MOST_PIXELS  # 0 if it refused.
        self.rate = Fraction(self._stream.average_rate or _USUAL_RATE).limit_denominator(1001)
        self.length: int = self._stream.frames
        """The number of frames, or 0 if the file does not say."""

    def frames(self, wanted: Callable[[int], bool] = lambda _: True) -> Iterator[tuple[float, Pixels]]:
        """The time and pixels of each frame whose number is `wanted`. A phone's rotation is applied."""
        number = -1
        with self._decoding():
            for number, frame in enumerate(self._container.decode(self._stream)):
                if wanted(number):
                    turns = round(getattr(frame, "rotation", 0) / 90)
                    pixels = np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), turns))
                    yield float(number / self.rate) if frame.time is None else frame.time, pixels
            if number < 0:
                raise ValueError("it has no frames")

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except MemoryError as error:
            raise out_of_memory(self._path) from error
        except (self._av.FFmpegError, OSError, ValueError) as error:
            if self._may_be_too_large:
                cause = f"its frames have more than {MOST_PIXELS:,} pixels, or their size cannot be read"
                raise refuse("image-too-large", self._path, cause, "Convert it to a smaller MP4.") from error
            cause = (
                f"the video is damaged or cut short ({getattr(error, 'strerror', None) or first_line(error)})"
            )
            raise refuse(
                "video-unreadable", self._path, cause, "Copy it again, or convert it to MP4."
            ) from error


class VideoWriter:
    def __init__(self, path: Path, rate: Fraction, stack: ExitStack) -> None:
        self._av = _pyav(path)
        self._encoding = partial(writing, path, "the video", self._av.FFmpegError)
        with self._encoding():
            self._container = self._av.open(f"file:{path.absolute()}", "w", format="mp4")
            codec = "libx264" if "libx264" in self._av.codecs_available else "mpeg4"
            self._stream = self._container.add_stream(codec, rate, options={"preset": "veryfast"})
        self._is_empty = True
        stack.callback(self._close)

    def add(self, pixels: Pixels) -> None:
        with self._encoding():
            if self._is_empty:  # The codecs need even sides.
                self._stream.height, self._stream.width = (side + side % 2 for side in pixels.shape[:2])
                self._is_empty = False
            self._container.mux(self._stream.encode(self._av.VideoFrame.from_ndarray(pixels, format="rgb24")))

    def _close(self) -> None:
        with self._encoding(), self._container:
            if not self._is_empty:
                self._container.mux(self._stream.encode())


def _pyav(path: Path) -> Any:
    require_extra("av", path, "video")
    import av

    return av
