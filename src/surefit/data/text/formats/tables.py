"""Parallel text in a table, with columns named for languages, for their roles, or not at all."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice, product, starmap
from pathlib import Path

from surefit.core.problems import Problem, refuse, warning
from surefit.core.textfile import Warn
from surefit.data.table import Column, TableRow, read_table
from surefit.data.table.contents import sentence_columns
from surefit.data.table.parquet import read_parquet
from surefit.data.text.archives import suffix_of
from surefit.data.text.corpus import Part, PartReader, Query
from surefit.data.text.files import Source
from surefit.data.text.headers import header_language, names_language, names_variety
from surefit.data.text.languages import Language, three_letters
from surefit.data.text.lines import Row, read_columns

_SOURCE = ("source", "src", "source_text", "input", "text", "article", "document", "sentence", "original")
_TARGET = (
    "target",
    "tgt",
    "trg",
    "target_text",
    "output",
    "translation",
    "summary",
    "highlights",
    "reference",
)
# These are also the codes of Indonesian and Norwegian.
_COUNTER_HEADER = re.compile(r"(?<![^\W_])(?:id|no)\W*$", re.IGNORECASE)
_COUNTER_CELL = re.compile(r"[^\s\d]*\d\S*")
_FIRST_ROWS = 20


def reader(source: Source, query: Query) -> PartReader | None:
    if not isinstance(source, list) or len(source) != 1:
        return None
    path, directions = source[0], query.directions
    languages = list(dict.fromkeys(language for direction in directions for language in direction))
    if len(languages) > 1 and any(source == target for source, target in directions):
        cause = "a table cannot hold both summaries and translations"
        raise refuse("table-columns", path, cause, "Give a source file and a target file for each direction.")

    def table(plain: Path, columns: list[Column], warn: Warn) -> Iterator[TableRow]:
        if suffix_of(path) == ".parquet":
            return read_parquet(plain, columns)
        by_place = partial(_by_place, path, columns, languages, warn)
        return read_table(plain, columns, query.encoding, headerless=by_place, warn=warn)

    def rows(plain: Path, warn: Warn) -> Iterator[Row]:
        columns = _columns(languages)
        if any(_COUNTER_HEADER.fullmatch(column.name) for column in columns):
            first = [row for _, row in islice(table(plain, columns, lambda _: None), _FIRST_ROWS)]
            columns = _columns(languages, [each.name for each in columns if _counts_rows(each.name, first)])
        for line, row in _watching_source(path, table(plain, columns, warn), columns[0].name, warn):
            yield line, row if isinstance(row, Problem) else [row[column.name] for column in columns]

    lines = read_columns(
        path, max(len(languages), 2), rows, [query.encoding, list(map(repr, languages))], query.reporter
    )
    if len(languages) == 1:
        return lambda direction: Part(direction, *lines)
    return lambda direction: Part(direction, *(lines[languages.index(language)] for language in direction))


def _columns(languages: Sequence[Language], counters: Sequence[str] = ()) -> list[Column]:
    """`counters` are languages' codes that head the rows' numbers in this table."""
    if len(languages) == 1:
        return [Column(names[0], names[1:]) for names in (_SOURCE, _TARGET)]

    def column(language: Language, roles: Sequence[str]) -> Column:
        def in_words(header: str) -> bool:
            return names_language(language, header) and not _COUNTER_HEADER.search(header)

        if language.name in counters:
            return Column(three_letters(language), (in_words, *roles))
        name, *spellings = dict.fromkeys((language.name, language.spelling, three_letters(language)))
        tests = partial(names_variety, language), in_words, partial(names_language, language)
        return Column(name, (*spellings, *tests, *roles))

    return list(map(column, languages, (_SOURCE, _TARGET) if len(languages) == 2 else [()] * len(languages)))


def _counts_rows(name: str, rows: Sequence[dict[str, str] | Problem]) -> bool:
    cells = [row[name] for row in rows if isinstance(row, dict) and row[name]]
    return bool(_COUNTER_HEADER.fullmatch(name) and cells and all(map(_COUNTER_CELL.fullmatch, cells)))


def _watching_source(path: Path, rows: Iterator[TableRow], name: str, warn: Warn) -> Iterator[TableRow]:
    """A column called `source` may only say where each row is from."""
    first = list(islice(rows, _FIRST_ROWS))
    usable = [row for _, row in first if isinstance(row, dict) and row[name]]
    if (
        len({row[name] for row in usable}) == 1
        and len({tuple(row.values()) for row in usable}) > _FIRST_ROWS / 2
    ):
        cause = f"the column that is read as {name} has {usable[0][name][:40]!r} in each of the first rows"
        warn(
            warning(
                "table-columns",
                path,
                cause,
                f"If the text is in another column, call that one {name}, and rename this one.",
            )
        )
    return chain(first, rows)


def _by_place(
    path: Path, columns: Sequence[Column], languages: Sequence[Language], warn: Warn, rows: list[list[str]]
) -> list[str | None] | None:
    """Without a header, the source comes before the target, and other columns must hold no sentences."""
    first = rows[0]
    places = [0, 1] if len(first) == 2 else sentence_columns(list(zip(*rows, strict=True)))
    if len(places) != 2 or len(columns) != 2:
        return None
    cells = [first[place] for place in places]
    # A header that names other languages than those asked for, or only one, must not pass as a pair.
    if all(map(header_language, cells)) or any(starmap(names_language, product(languages, cells))):
        return None
    names = {place: column.name for place, column in zip(places, columns, strict=True)}
    read = " and ".join(f"{first[place][:40]!r} as {name}" for place, name in names.items())
    cause = f"there is no header that names the columns, so the first row is read with {read}"
    header = ", ".join(names.get(place, "other") for place in range(min(len(first), 12)))
    warn(warning("table-columns", path, cause, f"To be sure, start with a header row: {header}."))
    return [names.get(place) for place in range(len(first))]
