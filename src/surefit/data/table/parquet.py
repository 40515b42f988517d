"""The text columns of a Parquet file, a few rows at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from surefit.core.extras import require_extra
from surefit.core.problems import first_line, refuse
from surefit.core.textfile import LONGEST_LINE
from surefit.data.table.columns import Column, Shape, TableRow, match, missing, no_header

_ROWS_AT_ONCE = 256


def read_parquet(path: Path, columns: Sequence[Column]) -> Iterator[TableRow]:
    """A struct's fields count as columns, as in the hub's `translation: {en, de}`. Rows count from 1."""
    require_extra("parquet", path, "reading Parquet")
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            names = file.schema_arrow.empty_table().flatten().column_names
            headers = [name.rpartition(".")[2] for name in names]
            if missing(places := match(headers, columns), columns):
                raise no_header(path, [headers], columns)
            wanted, number = [names[place] for place in places.values()], 0
            shape = Shape(path, {name: place for place, name in enumerate(places)}, len(places))
            for batch in file.iter_batches(_ROWS_AT_ONCE, columns=wanted, use_threads=False):
                table = pyarrow.Table.from_batches([batch]).flatten()
                for cells in zip(*(table[name].cast("string").to_pylist() for name in wanted), strict=True):
                    number += 1
                    if max(len(cell or "") for cell in cells) > LONGEST_LINE:
                        cause = f"a cell is longer than the limit of {LONGEST_LINE:,} characters"
                        raise refuse("file-too-large", f"{path}:{number}", cause, "Give each sentence a row.")
                    yield number, shape.pick(number, [(cell or "").strip() for cell in cells])
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        cause = f"it cannot be read as a Parquet table of text: {first_line(error)}"
        raise refuse("file-unreadable", path, cause, "Download or export it again.") from error
