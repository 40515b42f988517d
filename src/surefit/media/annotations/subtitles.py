"""Reading SubRip (SRT) and WebVTT as a tier of what is said. media/subtitles.py writes them."""

import html
import re
from pathlib import Path

from surefit.core.problems import refuse
from surefit.core.textfile import Warn, read_text
from surefit.core.units import counted
from surefit.media.annotations import LARGEST_FILE, Annotation, Document, Tier

_CLOCK = r"(?:(\d{1,4}):)?(\d{1,2}):(\d{1,2})(?:[.,:](\d{1,3}))?"
_TIMES = re.compile(rf"\s*{_CLOCK}\s*-{{1,2}}>\s*{_CLOCK}(?!\S)")
_VOICE = re.compile(r"<v[^ >]{0,100} ([^>]{1,200})>")
MARKUP = re.compile(r"</?[a-zA-Z\d][^<>]{0,200}>|\{\\[^{}]{0,200}\}")
_NOT_SAID = re.compile(r"\[[^\[\]]{0,200}\]|^\s*\([^()]{0,200}\)\s*$|[♪♫]|^\s*(?:-\s|>>)", re.MULTILINE)


def read(path: Path, encoding: str | None = None, warn: Warn | None = None) -> Document:
    lines = read_text(path, LARGEST_FILE, encoding, warn=warn).split("\n")
    by_voice: dict[str, list[Annotation]] = {}
    changed = 0
    for number, stop, span in cues_in(lines, path):
        cue = "\n".join(lines[number:stop])
        voice, plain = _VOICE.search(cue), MARKUP.sub("", cue)
        plain = html.unescape(plain) if path.suffix.lower() == ".vtt" else plain
        said = _NOT_SAID.sub(" ", plain)
        changed += said != plain
        by_voice.setdefault(voice[1].strip() if voice else "", []).append(Annotation(said, *span, number))
    notes = [
        f"sound notes such as [music], or speakers' dashes, are left out of {counted(changed, 'subtitle')}"
    ]
    tiers = [Tier(voice or "subtitles", cues, voice) for voice, cues in by_voice.items()]
    return Document(path, tiers, notes if changed else [])


def cues_in(lines: list[str], path: Path) -> list[tuple[int, int, tuple[float, float]]]:
    """The range of each cue's lines of text, and its start and end in seconds."""
    cues = []
    for number, line in enumerate(lines, 1):
        if times := _TIMES.match(line):
            span = _seconds(*times.groups("0")[:4]), _seconds(*times.groups("0")[4:])
            cues.append((number, _end_of_cue(lines, number), span))
        elif "-->" in line and line.lstrip()[:1].isdigit():
            fix = "Write them as 00:01:02,500 --> 00:01:04,000."
            raise refuse("annotations-unreadable", f"{path}:{number}", "these times cannot be read", fix)
    if not cues:
        raise refuse("annotations-unreadable", path, "there are no timed subtitles in it", "Check the file.")
    return cues


def _end_of_cue(lines: list[str], first: int) -> int:
    """Up to an empty line, or the next cue if that line was lost."""
    stop = first
    while stop < len(lines) and lines[stop].strip() and not _TIMES.match(lines[stop]):
        stop += 1
    has_number = first < stop < len(lines) and lines[stop].strip() and lines[stop - 1].strip().isdecimal()
    return stop - bool(has_number)


def _seconds(hours: str, minutes: str, seconds: str, fraction: str) -> float:
    return 3600 * int(hours) + 60 * int(minutes) + int(seconds) + float(f"0.{fraction}")
