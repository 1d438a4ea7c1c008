"""The checked two-slice network that every later stage reads. Arrays, loops and `?` are gone from it."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ..errors import Diagnostic, Span
from ..limits import Limits
from .expressions import Expr, Lookup, Parent, Result, Row, Time, walk


@dataclass(frozen=True)
class Domain:
    """An ordered set. `labels` are as users write them: ("false", "true"), ("1", "2"), ("mild", "severe")."""

    labels: tuple[str, ...]
    kind: Literal["bool", "range", "labels"] = "labels"
    name: str | None = field(default=None, compare=False)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def start(self) -> int:
        """The number that position 0 counts as."""
        return int(self.labels[0]) if self.kind == "range" else 0

    @cached_property
    def values(self) -> tuple[bool | int | str, ...]:
        """The members as Python shows them to users."""
        if self.kind == "bool":
            return (False, True)
        return tuple(map(int, self.labels)) if self.kind == "range" else self.labels

    def position(self, value: object) -> int | None:
        """Where a label, number or truth that a user gave stands, or None if it is no member."""
        return self._positions.get(value) if isinstance(value, str | int | float | np.generic) else None

    @cached_property
    def _positions(self) -> dict[object, int]:
        spellings = (self.labels, self.values)
        return {member: i for members in spellings for i, member in enumerate(members)}


BOOL = Domain(("false", "true"), "bool")


@dataclass(frozen=True)
class Variable:
    """`domain` is set exactly for the finite kind. `default` is a position, or a number."""

    name: str
    role: Literal["hidden", "observed", "input", "action"]
    kind: Literal["finite", "real", "count"]
    domain: Domain | None
    span: Span
    column: str
    cuts: tuple[float, ...] = ()
    static: bool = False
    default: float | None = None


@dataclass(frozen=True)
class Axis:
    title: str
    domain: Domain


@dataclass(frozen=True)
class Owner:
    """Where a bare `?` stood: the rule's key, and an argument name that is unique within that rule."""

    rule: str
    argument: str


@dataclass(frozen=True, eq=False)
class Parameter:
    """An array of numbers that can change without compiling again.

    `axes` covers every dimension. The last one holds a `dist`'s outcomes, and the last two a `covariance`.
    `value` is NaN exactly where `unknown` is true; there `start` holds the user's starting value, or NaN.
    The unknown cells of a `dist` row share what its known cells leave.

    A bare `?` becomes a parameter with an `owner`, named "RULE KEY.ARGUMENT". Its first axes are the rule's
    finite parents. Cells that never reach the `?` are known, and hold a valid value that nothing reads.
    """

    name: str
    kind: Literal["real", "positive", "prob", "dist", "covariance"]
    axes: tuple[Axis, ...]
    value: np.ndarray
    unknown: np.ndarray
    start: np.ndarray
    span: Span
    owner: Owner | None = None


@dataclass(frozen=True, eq=False)
class Formula:
    """A parameter defined from others or from `t`: an expression for each cell, in row-major order."""

    name: str
    kind: Literal["real", "positive", "prob", "dist"]
    axes: tuple[Axis, ...]
    cells: tuple[Expr, ...]
    span: Span


@dataclass(frozen=True)
class Case:
    """One row. `patterns` holds the positions that each parent may take, or None for any."""

    patterns: tuple[frozenset[int] | None, ...]
    guard: Expr | None
    result: Result
    span: Span


@dataclass(frozen=True, eq=False)
class Rule:
    """The factor of `children` (several only for mvnormal). The first case that matches wins."""

    children: tuple[str, ...]
    parents: tuple[Parent, ...]
    cases: tuple[Case, ...]
    span: Span
    initial: bool = False

    @property
    def key(self) -> str:
        """Its name everywhere: "size", "initial size" or "hr, map"."""
        return "initial " * self.initial + ", ".join(self.children)


@dataclass(frozen=True, eq=False)
class Reward:
    """One statement's share of the part `name`. Every result is a `Point`."""

    name: str
    timing: Literal["slice", "transition", "final"]
    parents: tuple[Parent, ...]
    cases: tuple[Case, ...]
    span: Span


@dataclass(frozen=True, eq=False)
class Reveal:
    """An `observe` statement. `initially` is its condition in slice 0, and reads no parent."""

    variable: str
    parents: tuple[Parent, ...]
    condition: Expr
    initially: Expr
    span: Span


