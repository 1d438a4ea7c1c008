"""The rows of the rules that read unknowns, compiled into the pieces that an M-step needs.

Every array here has two axes: the row's cells (the combinations of finite parents that can reach it), and
data rows or slices. Either may have length 1.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..network import ir
from ..network.expressions import (
    Call,
    Expr,
    Family,
    Lookup,
    Mixture,
    Number,
    Parent,
    Point,
    Result,
    Row,
    Time,
)
from ..network.rulecode import RuleWriter
from . import algebra
from .layout import Layout

# The arguments of a generated function: the parameters, t, and each parent.
Where = tuple[Any, ...]
FINITE = ("table", "choice", "softmax")


@dataclass(frozen=True, eq=False)
class Value:
    """A compiled expression. `constant` is its value if it reads no unknown, no t and no real parent."""

    expression: Expr
    function: Callable[..., np.ndarray]
    constant: np.ndarray | None

    def __call__(self, where: Where) -> np.ndarray:
        return np.atleast_2d(self.function(*where)) if self.constant is None else self.constant


@dataclass(frozen=True, eq=False)
class Slot:
    """One read of a parameter with unknowns. Called, it gives the cell of theta that is read."""

    name: str
    position: Value
    first: int
    size: int
    constant: np.ndarray | None

    def __call__(self, where: Where) -> np.ndarray:
        return _index(self.position(where), self.first, self.size) if self.constant is None else self.constant


@dataclass(frozen=True, eq=False)
class Slope:
    """The derivative of argument number `argument` by the cell that `slot` reads."""

    argument: int
    slot: Slot
    value: Value


@dataclass(frozen=True, eq=False)
class Term:
    """One family's share of the expected log-likelihood. A mixture has one for its weights and each component.

    A "table" reads a whole row from its only slot. A "choice" has a probability for each outcome.
    """

    number: int
    family: str
    children: tuple[str, ...]
    arguments: tuple[Value, ...]
    slots: Mapping[Lookup, Slot]
    slopes: tuple[Slope, ...]

    @property
    def names(self) -> set[str]:
        return {slot.name for slot in self.slots.values()}


@dataclass(frozen=True, eq=False)
class Leaf:
    """One row of a rule, and the flat `cells` that can reach it. `parents` has None for a real parent.

    It holds where none of `unless` (cells, guard) does, and its own `guard` does. `places` are the positions
    of a choice's outcomes, or None if outcome i is position i. `trials` is set for a binomial.
    """

    cells: np.ndarray
    parents: tuple[np.ndarray | None, ...]
    unless: tuple[tuple[np.ndarray, Value], ...]
    guard: Value | None
    terms: tuple[Term, ...]
    places: tuple[Value, ...] | None = None
    trials: tuple[Value, int] | None = None


def _index(position: np.ndarray, first: int, size: int) -> np.ndarray:
    # A branch that is not taken may point anywhere; it gets no weight.
    return first + np.nan_to_num(position).clip(0, size - 1).astype(np.intp)


class Compiler:
    """Makes the leaves of a network. `smooth` names the parameters that the M-step moves."""

    def __init__(self, network: ir.Network, layout: Layout, smooth: Collection[str]) -> None:
        self.network, self.layout, self.smooth = network, layout, smooth
        self.writer = RuleWriter(network)
        self.namespace: dict[str, Any] = {}
        exec(self.writer.module(), self.namespace)
        self.known = layout.params(layout.known)
        self.functions: dict[tuple[str, Expr], Callable[..., np.ndarray]] = {}
        self.terms = 0

    def leaves(self, rule: ir.Rule) -> Iterator[Leaf]:
        finite = self.network.finite_parents(rule)
        sizes = [len(self.network.domain(parent.variable)) for parent in finite]
        grid = dict(zip(finite, np.indices(sizes).reshape(len(sizes), -1))) if sizes else {}
        left = np.ones(int(np.prod(sizes)), bool)
        guarded: list[tuple[np.ndarray, Expr]] = []
        for case in rule.cases:
            matches = left.copy()
            for parent, pattern in zip(rule.parents, case.patterns):
                if pattern is not None:
                    matches &= np.isin(grid[parent], list(pattern))
            if matches.any() and set(self.network.parameters_of(case.result)) & set(self.smooth):
                self.rule, cells = rule, np.flatnonzero(matches)
                self.parents = tuple(grid[p][cells, None] if p in grid else None for p in rule.parents)
                unless = tuple((m[cells, None], self._value(g)) for m, g in guarded if m[cells].any())
                guard = None if case.guard is None else self._value(case.guard)
                yield Leaf(cells, self.parents, unless, guard, *self._parts(case.result))
            if case.guard is None:
                left &= ~matches
            else:
                guarded.append((matches, case.guard))

    def _parts(self, result: Result) -> tuple[Any, ...]:
        """A leaf's terms, places and trials."""
        assert not isinstance(result, Point)
        if isinstance(result, Row):
            return ((self._term("table", (Lookup(result.name, result.indices),)),),)
        if isinstance(result, Mixture):
            components = (self._term(part.name, part.arguments) for part in result.components)
            return ((self._term("choice", result.weights), *components),)
        if isinstance(result, Family) and result.name == "binomial":
            (trials, p), domain = result.arguments, self.network.variables[self.rule.children[0]].domain
            return (self._trial(p),), None, (self._value(trials), domain.start if domain else 0)
        if isinstance(result, Family):
            return ((self._term(result.name, result.arguments),),)
        places, shares = (tuple(entry[i] for entry in result.entries) for i in (0, 1))
        size = len(self.network.domain(self.rule.children[0]))
        if result.others is not None or places != tuple(map(Number, range(size))):
            shares += () if result.others is None else (result.others,)
            return (self._term("choice", shares),), tuple(map(self._value, places))
        if size == 2 and algebra.are_complements(*shares):
            return ((self._trial(shares[1]),),)
        return ((self._term("choice", shares),),)

    def _trial(self, p: Expr) -> Term:
        """Failure and success. A logistic one is a softmax, whose derivatives keep their digits."""
        if isinstance(p, Call) and p.function == "sigmoid":
            return self._term("softmax", (algebra.ZERO, *p.arguments))
        return self._term("choice", (algebra.call("rest", p), p))

    def _term(self, family: str, arguments: tuple[Expr, ...]) -> Term:
        arguments = tuple(algebra.inlined(self.network, argument, self.smooth) for argument in arguments)
        reads = [(i, cell) for i, part in enumerate(arguments) for cell in algebra.lookups(part, self.smooth)]
        slots = {cell: self._slot(cell) for _, cell in reads}
        slopes = tuple(
            Slope(i, slots[cell], self._value(algebra.derivative(arguments[i], cell))) for i, cell in reads
        )
        self.terms += 1
        return Term(self.terms, family, self.rule.children, tuple(map(self._value, arguments)), slots, slopes)

    def _slot(self, cell: Lookup) -> Slot:
        parameter, first = self.network.parameters[cell.name], self.layout.slices[cell.name].start
        position = self._value(algebra.flat_position(parameter.axes, cell.indices))
        size = parameter.value.size - int(np.prod(parameter.value.shape[len(cell.indices) :])) + 1
        constant = None if position.constant is None else _index(position.constant, first, size)
        return Slot(cell.name, position, first, size, constant)

    def _value(self, expression: Expr) -> Value:
        key = self.rule.key, expression
        if key not in self.functions:
            name = self.writer.namer.fresh("learned value")
            exec(self.writer.expression(name, self.rule.parents, expression), self.namespace)
            self.functions[key] = self.namespace[name]
        function = self.functions[key]
        if any(map(self._varies, self.network.reads(expression))):
            return Value(expression, function, None)
        with np.errstate(all="ignore"):
            return Value(expression, function, np.atleast_2d(function(self.known, 0, *self.parents)))

    def _varies(self, part: Expr | Result) -> bool:
        if isinstance(part, Parent):
            return not self.network.is_finite(part.variable)
        return isinstance(part, Time) or (isinstance(part, Lookup) and part.name in self.layout.slices)
