"""Writing files so that a kill at any moment leaves the old version or the new one, never half."""

import json
import math
import os
import re
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from surefit.core.problems import first_line, refuse

_SHARING_VIOLATION_WAITS = (0.05, 0.1, 0.25, 0.5, 1, 2, 4)


def rename(source: Path, target: Path) -> None:
    """Move over `target`. Windows refuses while a virus scanner or a reader has either open, so retry."""
    for wait in _SHARING_VIOLATION_WAITS if sys.platform == "win32" else ():
        try:
            source.replace(target)
            return
        except PermissionError:
            time.sleep(wait)
    source.replace(target)


def write_atomically(path: Path, content: str | bytes, *, durable: bool = True) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(encoded(content) if isinstance(content, str) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        rename(draft, path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def writing(where: object, what: str, *errors: type[Exception]) -> Iterator[None]:
    """Around writing `what`, such as "the subtitles", to `--out`. A library may fail with other `errors`."""
    expected: tuple[type[Exception], ...] = (OSError, *errors)
    try:
        yield
    except expected as error:
        fix = "Free some space, or give --out a place that you can write to."
        raise refuse("out-unusable", where, f"{what} cannot be written: {first_line(error)}", fix) from error


def free_space(path: Path) -> int:
    """On the disk where `path` is, or would be."""
    return shutil.disk_usage(next(folder for folder in (path, *path.parents) if folder.exists())).free


def flush_folder(folder: Path) -> None:
    """Force a folder's files onto the disk, so that a rename after this survives a power cut."""
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("r+b") as file:
                os.fsync(file.fileno())
    # Windows and some network file systems cannot open or sync a folder.
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def follow_umask(folder: Path) -> None:
    """Libraries that save through a temporary file leave it private. A new folder's mode shows the umask."""
    mode = folder.stat().st_mode & 0o666
    for path in filter(Path.is_file, folder.rglob("*")):
        with suppress(OSError):  # Some file systems have no modes.
            path.chmod(mode)


def to_json(value: Any, *, indent: int | None = None, ascii_only: bool = False) -> str:
    """Strict JSON: NaN and infinity, which other parsers reject, become null."""
    return json.dumps(_finite(value), ensure_ascii=ascii_only, indent=indent, allow_nan=False)


def write_json(path: Path, value: Any, *, durable: bool = True) -> None:
    write_atomically(path, to_json(value, indent=2) + "\n", durable=durable)


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8-sig"))


def as_text_cell(text: str) -> str:
    """One line that a spreadsheet shows as text, not as a formula or the start of a quotation."""
    text = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip()
    return f"'{text}" if text.startswith(("=", "+", "-", "@", '"')) else text


def tsv_line(cells: Iterable[str | float]) -> bytes:
    """For a spreadsheet: text stays text, numbers get four decimals at most, and NaN is an empty cell."""

    def shown(cell: str | float) -> str:
        if isinstance(cell, str):
            return as_text_cell(cell)
        return "" if math.isnan(cell) else f"{round(cell, 4):.10g}"

    return encoded("\t".join(map(shown, cells)) + "\n")


def encoded(text: str) -> bytes:
    """A file's name that is not valid Unicode must not stop the text that quotes it from being written."""
    return text.encode("utf-8", "backslashreplace")


def _finite(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return value
