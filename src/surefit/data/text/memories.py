"""What translation memories share: units in several languages, of which `--langs` picks two."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path

from surefit.core.problems import refuse, warning
from surefit.core.textfile import Warn
from surefit.core.units import counted
from surefit.data.text.corpus import Part, PartReader, Query
from surefit.data.text.languages import UNNAMED, Direction, Language, matches, parse_language, region_named
from surefit.data.text.lines import Lines, Row, read_columns

Unit = tuple[int, dict[str, str]]
"""A line number, and texts by their language's code, the source first. An unstated code is empty."""
Units = Callable[[Path, Query, Warn], Iterator[Unit]]
_MOST_CODES = 500


def memory_reader(path: Path, units: Units, query: Query) -> PartReader:
    @cache
    def columns(languages: tuple[Language, ...], spellings: tuple[str, ...]) -> list[Lines]:
        def rows(plain: Path, warn: Warn) -> Iterator[Row]:
            return _pairs(plain, units(plain, query, warn), languages, warn)

        # A file that states no languages is read in the first direction.
        how = [query.encoding, spellings, str(query.directions[0])]
        return read_columns(path, 2, rows, how, query.reporter)

    def part(direction: Direction) -> Part:
        languages = tuple(sorted(direction, key=str))  # So that both directions share one reading.
        sides = columns(languages, tuple(each.spelling for each in languages))
        return Part(direction, *(sides if languages == tuple(direction) else sides[::-1]))

    return part


def _pairs(path: Path, units: Iterator[Unit], languages: tuple[Language, ...], warn: Warn) -> Iterator[Row]:
    choices: dict[tuple[str, ...], list[str] | None] = {}
    found = lacking = 0
    for line, texts in units:
        if (codes := tuple(texts)) not in choices:
            if len(choices) > 100 * _MOST_CODES:
                choices.clear()
            choices[codes] = _choose(
                codes, languages, f"{path}:{line}", next(filter(None, choices.values()), None)
            )
        pair = [texts[code] for code in choices[codes] or ()]
        if pair and all(text.strip() for text in pair):
            found += 1
            yield line, pair
        else:
            lacking += 1
    seen = ", ".join(islice(dict.fromkeys(code for codes in choices for code in codes if code), _MOST_CODES))
    wanted = " and ".join(each.spelling for each in languages)
    if not found and (any(choices.values()) or not choices):
        raise refuse(
            "empty-dataset", path, "it has no finished translations", "Check that it is the right file."
        )
    if not found:
        cause = f"no unit has both {wanted}; its languages are {seen}"
        raise refuse("language-tag-wrong", path, cause, "Give two of those in --langs.")
    if lacking:
        cause = (
            f"{lacking:,} of {counted(found + lacking, 'unit')} lack a finished text in {wanted}, and are "
            "left out"
        )
        warn(warning("units-left-out", path, cause, "Nothing to do, unless those are meant to be learnt."))


def _choose(
    codes: tuple[str, ...], languages: tuple[Language, ...], where: str, before: list[str] | None
) -> list[str] | None:
    if languages[0] == UNNAMED:
        if len(codes) > 2 or (before and len(codes) == 2 and _bare(codes) != _bare(before)):
            cause = (
                "it has several languages or directions: "
                f"{', '.join(dict.fromkeys([*(before or ()), *codes]))}"
            )
            raise refuse("language-tag-wrong", where, cause, "Pick two, as in --langs en-de.")
        return list(codes) if len(codes) == 2 else None
    chosen = []
    for language in languages:
        region = region_named(language.spelling)
        own = [code for code in codes if not region or region_named(code) in (None, region)]
        if len(found := matches(language, own)) > 1:
            cause = f"{' and '.join(found)} could each be {language.spelling}"
            raise refuse(
                "language-tag-wrong", where, cause, f"Give one in full in --langs, as in {found[0]}."
            )
        chosen.append(found[0] if found else "")
    return chosen if chosen[0] != chosen[1] and set(chosen) <= set(codes) else None


def _bare(codes: tuple[str, ...] | list[str]) -> list[str]:
    return [language.code if language else "" for language in map(parse_language, codes)]
