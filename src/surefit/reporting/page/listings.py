"""The run folder's plain files, as far as the page shows them."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

_ROWS_PER_KIND, _MOST_KINDS = 20, 40
_LONGEST_ROW = 100_000
_LONGEST_CONFIG = 50_000


@dataclass
class Skipped:
    """The rows that were skipped for one kind of reason."""

    fix: str
    count: int = 0
    rows: list[tuple[str, str]] = field(default_factory=list)


def read_skipped(path: Path) -> dict[str, Skipped]:
    kinds: dict[str, Skipped] = {}
    with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
        file.readline(_LONGEST_ROW)
        while line := file.readline(_LONGEST_ROW):
            if len(cells := line.rstrip("\n").split("\t")) != 4:
                continue
            where, id, cause, fix = cells
            if id not in kinds and len(kinds) < _MOST_KINDS:
                kinds[id] = Skipped(_unguarded(fix))
            if kind := kinds.get(id):
                kind.count += 1
                if kind.count <= _ROWS_PER_KIND:
                    kind.rows.append((_unguarded(where), _unguarded(cause)))
    return kinds


def read_settings(path: Path) -> list[list[str]]:
    """The lines of config.yaml, section by section. They are shown as they stand, so they can be copied."""
    sections: list[list[str]] = []
    with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
        for line in file.read(_LONGEST_CONFIG).split("\n"):
            if line and not line.startswith("#"):
                if not sections or (line[0].isalpha() and len(sections[-1]) > 1):
                    sections.append([])
                sections[-1].append(line)
    return sections


def _unguarded(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking it for a formula."""
    return re.sub(r"""^'(?=[=+@"-])""", "", cell)
