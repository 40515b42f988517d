"""Decoding every image once, to find the damaged ones. What is found is remembered until a file changes."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from surefit.core.cache import cache_key, locked_entry
from surefit.core.files import read_json, to_json, write_atomically
from surefit.core.problems import Problem, SurefitError
from surefit.core.reporter import Reporter
from surefit.core.textfile import reading
from surefit.data.corpus import row_hash
from surefit.data.pose.corpus import Found
from surefit.media.image import read_image

_FORMAT = 1
_THUMBNAIL = 32
_CHUNK = 256
Facts = list[int]
"""A file's length and time of change, then its image's width, height and hash."""


def scan_images(name: str, paths: Sequence[Path], reporter: Reporter) -> list[Found | Problem]:
    reporter.phase(f"checking the images of {name}", len(paths))
    results: list[Facts | Problem] = []
    with (
        locked_entry("images", cache_key(_FORMAT, name)) as record,
        ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool,
    ):
        known: dict[str, Facts] = {}
        with suppress(OSError, ValueError):
            known = read_json(record)
        for start in range(0, len(paths), _CHUNK):
            chunk = paths[start : start + _CHUNK]
            for result in pool.map(_examine, chunk, [known.get(str(path), []) for path in chunk]):
                results.append(result)
                reporter.advance()
        good = {str(path): r for path, r in zip(paths, results, strict=True) if not isinstance(r, Problem)}
        if good != known:
            write_atomically(record, to_json(good, ascii_only=True), durable=False)
    return [r if isinstance(r, Problem) else Found((r[2], r[3]), r[4]) for r in results]


def _examine(path: Path, known: Facts) -> Facts | Problem:
    if not os.path.isfile(path):  # noqa: PTH113  This one does not raise on an impossible name.
        return Problem(
            "image-missing", str(path), f"there is no image {path}", "Correct its path, or remove it."
        )
    try:
        with reading(path):
            status = path.stat()
            stamp = [status.st_size, status.st_mtime_ns]
            if known[:2] == stamp:
                return known
            _, size = read_image(path, _THUMBNAIL)
            return [*stamp, *size, row_hash(path.read_bytes())]
    except SurefitError as error:
        return error.problems[0]
