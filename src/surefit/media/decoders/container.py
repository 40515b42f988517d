"""M4A and video, through PyAV."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path

from surefit.core.extras import missing_extra
from surefit.core.problems import first_line, refuse
from surefit.media.decoders.base import REPLACE, Decoder, Frames

# FFmpeg also knows playlists, which would make it open other files and addresses.
_CONTAINER_FORMATS = "mov,matroska,aac,asf,amr,avi,flv,ogg,mpeg,mpegts"


class ContainerDecoder(Decoder):
    def __init__(self, path: str | Path, stack: ExitStack) -> None:
        self.path = path
        try:
            import av
        except ImportError as error:
            job = "reading M4A, AAC and video files"
            raise missing_extra("av", path, job, instead="convert the file to WAV or FLAC") from error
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
                raise refuse("audio-empty", path, "the file has no sound track", REPLACE)
            self._stream = stream = self._container.streams.audio[0]
            self._frames = self._container.decode(stream)
            first = next(self._frames, None)
        if first is None:
            raise refuse("audio-empty", path, "the file holds no sound", REPLACE)
        self._first, self._fresh = first, True
        self.rate, self.channels = first.sample_rate, len(first.layout.channels)
        self._tick = float(stream.time_base or 1 / self.rate)
        # Other containers only estimate their length, and Matroska's is that of its longest track.
        self.seconds = None
        if "mp4" in self._container.format.name and stream.duration:
            self.seconds = stream.duration * self._tick
        elif "matroska" in self._container.format.name and len(self._container.streams) == 1:
            self.seconds = (self._container.duration or 0) / av.time_base or None

    def blocks(self, start: int, count: int | None) -> Iterator[Frames]:
        with self._decoding():
            position = 0
            for position, block in self._from(start):
                end = None if count is None else start + count - position
                if (part := block[:, max(start - position, 0) : end]).size:
                    yield part
                position += block.shape[1]
                if count is not None and position >= start + count:
                    return
        if 0 < position < ((self.seconds or 0) - 0.5) * self.rate:
            raise self.cut_short(position)

    def _from(self, start: int) -> Iterator[tuple[int, Frames]]:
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
            yield position, samples.astype("float32", copy=False)
            position += frame.samples

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except (self._av.FFmpegError, OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or first_line(error)
            raise self.damaged(f"the file is damaged or cut short ({reason})") from error
