"""From layers to explicit nodes, built from the last slice back so that children come before parents."""

import math
from collections.abc import Sequence
from numbers import Integral

import numpy as np

from ..errors import Error
from ..syntax.wording import figure
from .cells import fixed_weight
from .evidence import Tables
from .graph import Graph
from .layers import Distributions, Indicators, Pointers, ProductLayer, Rspn, SumLayer, table_shape
from .nodes import Cell, Identifier, Leaf, Node, Product, Sum
from .sizes import unrolled_size


def unroll(rspn: Rspn, length: int, tables: Tables | None = None) -> Graph:
    """`tables` gives the weights; by default they are the model's own."""
    if isinstance(length, bool) or not isinstance(length, Integral) or length < 1:
        raise Error(f"the length to unroll must be a whole number of slices, at least 1, not {length!r}")
    network, length = rspn.bound.network, int(length)
    size = max(unrolled_size(rspn, length), length)
    what = f"{network.name} unrolled to {length:,} slices would have {figure(size)} nodes and edges"
    network.limits.require("nodes", size, what)

    builder = _Builder(tables or Tables(network, rspn.bound.params))
    below: list[Node] = []
    for t in reversed(range(length)):
        piece = rspn.piece(t, length)
        for number, layer in reversed(list(enumerate(piece.layers))):
            stem = Identifier(piece.name, number, 0)
            if isinstance(layer, SumLayer):
                below = builder.sums(layer, stem, t, below)
            else:
                below = builder.products(layer, stem, t, below)
            builder.nodes += below
    nodes = builder.nodes or [Product(Identifier("single", 0, 0), 0, ())]
    return Graph(length, tuple(nodes), tuple(builder.given), builder.tables)


class _Builder:
    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.nodes: list[Node] = []
        self.given: list[tuple[str, int]] = []

    def sums(self, layer: SumLayer, stem: Identifier, t: int, below: list[Node]) -> list[Node]:
        sizes, fan = (*layer.shape, layer.fan), layer.fan
        targets = _flat(sizes, layer.below).reshape(-1, fan).tolist()
        if layer.rule is None or layer.cells is None:
            self.given.append((layer.variable, t))
            edges = [((1 / fan,) * fan, tuple[Cell, ...]())] * len(targets)
        else:
            numbers = list(map(tuple, _follow(layer.cells, sizes).reshape(-1, fan).tolist()))
            rows = {
                row: tuple(self.cell(layer.rule, t, *divmod(n, fan)) for n in row) for row in set(numbers)
            }
            weighted = {row: (self.weights(cells, t), cells) for row, cells in rows.items()}
            edges = [weighted[row] for row in numbers]
        piece, number, variables = stem.piece, stem.layer, (layer.variable,)
        return [
            Sum(Identifier(piece, number, i), t, variables, tuple([below[n] for n in targets[i]]), *edges[i])
            for i in range(len(targets))
        ]

    def products(self, layer: ProductLayer, stem: Identifier, t: int, below: list[Node]) -> list[Node]:
        numbers = _follow(layer.pointers, layer.shape).tolist()
        leaves = {
            n: self.leaf(layer.leaves, stem._replace(node=n, part="leaf"), t) for n in sorted(set(numbers))
        }
        self.nodes += leaves.values()
        rests = [(below[n],) if below else () for n in _flat(layer.shape, layer.below).tolist()]
        piece, number = stem.piece, stem.layer
        return [
            Product(Identifier(piece, number, i), t, (leaves[n], *rests[i])) for i, n in enumerate(numbers)
        ]

    def leaf(self, leaves: Indicators | Distributions, identifier: Identifier, t: int) -> Node:
        row = identifier.node
        if isinstance(leaves, Indicators):
            return Leaf(identifier, t, (leaves.variable,), position=row)
        variables = self.tables.network.rules[leaves.rule].children
        if row not in leaves.mixtures:
            return Leaf(identifier, t, variables, cell=self.cell(leaves.rule, t, row, None))
        cells = tuple(self.cell(leaves.rule, t, row, k) for k in range(leaves.mixtures[row]))
        parts = tuple(
            Leaf(identifier._replace(part=f"component {c.entry}"), t, variables, cell=c) for c in cells
        )
        self.nodes += parts
        return Sum(identifier, t, variables, parts, self.weights(cells, t), cells, mixture=True)

    def cell(self, key: str, t: int, row: int, entry: int | None) -> Cell:
        positions: list[int] = []
        for size in reversed(table_shape(self.tables.network, self.tables.network.rules[key])):
            row, position = divmod(row, size)
            positions.insert(0, position)
        return Cell(key, tuple(positions), entry, t if self.tables.timed[key] else None)

    def weights(self, cells: Sequence[Cell], t: int) -> tuple[float, ...]:
        return tuple(fixed_weight(self.tables, cell, t) for cell in cells)


def _flat(sizes: Sequence[int], axes: Sequence[int]) -> np.ndarray:
    """For each point of an array of `sizes`, in row-major order, its row-major number over `axes` alone."""
    points = np.arange(math.prod(sizes))
    numbers = np.zeros_like(points)
    for axis in axes:
        numbers = numbers * sizes[axis] + points // math.prod(sizes[axis + 1 :]) % sizes[axis]
    return numbers


def _follow(pointers: Pointers, sizes: Sequence[int]) -> np.ndarray:
    return pointers.index.ravel()[_flat(sizes, pointers.axes)]
