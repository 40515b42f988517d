"""The lines that `predict` is given: from files, standard input and `--text`."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from surefit.core.problems import Problem, SurefitError
from surefit.core.textfile import Warn, damaged_line, is_damaged
from surefit.data.text.lines import file_rows
from surefit.data.text_checks import TextChecks

_STANDARD_INPUT = "standard input"
_BLOCK_LINES = 1024


@dataclass(frozen=True)
class Input:
    where: str
    text: str
    problem: Problem | None = None


def input_blocks(
    files: Sequence[str], texts: Sequence[str], encoding: str | None, warn: Warn
) -> Iterator[list[Input]]:
    """Lines in order, as many at a time as are worth sorting into batches."""
    for name in files:
        if name == "-" and sys.stdin.isatty():
            yield from ([_typed(_STANDARD_INPUT, line.rstrip("\n"))] for line in sys.stdin)
        elif name == "-":
            # As a file, since telling the encoding takes more than one pass.
            with TemporaryDirectory() as folder:
                with (copy := Path(folder, "input")).open("wb") as file:
                    shutil.copyfileobj(sys.stdin.buffer, file)
                yield from _file_blocks(copy, _STANDARD_INPUT, encoding, warn)
        else:
            yield from _file_blocks(Path(name).expanduser(), name, encoding, warn)
    for first in range(0, len(texts), _BLOCK_LINES):
        yield [_typed("--text", text) for text in texts[first : first + _BLOCK_LINES]]


def _typed(where: str, text: str) -> Input:
    return Input(where, "", damaged_line(where)) if is_damaged(text) else Input(where, text)


def _file_blocks(path: Path, name: str, encoding: str | None, warn: Warn) -> Iterator[list[Input]]:
    block: list[Input] = []
    unchecked: dict[int, str] = {}
    checks = TextChecks()
    try:
        for number, row in file_rows(path, encoding, lambda problem: warn(problem.at(name))):
            where = f"{name}:{number}"
            if isinstance(row, Problem):
                block.append(Input(where, where, row.at(where)))
            else:
                block.append(Input(where, row[0]))
                unchecked[number] = row[0]
            if len(block) == _BLOCK_LINES:
                checks.add(list(unchecked), list(unchecked.values()))
                yield block
                block, unchecked = [], {}
    except SurefitError as error:
        problem = error.problems[0]
        block.append(Input(name, name, replace(problem, where=problem.where.replace(str(path), name))))
    checks.add(list(unchecked), list(unchecked.values()))
    for problem in checks.warnings(lambda number: f"{name}:{number}"):
        warn(problem)
    if block:
        yield block
