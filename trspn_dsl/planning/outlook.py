"""Acting on beliefs: one step of lookahead, and the plan's best vector after it.

The plan keeps the vector of every node that any of its nodes leads to. So the lookahead's best value is never
below the best vector's, and choosing by it in every slice earns at least the lower bound.
"""

from threading import Lock

import numpy as np

from ..runtime.workers import ONE_BLAS_THREAD
from .arrays import blocks
from .backup import look_ahead
from .budget import Budget
from .graph import PolicyGraph
from .places import Place, Space

# Values closer than this share of the model's scale are tied, and the first action set is chosen.
TIE = 1e-12


class Outlook:
    def __init__(self, graph: PolicyGraph) -> None:
        self.graph = graph
        self._space = Space(graph.process, graph.first, Budget(np.inf, np.inf), split=False)
        self._vectors: dict[Place, np.ndarray] = {}
        self._latest = -1, np.empty(0)
        self._lock = Lock()
        self.tie = TIE * float(np.abs(graph.first.informed[0]).max())

    def _place(self, t: int, visible: int) -> Place:
        return self._space.place(0 if self.graph.process.horizon is None else t, visible)

    def _vectors_of(self, place: Place) -> np.ndarray:
        if place not in self._vectors:
            standing = place.share(self.graph.first.standing[place.t])
            searched = self.graph.vectors.get((place.t, place.visible))
            self._vectors[place] = standing if searched is None else np.concatenate([standing, searched])
        return self._vectors[place]

    def hopes(self, t: int, visible: int, beliefs: np.ndarray) -> np.ndarray:
        """Beliefs x action sets: no plan that starts with the action set earns more."""
        with self._lock:
            if self.graph.process.fully_observed:
                return beliefs * self._state_values(t)[1, :, visible]
            return self._place(t, visible).hopes(beliefs)

    def _state_values(self, t: int) -> np.ndarray:
        """In a fully observed model, both bounds x action sets x states.

        One step of all states at once costs less than listing the states that may follow one of them.
        """
        process, first = self.graph.process, self.graph.first
        t = 0 if process.horizon is None else t
        if self._latest[0] != t:
            after = self._space.after(t)
            later = np.array(
                [process.expected(t, v) for v in (first.standing[after, 0], first.informed[after])]
            )
            values = process.all_rewards(t) + process.discount * later[:, process.transition_of]
            self._latest = t, np.where(process.all_allowed(t), values, -np.inf)
        return self._latest[1]

    def action_values(self, t: int, visible: int, beliefs: np.ndarray, every: bool = True) -> np.ndarray:
        """Beliefs x action sets: what each earns at least, and -inf where it is not allowed.

        Without `every`, those that the bounds already rule out as the best get -inf too.
        """
        with self._lock, ONE_BLAS_THREAD:
            if self.graph.process.fully_observed:
                return beliefs * self._state_values(t)[0, :, visible]
            place = self._place(t, visible)
            values = place.hopes(beliefs)
            vectors = self._vectors_of(place)
            for block in blocks(len(beliefs), len(vectors) + place.choices):
                hopes = values[block]
                assured = np.minimum((beliefs[block] @ vectors.T).max(axis=1), hopes.max(axis=1))
                wanted = hopes > -np.inf if every else hopes >= assured[:, None] - 1e3 * self.tie
                for part in blocks(len(wanted), place.cells(wanted) / place.size, 1 << 19):
                    hopes[part] = look_ahead(
                        place, beliefs[block][part], wanted[part], self._vectors_of
                    ).values
            return values

    def best(self, values: np.ndarray) -> np.ndarray:
        """The choice in each row of action values."""
        return (values >= values.max(axis=-1, keepdims=True) - self.tie).argmax(axis=-1)
