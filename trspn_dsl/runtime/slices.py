"""One slice of the network as a tree of products. A generated function describes it by calling a `Slice`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

from .kernels import Axes
from .rules import Rule, Variable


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
        self.children = {child for node in self.factors for rule in node.rules for child in rule.children}
        self.timed = any(node.kind == "table" and node.rules[0].timed for node in self.nodes)
        # The size of the largest tensor that has lanes.
        shared = {node for node in self.nodes if node.kind == "table"}
        for node in self.nodes:
            shared |= {node} if node.parts and shared.issuperset(node.parts) else set()
        self.largest = max(self.cells(node) for node in self.nodes if node not in shared)
        # What the longest call costs for each lane, in cells. A matrix product does about 8 terms for each.
        products = [node for node in self.nodes if node.parts and node not in shared]
        terms = [prod(self.shape(tuple({a for part in node.parts for a in part.axes}))) for node in products]
        self.heft = max(self.largest, max(terms, default=0) // 8)
        self.derived: dict[tuple, Any] = {}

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
