"""Opening a text file however it was saved, without ever garbling it in silence."""

import codecs
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO

from surefit.core.problems import Problem, SurefitError, refuse, warning
from surefit.core.units import show_bytes

Warn = Callable[[Problem], None]

LONGEST_LINE = 1_000_000
_BLOCK = 1 << 20
_HEAD = 1 << 16
_SAMPLE = 200_000
_MARK_DAMAGE = "surefit-mark-damage"
codecs.register_error(_MARK_DAMAGE, lambda error: ("\udcff", error.end))
_DAMAGE = re.compile("[\0\ud800-\udfff]")
_CONTROL = re.compile("[\x01-\x08\x0e-\x19\x1c-\x1f]")

# With every encoding that it knows, chardet takes short Western texts for rare code pages.
_ENCODINGS = """utf-16-le utf-16-be utf-32-le utf-32-be cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256
    cp1257 cp850 cp866 cp874 cp932 cp949 cp950 euc_jp gb18030 iso8859_2 iso8859_5 iso8859_7 koi8_r macroman"""
# chardet answers with these relatives, which read some punctuation differently.
_USUAL_CODECS = {"big5hkscs": "cp950", "euc_jis_2004": "euc_jp", "mac-roman": "mac_roman", "koi8-r": "koi8_r"}
_PACKED = "Unpack it first."
_SAVE_AS_TEXT = "Save it as plain text, or as CSV if it is a table."
_NOT_TEXT = (
    (b"\x1f\x8b", "a gzip archive", _PACKED),
    (b"\xfd7zXZ\0", "an xz archive", _PACKED),
    (b"PK\x03\x04", "a zip archive or an office document", "Unpack it, or save it as plain text or CSV."),
    (b"\xd0\xcf\x11\xe0", "an old or password-protected office document", _SAVE_AS_TEXT),
    (b"{\\rtf", "a rich-text document", _SAVE_AS_TEXT),
    (b"%PDF-", "a PDF document", _SAVE_AS_TEXT),
    (b"PAR1\x15", "a Parquet file", "Export it as JSON Lines or CSV."),
    (b"version https://git-lfs", "only a Git LFS pointer", "Run `git lfs pull` in its repository."),
)


def open_text(
    path: Path, encoding: str | None = None, *, warn: Warn | None = None, allow_damage: bool = False
) -> TextIO:
    """The file's text, with no BOM. Its lines end in `\\n` or `\\r\\n`: read them with `numbered_lines`.

    `warn` hears of any guess. A file with undecodable bytes is refused, unless
    `allow_damage` is set: then test each line with `is_damaged`.
    """
    found = detect_encoding(path, encoding, warn=warn)
    with reading(path):
        file = _open_lines(path, found, warn)
        if not allow_damage:
            _refuse_damage(path, file)
        return file


def read_text(path: Path, limit_bytes: int, encoding: str | None = None, *, warn: Warn | None = None) -> str:
    """The whole text, with every line ending as `\\n`. Cut it there, never with `str.splitlines`."""
    check_size(path, limit_bytes)
    with open_text(path, encoding, warn=warn) as file, reading(path):
        return file.read().replace("\r\n", "\n").replace("\r", " ")


def file_lines(
    path: Path, encoding: str | None = None, *, warn: Warn | None = None, allow_damage: bool = False
) -> Iterator[tuple[int, str]]:
    with open_text(path, encoding, warn=warn, allow_damage=allow_damage) as file, reading(path):
        yield from numbered_lines(path, file)


def numbered_lines(path: Path, file: TextIO) -> Iterator[tuple[int, str]]:
    """Every line without its ending, or the marks that joining files and old editors leave behind."""
    number = 0
    while line := file.readline(LONGEST_LINE + 1):
        number += 1
        if len(line) > LONGEST_LINE:
            cause = f"the line is longer than the limit of {LONGEST_LINE:,} characters"
            raise refuse("file-too-large", f"{path}:{number}", cause, "Put each row on a line of its own.")
        yield number, line.rstrip("\r\n").strip("\ufeff\x1a").replace("\r", " ")


def detect_encoding(path: Path, encoding: str | None = None, *, warn: Warn | None = None) -> str:
    """The codec to read `path` with.

    A file that is plainly Unicode is read as such whatever `encoding` says, because one setting covers
    all of a run's files and they are often saved differently.
    """
    given = _codec_name(encoding) if encoding else None
    file_size(path)
    with reading(path):
        with path.open("rb") as file:
            head = file.read(_HEAD)
        for magic, kind, fix in _NOT_TEXT:
            if head.startswith(magic):
                raise refuse("not-text", path, f"this is {kind}, not a text file", fix)
        if head.startswith(codecs.BOM_UTF8):
            return "utf-8-sig"
        if wide := wide_encoding(head):
            return wide
        if given and given.startswith(("utf-16", "utf-32")):
            return given if given.endswith(("-le", "-be")) else f"{given}-le"
        _refuse_binary(path, head)
        foreign = _foreign_lines(path, letters_per_line=4 if given else 0.25)
    if not foreign:
        return given if given and given.startswith("iso2022") else "utf-8"
    if given:
        return given
    if not (guess := _guess(foreign)):
        cause = "the file is not UTF-8, and its encoding cannot be told"
        fix = "Save it as UTF-8, or name its encoding, as in data.encoding=cp1251."
        raise refuse("text-encoding", path, cause, fix)
    if warn:
        word = next((word for word in foreign.decode(guess, "replace").split() if not word.isascii()), "")
        cause = f"the file is not UTF-8; it is read as {guess}, a guess that gives text like {word[-40:]!r}"
        fix = "If that is wrong, save the file as UTF-8 or name its encoding, as in data.encoding=cp1251."
        warn(warning("text-encoding", path, cause, fix))
    return guess


def wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32, if a file that starts with `head` is in one of them."""
    # A BOM is taken at its word: after one damaged character chardet may guess the other byte order.
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    guess = _guess(head * 5 if len(head) < 16 else head) if b"\0" in head else None  # It wants 5 characters.
    return guess if guess and guess.startswith("utf") else None


def is_damaged(text: str) -> bool:
    """Whether text holds bytes that could not be decoded, half a surrogate pair, or NUL."""
    return "\0" in text if text.isascii() else _DAMAGE.search(text) is not None


def damaged_line(where: str) -> Problem:
    cause = "this line is damaged, or is in another encoding than the rest of the file"
    fix = "Retype the line and save the file as UTF-8. If data.encoding is set, check that it is right."
    return Problem("text-encoding", where, cause, fix)


def check_size(path: Path, limit_bytes: int) -> None:
    if (size := file_size(path)) > limit_bytes:
        cause = f"the file holds {show_bytes(size)}, and the limit is {show_bytes(limit_bytes)}"
        raise refuse("file-too-large", path, cause, "Check that this is the file you meant.")


def file_size(path: Path) -> int:
    """The size of an ordinary file. Anything else is refused, as reading a pipe could wait for ever."""
    with reading(path):
        status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or a device"
        raise refuse("file-unreadable", path, f"this is {kind}, not a file", "Give the path of a file.")
    return status.st_size


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the system's complaints about a user's file into a refusal."""
    try:
        yield
    except OSError as error:
        raise inaccessible(path, error) from error


def inaccessible(path: str | Path, error: OSError) -> SurefitError:
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return refuse("data-path-missing", path, "there is no such file", "Check the path.")
    fix = "Check its permissions and its disk, and close any program that has it open."
    return refuse("file-unreadable", path, f"the file cannot be read: {error.strerror or error}", fix)


def _codec_name(encoding: str) -> str:
    try:
        b"a".decode(encoding, _MARK_DAMAGE)  # Also refuses codecs that are not for text, such as zlib.
        return codecs.lookup(encoding).name.removesuffix("-sig")
    except (LookupError, ValueError):
        cause = f"{encoding!r} is not the name of an encoding"
        fix = "Use a name such as utf-8, cp1252, cp1251, cp1256, shift_jis or gb18030."
        raise refuse("text-encoding", "data.encoding", cause, fix) from None


def _guess(sample: bytes) -> str | None:
    import chardet  # Slow to import, and most runs read only UTF-8.

    ranking = chardet.detect_all(
        sample, True, include_encodings=_ENCODINGS.split(), compat_names=False, no_match_encoding=None
    )
    # Near ties go to Windows' code pages. A few accents fit any of them, so then the Western one has a lead.
    lead: dict[str | None, float] = {f"cp{number}": 0.001 for number in range(1250, 1258)}
    lead["cp1252"] += 0.028 / max(sum(byte > 127 for byte in sample[:_HEAD]), 1)
    name = max(ranking, key=lambda each: each["confidence"] + lead.get(each["encoding"], 0))["encoding"]
    return name and _USUAL_CODECS.get(name, name)


def _open_lines(path: Path, encoding: str, warn: Warn | None) -> TextIO:
    """Only LF ends a line, unless most end in a lone CR: a stray one would misalign two parallel files."""
    with ExitStack() as on_failure:
        file = on_failure.enter_context(path.open(encoding=encoding, errors=_MARK_DAMAGE, newline="\n"))
        head = file.read(LONGEST_LINE)
        feeds = head.count("\n")
        returns = re.sub(r"\r(?:\r?\n|\r\r\n)", "", head).count("\r") if "\r" in head else 0
        if returns > feeds:
            return path.open(encoding=encoding, errors=_MARK_DAMAGE)
        if warn and returns > max(2, feeds / 10):
            cause = f"its lines end in LF, so the {returns:,} lone carriage returns in it are read as spaces"
            warn(
                warning(
                    "text-line-ends", path, cause, "If they end lines, save it with one kind of line end."
                )
            )
        file.seek(0)
        on_failure.pop_all()
        return file


def _refuse_binary(path: Path, head: bytes) -> None:
    controls = len(_CONTROL.findall(head.decode("latin-1")))
    if controls > 2 + len(head) / 50 or head.count(0) > len(head) / 2:
        raise refuse("not-text", path, "this is not a text file", "Check that this is the file you meant.")


def _foreign_lines(path: Path, letters_per_line: float) -> bytes:
    """Some lines that are not UTF-8, or none if the file is UTF-8, even with a damaged line here and there.

    Text in a code page is almost never valid UTF-8 by chance, so it is UTF-8 if it has so many valid
    non-ASCII letters for each invalid line.
    """
    foreign = bytearray()
    valid = invalid = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK) + file.readline(_BLOCK):
            if block.isascii():
                continue
            try:
                valid += len(block) - len(block.decode("utf-8"))
                continue
            except UnicodeDecodeError:
                pass
            for line in block.splitlines(keepends=True):
                text = line.decode("utf-8", _MARK_DAMAGE)
                flaws = text.count("\udcff")
                letters = len(text) - len(text.encode("ascii", "ignore")) - flaws
                if letters >= 4 * flaws:
                    valid += letters
                else:
                    invalid += 1
                    if len(foreign) < _SAMPLE:
                        foreign += line
    return b"" if valid >= letters_per_line * invalid else bytes(foreign)


def _refuse_damage(path: Path, file: TextIO) -> None:
    line = 1
    while block := file.read(_BLOCK):
        if flaw := _DAMAGE.search(block):
            file.close()
            line += block.count("\n", 0, flaw.start())
            raise SurefitError(damaged_line(f"{path}:{line}"))
        line += block.count("\n")
    file.seek(0)
