"""The one way to write a user's output: never over an edited file, nothing until there is something to write,
and with every failure named."""

import codecs
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, count
from pathlib import Path

from surefit.core.cache import cache_key, cache_root
from surefit.core.files import encoded, rename, tsv_line, writing
from surefit.core.problems import refuse
from surefit.core.written import Report, WrittenFiles, free_name, is_same, kept_as

_LONGEST_STEM = 200


class OutputFolder:
    def __init__(self, path: Path, report: Report, *, shared: bool = False) -> None:
        """A `shared` folder is the user's, not one made for results, so its record is kept in the cache."""
        self.path, self._report = path, report
        self._record = cache_root() / "written" / cache_key(os.path.realpath(path)) if shared else None
        self._written = WrittenFiles(path, self._record)
        self._stems: set[str] = set()

    def stem_for(self, stem: str, suffix: str = "") -> str:
        """With a number if another input had it first, with this suffix. Some file systems ignore case."""
        stem = os.fsencode(stem)[:_LONGEST_STEM].decode(errors="ignore")
        stems = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        free = next(stem for stem in stems if (stem + suffix).casefold() not in self._stems)
        self._stems.add((free + suffix).casefold())
        return free

    def write(self, name: str, text: str) -> Path:
        with self.draft(name) as draft, writing(self.path / name, "this file"):
            draft.write_bytes(encoded(text))
        return self.path / name

    def write_table(self, name: str, header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> Path:
        """With tabs, and the mark by which Excel knows UTF-8. Text stays text there."""
        with self.draft(name) as draft, writing(self.path / name, "this table"), draft.open("wb") as file:
            file.write(codecs.BOM_UTF8)
            file.writelines(map(tsv_line, chain([header], rows)))
        return self.path / name

    @contextmanager
    def draft(self, name: str) -> Iterator[Path]:
        """A path to write to. It takes the name if the block ends well, and else is deleted."""
        target = self._in_its_folder(name)
        draft = target.with_name(f".{target.stem}.{os.getpid()}{target.suffix}")
        try:
            yield draft
            if draft.exists():
                self.adopt(draft, name)
        finally:
            with suppress(OSError):
                draft.unlink()

    @contextmanager
    def stream(self, name: str) -> Iterator[Callable[[str], None]]:
        """A function that appends to a file, which is opened at its first call.

        What is written survives a failure. So does an earlier file of that name: until the block ends well,
        the new one is called NAME.partial.
        """
        growing = f"{name}.partial" if os.path.lexists(self.path / name) else name
        file = None

        def append(text: str) -> None:
            nonlocal file
            with writing(self.path / name, "this file"):
                if file is None:
                    self._keep_if_edited(growing)
                    file = stack.enter_context(self._in_its_folder(growing).open("wb", buffering=0))
                    stack.callback(self._note, growing)
                content = memoryview(encoded(text))
                while content:
                    content = content[file.write(content) :]

        with ExitStack() as stack:
            yield append
            with writing(self.path / name, "this file"):
                stack.close()
        if file and growing != name:
            self.adopt(self.path / growing, name)

    def adopt(self, finished: Path, name: str) -> None:
        with writing(self.path / name, "this file"):
            if not is_same(finished, target := self._in_its_folder(name)):
                self._keep_if_edited(name)
            rename(finished, target)
        self._note(name)

    def _keep_if_edited(self, name: str) -> None:
        path = self.path / name
        # An empty file may be a correction, as of a label, unless we never wrote there.
        has_content = path.is_file() and (path.stat().st_size or name in self._written.stamps)
        if has_content and not self._written.is_unedited(name):
            rename(path, backup := free_name(path))
            self._report(kept_as(path, backup))

    def _in_its_folder(self, name: str) -> Path:
        with writing((self.path / name).parent, "this folder"):
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        return self.path / name

    def _note(self, name: str) -> None:
        with suppress(OSError):  # Without a record, the file is only kept once too often.
            if self._record:
                self._record.parent.mkdir(parents=True, exist_ok=True)
            self._written.add(name)


def check_writable(folder: Path) -> None:
    """Refuse, without making it, a folder that could not be made or written in."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if not os.path.isdir(nearest) or not os.access(nearest, os.W_OK):  # noqa: PTH112
        cause = f"nothing can be written in {nearest}" if os.path.isdir(nearest) else f"{nearest} is a file"  # noqa: PTH112
        raise refuse("out-unusable", folder, cause, "Give --out a folder you can write to.")
