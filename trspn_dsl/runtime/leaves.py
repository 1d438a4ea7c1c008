"""The product of the leaves that share some axes, at each row of the data."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .factors import Factor, Totals, add_to
from .finite_terms import Computed, Tabulated
from .lanes import Lanes, Tile
from .numeric_terms import Measured
from .records import Records
from .rules import Arc, Params, Rule
from .semirings import Semiring
from .slices import Node, Slice
from .terms import Reducer, Term, evidence_table

# With more leaves than this, a bound on their product is too loose to scale by.
_FEW_LEAVES = 12
# Records that are passed over again and again keep their features, if those have no more cells than this.
_KEPT_FEATURES = 1 << 23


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
            # Kept and fresh features must lie alike, or the sums would depend on the passes before this one.
            add_to(totals, plan, np.dot(flow, np.ascontiguousarray(plan.features(tile)).T))
        for term in plan.in_logs + plan.plain:
            add_to(totals, term, term.collect(tile, flow, reduce))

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
            kept = lanes.features[self._children] = self._form, self._features(Tile(lanes, 0, lanes.longest))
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
