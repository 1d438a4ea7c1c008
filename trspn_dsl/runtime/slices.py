"""One slice of the network as a tree of products, and the passes that are derived from that tree.

A generated function describes its slice by calling the methods of a `Slice`. The step that results is linear in
its message and never normalises. Its reverse gives the flows of Algorithm 2 (Dejl et al. 2022).
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from threading import Lock
from typing import NamedTuple

import numpy as np

from .kernels import LANES, Axes, Program, Routine, Tensor
from .rules import Rule, Variable
from .semirings import Semiring


@dataclass(frozen=True, eq=False)
class Node:
    """A tensor of the slice; `axes` leaves the lanes out. It is the message, a factor, or a product of `parts`.

    A finite parent or child of a rule that is not among `axes` is read from the data.
    """

    kind: str
    axes: Axes
    parts: tuple = ()
    rules: tuple[Rule, ...] = ()
    columns: tuple[str, ...] = ()


class Slice:
    """`opening` marks slice 0."""

    def __init__(
        self,
        describe: Callable[["Slice"], Node],
        variables: Mapping[str, Variable],
        rules: Mapping[str, Rule],
        opening: bool,
    ) -> None:
        self.variables, self.rules, self.opening = variables, rules, opening
        self.sizes = {name: len(variable.labels) for name, variable in variables.items()}
        self.sizes |= {f"prev({name})": size for name, size in self.sizes.items()}
        self.nodes: list[Node] = []
        self.root = describe(self)
        self.factors = [node for node in self.nodes if node.kind not in ("message", "product")]
        self.timed = any(node.kind == "table" and node.rules[0].timed for node in self.nodes)
        # The size of the largest tensor that has lanes.
        shared = {node for node in self.nodes if node.kind == "table"}
        for node in self.nodes:
            shared |= {node} if node.parts and shared.issuperset(node.parts) else set()
        self.largest = max(self.cells(node) for node in self.nodes if node not in shared)
        self._passes: dict[tuple, Passes] = {}

    def _add(self, node: Node) -> Node:
        self.nodes.append(node)
        return node

    def message(self, *axes: str) -> Node:
        """What the slices before this one say of the interface."""
        self.entry = self._add(Node("message", axes))
        return self.entry

    def indicator(self, axis: str, columns: Sequence[str]) -> Node:
        """1 for the recorded combination of `columns`, and 0 for the others, on one new axis."""
        self.sizes[axis] = prod(self.sizes[column] for column in columns)
        return self._add(Node("indicator", (axis,), columns=tuple(columns)))

    def table(self, rule: str, axes: Sequence[str], indicator: Node | None = None) -> Node:
        """A rule's probabilities, which are the same for every subject."""
        columns = indicator.columns if indicator else ()
        return self._add(Node("table", tuple(axes), rules=(self.rules[rule],), columns=columns))

    def leaves(self, axes: Sequence[str], rules: Sequence[str] = (), evidence: Sequence[str] = ()) -> Node:
        """The product of `rules` at each subject's data, and of what is recorded of the variable `evidence`."""
        return self._add(
            Node("leaves", tuple(axes), (), tuple(self.rules[key] for key in rules), tuple(evidence))
        )

    def product(self, *parts: Node, sum_out: Sequence[str] = ()) -> Node:
        """The product of one or two tensors, summed over the axes that nothing later reads."""
        axes = dict.fromkeys(axis for part in parts for axis in part.axes if axis not in sum_out)
        return self._add(Node("product", tuple(axes), parts))

    def result(self, node: Node, *axes: str) -> Node:
        """The message for the next slice."""
        self.exit_axes = axes
        return node

    def shape(self, axes: Axes) -> tuple[int, ...]:
        return tuple(self.sizes[axis] for axis in axes)

    def cells(self, node: Node) -> int:
        return prod(self.shape(node.axes))

    def passes(self, ring: Semiring, aligned: bool) -> "Passes":
        """`aligned` says that all lanes are at the same t."""
        if (ring, aligned) not in self._passes:
            self._passes[ring, aligned] = Passes(self, ring, aligned)
        return self._passes[ring, aligned]


class Sum(NamedTuple):
    """The axes that a product sums out, and the other axes of each of its parts."""

    axes: Axes
    others: list[Axes]


