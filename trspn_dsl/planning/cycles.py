"""Policy iteration for the lower bound of a discounted model with no horizon.

A backup makes a plan one step longer, so at a discount of 0.999 it takes thousands to stop gaining. Here plans
are copied, the copies go on with each other in place of older plans, and the cyclic graph that they form is
valued at once. The copies join the plans that they were made from, and pruning keeps whichever are better.
"""

from dataclasses import dataclass

import numpy as np

from .arrays import groups
from .backup import Continuation, look_ahead
from .linear import policy_value
from .lower import Lower
from .places import Place

# The most comparisons to spend on finding vectors that others beat in every state.
COMPARISONS = 5_000_000


@dataclass(frozen=True, eq=False)
class _Pool:
    """Some nodes of one place, with their vectors and the beliefs that they were made for."""

    nodes: np.ndarray
    vectors: np.ndarray
    witnesses: np.ndarray


Copies = list[tuple[Place, Continuation]]


def loop_best_plans(lower: Lower) -> None:
    """Each working plan goes on with the working plans that are best after its own belief."""
    copies: Copies = []
    for place, shelf in list(lower.shelves.items()):
        if place.t >= 0 and len(shelf.vectors) > shelf.standing:
            lower.budget.check()
            actions, witnesses = shelf.actions.rows[shelf.standing :], shelf.witnesses.rows[shelf.standing :]
            wanted = actions[:, None] == np.arange(place.choices)
            ahead = look_ahead(place, witnesses.astype(float), wanted, lower.vectors)
            for plans in ahead.continuations(place, np.arange(len(actions)), actions):
                plans.complete(place, lower.vectors)
                plans.rows += shelf.standing
                copies.append((place, plans))
    pools = {
        place: _Pool(s.nodes.rows, s.vectors.rows, s.witnesses.rows) for place, s in lower.shelves.items()
    }
    _add_copies(lower, pools, copies)


def loop_dominated_plans(lower: Lower) -> None:
    """Wherever a plan is beaten in every state, go on with the plan that beats it (Hansen 1998).

    This can only gain. It finds the cycles that `loop_best_plans` misses when discounting is so slight that the
    newest plan is the best at every belief, merely by being a step longer.
    """
    lower.collect(force=True)
    shelves, standing = lower.shelves, lower.space.first.standing.shape[1]
    if sum(len(s.retired_vectors) * s.vectors.rows.size for s in shelves.values()) > COMPARISONS:
        return
    # By node, with the standing policies last: the node to use in its place.
    stand_in = np.r_[: len(lower.actions), -standing:0]
    for shelf in shelves.values():
        margins = (shelf.vectors.rows - shelf.retired_vectors.rows[:, None]).min(axis=2)
        beaten = margins.max(axis=1) >= 0
        stand_in[shelf.retired_nodes.rows[beaten]] = shelf.nodes.rows[margins.argmax(axis=1)[beaten]]
        lower.budget.count(15, 4 * margins.size * shelf.vectors.rows.shape[1])
    needed = lower.reached(np.concatenate([shelf.nodes.rows for shelf in shelves.values()]), stand_in)
    pools, row_of = {}, np.zeros(len(stand_in), np.intp)
    for place, shelf in shelves.items():
        kept = needed[shelf.retired_nodes.rows]
        nodes = np.concatenate([shelf.nodes.rows, shelf.retired_nodes.rows[kept]])
        vectors = np.concatenate([shelf.vectors.rows, shelf.retired_vectors.rows[kept]])
        witnesses = np.concatenate([shelf.witnesses.rows, np.full((kept.sum(), place.size), 1 / place.size)])
        pools[place] = _Pool(nodes, vectors, witnesses)
        row_of[nodes[shelf.standing :]] = np.arange(shelf.standing, len(nodes))
    copies: Copies = []
    for place, pool in pools.items():
        own = np.arange(shelves[place].standing if place.t >= 0 else len(pool.nodes), len(pool.nodes))
        for action, members in groups(lower.actions.rows[pool.nodes[own]]):
            starts = lower.starts.rows[pool.nodes[own[members]], None]
            following = stand_in[lower.edges.rows[starts + np.arange(place.widths[action])]]
            rows = row_of[following]
            for leg in place.legs(action):
                for row, node in enumerate(pools[leg.target].nodes[: shelves[leg.target].standing]):
                    rows[:, leg.outcomes] = np.where(
                        following[:, leg.outcomes] == node, row, rows[:, leg.outcomes]
                    )
            copies.append((place, Continuation(action, own[members], rows)))
    _add_copies(lower, pools, copies)


def _add_copies(lower: Lower, pools: dict[Place, _Pool], copies: Copies) -> None:
    if not copies:
        return
    vectors = _evaluated(lower, pools, copies)
    nodes = {place: pool.nodes.copy() for place, pool in pools.items()}
    count = len(lower.actions)
    for place, plans in copies:
        nodes[place][plans.rows] = count + np.arange(len(plans.rows))
        count += len(plans.rows)
    for place, plans in copies:
        following = np.full(plans.vectors.shape, -1)
        for leg in place.legs(plans.action):
            following[:, leg.outcomes] = nodes[leg.target][plans.vectors[:, leg.outcomes]]
        added = lower.add_nodes(plans.action, following)
        lower.shelf(place).add(
            vectors[place][plans.rows], added, plans.action, pools[place].witnesses[plans.rows]
        )
    for place in dict.fromkeys(place for place, _ in copies):
        lower.prune(place)
    lower.back_up(lower.space.start, np.ones((1, 1)))


def _evaluated(lower: Lower, pools: dict[Place, _Pool], copies: Copies) -> dict[Place, np.ndarray]:
    """At least what each copy earns. Rows that were not copied keep their values."""
    borders = np.cumsum([0] + [pool.vectors.size for pool in pools.values()])

    def by_place(values: np.ndarray) -> dict[Place, np.ndarray]:
        return {
            p: values[start:stop].reshape(-1, p.size) for p, start, stop in zip(pools, borders, borders[1:])
        }

    def step(values: np.ndarray) -> np.ndarray:
        later = np.zeros_like(values)
        read, written = by_place(values), by_place(later)
        for place, plans in copies:
            written[place][plans.rows] = plans.later(place, read.__getitem__)
        return later

    guess = np.concatenate([pool.vectors.ravel() for pool in pools.values()])
    rewards, copied = guess.copy(), np.zeros(len(guess), bool)
    paid, marked = by_place(rewards), by_place(copied)
    for place, plans in copies:
        paid[place][plans.rows], marked[place][plans.rows] = place.rewards[plans.action], True
    values = np.where(copied, policy_value(step, rewards, guess, lower.budget), guess)
    lower.budget.check()
    shortfall = min((rewards + step(values) - values).min(), 0)
    return by_place(values + shortfall / (1 - lower.space.process.discount))
