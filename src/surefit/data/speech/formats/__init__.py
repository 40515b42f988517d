"""The ways in which speech corpora are laid out on disk.

A format is a function that takes a path and a `Query`, and returns the splits that it finds there, or none
if the path is not of its kind. To add one, write its file and list it in `FORMATS`.
"""

from collections.abc import Callable
from pathlib import Path

from surefit.core.problems import SurefitError, refuse
from surefit.core.textfile import reading
from surefit.data.files import names, no_such_path, subfolders
from surefit.data.speech.formats import (
    annotations,
    common_voice,
    kaldi,
    librispeech,
    mustc,
    pairs,
    parquet,
    tables,
)
from surefit.data.speech.listing import Listing, Query, Splits, ambiguous, choose_by_name

FORMATS: list[Callable[[Path, Query], Splits]] = [
    common_voice.splits,
    kaldi.splits,
    librispeech.splits,
    mustc.splits,
    annotations.splits,
    parquet.splits,
    tables.splits,
    pairs.splits,
]
"""The first that recognises a path reads it."""

_DEEPEST_WRAPPING = 2
_MOST_SUBFOLDERS = 300
_STAND_INS = {"train": ("train",), "valid": ("valid", "test"), "test": ("test", "valid")}


def find_splits(source: Path, query: Query) -> Splits:
    with reading(source):
        if not source.exists():
            raise no_such_path(source)
        if splits := _search(source, query, _DEEPEST_WRAPPING):
            return splits
    raise _unknown(source)


def choose_split(source: Path, splits: Splits, split: str) -> Listing:
    for name in ("any", *_STAND_INS[split]):
        if name in splits:
            return splits[name]
    if len(splits) == 1:
        return next(iter(splits.values()))
    found = ", ".join(listing.name.name for listing in splits.values())
    raise refuse("empty-dataset", source, f"there is no {split} split, only {found}", "Give one of those.")


def _search(source: Path, query: Query, depth: int) -> Splits:
    for format in FORMATS:
        if splits := format(source, query):
            return splits
    if depth == 0:
        return {}
    folders = subfolders(source)[:_MOST_SUBFOLDERS]
    inner = {folder: splits for folder in folders if (splits := _search(folder, query, depth - 1))}
    if named := choose_by_name([path for path in inner if "any" in inner[path]], lambda path: path.name):
        return {
            split: inner[group[0]]["any"] if len(group) == 1 else ambiguous(source, group)
            for split, group in named.items()
        }
    # An archive unpacks into a folder of its own, often with one folder in it for each language.
    chosen = [folder for folder in inner if folder.name in (*query.langs, "-".join(query.langs))]
    chosen = chosen or list(inner)
    wholes = [inner[folder].get("any") for folder in chosen]
    if len(chosen) > 1 and all(whole and "data.tier" in whole.keys for whole in wholes):
        # A folder of annotations for each day of recording.
        files = [file for folder in chosen for file in inner[folder]["any"].files]
        return {"any": annotations.listing(source, files, query)}
    if len(chosen) > 1:
        return {"any": ambiguous(source, chosen)}
    return inner[chosen[0]] if chosen else {}


def _unknown(source: Path) -> SurefitError:
    held = ", ".join(names(source, ("",))[:8])
    return refuse(
        "empty-dataset",
        source,
        f"no transcripts were found in this folder, which holds {held or 'nothing'}",
        "Give a table of paths and transcripts, ELAN or Praat files, or a corpus of a kind in docs/data.md.",
    )
