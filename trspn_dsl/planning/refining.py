"""Growing the belief graph where the gap at the start comes from.

Let flow run from the start along the action sets that the upper bound favours. The gap at the start is then
the sum, weighed by flow, of three kinds of slack: action sets not yet looked into, tips that are poorly
interpolated, and nodes where the lower bound lacks a backup. A pass mends each one that passes a threshold.
"""

import numpy as np

from .arrays import groups, largest
from .endless import occupancy, settle
from .growing import Growth
from .lower import Lower
from .upper import Layer, Upper

# How strongly flow prefers the action set with the best upper bound to those close behind it.
SHARPNESS = 30
# How often a node may turn to another action set in one pass, as each favourite's bound falls.
TRIES = 3


class Pass:
    """Mends slack above `threshold`, in batches of at most a few times `most`."""

    def __init__(self, upper: Upper, lower: Lower, threshold: float, most: int) -> None:
        self.upper, self.lower = upper, lower
        self.space, self.budget = upper.space, upper.space.budget
        self.threshold, self.most = threshold, most
        self.growth = Growth(upper, lower)

    def run(self, tolerance: float) -> None:
        visits = self._descend()
        if self.space.patient:
            self._close(self.upper.layer(0))
        self._ascend(visits, tolerance)

    def _descend(self) -> list[tuple[Layer, np.ndarray]]:
        """Follow the flow from the start, and return the nodes that were worked on in each step."""
        upper, horizon = self.upper, self.space.process.horizon
        layer, nodes, flows = upper.layer(-1), np.zeros(1, np.intp), np.ones(1)
        layer.lower.rows[0] = self.lower.bound
        visits: list[tuple[Layer, np.ndarray]] = []
        while len(nodes) and len(visits) < (horizon or 500) + 1:
            gaps = layer.upper.rows[nodes] - layer.lower.rows[nodes]
            busy = largest(flows * gaps, self.threshold, 8 * self.most)
            visits.append((layer, nodes[busy]))
            if layer.t + 1 == horizon:
                self._expand(layer, nodes[busy], flows[busy])
                break
            known = len(layer.row)
            arriving = self._advance(layer, nodes, flows, busy)
            if horizon is None and layer.t < 0:
                arriving = occupancy(layer.following, arriving, self._shares(layer.following, slice(None)))
            elif horizon is None:
                arriving[:known] = 0
            layer, nodes = layer.following, arriving.nonzero()[0]
            flows = arriving[nodes]
        return visits

    def _ascend(self, visits: list[tuple[Layer, np.ndarray]], tolerance: float) -> None:
        """Carry the gains of both bounds back to the start."""
        horizon = self.space.process.horizon
        for layer, nodes in reversed(visits):
            if horizon is not None or layer.t < 0:
                if horizon is None:
                    layer.following.inherit(np.arange(len(layer.following.row)))
                    settle(layer.following, tolerance)
                layer.tips.tidy()
                layer.revalue(np.arange(len(layer.row)))
                layer.inherit(np.arange(len(layer.row)))
            else:
                layer.revalue(nodes)
            for number, members in groups(layer.place.rows[nodes]):
                place, own = self.space.places[number], nodes[members]
                hopes = np.where(layer.pair.rows[own] >= 0, layer.hopes.rows[own], -np.inf)
                layer.lower.rows[own] = self.lower.back_up(place, layer.beliefs(place, own), hopes)

    def _close(self, layer: Layer) -> None:
        """Leave no action set or tip on its first bound: a patient policy would go out of its way to reach it."""
        if layer.hopes.rows.shape[1] <= 32:
            open = (layer.pair.rows < 0) & (layer.hopes.rows > layer.lower.rows[:, None])
            self.growth.list_outcomes(layer, np.arange(len(open)), open)
            bare = (layer.tips.count.rows == 0) & (layer.tips.constant.rows > layer.tip_lower.rows)
            self.growth.review(layer, np.flatnonzero(bare))

    def _promise(self, layer: Layer, nodes: np.ndarray | slice) -> np.ndarray:
        """Nodes x action sets: 1 for the best upper bound, falling fast to 0 at the lower bound."""
        upper = layer.upper.rows[nodes, None]
        gaps = np.maximum(upper - layer.lower.rows[nodes, None], 1e-300)
        promise = np.maximum(layer.hopes.rows[nodes] - upper, -gaps) / gaps + 1
        promise **= SHARPNESS
        promise[promise < 0.01] = 0
        self.budget.count(12, 20 * promise.size)
        return promise

    def _shares(self, layer: Layer, nodes: np.ndarray | slice) -> np.ndarray:
        promise = self._promise(layer, nodes)
        return promise / promise.sum(axis=1, keepdims=True)

    def _advance(self, layer: Layer, nodes: np.ndarray, flows: np.ndarray, busy: np.ndarray) -> np.ndarray:
        """Work on these nodes, and return the flow that they send to each node of the next layer."""
        following = layer.following
        reviewed = [(np.zeros(0, np.intp), np.zeros(0))]
        fresh = 0
        for _ in range(TRIES):
            self._expand(layer, nodes[busy], flows[busy])
            if fresh == len(layer.tip_pair):
                break
            tips, tip_flows = self._tip_flows(layer, nodes[busy], flows[busy])
            gaps = layer.tips.values(tips, following.upper.rows) - layer.tip_lower.rows[tips]
            gaps[layer.tip_is_node.rows[tips] | (tips < fresh)] = 0
            tips = tips[largest(tip_flows * gaps, self.threshold, 8 * self.most)]
            fresh = len(layer.tip_pair)
            if len(tips):
                reviewed.append((tips, self.growth.review(layer, tips)))
                layer.revalue(nodes[busy])
        tips, tip_flows = self._tip_flows(layer, nodes, flows)
        slack = np.zeros(len(layer.tip_pair))
        for some, errors in reviewed:
            slack[some] = errors
        self.growth.promote(layer, tips[largest(tip_flows * slack[tips], self.threshold, self.most)])
        positions, targets, weights = layer.tips.of(tips)
        return np.bincount(targets, weights * tip_flows[positions], len(following.row)).astype(float)

    def _tip_flows(self, layer: Layer, nodes: np.ndarray, flows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pairs = layer.pair.rows[nodes]
        dealt = self._shares(layer, nodes) * (layer.discount * flows[:, None])
        taken = (pairs >= 0) & (dealt > 0)
        owners, tips = layer.tips_of(pairs[taken])
        self.budget.count(30, 40 * len(tips))
        return tips, dealt[taken][owners] * layer.tip_mass.rows[tips]

    def _expand(self, layer: Layer, nodes: np.ndarray, flows: np.ndarray) -> None:
        """List the outcomes of the action sets that hold up these nodes' bounds."""
        gaps = layer.upper.rows[nodes] - layer.lower.rows[nodes]
        scores = self._promise(layer, nodes) * (flows * gaps)[:, None] * (layer.pair.rows[nodes] < 0)
        wanted = np.zeros(scores.shape, bool)
        wanted.flat[largest(scores.ravel(), self.threshold, 4 * self.most)] = True
        self.growth.list_outcomes(layer, nodes, wanted)
