"""The audio files that `predict` is pointed at."""

import glob
import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from surefit.core.problems import Problem, SurefitError, collecting, refuse
from surefit.core.textfile import Warn, damaged_line, is_damaged, open_text
from surefit.data.speech.listing import CLUTTER
from surefit.data.speech.locate import Locator, nearest_name
from surefit.data.speech.manifest import columns
from surefit.data.table import TABLE_SUFFIXES, numbered_lines, read_table
from surefit.media.audio import AUDIO_SUFFIXES

_LIST_SUFFIXES = (*TABLE_SUFFIXES, ".lst", ".list", ".scp")


def audio_inputs(inputs: Sequence[str], encoding: str | None = None, warn: Warn | None = None) -> list[Path]:
    """Files, in order, from audio files, folders, patterns, list files and manifests; `-` reads a list.

    An input that does not exist is refused. A file that a list names is returned even if it is missing, so
    that it fails alone and the results still line up with the list.
    """
    files: list[Path] = []
    problems: list[Problem] = []
    for given in inputs:
        with collecting(problems):
            found = _expand(given, encoding, warn)
            if not found:
                raise refuse("empty-dataset", given, "there are no audio files in it", "Check the path.")
            files += found
    if problems:
        raise SurefitError(*problems)
    return files


def _expand(given: str, encoding: str | None, warn: Warn | None) -> list[Path]:
    path = Path(given)
    if given == "-":
        return _locate(Path("-"), _one_a_line(path, enumerate(map(os.fsdecode, sys.stdin.buffer), 1)))
    if os.path.isdir(path):  # noqa: PTH112
        return _in_folder(path)
    if not os.path.exists(path):  # noqa: PTH110
        if matches := glob.glob(given):  # noqa: PTH207  Windows shells leave patterns to the program.
            return sorted((Path(match) for match in matches if _is_audio(match)), key=_natural_order)
        near = nearest_name(path)
        fix = f"Did you mean {path.with_name(near)}?" if near else "Check the path."
        raise refuse("data-path-missing", given, "there is no such file or folder", fix)
    if path.suffix.lower() not in _LIST_SUFFIXES:
        return [path]
    return _locate(path, _listed(path, encoding, warn))


def _in_folder(folder: Path) -> list[Path]:
    files: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(CLUTTER)]
        files += (Path(parent, name) for name in names if _is_audio(name) and not name.startswith(CLUTTER))
    return sorted(files, key=_natural_order)


def _listed(path: Path, encoding: str | None, warn: Warn | None) -> list[str]:
    try:
        rows = list(read_table(path, columns(())[:1], encoding, headerless=_audio_column, warn=warn))
    except SurefitError as error:
        if error.problems[0].id != "table-columns" or path.suffix.lower() in (".xlsx", ".json", ".jsonl"):
            raise
        with open_text(path, encoding) as file:
            return _one_a_line(path, numbered_lines(path, file))
    if problems := [row for _, row in rows if isinstance(row, Problem)]:
        raise SurefitError(*problems[:20])
    return [row["path"] for _, row in rows if isinstance(row, dict) and not row["path"].startswith("# ")]


def _audio_column(rows: list[list[str]]) -> list[str | None] | None:
    audio = [2 * sum(map(_is_audio, cells)) > len(cells) for cells in zip(*rows, strict=True)]
    return ["path" if is_audio else None for is_audio in audio] if sum(audio) == 1 else None


def _one_a_line(path: Path, lines: Iterable[tuple[int, str]]) -> list[str]:
    names = []
    for line, text in lines:
        if is_damaged(text):
            raise SurefitError(damaged_line(f"{path}:{line}"))
        if (name := text.strip().lstrip("\ufeff").strip('"')) and not name.startswith("# "):
            names.append(name)
    return names


def _locate(listed_in: Path, names: list[str]) -> list[Path]:
    locator = Locator()
    files = []
    for name in names:
        name = name.replace("\\", "/")
        found = locator.find(listed_in, name)
        if not found and listed_in.suffix == ".scp":
            found = locator.find(listed_in, name.split(maxsplit=1)[-1])
        files.append(Path(found.folder, found.name) if found else listed_in.parent / name)
    return files


def _is_audio(name: str) -> bool:
    return name[name.rfind(".") :].lower() in AUDIO_SUFFIXES


def _natural_order(path: Path) -> list[str]:
    """Clip 2 before clip 10."""
    return [re.sub(r"\d+", lambda number: number[0].zfill(20), part) for part in path.parts]
