"""The machine's memory: how much is left, inside a container or a cluster job too, and how it is reused."""

import ctypes
import functools
import os
import platform
from contextlib import suppress
from pathlib import Path

import psutil

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # From glibc's malloc.h.


def memory_left() -> int:
    left = psutil.virtual_memory().available
    for group in _limited_groups():
        with suppress(OSError, ValueError, KeyError):
            usage = dict(line.split() for line in _read(group / "memory.stat").splitlines())
            left = min(left, int(_read(group / "memory.max")) - int(usage["anon"]) - int(usage["shmem"]))
    return max(left, 0)


def memory_size() -> int:
    """All that this process could have, whatever other programs hold today."""
    limits = (int(_read(group / "memory.max")) for group in _limited_groups())
    return min([psutil.virtual_memory().total, *limits])


def keep_freed_memory() -> None:
    """glibc hands each large tensor back to the system, and every step then pays to fault it in again."""
    _tune_malloc({_MMAP_MAX: 0, _TRIM_THRESHOLD: 2**31 - 1})


def keep_no_freed_memory() -> None:
    """Slower, but tensors that come and go by the gigabyte leave no holes in the heap."""
    _tune_malloc({_MMAP_THRESHOLD: 2**18})


def return_freed_memory() -> None:
    """Between training, scoring and saving, whose tensors would fit each other's holes badly."""
    if glibc := _glibc():
        glibc.malloc_trim(0)


def _tune_malloc(options: dict[int, int]) -> None:
    if (glibc := _glibc()) and not any(name.startswith("MALLOC_") for name in os.environ):
        for option, value in options.items():
            glibc.mallopt(option, value)


@functools.cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


@functools.cache
def _limited_groups() -> list[Path]:
    """The cgroups (version 2) above this process that have a memory limit."""
    root = Path("/sys/fs/cgroup")
    try:
        own = root / _read(Path("/proc/self/cgroup")).rpartition("0::/")[2].strip()
        groups = [group for group in (own, *own.parents) if (group / "memory.max").is_file()]
        return [group for group in groups if _read(group / "memory.max").strip() != "max"]
    except OSError:
        return []


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")
