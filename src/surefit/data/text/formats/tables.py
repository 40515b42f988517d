"""Parallel text in a table, with columns named for languages, for their roles, or not at all."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product, starmap
from pathlib import Path

from surefit.core.problems import Problem, refuse, warning
from surefit.core.textfile import Warn
from surefit.data.table import Column, read_table
from surefit.data.table.contents import sentence_columns
from surefit.data.table.parquet import read_parquet
from surefit.data.text.archives import suffix_of
from surefit.data.text.corpus import Part, PartReader, Query
from surefit.data.text.files import Source
from surefit.data.text.headers import header_language, names_language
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


def reader(source: Source, query: Query) -> PartReader | None:
    if not isinstance(source, list) or len(source) != 1:
        return None
    path, directions = source[0], query.directions
    languages = list(dict.fromkeys(language for direction in directions for language in direction))
    if len(languages) == 1:
        columns = [Column(names[0], names[1:]) for names in (_SOURCE, _TARGET)]
    elif any(source == target for source, target in directions):
        cause = "a table cannot hold both summaries and translations"
        raise refuse("table-columns", path, cause, "Give a source file and a target file for each direction.")
    else:
        roles = (_SOURCE, _TARGET) if len(languages) == 2 else [()] * len(languages)
        columns = [_column(language, names) for language, names in zip(languages, roles, strict=True)]

    def rows(plain: Path, warn: Warn) -> Iterator[Row]:
        by_place = partial(_by_place, path, columns, languages, warn)
        if suffix_of(path) == ".parquet":
            table = read_parquet(plain, columns)
        else:
            table = read_table(plain, columns, query.encoding, headerless=by_place, warn=warn)
        for line, row in table:
            yield line, row if isinstance(row, Problem) else [row[column.name] for column in columns]

    lines = read_columns(
        path, len(columns), rows, [query.encoding, list(map(repr, languages))], query.reporter
    )
    if len(languages) == 1:
        return lambda direction: Part(direction, *lines)
    return lambda direction: Part(direction, *(lines[languages.index(language)] for language in direction))


def _column(language: Language, roles: Sequence[str]) -> Column:
    name, *spellings = dict.fromkeys((language.name, language.spelling, three_letters(language)))
    return Column(name, (*spellings, partial(names_language, language), *roles))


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
