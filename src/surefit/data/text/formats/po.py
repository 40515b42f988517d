"""gettext's PO: as a memory to learn from, and as a catalogue to fill in."""

import gettext
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import polib
from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from surefit.core.problems import first_line, refuse, warning
from surefit.core.textfile import Warn, file_lines
from surefit.data.text.corpus import Query
from surefit.data.text.headers import header_language
from surefit.data.text.languages import UNNAMED, Language
from surefit.data.text.memories import Unit
from surefit.data.text.segments import DRAFTER, Job, Piece, Segment, as_it_was_saved, check_language, written

_LINES_AT_ONCE = 5000
_LONGEST_KEY = 1000
"""polib sorts the header by the numbers in its keys, and fails on one of thousands of digits."""
_RULE = re.compile(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)")
_COUNTS = (1, 5, 2, 3, 4, 7, 11, 21, 22, 25, 100, 0, *range(6, 200), 1_000_000)
"""In the order in which they are tried as an example of a plural form."""


def units(path: Path, query: Query, warn: Warn) -> Iterator[Unit]:
    """The file states only the translations' language, if that. The other is the direction's other one."""
    header: dict[str, str] = {}
    for first, catalogue in _in_parts(path, query.encoding, warn):
        header = header or catalogue.metadata
        counts = _counts(header.get("Plural-Forms", "")) or [1, 2]
        codes = "", _language(header)
        if not codes[1]:
            codes = (query.directions[0].source.spelling, query.directions[0].target.spelling)
            if codes[0] == codes[1]:
                codes = "src", "tgt"
            elif not first:
                cause = f"it states no language, so msgid is read as {codes[0]} and msgstr as {codes[1]}"
                fix = "To be sure, give the translations' language in its header, under Language."
                warn(warning("language-tag-wrong", path, cause, fix))
        for entry in catalogue:
            pairs = [(entry.msgid, entry.msgstr)]
            if entry.msgid_plural:
                forms = {
                    entry.msgid if n == 1 else entry.msgid_plural: at
                    for at, n in sorted(enumerate(counts), key=lambda each: -_COUNTS.index(each[1]))
                }
                pairs = [(source, entry.msgstr_plural.get(form, "")) for source, form in forms.items()]
            for source, target in pairs if not entry.obsolete else ():
                yield first + entry.linenum, {codes[0]: source, codes[1]: "" if entry.fuzzy else target}


def translate(path: Path, job: Job) -> bytes:
    catalogue = _parsed(job.read(path), path, 0)
    header, target = catalogue.metadata, job.direction.target
    is_template = not any(entry.msgstr or any(entry.msgstr_plural.values()) for entry in catalogue)
    if target != UNNAMED and (is_template or not _language(header)):
        header["Language"] = target.name
    check_language(_language(header), path, job)
    if is_template or not _counts(header.get("Plural-Forms", "")):
        header["Plural-Forms"] = _usual_rule(target) or header.get("Plural-Forms", "")
    if not (counts := _counts(header["Plural-Forms"])):
        header["Plural-Forms"], counts = "nplurals=2; plural=(n != 1);", [1, 5]
    header["Content-Type"] = "text/plain; charset=UTF-8"

    gaps: list[tuple[Any, int | None, Segment]] = []
    for entry in (entry for entry in catalogue if not entry.obsolete):
        where = f"{path}:{entry.linenum}"
        if not entry.msgid_plural:
            gaps += [] if entry.msgstr else [(entry, None, Segment([entry.msgid], where))]
            continue
        entry.msgstr_plural = {form: text for form, text in entry.msgstr_plural.items() if text}
        for form, count in enumerate(counts):
            if form not in entry.msgstr_plural:
                # A form that also serves 21 or 101 needs its number, which English may spell as `one`.
                is_singular = count == 1 and (
                    ("%" in entry.msgid or "{" in entry.msgid) or _is_only_for_one(header)
                )
                gaps.append(
                    (entry, form, Segment([entry.msgid if is_singular else entry.msgid_plural], where, count))
                )
    for (entry, plural, segment), pieces in zip(gaps, job.translate([gap[2] for gap in gaps]), strict=True):
        text = written(
            pieces if pieces is segment.pieces else [_escaped(each, entry.flags) for each in pieces]
        )
        if plural is None:
            entry.msgstr = text
        else:
            entry.msgstr_plural[plural] = text
        if not entry.fuzzy:
            entry.flags.insert(0, "fuzzy")
            entry.tcomment = f"{entry.tcomment}\nMachine translation by {DRAFTER}.".strip()
    catalogue.metadata = {name[:_LONGEST_KEY]: value for name, value in header.items()}
    return as_it_was_saved(catalogue.__unicode__(), path).removeprefix(BOM_UTF8)  # gettext refuses a BOM.


