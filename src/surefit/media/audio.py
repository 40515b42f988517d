"""Reading any audio file as mono float32 samples at a chosen rate, and writing WAV."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr

from surefit.core.files import write_atomically
from surefit.core.problems import refuse
from surefit.media.decoders import CONTAINER_SUFFIXES, SOUND_SUFFIXES, Decoder, Samples, open_decoder

__all__ = ["AUDIO_SUFFIXES", "Samples", "read_audio", "read_span", "resample", "stream_audio", "write_wav"]

AUDIO_SUFFIXES = SOUND_SUFFIXES | CONTAINER_SUFFIXES
"""In lower case, with the dot. They choose files in a folder; a file's format is told from its content."""

OVERSHOOT = 0.5
"""Seconds by which a span may run past the end of its file, since people round the times."""


def read_audio(path: Path, rate: int, offset: float = 0.0, duration: float | None = None) -> Samples:
    """A whole file, or `duration` seconds from `offset`. Only that part is decoded."""
    with open_decoder(path) as decoder:
        return resample(np.concatenate(list(read_span(decoder, offset, duration))), decoder.rate, rate)


def stream_audio(path: Path, rate: int) -> Iterator[Samples]:
    """A file of any length, a few seconds at a time."""
    with open_decoder(path) as decoder:
        if decoder.rate == rate:
            yield from read_span(decoder)
            return
        resampler = soxr.ResampleStream(decoder.rate, rate, 1, dtype="float32")
        for block in read_span(decoder):
            if len(resampled := resampler.resample_chunk(block)):
                yield resampled
        if len(tail := resampler.resample_chunk(np.zeros(0, np.float32), last=True)):
            yield tail


def read_span(decoder: Decoder, offset: float = 0.0, duration: float | None = None) -> Iterator[Samples]:
    """Checked blocks at the file's own rate. There is at least one, or else an error."""
    wanted = None if duration is None else max(round(duration * decoder.rate), 1)
    count = 0
    for block in decoder.blocks(round(offset * decoder.rate), wanted):
        if not np.isfinite(block).all():
            cause = "the audio holds samples that are NaN or infinite"
            raise refuse("audio-unreadable", decoder.path, cause, "Export it again from the recording.")
        count += len(block)
        yield block
    if count == 0 and offset == 0:
        raise refuse("audio-empty", decoder.path, "the file holds no sound", "Record or copy it again.")
    if count == 0 or (wanted is not None and wanted - count > OVERSHOOT * decoder.rate):
        length = offset + count / decoder.rate if count else decoder.seconds
        edge = f"ends at {offset + duration:g} s" if count and duration else f"starts at {offset:g} s"
        raise refuse(
            "audio-span-outside",
            decoder.path,
            f"the clip {edge}, past the end of the file" + (f" ({length:.2f} s)" if length else ""),
            "Give times in seconds, or in columns named like start_ms. If the clips are already cut out, "
            "remove the times.",
        )


def resample(samples: Samples, from_rate: float, to_rate: float) -> Samples:
    samples = np.ascontiguousarray(samples, dtype=np.float32)
    return samples if from_rate == to_rate else soxr.resample(samples, from_rate, to_rate)


def write_wav(path: Path, samples: Samples, rate: int) -> None:
    """16-bit PCM, which every player opens. Samples beyond full scale are clipped."""
    content = io.BytesIO()
    soundfile.write(content, np.clip(np.nan_to_num(samples), -1, 1), rate, format="WAV", subtype="PCM_16")
    write_atomically(path, content.getvalue(), durable=False)
