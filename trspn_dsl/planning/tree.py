"""A plan as Peek's rooted tree: action sets on the nodes, and observations with their probabilities on the edges."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..errors import Error
from ..inference.settings import whole_number
from .arrays import groups
from .wording import Observations, action_text, conditions, describe

if TYPE_CHECKING:
    from .plan import Plan

# In each slice the likeliest beliefs are followed, until they have about this many outcomes, those stand for this
# many joint observations, or looking one step beyond them would meet this many more outcomes.
OUTCOMES, OBSERVATIONS, LOOKAHEAD = 20_000, 1_000_000, 10_000_000
# A tree with more nodes is made shallower.
NODES = 5000
DEPTH = 200


@dataclass(frozen=True, eq=False)
class Edge:
    """`probability` is that of seeing one of `observations`, given that the parent node was reached.

    `ways` has the same in words: for each alternative, the conditions that hold together. Where no short
    description exists, `unlisted` more combinations lead along the edge too.
    """

    observations: Observations
    ways: tuple[tuple[str, ...], ...]
    unlisted: int
    probability: float
    child: Node

    @property
    def label(self) -> str:
        more = f"; or {self.unlisted:,} other combinations" * (self.unlisted > 0)
        return "; or ".join(map(", ".join, self.ways)) + more or "any observation"


@dataclass(frozen=True, eq=False)
class Node:
    """The choice in slice `t`. A root has no `action` if the first choice depends on what is seen first.

    `probability` is that of getting here, and `value` what the plan earns at least from here on. `belief` has
    the probabilities of the state variables' labels. Where branches were merged, both are their means. A node
    is `cut` if the tree was too large to follow it to the depth that was asked for.
    """

    t: int
    action: dict[str, Any] | None
    probability: float
    value: float
    belief: dict[str, float]
    cut: bool = False
    edges: list[Edge] = field(default_factory=list)

    @property
    def label(self) -> str:
        return "start" if self.action is None else action_text(self.action)

    def walk(self) -> Iterator[Node]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += [edge.child for edge in reversed(node.edges)]

    def to_dict(self) -> dict[str, Any]:
        edges = [vars(edge) | {"label": edge.label, "child": edge.child.to_dict()} for edge in self.edges]
        return vars(self) | {"label": self.label, "edges": edges}

    def _lines(self, indent: str) -> Iterator[str]:
        for edge in self.edges:
            # A lone edge is no fork, so a long wait stays in one column.
            mark, deeper = (
                ("", "") if len(self.edges) == 1 else ("+- ", "   " if edge is self.edges[-1] else "|  ")
            )
            seen = f"{edge.label} (p={edge.probability:.3g})" if mark else "then"
            yield f"{indent}{mark}{seen} -> {edge.child._heading()}"
            yield from edge.child._lines(indent + deeper)

    def _heading(self) -> str:
        return f"t={self.t}: " * (self.action is not None) + self.label + " ..." * self.cut

    def __repr__(self) -> str:
        return "\n".join([self._heading(), *self._lines("")])


class _Outcome(NamedTuple):
    branch: int
    kind: int
    probability: float
    point: _Point


@dataclass(eq=False)
class _Point:
    """One belief that the plan can reach. Two with the same `shape` make the same choices to the tree's end."""

    t: int
    visible: int
    belief: np.ndarray
    probability: float = 0.0
    action: int = 0
    value: float = 0.0
    outcomes: list[_Outcome] = field(default_factory=list)
    cut: bool = False
    shape: int = 0


def plan_tree(plan: Plan, depth: int) -> Node:
    depth = whole_number(depth, "depth", 1)
    depth = min(depth, depth if plan.process.horizon is None else plan.process.horizon)
    if depth > DEPTH:
        raise Error(f"a tree can be at most {DEPTH} decisions deep; for later ones, use recommend")
    return _Grower(plan).tree(depth)