def _language(header: dict[str, str]) -> str:
    """People also write its name there."""
    stated = header.get("Language", "").partition("@")[0].strip()
    return (stated and header_language(stated)) or ""


def _escaped(piece: Piece, flags: list[str]) -> Piece:
    if isinstance(piece, str) and "python-brace-format" in flags:
        return piece.replace("{", "{{").replace("}", "}}")
    is_formatted = any(
        flag.endswith("-format") and not flag.startswith(("no-", "qt", "csharp", "java-f")) for flag in flags
    )
    return piece.replace("%", "%%") if isinstance(piece, str) and is_formatted else piece


def _usual_rule(language: Language) -> str:
    with suppress(UnknownLocaleError, ValueError):
        if language != UNNAMED:
            return get_plural(language.code).plural_forms
    return ""


def _form_of(rule: str) -> Callable[[int], int] | None:
    with suppress(ValueError, SyntaxError):
        if found := _RULE.search(rule):
            return gettext.c2py(found[2].strip())  # It takes only arithmetic on n.
    return None


def _is_only_for_one(header: dict[str, str]) -> bool:
    form = _form_of(header["Plural-Forms"]) or int
    return all(form(count) != form(1) for count in _COUNTS if count > 1)


def _counts(rule: str) -> list[int]:
    """A number for each plural form. With only one form, that is the plural."""
    found, form = _RULE.search(rule), _form_of(rule)
    if not found or not form:
        return []
    try:
        forms = [form(count) for count in _COUNTS]
    except ZeroDivisionError:
        return []
    return [_COUNTS[forms.index(at)] if at in forms and found[1] != "1" else 5 for at in range(int(found[1]))]


def _in_parts(path: Path, encoding: str | None, warn: Warn) -> Iterator[tuple[int, Any]]:
    """polib holds a whole catalogue, so it gets a few thousand lines at a time."""
    lines, first = list[str](), 0
    for number, line in file_lines(path, encoding, warn=warn):
        starts_an_entry = (
            line.startswith(("#", "msgctxt", "msgid ")) and lines and lines[-1].startswith("msgstr")
        )
        if len(lines) > _LINES_AT_ONCE and (not line.strip() or starts_an_entry):
            yield first, _parsed("\n".join(lines), path, first)
            lines, first = [], number - 1
        lines.append(line)
    yield first, _parsed("\n".join(lines), path, first)


def _parsed(text: str, path: Path, first: int) -> Any:
    # polib cuts at every kind of line end, and takes a text that is one line for a file's name.
    text = re.sub("[\x0b\x0c\x1c-\x1e\x85\u2028\u2029]", " ", text) + "\n"
    try:
        return polib.pofile(text, encoding="utf-8", wrapwidth=0)
    except (OSError, ValueError, IndexError) as error:
        line = re.search(r"line (\d+)", str(error))
        where = f"{path}:{first + int(line[1])}" if line else path
        cause = f"this is not as gettext writes it: {re.sub(r' ?[(]line .*?[)]', '', first_line(error))}"
        raise refuse(
            "po-invalid", where, cause, "Look for a quote that is not closed, or not escaped."
        ) from error
