"""A rule as a function: from parameters, t and its parents to a checked distribution."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .arithmetic import MARGIN
from .composites import Density, Mixture
from .errors import Error
from .families import Distribution

Params = Mapping[str, np.ndarray]


class Variable(NamedTuple):
    """`labels` is empty for a real or a count."""

    role: str
    kind: str
    labels: tuple[str, ...] = ()


class Arc(NamedTuple):
    """A parent. `name` is as the header spells it, and `lag` is now, prev, last or recent."""

    name: str
    variable: str
    lag: str = "now"
    half_life: float = 0.0


class Case(NamedTuple):
    """One row of a rule: its line, where its patterns match, its result, and its guard."""

    line: int
    matches: Any
    result: Any
    guard: Any = None


class RuleFault(Error):
    """A rule has no valid distribution at one point. `values` holds each parent there, by its spelling.

    `point` is the position in the arrays that were given, and `case` the row at fault if one matched.
    """

    key: str
    case: int | None
    t: int
    values: dict[str, float]
    point: tuple[int, ...]


def first_match(cases: Sequence[Case]) -> np.ndarray:
    """The number of the case that holds at each point; -1 where none does, or a guard is undefined."""
    chosen = np.array(-1)
    for number, case in reversed(list(enumerate(cases))):
        if case.guard is None:
            chosen = np.array(number) if case.matches is True else np.where(case.matches, number, chosen)
        else:
            guarded = np.where(np.isnan(case.guard), -1, np.where(case.guard, number, chosen))
            chosen = np.where(case.matches, guarded, chosen)
    return chosen


def select(chosen: np.ndarray, options: Mapping[int, Any]) -> np.ndarray:
    """The option that is chosen at each point, and NaN where none is."""
    if chosen.ndim == 0:
        return np.asarray(options.get(int(chosen), np.nan), float)
    result = np.array(np.nan)
    for number, option in options.items():
        result = np.where(chosen == number, option, result)
    return result


def amounts(cases: Sequence[Case]) -> np.ndarray:
    """The value of a reward's cases; NaN where it is undefined."""
    return select(first_match(cases), dict(enumerate(case.result for case in cases)))


def grid(*sizes: int) -> list[np.ndarray]:
    """The positions of each of several finite parents, on an axis of its own."""
    return list(np.ix_(*map(np.arange, sizes)))


