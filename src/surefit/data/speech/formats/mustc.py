"""MuST-C: SOURCE-TARGET/data/SPLIT/, with whole talks in wav/, and their segments and texts in txt/."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

import yaml

from surefit.core.problems import Problem, refuse
from surefit.core.textfile import Warn, damaged_line, file_lines, is_damaged
from surefit.data.files import entries, subfolders
from surefit.data.speech.listing import Listing, Query, Row, Splits, empty_text
from surefit.data.speech.times import bad_times, parse_seconds

_SPLITS = {"train": ("train",), "valid": ("dev", "valid"), "test": ("tst-COMMON", "test")}
_LANGUAGE = re.compile(r"[a-z]{2,3}")
_LONGEST_ENTRY = 2000
# A YAML parser is slow on the largest lists, so it gets only the entries that are not this plain.
_FIELD = r"\w++: [\w./+-]++"
_PLAIN_ENTRY = re.compile(rf"- \{{(?:{_FIELD},\s+)*{_FIELD}\}}|- {_FIELD}(?:\n  {_FIELD})*")
_PUNCTUATION = str.maketrans("{}:,", "    ")
_PLAIN_SECONDS = re.compile(r"\d{1,9}(\.\d*)?")
_EXAMPLE = "- {duration: 2.4, offset: 11.05, wav: ted_7.wav}"


def splits(source: Path, query: Query) -> Splits:
    if source.suffix == ".yaml" and source.parent.name == "txt":
        return {"any": _listing(source, query)}
    if segments := _segment_list(source):
        return {"any": _listing(segments, query)}
    for data in (source / "data", source):
        lists = {folder.name: found for folder in subfolders(data) if (found := _segment_list(folder))}
        named = {split: [lists[name] for name in names if name in lists] for split, names in _SPLITS.items()}
        if any(named.values()):
            return {split: _listing(found[0], query) for split, found in named.items() if found}
    return {}


def _segment_list(folder: Path) -> Path | None:
    lists = entries(folder / "txt", (".yaml",))
    return next((path for path in lists if path.stem == folder.name), lists[0] if len(lists) == 1 else None)


def _listing(segments: Path, query: Query) -> Listing:
    present = {
        path.suffix[1:]: path
        for path in entries(segments.parent, ("",))
        if path.stem == segments.stem and _LANGUAGE.fullmatch(path.suffix[1:])
    }
    langs = _languages(segments, list(present), query)
    texts = dict(
        zip(("transcript", "translation"), (segments.with_suffix(f".{code}") for code in langs), strict=False)
    )
    if "translation" not in query.need:
        texts.pop("translation", None)
    texts = {column: path for column, path in texts.items() if column in query.need or path.is_file()}

    def rows(warn: Warn) -> Iterator[Row]:
        if not set(query.need) & {"transcript", "translation"} <= texts.keys():
            cause = f"the languages are not clear from the text files (found: {', '.join(present) or 'none'})"
            raise refuse("language-tag-wrong", segments.parent, cause, "Name them, as in --langs en-de.")
        return _rows(segments, texts, query, warn)

    return Listing(segments, [segments, *texts.values()], rows, version=list(texts), langs=langs)


def _languages(segments: Path, present: list[str], query: Query) -> tuple[str, ...]:
    """The speech's language and then the translation's: by the folder's name, or else by the settings."""
    parents = [parent.name for parent in segments.absolute().parents[2:4]]
    for name in (*parents, "-".join(query.langs)):
        codes = name.split("-")
        if len(codes) == 2 and all(map(_LANGUAGE.fullmatch, codes)) and set(codes) & set(present):
            return tuple(codes)
    spoken = query.langs[0] if query.langs else "en"
    if spoken in present:
        others = [code for code in present if code != spoken]
        return (spoken, *others) if len(others) == 1 else (spoken,)
    return tuple(present) if len(present) == 1 else ()


