"""Finding files of any kind: in folders, by patterns, and by a name that was nearly right."""

import difflib
import glob
import os
import re
import unicodedata
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar

from surefit.core.problems import Problem, SurefitError, bounded, refuse

ItemT = TypeVar("ItemT")

CLUTTER = (".", "~$", "__MACOSX")
"""How the names of hidden files, and of what Excel and macOS leave behind, begin."""
MOST_NAMES = 200_000
"""How many of a folder's names are looked at for one that was nearly right."""


def expand_inputs(inputs: Sequence[str], kind: str, expand: Callable[[str], list[ItemT]]) -> list[ItemT]:
    """All that `predict` is pointed at, in order, or else every input's problem. `kind` is a plural noun."""
    found: list[ItemT] = []
    problems: list[Problem] = []
    for given in inputs:
        try:
            if not (expanded := expand(given)):
                raise refuse("empty-dataset", given, f"there are no {kind} in it", "Check the path.")
            found += expanded
        except SurefitError as error:
            problems += error.problems
    if problems:
        raise SurefitError(*bounded(list(dict.fromkeys(problems))))
    return found


def files_matching(given: str, wanted: Callable[[str], bool]) -> list[Path]:
    """The files in a folder, or those that fit a pattern, which Windows shells leave to the program."""
    path = Path(given)
    if os.path.isdir(path):  # noqa: PTH112
        return files_under(path, wanted)
    if matches := glob.glob(given):  # noqa: PTH207
        return sorted(map(Path, filter(wanted, matches)), key=natural_order)
    raise no_such_path(given)


def no_such_path(given: str | Path) -> SurefitError:
    near = nearest_name(Path(given))
    fix = f"Did you mean {Path(given).with_name(near)}?" if near else "Check the path."
    return refuse("data-path-missing", given, "there is no such file or folder", fix)


def is_one_file(given: str) -> bool:
    """A pipe or a device counts. Unlike pathlib, this does not raise on an impossible name."""
    return os.path.exists(Path(given)) and not os.path.isdir(Path(given))  # noqa: PTH110, PTH112


def files_under(folder: Path, wanted: Callable[[str], bool]) -> list[Path]:
    files: list[Path] = []
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:  # Links can form a loop.
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(CLUTTER))
        files += (Path(parent, name) for name in names if wanted(name) and not name.startswith(CLUTTER))
    return sorted(files, key=natural_order)


def entries(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """What a folder holds with these lower-case endings, in a fixed order."""
    return [folder / name for name in names(folder, suffixes)]


def names(folder: Path, suffixes: tuple[str, ...]) -> list[str]:
    return _listed(folder, lambda entry: entry.name.lower().endswith(suffixes))


def subfolders(folder: Path) -> list[Path]:
    return [folder / name for name in _listed(folder, lambda entry: entry.is_dir())]


def _listed(folder: Path, wanted: Callable[[os.DirEntry[str]], bool]) -> list[str]:
    try:
        with os.scandir(folder) as found:
            return sorted(one.name for one in found if wanted(one) and not one.name.startswith(CLUTTER))
    except OSError:
        return []


def natural_order(path: Path) -> tuple[list[str], str]:
    """Frame 2 before frame 10."""
    return [re.sub(r"\d+", lambda number: number[0].zfill(20), part) for part in path.parts], path.name


def nearest_name(path: Path) -> str | None:
    """The name in `path`'s folder that was most likely meant."""
    names = sorted(islice(names_in(path.parent), MOST_NAMES))
    stem = fold_name(path.stem)
    other_suffix = (name for name in names if fold_name(name.rpartition(".")[0]) == stem)
    place = bisect(names, path.name)
    close = difflib.get_close_matches(path.name[:255], names[max(place - 500, 0) : place + 500], 1, 0.8)
    return next(other_suffix, None) or next(iter(close), None)


def names_in(folder: str | Path) -> Iterator[str]:
    with suppress(OSError, ValueError), os.scandir(folder) as entries:
        yield from (entry.name for entry in entries)


def fold_name(name: str) -> str:
    """Windows ignores case, and macOS also ignores how an accented letter is composed."""
    return unicodedata.normalize("NFC", name).casefold()
