"""The tables of rules and terms in each slice, for given parameters and inputs."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from .errors import Error
from .pomdp_factors import Algebra, Factor, earlier
from .pomdp_inputs import Inputs
from .pomdp_intervals import interval_table
from .pomdp_layout import Layout, Term
from .rules import Arc, Params, Rule, first_match, grid

Kept = TypeVar("Kept")

# A table past this size is evaluated for one action set at a time, which may leave most parents unread.
LARGE_TABLE = 1 << 18


class Store:
    """Keeps results by slice until they fill a budget, and from then on only those of the latest slice.

    Sweeps visit the slices in turn, so dropping the oldest result would drop each just before its next use.
    """

    def __init__(self, budget: int = 1 << 27) -> None:
        self.room = budget
        self.kept: dict[Any, Any] = {}
        self.latest: tuple[int, dict[Any, Any]] = (0, {})

    def get(self, t: int | None, key: Any, make: Callable[[], Kept], nbytes: Callable[[Kept], int]) -> Kept:
        """With t=None the result holds for every slice, and is always kept."""
        for held in (self.kept, self.latest[1]):
            if (found := held.get((t, key))) is not None:
                return found
        result = make()
        if t is None or nbytes(result) <= self.room:
            self.room -= 0 if t is None else nbytes(result)
            self.kept[t, key] = result
        else:
            self.latest = (t, (self.latest[1] if self.latest[0] == t else {}) | {(t, key): result})
        return result


class Tables:
    """Here t is the slice in which a rule or term is evaluated. Action axes are always named `prev(action)`."""

    def __init__(self, layout: Layout, params: Params, inputs: Inputs, algebra: Algebra) -> None:
        self.layout, self.params, self.inputs, self.algebra = layout, params, inputs, algebra
        self._store = Store()
        self._sizes = {name: len(variable.labels) for name, variable in layout.variables.items()}
        readers: tuple[Rule | Term, ...] = (
            *layout.first,
            *layout.later,
            *layout.rewards,
            *layout.reveals,
            *layout.requirements,
        )
        self._timed = {r for r in readers if r.timed or any(map(inputs.varies, r.parents))}
        self._large = {r for r in readers if self._cells(r) > LARGE_TABLE and layout.actions_read([r])}

    def _cells(self, reader: Rule | Term) -> int:
        children = reader.children if isinstance(reader, Rule) else ()
        free = [arc.variable for arc in reader.parents if arc.variable not in self.inputs.values]
        return math.prod(map(self.layout.size, [*free, *children]))

    def timed(self, readers: Iterable[Rule | Term]) -> bool:
        return not self._timed.isdisjoint(readers)

    def large(self, readers: Iterable[Rule | Term]) -> bool:
        return not self._large.isdisjoint(readers)

    def of(self, readers: Iterable[Rule | Term], t: int, fixed: Mapping[str, int]) -> tuple[Factor, ...]:
        """Each one's table in slice t, with some axes fixed."""
        return tuple(self.algebra.fixed(self._table(reader, t, fixed), fixed) for reader in readers)

    def _table(self, reader: Rule | Term, t: int, fixed: Mapping[str, int]) -> Factor:
        chosen: dict[str, int] = {}
        if reader in self._large:
            axes = map(earlier, self.layout.actions_read([reader]))
            chosen = {axis: fixed[axis] for axis in axes if axis in fixed}
        return self._store.get(
            t if reader in self._timed else None,
            (reader, t == 0, *chosen.items()),
            lambda: self._evaluate(reader, t, chosen),
            lambda factor: factor.table.nbytes,
        )

    def axis(self, reader: Rule | Term, arc: Arc) -> str:
        """A term on a slice's own state reads it as the step from that slice does."""
        on_state = isinstance(reader, Term) and reader.timing in ("slice", "final") and not reader.ahead
        return earlier(arc.variable) if on_state or arc.lag == "prev" else arc.variable

    def arguments(self, reader: Rule | Term, t: int, positions: Mapping[str, Any]) -> list[Any]:
        """Each parent's value: an input's own, 0 before slice 0, otherwise its axis's position or None."""
        return [
            self.inputs.read(arc, t)
            if arc.variable in self.inputs.values
            else 0
            if t == 0 and arc.lag == "prev"
            else positions.get(self.axis(reader, arc))
            for arc in reader.parents
        ]

    def _evaluate(self, reader: Rule | Term, t: int, chosen: Mapping[str, int]) -> Factor:
        values = self.arguments(reader, t, chosen)
        free = {i: self._sizes[reader.parents[i].variable] for i, value in enumerate(values) if value is None}
        axes = [self.axis(reader, reader.parents[i]) for i in free]
        for i, positions in zip(free, grid(*free.values())):
            values[i] = positions
        if isinstance(reader, Term):
            table = self.amount(reader, t, values)
            return self.algebra.factor(axes, table.reshape((1,) * (len(axes) - table.ndim) + table.shape))
        if chosen and reader.size:
            for i, extent in zip(free, self._extents(reader, t, values, len(free))):
                values[i] = values[i] if extent > 1 else np.zeros((1,) * len(free), np.intp)
        outcomes = self.layout.sizes(reader.children)
        self.algebra.guard(
            math.prod([*map(np.size, values), *outcomes.values()]), f"the table of {reader.key}"
        )
        table = reader.evaluate(self.params, t, *values)
        if not reader.size:
            table = interval_table(table, list(map(self._borders, reader.children)), self.algebra.guard)
        return self.algebra.factor([*axes, *outcomes], table)

    def typed(self, reader: Rule | Term, values: Sequence[Any]) -> list[np.ndarray]:
        kinds = [np.intp if self._sizes[arc.variable] else float for arc in reader.parents]
        return [np.asarray(value, kind) for value, kind in zip(values, kinds)]

    def _extents(self, rule: Rule, t: int, values: Sequence[Any], count: int) -> tuple[int, ...]:
        """The shape that the rule's result really has, which is 1 along each parent that it does not read."""
        with np.errstate(all="ignore"):
            cases = rule.cases(self.params, np.asarray(t, float), *self.typed(rule, values))
        matched = first_match(cases)
        shapes = (np.shape(cases[number].result)[:-1] for number in np.unique(matched))
        return np.broadcast_shapes((1,) * count, matched.shape, *shapes)

    def _borders(self, name: str) -> np.ndarray:
        cuts = np.array(self.layout.cuts[name])
        return (
            np.ceil(cuts) - 1 if self.layout.variables[name].kind == "count" else np.nextafter(cuts, -np.inf)
        )

    def amount(self, term: Term, t: int, values: Sequence[Any]) -> np.ndarray:
        return term_amount(self.layout, term, self.params, t, self.typed(term, values))


def term_amount(
    layout: Layout, term: Term, params: Params, t: int, parents: Sequence[np.ndarray]
) -> np.ndarray:
    """A term's number at each point of arrays that broadcast."""
    with np.errstate(all="ignore"):
        result = np.asarray(term.function(params, np.asarray(t, float), *parents), float)
    if np.isfinite(result).all():
        return result
    faults, *parents = np.broadcast_arrays(~np.isfinite(result), *parents)
    where = []
    for arc, parent in zip(term.parents, parents):
        labels, value = layout.variables[arc.variable].labels, parent.flat[faults.argmax()]
        where.append(f"{arc.name} = {labels[value] if labels else value}")
    where += [f"t = {t}"] * term.timed
    message = f"{layout.file}:{term.line}: {term.name} is undefined or infinite"
    raise Error(f"{message} where {', '.join(where)}" if where else message)
