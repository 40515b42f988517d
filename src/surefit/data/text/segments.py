"""What every kind of document gives to be translated, and gets back: text with marks in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from surefit.core.problems import warning
from surefit.core.textfile import Warn, read_text, reading
from surefit.data.text.languages import UNNAMED, Direction, matches

LARGEST_DOCUMENT = 50_000_000
DRAFTER = "surefit"
"""The name under which a draft is marked as a model's."""


@dataclass(frozen=True, eq=False)
class Mark:
    """Something that is not translated, and comes through exactly once."""

    raw: Any
    """Whatever the format needs to write it again."""
    role: Literal["word", "open", "close", "tag", "break"]
    """A word, such as a placeholder, may move. The others keep their order. No sentence crosses a break."""
    is_text: bool = False
    """Whether it was found in the text, and is to be written as such."""


Piece = str | Mark


@dataclass(frozen=True)
class Segment:
    pieces: list[Piece]
    where: str
    count: int | None = None
    """A number that its first placeholder could be, so that the model writes the right plural form."""


@dataclass(frozen=True)
class Job:
    translate: Callable[[Sequence[Segment]], list[list[Piece]]]
    """What needs no change comes back as the same list."""
    direction: Direction
    encoding: str | None
    warn: Warn

    def read(self, path: Path) -> str:
        return read_text(path, LARGEST_DOCUMENT, self.encoding, warn=self.warn)


def check_language(stated: str, path: Path, job: Job) -> None:
    """Warn if a file's own target language is not the one that is being written."""
    target = job.direction.target
    if stated and target != UNNAMED and not matches(target, [stated]):
        cause = f"the file says that its translations are in {stated}, but the new ones are in {target}"
        fix = "Check --langs, and that this is the right file."
        job.warn(warning("language-tag-wrong", path, cause, fix))


def as_it_was_saved(text: str, source: Path, encoding: str = "utf-8") -> bytes:
    """With the line ends and any UTF-8 mark of `source`."""
    with reading(source), source.open("rb") as file:
        head = file.read(1 << 16)
    text = text.replace("\n", "\r\n") if b"\r\n" in head.replace(b"\0", b"") else text
    return text.encode("utf-8-sig" if head.startswith(b"\xef\xbb\xbf") else encoding, "xmlcharrefreplace")


def written(pieces: Sequence[Piece], escape: Callable[[str], str] = str) -> str:
    """For formats whose marks are their own source text."""
    return "".join(
        escape(each) if isinstance(each, str) else escape(each.raw) if each.is_text else each.raw
        for each in pieces
    )


def spliced(text: str, changes: Sequence[tuple[int, int, str]]) -> str:
    """`text` with each span replaced. All else stays as it was."""
    parts, done = [], 0
    for start, end, new in sorted(changes):
        parts += [text[done:start], new]
        done = end
    return "".join([*parts, text[done:]])
