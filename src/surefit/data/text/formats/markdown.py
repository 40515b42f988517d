"""Markdown, by CommonMark with tables. Only the lines of a changed block are written again, as one line."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt, rules_inline
from markdown_it.token import Token

from surefit.core.problems import warning
from surefit.data.text.formats.html import Blocks
from surefit.data.text.segments import Job, Mark, Piece, Segment, as_it_was_saved, spliced

_FRONT_MATTER = re.compile(r"\A(---|\+\+\+)\n(?=\S).*?\n(?:\1|\.\.\.)\n", re.DOTALL)
# Footnotes, task boxes, alerts, anchors, formulas and directives, which CommonMark takes for text.
_EXTENSIONS = re.compile(
    r"(^\[\^[^\s\]]+\]:|^\[[ xX]\](?= )|^\[![A-Z]+\]|^(?:!!!|:::+)\s*\S*|\{#[\w-]+\}$)|(\[\^[^\s\]]+\]"
    r"|\$\$[^$]+\$\$|\$(?=\S)[^$]{1,200}(?<=\S)\$(?!\d))"
)
_SPECIAL = re.compile(r"[\\`*\[\]<>|~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|#(?=#*$)")
_OPENS_A_BLOCK = re.compile(r"^(\s*\d{1,9}(?=[.)](?:\s|$))|\s*(?=[-+=#:]))")
_CODE_TAG = re.compile(r"<(code|kbd|samp|var|tt|script|style)\b", re.IGNORECASE)
_AS_HTML = {"em": "em", "strong": "strong", "s": "del"}
Span = tuple[int, int]


def translate(path: Path, job: Job) -> bytes:
    text, parser = job.read(path), _parser()
    matter = _FRONT_MATTER.match(text)
    body = "\n" * matter[0].count("\n") + text[matter.end() :] if matter else text
    lines, references = body.split("\n"), dict[str, Any]()
    starts = [
        len(text) - len(body) + start for start in accumulate((len(line) + 1 for line in lines), initial=0)
    ]
    blocks, pages, cursor = [], [], 0
    for token in parser.parse(body, references):
        if not token.map or token.type not in ("inline", "html_block") or not token.content.strip():
            continue
        if not (spans := _located(token, text, starts, cursor)):
            job.warn(_left(f"{path}:{token.map[0] + 1}"))
        elif token.type == "inline":
            cursor = spans[-1][1]
            segment = Segment(list(_pieces(token.children or [], text, spans)), f"{path}:{token.map[0] + 1}")
            blocks.append(((spans[0][0], cursor), segment, token))
        elif not token.level:  # Inside a list or a quotation, its lines have prefixes.
            pages.append((spans[0][0], Blocks(text[spans[0][0] : spans[-1][1]], str(path), token.map[0] + 1)))
        else:
            job.warn(_left(f"{path}:{token.map[0] + 1}"))
    found = iter(
        job.translate(
            [each for _, each, _ in blocks] + [each for _, page in pages for _, each in page.segments]
        )
    )
    changes = []
    for span, segment, token in blocks:
        if (pieces := next(found)) is not segment.pieces:
            tried = (_written(pieces, safely) for safely in (False, True))
            faithful = (
                new
                for new in tried
                if _structure(parser.parseInline(_unprefixed(new), references)[0]) == _structure(token)
            )
            if (new := next(faithful, None)) is None:
                job.warn(_left(segment.where))
            else:
                changes.append((*span, new))
    for at, page in pages:
        changes += [
            (at + start, at + end, new)
            for start, end, new in page.changes([next(found) for _ in page.segments])
        ]
    return as_it_was_saved(spliced(text, changes), path)


def _left(where: str) -> Any:
    cause = "this block's markup could not be kept, so it is left untranslated"
    return warning("text-untranslated", where, cause, "Translate it by hand, or simplify its markup.")


def _parser() -> MarkdownIt:
    """Its tokens do not keep their source, so the rules for what must stay as written are made to note it."""
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])

    def noting(rule: Callable[[Any, bool], bool]) -> Callable[[Any, bool], bool]:
        def noted(state: Any, silent: bool) -> bool:
            start, before = state.pos, len(state.tokens)
            if (is_match := rule(state, silent)) and not silent and len(state.tokens) > before:
                raw, last = state.src[start : state.pos], state.tokens[-1]
                if rule is rules_inline.link:
                    label = state.src[start + 1 : state.md.helpers.parseLinkLabel(state, start, True)]
                    # A reference by the link's own text would break when that is translated.
                    raw = (
                        raw[len(label) + 1 :] if raw[len(label) + 1 :] not in ("]", "][]") else f"][{label}]"
                    )
                last.meta = last.meta | {"raw": re.sub(r"\s*\n\s*", " ", raw)}
            return is_match

        return noted

    rules = {"link": rules_inline.link, "image": rules_inline.image, "autolink": rules_inline.autolink}
    for name, rule in (rules | {"backticks": rules_inline.backtick}).items():
        parser.inline.ruler.at(name, noting(rule))
    return parser


def _located(token: Token, text: str, starts: list[int], cursor: int) -> list[Span]:
    """Where each line of a block's content is, past the marks of lists, quotations and table cells."""
    spans = []
    for number, line in enumerate(token.content.rstrip("\n").split("\n"), (token.map or [0])[0]):
        bounds = max(starts[number], cursor), starts[number + 1]
        is_cell = text.count("|", starts[number], bounds[1]) and token.level > 2
        for spelling in (line.strip(), line.strip().replace("|", "\\|")):
            if (at := (text.find if is_cell else text.rfind)(spelling, *bounds)) >= 0:
                spans.append((at, at + len(spelling)))
                break
        else:
            return []
    return spans


