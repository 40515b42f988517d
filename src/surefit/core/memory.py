"""How much memory is left, inside a container or a cluster job too."""

import functools
from contextlib import suppress
from pathlib import Path

import psutil


def memory_left() -> int:
    left = psutil.virtual_memory().available
    for group in _limited_groups():
        with suppress(OSError, ValueError, KeyError):
            usage = dict(line.split() for line in _read(group / "memory.stat").splitlines())
            left = min(left, int(_read(group / "memory.max")) - int(usage["anon"]) - int(usage["shmem"]))
    return max(left, 0)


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
