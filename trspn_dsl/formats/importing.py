"""Assembling a network of array-valued rules from another tool's tables."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from numbers import Real
from pathlib import PurePath
from typing import Any, Literal

import numpy as np

from ..errors import Error
from ..limits import Limits
from ..network.expressions import Lookup, Number, Parent, Point, Row
from ..network.ir import Axis, Case, Domain, Network, Parameter, Reward, Rule, Source, Variable
from ..syntax.codes import Code
from ..syntax.wording import quoted
from .entries import Entries, fault, line_span, parse_numbers

# Past this many cells, a table is kept as one array for each action if that is much smaller.
SPLIT_CELLS = 100_000
# numpy's arrays have at most 64 axes, and later stages add some of their own.
MAX_PARENTS = 50

# An array with an axis for each parent (of length 1 where it does not matter), and the action that it is for.
Block = tuple[np.ndarray, tuple[Parent, int] | None]


@dataclass
class Importer:
    source: Source
    limits: Limits
    variables: dict[str, Variable] = field(default_factory=dict)
    parameters: dict[str, Parameter] = field(default_factory=dict)
    first: dict[str, Rule] = field(default_factory=dict)
    later: dict[str, Rule] = field(default_factory=dict)
    rewards: list[Reward] = field(default_factory=list)
    cells: int = 0

    def count(self, text: str, line: int) -> int:
        """The size of a domain that is given as a number."""
        if not (text.isascii() and text.isdigit() and text.strip("0")):
            raise fault(self.source, line, Code.SYNTAX, f"expected a count of at least 1, not {quoted(text)}")
        what = f"{self.source.file}:{line}: a variable has {quoted(text)} values"
        self.limits.require("expansion", float(text), what)
        return int(float(text))

    def labels(self, words: Sequence[str], line: int) -> Domain:
        self.count(str(len(words)), line)
        seen = {"*", "-"}
        for word in words:
            if word in seen:
                cause = "is a wildcard, and cannot be a name" if word in "*-" else "is listed twice"
                raise fault(self.source, line, Code.DUPLICATE, f"{quoted(word)} {cause}")
            seen.add(word)
        return Domain(tuple(words))

    def discount(self, words: Sequence[str], line: int) -> float:
        numbers = parse_numbers(self.source, line, words, probabilities=False)
        if len(numbers) != 1 or not 0 <= numbers[0] <= 1:
            raise fault(self.source, line, Code.BAD_SETTING, "the discount must be one number from 0 to 1")
        return numbers[0]

    def declare(
        self, name: str, role: Literal["hidden", "observed", "action"], domain: Domain, line: int
    ) -> None:
        self.variables[name] = Variable(name, role, "finite", domain, line_span(self.source, line), name)

    def axis(self, parent: Parent) -> Axis:
        domain = self.variables[parent.variable].domain
        assert domain is not None
        return Axis(str(parent), domain)

    def reserve(self, cells: int, title: str, line: int) -> None:
        """Count a table against the limit, before it is allocated."""
        self.cells += cells
        total = f"{self.cells:,}" if self.cells < 10**18 else "over 10^18"
        what = f"{self.source.file}:{line}: with the {title}, the tables have {total} cells"
        self.limits.require("table_cells", self.cells, what)

    def blocks(self, entries: Entries, parents: Sequence[Parent]) -> Iterator[Block]:
        """The table's arrays. Axes beyond the parents are outcomes, whose probabilities are checked."""
        outcomes = len(entries.axes) - len(parents)
        for part, action in self._parts(entries, parents):
            shape = part.shape(outcomes)
            self.reserve(math.prod(shape), entries.title, entries.line)
            table = part.dense(shape)
            if outcomes:
                case = f"{action[0]} = {self.axis(action[0]).domain.labels[action[1]]}" if action else ""
                part.rescale_rows(self.source, table, outcomes, case)
            yield table, action

    def _parts(
        self, entries: Entries, parents: Sequence[Parent]
    ) -> Sequence[tuple[Entries, tuple[Parent, int] | None]]:
        outcomes = len(entries.axes) - len(parents)
        shape = entries.shape(outcomes)
        # With two other parents or fewer, there is too little that an action could leave out.
        if math.prod(shape) > SPLIT_CELLS and len(parents) > 3:
            for axis, parent in enumerate(parents):
                if self.variables[parent.variable].role == "action" and 1 < shape[axis] <= 256:
                    parts = entries.split(axis)
                    if 4 * sum(math.prod(part.shape(outcomes)) for part in parts) < math.prod(shape):
                        return [(part, (parent, position)) for position, part in enumerate(parts)]
        return [(entries, None)]

    def add_rule(
        self,
        name: str,
        child: str,
        parents: Sequence[Parent],
        blocks: Sequence[Block],
        line: int,
        initial: bool,
    ) -> None:
        """`name` is that of the parameter that holds the rule's probabilities."""
        header, cases = self._cases(name, parents, blocks, line, child)
        rule = Rule((child,), header, cases, line_span(self.source, line), initial)
        (self.first if initial else self.later)[child] = rule

    def add_silent_start(self, child: str) -> None:
        """Nothing is observed before the first action, so slice 0 always shows the first label."""
        span = self.variables[child].span
        self.first[child] = Rule((child,), (), (Case((), None, Point(Number(0)), span),), span, initial=True)

    def add_reward(self, name: str, parents: Sequence[Parent], blocks: Sequence[Block], line: int) -> None:
        """`parents` are those of a transition reward. One that reads only the slice left is that slice's."""
        blocks = [(_without_constant_axes(table, len(parents)), action) for table, action in blocks]
        timing: Literal["slice", "transition"] = "transition"
        if all(parent.lag == "prev" for parent in _read(parents, blocks)):
            timing = "slice"
            arrived = tuple(axis for axis, parent in enumerate(parents) if parent.lag == "now")
            parents = [Parent(parent.variable) for parent in parents if parent.lag == "prev"]
            blocks = [
                (table.squeeze(arrived), at and (Parent(at[0].variable), at[1])) for table, at in blocks
            ]
        header, cases = self._cases(f"{name}_table", parents, blocks, line, None)
        self.rewards.append(Reward(name, timing, header, cases, line_span(self.source, line)))

    def _cases(
        self, name: str, parents: Sequence[Parent], blocks: Sequence[Block], line: int, child: str | None
    ) -> tuple[tuple[Parent, ...], tuple[Case, ...]]:
        span = line_span(self.source, line)
        blocks = [(_without_constant_axes(table, len(parents)), action) for table, action in blocks]
        header = _read(parents, blocks)
        cases = []
        for table, action in blocks:
            read = _read(parents, [(table, None)])
            axes = tuple(map(self.axis, (*read, Parent(child)) if child else read))
            value = np.ascontiguousarray(table).reshape([len(axis.domain) for axis in axes])
            value.flags.writeable = False
            title = self._free(f"{name}_{action[1]}" if action else name)
            self.parameters[title] = Parameter(
                title,
                "dist" if child else "real",
                axes,
                value,
                np.broadcast_to(False, value.shape),
                np.broadcast_to(np.nan, value.shape),
                span,
            )
            patterns = tuple(frozenset(action[1:]) if action and p == action[0] else None for p in header)
            cases.append(
                Case(patterns, None, Row(title, read) if child else Point(Lookup(title, read)), span)
            )
        return header, tuple(cases)

    def _free(self, name: str) -> str:
        while name in self.parameters or name in self.variables:
            name += "_"
        return name

    def network(self, discount: float) -> Network:
        settings = dict(self.source.settings)
        horizon = _setting(settings.pop("horizon", None), "horizon")
        discount = _setting(settings.pop("discount", discount), "discount")
        if settings:
            raise Error(
                f"cannot set {quoted(str(next(iter(settings))))}: "
                f"in a .{self.source.format} file only horizon and discount can be set"
            )
        if horizon is not None:
            self.limits.require("slices", horizon, f"the horizon is {horizon:,}")
        return Network(
            PurePath(self.source.file).stem,
            self.source,
            self.variables,
            self._in_order(self.first),
            self._in_order(self.later),
            self.parameters,
            rewards=tuple(self.rewards),
            horizon=horizon,
            discount=discount,
            limits=self.limits,
        )

    def _in_order(self, rules: dict[str, Rule]) -> tuple[Rule, ...]:
        arcs = {name: [p.variable for p in rule.parents if p.lag == "now"] for name, rule in rules.items()}
        try:
            return tuple(rules[name] for name in TopologicalSorter(arcs).static_order())
        except CycleError as error:
            cycle = error.args[1]
            title = f"these variables depend on each other within a step: {' -> '.join(cycle)}"
            raise fault(self.source, rules[cycle[0]].span.line, Code.CYCLE, title) from None


