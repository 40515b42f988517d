"""Text corpora: one sentence a line, in a file for each language, a table or a translation memory."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from surefit.core.problems import Problem, SurefitError, bounded, collecting, refuse
from surefit.core.reporter import Reporter
from surefit.core.units import counted
from surefit.data.text.corpus import Part, Query, TextCorpus
from surefit.data.text.files import (
    SPLIT_NAMES,
    Source,
    direction_files,
    language_file,
    memories_in,
    names_both,
    settled,
    shown,
)
from surefit.data.text.formats import FORMATS
from surefit.data.text.languages import Direction, Language
from surefit.data.text.lines import read_lines

__all__ = ["Part", "TextCorpus", "read_monolingual", "read_parallel", "validation_source"]

_LACKING = ("data-path-missing", "language-tag-wrong", "table-columns", "empty-dataset")
Key = TypeVar("Key")


def read_monolingual(
    source: Source, split: str, languages: Sequence[Language], encoding: str | None, reporter: Reporter
) -> TextCorpus:
    source = settled(source)

    def part(language: Language) -> Part:
        lines = read_lines(language_file(source, split, language, languages), encoding, reporter)
        return Part(Direction(language, language), lines, lines)

    return _corpus(source, languages, part)


def read_parallel(
    source: Source,
    split: str,
    directions: Sequence[Direction],
    encoding: str | None,
    reporter: Reporter,
    is_mixed: bool = False,
) -> TextCorpus:
    """A corpus that `is_mixed` with others need have only some of the directions."""
    source = settled(source)

    def read(source: Source, wanted: Sequence[Direction]) -> TextCorpus:
        query = Query(split, wanted, encoding, reporter)
        return _corpus(
            source, wanted, next(reader for format in FORMATS if (reader := format(source, query)))
        )

    def read_some(source: Source) -> list[Part]:
        try:
            return list(read(source, directions).parts)
        except SurefitError as error:
            if any(problem.id not in _LACKING for problem in error.problems):
                raise
            parts: list[Part] = []
            for direction in (each for each in directions if names_both(source, each)):
                with collecting([]):
                    parts += read(source, [direction]).parts
            if len(parts) == len(directions):  # Then nothing in it says which it has.
                raise
            lacking.extend(error.problems if not parts else ())
            return parts

    lacking: list[Problem] = []
    files = memories_in(source, split)
    if not files and not (is_mixed and directions[1:]):
        return read(source, directions)
    sources: list[Source] = [[path] for path in files] or [source]
    if not (parts := [part for each in sources for part in read_some(each)]):
        raise SurefitError(*bounded(lacking))
    if files:
        used = len({part.source.path for part in parts})
        reporter.note(f"{shown(source)}: {used:,} of its {counted(len(files), 'file')} have these languages")
    if len(own := dict.fromkeys(str(part.direction) for part in parts)) < len(directions):
        reporter.note(f"{shown(source)} has only {', '.join(own)}")
    return TextCorpus(shown(source), parts)


def validation_source(source: Source, languages: Sequence[Language | Direction]) -> Path | None:
    """The validation files beside the training files, like `data/dev` for `data/train`, if all are there."""
    source = settled(source)
    if isinstance(source, list):
        return None

    def files(at: Path, split: str) -> set[Path]:
        directions = [each for each in languages if isinstance(each, Direction)]
        singles = [each for each in languages if isinstance(each, Language)]
        paths = {path for each in directions for path in direction_files(at, split, each, directions)}
        return paths | {language_file(at, split, each, singles) for each in singles}

    renamed = [source.parent / source.name.replace("train", name) for name in SPLIT_NAMES["valid"]]
    for candidate in (source, *renamed):
        with collecting([]):
            if files(candidate, "valid").isdisjoint(files(source, "train")):
                return candidate
    return None


def _corpus(source: Source, keys: Sequence[Key], read: Callable[[Key], Part]) -> TextCorpus:
    problems: list[Problem] = []
    parts = []
    for key in keys:
        with collecting(problems):
            parts.append(part := read(key))
            if not len(part):
                fix = "Check that this is the file you meant."
                raise refuse("empty-dataset", part.source.path, "the file has no text", fix)
    if problems:
        raise SurefitError(*problems)
    return TextCorpus(shown(source), parts)
