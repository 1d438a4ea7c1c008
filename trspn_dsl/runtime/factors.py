"""The factors of a slice under given parameters: their values on a tile, and their statistics."""

from collections.abc import Callable
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from .finite_terms import Computed, Tabulated
from .kernels import Routine
from .lanes import BAND_CELLS, TILE_CELLS, Lanes, Tile
from .numeric_terms import Measured
from .records import Records
from .routines import Routines
from .rules import Arc, Params, Rule
from .semirings import Semiring
from .slices import Node, Slice
from .terms import Reducer, Term, combination, evidence_table, one_hot

# What the tiles of a block have collected so far.
Totals = dict[Any, Any]
# The time-varying tables of this many slices are computed together.
_WINDOW = 64
# With more leaves than this, a bound on their product is too loose to scale by.
_FEW_LEAVES = 12
# Records that are passed over again and again keep their features, if those have no more cells than this.
_KEPT_FEATURES = 1 << 23


def _add_to(totals: Totals, key: Any, value: Any) -> None:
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
            _add_to(totals, self.terms[0], flow.copy())
        elif tile.lanes.aligned:
            _add_to(totals, self.terms[0], [(tile.lanes.times[:1] + tile.start, flow)])
        else:
            times, places = tile.distinct_times()
            sums = [np.bincount(places, row, len(times)) for row in flow.reshape(-1, tile.size)]
            _add_to(totals, self.terms[0], [(times, np.array(sums))])


class Leaves(Factor):
    def __init__(self, slice: Slice, node: Node, params: Params) -> None:
        super().__init__(slice, node)
        self.terms = [_term_class(rule)(slice, node.axes, rule, params) for rule in node.rules]
        self.cells = slice.cells(node)
        self._plans: dict[tuple, _Plan] = {}

    def _plan(self, records: Records, masked: frozenset[str], ring: Semiring) -> "_Plan":
        key = (records.recorded, masked, ring)
        if key not in self._plans:
            live = [term for term in self.terms if term.is_live(records, masked)]
            self._plans[key] = _Plan(live, ring)
        return self._plans[key]

    def values(self, tile: Tile, ring: Semiring, log_scale: np.ndarray) -> np.ndarray:
        records = tile.lanes.records
        plan = self._plan(records, tile.masked, ring)
        parts = [term.logs(tile) for term in plan.in_logs]
        if plan.linear:
            parts.append(plan.weights @ plan.features(tile))
        for name in self.node.columns:
            if name not in records.columns or name in tile.masked:
                continue
            codes = tile.column(Arc(name, name), True).astype(np.intp) + 1
            parts.append(np.log(evidence_table(records, name, self.cells)).take(codes, axis=1))
        if parts and not ring.logarithmic:
            logs = _combined(np.add, parts)
            if plan.by_row:
                peaks = np.maximum(np.maximum.reduce(logs), -1e300)
                tile.add_by_lane(peaks, log_scale)
                logs -= peaks
            parts = [_exp(logs)]
        parts += [term.lookup(tile, False) for term in plan.plain]
        product = _combined(ring.times, parts) if parts else ring.ones(self.cells, tile.size)
        return product.reshape(*self.shape, -1)

    def fixed_scale(self, lanes: Lanes, ring: Semiring) -> Any:
        peaks = self._plan(lanes.records, frozenset(), ring).peaks
        if lanes.records.complete.issuperset(peaks):
            return sum(peaks.values()) * lanes.lengths if peaks else 0.0
        return sum(peak * lanes.recorded(name) for name, peak in peaks.items())

    def collect(self, tile: Tile, flow: np.ndarray, ring: Semiring, reduce: Reducer, totals: Totals) -> None:
        plan, flow = self._plan(tile.lanes.records, tile.masked, ring), flow.reshape(self.cells, -1)
        if plan.linear:
            _add_to(totals, plan, np.dot(flow, plan.features(tile).T))
        for term in plan.in_logs + plan.plain:
            _add_to(totals, term, term.collect(tile, flow, reduce))

    def finish(self, totals: Totals, records: Records, ring: Semiring) -> dict[str, Any]:
        plan = self._plan(records, frozenset(), ring)
        for term, rows in zip(plan.linear, plan.rows) if plan in totals else ():
            totals[term] = term.centred(totals[plan][:, rows])
        return super().finish(totals, records, ring)


