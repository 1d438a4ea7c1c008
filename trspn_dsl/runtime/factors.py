"""The factors of a slice under given parameters: their values on a tile, and their statistics."""

from typing import Any

import numpy as np

from .finite_terms import Tabulated
from .lanes import Lanes, Tile
from .records import Records
from .rules import Params
from .semirings import Semiring
from .slices import Node, Slice
from .terms import Reducer, combination, one_hot

# What the tiles of a block have collected so far.
Totals = dict[Any, Any]
# The time-varying tables of this many slices are computed together.
_WINDOW = 64


def add_to(totals: Totals, key: Any, value: Any) -> None:
    if key in totals:
        totals[key] += value
    else:
        totals[key] = value


class Factor:
    terms: list[Any]

    def __init__(self, slice: Slice, node: Node) -> None:
        self.node, self.shape = node, slice.shape(node.axes)

    def values(self, tile: Tile, ring: Semiring, log_scale: np.ndarray) -> np.ndarray:
        """The factor at each row, divided by a scale whose logarithm is added to each lane's `log_scale`."""
        raise NotImplementedError

    def fixed_scale(self, lanes: Lanes, ring: Semiring) -> Any:
        """The part of each lane's scale that `values` leaves out, since it is the same at every row."""
        return 0.0

    def collect(self, tile: Tile, flow: np.ndarray, ring: Semiring, reduce: Reducer, totals: Totals) -> None:
        raise NotImplementedError

    def finish(self, totals: Totals, records: Records, ring: Semiring) -> dict[str, Any]:
        return {term.rule.key: term.finish(totals[term], records) for term in self.terms if term in totals}


class Indicator(Factor):
    def __init__(self, slice: Slice, node: Node, params: Params) -> None:
        super().__init__(slice, node)
        arcs = {arc.name: arc for rule in slice.rules.values() for arc in rule.parents}
        self.arcs, self.sizes, self.terms = (
            [arcs[n] for n in node.columns],
            list(slice.shape(node.columns)),
            [],
        )

    def values(self, tile: Tile, ring: Semiring, log_scale: np.ndarray) -> np.ndarray:
        index = combination(tile, self.arcs, self.sizes)
        if ring.logarithmic:
            return ring.of(np.eye(self.shape[0])).take(index, axis=1, mode="wrap")
        return one_hot(index, self.shape[0])


class Table(Factor):
    def __init__(self, slice: Slice, node: Node, params: Params) -> None:
        super().__init__(slice, node)
        self.terms = [Tabulated(slice, node.axes[:-1] if node.columns else node.axes, node.rules[0], params)]
        self._windows: dict[tuple[int, int], np.ndarray] = {}

    def fixed(self, ring: Semiring) -> np.ndarray:
        return ring.of(self.terms[0].fixed_table.reshape(self.shape))

    def values(self, tile: Tile, ring: Semiring, log_scale: np.ndarray) -> np.ndarray:
        lanes = tile.lanes
        if not lanes.aligned:
            return ring.of(self.terms[0].table(tile.times()).reshape(*self.shape, -1))
        # Only the slices that are used are computed, since the rule need not be valid for others.
        first, step = divmod(tile.start, _WINDOW)
        start = int(lanes.times[0]) + first * _WINDOW
        window = (start, min(start + _WINDOW, int(lanes.times[0]) + lanes.longest))
        table = self._windows.get(window)
        if table is None:
            table = np.moveaxis(self.terms[0].table(np.arange(*window)), -1, 0).copy()
            self._windows = {**(self._windows if len(self._windows) < 16 else {}), window: table}
        return ring.of(table[step].reshape(self.shape))

    def collect(self, tile: Tile, flow: np.ndarray, ring: Semiring, reduce: Reducer, totals: Totals) -> None:
        if not self.node.rules[0].timed:
            add_to(totals, self.terms[0], flow.copy())
        elif tile.lanes.aligned:
            add_to(totals, self.terms[0], [(tile.lanes.times[:1] + tile.start, flow)])
        else:
            times, places = tile.distinct_times()
            sums = [np.bincount(places, row, len(times)) for row in flow.reshape(-1, tile.size)]
            add_to(totals, self.terms[0], [(times, np.array(sums))])
