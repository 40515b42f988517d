"""Reading part or all of an open audio file, checked and mixed to one channel."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from surefit.core.problems import SurefitError, refuse
from surefit.core.textfile import Warn
from surefit.core.units import show_duration
from surefit.media.decoders import Decoder, open_decoder
from surefit.media.decoders.base import Frames, Samples
from surefit.media.mixing import Downmix, LevelMeter

OVERSHOOT = 0.5
"""Seconds by which a span may run past the end of its file, since people round the times."""
MOST_DECODED = 2**33
"""Samples in one span, over all its channels: a day of stereo at 48 kHz. Silence compresses to nothing."""

_MOST_KEPT = 2**24
_PROBES, _PROBE_FRAMES = 32, 4096
_AS_IT_IS = Downmix()


def read_span(
    decoder: Decoder,
    offset: float = 0.0,
    duration: float | None = None,
    channel: int | None = None,
    warn: Warn | None = None,
) -> Iterator[Samples]:
    """Mono blocks at the file's own rate. There is at least one, or else an error.

    `channel` counts from 0. `warn` hears of any guess about the channels or the samples' range.
    """
    if _needs_no_meter(decoder, channel):
        yield from map(_AS_IT_IS, _blocks(decoder, offset, duration, channel))
        return
    kept: list[Frames] = []
    _, mix = measure_span(decoder, offset, duration, channel, kept)
    if warn and (guess := mix.guess(decoder.path)):
        warn(guess)
    if kept:
        yield from map(mix, kept)
        return
    with open_decoder(decoder.path) as again:  # A lossy decoder that seeks back may give other samples.
        yield from map(mix, _blocks(again, offset, duration, channel))


def measure_span(
    decoder: Decoder,
    offset: float,
    duration: float | None,
    channel: int | None,
    kept: list[Frames] | None = None,
) -> tuple[int, Downmix]:
    """How many frames the span has, and how to mix them. `kept` gets them too, if they are few enough."""
    blocks = _blocks(decoder, offset, duration, channel)
    if kept is None and _needs_no_meter(decoder, channel):
        return sum(block.shape[1] for block in blocks), _AS_IT_IS
    meter, count = LevelMeter(decoder.rate), 0
    for block in blocks:
        if not meter.add(block):
            raise not_finite(decoder.path)
        count += block.shape[1]
        if kept is not None:
            kept.append(block)
            if count * decoder.channels > _MOST_KEPT:
                kept.clear()
                kept = None
    mix = meter.mix()
    if decoder.stores_floats and (offset or duration) and (scale := _scale_of_file(decoder)) > mix.scale:
        mix = replace(mix, scale=scale, has_spikes=False)
    return count, mix


def not_finite(where: object) -> SurefitError:
    cause = "the audio holds samples that are NaN or infinite"
    return refuse("audio-unreadable", where, cause, "Export it again from the recording.")


def too_large(where: object, cause: str) -> SurefitError:
    fix = "Cut it into shorter files, or give parts of it with `start` and `end` columns."
    return refuse("audio-too-large", where, cause, fix)


def _needs_no_meter(decoder: Decoder, channel: int | None) -> bool:
    return decoder.stores_integers and (decoder.channels == 1 or channel is not None)


def _scale_of_file(decoder: Decoder) -> float:
    """A quiet span does not show the scale of its samples, so parts from all over the file are heard."""
    meter, frames = LevelMeter(decoder.rate), round((decoder.seconds or 0) * decoder.rate)
    with suppress(SurefitError):  # Damage elsewhere is not this span's.
        for start in range(0, frames, max(frames // _PROBES, _PROBE_FRAMES)):
            for block in decoder.blocks(start, _PROBE_FRAMES):
                meter.add(np.ravel(block)[None])
    return meter.mix().scale


def _blocks(decoder: Decoder, offset: float, duration: float | None, channel: int | None) -> Iterator[Frames]:
    if channel is not None and channel >= decoder.channels > 1:
        cause = f"the file has {decoder.channels} channels, so there is no channel {channel}, counting from 0"
        raise refuse("audio-channel-invalid", decoder.path, cause, "Name a channel that it has.")
    wanted = None if duration is None else max(round(duration * decoder.rate), 1)
    most, count = MOST_DECODED // decoder.channels, 0
    stated = min(wanted or most + 1, ((decoder.seconds or 0) - offset) * decoder.rate)
    for block in decoder.blocks(round(offset * decoder.rate), wanted):
        count += block.shape[1]
        if count > most or stated > most:
            longest = show_duration(most / decoder.rate)
            raise too_large(decoder.path, f"the sound lasts over {longest}, or claims to")
        # Recordings are often split into mono files after their channels were listed.
        yield block if channel is None else block[min(channel, len(block) - 1)][None]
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