class _Grower:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.process = plan, plan.process
        self._members: dict[tuple[int, ...], list[np.ndarray]] = {}

    def tree(self, depth: int) -> Node:
        start = _Point(-1, 0, np.ones(1), 1.0, value=self.plan.lower)
        levels = [[start]]
        for _ in range(depth):
            levels.append(self._next_level(levels[-1]))
            if not levels[-1] or (len(levels[-1]) > NODES / 2 and self._merge(levels) > NODES):
                break
        while self._merge(levels) > NODES and len(levels) > 2:
            levels.pop()
            for point in levels[-1]:
                point.outcomes, point.cut = [], True
        root = Node(0, None, 1.0, self.plan.lower, {}, start.cut)
        pending = [(root, {start: 1.0})]
        while pending:
            pending += self._branch(*pending.pop())
        return root.edges[0].child if len(root.edges) == 1 else root

    def _merge(self, levels: list[list[_Point]]) -> int:
        """Give each point its shape, and return the number of nodes that the tree would have."""
        shapes: dict[object, int] = {}
        sizes: dict[int, int] = {}
        for point in (point for level in reversed(levels) for point in level):
            below = frozenset(outcome.point.shape for outcome in point.outcomes)
            forks = ((self._seen(point, o).tobytes(), o.point.shape) for o in point.outcomes)
            following = frozenset(forks) if len(below) > 1 else below
            point.shape = shapes.setdefault((point.action, point.cut, following), len(shapes))
            sizes[point.shape] = 1 + sum(sizes[shape] for shape in below)
        return sizes[levels[0][0].shape]

    def _time(self, t: int) -> int:
        return min(t, 0) if self.process.horizon is None else t

    def _next_level(self, level: list[_Point]) -> list[_Point]:
        found: dict[tuple[int, bytes], _Point] = {}
        room, listed = 1.0, set()
        for point in sorted(level, key=lambda point: -point.probability):
            step = self._time(point.t), point.visible, point.action
            if room > 0:
                kernels = self.process.kernels(*step)
                classes = sum(len(kernel.likelihood) for kernel in kernels)
                if step not in listed:
                    listed.add(step)
                    room -= sum(kernel.classes.outcome_count for kernel in kernels) / OBSERVATIONS
                room -= classes * (1 + len(point.belief) / 400) / OUTCOMES
                room -= 0 if self.process.fully_observed else classes**2 / LOOKAHEAD
            if room <= 0:
                point.cut = True
                continue
            for number, (visible, joint) in enumerate(self.process.successors(*step, point.belief[None])):
                mass = joint[0].sum(axis=1)
                for kind in np.flatnonzero(mass > 0).tolist():
                    belief = joint[0, kind] / mass[kind]
                    key = visible, np.round(belief, 12).tobytes() + (belief > 0).tobytes()
                    child = found.get(key) or found.setdefault(key, _Point(point.t + 1, visible, belief))
                    child.probability += point.probability * mass[kind]
                    point.outcomes.append(_Outcome(number, kind, float(mass[kind]), child))
        points, outlook = list(found.values()), self.plan.outlook
        for visible, members in groups(np.array([point.visible for point in points])):
            beliefs = np.array([points[i].belief for i in members])
            values = outlook.action_values(points[0].t, visible, beliefs, every=False)
            for i, action, value in zip(members, outlook.best(values).tolist(), values.max(axis=1).tolist()):
                points[i].action, points[i].value = action, value
        return points

    def _seen(self, point: _Point, outcome: _Outcome) -> np.ndarray:
        """The observations of one class: observations x the variables seen, in positions."""
        key = self._time(point.t), point.visible, point.action, outcome.branch
        if key not in self._members:
            positions, classes = self.process.members(*key)
            rows = np.array(list(positions.values()), np.intp).reshape(len(positions), len(classes)).T
            self._members[key] = [rows[members] for _, members in groups(classes)]
        return self._members[key][outcome.kind]

    def _branch(self, node: Node, points: dict[_Point, float]) -> list[tuple[Node, dict[_Point, float]]]:
        """Give `node` its edges. `points` are the beliefs merged in it, with their probabilities given the node."""
        children: dict[int, dict[_Point, float]] = defaultdict(lambda: defaultdict(float))
        for point, weight in points.items():
            for outcome in point.outcomes:
                children[outcome.point.shape][outcome.point] += max(weight * outcome.probability, 1e-300)
        descriptions = self._descriptions(list(points)) if len(children) > 1 else {}
        grown = []
        for shape, merged in sorted(children.items(), key=lambda item: -sum(item[1].values())):
            share = sum(merged.values())
            merged = {point: weight / share for point, weight in merged.items()}
            child = self._node(merged, node.probability * share)
            observations, unlisted = descriptions.get(shape, (({},), 0))
            ways = tuple(conditions(way, self.process.layout) for way in observations)
            node.edges.append(Edge(observations, ways, unlisted, min(share, 1.0), child))
            grown.append((child, merged))
        return grown

    def _descriptions(self, points: list[_Point]) -> dict[int, tuple[Observations, int]]:
        # Points of one shape have the same observations, each leading to the same shape, so one speaks for all.
        point = points[0]
        parts = [self._seen(point, outcome) for outcome in point.outcomes]
        shapes = np.repeat([outcome.point.shape for outcome in point.outcomes], list(map(len, parts)))
        rows = np.concatenate(parts)
        labels = {
            name: self.process.labels(name) for name in self.process.seen(self._time(point.t), point.action)
        }
        return {
            shape: describe(rows[members], rows[shapes != shape], labels) for shape, members in groups(shapes)
        }

    def _node(self, points: dict[_Point, float], probability: float) -> Node:
        process, first = self.process, next(iter(points))
        by_visible: dict[int, Any] = defaultdict(float)
        for point, weight in points.items():
            by_visible[point.visible] += weight * point.belief
        marginals: dict[str, Any] = defaultdict(float)
        for visible, belief in by_visible.items():
            for name, marginal in process.marginals(visible, belief[None]).items():
                marginals[name] += marginal[0]
        belief = {
            f"{name}={label}": share
            for name, marginal in marginals.items()
            for label, share in zip(process.labels(name), marginal.tolist())
        }
        value = sum(weight * point.value for point, weight in points.items())
        return Node(first.t, dict(process.actions[first.action]), probability, value, belief, first.cut)
