"""LibriSpeech: SUBSET/SPEAKER/CHAPTER/, with the clips and one .trans.txt in each chapter's folder."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from surefit.core.textfile import Warn
from surefit.data.files import entries, subfolders
from surefit.data.speech.listing import Listing, Query, Row, Splits, keyed_lines, split_named

_SUFFIX = ".trans.txt"


def splits(source: Path, query: Query) -> Splits:
    if source.name.endswith(_SUFFIX):
        return {"any": _listing(source, [source], query)}
    if files := _transcripts(source, depth=2):
        return {"any": _listing(source, files, query)}
    subsets: dict[str, dict[Path, list[Path]]] = {}
    for subset in subfolders(source):
        if (split := split_named(subset.name)) and (files := _transcripts(subset, depth=2)):
            subsets.setdefault(split, {})[subset] = files
    return {
        split: _listing(
            source / " + ".join(subset.name for subset in group), list(chain(*group.values())), query
        )
        for split, group in subsets.items()
    }


def _transcripts(folder: Path, depth: int) -> list[Path]:
    """The .trans.txt files in a chapter's folder, or under the numbered folders of a speaker or subset."""
    files = entries(folder, (_SUFFIX,))
    if files or depth == 0:
        return files
    numbered = [inner for inner in subfolders(folder) if inner.name.isdigit()]
    return [file for inner in numbered for file in _transcripts(inner, depth - 1)]


def _listing(name: Path, files: list[Path], query: Query) -> Listing:
    def rows(warn: Warn) -> Iterator[Row]:
        query.require_only_transcripts(name, "LibriSpeech")
        for file in files:
            for line, clip, text, problem in keyed_lines(file, query, warn):
                yield Row(file, line, clip, text, speaker=clip.partition("-")[0], problem=problem)

    return Listing(name, files, rows)
