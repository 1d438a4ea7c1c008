"""From chunks of rows in any order to parts of whole subjects, without holding more than one of either.

A first pass samples the ids, to share their range evenly among the parts. A second encodes each chunk's
cells and deals its rows to the parts. Each part then lays out its own subjects, as a small table would.
"""

import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError
from .chunks import open_chunk, parquet_chunks, warn_of_unread
from .cohort import Cohort, outline
from .dataset import Dataset
from .grid import common_gap
from .ids import read_ids
from .layout import lay_out
from .reading import PARQUET
from .rows import Rows, join_rows, prepare, read_rows, split_rows
from .schema import Options, Schema
from .workers import DaskWorkers, DiskWorkers, Workers, running_client

PART_ROWS, PART_CELLS = 500_000, 10_000_000
_ROWS_A_SAMPLE = 1000


@dataclass(frozen=True)
class Survey:
    """`sample` holds the ids of some rows, in order, from the chunk's least to its greatest."""

    file: str
    rows: int
    sample: pd.Index
    has_keys: tuple[bool, bool]


def encode_cohort(data: Any, schema: Schema, options: Options, scheduler: Any) -> Cohort:
    is_path = isinstance(data, str | os.PathLike)
    if scheduler is None and not is_path:
        scheduler = running_client()
    workers: Workers = DiskWorkers() if scheduler is None else DaskWorkers.connect(scheduler)
    chunks = _chunks(data, workers)
    surveys = list(workers.run(_survey, [[chunk, i] for i, chunk in enumerate(chunks)], schema, options))
    borders = _borders(
        [survey for survey in surveys if survey.rows], schema, data if is_path else "the DataFrame"
    )

    pieces: list[list[Any]] = [[] for _ in range(len(borders) + 1)]
    for i, (chunk, survey) in enumerate(zip(chunks, surveys)):
        if survey.rows:
            first, last = map(int, borders.searchsorted(survey.sample[[0, -1]], "right"))
            dealt = workers.keep_each(
                last - first + 1, _deal, [chunk, i], borders[first:last], schema, options
            )
            for part, piece in zip(pieces[first:], dealt):
                part.append(piece)
    if options.step is None:
        options = replace(options, gap=_common_gap(workers, pieces))
    parts = [workers.keep(_lay_out, part, schema, options) for part in pieces]
    cohort = Cohort(workers, parts, list(workers.run(outline, [[part] for part in parts])))
    if not is_path:
        _warn_if_erased(cohort, schema)
    return cohort


def _chunks(data: Any, workers: Workers) -> list[Any]:
    if isinstance(data, str | os.PathLike):
        path = Path(data).absolute() if isinstance(workers, DaskWorkers) else Path(data)
        if path.suffix.lower() not in (*PARQUET, "") and not path.is_dir():
            return [path]
        chunks, unread = next(workers.run(parquet_chunks, [[]], path))
        warn_of_unread(path, unread)
        return list(chunks)
    if isinstance(data, pd.DataFrame):
        return [data]
    if not (hasattr(data, "to_delayed") and hasattr(data, "columns")):
        raise DataError(f"data for Dask must be a DataFrame or a path, not {type(data).__name__}")
    return (
        workers.client.compute(data.to_delayed()) if isinstance(workers, DaskWorkers) else data.to_delayed()
    )


def _survey(chunk: Any, number: int, schema: Schema, options: Options) -> Survey:
    table, header = prepare(open_chunk(chunk, number, schema.wanted(options)), schema, options)
    subjects, ids = read_ids(table, header.id)
    if table.rows:
        drawn = np.random.default_rng(number).choice(subjects, table.rows // _ROWS_A_SAMPLE + 16)
        ids = ids[np.sort([0, *drawn, len(ids) - 1])]
    return Survey(table.file, table.rows, ids, (header.id is not None, header.time is not None))


def _borders(surveys: list[Survey], schema: Schema, source: object) -> pd.Index:
    """The least id of each part but the first. They depend on the data alone, and not on the workers."""
    if not surveys:
        raise DataError(f"{source} has no rows")
    first = surveys[0]
    for survey in surveys:
        if survey.has_keys != first.has_keys:
            raise DataError(f"of {first.file} and {survey.file}, only one has a subject or time column")
        if _sort_of(survey.sample) != _sort_of(first.sample):
            raise DataError(
                f"the subject ids are {_sort_of(first.sample)} in {first.file} and {_sort_of(survey.sample)} "
                f"in {survey.file}; save them as one type"
            )
    rows = sum(survey.rows for survey in surveys)
    size = min(PART_ROWS, PART_CELLS // (len(schema.variables) + 1))
    count = max(math.ceil(rows / size), min(8, max(len(surveys), rows // 50_000)))
    ids, order = first.sample.append([s.sample for s in surveys[1:]]).sort_values(return_indexer=True)
    weights = np.concatenate([np.full(len(s.sample), s.rows / len(s.sample)) for s in surveys])
    borders = ids[weights[order].cumsum().searchsorted(np.arange(1, count) * rows / count)].unique()
    return borders[borders > ids[0]]


def _sort_of(ids: pd.Index) -> str:
    return "numbers" if ids.dtype.kind in "biuf" else "dates" if ids.dtype.kind in "mM" else "text"


def _deal(chunk: Any, number: int, borders: pd.Index, schema: Schema, options: Options) -> list[Rows]:
    rows = read_rows(open_chunk(chunk, number, schema.wanted(options)), schema, options)
    return split_rows(rows, rows.ids.searchsorted(borders))


def _common_gap(workers: Workers, pieces: list[list[Any]]) -> int:
    """One part's gaps may share a factor by chance, so only all of them together can call for a step."""
    gap = 0
    for part in pieces:
        if (gap := math.gcd(gap, next(workers.run(_gap_of, [part])))) == 1:
            break
    return gap


def _gap_of(*pieces: Rows) -> int:
    return common_gap(join_rows(pieces))


def _lay_out(*pieces_and_rules: Any) -> Dataset:
    *pieces, schema, options = pieces_and_rules
    return lay_out(join_rows(pieces), schema, options)


def _warn_if_erased(cohort: Cohort, schema: Schema) -> None:
    names = [
        name for name, spellings in schema.spellings.items() if spellings.erasable and name in cohort.recorded
    ]
    for name in names:
        schema.spellings[name].warn_if_erased(np.concatenate(list(cohort.map(_positions_shown, name))))


def _positions_shown(part: Dataset, name: str) -> np.ndarray:
    return np.unique(part.columns.get(name, -1))
