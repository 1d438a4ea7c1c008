"""Opening whatever was given as data."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ..errors import DataError
from .sources import Lines
from .table import Table

PARQUET = (".parquet", ".pq", ".parq")


def open_table(data: Any, wanted: Collection[str] = ()) -> Table:
    """`wanted` are the columns that the caller looks for, by which a header is told from a title."""
    if isinstance(data, pd.DataFrame):
        return frame_table(data)
    if isinstance(data, str | os.PathLike):
        with reading(data):
            return _open_file(Path(data), wanted)
    try:
        if hasattr(data, "__arrow_c_stream__") and not isinstance(data, pd.Series):
            return frame_table(pa.table(data).to_pandas(types_mapper=_exact_type))
        if isinstance(data, Mapping | pd.Series) or (isinstance(data, list) and isinstance(data[0], Mapping)):
            return frame_table(pd.DataFrame(data))  # type: ignore[arg-type]
    except (ValueError, TypeError, IndexError) as error:
        raise DataError(f"cannot make a table of this {type(data).__name__}: {error}") from None
    raise DataError(f"data must be a DataFrame, a path or the result of encode, not {type(data).__name__}")


@contextmanager
def reading(path: Any) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, pa.ArrowException) as error:
        raise DataError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def _open_file(path: Path, wanted: Collection[str]) -> Table:
    suffix = path.suffix.lower()
    if suffix in PARQUET:
        return parquet_table(path)
    if suffix in (".xlsx", ".xlsm"):
        from .sheets import read_sheet

        return read_sheet(path, wanted)
    from .delimited import read_delimited

    return read_delimited(path, wanted)


def frame_table(frame: pd.DataFrame, name: str = "the DataFrame") -> Table:
    """Named levels of the index count as columns."""
    index = frame.index
    levels = [i for i, level in enumerate(index.names) if level is not None and level not in frame.columns]
    names = [*frame.columns, *(index.names[i] for i in levels)]
    if isinstance(index, pd.DatetimeIndex) and index.name is None and "date" not in names:
        levels, names = [0], [*names, "date"]
    width, distinct = frame.shape[1], frame.columns.is_unique and frame.columns.nlevels == 1

    @cache
    def column(i: int) -> pd.Series:
        if i >= width:
            return pd.Series(index.get_level_values(levels[i - width]))
        return frame[names[i]] if distinct else frame.iloc[:, i]

    return Table(name, "frame", list(map(str, names)), column, len(frame), Lines((f"{name}, position ",)))


def parquet_table(path: Path, rows: range | None = None) -> Table:
    """A whole file, or a run of its rows. A column is read when it is asked for."""
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        metadata, schema = file.metadata, file.schema_arrow
    # pandas stores a nameless index under such a name.
    schema = pa.schema(field for field in schema if not field.name.startswith("__index_level_"))
    wanted = range(metadata.num_rows) if rows is None else rows
    starts = [0, *accumulate(metadata.row_group(i).num_rows for i in range(metadata.num_row_groups))]
    groups = range(bisect_right(starts, wanted.start) - 1, bisect_left(starts, wanted.stop))

    def column(i: int) -> pd.Series:
        pieces, at = [], starts[groups.start]
        with (
            reading(path),
            ParquetFile(path, metadata=metadata, buffer_size=1 << 20, pre_buffer=False) as file,
        ):
            for batch in (
                file.iter_batches(1 << 20, groups, [schema.names[i]], use_threads=False) if wanted else ()
            ):
                if at + len(batch) > wanted.start:
                    pieces.append(batch.column(0)[max(wanted.start - at, 0) : wanted.stop - at])
                if (at := at + len(batch)) >= wanted.stop:
                    break
            return pa.chunked_array(pieces, schema.types[i]).to_pandas(types_mapper=_exact_type)

    lines = Lines((f"{path}, row ",), first=1 + wanted.start)
    return Table(str(path), "parquet", schema.names, cache(column), len(wanted), lines)


def _exact_type(kind: pa.DataType) -> pd.ArrowDtype | None:
    """Left to itself, pandas turns integers with blanks into floats, which would merge long ids."""
    return pd.ArrowDtype(kind) if pa.types.is_integer(kind) or pa.types.is_string(kind) else None
