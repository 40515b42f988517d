"""Derived files that are slow to make and safe to delete, kept outside the user's data."""

import hashlib
import json
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
from filelock import FileLock

from surefit.core.files import flush_folder, follow_umask, free_space, rename
from surefit.core.problems import first_line, refuse
from surefit.core.textfile import reading

SPARE_DISK = 10**10
"""Features are not cached on a disk with less than this free: checkpoints may share it, and matter more."""
_CHECKSUM = "checksum"
_CLOCK_TICK_NS = 20_000_000


def cache_root() -> Path:
    return Path(os.environ.get("SUREFIT_CACHE") or platformdirs.user_cache_dir("surefit", appauthor=False))


def has_spare_disk() -> bool:
    try:
        return free_space(cache_root()) > SPARE_DISK
    except OSError:
        return False


def cache_key(*parts: object) -> str:
    """A name for whatever is derived from `parts`. Include a format number among them."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]


def file_stamp(path: str | Path, status: os.stat_result | None = None) -> int:
    """64 bits, never 0, that change when the file does, even if its size and modification time are kept.

    Take it before reading the file. It raises `OSError`. Give `status` if you have it already.
    """
    status = status or os.stat(path)  # noqa: PTH116
    described = f"{os.fspath(path)!a} {status.st_size} {status.st_mtime_ns} {_last_change(path, status)}"
    # File times advance in ticks, so an edit in the same tick as the last one would leave no trace.
    if 0 <= time.time_ns() - max(status.st_mtime_ns, status.st_ctime_ns) < _CLOCK_TICK_NS:
        time.sleep(_CLOCK_TICK_NS / 1e9)
    return int.from_bytes(hashlib.blake2b(described.encode(), digest_size=8).digest(), "little") or 1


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
    """A folder that `fill` writes once. It appears whole or not at all, and is written again if damaged."""
    if not is_intact(folder := cache_root() / kind / key):  # Without the lock, so that workers check at once.
        with locked_entry(kind, key):
            if not is_intact(folder):
                write_checked(folder, fill)
    return folder


def write_checked(folder: Path, fill: Callable[[Path], None]) -> None:
    """Write or replace a folder that `is_intact` can vouch for. Hold its cache entry's lock."""
    draft = folder.with_name(f".{folder.name}")
    for old in (folder, draft):
        shutil.rmtree(old, ignore_errors=True)
    draft.mkdir()
    try:
        fill(draft)
        (draft / _CHECKSUM).write_bytes(_checksum(draft))
        follow_umask(draft)
        flush_folder(draft)
        rename(draft, folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def is_intact(folder: Path) -> bool:
    try:
        return (folder / _CHECKSUM).read_bytes() == _checksum(folder)
    except OSError:
        return False


def file_digest(path: str | Path) -> bytes:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return hashlib.file_digest(file, "sha256").digest()


def quick_digest(path: Path) -> bytes:
    """Of a recording or a video, by its start and its size."""
    with reading(path), path.open("rb") as file:
        return hashlib.sha256(file.read(1 << 20)).digest() + b"%d" % file.seek(0, os.SEEK_END)


def _checksum(folder: Path) -> bytes:
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return b"".join(os.fsencode(name) + file_digest(folder / name) for name in names if name != _CHECKSUM)


if sys.platform == "win32":
    import ctypes
    import msvcrt

    def _last_change(path: str | Path, status: os.stat_result) -> object:
        """`st_ctime` is the creation time here. NTFS keeps a change time; on FAT only the content tells."""
        basic_info = (ctypes.c_int64 * 5)()  # FILE_BASIC_INFO: created, read, written, changed, attributes.
        with suppress(OSError), open(path, "rb", buffering=0) as file:  # noqa: PTH123
            handle = ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno()))
            ctypes.windll.kernel32.GetFileInformationByHandleEx(
                handle, 0, basic_info, ctypes.sizeof(basic_info)
            )
            return basic_info[3] or hashlib.file_digest(file, "sha256").hexdigest()
        return None  # Whoever reads the file will say why it cannot be opened.

else:

    def _last_change(path: str | Path, status: os.stat_result) -> object:
        return status.st_ctime_ns