@dataclass(frozen=True, eq=False)
class Rule:
    """`cases(params, t, *parents)` is the generated function. `timed` says whether it reads t."""

    key: str
    cases: Callable[..., list[Case]]
    variables: Mapping[str, Variable]
    children: tuple[str, ...]
    parents: tuple[Arc, ...]
    file: str
    timed: bool = False

    @cached_property
    def size(self) -> int:
        """The number of the child's labels; 0 for a real or a count."""
        return len(self.variables[self.children[0]].labels)

    @cached_property
    def sizes(self) -> dict[str, int]:
        """The number of labels of each finite parent, by its spelling."""
        counts = {arc.name: len(self.variables[arc.variable].labels) for arc in self.parents}
        return {name: count for name, count in counts.items() if count}

    @cached_property
    def reads_data(self) -> bool:
        return len(self.sizes) < len(self.parents)

    def table(self, params: Params, t: Any = 0) -> Any:
        """`evaluate` for every combination of parents, all finite. An array of t adds an axis after theirs."""
        tail = (1,) * np.ndim(t)
        return self.evaluate(
            params, t, *(axis.reshape(axis.shape + tail) for axis in grid(*self.sizes.values()))
        )

    def evaluate(self, params: Params, t: Any, *parents: Any, needed: Any = True) -> Any:
        """The distribution at each point of arrays that broadcast: positions, or floats with NaN.

        It is an array of probabilities with the child as a further, last axis, or a `Density`. Where it is
        not `needed`, a fault is no error and the result means nothing.
        """
        t = np.asarray(t, float)
        parents = tuple(
            np.asarray(value, np.intp if arc.name in self.sizes else float)
            for arc, value in zip(self.parents, parents, strict=True)
        )
        shape = np.broadcast_shapes(t.shape, *(parent.shape for parent in parents))
        with np.errstate(all="ignore"):
            cases = self.cases(params, t, *parents)
            chosen = first_match(cases)
            result, valid = (self._rows if self.size else self._density)(cases, chosen, shape)
            if not valid.all():
                faults = np.broadcast_to(~valid & needed, np.broadcast_shapes(shape, np.shape(needed)))
                if faults.any():
                    raise self._fault(cases, chosen, faults, t, parents)
        return result

    def _rows(self, cases: list[Case], chosen: np.ndarray, shape: tuple[int, ...]) -> tuple[Any, np.ndarray]:
        rows = self._raw_rows(cases, chosen)
        total = rows @ np.ones(self.size)
        valid = np.abs(total - 1) <= MARGIN
        if not rows.min(initial=0) >= 0:
            valid = valid & (rows >= -MARGIN).all(axis=-1)
            rows = np.maximum(rows, 0)
            total = rows.sum(axis=-1)
        rows = rows / total[..., None]
        if not valid.all():
            rows = np.where(valid[..., None], rows, 1 / self.size)
        return rows if rows.shape[:-1] == shape else np.broadcast_to(rows, (*shape, self.size)).copy(), valid

    def _raw_rows(self, cases: list[Case], chosen: np.ndarray) -> np.ndarray:
        if chosen.ndim == 0 and chosen >= 0:
            return np.asarray(cases[chosen].result, float)
        # Rows of plain numbers are fetched in one step, however many there are.
        plain = np.full((len(cases) + 1, self.size), np.nan)
        for number, case in enumerate(cases):
            if case.result.ndim == 1:
                plain[number] = case.result
        rows = plain[chosen]
        for number, case in enumerate(cases):
            if case.result.ndim > 1:
                rows = np.where((chosen == number)[..., None], case.result, rows)
        return rows

    def _density(
        self, cases: list[Case], chosen: np.ndarray, shape: tuple[int, ...]
    ) -> tuple[Any, np.ndarray]:
        """Cases of one family are merged, so that each family is computed once."""
        groups: dict[Any, dict[int, Distribution]] = {}
        for number, case in enumerate(cases):
            family = number if isinstance(case.result, Mixture) else type(case.result)
            groups.setdefault(family, {})[number] = case.result
        parts, valid = [], np.array(False)
        for group in groups.values():
            merged, *others = group.values()
            mask = np.isin(chosen, list(group)) if len(groups) > 1 else chosen >= 0
            for number, other in zip(list(group)[1:], others):
                pairs = zip(other.arguments, merged.arguments)
                merged = type(merged)(*(np.where(chosen == number, new, old) for new, old in pairs))
            valid = valid | (mask & merged.finite() & merged.valid())
            parts.append((mask, merged))
        return Density(shape, parts), valid

    def _fault(
        self, cases: list[Case], chosen: np.ndarray, faults: np.ndarray, t: np.ndarray, parents: Sequence[Any]
    ) -> RuleFault:
        point = tuple(map(int, np.unravel_index(faults.argmax(), faults.shape)))

        def there(array: np.ndarray, *tail: int) -> Any:
            return np.broadcast_to(array, faults.shape + tail)[point]

        values = {arc.name: float(there(parent)) for arc, parent in zip(self.parents, parents)}
        number = int(there(chosen))
        cause = "is undefined"
        if number >= 0 and self.size:
            row = there(cases[number].result, self.size)
            if np.isfinite(row).all():
                shown = ", ".join(f"{p:.9g}" for p in row[:12]) + ", ..." * (len(row) > 12)
                why = "leave [0, 1]" if row.min() < -MARGIN else f"sum to {row.sum():.9g} and not to 1"
                cause = f"has the probabilities [{shown}], which {why},"
        elif number >= 0 and (result := cases[number].result.map(there)).finite():
            shown = ", ".join(f"{argument:.9g}" for argument in result.arguments)
            cause = f"is {result.name}({shown}), which needs {result.demand},"
        where = [f"{arc.name} = {self._shown(arc, values[arc.name])}" for arc in self.parents]
        where += [f"t = {there(t):.0f}"] * self.timed
        message = f"{self.file}:{cases[max(number, 0)].line}: the rule of {self.key} {cause}"
        message = f"{message} where {', '.join(where)}" if where else message.rstrip(",")
        blanks = [name for name, value in values.items() if np.isnan(value)]
        if cause == "is undefined" and blanks:
            message += (
                f". A blank cannot reach arithmetic: add a row for `if missing({blanks[0]})`, or read an earlier "
                "value with last(...) or recent(...); an input may also be `static` or have a `default`"
            )
        fault = RuleFault(message)
        fault.key, fault.case, fault.t = self.key, number if number >= 0 else None, int(there(t))
        fault.values, fault.point = values, point
        return fault

    def _shown(self, arc: Arc, value: float) -> str:
        labels = self.variables[arc.variable].labels
        return labels[int(value)] if labels else "blank" if np.isnan(value) else f"{value:.9g}"