class _Plan:
    """How each live term joins the product: through features, as a logarithm, or as a plain probability."""

    def __init__(self, terms: list[Any], ring: Semiring) -> None:
        exact = ring.logarithmic and ring.careful
        self.linear = [term for term in terms if isinstance(term, Measured) and term.linear and not exact]
        scaled = not (ring.careful or ring.logarithmic or len(terms) > _FEW_LEAVES)
        self.plain = [term for term in terms if isinstance(term, Tabulated) and scaled]
        self.in_logs = [term for term in terms if term not in self.linear + self.plain]
        self.by_row = bool(self.in_logs) or not scaled
        self.peaks = {term.rule.children[0]: term.linear[2] for term in self.linear if term.linear}
        weights = [term.linear[0] for term in self.linear if term.linear]
        ends = np.cumsum([0, *(block.shape[1] for block in weights)]).tolist()
        self.rows = [slice(*pair) for pair in zip(ends, ends[1:])]
        self.weights = np.concatenate(weights, axis=1) if weights else np.empty((0, 0))
        self._children = tuple(self.peaks)
        self._form = [term.feature_form for term in self.linear]

    def features(self, tile: Tile) -> np.ndarray:
        lanes, records = tile.lanes, tile.lanes.records
        if records.passes < 3 or records.rows * self.weights.shape[1] > _KEPT_FEATURES:
            return self._features(tile)
        kept = lanes.features.get(self._children)
        if kept is None or kept[0] != self._form:
            # Rows come first, so that a tile's features lie together.
            bands = lanes.tiles(TILE_CELLS // self.weights.shape[1])
            features = np.empty((lanes.offsets[-1], self.weights.shape[1])).T
            kept = self._form, np.concatenate([self._features(band) for band in bands], 1, features)
            lanes.features[self._children] = kept
        return kept[1][:, tile.range]

    def _features(self, tile: Tile) -> np.ndarray:
        features = np.empty((self.weights.shape[1], tile.size))
        for term, rows in zip(self.linear, self.rows):
            term.write_features(tile, features[rows])
        return features


def _exp(logs: np.ndarray) -> np.ndarray:
    """In place. An exp that underflows is many times slower, so where that is common it is made 0 by hand.

    That takes less than 2^-1000 from each cell, which the guard against underflow allows for.
    """
    if logs.size < 1024 or not logs[:, ::61].min() < -700:
        return np.exp(logs, out=logs)
    np.exp(np.maximum(logs, -700.0, out=logs), out=logs)
    return np.subtract(logs, np.exp(-700.0), out=logs)


def _combined(operation: Callable[..., np.ndarray], parts: list[np.ndarray]) -> np.ndarray:
    """In the memory of the last part, where it has its own."""
    result = parts[-1] if parts[-1].flags.writeable else parts[-1].copy()
    for part in parts[:-1]:
        operation(result, part, out=result)
    return result


def _term_class(rule: Rule) -> type[Term]:
    return Measured if rule.size == 0 else Computed if rule.reads_data else Tabulated


class Stage:
    """A slice under given parameters."""

    def __init__(self, slice: Slice, params: Params) -> None:
        kinds = {"indicator": Indicator, "table": Table, "leaves": Leaves}
        self.slice, self.shape = slice, slice.shape(slice.exit_axes)
        self.factors: dict[Node, Any] = {
            node: kinds[node.kind](slice, node, params) for node in slice.factors
        }
        self.terms = [term for factor in self.factors.values() for term in factor.terms]
        # Whether no slice can add to the mass of a message: scaled leaves hold no distribution of an axis.
        leaves = [factor for factor in self.factors.values() if isinstance(factor, Leaves)]
        self.shrinks = not any(term.open for factor in leaves for term in factor.terms)
        self._routines: dict[Routine, Callable[..., list[np.ndarray]]] = {}
        self._floor: float | None = None

    def bound(self, routines: Routines, routine: Routine) -> Callable[..., list[np.ndarray]]:
        if routine not in self._routines:
            ring = routines.program.ring
            self._routines[routine] = routine.bind(
                [self.factors[node].fixed(ring) for node in routines.fixed]
            )
        return self._routines[routine]

    def span(self, ring: Semiring) -> int:
        """How many slices to run between rescalings: fewer where each one multiplies more probabilities."""
        return ring.span if ring.logarithmic else max(ring.span >> (len(self.terms) // 6).bit_length(), 1)

    def tile_rows(self, lanes: Lanes) -> int:
        """A table that changes with t is shared by the lanes only within one slice."""
        return 1 if self.slice.timed and lanes.aligned else max(TILE_CELLS // max(self.slice.largest, 4), 1)

    def band_rows(self, lanes: Lanes, varying: list[Factor]) -> int:
        """How many rows' factors are computed at once."""
        cells = sum(prod(factor.shape) for factor in varying)
        return 1 if self.slice.timed and lanes.aligned else -(-BAND_CELLS // max(cells, 16))

    @cached_property
    def may_remember(self) -> bool:
        """Whether some moves are impossible, so that a record may never forget how it started."""
        return any(table is not None and not table.all() for table in self._moves())

    def _moves(self) -> list[np.ndarray | None]:
        """The table of each rule that reads the message; None for one that varies."""
        terms = [term for term in self.terms if set(term.axes) & set(self.slice.entry.axes)]
        return [t.fixed_table if isinstance(t, Tabulated) and not t.rule.timed else None for t in terms]

    def floor(self) -> float:
        """A bound m such that no state's future is more than 1 / m times as likely as another's; or 0."""
        if self._floor is None:
            floor = prod(0.0 if table is None else float(table.min()) for table in self._moves())
            self._floor = floor if floor > 2.0**-300 else 0.0
        return self._floor

    def check(self, lanes: Lanes) -> None:
        for term in self.terms:
            for arc in term.given:
                lanes.require(arc)
