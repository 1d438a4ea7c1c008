"""Subjects' records, as the passes read them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .errors import Error
from .history import summary_before
from .rules import Arc, Variable


class RecordFault(Error):
    """Something is wrong at slice `t` of the subject at position `subject`."""

    def __init__(self, subject: int, t: int, cause: str) -> None:
        super().__init__(subject, t, cause)
        self.subject, self.t, self.cause = subject, t, cause

    def __str__(self) -> str:
        return f"subject {self.subject}, slice {self.t}: {self.cause}"


class Records:
    """Subjects laid end to end. A finite column holds positions, -1 for a blank, and past its labels the
    numbers of the rows of `label_sets[name]`. Any other holds floats, with NaN for a blank."""

    def __init__(
        self,
        columns: Mapping[str, np.ndarray],
        lengths: np.ndarray,
        label_sets: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        self.columns, self.lengths, self.label_sets = columns, np.asarray(lengths, np.intp), label_sets or {}
        self.starts = np.cumsum(self.lengths) - self.lengths
        self.rows = int(self.lengths.sum())
        self.memo: dict[Any, Any] = {}
        self.passes = 0
        self.blanks = {
            name: len(column) > 0 and not column.min() >= (-np.inf if column.dtype.kind == "f" else 0)
            for name, column in columns.items()
        }
        self.recorded = frozenset(columns)
        self.complete = frozenset(n for n in columns if not self.blanks[n] and n not in self.label_sets)

    def series(self, arc: Arc) -> np.ndarray | None:
        """The column behind a parent, which for prev(x) is that of x."""
        column = self.columns.get(arc.variable)
        if column is None or arc.lag in ("now", "prev"):
            return column
        if arc not in self.memo:
            self.memo[arc] = summary_before(column, self.lengths, arc.half_life)
        return self.memo[arc]

    def fault(self, row: int, cause: str) -> RecordFault:
        subject = int(np.searchsorted(self.starts, row, side="right")) - 1
        return RecordFault(subject, int(row - self.starts[subject]), cause)

    def opening(self, subject: int, length: int) -> "Records":
        """The first slices of one subject."""
        rows = slice(self.starts[subject], self.starts[subject] + length)
        return Records(
            {n: column[rows] for n, column in self.columns.items()}, np.array([length]), self.label_sets
        )


class Rectangle:
    """Arrays of shape (subjects, slices) as checked `Records`, and results back in that shape."""

    def __init__(
        self, variables: Mapping[str, Variable], data: Mapping[str, Any], lengths: Any = None
    ) -> None:
        arrays = {name: np.asarray(array) for name, array in data.items()}
        shapes = {array.shape for array in arrays.values()}
        if not arrays and np.ndim(lengths) == 1:
            shapes = {(len(lengths), int(np.max(lengths, initial=0)))}
        if unknown := [name for name in arrays if name not in variables]:
            raise Error(f"data has {unknown[0]!r}, but the variables are {', '.join(variables)}")
        if len(shapes) != 1 or len(shape := shapes.pop()) != 2:
            raise Error(
                "data needs arrays that all have one shape, (subjects, slices); with none, give lengths"
            )
        if absent := [
            n for n, variable in variables.items() if variable.role == "observed" and n not in arrays
        ]:
            raise Error(f"data lacks {absent[0]!r}; if it was never recorded, give an array of blanks")
        self.shape = shape
        lengths = np.full(shape[0], shape[1]) if lengths is None else np.asarray(lengths)
        if (
            lengths.shape != shape[:1]
            or lengths.dtype.kind not in "iu"
            or ((lengths < 0) | (lengths > shape[1])).any()
        ):
            raise Error(
                f"lengths needs a whole number from 0 to {shape[1]} for each of the {shape[0]} subjects"
            )
        self.live = None if (lengths == shape[1]).all() else np.arange(shape[1]) < lengths[:, None]
        flat = {
            name: array.ravel() if self.live is None else array[self.live] for name, array in arrays.items()
        }
        columns = {name: _checked_column(name, variables[name], flat[name], lengths) for name in flat}
        self.records = Records(columns, lengths)

    def restore(self, values: np.ndarray) -> np.ndarray:
        """From (rows,) or (columns, rows) to (subjects, slices) or (subjects, slices, columns)."""
        if self.live is None:
            return values.T.reshape(self.shape + values.shape[:-1])
        result = np.full(
            self.shape + values.shape[:-1], np.nan if values.dtype.kind == "f" else -1, values.dtype
        )
        result[self.live] = values.T
        return result


def _checked_column(name: str, variable: Variable, column: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    size = len(variable.labels)
    if column.dtype.kind not in "biuf":
        raise Error(f"data[{name!r}] needs numbers, not {column.dtype}")
    if size and column.dtype.kind == "i" and column.min(initial=0) >= -1 and column.max(initial=0) < size:
        return column
    column = column.astype(float, copy=False)
    if size:
        column = np.where(np.isnan(column), -1, column)
        wrong, demand = (
            ~np.isin(column, np.arange(-1, size)),
            f"a position from 0 to {size - 1}, or -1 for a blank",
        )
    else:
        wrong, demand = np.isinf(column), f"a {variable.kind}, or NaN for a blank"
        if variable.kind == "count":
            wrong |= (column < 0) | (column > np.floor(column))
    if wrong.any():
        row = int(wrong.argmax())
        raise Records({}, lengths).fault(row, f"{name} is {column[row]:g}, but must be {demand}")
    return column.astype(np.int32) if size else column
