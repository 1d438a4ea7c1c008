"""Writing tables, by suffix, so that they read back the same."""

import csv
import gzip
import io
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ..errors import Error
from ..files import StrPath, replacing
from .delimited import COMPRESSIONS
from .reading import PARQUET

_DELIMITERS = {"": ",", ".csv": ",", ".txt": ",", ".tsv": "\t", ".tab": "\t"}
_BATCH_ROWS = 1 << 16


def write_table(frame: pd.DataFrame, target: StrPath | TextIO) -> None:
    """Write to a path in the form that its suffix names, or to a stream as CSV."""
    write_parts([frame], target)


def write_parts(frames: Iterable[pd.DataFrame], target: StrPath | TextIO) -> None:
    """As `write_table`, for frames with the same columns, of which only one is held at a time."""
    parts = (frame.reset_index() if any(frame.index.names) else frame for frame in frames)
    if not isinstance(target, str | os.PathLike):
        for block in _delimited(parts, ","):
            target.write(block.decode())
        return
    suffix = Path(target).suffix.lower()
    compression = COMPRESSIONS.get(suffix)
    delimiter = _DELIMITERS.get(Path(Path(target).stem).suffix.lower() if compression else suffix)
    if delimiter is None and suffix not in (*PARQUET, ".xlsx"):
        raise Error(
            f"cannot tell what to write to {target}; end its name with .csv, .tsv, .csv.gz, .parquet or .xlsx"
        )
    with replacing(target) as scratch:
        if delimiter:
            with open(scratch, "wb") as file, _compressing(file, compression) as stream:
                for block in _delimited(parts, delimiter):
                    stream.write(block)
        elif suffix == ".xlsx":
            from .sheets import write_sheet

            write_sheet(parts, scratch)
        else:
            _write_parquet(parts, scratch)


def _compressing(file: BinaryIO, compression: str | None) -> Any:
    if compression == "gzip":  # Arrow's gzip has only its slowest level.
        return gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0)
    return pa.output_stream(file, compression=compression)


def _arrow(part: pd.DataFrame, as_text: bool) -> pa.Table:
    columns = []
    for _, cells in part.items():
        if as_text and cells.dtype.kind in "mM":
            cells = cells.astype(str).where(cells.notna())
        try:
            column = pa.array(cells, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # Cells of mixed types.
            column = pa.array(cells.map(str, na_action="ignore"), from_pandas=True)
        columns.append(column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column)
    return pa.Table.from_arrays(columns, list(map(str, part.columns)))


def _delimited(parts: Iterable[pd.DataFrame], delimiter: str) -> Iterator[bytes]:
    for number, part in enumerate(parts):
        if number == 0:
            header = io.StringIO()
            csv.writer(header, delimiter=delimiter, lineterminator="\n").writerow(part.columns)
            yield header.getvalue().encode()
        for batch in _arrow(part, as_text=True).to_batches(_BATCH_ROWS):
            try:
                yield _lines(batch, delimiter, "none")
            except pa.ArrowInvalid:  # Some cell needs quotes, and Arrow then puts them round all text.
                yield _lines(batch, delimiter, "needed")


def _lines(batch: pa.RecordBatch, delimiter: str, quoting: str) -> bytes:
    sink = pa.BufferOutputStream()
    pa.csv.write_csv(
        batch, sink, pa.csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style=quoting)
    )
    return sink.getvalue().to_pybytes()


def _write_parquet(parts: Iterable[pd.DataFrame], path: Path) -> None:
    import pyarrow.parquet

    with ExitStack() as stack:
        writer = None
        for part in parts:
            table = _arrow(part, as_text=False)
            writer = writer or stack.enter_context(pyarrow.parquet.ParquetWriter(path, table.schema))
            writer.write_table(table.cast(writer.schema))
