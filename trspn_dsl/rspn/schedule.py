"""A network to schedules: each slice as a list of two-input products, in an order that is fixed here.

A schedule names no semiring and no memory layout. Only the interface crosses time: the finite variables that the
next slice reads, less those that are complete columns of the data, which serve as indices.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import prod
from typing import Literal

from ..errors import LimitError
from ..network.contraction_order import order
from ..network.expressions import Parent
from ..network.ir import Network, Rule
from .strands import strands

Axes = tuple[str, ...]
Purpose = Literal["record", "ahead", "choice"]

LANES = "<lanes>"
# Measured costs, in passes over a cell: a multiply-add inside a matrix product, one outside it, and a lookup.
MATRIX_TERM, LOOSE_TERM, LOOKUP = 0.15, 2.0, 3.0
TYPICAL_LANES = 256


@dataclass(frozen=True)
class Factor:
    """An indicator's `columns` are given parents. Those of leaves are variables whose cells are evidence."""

    kind: Literal["message", "indicator", "table", "leaves"]
    axes: Axes
    rules: tuple[Rule, ...] = ()
    columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Product:
    """`parts` number the factors from 0, and then the products."""

    parts: tuple[int, ...]
    axes: Axes
    summed: Axes


@dataclass(frozen=True)
class Schedule:
    """`multiplications` is for one subject and slice, and `largest` the cells of its largest tensor."""

    factors: tuple[Factor, ...]
    products: tuple[Product, ...]
    exit_axes: Axes
    multiplications: int
    largest: int
    cost: float


@dataclass(frozen=True)
class Lowering:
    """For each strand and purpose, the schedules of slice 0 and of every later slice."""

    complete: tuple[str, ...]
    unrecorded: tuple[str, ...]
    strands: tuple[Mapping[Purpose, tuple[Schedule, Schedule]], ...]


def summed_variables(network: Network) -> tuple[str, ...]:
    """The finite variables that are an axis wherever they may be blank: the hidden ones, and parents with a rule."""
    parents = {parent.variable for rule in network.rules.values() for parent in rule.parents}
    return tuple(
        name
        for name, variable in network.variables.items()
        if variable.domain and name not in network.given and (name in parents or variable.role == "hidden")
    )


def lower(
    network: Network, complete: Collection[str], unrecorded: Collection[str], purposes: Sequence[Purpose] = ()
) -> Lowering:
    """The schedules that read whole records, and those for the other `purposes` that fit the limits."""
    summed = summed_variables(network)
    complete = tuple(name for name in summed if name in complete)
    unrecorded = tuple(name for name in network.named("hidden") if name in unrecorded)
    free = [name for name in summed if name not in complete]
    interface = tuple(name for name in network.interface if name in free)
    _require(network, "interface", interface, "that cross time have {:,} joint states")

    def both(strand: frozenset[str], purpose: Purpose) -> tuple[Schedule, Schedule]:
        masked = {"record": (), "ahead": summed, "choice": network.named("action")}[purpose]
        axes = [name for name in summed if name in strand and (name in free or name in masked)]
        evidence = [name for name in axes if name not in masked and name not in unrecorded]
        carried = tuple(name for name in interface if name in strand)

        def plan(entry: Axes, rules: Sequence[Rule]) -> Schedule:
            rules = _predictable(network, rules) if purpose == "ahead" else rules
            own = [rule for rule in rules if rule.children[0] in strand]
            return _Planner(network, entry, axes, evidence).best(own, carried if purpose == "record" else ())

        return plan((), network.first), plan(carried, network.later)

    def schedules(strand: frozenset[str]) -> dict[Purpose, tuple[Schedule, Schedule]]:
        found: dict[Purpose, tuple[Schedule, Schedule]] = {"record": both(strand, "record")}
        for purpose in purposes:
            with suppress(LimitError):
                found[purpose] = both(strand, purpose)
        return found

    return Lowering(complete, unrecorded, tuple(map(schedules, strands(network, summed, interface))))


def usual_lowering(network: Network) -> Lowering:
    """For data that records no hidden variable, and has no blank in a finite parent."""
    hidden = network.named("hidden")
    return lower(network, [name for name in network.variables if name not in hidden], hidden)


def _predictable(network: Network, rules: Sequence[Rule]) -> list[Rule]:
    """The rules of the hidden and observed variables that depend on no real or count of their own slice."""
    unread = {name for name in network.variables if not network.is_finite(name) and name not in network.given}
    kept = []
    for rule in rules:
        if any(parent.lag == "now" and parent.variable in unread for parent in rule.parents):
            unread.update(rule.children)
        elif network.variables[rule.children[0]].role != "action":
            kept.append(rule)
    return kept


def _require(network: Network, limit: str, names: Sequence[str], what: str) -> None:
    size = network.joint_states(names)
    if names:
        listed = ", ".join(names[:12]) + (f" and {len(names) - 12} more" if len(names) > 12 else "")
        place = network.variables[names[0]].span
        network.limits.require(limit, size, f"{place}: the variables {listed} {what.format(size)}")


