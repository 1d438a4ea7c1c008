"""The lower bound: plans, each with the vector of what it earns from every hidden state.

A plan is a node of one policy graph: an action set, and a node to go on with after each outcome. A vector
that stops being the best anywhere leaves the working set, but its node stays for as long as another node
leads to it. So every vector's value is really earned, which plain pruning does not ensure.
"""

import numpy as np

from .arrays import Table, blocks, spread, stored_bytes
from .backup import Continuation, best_vectors, look_ahead
from .choices import ROUNDING
from .places import Place, Space

# The most action sets that one backup tries at a belief when only the first bounds can rank them.
BREADTH = 16


class Shelf:
    """The vectors of one place. The standing policies come first, and never leave; policy k is node -1 - k."""

    def __init__(self, place: Place) -> None:
        first = place.space.first
        self.vectors = Table(place.size)
        self.nodes = Table(dtype=np.int64)
        self.actions = Table(dtype=np.intp)
        self.witnesses = Table(place.size, dtype=np.float32)  # the belief that each vector was made for
        self.used = Table(dtype=bool)  # since the last pruning
        self.retired_vectors = Table(place.size)
        self.retired_nodes = Table(dtype=np.int64)
        if place.t < 0:
            vectors = place.rewards + (first.standing[0] @ place.space.process.all_start())[:, None]
        else:
            vectors = place.share(first.standing[place.t])
        # Of equal vectors the first is the best, so the others are never asked for.
        tied = vectors - ROUNDING * np.abs(vectors)
        kept = np.flatnonzero([not (vectors[:k] >= row).all(axis=1).any() for k, row in enumerate(tied)])
        actions = 0 if place.choices == 1 else first.policies[place.t, kept, place.visible]
        self.add(vectors[kept], -1 - kept, actions, 0)
        self.standing = self.pruned_to = len(kept)

    def add(self, vectors: np.ndarray, nodes: np.ndarray, actions: object, witnesses: object) -> None:
        self.vectors.append(vectors)
        self.nodes.append(nodes)
        self.actions.append(actions, len(nodes))
        self.witnesses.append(witnesses, len(nodes))
        self.used.append(False, len(nodes))

    def keep(self, kept: np.ndarray) -> None:
        kept[: self.standing] = True
        self.retired_vectors.append(self.vectors.rows[~kept])
        self.retired_nodes.append(self.nodes.rows[~kept])
        for table in (self.vectors, self.nodes, self.actions, self.witnesses, self.used):
            table.keep(kept)
        self.used.rows[:] = False
        self.pruned_to = len(self.vectors)


