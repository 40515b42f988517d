"""Finding images: in list files, and by paths that were written on another machine."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from surefit.core.textfile import Warn, read_text

_LARGEST_LIST = 500_000_000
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
