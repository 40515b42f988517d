"""A manifest, or a folder with train.* and valid.* manifests, or with a metadata.csv as in LJSpeech."""

from pathlib import Path

from surefit.core.problems import refuse
from surefit.data.files import entries, names
from surefit.data.speech.listing import Listing, Query, Splits, ambiguous, choose_by_name
from surefit.data.speech.manifest import manifest
from surefit.data.table import TABLE_SUFFIXES
from surefit.media.audio import AUDIO_SUFFIXES


def splits(source: Path, query: Query) -> Splits:
    if not source.is_dir():
        if source.suffix.lower() in AUDIO_SUFFIXES:
            fix = "Give a table with the columns path and transcript."
            raise refuse("not-text", source, "this is one recording, not a list of clips", fix)
        return {"any": manifest(source, query)}
    tables = entries(source, TABLE_SUFFIXES)
    recordings = {name.rpartition(".")[0] for name in names(source, tuple(AUDIO_SUFFIXES))}
    tables = [table for table in tables if table.stem not in recordings and table.is_file()]
    named = choose_by_name(tables, lambda table: table.stem)
    whole = [table for table in tables if table.stem.lower() in ("metadata", "manifest", "transcripts")]
    if "train" in named or (named and not whole):
        return {split: _one_of(source, group, query) for split, group in named.items()}
    # A .txt or .json by any other name is more likely a licence or some settings.
    candidates = whole or [table for table in tables if table.suffix.lower() not in (".txt", ".json")]
    return {"any": _one_of(source, candidates, query)} if candidates else {}


def _one_of(folder: Path, tables: list[Path], query: Query) -> Listing:
    return manifest(tables[0], query) if len(tables) == 1 else ambiguous(folder, tables)
