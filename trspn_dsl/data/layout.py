"""Laying rows out as whole records: in order, with skipped slices, static inputs and defaults filled in."""

from collections.abc import Callable

import numpy as np

from ..errors import DataError
from ..syntax.wording import quoted
from .dataset import Dataset
from .grid import per_subject, place_rows, shown_time
from .rows import Rows
from .schema import Options, Schema
from .sources import Lines
from .table import option, others, refuse_rows

# The key in a data set's `coding` which says that its slice 0 was not merely assumed.
SETTLED_ORIGIN = "t"


def lay_out(rows: Rows, schema: Schema, options: Options) -> Dataset:
    t, clock = place_rows(rows, options, schema.reads_time)
    lengths = per_subject(np.maximum, t, rows) + 1
    _require_size(rows, t, lengths, schema)
    source = _source_rows(rows, t, lengths)
    skipped = None if source is None or len(source) == len(t) else np.flatnonzero(source < 0)

    def arranged(cells: np.ndarray, blank: float) -> np.ndarray:
        cells = cells if source is None else cells.take(source)
        if skipped is not None:
            cells[skipped] = blank
        return cells

    columns, defaulted = {}, {}
    for name, variable in schema.variables.items():
        spellings = schema.spellings.get(name)
        blank = -1 if spellings else np.nan
        cells = rows.columns.get(name)
        if cells is None and variable.default is not None:
            cells = np.full(len(t), blank, spellings.dtype if spellings else np.float64)
        if cells is None or (variable.role == "hidden" and cells.max() < 0):
            continue
        if variable.static:
            shown = spellings.domain.labels.__getitem__ if spellings else str
            cells = _one_a_subject(rows, variable.column, cells, _recorded(cells), shown, blank).repeat(
                lengths
            )
        else:
            cells = arranged(cells, blank)
        if variable.default is not None:
            blanks = ~_recorded(cells)
            if variable.role == "action":
                defaulted[name] = blanks[lengths.cumsum() - 1]
            cells[blanks] = variable.default
        columns[name] = cells

    lines = rows.lines
    if source is not None:
        lines = Lines(lines.files, arranged(lines.all_marks(len(t)), -1))
    everywhere = np.ones(len(t) if rows.extras else 0, bool)
    settled = options.origin is not None or clock.origins is None or not clock.origins.any()
    return Dataset(
        columns,
        lengths,
        ids=rows.ids,
        id_name=rows.id_name or "id",
        clock=clock,
        lines=lines,
        extras={
            name: _one_a_subject(rows, name, cells, everywhere, str, 0) for name, cells in rows.extras.items()
        },
        defaulted=defaulted,
        evidence=tuple(name for name in columns if schema.variables[name].role == "hidden"),
        coding={**schema.coding, SETTLED_ORIGIN: settled},
    )


def _recorded(cells: np.ndarray) -> np.ndarray:
    return cells == cells if cells.dtype.kind == "f" else cells >= 0


def _require_size(rows: Rows, t: np.ndarray, lengths: np.ndarray, schema: Schema) -> None:
    """A slip in one time would otherwise ask for terabytes of blank slices."""
    longest, added = int(lengths.max()), int(lengths.sum(dtype=np.float64)) - len(t)
    cells = added * len(rows.columns)
    if max(longest, added) <= schema.limits.slices and cells <= schema.limits.table_cells:
        return
    row = int(t.argmax())
    place = rows.lines.place(row)
    if rows.time_name:
        place += f", column {quoted(rows.time_name)}: the time {shown_time(rows, row)}"
    what = f"{place} gives subject {rows.ids[rows.subjects[row]]} a record of {longest:,} slices"
    schema.limits.require("slices", longest, what)
    what += f", and the table skips {added:,} slices in all"
    schema.limits.require("slices", added, what)
    schema.limits.require("table_cells", cells, f"{what}, which is {cells:,} blank cells")


def _source_rows(rows: Rows, t: np.ndarray, lengths: np.ndarray) -> np.ndarray | None:
    """The row behind each slice, or -1; None where the rows are the slices already."""
    ends = lengths.cumsum()
    slots = (ends - lengths)[rows.subjects]
    slots += t
    if ends[-1] == len(t) and (slots[1:] > slots[:-1]).all():
        return None
    source = np.full(ends[-1], -1)
    source[slots] = np.arange(len(t))
    if np.count_nonzero(source >= 0) < len(t):
        raise _repeated_slice(rows, slots)
    return source


def _repeated_slice(rows: Rows, slots: np.ndarray) -> DataError:
    repeats = np.ones(len(slots), bool)
    repeats[np.unique(slots, return_index=True)[1]] = False
    row = int(repeats.argmax())
    earlier = rows.lines.place(int((slots == slots[row]).argmax()))
    whose, remedy = f"subject {rows.ids[rows.subjects[row]]}", "merge them, or remove one"
    if rows.id_name is None:
        whose, remedy = (
            "the table",
            f"if it holds several subjects, name their column with {option('id', 'COLUMN')}",
        )
    return DataError(
        f"{rows.lines.place(row)}, column {quoted(rows.time_name)}: {whose} has two rows for the time "
        f"{shown_time(rows, row)}, this one and {earlier}{others(int(repeats.sum()) - 1)}; {remedy}"
    )


def _one_a_subject(
    rows: Rows, column: str, cells: np.ndarray, recorded: np.ndarray, shown: Callable, blank: float
) -> np.ndarray:
    """The one value that each subject's recorded cells hold."""
    first = per_subject(np.minimum, np.where(recorded, np.arange(len(cells)), len(cells)), rows)
    values = np.append(cells, np.array([blank], cells.dtype))[first]
    wrong = recorded & (cells != values[rows.subjects])
    if wrong.any():
        row = int(wrong.argmax())
        subject = rows.subjects[row]
        cause = (
            f"subject {rows.ids[subject]} has {quoted(shown(cells[row]))} here and "
            f"{quoted(shown(values[subject]))} at {rows.lines.place(first[subject])}"
        )
        refuse_rows(rows.lines, column, wrong, cause, "this column must have one value for each subject")
    return values
