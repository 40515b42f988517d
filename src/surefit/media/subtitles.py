"""Timed words into sentences and into subtitles, written as SubRip (SRT) or WebVTT."""

import html
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple

from surefit.media.sentences import is_abbreviation

Format = Literal["srt", "vtt"]

_LINE_WIDTH = 42
_LONGEST_CUE = 7.0
_SHORTEST_CUE = 1.0
_PAUSE = 0.7
_SENTENCE_END = re.compile(r"[.!?…。！？।॥؟۔።][\"'”’»」)]*$")
# Thai, Lao, Burmese, Khmer, kana and Han, with their punctuation: written without spaces between words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uff00-\uff65"
_SPACE_WITHIN_UNSPACED = re.compile(f"(?<=[{_UNSPACED}]) (?=[{_UNSPACED}])")


class Timed(NamedTuple):
    text: str
    start: float
    end: float


def spread(span: Timed) -> list[Timed]:
    """The words of a span, given its time in proportion to their lengths."""
    words = span.text.split()
    edges = list(accumulate((len(word) + 1 for word in words), initial=0))
    times = [span.start + (span.end - span.start) * edge / max(edges[-1], 1) for edge in edges]
    return [Timed(*word) for word in zip(words, times, times[1:], strict=False)]


def word_groups(words: Sequence[Timed], longest: float) -> list[Sequence[Timed]]:
    """Cut at full stops and pauses, and then at the widest gaps until none is over `longest` seconds."""
    return [part for phrase in _phrases(words) for part in _fitted(phrase, longest, None)]


def padded(groups: Sequence[Sequence[Timed]], start: float, end: float, margin: float) -> list[Timed]:
    """Each group as one text, with a margin that stays within `start` and `end`, and clear of the next."""
    texts = list(map(_joined, groups))
    edges = pairwise([start, *((one.end + other.start) / 2 for one, other in pairwise(texts)), end])
    return [
        Timed(each.text, max(each.start - margin, earliest), min(each.end + margin, latest))
        for each, (earliest, latest) in zip(texts, edges, strict=False)
    ]


def sentences(words: Sequence[Timed], longest: float) -> list[Timed]:
    return list(map(_joined, word_groups(words, longest)))


def cues(words: Iterable[Timed]) -> list[Timed]:
    """Subtitles of up to two lines, which never overlap and where possible stay long enough to be read."""
    pieces = [piece for word in words for piece in _breakable(word)]
    groups = [group for phrase in _phrases(pieces) for group in _fitted(phrase, _LONGEST_CUE, _LINE_WIDTH)]
    result: list[Timed] = []
    for group, following in zip(groups, [*groups[1:], None], strict=False):
        start = max(round(group[0].start, 3), result[-1].end if result else 0.0)
        end = max(group[-1].end, start + _SHORTEST_CUE)
        end = min(end, following[0].start) if following else end
        result.append(Timed("\n".join(_lines(group)), start, round(max(end, start + 0.001), 3)))
    return result


def render(subtitles: Sequence[Timed], format: Format) -> str:
    if format == "vtt":
        return "WEBVTT\n\n" + "".join(
            f"{_clock(start, '.')} --> {_clock(end, '.')}\n{as_cue_text(text, format)}\n\n"
            for text, start, end in subtitles
        )
    return "".join(
        f"{number}\n{_clock(start, ',')} --> {_clock(end, ',')}\n{as_cue_text(text, format)}\n\n"
        for number, (text, start, end) in enumerate(subtitles, 1)
    )


def as_cue_text(text: str, format: Format) -> str:
    """SubRip has no escapes, and its players obey <tags> and {\\codes}, so those get look-alikes."""
    return (
        html.escape(text, quote=False) if format == "vtt" else text.translate(str.maketrans("<>{}", "‹›()"))
    )


def _clock(seconds: float, mark: str) -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02d}:{whole // 60 % 60:02d}:{whole % 60:02d}{mark}{milliseconds:03d}"


def _ends(word: Timed, following: Timed) -> bool:
    return bool(_SENTENCE_END.search(word.text)) and not is_abbreviation(word.text, following.text)


def _phrases(words: Sequence[Timed]) -> Iterator[Sequence[Timed]]:
    first = 0
    for after, word in enumerate(words, 1):
        if after == len(words) or words[after].start - word.end >= _PAUSE or _ends(word, words[after]):
            yield words[first:after]
            first = after


def _fitted(words: Sequence[Timed], seconds: float, width: int | None) -> list[Sequence[Timed]]:
    """Halve a phrase, at a pause or comma near its middle, until each part fits the time and two lines."""
    count = len(words)
    if count == 1 or (
        words[-1].end - words[0].start <= seconds
        and (width is None or (count <= 2 * width and max(map(_width, _lines(words))) <= width))
    ):
        return [words]

    def merit(cut: int) -> tuple[float, float]:
        gap = round(words[cut].start - words[cut - 1].end, 1)
        return gap + 0.3 * words[cut - 1].text.endswith(tuple(",;:，、،")), -abs(cut - count / 2)

    cut = max(range(max(count // 4, 1), count - count // 4), key=merit)
    return _fitted(words[:cut], seconds, width) + _fitted(words[cut:], seconds, width)


def _lines(words: Sequence[Timed]) -> list[str]:
    whole = _line(words)
    if len(words) == 1 or _width(whole) <= _LINE_WIDTH:
        return [whole]
    pairs = ([_line(words[:cut]), _line(words[cut:])] for cut in range(1, len(words)))
    return min(pairs, key=lambda pair: max(map(_width, pair)))


def _line(words: Sequence[Timed]) -> str:
    return _SPACE_WITHIN_UNSPACED.sub("", _joined(words).text)


def _joined(words: Sequence[Timed]) -> Timed:
    return Timed(" ".join(word.text for word in words), words[0].start, words[-1].end)


def _breakable(word: Timed) -> list[Timed]:
    """The word without control characters, and in parts if it is too wide for a line, as unspaced text is."""
    text = "".join(" " if unicodedata.category(letter) == "Cc" else letter for letter in word.text)
    if _width(text) > _LINE_WIDTH:
        letters, width = [], 0
        for letter in text:
            if width >= _LINE_WIDTH // 4 and unicodedata.category(letter)[0] in "LNS":
                letters.append(" ")
                width = 0
            letters.append(letter)
            width += _width(letter)
        text = "".join(letters)
    return spread(word._replace(text=text))


def _width(text: str) -> int:
    return sum(
        0
        if unicodedata.category(letter) in ("Mn", "Cf")
        else 1 + (unicodedata.east_asian_width(letter) in "WF")
        for letter in text
    )
