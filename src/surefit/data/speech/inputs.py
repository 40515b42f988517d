"""The audio that `predict` is pointed at."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from surefit.core.problems import Problem, SurefitError
from surefit.core.textfile import Warn, damaged_line, file_lines, is_damaged
from surefit.data.files import expand_inputs, files_matching, is_one_file
from surefit.data.speech.channels import channel_meanings
from surefit.data.speech.formats.kaldi import recording_channels
from surefit.data.speech.listing import Query, Row
from surefit.data.speech.locate import Locator, is_audio
from surefit.data.speech.manifest import columns, numbered, row_of
from surefit.data.table import TABLE_SUFFIXES, read_table

_LIST_SUFFIXES = (*TABLE_SUFFIXES, ".lst", ".list", ".scp")
NOT_FOR_PREDICTING = ("transcript", "normalised", "translation", "speaker", "split")
Headers = Sequence[tuple[str, str]]
"""As data.columns gives them."""


class Recording(NamedTuple):
    """A file, or the part of it that a table's row names."""

    path: Path
    offset: float = 0.0
    duration: float | None = None
    """None runs to the end of the file."""
    channel: int | None = None
    """Counted from 0. None is all of them."""
    language: str = ""
    """As the row has it: a code, a name or nothing."""

    @property
    def part(self) -> dict[str, float | None]:
        """The fields that tell its result from those of the file's other parts."""
        end = None if self.duration is None else round(self.offset + self.duration, 6)
        span = {"start": self.offset, "end": end} if self.offset or end else {}
        return span if self.channel is None else span | {"channel": self.channel}


def recordings(
    inputs: Sequence[str], encoding: str | None = None, warn: Warn | None = None, headers: Headers = ()
) -> list[Recording]:
    """In order, from audio files, folders, patterns, list files and manifests; `-` reads a list.

    An input that does not exist is refused. A file that a list names is returned even if it is missing, so
    that it fails alone and the results still line up with the list.
    """
    return expand_inputs(inputs, "audio files", lambda given: _expand(given, encoding, warn, headers))


def _expand(given: str, encoding: str | None, warn: Warn | None, headers: Headers) -> list[Recording]:
    path = Path(given)
    if given == "-":
        return located(path, _one_a_line(path, enumerate(map(os.fsdecode, sys.stdin.buffer), 1)), warn)
    if not is_one_file(given):
        return list(map(Recording, files_matching(given, is_audio)))
    if path.suffix.lower() not in _LIST_SUFFIXES:
        return [Recording(path)]
    if path.name == "wav.scp" and not headers:
        return located(path, _kaldi_rows(path, encoding, warn), warn)
    return located(path, _listed(path, encoding, warn, headers), warn)


def _kaldi_rows(path: Path, encoding: str | None, warn: Warn | None) -> list[Row]:
    """Not read as a table, which would drop the ids by which the channels are listed."""
    channels = recording_channels(path.parent, Query((), (), encoding), warn or (lambda _: None))
    rows = _one_a_line(path, file_lines(path, encoding, warn=warn))
    return [row._replace(channel=channels.get(row.path.split()[0], "")) for row in rows]


def _listed(path: Path, encoding: str | None, warn: Warn | None, headers: Headers) -> list[Row]:
    wanted = [column for column in columns((), headers) if column.name not in NOT_FOR_PREDICTING]
    try:
        table = list(
            read_table(path, wanted, encoding, headerless=numbered(headers) or _audio_column, warn=warn)
        )
    except SurefitError as error:
        if (
            headers
            or error.problems[0].id != "table-columns"
            or path.suffix.lower() in (".xlsx", ".json", ".jsonl")
        ):
            raise
        return _one_a_line(path, file_lines(path, encoding))
    return [row for line, cells in table if not (row := row_of(path, line, cells)).path.startswith("# ")]


def _audio_column(rows: list[list[str]]) -> list[str | None] | None:
    audio = [2 * sum(map(is_audio, cells)) > len(cells) for cells in zip(*rows, strict=True)]
    return ["path" if each else None for each in audio] if sum(audio) == 1 else None


def _one_a_line(path: Path, lines: Iterable[tuple[int, str]]) -> list[Row]:
    rows = []
    for line, text in lines:
        if is_damaged(text):
            raise SurefitError(damaged_line(f"{path}:{line}"))
        if (name := text.strip().lstrip("\ufeff").strip('"')).strip() and not name.startswith("# "):
            rows.append(Row(path, line, name))
    return rows


def located(listed_in: Path, rows: list[Row], warn: Warn | None) -> list[Recording]:
    locator = Locator()
    files = [_file(locator, listed_in, row.path.replace("\\", "/")) for row in rows]
    file_of = {row.channel: file for row, file in zip(rows[::-1], files[::-1], strict=True)}
    channels = channel_meanings(Counter(row.channel for row in rows), file_of.get, listed_in, warn)
    found, problems = [], []
    for row, file in zip(rows, files, strict=True):
        channel = channels[row.channel]
        if row.problem:
            problems.append(row.problem)
        elif isinstance(channel, Problem):
            problems.append(channel.at(f"{listed_in}:{row.line}"))
        else:
            duration = None if row.offset is None or row.duration is None else round(row.duration, 6)
            found.append(Recording(file, round(row.offset or 0.0, 6), duration, channel, row.language))
    if problems:
        raise SurefitError(*problems)
    return found


def _file(locator: Locator, listed_in: Path, name: str) -> Path:
    found = locator.find(listed_in, name) if name else None
    if name and not found and listed_in.suffix == ".scp":
        found = locator.find(listed_in, name.split(maxsplit=1)[-1])
    return Path(found.folder, found.name) if found else listed_in.parent / name
