"""The upper bound: a graph of beliefs, valued as a fully observed decision process.

A *node* is a stored belief, with a bound on each action set's value there. A *pair* is a node with an action
set whose outcomes have been listed, and a *tip* is one such outcome. A tip's bound is a constant plus a mixture
of nodes' bounds, so a gain at one node reaches every tip that leans on it, with no new search.
"""

from functools import cache

import numpy as np

from .arrays import Table, spread, stored_bytes
from .interpolation import find_coordinates
from .places import Place, Space


class Mixtures:
    """For each owner, a constant and some nodes with weights. Setting one anew leaves the old one as litter."""

    def __init__(self) -> None:
        self.constant = Table()
        self.start = Table(dtype=np.int64)
        self.count = Table(dtype=np.int32)
        self.owner = Table(dtype=np.int32)
        self.node = Table(dtype=np.int32)
        self.weight = Table()
        self._littered = False

    def add(self, constants: np.ndarray) -> None:
        self.constant.append(constants)
        self.start.append(0, len(constants))
        self.count.append(0, len(constants))

    def set(self, owners: np.ndarray, constants: np.ndarray, nodes: np.ndarray, weights: np.ndarray) -> None:
        """`nodes` and `weights` are owners x slots. Slots that weigh nothing are left out."""
        filled = weights > 0
        counts = filled.sum(axis=1)
        self._littered |= bool(self.count.rows[owners].any())
        self.constant.rows[owners] = constants
        self.start.rows[owners] = len(self.node) + np.cumsum(counts) - counts
        self.count.rows[owners] = counts
        self.owner.append(np.repeat(owners, counts))
        self.node.append(nodes[filled])
        self.weight.append(weights[filled])

    def copy(self, owners: np.ndarray, source: "Mixtures", originals: np.ndarray) -> None:
        """Give new owners the mixtures that `originals` have in `source`."""
        positions, nodes, weights = source.of(originals)
        counts = source.count.rows[originals]
        self.constant.rows[owners] = source.constant.rows[originals]
        self.start.rows[owners] = len(self.node) + np.cumsum(counts) - counts
        self.count.rows[owners] = counts
        self.owner.append(owners[positions])
        self.node.append(nodes)
        self.weight.append(weights)

    def of(self, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each part of these owners' mixtures: its owner's position in `owners`, its node and its weight."""
        positions, parts = spread(self.start.rows[owners], self.count.rows[owners])
        return positions, self.node.rows[parts], self.weight.rows[parts]

    def values(self, owners: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        positions, nodes, weights = self.of(owners)
        return self.constant.rows[owners] + np.bincount(positions, weights * bounds[nodes], len(owners))

    def tidy(self) -> None:
        if self._littered:
            _, parts = spread(self.start.rows, self.count.rows)
            for table in (self.owner, self.node, self.weight):
                table.keep(parts)
            self.start.rows[:] = np.cumsum(self.count.rows) - self.count.rows
            self._littered = False


@cache
def _probes(size: int) -> np.ndarray:
    return np.random.default_rng(size).random((size, 2)) * 2.0**36


class Points:
    """The nodes of one place. Where beliefs are interpolated, the corners come first."""

    def __init__(self, place: Place) -> None:
        self.beliefs = Table(place.size)
        self.nodes = Table(dtype=np.int32)
        self.rows: dict[complex, int] = {}
        self.coordinates = None if place.t < 0 else find_coordinates(place)

    def keys(self, beliefs: np.ndarray) -> list[complex]:
        """The same for beliefs that differ only by rounding, as when two tests are taken in either order."""
        return np.rint(beliefs @ _probes(beliefs.shape[1])).view(complex).ravel().tolist()


class Layer:
    """The nodes of one slice, and their pairs and tips. With no horizon, one layer follows itself."""

    def __init__(self, upper: "Upper", t: int, choices: int) -> None:
        self.graph, self.t = upper, t
        self.discount = 1.0 if t < 0 else upper.space.process.discount
        # By node. `inherited` holds the mixture that its belief was first written as.
        self.place = Table(dtype=np.int32)
        self.row = Table(dtype=np.int32)
        self.hopes = Table(choices)
        self.upper = Table()
        self.lower = Table()
        self.pair = Table(choices, dtype=np.int32)
        self.inherited = Mixtures()
        # By pair.
        self.pair_node = Table(dtype=np.int32)
        self.pair_action = Table(dtype=np.int32)
        self.pair_reward = Table()
        self.first_tip = Table(dtype=np.int64)
        self.tip_count = Table(dtype=np.int32)
        # By tip. Its belief is not kept: it follows from its node's, its link and its class.
        self.tip_pair = Table(dtype=np.int32)
        self.tip_link = Table(dtype=np.int32)
        self.tip_class = Table(dtype=np.int32)
        self.tip_mass = Table()
        self.tip_lower = Table()
        self.tip_is_node = Table(dtype=bool)
        self.tips = Mixtures()

    @property
    def following(self) -> "Layer":
        return self.graph.layer(self.graph.space.after(self.t))

    def add_nodes(self, place: Place, beliefs: np.ndarray, lower: np.ndarray | float) -> np.ndarray:
        points, count = self.graph.points(place), len(beliefs)
        hopes = place.hopes(beliefs)
        rows = points.beliefs.append(beliefs)
        points.rows.update(zip(points.keys(beliefs), rows.tolist()))
        nodes = self.row.append(rows)
        points.nodes.append(nodes)
        self.place.append(place.number, count)
        self.hopes.append(hopes)
        self.upper.append(hopes.max(axis=1))
        self.lower.append(lower, count)
        self.pair.append(-1, count)
        self.inherited.add(np.full(count, np.inf))
        place.space.budget.count(40, 4 * beliefs.size)
        return nodes

    def beliefs(self, place: Place, nodes: np.ndarray) -> np.ndarray:
        return self.graph.points(place).beliefs.rows[self.row.rows[nodes]]

    def tips_of(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return spread(self.first_tip.rows[pairs], self.tip_count.rows[pairs])

    def revalue(self, nodes: np.ndarray) -> None:
        """Lower these nodes' bounds to what their tips now allow."""
        pairs = self.pair.rows[nodes]
        pairs = pairs[pairs >= 0]
        owners, tips = self.tips_of(pairs)
        later = self.tip_mass.rows[tips] * self.tips.values(tips, self.following.upper.rows)
        values = self.pair_reward.rows[pairs] + self.discount * np.bincount(owners, later, len(pairs))
        self.tighten(pairs, values)
        self.upper.rows[nodes] = self.hopes.rows[nodes].max(axis=1)
        self.graph.space.budget.count(30, 20 * len(tips) + 20 * self.tips.count.rows[tips].sum())

    def tighten(self, pairs: np.ndarray | slice, values: np.ndarray) -> None:
        cells = self.pair_node.rows[pairs], self.pair_action.rows[pairs]
        self.hopes.rows[cells] = np.minimum(self.hopes.rows[cells], values)

    def inherit(self, nodes: np.ndarray) -> None:
        """Each action set's value is convex too, so a node takes all its bounds from its mixture's nodes."""
        nodes = nodes[self.inherited.count.rows[nodes] > 0]
        if len(nodes):
            _, parents, weights = self.inherited.of(nodes)
            counts = self.inherited.count.rows[nodes]
            mixed = np.add.reduceat(self.hopes.rows[parents] * weights[:, None], np.cumsum(counts) - counts)
            hopes = np.minimum(self.hopes.rows[nodes], mixed + self.inherited.constant.rows[nodes, None])
            self.hopes.rows[nodes] = hopes
            self.upper.rows[nodes] = hopes.max(axis=1)
            self.graph.space.budget.count(15, 6 * len(parents) * hopes.shape[1])

    @property
    def bytes(self) -> int:
        return stored_bytes(self) + stored_bytes(self.tips) + stored_bytes(self.inherited)


class Upper:
    def __init__(self, space: Space) -> None:
        self.space = space
        self.layers: dict[int, Layer] = {}
        self._points: dict[Place, Points] = {}
        self.layer(-1).add_nodes(space.start, np.ones((1, 1)), -np.inf)

    def layer(self, t: int) -> Layer:
        if t not in self.layers:
            self.layers[t] = Layer(self, t, 1 if t < 0 else len(self.space.process.actions))
        return self.layers[t]

    def points(self, place: Place) -> Points:
        if place not in self._points:
            points = self._points[place] = Points(place)
            if points.coordinates is not None:
                corners = np.eye(place.size)[points.coordinates.corners]
                lower = (corners @ place.share(self.space.first.standing[place.t]).T).max(axis=1)
                self.layer(place.t).add_nodes(place, corners, lower)
        return self._points[place]

    @property
    def bound(self) -> float:
        return float(self.layers[-1].upper.rows[0])

    @property
    def pairs(self) -> int:
        return sum(len(layer.pair_node) for layer in self.layers.values())

    @property
    def nodes(self) -> int:
        return sum(len(layer.row) for layer in self.layers.values())

    @property
    def bytes(self) -> int:
        points = sum(stored_bytes(points) + 120 * len(points.rows) for points in self._points.values())
        return points + sum(layer.bytes for layer in self.layers.values())
