"""Finding images: in list files, and by paths that were written on another machine."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from surefit.core.problems import first_line, refuse
from surefit.core.textfile import Warn, read_text, wide_encoding
from surefit.data.files import files_under, fold_name
from surefit.media.image import is_image
from surefit.media.video import is_video

_LARGEST_LIST = 500_000_000
_LARGEST_JSON = 4_000_000_000
_HEAD = 1 << 16
_MOST_PARTS = 32


def find(written: str, bases: Sequence[Path]) -> Path | None:
    """What a path means from the first base at which it exists.

    The start of an absolute path, or of one that leads upwards, may mean nothing here. Then the longest end
    of it that exists is used.
    """
    written = os.path.expanduser(written.replace("\\", "/"))  # noqa: PTH111
    tails = [written]
    if re.match(r"/|[A-Za-z]:/|\.\./", written):
        parts = written.strip("/").split("/")[-_MOST_PARTS:]
        tails += ["/".join(parts[cut:]) for cut in range(len(parts))]
    candidates = (base / tail for tail in tails for base in bases)
    found = next(filter(os.path.exists, candidates), None)
    return found and Path(os.path.normpath(found))


class Nearby:
    """Finds a project's images and videos, wherever they were when it was saved."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def find(self, written: str) -> Path | None:
        """By its path, or else by its name, if only one file in or below the project's folder has that."""
        found = find(written, [self._folder, self._folder.parent]) if written else None
        if found and found.is_file():
            return found
        namesakes = self._by_name.get(fold_name(re.split(r"[/\\]", written)[-1]), [])
        return namesakes[0] if len(namesakes) == 1 else None

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in files_under(self._folder, lambda name: is_image(name) or is_video(name)):
            found[fold_name(path.name)].append(path)
        return found


def only_one(folder: Path, files: Sequence[Path]) -> Path | None:
    if files[1:]:
        cause = f"it holds several projects: {', '.join(file.name for file in files[:10])}"
        raise refuse("pose-data-invalid", folder, cause, "Give the one that you mean.")
    return files[0] if files else None


def read_json_file(path: Path, encoding: str | None, warn: Warn | None) -> Any:
    try:
        return json.loads(read_text(path, _LARGEST_JSON, encoding, warn=warn))
    except (ValueError, RecursionError) as error:
        where = f"{path}:{error.lineno}" if isinstance(error, json.JSONDecodeError) else path
        cause = f"this is not valid JSON: {first_line(error)}"
        raise refuse("pose-data-invalid", where, cause, "Export or copy the file again.") from error


def head_of(path: Path) -> str:
    """Enough of a text file to tell its format. Empty if it cannot be read."""
    with suppress(OSError, LookupError):
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(_HEAD)
            return head.decode(wide_encoding(head) or "utf-8-sig", "ignore").lstrip()
    return ""


def listed_files(
    path: Path, bases: Sequence[Path], encoding: str | None, warn: Warn | None
) -> list[tuple[Path, str]]:
    """The files that a list names, one a line, missing ones included, each with its place in the list."""
    files = []
    bases = [path.parent, *bases, Path()]
    for number, line in enumerate(read_text(path, _LARGEST_LIST, encoding, warn=warn).split("\n"), 1):
        if (name := line.strip().lstrip("\ufeff").strip('"')) and not name.startswith("#"):
            files.append((find(name, bases) or path.parent / name.replace("\\", "/"), f"{path}:{number}"))
    return files
