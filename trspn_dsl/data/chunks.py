"""Cutting a large source into runs of rows, each of which one worker can read."""

import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from ..errors import DataError
from ..syntax.wording import listed_safely
from .reading import PARQUET, frame_table, open_table, parquet_table, reading
from .table import Table, text_column

CHUNK_ROWS = 1 << 20


@dataclass(frozen=True)
class ParquetRows:
    """`keys` are the columns that folders such as site=A stand for."""

    path: Path
    rows: range
    keys: tuple[tuple[str, str], ...]


def parquet_chunks(root: Path) -> tuple[list[ParquetRows], list[str]]:
    """The chunks of a file, or of the Parquet files under a folder; and the other files there."""
    if not root.exists():
        raise DataError(f"cannot read {root}: there is no such file or folder")
    found = (
        [path.relative_to(root) for path in root.rglob("*") if not path.is_dir()]
        if root.is_dir()
        else [Path()]
    )
    # Writers mark their own notes, such as _SUCCESS and .part-0.crc, by the first character.
    found = sorted((name for name in found if not any(part[0] in "._" for part in name.parts)), key=_natural)
    names = [name for name in found if (root / name).suffix.lower() in PARQUET]
    if not names:
        raise DataError(f"the folder {root} holds no .parquet file")
    chunks = []
    for name in names:
        keys = tuple(
            (unquote(key), unquote(value))
            for key, _, value in (p.partition("=") for p in name.parts[:-1])
            if value
        )
        chunks += [ParquetRows(root / name, rows, keys) for rows in _runs(root / name)]
    return chunks, sorted(map(str, set(found).difference(names)))


def warn_of_unread(root: Path, names: Collection[str]) -> None:
    if names:
        warnings.warn(
            f"only the .parquet files in {root} are read, and not {listed_safely(names, 3)}", stacklevel=2
        )


def _natural(name: Path) -> list[Any]:
    """Part 2 comes before part 10, which matters where rows count in order."""
    return [int(piece) if i % 2 else piece for i, piece in enumerate(re.split(r"(\d+)", str(name)))]


def _runs(path: Path) -> list[range]:
    """Whole row groups where they are small enough, since reading can start only at a group."""
    with reading(path):
        metadata = pyarrow.parquet.read_metadata(path)
    runs, start, stop = [], 0, 0
    for group in range(metadata.num_row_groups):
        size = metadata.row_group(group).num_rows
        if stop > start and stop + size - start > CHUNK_ROWS:
            runs.append(range(start, stop))
            start = stop
        stop += size
        while stop - start > 2 * CHUNK_ROWS:
            runs.append(range(start, start := start + 2 * CHUNK_ROWS))
    return runs + [range(start, stop)] * (stop > start)


def open_chunk(chunk: Any, number: int, wanted: Collection[str]) -> Table:
    """`chunk` is a `ParquetRows`, a partition of a Dask DataFrame, or the path of a table."""
    if isinstance(chunk, ParquetRows):
        with reading(chunk.path):
            return _with_keys(parquet_table(chunk.path, chunk.rows), chunk.keys)
    if isinstance(chunk, Path):
        return open_table(chunk, wanted)
    frame = chunk if isinstance(chunk, pd.DataFrame) else chunk.compute()
    return replace(frame_table(frame, f"partition {number} of the DataFrame"), form="partition")


def _with_keys(table: Table, keys: tuple[tuple[str, str], ...]) -> Table:
    added = [
        (key, "" if value == "__HIVE_DEFAULT_PARTITION__" else value)
        for key, value in keys
        if key not in table.names
    ]

    def column(i: int) -> pd.Series:
        own = len(table.names)
        return table.column(i) if i < own else text_column(pa.repeat(added[i - own][1], table.rows))

    return replace(table, names=[*table.names, *(key for key, _ in added)], column=column)
