"""The terms of a product of leaves: one rule, or one variable's evidence, at each row of the data.

A term's values have the axes of its node, flattened into one, then rows.
"""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from .lanes import Tile
from .records import Records
from .rules import Arc, Params, Rule, RuleFault, grid
from .slices import Slice
from .statistics import Rows

Reducer = Callable[[str, Rows], Any]


def one_hot(index: np.ndarray, size: int, first: int = 0) -> np.ndarray:
    small = np.min_scalar_type(-size)
    return (np.arange(first, first + size, dtype=small)[:, None] == index.astype(small, copy=False)).astype(
        float
    )


def totals_by(index: np.ndarray, size: int, weights: np.ndarray, first: int = 0) -> np.ndarray:
    """The sum of the columns of `weights` that have each index, from `first` on."""
    if size == 1:
        return weights.sum(axis=1, keepdims=True)
    if size <= 4 * len(weights):
        return weights @ one_hot(index, size, first).T
    index = index.astype(np.intp) - first
    return np.array([np.bincount(index, row, size) for row in weights])


def evidence_table(records: Records, name: str, size: int) -> np.ndarray:
    """Which labels each code allows. Axes: labels, then codes from -1."""
    return np.column_stack([np.ones(size), np.eye(size), *records.label_sets.get(name, ())])


def combination(tile: Tile, arcs: list[Arc], sizes: list[int]) -> np.ndarray:
    """The number of each row's combination of finite columns."""
    if len(arcs) == 1:
        return tile.column(arcs[0], True)
    index = np.zeros(tile.size, np.intp)
    for arc, size in zip(arcs, sizes):
        index *= size
        index += tile.column(arc, True).astype(np.intp)
    return index


class Term:
    """A rule among a node's leaves. Its finite parents are axes of the node, or `given` by the data."""

    def __init__(self, slice: Slice, axes: tuple[str, ...], rule: Rule, params: Params) -> None:
        self.rule, self.params, self.axes, self.shape = rule, params, axes, slice.shape(axes)
        self.opening = slice.opening
        self.given = [arc for arc in rule.parents if arc.name in rule.sizes and arc.name not in axes]
        self.given_sizes = [rule.sizes[arc.name] for arc in self.given]
        self.cells, self.cases = prod(self.shape), prod(self.given_sizes)
        self.children = [Arc(child, child) for child in rule.children]
        self.open = rule.children[0] in axes
        # The header's axes, in the order that arrays have here.
        inner = [*axes, *(arc.name for arc in self.given)]
        self.names = inner + [rule.children[0]] * (rule.size > 0 and not self.open)
        self.header = [*rule.sizes, *rule.children[: rule.size > 0]]

    def is_live(self, records: Records, masked: frozenset[str]) -> bool:
        """A rule whose children are all blank is worth 1."""
        return self.open or any(name in records.columns and name not in masked for name in self.rule.children)

    def from_header(self, array: np.ndarray) -> np.ndarray:
        order = [self.header.index(name) for name in self.names]
        return array.transpose(*order, *range(len(order), array.ndim))

    def to_header(self, array: np.ndarray) -> np.ndarray:
        """From (cells, cases and any closed child, then one more axis) to the header's order."""
        sizes = [self.rule.sizes.get(name, self.rule.size) for name in self.names]
        order = [self.names.index(name) for name in self.header]
        return array.reshape(*sizes, array.shape[-1]).transpose(*order, len(order))

    def everywhere(self, t: Any = 0) -> Any:
        """A rule with no real parent at every combination of its parents, then at each t."""
        positions = grid(*self.rule.sizes.values(), 1)
        for i, arc in enumerate(self.rule.parents):
            if self.opening and arc.lag == "prev":
                positions[i] = 0 * positions[i]
        return self.rule.evaluate(self.params, np.atleast_1d(t), *positions[:-1])

    def case(self, tile: Tile) -> np.ndarray:
        return combination(tile, self.given, self.given_sizes)

    def recorded(self, tile: Tile) -> list[np.ndarray]:
        """The children's cells."""
        if tile.masked and self.rule.children[0] in tile.masked:
            return [np.full(tile.size, -1 if self.rule.size else np.nan)] * len(self.children)
        return [tile.column(arc, self.rule.size > 0) for arc in self.children]

    def evaluate(self, tile: Tile, needed: Any = True) -> Any:
        """The rule at each row, over the node's axes; an open child's axis has length 1 there."""
        positions = dict(zip(self.axes, grid(*self.shape, 1)))
        parents = [
            positions[arc.name] if arc.name in positions else tile.column(arc, arc.name in self.rule.sizes)
            for arc in self.rule.parents
        ]
        t = tile.times() if self.rule.timed else np.zeros(1)
        try:
            return self.rule.evaluate(
                self.params, t.reshape((1,) * len(self.axes) + (-1,)), *parents, needed=needed
            )
        except RuleFault as fault:
            if not self.rule.reads_data:
                raise
            raise tile.lanes.records.fault(tile.rows()[fault.point[-1]], str(fault)) from fault

    def flat(self, values: np.ndarray, tile: Tile) -> np.ndarray:
        full = (*self.shape, tile.size)
        return (values if values.shape == full else np.broadcast_to(values, full)).reshape(self.cells, -1)

    def logs(self, tile: Tile) -> np.ndarray:
        raise NotImplementedError

    def collect(self, tile: Tile, flow: np.ndarray, reduce: Reducer) -> Any:
        """What a tile adds to this rule's statistic."""
        raise NotImplementedError

    def finish(self, total: Any, records: Records) -> Any:
        """The rule's statistic, from the sum of what `collect` gave."""
        return total

    def posterior(self, tile: Tile, flow: np.ndarray, name: str, cdf: bool) -> np.ndarray:
        """What is known of a child that is not an axis."""
        raise NotImplementedError

    def rows(self, tile: Tile, weights: np.ndarray, kept: np.ndarray) -> Rows:
        """`weights` has the axes: cells, any closed child, rows."""
        weights = weights.reshape(self.cells, 1, -1, tile.size).compress(kept, axis=-1)
        if self.given:
            weights = weights * one_hot(self.case(tile)[kept], self.cases)[:, None]
        numbers = [arc for arc in self.rule.parents if arc.name not in self.rule.sizes]
        numbers += self.children * (self.rule.size == 0)
        columns = {arc.name: tile.column(arc, False)[kept] for arc in numbers}
        return Rows(self.to_header(weights), tile.times()[kept], columns)
