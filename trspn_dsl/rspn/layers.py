"""The recurrent sum-product network of a model, as layers: Algorithm 1 of Dejl et al. (2022).

A layer stands for one node for each assignment of its `context`, and its axes follow that context. The
layers of a piece form a chain from the root down. Names are for people: the proofs and `unroll` follow only
the axes and the pointers.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from ..network.bound import Bound
from ..network.expressions import Mixture, Parent
from ..network.ir import Network, Rule
from .order import Frontier, Step, narrow_order

if TYPE_CHECKING:
    from .graph import Graph

PieceName = Literal["top", "template", "bottom", "single"]


@dataclass(frozen=True, eq=False)
class Pointers:
    """A number for each node or edge of a layer. It varies only along `axes`, which `index` has in order."""

    axes: tuple[int, ...]
    index: np.ndarray

    def at(self, position: Sequence[int]) -> int:
        return int(self.index[tuple(position[axis] for axis in self.axes)])


@dataclass(frozen=True, eq=False)
class Indicators:
    """Leaves [variable = label]. `labels` gives each product node the position of its label."""

    variable: str
    labels: Pointers


@dataclass(frozen=True, eq=False)
class Distributions:
    """Leaves that hold P(children | parents) for a rule with no finite variable that anything reads.

    `rows` gives each product node its row of the rule's table. A row in `mixtures` was split by learning:
    it is a sum node over that many leaves.
    """

    rule: str
    rows: Pointers
    mixtures: Mapping[int, int]


@dataclass(frozen=True, eq=False)
class SumLayer:
    """Sum nodes with an edge for each of the `fan` labels of `variable`.

    Edges have the axes of the nodes and then one for the label. `cells` gives each edge its cell of the
    table of `rule`, counted in row-major order over the finite parents and the child. A variable that is
    conditioned on has no rule, and even weights. An edge leads to the node of the next layer whose
    position on axis i is the edge's on axis `below[i]`.
    """

    variable: str
    context: tuple[Parent, ...]
    shape: tuple[int, ...]
    fan: int
    rule: str | None
    cells: Pointers | None
    below: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class ProductLayer:
    """Product nodes, each of one leaf and the node of the next layer that `below` picks."""

    context: tuple[Parent, ...]
    shape: tuple[int, ...]
    leaves: Indicators | Distributions
    below: tuple[int, ...]

    @property
    def pointers(self) -> Pointers:
        """Which leaf each node has."""
        return self.leaves.labels if isinstance(self.leaves, Indicators) else self.leaves.rows


Layer = SumLayer | ProductLayer


@dataclass(frozen=True, eq=False)
class Piece:
    """One slice. Its last layer leads to placeholders, one for each assignment of `outputs`, which stand for
    the first layer of the next piece. Its own first layer has a node for each assignment of `inputs`."""

    name: PieceName
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    layers: tuple[Layer, ...]

    @property
    def initial(self) -> bool:
        return self.name in ("top", "single")

    def __repr__(self) -> str:
        return f"<{self.name}: {len(self.layers)} layers>"


@dataclass(frozen=True, eq=False)
class Rspn:
    """A record of L slices is `top`, L - 2 copies of `template` and `bottom`; one of 1 slice is `single`."""

    bound: Bound
    top: Piece
    template: Piece
    bottom: Piece
    single: Piece

    def __repr__(self) -> str:
        return f"<Rspn {self.bound.network.name}: interface ({', '.join(self.interface)})>"

    @property
    def interface(self) -> tuple[str, ...]:
        """The finite variables that the next slice reads."""
        return self.template.inputs

    @property
    def pieces(self) -> tuple[Piece, ...]:
        return (self.top, self.template, self.bottom, self.single)

    def piece(self, t: int, length: int) -> Piece:
        if t == 0:
            return self.single if length == 1 else self.top
        return self.bottom if t == length - 1 else self.template

    def unroll(self, length: int) -> "Graph":
        """The explicit sum, product and leaf nodes for records of `length` slices."""
        from .unrolling import unroll

        return unroll(self, length)


def build_rspn(bound: Bound) -> Rspn:
    network = bound.network
    interface = network.interface
    tables: dict[tuple[int, ...], np.ndarray] = {}
    return Rspn(
        bound,
        top=_piece(network, "top", (), interface, tables),
        template=_piece(network, "template", interface, interface, tables),
        bottom=_piece(network, "bottom", interface, (), tables),
        single=_piece(network, "single", (), (), tables),
    )


def table_shape(network: Network, rule: Rule) -> tuple[int, ...]:
    """The rows of a rule's table: an axis for each finite parent, in the header's order."""
    return tuple(len(network.domain(parent.variable)) for parent in network.finite_parents(rule))


def mixture_rows(network: Network, rule: Rule) -> dict[int, int]:
    """The rows of a rule's table that may hold a mixture, and the most components that each may have."""
    shape, rows = table_shape(network, rule), dict[int, int]()
    for case in rule.cases:
        if isinstance(case.result, Mixture):
            patterns = [
                p for parent, p in zip(rule.parents, case.patterns) if network.is_finite(parent.variable)
            ]
            matched = np.ix_(*(range(size) if p is None else sorted(p) for size, p in zip(shape, patterns)))
            for row in np.arange(math.prod(shape)).reshape(shape)[matched].ravel().tolist():
                rows[row] = max(rows.get(row, 0), len(case.result.components))
    return rows


