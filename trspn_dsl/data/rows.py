"""A table's rows with every cell understood, still in the table's own order."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import DataError
from .cells import read_amounts
from .headers import Header, match_header
from .numbers import as_text, is_numeric, plain_numbers
from .schema import Options, Schema
from .sources import Lines
from .table import Table, others
from .times import Times, read_times


@dataclass(frozen=True, eq=False)
class Rows:
    """`subjects` holds each row's position among the sorted `ids`. A key that the table lacks has no name."""

    ids: pd.Index
    subjects: np.ndarray
    times: Times | None
    columns: Mapping[str, np.ndarray]
    extras: Mapping[str, np.ndarray]
    lines: Lines
    id_name: str | None
    time_name: str | None


def prepare(table: Table, schema: Schema, options: Options) -> tuple[Table, Header]:
    """The table without its empty rows, and what its columns are."""
    needed = schema.needed
    if options.history:
        roles = ("observed", "action") if table.rows > 1 else ("observed",)
        needed = frozenset(name for name in needed if schema.variables[name].role in roles)
    header = match_header(table, schema.variables.values(), needed, options.id, options.time, options.keep)
    return without_empty_rows(table, header.time if header.id is None else header.id), header


def read_rows(table: Table, schema: Schema, options: Options) -> Rows:
    table, header = prepare(table, schema, options)
    subjects, ids = read_ids(table, header.id)
    times = None if header.time is None else read_times(table, header.time)
    columns = {}
    for name, column in header.variables.items():
        spellings = schema.spellings.get(name)
        columns[name] = (
            spellings.read(table, column)
            if spellings
            else read_amounts(table, column, schema.variables[name])
        )
    extras = {}
    for name, column in header.extras.items():
        codes, values = read_ids(table, column)
        extras[name] = values.to_numpy()[codes]
    id_name, time_name = (None if i is None else table.names[i].strip() for i in (header.id, header.time))
    return Rows(ids, subjects, times, columns, extras, table.lines, id_name, time_name)


def without_empty_rows(table: Table, key: int | None) -> Table:
    """A row with no cell at all says nothing, unless only its place tells which slice a row is."""
    if key is None and table.typed:
        return table
    empty = np.flatnonzero(_empty(table.column(key or 0))) if table.names else np.arange(0)
    for column in range(len(table.names)) if len(empty) else ():
        with suppress(DataError):
            empty = empty[_empty(table.column(column).iloc[empty])]
    if key is None:
        _question_empty_rows(table, empty)
        return table
    return table.take(np.delete(np.arange(table.rows), empty)) if len(empty) else table


def _empty(cells: pd.Series) -> np.ndarray:
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biu":
        return np.zeros(len(cells), bool)
    if cells.dtype.kind in "biufmM" or (
        cells.dtype.kind == "O" and not isinstance(cells.dtype, pd.ArrowDtype)
    ):
        return np.asarray(pd.isna(cells.values))
    return pc.equal(as_text(cells), "").to_numpy()


def _question_empty_rows(table: Table, empty: np.ndarray) -> None:
    marks = table.lines.marks
    if len(table.names) == 1 and marks is not None and len(gaps := np.flatnonzero(np.diff(marks) > 1)):
        raise DataError(
            f"{table.file}:{marks[gaps[0]] + 1}: with no time column, this empty line could be a blank slice "
            f"or nothing{others(len(gaps) - 1)}; write NA in it, or remove it"
        )
    if len(empty):
        warnings.warn(
            f"{table.lines.place(empty[0])}: with no time column, this empty row counts as a slice of "
            f"blanks{others(len(empty) - 1)}",
            stacklevel=2,
        )


def read_ids(table: Table, column: int | None) -> tuple[np.ndarray, pd.Index]:
    """Each row's position among the distinct ids, and those in order. Ids stay as they were typed."""
    if column is None:
        return np.zeros(table.rows, np.intp), pd.RangeIndex(min(table.rows, 1))
    cells = table.column(column)
    if cells.dtype.kind in "iu" and (isinstance(cells.dtype, np.dtype) or not cells.hasnans):
        return _integer_ids(plain_numbers(cells))
    try:
        codes, distinct = pd.factorize(cells.values)
    except (TypeError, pa.ArrowException):
        table.refuse(column, np.ones(table.rows, bool), "cannot name a subject")
    ids = pd.Series(
        np.asarray(distinct) if isinstance(distinct, pd.Categorical) else distinct
    ).infer_objects()
    blank = codes < 0
    if is_numeric(ids):
        numbers = plain_numbers(ids)
        whole = numbers.dtype.kind == "f" and (np.abs(numbers) <= 2**53).all() and (numbers % 1 == 0).all()
        ids = pd.Series(numbers.astype(np.int64) if whole else numbers)
    elif ids.dtype.kind not in "mM":
        text = as_text(ids)
        if len(unnamed := np.flatnonzero(pc.equal(text, ""))):
            blank |= np.isin(codes, unnamed)
        ids = _typed_ids(text, as_numbers=not table.typed)
    if blank.any():
        table.refuse(column, blank, "names no subject", "every row needs one")
    ranks, ordered = ids.factorize(sort=True)
    return ranks[codes], ordered


def _integer_ids(values: np.ndarray) -> tuple[np.ndarray, pd.Index]:
    if len(values) and (values[1:] >= values[:-1]).all():
        starts = np.concatenate([[0], np.flatnonzero(values[1:] != values[:-1]) + 1, [len(values)]])
        return np.arange(len(starts) - 1).repeat(starts[1:] - starts[:-1]), pd.Index(values[starts[:-1]])
    codes, distinct = pd.factorize(values, sort=True)
    return codes, pd.Index(distinct)


def _typed_ids(text: pa.ChunkedArray, as_numbers: bool) -> pd.Series:
    """A file's ids become integers only if that changes none of them, as it would change 007."""
    if as_numbers:
        with suppress(pa.ArrowInvalid):
            numbers = text.cast(pa.int64())
            if numbers.cast(text.type).equals(text):
                return pd.Series(numbers.to_numpy())
    return text.to_pandas()
