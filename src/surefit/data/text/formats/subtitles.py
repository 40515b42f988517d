"""SubRip and WebVTT. A sentence is translated whole, and spread again over the cues that it crossed."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from surefit.data.text.segments import Job, Mark, Piece, Segment, as_it_was_saved
from surefit.media.annotations.subtitles import MARKUP, cues_in
from surefit.media.subtitles import Format, as_cue_text

_PAUSE = 3.0
_MOST_CUES = 200
_WITHOUT_STOPS = 4
"""So many cues are taken together where nothing is punctuated."""
_LINE_WIDTH = 42
_NEW_SPEAKER = re.compile(r"(?:<[^<>]*>)*\s*(?:[-–—]|>>|&gt;&gt;)\s*")
_NOTE = re.compile(r"\s*[\[(♪♫].*[\])♪♫]\s*")
_VOICE = re.compile(r"<v[ .][^<>]*>")


@dataclass(frozen=True)
class _Turn:
    """One speaker's lines in one cue."""

    first: int
    stop: int
    text: str
    is_new: bool


def translate(path: Path, job: Job) -> bytes:
    lines = job.read(path).split("\n")
    format: Format = "vtt" if path.suffix.lower() == ".vtt" else "srt"
    turns = list(_turns(lines, path))
    most = _MOST_CUES if any(re.search(r"[.!?。！？।]", turn.text) for turn in turns) else _WITHOUT_STOPS
    groups: list[list[_Turn]] = []
    for turn in turns:
        if turn.is_new or not groups or len(groups[-1]) >= most:
            groups.append([])
        groups[-1].append(turn)
    segments = [Segment(_pieces(group, format), f"{path}:{group[0].first + 1}") for group in groups]
    for group, segment, pieces in reversed(list(zip(groups, segments, job.translate(segments), strict=True))):
        if pieces is not segment.pieces:
            for turn, text in reversed(list(zip(group, _texts(pieces, format), strict=True))):
                lines[turn.first : turn.stop] = (
                    _wrapped(text) if text.strip() != turn.text else lines[turn.first : turn.stop]
                )
    return as_it_was_saved("\n".join(lines), path)


def _turns(lines: list[str], path: Path) -> Iterator[_Turn]:
    ended, voice, after_note = 0.0, list[str](), False
    for first, stop, (start, end) in cues_in(lines, path):
        cuts = [
            at
            for at in range(first, stop)
            if at == first or _NEW_SPEAKER.match(lines[at]) or _VOICE.match(lines[at])
        ]
        for low, high in pairwise([*cuts, stop]):
            text = " ".join(line.strip() for line in lines[low:high])
            is_note, speaks = bool(_NOTE.fullmatch(MARKUP.sub("", text))), _VOICE.findall(text)
            is_new = start - ended > _PAUSE or is_note or after_note or speaks != voice
            yield _Turn(low, high, text, is_new or bool(_NEW_SPEAKER.match(text)))
            ended, voice, after_note = end, speaks, is_note


def _pieces(group: list[_Turn], format: Format) -> list[Piece]:
    pieces: list[Piece] = []
    for turn in group:
        text = turn.text
        pieces += [" ", Mark(None, "tag")] if pieces else []
        if dash := _NEW_SPEAKER.match(text):
            pieces.append(Mark(dash[0], "break"))
            text = text[dash.end() :]
        elif _NOTE.fullmatch(text) and len(text) > 2:
            return [Mark(text[0], "break"), *_marked(text[1:-1], format), Mark(text[-1], "break")]
        pieces += _marked(text, format)
    return pieces


def _marked(text: str, format: Format) -> Iterator[Piece]:
    for number, part in enumerate(re.split(f"({MARKUP.pattern})", text)):
        if number % 2:
            yield Mark(part, "close" if part.startswith("</") else "tag")
        elif part:
            yield html.unescape(part) if format == "vtt" else part


def _texts(pieces: list[Piece], format: Format) -> list[str]:
    texts = [""]
    for piece in pieces:
        if isinstance(piece, str) or (piece.is_text and format == "vtt"):
            texts[-1] += as_cue_text(piece if isinstance(piece, str) else piece.raw, format)
        elif piece.raw is None:
            texts.append("")
        else:
            texts[-1] += piece.raw
    return texts


def _wrapped(text: str) -> list[str]:
    """A cue is never left empty, which would end it early for some players."""
    text = text.strip() or "…"
    gaps = [found.start() for found in re.finditer(r"<[^<>]*>| ", text) if found[0] == " "]
    if len(MARKUP.sub("", text)) <= _LINE_WIDTH or not gaps:
        return [text]
    cut = min(gaps, key=lambda at: abs(at - len(text) / 2))
    return [text[:cut].rstrip(), text[cut:].lstrip()]
