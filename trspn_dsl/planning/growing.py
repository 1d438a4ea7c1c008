"""The three ways in which the belief graph grows: new pairs, better mixtures for tips, and new nodes."""

from collections.abc import Iterator

import numpy as np

from .arrays import blocks, groups
from .interpolation import cheapest_mixtures
from .lower import Lower
from .places import Place
from .upper import Layer, Upper

# The share of a tip's gap that is put down to interpolation, even where the lower bound shows no error.
DOUBT = 0.01


class Growth:
    """`added` counts the new pairs and nodes."""

    def __init__(self, upper: Upper, lower: Lower) -> None:
        self.upper, self.lower = upper, lower
        self.space, self.budget = upper.space, upper.space.budget
        self.added = 0

    def list_outcomes(self, layer: Layer, nodes: np.ndarray, wanted: np.ndarray) -> None:
        """Make a pair of each action set that is marked in `wanted`, nodes x action sets."""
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

    def review(self, layer: Layer, tips: np.ndarray) -> np.ndarray:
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
                # A plane never falls, and a mixture falls with its nodes, so a first one may start out higher.
                values = np.where(layer.tips.count.rows[own] == 0, (values + hoped) / 2, values)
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

    def promote(self, layer: Layer, tips: np.ndarray) -> None:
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
