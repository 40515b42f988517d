"""Cutting a long recording where it is quietest, whatever its sound. utterances.py cuts out speech alone."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefit.media.audio import Samples

_FRAMES_PER_SECOND = 100
_SILENCE_DB = -70.0
_SPEECH_RANGE_DB = 35.0
_MARGIN_FRAMES = 10


class Segment(NamedTuple):
    samples: Samples
    start: float
    speech: tuple[float, float]
    """When its sound begins and ends. Like `start`, in seconds from the start of the recording."""
    is_part: bool = False
    """Whether it was cut out of a longer recording."""
    joins: tuple["Segment", ...] = ()
    """The segments that were laid end to end to make it, if any were."""
    opening: Samples | None = None
    """If it is a part: the first speech of its recording, as one array for all the parts."""


def split_at_pauses(blocks: Iterable[Samples], rate: int, usual: float, longest: float) -> Iterator[Segment]:
    """A recording of up to `longest` seconds whole, and any other in segments of up to `usual` seconds.

    Silence is left out, as a decoder would invent words for it. Memory holds about one segment.
    """
    hop = rate // _FRAMES_PER_SECOND
    held, passed, limit = np.zeros(0, np.float32), 0, longest
    for block in blocks:
        held = np.concatenate([held, block])
        while len(held) > limit * rate:
            limit = usual
            levels = levels_of(held[: int(usual * rate)], hop)
            cut = hop * quietest_frame(levels)
            yield from _segment(held[:cut], passed, rate, trim=True)
            held, passed = held[cut:], passed + cut
    yield from _segment(held, passed, rate, trim=passed > 0)


def end_to_end(segments: Iterable[Segment], most_samples: float) -> Iterator[Segment]:
    """Neighbours together, without the pauses between them, so that each is heard in its context."""

    def joined() -> Segment:
        samples, first = np.concatenate([each.samples for each in held]), held[0]
        return Segment(
            samples, first.start, (first.speech[0], held[-1].speech[1]), first.is_part, tuple(held)
        )

    held: list[Segment] = []
    for segment in segments:
        if held and sum(len(each.samples) for each in (*held, segment)) > most_samples:
            yield joined()
            held = []
        held.append(segment)
    if held:
        yield joined()


def with_opening(segments: Iterable[Segment], samples: int) -> Iterator[Segment]:
    rest, first = iter(segments), list[Segment]()
    while sum(len(each.samples) for each in first) < samples and (segment := next(rest, None)):
        first.append(segment)
    opening = (
        np.concatenate([each.samples for each in first])[:samples] if first and first[0].is_part else None
    )
    for segment in chain(first, rest):
        yield segment._replace(opening=opening)


def whole_segment(samples: Samples, rate: int) -> Iterator[Segment]:
    """Nothing, if it is silent."""
    return _segment(samples, 0, rate, trim=False)


def sounding(
    segment: Segment, rate: int, spans: Iterable[tuple[float, float]]
) -> Iterator[tuple[float, float]]:
    """Spans in seconds into the segment, as times in the recording and without silence at their ends."""
    loud = _loud(segment.samples, rate)
    for span in spans:
        first, stop = (min(round(time * _FRAMES_PER_SECOND), len(loud)) for time in span)
        if len(inside := np.flatnonzero(loud[first:stop])):
            first, stop = first + int(inside[0]), first + int(inside[-1]) + 1
        yield segment.start + first / _FRAMES_PER_SECOND, segment.start + stop / _FRAMES_PER_SECOND


def levels_of(samples: Samples, hop: int) -> NDArray[np.float64]:
    frames = samples[: len(samples) // hop * hop].reshape(-1, hop)
    return 10 * np.log10(frames.var(axis=1, dtype=np.float64) + 1e-9)


def quietest_frame(levels: NDArray[np.float64], reaches: tuple[int, int] = (4, 20)) -> int:
    """The frame that is quietest both closely, to miss words, and broadly, to prefer a long pause."""
    quiet = np.linspace(0, -1, len(levels))  # Among equals, the later.
    for reach in reaches:
        window = np.hanning(2 * reach + 1)
        quiet += np.convolve(np.pad(levels, reach, mode="reflect"), window / window.sum(), "valid")
    earliest = max(len(levels) // 3, 1)
    return earliest + int(quiet[earliest:].argmin())


def _segment(samples: Samples, offset: int, rate: int, trim: bool) -> Iterator[Segment]:
    hop = rate // _FRAMES_PER_SECOND
    if len(loud := np.flatnonzero(_loud(samples, rate))):
        first, stop = hop * int(loud[0]), hop * (int(loud[-1]) + 1)
        margin = hop * _MARGIN_FRAMES if trim else len(samples)
        begin = max(first - margin, 0)
        speech = (offset + first) / rate, (offset + stop) / rate
        yield Segment(samples[begin : stop + margin], (offset + begin) / rate, speech, trim)


def _loud(samples: Samples, rate: int) -> NDArray[np.bool_]:
    levels = levels_of(samples, rate // _FRAMES_PER_SECOND)
    return levels > max(_SILENCE_DB, levels.max(initial=-np.inf) - _SPEECH_RANGE_DB)
