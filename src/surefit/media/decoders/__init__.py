"""Opening an audio file with the decoder that its content calls for."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import soundfile

from surefit.core.problems import SurefitError, refuse
from surefit.core.textfile import inaccessible
from surefit.media.decoders.base import REPLACE, Decoder, Samples
from surefit.media.decoders.container import ContainerDecoder
from surefit.media.decoders.sound import SoundDecoder
from surefit.media.decoders.wav import PlainWav

__all__ = ["CONTAINER_SUFFIXES", "SOUND_SUFFIXES", "Decoder", "Samples", "open_decoder"]

SOUND_SUFFIXES = frozenset(
    {".wav", ".flac", ".mp3", ".ogg", ".opus", ".oga", ".aif", ".aiff", ".au", ".caf", ".sph", ".w64"}
)
CONTAINER_SUFFIXES = frozenset(
    {".m4a", ".m4b", ".aac", ".wma", ".amr", ".3gp", ".mp4", ".m4v", ".mov", ".mkv", ".mka", ".webm"}
    | {".avi", ".wmv", ".flv", ".ogv", ".mpg", ".mpeg", ".mts"}
)
_CONTAINER_MAGIC = re.compile(
    rb"....(ftyp|moov|mdat)|\x1aE\xdf\xa3|\xff[\xf0\xf1\xf8\xf9]|0&\xb2u|#!AMR|RIFF....AVI |FLV\x01",
    re.DOTALL,
)
RATES = range(1000, 768_001)


@contextmanager
def open_decoder(path: str | Path) -> Iterator[Decoder]:
    """Whatever is wrong with the file, on opening it or later, is raised as a `SurefitError`."""
    try:
        with ExitStack() as stack:
            decoder = _choose(path, stack)
            if decoder.rate not in RATES:
                raise decoder.damaged(f"the file claims a sample rate of {decoder.rate} Hz")
            yield decoder
    except OSError as error:
        raise inaccessible(path, error) from error
    except MemoryError as error:
        fix = "Close other programs, or cut the recording into shorter files."
        raise refuse("out-of-memory", path, "memory ran out while this audio was decoded", fix) from error


def _choose(path: str | Path, stack: ExitStack) -> Decoder:
    status = os.stat(path)  # noqa: PTH116
    if not stat.S_ISREG(status.st_mode):
        raise refuse("audio-unreadable", path, "this is a folder, a pipe or a device", "Name a file.")
    if status.st_size == 0:
        raise refuse("audio-empty", path, "the file is empty (0 bytes)", REPLACE)
    file = stack.enter_context(open(path, "rb", buffering=0))  # noqa: PTH123, SIM115
    head = file.read(512)
    if plain := PlainWav.recognise(path, file, head, status.st_size):
        return plain
    if _CONTAINER_MAGIC.match(head):
        return ContainerDecoder(path, stack)
    try:
        return SoundDecoder(path, file, stack)
    except (soundfile.SoundFileError, TypeError):  # TypeError: a name that ends in .raw
        if Path(path).suffix.lower() not in CONTAINER_SUFFIXES:
            raise _not_audio(path, head) from None
    return ContainerDecoder(path, stack)


def _not_audio(path: str | Path, head: bytes) -> SurefitError:
    if head.startswith(b"version https://git-lfs"):
        cause, fix = "the file is only a Git LFS pointer", "Run `git lfs pull` in its repository."
    elif head.lstrip().lower().startswith((b"<!doctype", b"<html")):
        cause, fix = "the file is a web page, not audio", "Download it again."
    else:
        cause, fix = "the file is damaged, or is not audio in a known format", REPLACE
    return refuse("audio-unreadable", path, cause, fix)
