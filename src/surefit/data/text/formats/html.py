"""HTML. Only the text is replaced: every tag stays as it was written."""

import codecs
import html
import re
from html.parser import HTMLParser
from itertools import accumulate
from pathlib import Path

from surefit.data.text.segments import Job, Mark, Piece, Segment, as_it_was_saved, spliced, written

_INLINE = frozenset(
    [
        "a",
        "abbr",
        "b",
        "bdi",
        "bdo",
        "big",
        "cite",
        "data",
        "del",
        "dfn",
        "em",
        "font",
        "i",
        "ins",
        "mark",
        "q",
        "s",
        "small",
        "span",
        "strike",
        "strong",
        "sub",
        "sup",
        "time",
        "u",
    ]
)
_CODE = frozenset(("code", "kbd", "samp", "var", "tt", "math"))
_UNTRANSLATED = frozenset(
    ("script", "style", "pre", "textarea", "svg", "xmp", "iframe", "noembed", "noframes")
)
_VOID = frozenset(
    ["area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"]
)
_CHARSET = re.compile(r"""<meta[^<>]{0,200}charset=["']?([\w-]+)""", re.IGNORECASE)
Span = tuple[int, int]


def translate(path: Path, job: Job) -> bytes:
    text = job.read(path)
    found = Blocks(text, str(path))
    changed = spliced(text, found.changes(job.translate([segment for _, segment in found.segments])))
    declared = _CHARSET.search(text, 0, 4096)
    # Under another charset's name, only ASCII means the same to every reader.
    return as_it_was_saved(changed, path, "ascii" if declared and not _is_utf8(declared[1]) else "utf-8")


def _is_utf8(charset: str) -> bool:
    try:
        return codecs.lookup(charset).name.startswith("utf")
    except LookupError:
        return False


class Blocks(HTMLParser):
    """The runs of text and inline tags in a page, each with its place in the source."""

    def __init__(self, text: str, name: str, first_line: int = 1) -> None:
        super().__init__()
        self._text, self._name, self._first_line = text, name, first_line
        self._lines = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        self._events: list[tuple[int, int, str, str]] = []
        self.segments: list[tuple[Span, Segment]] = []
        self.feed(text)
        self.close()
        self._gather()

    def changes(self, translations: list[list[Piece]]) -> list[tuple[int, int, str]]:
        pairs = zip(self.segments, translations, strict=True)
        return [
            (*span, written(new, _escaped)) for (span, segment), new in pairs if new is not segment.pieces
        ]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: (value or "").lower() for name, value in attrs}
        is_kept = given.get("translate") == "no" or "notranslate" in given.get("class", "").split()
        is_kept = is_kept or tag in _CODE or tag in _UNTRANSLATED
        self._note("void" if tag in _VOID else "kept" if is_kept else "open", tag)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._note("void", tag)

    def handle_endtag(self, tag: str) -> None:
        self._note("close", tag)

    def handle_data(self, data: str) -> None:
        self._note("text", data)

    def handle_comment(self, data: str) -> None:
        self._note("void", "!")

    handle_decl = handle_pi = unknown_decl = handle_comment  # type: ignore[assignment]

    def _note(self, kind: str, value: str) -> None:
        line, column = self.getpos()
        self._events.append((self._lines[line - 1] + column, line, kind, value))

    def _gather(self) -> None:
        ends = [start for start, *_ in self._events[1:]] + [len(self._text)]
        pieces: list[Piece] = []
        begun = first_line = depth = kept_from = 0
        kept = ""
        for (start, line, kind, value), end in zip(self._events, ends, strict=False):
            if kind == "kept" and not depth:
                kept, kept_from = value, start
            if depth or kind == "kept":
                depth += {"kept": 1, "open": 1, "close": -1}.get(kind, 0) * (value == kept)
                if depth:
                    continue
                start, kind = kept_from, "word"
            if not pieces:
                begun, first_line = start, line
            if (piece := _piece(kind, value, self._text[start:end])) is None:
                self._add(pieces, (begun, start), first_line)
                pieces = []
            else:
                pieces.append(piece)
        self._add(pieces, (begun, kept_from if depth else len(self._text)), first_line)

    def _add(self, pieces: list[Piece], span: Span, line: int) -> None:
        raw = self._text[slice(*span)]
        if any(isinstance(piece, str) and piece.strip() for piece in pieces):
            # The spaces around it are the page's indentation.
            inner = (
                span[0] + len(raw) - len(raw.lstrip(" \t\n")),
                span[1] - len(raw) + len(raw.rstrip(" \t\n")),
            )
            for at, strip, is_cut in (
                (0, str.lstrip, inner[0] > span[0]),
                (-1, str.rstrip, inner[1] < span[1]),
            ):
                if is_cut and isinstance(edge := pieces[at], str):
                    pieces[at] = strip(edge, " ")
            self.segments.append((inner, Segment(pieces, f"{self._name}:{self._first_line + line - 1}")))


def _piece(kind: str, value: str, raw: str) -> Piece | None:
    """None for what ends a run of text."""
    if kind == "text":
        return re.sub(r"[ \t\n\f]+", " ", value)
    if kind == "word":
        return Mark(raw, "word") if value in _CODE or value in _INLINE else None
    if kind == "void":
        return Mark(raw, "tag") if value in ("img", "wbr", "!") and raw[:3].lower() != "<!d" else None
    return Mark(raw, "open" if kind == "open" else "close") if value in _INLINE else None


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)
