"""A table's rows with every cell understood, still in the table's own order."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ..errors import DataError
from .cells import read_amounts
from .cohort import joined_columns
from .headers import Header, match_header
from .ids import read_ids
from .numbers import as_text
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


def split_rows(rows: Rows, borders: np.ndarray) -> list[Rows]:
    """A piece for each run of subjects between `borders`, which are positions among the ids."""
    edges = np.array([0, *borders, len(rows.ids)])
    parts = np.arange(len(edges) - 1, dtype=np.min_scalar_type(len(edges)))
    owners = parts.repeat(np.diff(edges))[rows.subjects]
    groups = np.split(
        owners.argsort(kind="stable"), np.bincount(owners, minlength=len(edges) - 1).cumsum()[:-1]
    )
    return [
        replace(
            rows,
            ids=rows.ids.take(np.arange(first, stop)),
            subjects=(rows.subjects[chosen] - first).astype(np.min_scalar_type(stop - first)),
            times=rows.times and replace(rows.times, values=rows.times.values[chosen]),
            columns={name: cells[chosen] for name, cells in rows.columns.items()},
            extras={name: cells[chosen] for name, cells in rows.extras.items()},
            lines=rows.lines.take(chosen),
        )
        for first, stop, chosen in zip(edges, edges[1:], groups)
    ]


def join_rows(pieces: Sequence[Rows]) -> Rows:
    first, *rest = pieces = [piece for piece in pieces if len(piece.subjects)]
    ranks, ids = first.ids.append([piece.ids for piece in rest]).factorize(sort=True)
    own_ranks = np.split(ranks, np.cumsum([len(piece.ids) for piece in pieces]))
    times = [piece.times for piece in pieces if piece.times]
    for piece, own in zip(pieces, times):
        if (own.kind, own.zone is None) != (times[0].kind, times[0].zone is None):
            raise DataError(
                f"{piece.lines.place(0)}: this time is of another type than that at {first.lines.place(0)}"
            )
    return replace(
        first,
        ids=pd.Index(ids),
        subjects=np.concatenate([own[piece.subjects] for own, piece in zip(own_ranks, pieces)]),
        times=first.times and replace(first.times, values=np.concatenate([own.values for own in times])),
        columns=joined_columns([(piece.columns, len(piece.subjects)) for piece in pieces]),
        extras={name: np.concatenate([piece.extras[name] for piece in pieces]) for name in first.extras},
        lines=Lines.joined([(piece.lines, len(piece.subjects)) for piece in pieces]),
    )
