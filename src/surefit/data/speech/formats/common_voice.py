"""Mozilla Common Voice, and the CoVoST tables that add translations to it."""

import re
from pathlib import Path

from surefit.core.problems import refuse
from surefit.data.files import entries
from surefit.data.speech.listing import Query, Splits, ambiguous
from surefit.data.speech.manifest import COVOST, manifest

_SPLITS = {"train": "train", "dev": "valid", "test": "test"}


def splits(source: Path, query: Query) -> Splits:
    folder = source if source.is_dir() else source.parent
    if not (folder / "clips").is_dir():
        return {}
    if source != folder:
        dev = source.with_name(source.name.replace("train.tsv", "dev.tsv"))
        if dev == source or not dev.is_file():
            return {}
        return {
            "any": manifest(source, query),
            "train": manifest(source, query),
            "valid": manifest(dev, query),
        }
    covost = [found for entry in entries(folder, (".tsv",)) if (found := COVOST.fullmatch(entry.name))]
    has_own_splits = (folder / "train.tsv").is_file() and (folder / "validated.tsv").is_file()
    if covost and ("translation" in query.need or not has_own_splits):
        return _covost(folder, covost, query)
    if not (folder / "validated.tsv").is_file():
        return {}
    if not has_own_splits:
        return {"any": manifest(folder / "validated.tsv", query)}
    tables = {split: folder / f"{name}.tsv" for name, split in _SPLITS.items()}
    return {split: manifest(table, query) for split, table in tables.items() if table.is_file()}


def _covost(folder: Path, tables: list[re.Match[str]], query: Query) -> Splits:
    asked = "-".join(query.langs).lower()
    chosen = [table for table in tables if asked in ("", table[2].lower(), f"{table[1]}-{table[2]}".lower())]
    chosen = chosen or [table for table in tables if asked == table[1].lower()]
    if not chosen:
        pairs = ", ".join(sorted({f"{table[1]}-{table[2]}" for table in tables}))
        cause = f"there is no CoVoST table for {asked}"
        raise refuse("language-tag-wrong", folder, cause, f"Give --langs one of: {pairs}.")
    groups = {split: [folder / t[0] for t in chosen if t[3] == name] for name, split in _SPLITS.items()}
    return {
        split: manifest(group[0], query) if len(group) == 1 else ambiguous(folder, group)
        for split, group in groups.items()
        if group
    }
