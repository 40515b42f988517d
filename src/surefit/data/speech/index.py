"""A listing's rows, parsed once and kept on disk. Memory holds a few numbers for each."""

import math
import shutil
import struct
import sys
import unicodedata
from collections.abc import Iterator
from dataclasses import astuple
from functools import partial
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefit.core.cache import cache_key, file_digest, is_intact, write_checked
from surefit.core.files import read_json, to_json
from surefit.core.problems import Problem, bounded, refuse
from surefit.core.reporter import Reporter
from surefit.core.textfile import file_size, reading
from surefit.core.version import __version__
from surefit.data.corpus import row_hash
from surefit.data.records import Records, RecordWriter
from surefit.data.speech.listing import Listing, Query, Row, empty_text
from surefit.data.text_checks import TextChecks, lost_marks

FORMAT = 6

_FIELDS = {"key": "Q", "offset": "d", "duration": "d", "file": "I", "line": "I", "channel": "I", "bad": "?"}
_FIELDS |= {"speaker": "I", "language": "I", "transcript": "I", "translation": "I", "normalised": "?"}
_RECORD = np.dtype([(name, "<" + code) for name, code in _FIELDS.items()])
_PACK = struct.Struct("<" + "".join(_FIELDS.values())).pack
_MOST_WARNINGS = 5
_BLOCK_ROWS = 256


class Texts(NamedTuple):
    path: str
    transcript: str
    translation: str
    speaker: str
    language: str


class RowIndex:
    """Reads the listing into the cache folder `entry`, unless it is there already. Hold the entry's lock."""

    def __init__(self, listing: Listing, query: Query, entry: Path, reporter: Reporter) -> None:
        kind = cache_key(
            query.need,
            query.langs,
            lost_marks(query.normalise),
            query.tier,
            query.translation_tier,
            query.columns,
        )
        folder = entry / f"rows-{kind}-{_fingerprint(listing, query)}"
        if not is_intact(folder):
            for old in entry.glob(f"rows-{kind}-*"):
                shutil.rmtree(old, ignore_errors=True)  # On Windows, a running job may have it open.
            write_checked(folder, partial(_write, listing, query, reporter))
        self.records = np.load(folder / "records.npy")
        """For each row: its key, its span (NaN where not given), its place, its place in `channels`, numbers
        for its speaker and language, its texts' lengths, and whether a normalised column replaced one."""
        notes = read_json(folder / "notes.json")
        self.files = [Path(file) for file in notes["files"]]
        self.channels: list[str] = notes["channels"]
        """The distinct cells of the channel column."""
        self.languages: dict[str, int] = notes["languages"]
        self.warnings = [Problem(*fields) for fields in notes["warnings"]]
        self.guesses: list[str] = notes["guesses"]
        self._texts = Records(folder / "texts")
        self._is_format_1 = False

    def __len__(self) -> int:
        return len(self.records)

    def where(self, row: int) -> str:
        return _where(self.files, self.records, row)

    def texts(self, row: int) -> Texts:
        return self._parsed(self._texts[row])

    def problem(self, row: int) -> Problem:
        id, where, cause, fix = _fields(self._texts[row])[6:]
        return Problem(sys.intern(id), where, sys.intern(cause), sys.intern(fix))

    def __iter__(self) -> Iterator[tuple[Texts, Path, float, float | None]]:
        """Each row's texts, the file that lists it, and its span."""
        start = 0
        for block in self._texts.blocks():
            records = self.records[start : start + len(block)][["file", "offset", "duration"]].tolist()
            for text, (file, *times) in zip(block, records, strict=True):
                yield self._parsed(text), self.files[file], *_span(*times)
            start += len(block)

    def span(self, row: int) -> tuple[float, float | None]:
        return _span(*self.records[row].item()[1:3])

    def _parsed(self, record: bytes) -> Texts:
        fields = _fields(record)
        if self._is_format_1:
            return Texts(fields[0], fields[5] or fields[1], fields[2], fields[3], "")
        return Texts._make(fields[:5])

    def revert_to_format_1(self, query: Query) -> NDArray[np.uint64]:
        """Ignore languages and normalised columns from now on. Returns the keys of then, which held paths."""
        self._is_format_1 = True
        columns = _labels(query)
        keys = (
            row_hash(
                unicodedata.normalize("NFC", texts.path),
                repr((offset, duration)),
                *(getattr(texts, column) for column in columns),
            )
            for texts, _, offset, duration in self
        )
        return np.fromiter(keys, np.uint64, len(self))


