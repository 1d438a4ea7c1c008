"""What is derived from a slice's tree of products: its step, its reverse, and the sums that decoding retraces.

The step is linear in its message and never normalises. Its reverse gives the flows of Algorithm 2 (Dejl et al. 2022).
"""

from threading import Lock
from typing import NamedTuple

import numpy as np

from .kernels import LANES, Axes, Program, Routine, Tensor
from .semirings import MAX, Semiring
from .slices import Node, Slice


class Sum(NamedTuple):
    """The axes that a product sums out, and the other axes of each of its parts."""

    axes: Axes
    others: list[Axes]


class Routines:
    """The routines of a slice in one semiring.

    Each takes the message, then (in reverse) the result and its adjoint, then the `varying` factors.
    """

    def __init__(self, slice: Slice, ring: Semiring, aligned: bool) -> None:
        self.slice, self.program = slice, Program(ring, slice.sizes, (*slice.exit_axes, LANES))
        self.fixed = [node for node in slice.factors if node.kind == "table" and not node.rules[0].timed]
        self.varying = [node for node in slice.factors if node not in self.fixed]
        self.values: dict[Node, Tensor] = {}
        for node in slice.nodes:
            parts, kept = [self.values[part] for part in node.parts], (*node.axes, LANES)
            if switch := self._switch(node):
                value = self.program.switched(*switch, kept)
            elif len(parts) == 2:
                value = self.program.contracted(parts[0], parts[1], kept)
            elif parts:
                value = self.program.reduced(parts[0], kept)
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

    def _switch(self, node: Node) -> tuple[Tensor, Tensor, Tensor] | None:
        """The tensor, indicator and table of a product that tries every case, if it pays to try only one."""
        for table, spread in zip(node.parts, reversed(node.parts)):
            for indicator, x in zip(spread.parts, reversed(spread.parts)):
                own = (
                    table.kind == "table"
                    and indicator.kind == "indicator"
                    and indicator.axes == table.axes[-1:]
                )
                # Without a matrix product to hide it, the work for the other cases is real.
                if (
                    own
                    and self.program.ring is MAX
                    and self.slice.cells(table) > 64 * self.slice.cells(indicator)
                ):
                    tensors = self.values[x], self.values[indicator], self.values[table]
                    plain = set(x.axes) <= set(spread.axes) and table in self.fixed
                    return tensors if plain and LANES in tensors[0].axes else None
        return None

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
        """The sums from last to first, and a routine that gives their parts with the summed axes leading.

        A part that the lanes share has its other axes as one.
        """
        with self._lock:
            if self._sums is None:
                sums, parts = list[Sum](), list[Tensor]()

                def add(summed: Axes, *tensors: Tensor) -> None:
                    others = [tuple(axis for axis in tensor.axes if axis not in summed) for tensor in tensors]
                    sums.append(Sum(summed, others))
                    for tensor, rest in zip(tensors, others):
                        ends = [(axis,) for axis in rest] if LANES in rest else [rest]
                        parts.append(self.program.grouped(tensor, [*((axis,) for axis in summed), *ends]))

                for node in reversed(self.slice.nodes):
                    summed = tuple(dict.fromkeys(a for p in node.parts for a in p.axes if a not in node.axes))
                    tensors = [self.values[part] for part in node.parts]
                    if switch := self._switch(node):
                        x, indicator, table = switch
                        add(indicator.axes[:1], indicator)
                        summed, tensors = tuple(a for a in summed if a not in indicator.axes), [x, table]
                    if summed:
                        add(summed, *tensors)
                self._sums = sums, self._routine([], parts)
            return self._sums


def routines_of(slice: Slice, ring: Semiring, aligned: bool) -> Routines:
    """`aligned` says that all lanes are at the same t."""
    if (ring, aligned) not in slice.derived:
        slice.derived[ring, aligned] = Routines(slice, ring, aligned)
    return slice.derived[ring, aligned]
