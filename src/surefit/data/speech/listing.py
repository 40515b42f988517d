"""What a format is asked, and what it answers with."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from surefit.core.problems import Problem, refuse
from surefit.core.textfile import Warn, damaged_line, file_lines, is_damaged

_SPLIT_WORDS = {
    "train": ("train", "training"),
    "valid": ("valid", "dev", "validation", "val", "eval"),
    "test": ("test", "tst"),
}


@dataclass(frozen=True)
class Query:
    need: tuple[str, ...]
    langs: tuple[str, ...]
    encoding: str | None
    normalise: Callable[[str], str] | None = None
    """What the task will do to a transcript, so that marks which it would lose are named."""
    tier: tuple[str, ...] = ()
    translation_tier: tuple[str, ...] = ()
    columns: tuple[tuple[str, str], ...] = ()
    """As the settings of the same names."""

    @property
    def checked_columns(self) -> tuple[str, ...]:
        """Speech translation learns from transcripts too, where there are any."""
        return ("transcript", "translation") if "translation" in self.need else ("transcript",)

    def require_only_transcripts(self, source: Path, layout: str) -> None:
        if "translation" in self.need:
            cause = f"{layout} has no translations"
            raise refuse("table-columns", source, cause, "Give a manifest with a translation column.")


class Row(NamedTuple):
    file: Path
    """The file that lists this row."""
    line: int
    path: str = ""
    """The audio as written there."""
    transcript: str = ""
    translation: str = ""
    speaker: str = ""
    offset: float | None = None
    """Where the clip starts, in seconds. None means the whole file."""
    duration: float | None = None
    """With an offset, the clip's length (None runs to the end). Without one it cuts nothing."""
    problem: Problem | None = None
    channel: str = ""
    """As written, such as 0, B or left."""
    language: str = ""
    """Of the speech, as written."""
    unnormalised: str = ""
    """The table's own transcript, if `transcript` is another from a normalised column beside it."""


@dataclass(frozen=True)
class Listing:
    """One split of a corpus."""

    name: Path
    files: Sequence[Path]
    """Every text file that the rows come from. They are read again only when one of these changes."""
    rows: Callable[[Warn], Iterable[Row]]
    version: object = None
    """Anything else that the rows depend on, as JSON data."""
    langs: tuple[str, ...] = ()
    """The language of the speech and then of the translation, as far as the layout tells them."""
    notes: Callable[[], Sequence[str]] = tuple
    """Once the rows have been read: what was guessed."""
    keys: tuple[str, ...] = ()
    """Those among `data.tier`, `data.translation_tier` and `data.columns` that this format heeds."""


Splits = dict[str, Listing]
"""By "train", "valid" and "test". The key "any" is for what the user named outright, and serves every use."""


def split_named(name: str) -> str | None:
    """The split that a name such as `dev-clean` or `metadata_train` stands for."""
    words = set(re.split(r"[^a-z]+", name.lower()))
    found = [split for split, usual in _SPLIT_WORDS.items() if words.intersection(usual)]
    return found[0] if len(found) == 1 else None


def choose_by_name(paths: Iterable[Path], name: Callable[[Path], str]) -> dict[str, list[Path]]:
    """The candidates for each split. One named just `train` beats `train_old`, and `dev` beats `eval`."""
    groups: dict[str, list[Path]] = {}
    for path in paths:
        if split := split_named(name(path)):
            groups.setdefault(split, []).append(path)
    for split, group in groups.items():
        exact = ([path for path in group if name(path).lower() == word] for word in _SPLIT_WORDS[split])
        groups[split] = next(filter(None, exact), group)
    return groups


def ambiguous(folder: Path, candidates: Sequence[Path]) -> Listing:
    """A split with several candidates. It is refused only if it is used."""
    listed = ", ".join(path.name for path in candidates[:20])

    def rows(warn: Warn) -> Iterable[Row]:
        raise refuse("data-ambiguous", folder, f"any of these could be meant: {listed}", "Give one of them.")

    return Listing(folder, [], rows)


def keyed_lines(file: Path, query: Query, warn: Warn) -> Iterator[tuple[int, str, str, Problem | None]]:
    """For each line `ID REST`: its number, the id, the rest, and whether it is damaged."""
    for line, content in file_lines(file, query.encoding, warn=warn, allow_damage=True):
        if fields := content.split(maxsplit=1):
            if is_damaged(content):
                key = "" if is_damaged(fields[0]) else fields[0]
                yield line, key, "", damaged_line(f"{file}:{line}")
            else:
                yield line, fields[0], "".join(fields[1:]).strip(), None


def empty_text(where: str, column: str) -> Problem:
    return Problem("text-empty", where, f"the {column} is empty", "Fill it in, or delete the row.")