class _Planner:
    """Plans one slice. `free` are the variables of this slice that are axes, and `entry` those of the last."""

    def __init__(self, network: Network, entry: Axes, free: Collection[str], evidence: Sequence[str]) -> None:
        self.network, self.evidence = network, evidence
        self.entry = tuple(str(Parent(name, "prev")) for name in entry)
        self.variables = {**dict(zip(self.entry, entry)), **{name: name for name in free}}
        self.sizes = {axis: len(network.domain(name)) for axis, name in self.variables.items()} | {
            LANES: TYPICAL_LANES
        }

    def cells(self, axes: Collection[str]) -> int:
        return prod(self.sizes[axis] for axis in axes if axis != LANES)

    def best(self, rules: Sequence[Rule], exit_axes: Axes) -> Schedule:
        forms = dict.fromkeys(self._factors(rules, stack) for stack in (True, False))
        candidates = (self._schedule(f, path, exit_axes) for f in forms for path in self._paths(f, exit_axes))
        schedule = min(candidates, key=lambda candidate: candidate.cost)
        widest = max((tensor.axes for tensor in (*schedule.factors, *schedule.products)), key=self.cells)  # type: ignore[attr-defined]
        names = [self.variables[axis] for axis in widest if axis in self.variables]
        _require(self.network, "table_cells", names, "must be held together, in a table of {:,} cells")
        return schedule

    def _factors(self, rules: Sequence[Rule], stack: bool) -> tuple[Factor, ...]:
        """With `stack`, a table whose given parents have few combinations is applied for all, and one is kept."""
        factors: list[Factor] = [Factor("message", self.entry)]
        places: dict[frozenset[str], int] = {}

        def add_leaf(axes: Axes, rules: tuple[Rule, ...], columns: Axes) -> None:
            place = places.setdefault(frozenset(axes), len(factors))
            if place == len(factors):
                factors.append(Factor("leaves", axes))
            old = factors[place]
            factors[place] = Factor("leaves", old.axes, old.rules + rules, old.columns + columns)

        for rule in rules:
            parents, child = self.network.finite_parents(rule), rule.children[0]
            axes = tuple(name for name in (*map(str, parents), child) if name in self.sizes)
            given = [parent for parent in parents if str(parent) not in self.sizes]
            cases = prod(len(self.network.domain(parent.variable)) for parent in given)
            tabular = child in axes and len(parents) == len(rule.parents)
            if tabular and not given:
                factors.append(Factor("table", axes, (rule,)))
            elif tabular and stack and len(axes) > 1 and cases <= 32:
                axis, columns = f"case of {child}", tuple(map(str, given))
                self.sizes[axis] = cases
                factors += [
                    Factor("indicator", (axis,), (), columns),
                    Factor("table", (*axes, axis), (rule,), columns),
                ]
            else:
                add_leaf(axes, (rule,), ())
            if child in self.evidence:
                add_leaf((child,), (), (child,))
        return tuple(factors)

    def _paths(self, factors: Sequence[Factor], exit_axes: Axes) -> Iterator[list[tuple[int, int]]]:
        """The fewest multiplications; and the order that keeps most of them inside matrix products."""
        operands = [factor.axes + (LANES,) * (factor.kind != "table") for factor in factors]
        kept = (*exit_axes, LANES)
        yield [(pair.left, pair.right) for pair in order(operands, kept, self.sizes)]
        late = [i for i, f in enumerate(factors) if f.kind == "leaves" and set(f.axes) <= set(exit_axes)]
        if late:
            path, roots = list[tuple[int, int]](), []
            for group in ([i for i in range(len(factors)) if i not in late], list(late)):
                for pair in order([operands[i] for i in group], kept, self.sizes):
                    path.append((group[pair.left], group[pair.right]))
                    group.append(len(factors) + len(path) - 1)
                roots.append(group[-1])
            yield [*path, (roots[0], roots[1])]

    def _schedule(
        self, factors: tuple[Factor, ...], path: Sequence[tuple[int, ...]], exit_axes: Axes
    ) -> Schedule:
        tensors = [factor.axes for factor in factors]
        shared = [factor.kind == "table" for factor in factors]
        readers = {axis: sum(axis in axes for axes in tensors) + (axis in exit_axes) for axis in self.sizes}
        products, multiplications = [], 0
        cost = sum(LOOKUP * self.cells(f.axes) * len(f.rules) for f in factors if f.kind == "leaves") + 0.0
        for parts in path or [(0,)]:
            inputs = [axis for part in parts for axis in tensors[part]]
            for axis in inputs:
                readers[axis] -= 1
            both = tuple(dict.fromkeys(inputs))
            axes, summed = (tuple(a for a in both if bool(readers[a]) == wanted) for wanted in (True, False))
            for axis in axes:
                readers[axis] += 1
            products.append(Product(parts, axes, summed))
            tensors.append(axes)
            shared.append(all(shared[part] for part in parts))
            terms = min(self.cells(both), 10**100)
            if shared[-1]:
                cost += terms / TYPICAL_LANES
                continue
            multiplications += terms
            if summed and any(shared[part] for part in parts):
                cost += MATRIX_TERM * terms + min(self.cells(axes), terms)
            else:
                cost += terms * (LOOSE_TERM if summed else 1)
        largest = max(self.cells(axes) for axes, is_shared in zip(tensors, shared) if not is_shared)
        return Schedule(factors, tuple(products), exit_axes, multiplications, largest, cost)
