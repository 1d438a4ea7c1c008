"""Which combinations of parents reach each row of a table, and which reach none.

The grid has an axis for each parent that a pattern or guard tells apart, and one for `t`. A real parent or `t`
is represented by a value on each side of every constant that it is compared with, which is exact for such
comparisons. Any other test, of a parameter say, may go either way.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ..errors import Span
from .expressions import Call, Expr, Lookup, Number, Parent, Time
from .lowering import COMPARISONS
from .symbols import Symbols, huge
from .vectorised import Vectorised

Patterns = tuple[frozenset[int] | None, ...]
MOST_PROBED = 1 << 20
# Tried as well where a real parent is not just compared with constants, in the search for a gap.
SCATTER = (-1000.0, 0.0, 1.0, 1000.0)


@dataclass(frozen=True)
class Times:
    """A table serves the slices from `first` to `final`, and is known to be used up to `last`.

    With `fresh`, slice 0 is among them, and there each finite `prev` parent is at its first label.
    """

    first: int
    last: int
    final: float = math.inf
    fresh: bool = False


@dataclass(frozen=True)
class Gap:
    """A combination that no row matches. It leaves out the parents that do not matter."""

    parents: dict[Parent, float]
    t: int | None
    count: int


def _atoms(guard: Expr | None) -> Iterator[Expr]:
    if isinstance(guard, Call) and guard.function in ("and", "or", "not"):
        for argument in guard.arguments:
            yield from _atoms(argument)
    elif guard is not None:
        yield guard


def _threshold(atom: Expr) -> tuple[Expr, float] | None:
    """The subject and the constant of `x < 3`; NaN for `missing(x)`."""
    if isinstance(atom, Call) and atom.function == "missing":
        return atom.arguments[0], math.nan
    if isinstance(atom, Call) and atom.function in COMPARISONS:
        for subject, other in (atom.arguments, atom.arguments[::-1]):
            if isinstance(subject, Parent | Time) and isinstance(other, Number):
                return subject, other.value
    return None


class Coverage:
    """Rows are laid over the grid in order. With `witness`, every test is computed at the grid's values:
    that says nothing of what can be reached, but a gap that it finds is real."""

    def __init__(
        self,
        parents: Sequence[Parent],
        rows: Sequence[tuple[Patterns, Expr | None]],
        times: Times,
        symbols: Symbols,
        vectorised: Vectorised,
        span: Span,
        witness: bool = False,
    ) -> None:
        self.parents, self.times, self.vectorised, self.witness = parents, times, vectorised, witness
        self.network = network = symbols.draft
        atoms = [atom for _, guard in rows for atom in _atoms(guard)]
        read = {part for part in network.reads(tuple(atoms)) if isinstance(part, Parent | Time)}  # type: ignore[arg-type]
        read |= {parent for patterns, _ in rows for parent, p in zip(parents, patterns) if p is not None}
        finite = [parent for parent in parents if parent in read and network.is_finite(parent.variable)]
        self.axes: dict[Expr, np.ndarray] = {p: np.arange(len(network.domain(p.variable))) for p in finite}
        cells = math.prod(map(len, self.axes.values()))
        title = f"this table tells apart {huge(cells)} combinations of {', '.join(map(str, finite))}"
        symbols.report.require("table_cells", cells, span, title)
        thresholds = list(filter(None, map(_threshold, atoms)))
        for subject in (*parents, Time()):
            if subject in read and subject not in self.axes:
                probes = self._probes(subject, [value for other, value in thresholds if other == subject])
                if cells * len(probes) <= MOST_PROBED:
                    self.axes[subject], cells = probes, cells * len(probes)
        self.single = {subject: values[0] for subject, values in self.axes.items() if len(values) == 1}
        self.axes = {subject: values for subject, values in self.axes.items() if len(values) > 1}
        self.shape = tuple(map(len, self.axes.values()))
        self.values = {**self.single, **dict(zip(self.axes, np.ix_(*self.axes.values())))}
        self.open = np.ones(self.shape, bool)
        if times.fresh and Time() in self.values:
            for parent in finite:
                if parent.lag == "prev":
                    self.open &= (self.values[Time()] > 0) | (self.values[parent] == 0)
        self.uncovered = self.open.copy()

    def _probes(self, subject: Expr, constants: list[float]) -> np.ndarray:
        borders = sorted(
            {*(value for value in constants if not math.isnan(value)), *(SCATTER * self.witness)}
        )
        if (
            isinstance(subject, Parent)
            and self.network.variables[subject.variable].kind == "real"
            or (isinstance(subject, Parent) and subject.lag == "recent")
        ):
            between = [low / 2 + high / 2 for low, high in pairwise(borders)]
            ends = (
                [borders[0] - 1 - abs(borders[0]) / 1e9, borders[-1] + 1 + abs(borders[-1]) / 1e9]
                if borders
                else [0.0]
            )
            probes = sorted([*borders, *between, *ends])
        else:
            low, high = (self.times.first, self.times.final) if isinstance(subject, Time) else (0, math.inf)
            near = {math.floor(border) + step for border in borders for step in (0, 1)}
            probes = sorted({low, *(value for value in {low + 1, *near} if low <= value <= high)})
        return np.array([*probes, *[math.nan] * any(map(math.isnan, constants))], float)

    def _truth(self, guard: Expr) -> tuple[Any, Any]:
        """Where the guard surely holds, and where it may."""
        if isinstance(guard, Call) and guard.function in ("and", "or", "not"):
            sure, possible = zip(*map(self._truth, guard.arguments))
            if guard.function == "not":
                return ~possible[0], ~sure[0]
            join = np.logical_and if guard.function == "and" else np.logical_or
            return join(*sure), join(*possible)
        parts = list(self.network.reads(guard))
        read = [part for part in parts if isinstance(part, Parent | Time)]
        finite = all(isinstance(part, Parent) and self.network.is_finite(part.variable) for part in read)
        exact = _threshold(guard) or (finite and not any(isinstance(part, Lookup) for part in parts))
        if not (exact or self.witness) or any(part not in self.values for part in read):
            return np.False_, np.True_
        parents = {part: self.values[part] for part in read if isinstance(part, Parent)}
        value = self.vectorised.expression(guard, self.values.get(Time(), 0), parents)
        return value == 1, value != 0

    def _matching(self, patterns: Patterns) -> tuple[tuple[Any, ...], Any]:
        """The block of the grid that the patterns lie in, and where in it they match."""
        chosen: dict[Expr, frozenset[int]] = {
            parent: pattern for parent, pattern in zip(self.parents, patterns) if pattern is not None
        }
        block = []
        mask: Any = np.bool_(all(chosen.values()))
        for axis, subject in enumerate(self.axes):
            pattern = chosen.get(subject)
            block.append(slice(min(pattern), max(pattern) + 1) if pattern else slice(None))
            if pattern and len(pattern) <= max(pattern) - min(pattern):
                fits = np.isin(self.axes[subject][block[-1]], list(pattern))
                mask = mask & fits.reshape((-1,) + (1,) * (len(self.axes) - axis - 1))
        return (*block, ...), mask

    def lay(self, patterns: Patterns, guard: Expr | None, wanted: bool) -> tuple[bool, np.ndarray | None]:
        """Add a row. Gives whether it can be reached and, if `wanted`, by which finite parents' positions."""
        block, mask = self._matching(patterns)
        sure = possible = mask
        if guard is not None:
            sure, possible = (mask & np.broadcast_to(part, self.shape)[block] for part in self._truth(guard))
        reached = self.open[block] & possible
        self.open[block] &= ~sure
        self.uncovered[block] &= ~possible
        if not wanted:
            return bool(reached.any()), None
        whole: Any = np.zeros(self.shape, bool)
        whole[block] = reached
        finite = [parent for parent in self.parents if self.network.is_finite(parent.variable)]
        whole = whole.any(axis=tuple(axis for axis, subject in enumerate(self.axes) if subject not in finite))
        return bool(reached.any()), np.reshape(whole, [len(self.axes.get(parent, "1")) for parent in finite])

    def gap(self) -> Gap | None:
        """The first combination that no row can match, in the earliest slice that has one."""
        if not self.uncovered.any():
            return None
        t, uncovered, subjects = self.single.get(Time()), self.uncovered, list(self.axes)
        if Time() in self.axes:
            slices = uncovered.reshape(-1, self.shape[-1]).any(axis=0)
            t = None if (uncovered == uncovered[..., -1:]).all() else self.axes[Time()][slices.argmax()]
            uncovered, subjects = uncovered[..., slices.argmax()], subjects[:-1]
        cell = np.unravel_index(uncovered.argmax(), uncovered.shape)
        values = {**self.single, **{subject: self.axes[subject][i] for subject, i in zip(subjects, cell)}}
        probed = tuple(
            i
            for i, s in enumerate(subjects)
            if isinstance(s, Parent) and not self.network.is_finite(s.variable)
        )
        parents = {parent: float(values[parent]) for parent in self.parents if parent in values}
        return Gap(parents, None if t is None else int(t), int(uncovered.any(axis=probed).sum()))
