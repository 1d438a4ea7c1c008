"""One parameter's array as numbers under labels, and back."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import Error
from ..network.ir import Axis, Parameter
from ..syntax.wording import listed_safely, quoted, suggestion
from .params_yaml import Inline, place_of

UNKNOWN = "?"
_SUM_MARGIN = 1e-6


def nested(array: np.ndarray, shown: np.ndarray, axes: Sequence[Axis]) -> Any:
    """The cells marked in `shown`, with a level of labels for each axis."""
    if not axes:
        return UNKNOWN if np.isnan(array) else float(array)
    labels = axes[0].domain.values
    if len(axes) == 1:
        cells = zip(labels, array.tolist(), shown.tolist())
        return Inline((label, UNKNOWN if math.isnan(cell) else cell) for label, cell, show in cells if show)
    return {label: nested(array[i], shown[i], axes[1:]) for i, label in enumerate(labels) if shown[i].any()}


def support_axes(parameter: Parameter) -> int:
    """Data stands behind a distribution or a covariance as a whole, so its last axes have no support."""
    return len(parameter.axes) - {"dist": 1, "covariance": 2}.get(parameter.kind, 0)


def with_unknowns(parameter: Parameter, depth: int) -> np.ndarray:
    """Which cells of the first `depth` axes hold an unknown."""
    return np.asarray(parameter.unknown.any(tuple(range(depth, len(parameter.axes)))))


class Cells:
    """Reads `holder[key]`: numbers under labels or in lists, or one number for all the cells below it."""

    def __init__(self, name: str, axes: Sequence[Axis], holder: Mapping[Any, Any], key: Any) -> None:
        self.name, self.axes, self.holder, self.key = name, axes, holder, key
        shape = [len(axis.domain) for axis in axes]
        self.values = np.full(shape, np.nan)
        self.given = np.zeros(shape, bool)
        self.singly = np.zeros(shape, bool)
        self._places: dict[tuple[int, ...], tuple[Any, Any]] = {}
        self._read(holder[key], (), (holder, key))

    def _read(self, item: Any, cell: tuple[int, ...], place: tuple[Any, Any]) -> None:
        if len(cell) < len(self.axes) or not cell:
            self._places[cell] = place
        if hasattr(item, "to_dict"):
            item = item.to_dict() if item.ndim == 1 else item.to_dict("index")
        elif isinstance(item, np.ndarray):
            item = item.tolist()
        if not isinstance(item, Mapping | list | tuple):
            self.values[cell], self.given[cell] = self._number(item, cell, place), True
            self.singly[cell] = len(cell) == len(self.axes)
            return
        if len(cell) == len(self.axes):
            raise self.fault(cell, "must be one number", place)
        axis = self.axes[len(cell)]
        if isinstance(item, Mapping):
            positions = [self._position(axis, label, cell, (item, label)) for label in item]
            if len(set(positions)) < len(positions):
                raise self.fault(cell, f"gives a label of {axis.title} twice", place)
            for position, (label, part) in zip(positions, item.items()):
                self._read(part, (*cell, position), (item, label))
        elif len(item) == len(axis.domain):
            for position, part in enumerate(item):
                self._read(part, (*cell, position), place)
        else:
            raise self.fault(
                cell, f"has {len(item)} values, and {axis.title} has {len(axis.domain)} labels", place
            )

    def _number(self, item: Any, cell: tuple[int, ...], place: tuple[Any, Any]) -> float:
        if isinstance(item, str) and item == UNKNOWN:
            return math.nan
        try:
            if math.isfinite(number := float(item)):
                return number
        except (TypeError, ValueError, OverflowError):
            pass
        raise self.fault(cell, f"must be a finite number or '?', not {quoted(item)}", place)

    def _position(self, axis: Axis, label: Any, cell: tuple[int, ...], place: tuple[Any, Any]) -> int:
        domain = axis.domain
        position = domain.position(str(label).lower() if domain.kind == "bool" else str(label))
        position = domain.position(label) if position is None else position
        if position is None:
            hint = suggestion(str(label), domain.labels) if domain.kind == "labels" else ""
            hint = hint or f"its labels are {listed_safely(domain.labels)}"
            raise self.fault(
                cell, f"has a value for {axis.title}={quoted(label)}, which the spec lacks; {hint}", place
            )
        return position

    def fault(self, cell: Sequence[int], cause: str, place: tuple[Any, Any] | None = None) -> Error:
        cell = tuple(cell)
        place = place or next(
            self._places[cell[:n]] for n in range(len(cell), -1, -1) if cell[:n] in self._places
        )
        where = ", ".join(f"{axis.title}={axis.domain.labels[i]}" for axis, i in zip(self.axes, cell))
        return Error(f"{place_of(*place)}: {self.name}{f' at {where}' * bool(where)} {cause}")

    def refuse(self, wrong: np.ndarray | np.bool_, cause: str, shown: np.ndarray | None = None) -> None:
        """Stop if any cell is `wrong`. A `{}` in `cause` stands for that cell of `shown`."""
        if np.any(wrong):
            cell = tuple(np.argwhere(wrong)[0].tolist())
            more = int(np.sum(wrong)) - 1
            cause = cause if shown is None else cause.format(f"{shown[cell]:.10g}")
            raise self.fault(cell, cause + f" (and {more:,} more like it)" * bool(more))

    def transposed(self, axes: Sequence[Axis]) -> None:
        """Put the same axes in another order."""
        order = [self.axes.index(axis) for axis in axes]
        self.values, self.given, self.singly = (
            a.transpose(order) for a in (self.values, self.given, self.singly)
        )
        self.axes, self._places = axes, {(): self._places[()]}


def checked_values(parameter: Parameter, cells: Cells, complete: bool, yields: bool) -> np.ndarray:
    """The parameter's whole array. A `complete` source must speak of every unknown cell, and of no other.

    One that `yields` to `set` may hold values for the cells that have since been fixed.
    """
    unknown, read = parameter.unknown, cells.values
    if complete:
        cells.refuse(unknown & ~cells.given, "has no value here; give one, or '?' to leave it unknown")
    if not yields and (complete or parameter.owner is None):
        clash = cells.singly & ~unknown & ~np.isclose(read, parameter.value, rtol=1e-9, atol=0)
        cells.refuse(clash, "has a value here, but the spec has no unknown there")
    values = np.where(unknown, read, parameter.value)
    if parameter.kind == "positive":
        cells.refuse(unknown & (values <= 0), "must be positive, not {}", values)
    if parameter.kind in ("prob", "dist"):
        cells.refuse(unknown & ((values < 0) | (values > 1)), "must lie in [0, 1], not {}", values)
    if parameter.kind in ("dist", "covariance"):
        inner = tuple(range(support_axes(parameter), values.ndim))
        open_cells = np.isnan(values)
        partly = open_cells.any(inner) & (unknown & ~open_cells).any(inner)
        cells.refuse(partly, "has values for only some of its cells; give all of them or none")
        filled = np.asarray(unknown.any(inner) & ~open_cells.any(inner))
        return (_checked_rows if parameter.kind == "dist" else _checked_matrices)(
            values, unknown, filled, cells
        )
    return values


def _checked_rows(values: np.ndarray, unknown: np.ndarray, filled: np.ndarray, cells: Cells) -> np.ndarray:
    totals = np.asarray(values.sum(-1))
    cells.refuse(filled & (np.abs(totals - 1) > _SUM_MARGIN), "sums to {}, not 1", totals)
    # Rows that were saved at full precision must come back bit for bit.
    shares = np.where(unknown, values, 0).sum(-1)
    rounded = filled & (np.abs(totals - 1) > 1e-12) & (shares > _SUM_MARGIN)
    scales = np.where(rounded, 1 + (1 - totals) / np.where(rounded, shares, 1), 1)
    return np.where(unknown, values * scales[..., None], values)


def _checked_matrices(
    values: np.ndarray, unknown: np.ndarray, filled: np.ndarray, cells: Cells
) -> np.ndarray:
    matrices = np.where(filled[..., None, None], values, np.eye(values.shape[-1]))
    diagonals = np.diagonal(matrices, axis1=-2, axis2=-1)
    cells.refuse((diagonals <= 0).any(-1), "must have positive variances")
    # As correlations, so that members on very different scales are judged alike.
    with np.errstate(over="ignore"):
        matrices = (matrices / np.sqrt(diagonals)[..., None] / np.sqrt(diagonals)[..., None, :]).clip(-2, 2)
    cells.refuse((np.abs(matrices - matrices.swapaxes(-1, -2)) > 1e-9).any((-1, -2)), "must be symmetric")
    cells.refuse(np.linalg.eigvalsh(matrices)[..., 0] <= 0, "must be positive definite")
    return values


def checked_support(parameter: Parameter, cells: Cells) -> np.ndarray:
    needed = with_unknowns(parameter, len(cells.axes))
    cells.refuse(needed & ~(cells.values >= 0), "must be a number of rows, 0 or more")
    rows = np.where(needed, cells.values, 0.0)
    return np.broadcast_to(
        rows[(..., *[None] * (len(parameter.axes) - rows.ndim))], parameter.value.shape
    ).copy()
