"""A cohort under a plan, followed exactly: mass is pushed through the nodes of the plan's graph."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..errors import PlanningError
from ..pomdp.process import Process
from .arrays import blocks, groups
from .flows import Flow, earning_states

if TYPE_CHECKING:
    from .plan import Plan

# Without a horizon, a cohort is followed until less than this share of its total can be still to come.
NEGLIGIBLE = 1e-12
MOST_STEPS = 1_000_000

# The world's visible state and the plan's.
Place = tuple[int, int]
# The plan's nodes, and for each a vector over the world's hidden states.
Holding = tuple[np.ndarray, np.ndarray]


def plan_flows(plan: "Plan", world: Process | None = None) -> Iterator[Flow]:
    """The cohort in the plan's own process, or in a `world` that shows it the same variables."""
    world = world or plan.process
    if world.horizon is not None:
        yield from (flow for flow, _ in plan_slices(plan, world))
        return
    discount = world.discount
    earning = earning_states(world) if discount == 1 else np.ones(world.state_count, bool)
    for step, (flow, steady) in zip(range(MOST_STEPS), plan_slices(plan, world)):
        weight = discount**step
        if steady and discount < 1:
            yield Flow(0, flow.states, flow.actions, weight / (1 - discount) * flow.mass)
            return
        yield Flow(0, flow.states, flow.actions, weight * flow.mass)
        if weight * flow.mass[earning[flow.states]].sum() < NEGLIGIBLE:
            return
        if steady:
            break
    raise PlanningError(
        f"{world.layout.file}: the plan's total does not settle; add a horizon or lower the discount"
    )


def plan_slices(plan: "Plan", world: Process) -> Iterator[tuple[Flow, bool]]:
    """Each slice's own flow, and whether it is the same as the one before, and so as all later ones."""
    if world is plan.process and plan.graph.table is not None:
        return _table_slices(world, plan.graph.table)
    return _Walk(plan, world).slices()


def step_time(process: Process, t: int) -> int:
    return t if process.horizon is not None else min(t, 0)


def next_nodes(plan: "Plan", t: int, visible: int, action: int, nodes: np.ndarray) -> list[np.ndarray]:
    """For each branch, nodes x classes. Before slice 0 there is one node, whose number is not read."""
    if t < 0:
        return [start[None] for start in plan.graph.start]
    nobody = np.zeros((0, plan.process.size(visible)))
    return plan.graph.follow(t, visible, nodes, plan.process.successors(t, visible, action, nobody))


def unforeseen(t: int) -> PlanningError:
    return PlanningError(f"in slice {t} the plan may see something that its own model holds impossible")


def unshown(name: str, t: int) -> PlanningError:
    return PlanningError(f"the plan reads {name} in slice {t}, where this model does not show it")


def _unchanged(before: np.ndarray, after: np.ndarray) -> bool:
    return before.shape == after.shape and np.abs(before - after).max(initial=0) < 1e-15


def _table_slices(process: Process, table: np.ndarray) -> Iterator[tuple[Flow, bool]]:
    before, mass, t = np.zeros(0), process.all_start(), 0
    while t != process.horizon:
        states = np.flatnonzero(mass)
        actions = table[step_time(process, t)][process.states.visible_of[states]]
        yield Flow(t, states, actions, mass[states]), _unchanged(before, mass)
        spread = np.zeros((int(process.transition_of.max()) + 1, process.state_count))
        spread[process.transition_of[actions], states] = mass[states]
        before, mass, t = mass, process.advance(step_time(process, t), spread), t + 1
    yield Flow(t, np.arange(len(mass)), np.zeros(len(mass), np.intp), mass), False


class _Pairing(NamedTuple):
    """One kernel of the world as the plan sees it: the plan's branch or -1, and its classes' likelihoods."""

    kernel: int
    branch: int
    likelihood: np.ndarray


