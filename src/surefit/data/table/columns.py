"""Finding the wanted columns among a table's own, and picking them out of each row."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from surefit.core.problems import Problem, SurefitError, refuse
from surefit.core.textfile import damaged_line, is_damaged
from surefit.core.units import counted

TableRow = tuple[int, dict[str, str] | Problem]
Headerless = Callable[[list[list[str]]], Sequence[str | None] | None]
"""Given the first rows, all of one width, names each column (None for an unwanted one) if that is certain."""

TITLE_ROWS = 50
"""The header is looked for among this many rows."""
SAMPLE_ROWS = 1000
LONGEST_HEADER = 200
ADD_A_HEADER = "Start the table with a header row"


@dataclass(frozen=True)
class Column:
    name: str
    aliases: tuple[str | Callable[[str], bool], ...] = ()
    """Other headers for it, best first. Case, spaces and punctuation do not count.

    A function stands for the one header that it accepts, and for none if it accepts several.
    """
    required: bool = True
    takes_lists: bool = False
    """Whether a JSON list is read, as its items with spaces between them."""
    only: str | None = None
    """The header that the user gave for it."""


def fold(header: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", header).casefold())


def match(headers: Sequence[str], columns: Sequence[Column]) -> dict[str, int]:
    """The position of each column that is present. A header serves one column, required ones first."""
    headers = [header if len(header) < LONGEST_HEADER else "" for header in headers]
    folded = list(map(fold, headers))
    places: dict[str, int] = {}
    for column in sorted(columns, key=lambda column: (not column.only, not column.required)):
        for name in (column.only,) if column.only else (column.name, *column.aliases):
            if isinstance(name, str):
                found = [folded.index(wanted)] if (wanted := fold(name)) in folded else []
            else:
                found = [place for place, header in enumerate(headers) if name(header)]
            if len(found) == 1 and found[0] not in places.values():
                places[column.name] = found[0]
                break
    return places


def missing(places: dict[str, int], columns: Sequence[Column]) -> list[Column]:
    return [column for column in columns if column.required and column.name not in places]


@dataclass(frozen=True)
class Shape:
    """Where the wanted columns are in every row."""

    path: Path
    places: dict[str, int]
    width: int
    header: list[str] | None = None
    first_row: int = 0
    """How many of the sampled rows come before the data."""

    def pick(self, line: int, cells: list[str]) -> dict[str, str] | Problem:
        if len(cells) < self.width or any(cells[self.width :]):
            found = counted(max(len(trimmed(cells)), min(len(cells), self.width)), "column")
            return Problem(
                "table-row-malformed",
                f"{self.path}:{line}",
                f"the row has {found}, but the table has {self.width}",
                "Add the missing cells."
                if len(cells) < self.width
                else 'Put "double quotes" around a cell that holds the separator.',
            )
        fields = {name: cells[place] for name, place in self.places.items()}
        return damaged_line(f"{self.path}:{line}") if is_damaged("".join(fields.values())) else fields

    def holds_data(self, cells: list[str]) -> bool:
        """Not an empty row, nor the header again where two files were joined."""
        return any(cells) and not (self.header and cells[: self.width] == self.header)


def shape_from_header(path: Path, rows: Sequence[list[str]], columns: Sequence[Column]) -> Shape | None:
    for number, cells in enumerate(rows[:TITLE_ROWS]):
        places = match(cells, columns)
        if places and not missing(places, columns):
            folded = [fold(cell) for cell in cells]
            for place in places.values():
                if folded.count(folded[place]) > 1:
                    cause = f"two columns are named {cells[place]!r}"
                    raise refuse("table-columns", path, cause, "Rename or delete the one that is not meant.")
            header = trimmed(cells)
            return Shape(path, places, len(header), header, number + 1)
    return None


def shape_without_header(
    path: Path, rows: Sequence[list[str]], columns: Sequence[Column], headerless: Headerless | None
) -> Shape | None:
    if not headerless or not (usual := of_usual_width(rows)):
        return None
    names, width = headerless(usual), len(usual[0])
    places = {name: place for place, name in enumerate(names or ()) if name}
    return Shape(path, places, width) if places and not missing(places, columns) else None


def of_usual_width(rows: Sequence[list[str]]) -> list[list[str]]:
    """The rows that are as wide as most are, less the empty cells at their ends."""
    rows = [cells for cells in map(trimmed, rows) if cells]
    counts = Counter(map(len, rows))
    width = max(counts, key=lambda width: (counts[width], width != 1, -width), default=0)
    return [cells for cells in rows if len(cells) == width]


def no_header(path: Path, rows: Sequence[list[str]], columns: Sequence[Column]) -> SurefitError:
    """The refusal of a table without the required columns, given its likeliest headers in order."""
    if not rows:
        return refuse("empty-dataset", path, "the file has no rows", "Check that this is the file you meant.")
    likeliest = max(rows, key=lambda cells: len(match(cells, columns)))
    absent = missing(match(likeliest, columns), columns)
    seen = ", ".join(repr(cell[:30]) for cell in trimmed(likeliest)[:12])
    if given := [column for column in absent if column.only]:
        cause = f"there is no column called {given[0].only!r}; found {seen}"
        return refuse("table-columns", path, cause, "Correct data.columns.")
    wanted = " and ".join(map(_with_aliases, absent))
    return refuse(
        "table-columns",
        path,
        f"there is no {' or '.join(column.name for column in absent)} column; found {seen}",
        f"{ADD_A_HEADER} that names {wanted}.",
    )


def _with_aliases(column: Column) -> str:
    aliases = [alias for alias in column.aliases if isinstance(alias, str)][:3]
    return f"{column.name} (or {', '.join(aliases)})" if aliases else column.name


def trimmed(cells: list[str]) -> list[str]:
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]
