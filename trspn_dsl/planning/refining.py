"""Growing the belief graph where the gap at the start comes from.

Let flow run from the start along the action sets that the upper bound favours. The gap at the start is then
the sum, weighed by flow, of three kinds of slack: action sets not yet looked into, tips that are poorly
interpolated, and nodes where the lower bound lacks a backup. A pass mends each one that passes a threshold.
"""

from collections.abc import Iterator

import numpy as np

from .arrays import blocks, groups, largest
from .endless import occupancy, settle
from .interpolation import cheapest_mixtures
from .lower import Lower
from .places import Place
from .upper import Layer, Upper

# How strongly flow prefers the action set with the best upper bound to those close behind it.
SHARPNESS = 30
# The share of a tip's gap that is put down to interpolation, even where the lower bound shows no error.
DOUBT = 0.01
# How often a node may turn to another action set in one pass, as each favourite's bound falls.
TRIES = 3


class Pass:
    def __init__(self, upper: Upper, lower: Lower, threshold: float, most: int) -> None:
        self.upper, self.lower = upper, lower
        self.space, self.budget = upper.space, upper.space.budget
        self.threshold, self.most = threshold, most
        self.added = 0

    def run(self, tolerance: float) -> None:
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
        if self.space.patient:
            self._close(upper.layer(0))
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
            self._list(layer, np.arange(len(open)), open)
            bare = (layer.tips.count.rows == 0) & (layer.tips.constant.rows > layer.tip_lower.rows)
            self._review(layer, np.flatnonzero(bare))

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
                reviewed.append((tips, self._review(layer, tips)))
                layer.revalue(nodes[busy])
        tips, tip_flows = self._tip_flows(layer, nodes, flows)
        slack = np.zeros(len(layer.tip_pair))
        for some, errors in reviewed:
            slack[some] = errors
        self._promote(layer, tips[largest(tip_flows * slack[tips], self.threshold, self.most)])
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
        self._list(layer, nodes, wanted)

    def _list(self, layer: Layer, nodes: np.ndarray, wanted: np.ndarray) -> None:
        some = wanted.any(axis=1)
        nodes, wanted = nodes[some], wanted[some]
        for number, members in groups(layer.place.rows[nodes]):
            place = self.space.places[number]
            for block in blocks(len(members), place.cells(wanted[members]), 1 << 19):
                self.budget.check()
                self._add_pairs(layer, place, nodes[members[block]], wanted[members[block]])
        if len(nodes):
            layer.revalue(nodes)

    def _add_pairs(self, layer: Layer, place: Place, nodes: np.ndarray, wanted: np.ndarray) -> None:
        beliefs = layer.beliefs(place, nodes)
        rows, actions = wanted.nonzero()
        numbers = np.cumsum(wanted).reshape(wanted.shape) - 1
        parts = []
        for arrivals in place.successors(beliefs, wanted):
            link, joint, mass = arrivals.link, arrivals.joint, arrivals.mass
            parts.append(
                (
                    numbers[arrivals.rows, link.action.rows[arrivals.classes]],
                    np.full(len(mass), link.number),
                    arrivals.classes,
                    mass,
                    (link.target.planes @ joint.T).max(axis=0) / mass,
                    self.lower.values(link.target, joint) / mass,
                )
            )
            self.budget.count(12, joint.size, joint.size * len(link.target.planes))
        columns = list(map(np.concatenate, zip(*parts)))
        order = columns[0].argsort(kind="stable")
        owners, links, classes, mass, upper, lower = (column[order] for column in columns)
        counts = np.bincount(owners, minlength=len(rows))
        pairs = layer.pair_node.append(nodes[rows])
        layer.pair.rows[nodes[rows], actions] = pairs
        layer.pair_action.append(actions)
        layer.pair_reward.append((beliefs @ place.rewards.T)[rows, actions])
        layer.first_tip.append(len(layer.tip_pair) + np.cumsum(counts) - counts)
        layer.tip_count.append(counts)
        layer.tip_pair.append(pairs[owners])
        layer.tip_link.append(links)
        layer.tip_class.append(classes)
        layer.tip_mass.append(mass)
        layer.tip_lower.append(lower)
        layer.tip_is_node.append(False, len(mass))
        layer.tips.add(upper)
        self.added += len(pairs)
        self.budget.count(70, 60 * len(mass))

    def _by_target(self, layer: Layer, tips: np.ndarray) -> Iterator[tuple[Place, np.ndarray, np.ndarray]]:
        """The tips that lead to each place, as positions in `tips`, and their beliefs."""
        links = self.space.links
        numbers, link_of = np.unique(layer.tip_link.rows[tips], return_inverse=True)
        targets = np.array([links[number].target.number for number in numbers.tolist()], np.intp)
        for target, arriving in groups(targets[link_of]):
            place = self.space.places[target]
            for block in blocks(len(arriving), place.size, 1 << 19):
                self.budget.check()
                members, beliefs = arriving[block], np.empty((len(arriving[block]), place.size))
                for number, rows in groups(numbers[link_of[members]]):
                    own = tips[members[rows]]
                    before = layer.beliefs(
                        links[number].source, layer.pair_node.rows[layer.tip_pair.rows[own]]
                    )
                    joint = links[number].joint(before, layer.tip_class.rows[own])
                    beliefs[rows] = joint / layer.tip_mass.rows[own, None]
                yield place, members, beliefs

    def _review(self, layer: Layer, tips: np.ndarray) -> np.ndarray:
        """Interpolate these tips anew, and return how much of each one's gap a node of its own might close."""
        following, slack = layer.following, np.zeros(len(tips))
        for place, members, beliefs in self._by_target(layer, tips):
            own, points = tips[members], self.upper.points(place)
            layer.tip_lower.rows[own] = lower = self.lower.values(place, beliefs)
            unmatched = self._match(layer, place, own, beliefs, points.keys(beliefs))
            own, members, lower = own[unmatched], members[unmatched], lower[unmatched]
            if points.coordinates is not None and len(own):
                rows, weights, constants = cheapest_mixtures(
                    points.coordinates.of(points.beliefs.rows),
                    following.upper.rows[points.nodes.rows],
                    float(self.space.first.floor[place.t]),
                    points.coordinates.of(beliefs[unmatched]),
                    self.budget,
                )
                nodes = points.nodes.rows[rows]
                values = constants + (weights * following.upper.rows[nodes]).sum(axis=1)
                hoped = constants + (weights * following.lower.rows[nodes]).sum(axis=1)
                values = np.where(layer.tips.count.rows[own] == 0, values + (hoped - values) * 0.5, values)
                better = values < layer.tips.values(own, following.upper.rows)
                layer.tips.set(own[better], constants[better], nodes[better], weights[better])
            error = layer.tips.values(own, following.lower.rows) - lower
            gaps = layer.tips.values(own, following.upper.rows) - lower
            slack[members] = np.clip(error, 0, gaps) * (1 - DOUBT) + DOUBT * gaps
            self.budget.count(80, 20 * len(own) * min(place.size, 100))
        return slack

    def _match(
        self, layer: Layer, place: Place, tips: np.ndarray, beliefs: np.ndarray, keys: list
    ) -> np.ndarray:
        """Tie the tips whose beliefs are nodes to those nodes, and mark the others."""
        points = self.upper.points(place)
        rows = np.array([points.rows.get(key, -1) for key in keys])
        found = rows >= 0
        if found.any():
            first, rows = self.space.first, rows[found]
            # Whatever rounding has put between the two beliefs is charged at the most that it could be worth.
            apart = np.abs(beliefs[found] - points.beliefs.rows[rows]).sum(axis=1)
            charge = apart * max(abs(first.floor[place.t]), place.ceiling)
            layer.tips.set(tips[found], charge, points.nodes.rows[rows, None], np.ones((len(rows), 1)))
            layer.tip_is_node.rows[tips[found]] = True
            self.budget.count(30, 5 * len(rows) * place.size)
        self.budget.count(5 + len(keys) / 8, 2 * beliefs.size)
        return ~found

    def _promote(self, layer: Layer, tips: np.ndarray) -> None:
        """Make nodes of these tips."""
        following, added = layer.following, []
        for place, members, beliefs in self._by_target(layer, tips):
            own, points = tips[members], self.upper.points(place)
            keys = points.keys(beliefs)
            distinct = np.fromiter(
                {key: i for i, key in enumerate(keys) if key not in points.rows}.values(), np.intp
            )
            nodes = following.add_nodes(place, beliefs[distinct], layer.tip_lower.rows[own[distinct]])
            if points.coordinates is not None:
                following.inherited.copy(nodes, layer.tips, own[distinct])
            added.append(nodes)
            self._match(layer, place, own, beliefs, keys)
        if added:
            following.inherit(np.concatenate(added))
            self.added += sum(map(len, added))