class _Walk:
    def __init__(self, plan: "Plan", world: Process) -> None:
        self.plan, self.own, self.world = plan, plan.process, world
        self._pairings: dict[tuple, list[_Pairing]] = {}

    def slices(self) -> Iterator[tuple[Flow, bool]]:
        world, before, t = self.world, dict[Place, Holding](), 0
        steps: list[tuple[Place, int, Holding]] = [((0, 0), 0, (np.zeros(1, np.intp), np.ones((1, 1))))]
        while True:
            arrivals: dict[Place, list[Holding]] = defaultdict(list)
            for step in steps:
                for place, holding in self._step(t - 1, *step):
                    arrivals[place].append(holding)
            places = {place: _gathered(pieces) for place, pieces in arrivals.items()}
            steps, parts = [], []
            for place, (nodes, mass) in places.items():
                last = t == world.horizon
                actions = 0 * nodes if last else self.plan.graph.act(step_time(self.own, t), place[1], nodes)
                states = np.arange(world.offsets[place[0]], world.offsets[place[0] + 1])
                for action, here in groups(actions):
                    parts.append((states, np.full(len(states), action), mass[here].sum(axis=0)))
                    steps.append((place, action, (nodes[here], mass[here])))
            steady = places.keys() == before.keys() and all(
                _unchanged(*pair) for place in places for pair in zip(before[place], places[place])
            )
            yield Flow(t, *map(np.concatenate, zip(*parts))), steady
            if t == world.horizon:
                return
            before, t = places, t + 1

    def _step(self, t: int, place: Place, action: int, holding: Holding) -> Iterator[tuple[Place, Holding]]:
        theirs, ours = (
            (step_time(self.world, t), place[0], action),
            (step_time(self.own, t), place[1], action),
        )
        kernels, following = self.world.kernels(*theirs), next_nodes(self.plan, *ours, holding[0])
        for kernel, branch, likelihood in self._paired(theirs, ours):
            predicted = kernels[kernel].move.push(holding[1])
            if branch < 0:
                if (predicted @ likelihood.T).any():
                    raise unforeseen(t + 1)
            elif predicted.any():
                target = (kernels[kernel].visible, self.own.kernels(*ours)[branch].visible)
                for some in blocks(len(predicted), len(likelihood) ** 2, 1 << 22):
                    yield target, _arriving(following[branch][some], predicted[some], likelihood)

    def _paired(self, theirs: tuple[int, int, int], ours: tuple[int, int, int]) -> list[_Pairing]:
        world, own = self.world, self.own
        if world is own:
            return [_Pairing(i, i, kernel.likelihood) for i, kernel in enumerate(own.kernels(*ours))]
        if (theirs, ours) not in self._pairings:
            if hidden := set(own.seen(ours[0], ours[2])).difference(world.seen(theirs[0], theirs[2])):
                raise unshown(min(hidden), theirs[0] + 1)
            pairings = self._pairings[theirs, ours] = []
            for number, kernel in enumerate(world.kernels(*theirs)):
                seen, classes = world.members(*theirs, number)
                shares = world.shares(*theirs, number)
                branches, found = (np.broadcast_to(a, classes.shape) for a in own.classify(*ours, seen))
                for branch, here in groups(branches):
                    rows = len(own.kernels(*ours)[branch].likelihood) if branch >= 0 else 1
                    likelihood = np.zeros((rows, kernel.likelihood.shape[1]))
                    np.add.at(likelihood, found[here], shares[here, None] * kernel.likelihood[classes[here]])
                    pairings.append(_Pairing(number, branch, likelihood))
        return self._pairings[theirs, ours]


def _arriving(following: np.ndarray, predicted: np.ndarray, likelihood: np.ndarray) -> Holding:
    """From the node that each (node, class) leads to. The classes of one pair of nodes are added up first."""
    count, classes = following.shape
    keys = following.astype(np.intp) * count + np.arange(count)[:, None]
    pairs, pair_of = np.unique(keys, return_inverse=True)
    chosen = np.zeros((len(pairs), classes))
    chosen[pair_of.reshape(keys.shape), np.arange(classes)] = 1
    return pairs // count, (chosen @ likelihood) * predicted[pairs % count]


def _gathered(pieces: list[Holding]) -> Holding:
    """Each node that has mass, once."""
    nodes, mass = map(np.concatenate, zip(*pieces))
    order = np.flatnonzero(mass.any(axis=1))
    order = order[np.argsort(nodes[order], kind="stable")]
    distinct, starts = np.unique(nodes[order], return_index=True)
    return distinct, np.add.reduceat(mass[order], starts) if len(order) else mass[:0]
