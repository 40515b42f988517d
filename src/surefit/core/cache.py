"""Derived files that are slow to make and safe to delete, kept outside the user's data."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
from filelock import FileLock

from surefit.core.files import flush_folder, rename
from surefit.core.problems import first_line, refuse

SPARE_DISK = 10**10
"""Features are not cached on a disk with less than this free: checkpoints may share it, and matter more."""


def cache_root() -> Path:
    return Path(os.environ.get("SUREFIT_CACHE") or platformdirs.user_cache_dir("surefit", appauthor=False))


def cache_key(*parts: object) -> str:
    """A name for whatever is derived from `parts`. Include a format number among them."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]


@contextmanager
def locked_entry(kind: str, key: str) -> Iterator[Path]:
    """The path of one cache entry, held against other processes so that only one of them does the work."""
    parent = cache_root() / kind
    try:
        parent.mkdir(parents=True, exist_ok=True)
        with FileLock(parent / f"{key}.lock"):
            yield parent / key
    except OSError as error:
        raise refuse(
            "cache-unwritable",
            parent,
            f"the cache cannot be written: {first_line(error)}",
            "Free some space there, or set SUREFIT_CACHE to a folder that you can write to.",
        ) from error


def cached_folder(kind: str, key: str, fill: Callable[[Path], None]) -> Path:
    """A folder that `fill` writes once. It appears whole or not at all."""
    with locked_entry(kind, key) as folder:
        if not folder.is_dir():
            draft = folder.with_name(f".{key}")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            try:
                fill(draft)
                flush_folder(draft)
                rename(draft, folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
        return folder