def _pieces(tokens: Sequence[Token], text: str, spans: list[Span]) -> Iterator[Piece]:
    prefix = text[text.rfind("\n", 0, spans[-1][0]) + 1 : spans[-1][0]]
    in_a_table = prefix.lstrip(" >").startswith("|") or text[spans[-1][1] :][:200].lstrip(" ").startswith("|")
    is_code = is_address = False
    for token in tokens:
        raw = token.meta.get("raw", token.content).replace("|", "\\|" if in_a_table else "|")
        if token.type == "text" and token.content and not is_address:
            yield from [Mark(token.content, "word", is_text=True)] if is_code else _text_pieces(token.content)
        elif token.type == "softbreak":
            yield " "
        elif token.type == "hardbreak":
            yield Mark(f"  \n{prefix}", "break")
        elif token.type in ("code_inline", "image"):
            yield Mark(raw, "word" if token.type == "code_inline" else "tag")
        elif token.type == "html_inline":
            is_code = bool(_CODE_TAG.match(raw))
            yield Mark(raw.replace("\n", " "), "close" if raw.startswith("</") else "open")
        elif token.markup == "autolink":
            is_address = token.nesting > 0
            yield from [] if is_address else [Mark(raw, "word")]
        elif token.tag == "a":
            yield Mark("[", "open") if token.nesting > 0 else Mark(raw, "close")
        elif token.nesting:
            yield Mark(token, "open" if token.nesting > 0 else "close")


def _text_pieces(text: str) -> Iterator[Piece]:
    for number, part in enumerate(_EXTENSIONS.split(text)):
        if part:
            yield Mark(part, "break" if number % 3 == 1 else "word") if number % 3 else part


def _written(pieces: Sequence[Piece], safely: bool) -> str:
    """`safely` writes emphasis as HTML, which holds wherever it stands, and escapes placeholders too."""
    line = ""
    for piece in pieces:
        if isinstance(piece, str) or (piece.is_text and (safely or piece.role != "word")):
            new = _SPECIAL.sub(r"\\\g<0>", piece if isinstance(piece, str) else piece.raw)
            line += _OPENS_A_BLOCK.sub(r"\1\\", new) if not line.rpartition("\n")[2].strip(" >") else new
        elif isinstance(piece.raw, Token):
            tag = f"<{'/' * (piece.role == 'close')}{_AS_HTML[piece.raw.tag]}>"
            line += tag if safely else piece.raw.markup
        else:
            line = (
                f"{line[:-1]}\\!{piece.raw}"
                if line.endswith("!") and piece.raw.startswith("[")
                else line + piece.raw
            )
    return line


def _unprefixed(block: str) -> str:
    return re.sub(r"\n[ >\t]*", "\n", block)


def _structure(inline: Token) -> list[str]:
    """The markup that a reader sees, in any order."""

    def shown(token: Token) -> str:
        if token.tag in _AS_HTML:
            return f"<{'/' * (token.nesting < 0)}{_AS_HTML[token.tag]}>"
        content = " ".join(token.content.replace("\\|", "|").split())
        return content if token.type == "html_inline" else f"{token.type} {token.attrs} {content}"

    return sorted(shown(token) for token in inline.children or [] if token.type not in ("text", "softbreak"))
