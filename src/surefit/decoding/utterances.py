"""Cutting the speech of a recording into utterances, at its pauses. Memory holds about one of them."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from surefit.decoding.segments import Segment, levels_of, quietest_frame, whole_segment
from surefit.decoding.voice_activity import (
    FRAME_SECONDS,
    LEAST_FRAMES,
    SPEECH,
    Detector,
    frame_length,
    has_speech,
    is_steady,
)
from surefit.media.audio import Samples

_PAUSE, _MARGIN = (round(seconds / FRAME_SECONDS) for seconds in (0.7, 0.25))
_STILL_SPEECH = 0.15
_ONE_PHRASE = 5.0
"""Up to so many seconds, a sound was cut out by someone who meant it to be heard."""
_CERTAINTY_DB = 20.0
"""In choosing a cut, certain speech counts as this much more sound."""


def find_utterances(blocks: Iterable[Samples], rate: int, usual: float, longest: float) -> Iterator[Segment]:
    """A recording of up to `longest` seconds whole, and any other in utterances of up to `usual` seconds."""
    blocks, head = iter(blocks), [np.zeros(0, np.float32)]
    for block in blocks:
        head.append(block)
        if sum(map(len, head)) > longest * rate:
            yield from _cut(Detector().scan(chain(head, blocks), rate), rate, usual)
            return
    clip = np.concatenate(head)
    if (len(clip) <= _ONE_PHRASE * rate and not is_steady(clip, rate)) or has_speech(clip, rate):
        yield from whole_segment(clip, rate)


def _cut(
    scanned: Iterable[tuple[Samples, NDArray[np.float32]]], rate: int, usual: float
) -> Iterator[Segment]:
    hop, most = frame_length(rate), max(int(usual / FRAME_SECONDS), 3 * _MARGIN)
    samples, likely, passed = np.zeros(0, np.float32), np.zeros(0, np.float32), 0
    for more in chain(scanned, [None]):
        if more:
            samples, likely = np.concatenate([samples, more[0]]), np.concatenate([likely, more[1]])
        while len(likely):
            first, stop = _first_speech(likely)
            begin, end = max(first - _MARGIN, 0), min(stop + _MARGIN, len(likely))
            if begin:
                used = begin
            elif end > most:
                scores = (
                    levels_of(samples[: most * hop], hop)
                    + _CERTAINTY_DB * likely[: min(most, len(samples) // hop)]
                )
                used = end = quietest_frame(scores, reaches=(2, 6))
            elif more and stop + _PAUSE > len(likely):
                break
            else:
                used = end
            if not begin and (likely[:end] > SPEECH).sum() >= LEAST_FRAMES:
                start, heard = passed / rate, samples[: end * hop]
                yield Segment(heard, start, (start, start + len(heard) / rate), is_part=True)
            samples, likely, passed = samples[used * hop :], likely[used:], passed + used * hop


def _first_speech(likely: NDArray[np.float32]) -> tuple[int, int]:
    """The frames up to the first long pause. With no speech, an empty range at the end."""
    if not len(starts := np.flatnonzero(likely > SPEECH)):
        return len(likely), len(likely)
    frames = np.flatnonzero(likely > _STILL_SPEECH)
    runs = np.split(frames, np.flatnonzero(np.diff(frames) > _PAUSE) + 1)
    run = next(run for run in runs if run[-1] >= starts[0])
    return int(run[0]), int(run[-1]) + 1