def _read(parents: Sequence[Parent], blocks: Sequence[Block]) -> tuple[Parent, ...]:
    return tuple(
        parent
        for axis, parent in enumerate(parents)
        if any(table.shape[axis] > 1 or (action and action[0] == parent) for table, action in blocks)
    )


def _without_constant_axes(table: np.ndarray, count: int) -> np.ndarray:
    """Shorten to 1 each of the first `count` axes along which nothing changes."""
    for axis in range(count):
        layers = np.moveaxis(table, axis, 0)
        if len(layers) > 1 and np.array_equal(layers[0], layers[-1]) and (layers == layers[0]).all():
            table = table.take([0], axis)
    return table


def _setting(value: Any, name: Literal["horizon", "discount"]) -> Any:
    number = isinstance(value, Real) and not isinstance(value, bool)
    if name == "discount":
        if not number or not 0 <= value <= 1:
            raise Error(f"the discount must be a number from 0 to 1, not {value!r}")
        return float(value)
    if value is not None and not (number and 1 <= value < math.inf and value == int(value)):
        raise Error(f"the horizon must be a whole number of at least 1, not {value!r}")
    return value and int(value)


def chain_rule(joint: np.ndarray, later: int) -> np.ndarray:
    """One factor of a joint table: that of the variable which has `later` other outcomes after it."""
    table = joint.sum(axis=tuple(range(joint.ndim - later, joint.ndim)))
    totals = table.sum(axis=-1, keepdims=True)
    return np.divide(table, totals, out=np.full_like(table, 1 / table.shape[-1]), where=totals > 0)
