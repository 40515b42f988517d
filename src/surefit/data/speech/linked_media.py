"""Finding the recording that an ELAN, Praat or subtitle file is about, though its links have gone stale."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from surefit.core.files import read_json, write_json
from surefit.core.problems import Problem
from surefit.data.files import entries, fold_name
from surefit.data.speech.locate import USUAL_SUBFOLDERS
from surefit.media.annotations import MediaLink, elan
from surefit.media.audio import AUDIO_SUFFIXES
from surefit.media.decoders import SOUND_SUFFIXES

_RECORD = ".recordings.json"
"""In a folder of results, since a TextGrid or a subtitle file has no link of its own."""


class Media(NamedTuple):
    path: Path
    link: MediaLink
    is_as_linked: bool


class MediaFinder:
    def __init__(self) -> None:
        self._by_stem: dict[Path, dict[str, Path]] = {}

    def find(self, file: Path) -> Media | None:
        """By a link, else by its name with any ending, else by the file's own name. Sound before video."""
        folder = file.absolute().parent
        links = elan.media_links(file) if file.suffix.lower() == ".eaf" else []
        found = [Media(path, link, True) for link in links if (path := opens(link, folder))]
        if found:
            return min(found, key=lambda each: each.path.suffix.lower() not in SOUND_SUFFIXES)
        first = links[0] if links else MediaLink(())
        if path := opens(_recorded(file), folder):
            return Media(path, first, not links)
        names = [(link, Path(path).stem) for link in links for path in _paths(link)]
        # Subtitles often have a language in their name, as in talk.en.srt.
        for link, stem in (*names, (first, file.stem), (first, Path(file.stem).stem)):
            for place in (
                folder,
                *(base / name for base in (folder, folder.parent) for name in (*USUAL_SUBFOLDERS, "media")),
            ):
                if path := self._recordings_in(place).get(fold_name(stem)):
                    return Media(path, link, not links)
        return None

    def _recordings_in(self, folder: Path) -> dict[str, Path]:
        if folder not in self._by_stem:
            found = sorted(
                entries(folder, tuple(AUDIO_SUFFIXES)), key=lambda path: path.suffix.lower() in SOUND_SUFFIXES
            )
            self._by_stem[folder] = {fold_name(path.stem): path for path in found}
        return self._by_stem[folder]


def opens(link: MediaLink, folder: Path) -> Path | None:
    paths = (folder / path for path in _paths(link))
    return next((Path(os.path.normpath(path)) for path in paths if os.path.isfile(path)), None)  # noqa: PTH113


def no_media(file: Path) -> Problem:
    links = elan.media_links(file) if file.suffix.lower() == ".eaf" else []
    names = " or ".join(dict.fromkeys(Path(path).name[:100] for link in links for path in _paths(link)))
    cause = f"its recording{f' ({names})' if names else ''} was not found"
    fix = f"Put it in the same folder, as {file.stem}.wav or with any other ending."
    return Problem("data-path-missing", str(file), cause, fix)


def record_media(folder: Path, stem: str, media: Path) -> None:
    """For the files of this stem in `folder`."""
    with suppress(OSError):  # They can still be paired by name.
        write_json(
            folder / _RECORD,
            {**_record_in(folder), stem: [relative_path(media, folder), str(media.absolute())]},
            durable=False,
        )


def relative_path(path: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:  # On Windows, there is no way from one drive to another.
        return path.resolve().as_posix()


def _recorded(file: Path) -> MediaLink:
    addresses = _record_in(file.parent).get(file.stem)
    return MediaLink(tuple(map(str, addresses)) if isinstance(addresses, list) else ())


def _record_in(folder: Path) -> dict[str, object]:
    with suppress(OSError, ValueError, TypeError, RecursionError):
        return dict(read_json(folder / _RECORD))
    return {}


def _paths(link: MediaLink) -> Iterator[str]:
    for address in link.addresses:
        for written in dict.fromkeys((address, unquote(address))):
            path = re.sub(r"^file:(//(localhost)?(?=/))?(/(?=[A-Za-z]:|\.))?", "", written.replace("\\", "/"))
            # To look for a file on another machine would be to connect to it.
            yield path.rpartition("/")[2] if path.startswith("//") or "://" in path else path
