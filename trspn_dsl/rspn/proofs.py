"""Proofs on the layers, which hold for records of every length and never unroll.

Each function yields what is wrong, so a property is proved when it yields nothing. None trusts the names in
a layer's `context`: what an axis stands for is traced from the indicator leaf that fixes it.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from ..network.expressions import Parent
from ..network.ir import Network, Rule
from .layers import (
    Distributions,
    Indicators,
    Layer,
    Piece,
    Pointers,
    Rspn,
    SumLayer,
    mixture_rows,
    table_shape,
)

# What an axis stands for. It is None between the sum node that chooses a label and the leaf that says whose.
Meaning = Parent | None


def incomplete(rspn: Rspn) -> Iterator[str]:
    """Complete: the children of every sum node have one scope, and a slice's scope holds all its variables.

    The nodes of a layer share a scope if each has its leaf and leads to a node of the next layer.
    """
    network = rspn.bound.network
    for piece in rspn.pieces:
        outputs = tuple(len(network.domain(name)) for name in piece.outputs)
        reached = tuple(len(network.domain(name)) for name in piece.inputs)
        for layer in piece.layers:
            if layer.shape != reached:
                yield f"{_place(piece, layer)} has the shape {layer.shape}, but the edges into it span {reached}"
            sizes = _sizes(layer)
            reached = tuple(sizes[axis] if axis < len(sizes) else 0 for axis in layer.below)
            if isinstance(layer, SumLayer):
                continue
            if isinstance(layer.leaves, Indicators):
                pointers, count = layer.leaves.labels, len(network.domain(layer.leaves.variable))
            else:
                pointers = layer.leaves.rows
                count = math.prod(table_shape(network, network.rules[layer.leaves.rule]))
            if not _covers(pointers, sizes, count):
                yield f"{_place(piece, layer)} has a product node without its leaf"
        if reached != outputs:
            yield f"the {piece.name} has placeholders of the shape {outputs}, but the edges into them span {reached}"
        scope = {name for layer in piece.layers for name in _leaf_scope(network, layer)}
        for name in (
            child for rule in _rules(network, piece) for child in rule.children if child not in scope
        ):
            yield f"the {piece.name} has no leaf for {name}"
    for piece in rspn.pieces:
        entering = () if piece.initial else rspn.interface
        leaving = rspn.interface if piece.name in ("top", "template") else ()
        if (piece.inputs, piece.outputs) != (entering, leaving):
            yield f"the placeholders of the {piece.name} do not fit the pieces that it joins"


def undecomposable(rspn: Rspn) -> Iterator[str]:
    """Decomposable: no product node's leaf is in the scope of the node beside it.

    Leaves belong to their own slice, so the scope under a placeholder cannot meet them.
    """
    for piece in rspn.pieces:
        below: set[str] = set()
        for layer in reversed(piece.layers):
            scope = _leaf_scope(rspn.bound.network, layer)
            for name in below.intersection(scope):
                yield f"{_place(piece, layer)} multiplies a leaf of {name} by a node that has {name} in its scope"
            below.update(scope)


def unnormalised(rspn: Rspn) -> Iterator[str]:
    """Normalised: each sum node holds one whole row of a table, and each of its cells once."""
    network = rspn.bound.network
    for piece in rspn.pieces:
        for layer in piece.layers:
            if not isinstance(layer, SumLayer):
                if isinstance(layer.leaves, Distributions):
                    rule = network.rules[layer.leaves.rule]
                    if layer.leaves.mixtures != mixture_rows(network, rule):
                        yield f"{_place(piece, layer)} does not hold the components of its mixtures"
            elif layer.fan != len(network.domain(layer.variable)):
                yield f"{_place(piece, layer)} has {layer.fan} edges a node, not one for each label"
            elif layer.rule is not None and not _holds_rows(network, layer):
                yield f"{_place(piece, layer)} has a sum node whose weights are not one whole row of its table"


def untied(rspn: Rspn) -> Iterator[str]:
    """Tied: every weight and leaf points to the cell that the indicators on any path to it spell out.

    Cells are numbered one to one, so copies of a cell share a number and different cells never do.
    """
    network = rspn.bound.network
    for piece in rspn.pieces:
        meanings: list[Meaning] = [Parent(name, "prev") for name in piece.inputs]
        used, placed = Counter[str](), set[str]()
        chosen: SumLayer | None = None
        for layer in piece.layers:
            place, sizes = _place(piece, layer), _sizes(layer)
            if len(meanings) != len(layer.shape) or max(layer.below, default=-1) >= len(sizes):
                yield f"{place} is not joined to the layers round it"
                break
            leaves = None if isinstance(layer, SumLayer) else layer.leaves
            if isinstance(leaves, Indicators):
                axes = [axis for axis, meaning in enumerate(meanings) if meaning is None]
                if not chosen or chosen.variable != leaves.variable or not _equal(leaves.labels, axes, sizes):
                    yield f"{place} has an indicator that is not the label of the edge above it"
                meanings = [meaning or Parent(leaves.variable) for meaning in meanings]
            elif chosen:
                yield f"{place} follows the sum nodes of {chosen.variable}, and holds no indicator of it"
            chosen = layer if isinstance(layer, SumLayer) else None
            meanings += [None] * isinstance(layer, SumLayer)
            key, pointers = _table(layer)
            if key is not None:
                rule = network.rules[key]
                used[key] += 1
                if chosen and rule.children != (chosen.variable,):
                    yield f"{place} takes its weights from the rule of {key}"
                for parent in rule.parents:
                    ruled = parent.lag == "now" and parent.variable not in network.given
                    if ruled and parent.variable not in placed:
                        yield f"{place} comes before that of its parent {parent}"
                yield from _misread(network, piece, layer, rule, pointers, meanings)
            placed.update(_leaf_scope(network, layer))
            meanings = [meanings[axis] for axis in layer.below]
        else:
            if meanings != [Parent(name) for name in piece.outputs]:
                yield f"the placeholders of the {piece.name} do not stand for {', '.join(piece.outputs)}, in order"
            if used != Counter(rule.key for rule in _rules(network, piece)):
                yield f"the {piece.name} does not hold each rule of its slice once"


def _misread(
    network: Network,
    piece: Piece,
    layer: Layer,
    rule: Rule,
    pointers: Pointers | None,
    meanings: list[Meaning],
) -> Iterator[str]:
    place = _place(piece, layer)
    table: list[Meaning] = [*network.finite_parents(rule), *[None] * isinstance(layer, SumLayer)]
    shape = (*table_shape(network, rule), *_sizes(layer)[len(layer.shape) :])
    axes, strides = [], []
    for i, parent in enumerate(table):
        if parent is not None and parent.lag == "prev" and piece.initial:
            continue
        if parent not in meanings:
            yield f"{place} cannot know its parent {parent}"
            return
        axes.append(meanings.index(parent))
        strides.append(math.prod(shape[i + 1 :]))
    if pointers is None or not _equal(pointers, axes, _sizes(layer), strides):
        yield f"{place} points to a cell of the table of {rule.key} that it does not stand for"


def _equal(
    pointers: Pointers, axes: Sequence[int], sizes: Sequence[int], strides: Sequence[int] = (1,)
) -> bool:
    """Whether every pointer is the sum of its positions on `axes`, each times its stride."""
    if len(axes) != len(strides) or not _fits(pointers, sizes):
        return False
    if any(axis not in pointers.axes and sizes[axis] > 1 for axis in axes):
        return False
    stride = dict(zip(axes, strides))
    expected = np.zeros((), np.int64)
    for axis in pointers.axes:
        expected = np.add.outer(expected, np.arange(sizes[axis]) * stride.get(axis, 0))
    return np.array_equal(pointers.index, expected)


def _holds_rows(network: Network, layer: SumLayer) -> bool:
    assert layer.rule is not None
    cells, label, rule = layer.cells, len(layer.shape), network.rules[layer.rule]
    count = math.prod(table_shape(network, rule)) * layer.fan
    if cells is None or label not in cells.axes or not _covers(cells, _sizes(layer), count):
        return False
    edges = np.sort(np.moveaxis(cells.index, cells.axes.index(label), -1))
    return bool((edges[..., 0].astype(np.int64) % layer.fan == 0).all() and (np.diff(edges) == 1).all())


def _fits(pointers: Pointers, sizes: Sequence[int]) -> bool:
    spanned = tuple(sizes[axis] if axis < len(sizes) else 0 for axis in pointers.axes)
    return len(set(pointers.axes)) == len(pointers.axes) and pointers.index.shape == spanned


def _covers(pointers: Pointers, sizes: Sequence[int], count: int) -> bool:
    """Whether every node or edge points to one of `count` things."""
    return _fits(pointers, sizes) and 0 <= int(pointers.index.min()) <= int(pointers.index.max()) < count


def _sizes(layer: Layer) -> tuple[int, ...]:
    """The axes of a sum layer's edges, or of a product layer's nodes."""
    return (*layer.shape, layer.fan) if isinstance(layer, SumLayer) else layer.shape


def _table(layer: Layer) -> tuple[str | None, Pointers | None]:
    if isinstance(layer, SumLayer):
        return layer.rule, layer.cells
    return (layer.leaves.rule, layer.leaves.rows) if isinstance(layer.leaves, Distributions) else (None, None)


def _leaf_scope(network: Network, layer: Layer) -> tuple[str, ...]:
    if isinstance(layer, SumLayer):
        return ()
    leaves = layer.leaves
    return (leaves.variable,) if isinstance(leaves, Indicators) else network.rules[leaves.rule].children


def _rules(network: Network, piece: Piece) -> tuple[Rule, ...]:
    return network.first if piece.initial else network.later


def _place(piece: Piece, layer: Layer) -> str:
    if isinstance(layer, SumLayer):
        return f"the {piece.name}'s sum layer for {layer.variable}"
    name = layer.leaves.variable if isinstance(layer.leaves, Indicators) else layer.leaves.rule
    return f"the {piece.name}'s product layer for {name}"
