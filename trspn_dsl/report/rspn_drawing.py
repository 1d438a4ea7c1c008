"""An RSPN's top, template and bottom: node by node when they are small, and otherwise as layers."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import Error
from ..network.bound import Bound
from ..network.expressions import Parent
from ..network.ir import Network
from ..network.rulecode import compiled_rules
from ..rspn.layers import Indicators, Layer, Piece, ProductLayer, SumLayer, build_rspn, table_shape
from ..rspn.sizes import piece_size
from ..syntax.wording import counted
from . import palette as colour
from .dot import Drawing, shortened

# Past these sizes, single nodes can no longer be told apart on a page.
SMALL_NODES, SMALL_WIDTH = 200, 8
# Graphviz needs minutes for graphs much larger than this.
MOST_NODES = 1500

_SUM = {"style": "filled", "fillcolor": colour.PALE_ORANGE, "color": colour.ORANGE}
_PRODUCT = {"style": "filled", "fillcolor": colour.PALE_BLUE, "color": colour.BLUE}
_LEAF = {"shape": "box", "style": "rounded,filled", "fillcolor": colour.PALE_GREEN, "color": colour.GREEN}
_PLACEHOLDER = {"shape": "box", "style": "dashed", "color": colour.MUTED, "fontcolor": colour.MUTED}
_CIRCLE = {"shape": "circle", "fixedsize": "true", "width": 0.3, "fontsize": 14}
_TITLES = {
    "top": "top: the first slice",
    "template": "template: repeated",
    "bottom": "bottom: the last slice",
}


def rspn_graph(bound: Bound, nodes: bool | None = None) -> Drawing:
    """`nodes` asks for single nodes or for layers; by default the size decides."""
    rspn = build_rspn(bound)
    pieces = (rspn.top, rspn.template, rspn.bottom)
    sizes = [piece_size(piece) for piece in pieces]
    count = sum(size.nodes for size in sizes)
    if nodes is None:
        nodes = count <= SMALL_NODES and max(size.width for size in sizes) <= SMALL_WIDTH
    if nodes and count > MOST_NODES:
        raise Error(f"this RSPN has {count:,} nodes, and at most {MOST_NODES:,} can be drawn one by one")
    drawing = Drawing()
    drawing.defaults("graph", nodesep=0.16, ranksep=0.28 if nodes else 0.2)
    drawing.defaults("node", fontsize=10, height=0.26, margin="0.08,0.04")
    drawing.defaults("edge", color=colour.MUTED, arrowsize=0.5, fontsize=9, fontcolor=colour.MUTED)
    for piece, size in zip(pieces, sizes):
        inner = Drawing()
        label = f"{_TITLES[piece.name]} ({size.nodes:,} nodes)"
        inner.defaults("graph", label=label, labeljust="l", style="rounded", color=colour.FAINT, margin=10)
        if nodes:
            _draw_nodes(inner, bound, piece)
        else:
            _draw_layers(inner, piece)
        drawing.cluster(piece.name, inner)
    if nodes:
        for above, below in zip(pieces, pieces[1:]):
            for position in np.ndindex(below.layers[0].shape) if above.outputs else ():
                drawing.edge(
                    _name(above, len(above.layers), position),
                    _name(below, 0, position),
                    style="dashed",
                    minlen=2,
                )
    return drawing


def _draw_layers(drawing: Drawing, piece: Piece) -> None:
    boxes = [_layer_box(layer) for layer in piece.layers]
    if piece.inputs:
        boxes.insert(0, {**_PLACEHOLDER, "label": f"for each value of\n{_listed(piece.inputs)}"})
    if piece.outputs:
        boxes.append({**_PLACEHOLDER, "label": f"on to the next slice:\n{_listed(piece.outputs)}"})
    for depth, box in enumerate(boxes):
        drawing.node(f"{piece.name}{depth}", **{"shape": "box", "width": 2.2, **box})
        if depth:
            drawing.edge(f"{piece.name}{depth - 1}", f"{piece.name}{depth}")


def _layer_box(layer: Layer) -> dict[str, Any]:
    count = math.prod(layer.shape)
    if isinstance(layer, SumLayer):
        return {**_SUM, "label": f"+  {counted(count, 'sum')} over {shortened(layer.variable, 24)}"}
    if isinstance(layer.leaves, Indicators):
        leaves = f"[{shortened(layer.leaves.variable, 24)}]"
    else:
        leaves = f"P({shortened(layer.leaves.rule.removeprefix('initial '), 24)})"
    return {**_PRODUCT, "label": f"×  {counted(count, 'product')} with {leaves}"}


def _listed(names: Sequence[str]) -> str:
    return shortened(", ".join(names), 32) if len(names) < 6 else f"{len(names)} variables"


def _assignment(network: Network, parents: Sequence[Parent], position: Sequence[int]) -> str:
    labels = (network.domain(parent.variable).labels[at] for parent, at in zip(parents, position))
    return "\n".join(
        f"{shortened(parent, 20)} = {shortened(label, 14)}" for parent, label in zip(parents, labels)
    )


def _name(piece: Piece, depth: int, position: Sequence[int]) -> str:
    return "_".join(map(str, (f"{piece.name}{depth}", *position)))


def _draw_nodes(drawing: Drawing, bound: Bound, piece: Piece) -> None:
    network = bound.network

    def descend(depth: int, tail: str, position: Sequence[int], **style: Any) -> None:
        if depth + 1 < len(piece.layers) or piece.outputs:
            below = [position[axis] for axis in piece.layers[depth].below]
            drawing.edge(tail, _name(piece, depth + 1, below), **style)

    leaves: set[str] = set()
    for depth, layer in enumerate(piece.layers):
        weights = _weights(bound, piece, layer)
        for position in np.ndindex(layer.shape):
            node = _name(piece, depth, position)
            if isinstance(layer, SumLayer):
                drawing.node(node, label="+", **_CIRCLE, **_SUM)
                for edge in ((*position, label) for label in range(layer.fan)):
                    weight = f" {weights[layer.cells.at(edge)]:.2g}" if weights and layer.cells else ""
                    descend(depth, node, edge, label=weight)
                continue
            drawing.node(node, label="×", **_CIRCLE, **_PRODUCT)
            leaf = f"{piece.name}{depth}_leaf{layer.pointers.at(position)}"
            if leaf not in leaves:
                leaves.add(leaf)
                drawing.node(leaf, label=_leaf_label(network, layer, position), **_LEAF)
            drawing.edge(node, leaf, color=colour.GREEN)
            descend(depth, node, position)
    outputs = [Parent(output) for output in piece.outputs]
    for position in np.ndindex(*(len(network.domain(output)) for output in piece.outputs)) if outputs else ():
        label = f"next slice, given\n{_assignment(network, outputs, position)}"
        drawing.node(_name(piece, len(piece.layers), position), label=label, **_PLACEHOLDER)


def _weights(bound: Bound, piece: Piece, layer: Layer) -> list[float]:
    """A sum layer's table, flat; empty where it is unknown, or varies with time or with a real parent."""
    if not isinstance(layer, SumLayer) or layer.rule is None:
        return []
    network = bound.network
    rule = compiled_rules(network)[layer.rule]
    unknown = set(network.parameters_of(network.rules[layer.rule])) & set(bound.unknowns)
    if unknown or rule.reads_data or (rule.timed and not piece.initial):
        return []
    return rule.table(bound.params, 0 if piece.initial else 1).ravel().tolist()


def _leaf_label(network: Network, layer: ProductLayer, position: Sequence[int]) -> str:
    leaves = layer.leaves
    if isinstance(leaves, Indicators):
        return f"[{_assignment(network, [Parent(leaves.variable)], [leaves.labels.at(position)])}]"
    rule = network.rules[leaves.rule]
    row = leaves.rows.at(position)
    parents = network.finite_parents(rule)
    children = shortened(", ".join(rule.children), 24)
    mixture = f"\na mixture of {leaves.mixtures[row]}" if row in leaves.mixtures else ""
    if not parents:
        return f"P({children}){mixture}"
    cell = [int(at) for at in np.unravel_index(row, table_shape(network, rule))]
    return f"P({children} |\n{_assignment(network, parents, cell)}){mixture}"
