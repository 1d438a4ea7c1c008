"""How large an RSPN is, counted on its layers, and how many numbers the model has."""

import math
from dataclasses import dataclass

from ..network.ir import Network
from .layers import Distributions, Piece, Rspn, SumLayer, table_shape


@dataclass(frozen=True)
class Size:
    """`width` is the number of nodes in the widest layer."""

    layers: int
    sums: int
    products: int
    leaves: int
    edges: int
    width: int

    @property
    def nodes(self) -> int:
        return self.sums + self.products + self.leaves


@dataclass(frozen=True)
class ParameterCounts:
    """Section 5.3 of Peek (1999), for one slice after the first.

    `flat` is a transition matrix over the joint `states` for each of the `action_sets` and `input_values`.
    `factored` is the cells of the state variables' own tables.
    """

    states: int
    action_sets: int
    input_values: int
    flat: int
    factored: int


def piece_size(piece: Piece) -> Size:
    sums = products = leaves = edges = width = 0
    for layer in piece.layers:
        nodes = math.prod(layer.shape)
        width = max(width, nodes)
        if isinstance(layer, SumLayer):
            sums, edges = sums + nodes, edges + nodes * layer.fan
            continue
        products += nodes
        edges += nodes * (1 if layer is piece.layers[-1] and piece.name in ("bottom", "single") else 2)
        if isinstance(layer.leaves, Distributions):
            rows, mixtures = layer.leaves.rows.index, layer.leaves.mixtures
            components = [count for row, count in mixtures.items() if row in rows]
            sums, edges = sums + len(components), edges + sum(components)
            leaves += rows.size - len(components) + sum(components)
        else:
            leaves += layer.leaves.labels.index.size
    return Size(len(piece.layers), sums, products, leaves, edges, width)


def unrolled_size(rspn: Rspn, length: int) -> int:
    """The nodes and edges of `rspn.unroll(length)`, together."""
    copies = {rspn.single: 1} if length == 1 else {rspn.top: 1, rspn.template: length - 2, rspn.bottom: 1}
    return sum(
        count * (size.nodes + size.edges) for piece, count in copies.items() for size in [piece_size(piece)]
    )


def parameter_counts(network: Network) -> ParameterCounts:
    def joint(*roles: str) -> int:
        names = [name for role in roles for name in network.named(role)]
        return network.joint_states(filter(network.is_finite, names))

    factored = 0
    for rule in network.later:
        child = network.variables[rule.children[0]]
        if child.domain is not None and child.role != "action":
            factored += math.prod(table_shape(network, rule)) * len(child.domain)
    states, action_sets, input_values = joint("hidden", "observed"), joint("action"), joint("input")
    flat = states**2 * action_sets * input_values
    return ParameterCounts(states, action_sets, input_values, flat, factored)