def _where(files: list[Path], records: NDArray[np.void], row: int) -> str:
    return f"{files[records[row]['file']]}:{records[row]['line']}"


def _labels(query: Query) -> list[str]:
    return sorted({*query.need, "speaker"})


def _fields(text: bytes) -> list[str]:
    return text.decode("utf-8", "surrogatepass").split("\0")


def _span(offset: float, duration: float) -> tuple[float, float | None]:
    return (0.0, None) if math.isnan(offset) else (offset, None if math.isnan(duration) else duration)


def _fingerprint(listing: Listing, query: Query) -> str:
    digests = []
    for path in listing.files:
        file_size(path)
        with reading(path):
            digests.append(file_digest(path).hex())
    return cache_key(FORMAT, __version__, listing.files, listing.version, query.encoding, digests)


def _write(listing: Listing, query: Query, reporter: Reporter, folder: Path) -> None:
    records = bytearray()
    files: dict[Path, int] = {}
    channels: dict[str, int] = {}
    speakers: dict[str, int] = {}
    scripts: dict[tuple[str, int], int] = {}
    languages: dict[str, int] = {}
    labels = attrgetter(*_labels(query), "language")
    warnings: list[Problem] = []
    checks = {
        column: TextChecks(transcripts=True, normalise=query.normalise)
        if column == "transcript"
        else TextChecks()
        for column in query.checked_columns
    }
    rows = enumerate(listing.rows(warnings.append))
    with RecordWriter(folder / "texts") as writer:
        while block := list(islice(rows, _BLOCK_ROWS)):
            stored, sound = [], {}
            for number, row in block:
                said = (row.transcript, row.translation, row.speaker, row.language, row.unnormalised)
                fields = [_tidy_path(row.path), *[text and _tidy(text) for text in said]]
                texts = Texts._make(fields[:5])
                if problem := row.problem or _lacking(row, texts, query):
                    fields += map(_one_line, astuple(problem)[:4])
                else:
                    sound[number] = texts
                    if texts.language:
                        languages.setdefault(texts.language, number)
                stored.append("\0".join(fields).encode("utf-8", "surrogatepass"))
                offset = math.nan if row.offset is None else round(row.offset, 6)
                duration = math.nan if row.duration is None else round(row.duration, 6)
                records += _PACK(
                    # Not the path: the audio itself, and its channel, are known by the corpus's `contents`.
                    row_hash(repr(_span(offset, duration)), *labels(texts)),
                    offset,
                    duration,
                    files.setdefault(row.file, len(files)),
                    row.line,
                    channels.setdefault(row.channel, len(channels)),
                    problem is not None,
                    speakers.setdefault(texts.speaker, len(speakers)),
                    scripts.setdefault((texts.language, _bytes_a_letter(texts.transcript)), len(scripts)),
                    len(texts.transcript),
                    len(texts.translation),
                    bool(row.unnormalised),
                )
            writer.add(stored)
            for column, check in checks.items():
                check.add(list(sound), list(map(attrgetter(column), sound.values())))
            reporter.advance(len(block))
    if not records:
        raise refuse("empty-dataset", listing.name, "there are no rows of data", "Add a row for each clip.")
    np.save(folder / "records.npy", table := np.frombuffer(records, _RECORD))
    warnings = bounded(warnings, _MOST_WARNINGS)
    for check in checks.values():
        warnings += check.warnings(partial(_where, list(files), table))
    notes = {
        "files": list(map(str, files)),
        "channels": list(channels),
        "languages": languages,
        "warnings": list(map(astuple, warnings)),
        "guesses": list(listing.notes()),
    }
    (folder / "notes.json").write_text(to_json(notes, ascii_only=True), encoding="utf-8")


def _lacking(row: Row, texts: Texts, query: Query) -> Problem | None:
    for column in ("path", *query.need):
        if not getattr(texts, column):
            return empty_text(f"{row.file}:{row.line}", column)
    return None


def _bytes_a_letter(text: str) -> int:
    """A cheap sign of the script, for a table that mixes languages and does not name them."""
    return 1 if text.isascii() else round(len(text.encode("utf-8", "replace")) / len(text))


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.replace("\0", " ").split()))


def _tidy_path(path: str) -> str:
    return _one_line(path).replace("\\", "/").removeprefix("./")


def _one_line(text: str) -> str:
    return text.replace("\n", " ").replace("\0", " ")