class Passes:
    """The routines of a slice in one semiring.

    Each takes the message, then (in reverse) the result and its adjoint, then the `varying` factors.
    """

    def __init__(self, slice: Slice, ring: Semiring, aligned: bool) -> None:
        self.slice, self.program = slice, Program(ring, slice.sizes)
        self.fixed = [node for node in slice.factors if node.kind == "table" and not node.rules[0].timed]
        self.varying = [node for node in slice.factors if node not in self.fixed]
        self.values: dict[Node, Tensor] = {}
        for node in slice.nodes:
            if node.parts:
                parts, kept = [self.values[part] for part in node.parts], (*node.axes, LANES)
                single = len(parts) == 1
                value = (
                    self.program.reduced(parts[0], kept)
                    if single
                    else self.program.contracted(parts[0], parts[1], kept)
                )
            else:
                shared = node.kind == "table" and (aligned or not node.rules[0].timed)
                value = self.program.new(node.axes if shared else (*node.axes, LANES))
            self.values[node] = value
        exit_axes = (*slice.exit_axes, LANES)
        self.values[slice.root] = self.program.arranged(self.values[slice.root], exit_axes)
        self.exit_adjoint = self.program.new(exit_axes)
        self.forward = self._routine([], [self.values[slice.root]])
        self._reverses: dict[tuple, Routine] = {}
        self._adjoints: dict[Node, Tensor] = {}
        self._flows: dict[Node, Tensor] = {}
        self._sums: tuple[list[Sum], Routine] | None = None
        self._lock = Lock()

    def _routine(self, extra: list[Tensor], outputs: list[Tensor]) -> Routine:
        inputs = [self.values[self.slice.entry], *extra, *(self.values[node] for node in self.varying)]
        return Routine(self.program, [self.values[node] for node in self.fixed], inputs, outputs)

    def _derive(self) -> None:
        """Write every node's adjoint and flow. A routine then keeps only those that it needs."""
        program, root = self.program, self.slice.root
        self._adjoints[root] = self.exit_adjoint
        self._flows[root] = program.flow(self.values[root], self.exit_adjoint)
        for node in reversed(self.slice.nodes):
            whole = all(set(part.axes) <= set(node.axes) for part in node.parts)
            for part, other in zip(node.parts, reversed(node.parts)):
                value, adjoint = self.values[part], self._adjoints[node]
                if other is not part:
                    adjoint = program.contracted(adjoint, self.values[other], value.axes)
                self._adjoints[part] = adjoint = self._widened(adjoint, value.axes)
                # A product hands all of its flow to each part.
                self._flows[part] = (
                    program.marginal(self._flows[node], value.axes) if whole else program.flow(value, adjoint)
                )

    def _widened(self, adjoint: Tensor, axes: Axes) -> Tensor:
        lacking = tuple(axis for axis in axes if axis not in adjoint.axes)
        if not lacking:
            return adjoint
        shape = self.slice.shape(lacking)
        return self.program.emit(
            lambda x, _: np.broadcast_to(x, shape + x.shape), adjoint, adjoint, lacking + adjoint.axes
        )

    def reverse(self, adjoint: bool, wanted: tuple[Node | str, ...]) -> Routine:
        """Gives the flow of each factor or the marginal of each variable, and last the message's adjoint."""
        with self._lock:
            if (adjoint, wanted) not in self._reverses:
                if not self._flows:
                    self._derive()
                outputs = [self._posterior(item) for item in wanted]
                if adjoint:
                    entry = self.slice.entry
                    outputs.append(self.program.arranged(self._adjoints[entry], self.values[entry].axes))
                extra = [self.values[self.slice.root], self.exit_adjoint]
                self._reverses[adjoint, wanted] = self._routine(extra, outputs)
            return self._reverses[adjoint, wanted]

    def _posterior(self, item: Node | str) -> Tensor:
        if isinstance(item, Node):
            return self.program.arranged(self._flows[item], self.values[item].axes)
        holders = [node for node in reversed(self.slice.nodes) if item in node.axes]
        node = min(holders, key=lambda node: (LANES not in self.values[node].axes, self.slice.cells(node)))
        if LANES in self.values[node].axes:
            return self.program.marginal(self._flows[node], (item, LANES))
        joint = self.program.contracted(self.values[node], self._lane_adjoint(node), (item, LANES))
        return self.program.arranged(self.program.plain(joint), (item, LANES))

    def _lane_adjoint(self, node: Node) -> Tensor:
        """The adjoint of a tensor that the lanes share, before it is summed over them."""
        if LANES in self.values[node].axes:
            return self._adjoints[node]
        [product] = (other for other in self.slice.nodes if node in other.parts)
        adjoint = self._lane_adjoint(product)
        for other in set(product.parts) - {node}:
            adjoint = self.program.contracted(adjoint, self.values[other], (*node.axes, LANES))
        return adjoint

    def sums(self) -> tuple[list[Sum], Routine]:
        """The sums from last to first, and a routine that gives their parts with the summed axes leading."""
        with self._lock:
            if self._sums is None:
                sums, parts = [], []
                for node in reversed(self.slice.nodes):
                    summed = tuple(dict.fromkeys(a for p in node.parts for a in p.axes if a not in node.axes))
                    if summed:
                        tensors = [self.values[part] for part in node.parts]
                        others = [tuple(a for a in tensor.axes if a not in summed) for tensor in tensors]
                        sums.append(Sum(summed, others))
                        for tensor, rest in zip(tensors, others):
                            parts.append(
                                self.program.grouped(tensor, [(a,) for a in summed + (rest or (LANES,))])
                            )
                self._sums = sums, self._routine([], parts)
            return self._sums