class Lower:
    def __init__(self, space: Space, tolerance: float) -> None:
        self.space, self.budget = space, space.budget
        self.tolerance = tolerance
        self.shelves: dict[Place, Shelf] = {}
        # By node: its action set and its stretch of `edges`, which hold a node for each outcome.
        self.actions = Table(dtype=np.int32)
        self.starts = Table(dtype=np.int64)
        self.widths = Table(dtype=np.int32)
        self.edges = Table(dtype=np.int32)
        self._collected_to = 0

    def shelf(self, place: Place) -> Shelf:
        if place not in self.shelves:
            self.shelves[place] = Shelf(place)
        return self.shelves[place]

    def vectors(self, place: Place) -> np.ndarray:
        return self.shelf(place).vectors.rows

    @property
    def bound(self) -> float:
        return float(self.vectors(self.space.start).max())

    @property
    def root(self) -> int:
        shelf = self.shelf(self.space.start)
        return int(shelf.nodes.rows[shelf.vectors.rows.argmax()])

    @property
    def bytes(self) -> int:
        return stored_bytes(self) + sum(map(stored_bytes, self.shelves.values()))

    def values(self, place: Place, beliefs: np.ndarray) -> np.ndarray:
        return best_vectors(self.vectors(place), beliefs, self.budget)[1]

    def back_up(self, place: Place, beliefs: np.ndarray, hopes: np.ndarray | None = None) -> np.ndarray:
        """Add the best one-step plan at each belief where it is a gain, and return the new values there.

        `hopes`, beliefs x action sets, are upper bounds: only action sets that may be a gain are tried.
        """
        values = np.empty(len(beliefs))
        for block in blocks(len(beliefs), max(len(self.vectors(place)), place.size * 16), 1 << 19):
            self.budget.check()
            values[block] = self._back_up(place, beliefs[block], None if hopes is None else hopes[block])
        return values

    def _back_up(self, place: Place, beliefs: np.ndarray, hopes: np.ndarray | None) -> np.ndarray:
        shelf = self.shelf(place)
        best, values = best_vectors(shelf.vectors.rows, beliefs, self.budget)
        if hopes is None:
            hopes = place.hopes(beliefs)
            if place.choices > BREADTH:
                bar = np.partition(hopes, -BREADTH, axis=1)[:, -BREADTH, None]
                hopes[hopes < bar] = -np.inf
                hopes[np.arange(len(best)), shelf.actions.rows[best]] = np.inf
        wanted = hopes > values[:, None] + self.tolerance
        if place.is_last or not wanted.any():
            shelf.used.rows[best] = True
            return values
        ahead = look_ahead(place, beliefs, wanted, self.vectors)
        reached = ahead.values.max(axis=1)
        gains = reached > values + self.tolerance
        shelf.used.rows[best[~gains]] = True
        rows = gains.nonzero()[0]
        self.budget.count(25, 6 * hopes.size)
        if len(rows):
            for plans in ahead.continuations(place, rows, ahead.values[rows].argmax(axis=1)):
                plans.complete(place, self.vectors)
                if len(plans.rows) > 1:
                    distinct = {plan.tobytes(): i for i, plan in enumerate(plans.vectors)}
                    kept = np.fromiter(distinct.values(), np.intp)
                    plans = Continuation(plans.action, plans.rows[kept], plans.vectors[kept])
                vectors = plans.later(place, self.vectors) + place.rewards[plans.action]
                nodes = self.add_nodes(plans.action, self._following(place, plans))
                shelf.add(vectors, nodes, plans.action, beliefs[plans.rows])
            if len(shelf.vectors) > 1.5 * shelf.pruned_to + 8:
                self.prune(place)
        return np.maximum(values, reached)

    def _following(self, place: Place, plans: Continuation) -> np.ndarray:
        nodes = np.full(plans.vectors.shape, -1)
        for leg in place.legs(plans.action):
            shelf, chosen = self.shelf(leg.target), plans.vectors[:, leg.outcomes]
            nodes[:, leg.outcomes] = shelf.nodes.rows[chosen]
            shelf.used.rows[chosen] = True
        return nodes

    def add_nodes(self, action: int, following: np.ndarray) -> np.ndarray:
        count, width = following.shape
        self.starts.append(len(self.edges) + width * np.arange(count))
        self.widths.append(width, count)
        self.edges.append(following.ravel())
        self.budget.count(40, 4 * following.size)
        return self.actions.append(action, count)

    def prune(self, place: Place) -> None:
        """Keep the vectors that are the best at some vector's witness, or for a use of them lately."""
        shelf = self.shelf(place)
        vectors = shelf.vectors.rows
        best, _ = best_vectors(vectors, shelf.witnesses.rows.astype(float), self.budget)
        kept = shelf.used.rows.copy()
        if vectors.size * len(vectors) < 1 << 24:
            kept &= ~(vectors[best] >= vectors).all(axis=1)
        else:
            used = kept.nonzero()[0]
            kept[used] = ~(vectors[best[used]] >= vectors[used]).all(axis=1)
        kept[best] = True
        shelf.keep(kept)

    def reached(self, roots: np.ndarray, stand_in: np.ndarray | None = None) -> np.ndarray:
        """Marks the nodes that `roots` lead to, where each node is replaced by its `stand_in`."""
        marked = np.zeros(len(self.actions), bool)
        frontier = roots[roots >= 0]
        while len(frontier):
            marked[frontier] = True
            following = self.edges.rows[spread(self.starts.rows[frontier], self.widths.rows[frontier])[1]]
            following = following if stand_in is None else stand_in[following]
            following = following[following >= 0]
            frontier = np.unique(following[~marked[following]])
        return marked

    def collect(self, force: bool = False) -> None:
        """Forget the retired nodes that nothing leads to, whenever the graph has grown by half."""
        if not force and len(self.actions) < 1.5 * self._collected_to + 500:
            return
        shelves = self.shelves.values()
        marked = self.reached(np.concatenate([shelf.nodes.rows for shelf in shelves]))
        numbers = np.cumsum(marked) - 1

        def renumber(nodes: np.ndarray) -> None:
            nodes[nodes >= 0] = numbers[nodes[nodes >= 0]]

        self.edges.keep(np.repeat(marked, self.widths.rows))
        for table in (self.actions, self.widths, self.starts):
            table.keep(marked)
        self.starts.rows[:] = np.cumsum(self.widths.rows) - self.widths.rows
        renumber(self.edges.rows)
        for shelf in shelves:
            kept = marked[shelf.retired_nodes.rows]
            shelf.retired_vectors.keep(kept)
            shelf.retired_nodes.keep(kept)
            renumber(shelf.retired_nodes.rows)
            renumber(shelf.nodes.rows)
        self._collected_to = len(self.actions)
