"""The policy graph that a search delivers: what to do at each node, and where each observation leads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import PlanningError
from ..pomdp.process import Branch, Process
from .informed import FirstBounds
from .lower import Lower


@dataclass(frozen=True, eq=False)
class PolicyGraph:
    """The first nodes are the standing policies of `first`: each holds in any slice and visible state, and
    leads to itself. Every later node belongs to one slice and visible state, and has an entry in `actions` and
    a stretch of `edges`, with a node for each outcome. Following the graph from `root` earns the lower bound.

    `vectors[t, visible]` holds, nodes x hidden states, at least what each of that place's later nodes earns.
    """

    process: Process
    first: FirstBounds
    root: int
    actions: np.ndarray
    borders: np.ndarray
    edges: np.ndarray
    vectors: Mapping[tuple[int, int], np.ndarray]

    @property
    def standing(self) -> int:
        return self.first.standing.shape[1]

    def __len__(self) -> int:
        return self.standing + len(self.actions)

    @property
    def table(self) -> np.ndarray | None:
        """Slices x visible states: the action sets, if the plan looks at nothing but the visible state."""
        return self.first.policies[:, self.root] if self.root < self.standing else None

    @property
    def start(self) -> list[np.ndarray]:
        """For each branch of the process's start, the node of each class."""
        return [nodes[0] for nodes in self.follow(-1, 0, np.array([self.root]), self.process.start())]

    def act(self, t: int, visible: int, nodes: np.ndarray) -> np.ndarray:
        """The action set of each node."""
        policies = self.first.policies[0 if self.process.horizon is None else t, :, visible]
        actions, searched = policies[np.minimum(nodes, self.standing - 1)], nodes >= self.standing
        actions[searched] = self.actions[nodes[searched] - self.standing]
        return actions

    def follow(self, t: int, visible: int, nodes: np.ndarray, branches: Sequence[Branch]) -> list[np.ndarray]:
        """For each branch, nodes x classes: the next nodes. All of `nodes` must share one action set."""
        borders = np.cumsum([branch.joint.shape[1] for branch in branches])
        following = np.repeat(nodes[:, None], borders[-1], axis=1)
        searched = nodes >= self.standing
        own = nodes[searched] - self.standing
        if (self.borders[own + 1] - self.borders[own] != borders[-1]).any():
            raise PlanningError(
                f"the plan was made for other observations than this model has in slice {t + 1}; solve again"
            )
        following[searched] = self.edges[self.borders[own, None] + np.arange(borders[-1])]
        return np.split(following, borders[:-1], axis=1)


def standing_graph(process: Process, first: FirstBounds, policy: int) -> PolicyGraph:
    nothing = np.zeros(0, np.int32)
    return PolicyGraph(process, first, policy, nothing, np.zeros(1, np.int64), nothing, {})


def searched_graph(lower: Lower) -> PolicyGraph:
    """Hand over the nodes that can still be reached. This empties `lower`, so that no vector is held twice."""
    process, first = lower.space.process, lower.space.first
    lower.collect(force=True)

    def numbered(nodes: np.ndarray) -> np.ndarray:
        return np.where(nodes < 0, -1 - nodes, nodes + first.standing.shape[1])

    root = int(numbered(np.array(lower.root)))
    parts: dict[tuple[int, int], list[np.ndarray]] = {}
    while lower.shelves:
        place, shelf = lower.shelves.popitem()
        vectors = np.concatenate([shelf.vectors.rows[shelf.standing :], shelf.retired_vectors.rows])
        if place.t >= 0 and len(vectors):
            if place.support is not None:
                own, vectors = (
                    vectors,
                    np.full((len(vectors), process.size(place.visible)), first.floor[place.t]),
                )
                vectors[:, place.support] = own
            parts.setdefault((place.t, place.visible), []).append(vectors)
    return PolicyGraph(
        process,
        first,
        root,
        lower.actions.rows.copy(),
        np.append(lower.starts.rows, len(lower.edges)),
        numbered(lower.edges.rows).astype(np.int32),
        {key: some[0] if len(some) == 1 else np.concatenate(some) for key, some in sorted(parts.items())},
    )
