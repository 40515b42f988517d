"""Finding the file that a row names, also when the row was written on another machine."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from surefit.data.files import MOST_NAMES, fold_name, names_in, nearest_name
from surefit.media.audio import AUDIO_SUFFIXES

USUAL_SUBFOLDERS = ("clips", "wavs", "wav", "audio", "audios", "recordings")
_USUAL_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a")
# A root, a drive letter, a URL's scheme, or a placeholder such as SpeechBrain's {data_root}.
_ANCHOR = re.compile(r"/|[A-Za-z]+:/|\$\{?\w+\}?/|\{\w+\}/")


class Found(NamedTuple):
    folder: str
    name: str
    status: os.stat_result
    others_in: str
    """Where the files written with the same folder were found. If this differs, it may be a namesake."""


@dataclass
class _Candidates:
    """The folders that a written folder may mean, best first, and the one where a file was first found."""

    folders: tuple[str, ...]
    used: str | None = None


class Locator:
    """Its methods run once for each of a million rows, so they use strings and remember folders."""

    def __init__(self) -> None:
        self._candidates = lru_cache(maxsize=4096)(lambda *place: _Candidates(self._folders(*place)))
        self._names = lru_cache(maxsize=256)(_names_by_fold)
        self._bases = lru_cache(maxsize=16)(_bases)

    def find(self, listed_in: Path, path: str) -> Found | None:
        """The file that `path`, in forward slashes, means when it is written in the file `listed_in`."""
        folder, slash, name = path.rpartition("/")
        candidates = self._candidates(listed_in, folder + slash)
        names = (name,) if is_audio(name) else (*(name + suffix for suffix in _USUAL_SUFFIXES), name)
        for place in candidates.folders:
            for spelling in self._spellings(place, names):
                if status := _status(place, spelling):
                    candidates.used = candidates.used or place
                    return Found(place, spelling, status, candidates.used)
        # Other toolkits make people convert Common Voice's clips, and its tables keep the old names.
        converted = self.find(listed_in, path[:-4] + ".wav") if name.endswith(".mp3") else None
        return converted if converted and Path(converted.folder).name == "clips" else None

    def _spellings(self, folder: str, names: tuple[str, ...]) -> Iterator[str]:
        yield from names
        for name in names:
            if real := self._names(folder).get(fold_name(name)):
                yield real

    def advice(self, listed_in: Path, path: str) -> str | None:
        """Why a file was not found, if that can be told."""
        if re.match(r"(?!file)[a-z0-9]{2,}://", path):
            return "Download the audio first, and list the files."
        folder, slash, name = path.rpartition("/")
        folders = self._folders(listed_in, folder + slash)
        for candidate in folders:
            if near := nearest_name(Path(candidate) / name):
                return f"The nearest name in {candidate} is {near}."
        return None if folders else f"Its folder was not found in {listed_in.absolute().parent}."

    def _folders(self, listed_in: Path, written: str) -> tuple[str, ...]:
        written = os.path.expanduser(written) if written.startswith("~/") else written  # noqa: PTH111
        if Path(written).is_absolute() and os.path.isdir(written):  # noqa: PTH112
            return (str(Path(written)),)
        parts = [part for part in written.split("/") if part not in ("", ".")]
        # The start of another machine's path means nothing here, so its longest end that exists is used.
        tails = [parts[cut:] for cut in range(len(parts) + 1)] if _ANCHOR.match(written) else [parts]
        for tail in tails[-32:]:
            found = [self._descend(base, tail) for base in self._bases(listed_in, bool(tail))]
            if any(found):
                return tuple(dict.fromkeys(filter(None, found)))
        return ()

    def _descend(self, folder: str, parts: list[str]) -> str | None:
        for part in parts:
            real = part if _status(folder, part) else self._names(folder).get(fold_name(part))
            if not real:
                return None
            folder = os.path.join(folder, real)  # noqa: PTH118
        return os.path.realpath(folder) if ".." in parts else folder


def is_audio(name: str) -> bool:
    return name[name.rfind(".") :].lower() in AUDIO_SUFFIXES


def _bases(listed_in: Path, has_folder: bool) -> list[str]:
    home = listed_in.absolute().parent
    bases = [home, *(home / name for name in (*USUAL_SUBFOLDERS, listed_in.stem))]
    with suppress(OSError):
        bases.append(Path.cwd())
    # Recipes keep their lists in data/train/ or filelists/, and write paths from the recipe's root.
    bases += home.parents[:2] if has_folder else ()
    return [str(base) for base in bases if os.path.isdir(base)]  # noqa: PTH112


def _status(folder: str, name: str) -> os.stat_result | None:
    try:
        return os.stat(folder + os.sep + name)  # noqa: PTH116
    except (OSError, ValueError):
        return None


def _names_by_fold(folder: str) -> dict[str, str]:
    """A folder's names by their folded form. Two that fold alike give no match."""
    names: dict[str, str] = {}
    for name in islice(names_in(folder), MOST_NAMES):
        folded = fold_name(name)
        names[folded] = "" if folded in names else name
    return names