def _steps(network: Network, initial: bool, outputs: tuple[str, ...]) -> list[Step]:
    steps = []
    for rule in network.first if initial else network.later:
        reads = tuple(p for p in network.finite_parents(rule) if p.lag == "now" or not initial)
        after = tuple(p.variable for p in rule.parents if p.lag == "now")
        steps.append(Step(rule.children, rule, reads, after))
    read = {*outputs, *(p.variable for step in steps for p in step.reads if p.lag == "now")}
    ruled = {name for step in steps for name in step.variables}
    return steps + [Step((name,)) for name in network.variables if name in read and name not in ruled]


def _piece(
    network: Network,
    name: PieceName,
    inputs: tuple[str, ...],
    outputs: tuple[str, ...],
    tables: dict[tuple[int, ...], np.ndarray],
) -> Piece:
    sizes = {v.name: len(v.domain) for v in network.variables.values() if v.domain is not None}
    steps = _steps(network, name in ("top", "single"), outputs)
    entering, leaving = tuple(Parent(v, "prev") for v in inputs), tuple(map(Parent, outputs))
    frontier = Frontier(steps, entering, leaving)

    def shape(context: Sequence[Parent]) -> tuple[int, ...]:
        return tuple(sizes[held.variable] for held in context)

    def pointers(table: Sequence[Parent], context: tuple[Parent, ...]) -> Pointers:
        """Number the table's cells. In slice 0 a `prev` action is in no context, and stays at position 0."""
        if shape(table) not in tables:
            cells = math.prod(shape(table))
            tables[shape(table)] = np.arange(cells, dtype=np.min_scalar_type(-cells)).reshape(shape(table))
            tables[shape(table)].flags.writeable = False
        index = tables[shape(table)][(*(slice(None) if p in context else 0 for p in table), ...)]
        return Pointers(_positions([p for p in table if p in context], context), index)

    def layers() -> Iterator[Layer]:
        order = narrow_order(steps, entering, leaving, sizes)
        for step in order:
            above, own, rule = frontier.context, Parent(step.variables[0]), step.rule
            frontier.take(step)
            context = frontier.context
            below = leaving if step is order[-1] else context
            parents = network.finite_parents(rule) if rule else ()
            if rule and own not in context:
                leaves = Distributions(rule.key, pointers(parents, above), mixture_rows(network, rule))
                yield ProductLayer(above, shape(above), leaves, _positions(below, above))
                continue
            edges = (*above, own)
            key, cells = (rule.key, pointers((*parents, own), edges)) if rule else (None, None)
            fan = sizes[own.variable]
            yield SumLayer(own.variable, above, shape(above), fan, key, cells, _positions(context, edges))
            indicators = Indicators(own.variable, pointers((own,), context))
            yield ProductLayer(context, shape(context), indicators, _positions(below, context))

    return Piece(name, inputs, outputs, tuple(layers()))


def _positions(wanted: Sequence[Parent], context: Sequence[Parent]) -> tuple[int, ...]:
    axis = {held: i for i, held in enumerate(context)}
    return tuple(axis[held] for held in wanted)
