"""Compressed corpora. A zip file is like a folder, so `corpus.zip/train.en` names one of its members."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, Any

from surefit.core.cache import cache_root
from surefit.core.problems import first_line, refuse
from surefit.core.reporter import Reporter
from surefit.core.textfile import reading
from surefit.data.files import CLUTTER

_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ\0": lzma.open, b"BZh": bz2.open}
_SUFFIXES = (".gz", ".gzip", ".xz", ".bz2")
_MOST_GROWTH, _ALWAYS_ALLOWED = 500, 64_000_000
"""Text shrinks to a third or a tenth. Only a file that was made to fill a disk shrinks this much."""
_BLOCK = 1 << 20
_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError, ValueError)


def plain_name(path: Path) -> str:
    """Without the suffix of its compression."""
    return path.stem if path.suffix.lower() in _SUFFIXES else path.name


def suffix_of(path: Path) -> str:
    return Path(plain_name(path)).suffix.lower()


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def holder_of(path: Path) -> Path:
    """The file on disk."""
    return next((parent for parent in path.parents if is_zip(parent)), path)


def members(archive: Path) -> list[Path]:
    with _unpacking(archive), zipfile.ZipFile(archive) as opened:
        names = [PurePosixPath(each.filename) for each in opened.infolist() if not each.is_dir()]
    ours = (
        name
        for name in names
        if not name.is_absolute() and not any(part.startswith(CLUTTER) for part in name.parts)
    )
    return sorted(archive / name for name in ours if not name.name.upper().startswith(("README", "LICEN")))


@contextmanager
def unpacked(path: Path, reporter: Reporter) -> Iterator[Path]:
    """A plain file with its content. It is on disk, since telling an encoding takes more than one pass."""
    holder = holder_of(path)
    with ExitStack() as stack:
        with reading(holder):
            raw = stack.enter_context(holder.open("rb"))
            head = raw.peek(10)[:10]
        # A text may begin with `BZh`.
        opener = next((way for magic, way in _OPENERS.items() if head.startswith(magic)), None)
        opener = None if opener is bz2.open and head[4:] not in (b"1AY&SY", b"\x17rE8P\x90") else opener
        if holder == path and not opener:
            yield path
            return
        copy = Path(
            stack.enter_context(TemporaryDirectory(dir=cache_root() / "text")), f"copy{suffix_of(path)[:12]}"
        )
        with _unpacking(path):
            if opener:
                packed = stack.enter_context(opener(raw))
            else:
                packed = stack.enter_context(zipfile.ZipFile(raw).open(path.relative_to(holder).as_posix()))
        _copy(packed, raw, copy, path, reporter)
        yield copy


def _copy(packed: IO[bytes], raw: IO[bytes], target: Path, path: Path, reporter: Reporter) -> None:
    start = raw.tell()
    with target.open("wb") as file:
        while True:
            with _unpacking(path):
                if not (block := packed.read(_BLOCK)):
                    return
            file.write(block)
            reporter.advance(0)
            if file.tell() > max(_ALWAYS_ALLOWED, _MOST_GROWTH * (raw.tell() - start)):
                cause = f"it unpacks to over {_MOST_GROWTH} times its size, which no real text does"
                raise refuse("file-too-large", path, cause, "If you trust it, unpack it yourself.")


@contextmanager
def _unpacking(path: Path) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, KeyError) as error:
        cause = f"it cannot be unpacked: {first_line(error)}"
        raise refuse(
            "file-unreadable", path, cause, "Copy or download it again, without a password."
        ) from error
