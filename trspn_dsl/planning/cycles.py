"""Policy iteration for the lower bound of a discounted model with no horizon.

A backup makes a plan one step longer, so at a discount of 0.999 it takes thousands to stop gaining. Here each
working plan is copied, the copies go on with each other in place of older plans, and the cyclic graph that
they form is valued at once.
"""

import numpy as np

from .backup import Continuation, look_ahead
from .linear import policy_value
from .lower import Lower
from .places import Place


def close_cycles(lower: Lower) -> None:
    """Add the cyclic copies beside the plans that they were made from, and keep whichever are better."""
    budget, discount = lower.budget, lower.space.process.discount
    plans: list[tuple[Place, Continuation]] = []
    for place, shelf in list(lower.shelves.items()):
        if place.t >= 0 and len(shelf.vectors) > shelf.standing:
            budget.check()
            actions = shelf.actions.rows[shelf.standing :]
            wanted = actions[:, None] == np.arange(place.choices)
            ahead = look_ahead(
                place, shelf.witnesses.rows[shelf.standing :].astype(float), wanted, lower.vectors
            )
            for continuation in ahead.continuations(place, np.arange(len(actions)), actions):
                continuation.complete(place, lower.vectors)
                continuation.rows += shelf.standing
                plans.append((place, continuation))
    if not plans:
        return

    # All vectors end to end. The standing policies' values are known, so their rows never change.
    sizes = np.cumsum([0] + [shelf.vectors.rows.size for shelf in lower.shelves.values()])
    stretches = {place: slice(start, stop) for place, start, stop in zip(lower.shelves, sizes, sizes[1:])}

    def rows(values: np.ndarray, place: Place) -> np.ndarray:
        return values[stretches[place]].reshape(-1, place.size)

    def step(values: np.ndarray) -> np.ndarray:
        later = np.zeros_like(values)
        for place, continuation in plans:
            rows(later, place)[continuation.rows] = continuation.later(place, lambda to: rows(values, to))
        return later

    guess = np.concatenate([shelf.vectors.rows.ravel() for shelf in lower.shelves.values()])
    rewards, fixed = guess.copy(), np.ones(len(guess), bool)
    for place, continuation in plans:
        rows(rewards, place)[continuation.rows] = place.rewards[continuation.action]
        rows(fixed, place)[continuation.rows] = False
    values = np.where(fixed, guess, policy_value(step, rewards, guess, budget))
    budget.check()
    values += min((rewards + step(values) - values).min(), 0) / (1 - discount)

    nodes = {place: shelf.nodes.rows.copy() for place, shelf in lower.shelves.items()}
    count = len(lower.actions)
    for place, continuation in plans:
        nodes[place][continuation.rows] = count + np.arange(len(continuation.rows))
        count += len(continuation.rows)
    for place, continuation in plans:
        following = np.full(continuation.vectors.shape, -1)
        for leg in place.legs(continuation.action):
            following[:, leg.outcomes] = nodes[leg.target][continuation.vectors[:, leg.outcomes]]
        shelf, own = lower.shelf(place), continuation.rows
        added = lower.add_nodes(continuation.action, following)
        shelf.add(rows(values, place)[own], added, continuation.action, shelf.witnesses.rows[own])
    for place in {place: None for place, _ in plans}:
        lower.prune(place)