@dataclass(frozen=True, eq=False)
class Requirement:
    parents: tuple[Parent, ...]
    condition: Expr
    span: Span


@dataclass(frozen=True)
class Split:
    """A leaf that learning replaced by a mixture: the rule's key, the case in the spec's own rule, the
    positions of the finite parents, and the number of components."""

    rule: str
    case: int
    cell: tuple[int, ...]
    components: int


@dataclass(frozen=True)
class Source:
    """What was loaded, whole, so that a plan file can hold its model and load it again."""

    file: str
    text: str
    format: Literal["dbn", "pomdp", "pomdpx"] = "dbn"
    settings: Mapping[str, Any] = field(default_factory=dict)

    def excerpt(self, span: Span) -> str:
        """The first line of `span`, whole."""
        return self._lines[span.line - 1] if 0 < span.line <= len(self._lines) else ""

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.replace("\r\n", "\n").split("\n")


@dataclass(frozen=True, eq=False)
class Network:
    """`first` holds the rules of slice 0 and `later` those of every other slice, each with parents before
    children and actions last. A variable with no `initial` rule has the same `Rule` object in both; in
    slice 0 it reads a finite `prev` parent at position 0 (a bool action is false) and a real one as blank.
    Inputs, and actions without behaviour, have no rule. A formula comes after those that it reads.
    """

    name: str
    source: Source
    variables: Mapping[str, Variable]
    first: tuple[Rule, ...]
    later: tuple[Rule, ...]
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    formulas: Mapping[str, Formula] = field(default_factory=dict)
    constants: Mapping[str, Any] = field(default_factory=dict)
    rewards: tuple[Reward, ...] = ()
    reveals: tuple[Reveal, ...] = ()
    requirements: tuple[Requirement, ...] = ()
    horizon: int | None = None
    discount: float = 1.0
    splits: tuple[Split, ...] = ()
    limits: Limits = Limits()
    warnings: tuple[Diagnostic, ...] = ()

    @cached_property
    def rules(self) -> dict[str, Rule]:
        """Each rule once, by its key."""
        return {rule.key: rule for rule in self.first + self.later}

    @cached_property
    def given(self) -> tuple[str, ...]:
        """The variables that are conditioned on: inputs, and actions without a rule."""
        ruled = {child for rule in self.first + self.later for child in rule.children}
        return tuple(name for name in self.variables if name not in ruled)

    @cached_property
    def interface(self) -> tuple[str, ...]:
        """The finite variables that the next slice reads."""
        read = {p.variable for rule in self.later for p in self.finite_parents(rule) if p.lag == "prev"}
        return tuple(name for name in self.variables if name in read)

    @property
    def has_unknowns(self) -> bool:
        return any(parameter.unknown.any() for parameter in self.parameters.values())

    def named(self, role: str) -> tuple[str, ...]:
        return tuple(name for name, variable in self.variables.items() if variable.role == role)

    def domain(self, name: str) -> Domain:
        """The domain of a variable that is known to be finite."""
        domain = self.variables[name].domain
        assert domain is not None, f"{name} is not finite"
        return domain

    def joint_states(self, names: Iterable[str]) -> int:
        return math.prod(len(self.domain(name)) for name in names)

    def is_finite(self, name: str) -> bool:
        return self.variables[name].domain is not None

    def finite_parents(self, rule: Rule | Reward) -> tuple[Parent, ...]:
        return tuple(parent for parent in rule.parents if self.is_finite(parent.variable))

    def reads(self, node: Rule | Reward | Expr | Result) -> Iterator[Expr | Result]:
        """Everything that `node` computes with, through formulas too."""
        pending: list[Any] = [node]
        if isinstance(node, Rule | Reward):
            pending = [(case.guard, case.result) for case in node.cases]
        seen = set()
        while pending:
            for part in walk(pending.pop()):
                yield part
                if isinstance(part, Lookup) and part.name in self.formulas and part.name not in seen:
                    seen.add(part.name)
                    pending.append(self.formulas[part.name].cells)

    def reads_time(self, node: Rule | Reward | Expr | Result) -> bool:
        return any(isinstance(part, Time) for part in self.reads(node))

    def parameters_of(self, node: Rule | Reward | Expr | Result) -> tuple[str, ...]:
        names = {part.name for part in self.reads(node) if isinstance(part, Lookup | Row)}
        return tuple(sorted(names & self.parameters.keys()))