def _rows(segments: Path, texts: dict[str, Path], query: Query, warn: Warn) -> Iterator[Row]:
    counts = dict.fromkeys((segments, *texts.values()), 0)
    columns = [_lines(path, query, warn) for path in texts.values()]
    for number, (entry, *lines) in enumerate(zip_longest(_entries(segments, query, warn), *columns), 1):
        # Blank lines after the last entry are only the end of a file.
        for path, item in zip(counts, (entry, *lines), strict=True):
            if item or (entry and item is not None):
                counts[path] = number
        if entry is None or None in lines:
            continue
        row = _row(segments, *entry)
        cells: list[Any] = lines
        for (column, path), text in zip(texts.items(), cells, strict=True):
            if is_damaged(text):
                row = row._replace(problem=damaged_line(f"{path}:{number}"))
            elif text:
                row = row._replace(**{column: text})
            elif column in query.need:
                row = row._replace(problem=empty_text(f"{path}:{number}", column))
        yield row
    if len(set(counts.values())) > 1:
        found = ", ".join(f"{count:,} in {path.name}" for path, count in counts.items())
        raise refuse(
            "parallel-length-mismatch",
            segments,
            f"the counts of segments and lines differ: {found}",
            "Entry N of the list goes with line N of each text file. Restore what is missing, "
            "or unpack the corpus again.",
        )


def _lines(path: Path, query: Query, warn: Warn) -> Iterator[str]:
    return (line.strip() for _, line in file_lines(path, query.encoding, warn=warn, allow_damage=True))


def _entries(path: Path, query: Query, warn: Warn) -> Iterator[tuple[int, str]]:
    """Each item of the list, as its first line's number and its text."""
    first, entry, indent = 0, "", None
    for number, line in file_lines(path, query.encoding, warn=warn):
        bare = line.strip()
        if not bare or bare.startswith(("#", "%", "---", "...")):
            continue
        depth = len(line) - len(line.lstrip())
        if bare.startswith("-") and indent in (None, depth):
            if entry:
                yield first, entry
            first, entry, indent = number, bare, depth
        elif entry and len(entry) <= _LONGEST_ENTRY:
            entry += "\n" + line[min(depth, indent or 0) :].rstrip()
        else:
            cause = "this is not a list of segments"
            raise refuse("table-row-malformed", f"{path}:{number}", cause, f"Write each like `{_EXAMPLE}`.")
    if entry:
        yield first, entry


def _row(path: Path, line: int, entry: str) -> Row:
    fields = _fields(entry)
    if lacking := [key for key in ("wav", "offset", "duration") if not fields.get(key)]:
        cause = f"the segment has no {lacking[0]}" if fields else "this entry cannot be read"
        problem = Problem("table-row-malformed", f"{path}:{line}", cause, f"Write it like `{_EXAMPLE}`.")
        return Row(path, line, problem=problem)
    audio = f"../wav/{fields['wav']}"
    try:
        offset, duration = _seconds(fields["offset"]), _seconds(fields["duration"])
        if duration == 0:
            raise ValueError(duration)
    except ValueError:
        cause = (
            f"offset {fields['offset'][:40]} and duration {fields['duration'][:40]} are not a span of time"
        )
        return Row(path, line, audio, problem=bad_times(f"{path}:{line}", cause))
    return Row(path, line, audio, speaker=fields.get("speaker_id", ""), offset=offset, duration=duration)


def _seconds(text: str) -> float:
    return float(text) if _PLAIN_SECONDS.fullmatch(text) else parse_seconds(text)


def _fields(entry: str) -> dict[str, str]:
    if len(entry) > _LONGEST_ENTRY:
        return {}
    if _PLAIN_ENTRY.fullmatch(entry):
        words = entry.translate(_PUNCTUATION).split()
        return dict(zip(words[1::2], words[2::2], strict=True))
    try:
        # The base loader makes only strings, lists and dictionaries.
        [fields] = yaml.load(entry, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        return {key: value for key, value in fields.items() if isinstance(value, str)}
    except (yaml.YAMLError, RecursionError, AttributeError, ValueError):
        return {}
