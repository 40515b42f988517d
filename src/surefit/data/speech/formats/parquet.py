"""Parquet, as data sets are saved on the hub: one file, or a folder of shards named after their splits."""

import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from surefit.core.cache import cache_key, cache_root, file_stamp
from surefit.core.extras import require_extra
from surefit.core.files import write_atomically
from surefit.core.problems import SurefitError, first_line, refuse
from surefit.core.textfile import Warn
from surefit.data.files import entries, names
from surefit.data.speech.listing import Listing, Query, Row, Splits, choose_by_name
from surefit.data.speech.manifest import columns, row_of
from surefit.data.table.columns import match, missing, no_header

_ROWS_AT_ONCE = 32
_TIMES = ("start", "end", "duration")


def splits(source: Path, query: Query) -> Splits:
    if not source.is_dir():
        return {"any": _listing(source, [source], query)} if source.suffix.lower() == ".parquet" else {}
    files = [] if names(source, (".csv", ".tsv", ".jsonl", ".xlsx")) else entries(source, (".parquet",))
    named = choose_by_name(files, lambda file: re.sub(r"-\d+-of-\d+.*", "", file.stem))
    found = {split: _listing(group[0], group, query) for split, group in named.items()}
    return found or ({"any": _listing(source, files, query)} if files else {})


def _listing(name: Path, files: Sequence[Path], query: Query) -> Listing:
    """The audio is copied into the cache once, as a row group must be read whole to reach one clip."""
    folder = cache_root() / "parquet" / cache_key([str(file.absolute()) for file in files])
    mark = folder / "mark"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError), mark.open("x", encoding="utf-8") as new:
            new.write(uuid.uuid4().hex)
        # A new mark shows that the clips were deleted. Stamps stand for the files, which are large.
        version = [file_stamp(mark), *map(file_stamp, files)]
    except OSError as error:
        raise _no_room(error) from error

    def rows(warn: Warn) -> Iterator[Row]:
        require_extra("parquet", name, "reading Parquet")
        for number, file in enumerate(files):
            yield from _rows(file, query, folder / str(number))

    return Listing(name, [], rows, version, keys=("data.columns",))


def _rows(file: Path, query: Query, clips: Path) -> Iterator[Row]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(file) as table:
            headers, wanted = table.schema_arrow.names, columns(query.need, query.columns)
            inside = [each.name for each in table.schema_arrow if _holds_audio(each.type)]
            if inside:  # Any times are then those of the recording that the clip was cut from.
                wanted = [each for each in wanted if each.only or not each.name.startswith(_TIMES)]
                wanted = [
                    each if each.name != "path" or each.only else replace(each, only=inside[0])
                    for each in wanted
                ]
            if missing(places := match(headers, wanted), wanted):
                raise no_header(file, [headers], wanted)
            used = {name: headers[place] for name, place in places.items()}
            batches = table.iter_batches(_ROWS_AT_ONCE, columns=list(used.values()))
            for line, values in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
                cells = {
                    name: "" if values[header] is None else values[header] for name, header in used.items()
                }
                cells["path"] = _audio_path(cells["path"], clips / f"row-{line}")
                yield row_of(file, line, {name: str(value).strip() for name, value in cells.items()})
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        cause = f"this is not a Parquet file, or it is damaged: {first_line(error)}"
        raise refuse(
            "file-unreadable", file, cause, "Download it again; with git, run `git lfs pull`."
        ) from error


def _holds_audio(kind: Any) -> bool:
    from pyarrow import types

    kinds = [each.type for each in kind if each.name == "bytes"] if types.is_struct(kind) else [kind]
    return any(types.is_binary(each) or types.is_large_binary(each) for each in kinds)


def _audio_path(cell: Any, target: Path) -> str:
    content = cell.get("bytes") if isinstance(cell, dict) else cell
    if not isinstance(content, bytes):
        return cell.get("path") or "" if isinstance(cell, dict) else str(cell)
    try:
        target.parent.mkdir(exist_ok=True)
        if not target.is_file() or target.read_bytes() != content:  # A run may be reading it.
            write_atomically(target, content, durable=False)
    except OSError as error:
        raise _no_room(error) from error
    return str(target)


def _no_room(error: OSError) -> SurefitError:
    cause = f"the audio inside Parquet files cannot be copied here: {first_line(error)}"
    return refuse("cache-unwritable", cache_root(), cause, "Set SUREFIT_CACHE to a folder with room for it.")
