"""One language's lines. A file or a table is copied once into the cache, clean, and read from there."""

import hashlib
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from surefit.core.cache import cache_key, cached_folder, file_stamp
from surefit.core.files import read_json, write_json
from surefit.core.problems import Problem, SurefitError
from surefit.core.reporter import Reporter
from surefit.core.textfile import Warn, damaged_line, file_lines, file_size, is_damaged, reading
from surefit.core.version import __version__
from surefit.data.corpus import row_hash
from surefit.data.records import Records, RecordWriter
from surefit.data.text.archives import holder_of, unpacked
from surefit.data.text_checks import TextChecks

Row = tuple[int, Sequence[str] | Problem]
"""A line number, and that line's text in each column."""
Rows = Callable[[Path, Warn], Iterator[Row]]
"""Reads a file that is not compressed."""

_FORMAT = 3
_BLOCK_CHARACTERS = 1 << 18


def clean(text: str) -> str:
    """Text as written, but for single spaces and for accents that were saved apart from their letters."""
    text = " ".join(text.replace("\ufeff", "").split())
    composed = unicodedata.normalize("NFC", text)
    # NFC also splits some Indic letters, and a line that it only lengthens is fine as it is.
    return composed if len(composed) < len(text) else text


class Lines:
    """Lines are numbered from 0. A blank or unusable line is there too, as an empty one."""

    def __init__(self, path: Path, folder: Path, column: int) -> None:
        about = read_json(folder / "about.json")
        self.path = path
        self.digest: str = about["digests"][column]
        """Names the text, for whatever is derived from it."""
        self.faults = {line: Problem(*problem) for line, problem in about["faults"]}
        self.records = Records(folder / f"{column}.text")
        self._hashes = folder / f"{column}.hashes"
        self._numbers = np.memmap(folder / "numbers", "<u4", "r") if about["skips_lines"] else None

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, line: int) -> str:
        return self.records[line].decode()

    def where(self, line: int) -> str:
        return f"{self.path}:{line + 1 if self._numbers is None else self._numbers[line]}"

    def blocks(self) -> Iterator[list[str]]:
        return ([record.decode() for record in block] for block in self.records.blocks())

    def blanks(self) -> NDArray[np.int64]:
        return np.setdiff1d(
            np.flatnonzero(self.records.lengths() == 0), np.array(list(self.faults), np.int64)
        )

    def hashes(self, first: int, count: int) -> NDArray[np.uint64]:
        return np.fromfile(self._hashes, "<u8", count, offset=first * 8)

    def sample(self, count: int, characters: int = 10**6) -> list[str]:
        """About `count` lines from all through the text, and fewer if they would pass `characters`."""
        lines = []
        for line in np.random.default_rng(0).choice(len(self), min(count, len(self)), replace=False).tolist():
            if characters > 0 and (text := self[line]):
                lines.append(text)
                characters -= len(text)
        return lines


def file_rows(path: Path, encoding: str | None, warn: Warn) -> Iterator[Row]:
    for number, text in file_lines(path, encoding, warn=warn, allow_damage=True):
        yield number, damaged_line(f"{path}:{number}") if is_damaged(text) else (text,)


def read_lines(path: Path, encoding: str | None, reporter: Reporter) -> Lines:
    def rows(plain: Path, warn: Warn) -> Iterator[Row]:
        return file_rows(plain, encoding, warn)

    return read_columns(path, 1, rows, [encoding], reporter)[0]


def read_columns(
    path: Path, width: int, rows: Rows, how: Sequence[object], reporter: Reporter
) -> list[Lines]:
    """The columns of `rows`, which are read only if `path`, or `how` it is read, is new to the cache."""
    file_size(holder := holder_of(path))
    with reading(holder):
        key = cache_key(_FORMAT, __version__, path, file_stamp(holder.resolve()), width, how)
    reporter.phase(f"reading {path.name}")
    return cached_columns(path, width, partial(_unpacked_rows, path, rows, reporter), key, reporter)


def cached_columns(
    path: Path, width: int, rows: Callable[[Warn], Iterator[Row]], key: str, reporter: Reporter
) -> list[Lines]:
    folder = cached_folder("text", key, partial(_copy, path, rows, width, reporter))
    for problem in read_json(folder / "about.json")["warnings"]:
        reporter.problem(Problem(**problem))
    return [Lines(path, folder, column) for column in range(width)]


def _unpacked_rows(path: Path, rows: Rows, reporter: Reporter, warn: Warn) -> Iterator[Row]:
    with unpacked(path, reporter) as plain:

        def renamed(problem: Problem) -> Problem:
            return problem.at(problem.where.replace(str(plain), str(path)))

        try:
            for number, row in rows(plain, lambda problem: warn(renamed(problem))):
                yield number, renamed(row) if isinstance(row, Problem) else row
        except SurefitError as error:
            raise SurefitError(*map(renamed, error.problems)) from None


def _copy(
    path: Path, rows: Callable[[Warn], Iterator[Row]], width: int, reporter: Reporter, folder: Path
) -> None:
    warnings: list[Problem] = []
    faults: list[tuple[int, tuple[str, ...]]] = []
    digests = [hashlib.sha256() for _ in range(width)]
    checks = [TextChecks() for _ in range(width)]
    count, skips_lines = 0, False
    with ExitStack() as stack:
        texts = [stack.enter_context(RecordWriter(folder / f"{at}.text")) for at in range(width)]
        hashes = [stack.enter_context((folder / f"{at}.hashes").open("wb")) for at in range(width)]
        numbers = stack.enter_context((folder / "numbers").open("wb"))
        for block in _blocks(rows(warnings.append)):
            for line, (_, row) in enumerate(block, count):
                if isinstance(row, Problem):
                    faults.append((line, (row.id, row.where, row.cause, row.fix)))
            places = [number for number, _ in block]
            for at in range(width):
                cleaned = ["" if isinstance(row, Problem) else clean(row[at]) for _, row in block]
                checks[at].add(places, cleaned)
                records = list(map(str.encode, cleaned))
                hashed = np.array([row_hash(record) for record in records], "<u8").tobytes()
                texts[at].add(records)
                hashes[at].write(hashed)
                digests[at].update(hashed)
            numbers.write(np.array(places, "<u4").tobytes())
            skips_lines = skips_lines or places != list(range(count + 1, count + len(block) + 1))
            count += len(block)
            reporter.advance(len(block))
    for column in checks:
        warnings += column.warnings(lambda number: f"{path}:{number}")
    about = {
        "digests": [digest.hexdigest() for digest in digests],
        "skips_lines": skips_lines,
        "faults": faults,
        "warnings": [problem.to_json() for problem in warnings],
    }
    write_json(folder / "about.json", about, durable=False)


def _blocks(rows: Iterator[Row]) -> Iterator[list[Row]]:
    block: list[Row] = []
    size = 0
    for row in rows:
        block.append(row)
        size += 16 + (0 if isinstance(row[1], Problem) else len(row[1][0]))
        if size > _BLOCK_CHARACTERS:
            yield block
            block, size = [], 0
    if block:
        yield block
