"""The first bounds, by dynamic programming over all states at once.

From above: the value to a planner who sees every state. From below: standing policies, which see only the
visible state. In a fully observed model the two meet, and there is nothing left to search for.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import numpy as np

from ..pomdp.process import Process
from .budget import Budget
from .choices import Choices, Step
from .finiteness import slices_left
from .linear import policy_value

# This many seconds past the time limit, whatever is left gets bounds that cost nothing.
GRACE = 0.5
BLIND_POLICIES = 16


@dataclass(frozen=True, eq=False)
class FirstBounds:
    """The first axis of each array is the slice: one without a horizon, and with one, 0 to the horizon."""

    informed: np.ndarray  # slices, states: no plan earns more
    standing: np.ndarray  # slices, policies, states: each standing policy earns at least this
    policies: np.ndarray  # slices with a decision, policies, visible states: the action set
    floor: np.ndarray  # slices: no plan earns less from any state


def first_bounds(process: Process, budget: Budget) -> FirstBounds:
    return (
        _endless(process, budget) if process.horizon is None else _backward(process, process.horizon, budget)
    )


def _habits(choices: Choices, most: int) -> list[np.ndarray]:
    """The action sets of each blind policy. One policy never changes how the state moves."""
    if choices.process.fully_observed:
        return []
    by_pay = sorted(choices.groups, key=lambda group: -group.rewards.mean())
    return [group.actions for group in by_pay[:most]]


def _backward(process: Process, horizon: int, budget: Budget) -> FirstBounds:
    room = budget.memory / (64 * (horizon + 1) * process.state_count)
    choices = Choices(process, 0)
    habits = _habits(choices, int(np.clip(room, 1, BLIND_POLICIES)))
    informed = np.empty((horizon + 1, process.state_count))
    standing = np.empty((horizon + 1, 1 + len(habits), process.state_count))
    policies = np.empty((horizon, 1 + len(habits), process.visible_count), np.int32)
    floor = np.empty(horizon + 1)
    informed[horizon] = standing[horizon] = process.all_final()
    floor[horizon] = informed[horizon].min()
    known: dict[int, tuple[np.ndarray, Step]] = {}
    for t in reversed(range(horizon)):
        if process.epoch(t) != process.epoch(choices.t):
            choices, known = Choices(process, t), {}
        floor[t] = choices.least + process.discount * floor[t + 1]
        if budget.spent(GRACE):
            informed[t] = choices.most + process.discount * informed[t + 1].max()
            standing[t] = choices.least + process.discount * standing[t + 1].min()
            policies[t] = choices.allowed.argmax(axis=0)
            continue
        informed[t] = choices.best_values(informed[t + 1])
        best = choices.best_actions(informed[t + 1], process.offsets[:-1])
        policies[t, 0] = best.argmax(axis=0)
        if process.fully_observed:
            standing[t, 0] = informed[t]
            continue
        for k, actions in enumerate(habits, 1):
            policies[t, k] = choices.blind(actions, best)
        for k, policy in enumerate(policies[t]):
            if k not in known or not np.array_equal(policy, policies[t + 1, k]):
                known[k] = choices.following(np.repeat(policy, choices.sizes))
            rewards, step = known[k]
            standing[t, k] = rewards + step(standing[t + 1, k])
    return FirstBounds(informed, standing, policies, floor)


def _endless(process: Process, budget: Budget) -> FirstBounds:
    """Values that have not quite settled are moved outward by the most that their last change could add up to."""
    choices = Choices(process, 0)
    reach, states = slices_left(choices), np.arange(process.state_count)
    tolerance = (
        max(-choices.least, choices.most) * (1e-13 if process.fully_observed else 1e-9) / max(reach.max(), 1)
    )

    def best_policy(values: np.ndarray) -> tuple[np.ndarray, Step]:
        return choices.following(choices.best_actions(values, states).argmax(axis=0))

    informed, change = _iterate(choices.best_values, best_policy, np.zeros(len(states)), tolerance, budget)
    best = choices.best_actions(informed, process.offsets[:-1])

    def earned(policy: np.ndarray) -> np.ndarray:
        rewards, step = choices.following(np.repeat(policy, choices.sizes))
        guess = informed if process.fully_observed else rewards
        values, change = _iterate(
            lambda x: rewards + step(x), lambda _: (rewards, step), guess, tolerance, budget
        )
        return values + min(change.min(), 0) * reach

    policies = [
        best.argmax(axis=0),
        *(choices.blind(actions, best) for actions in _habits(choices, BLIND_POLICIES)),
    ]
    policies = list({policy.tobytes(): policy for policy in policies}.values())
    return FirstBounds(
        (informed + max(change.max(), 0) * reach)[None],
        np.array([[earned(policy) for policy in policies]]),
        np.array([policies], np.int32),
        np.array([min(choices.least, 0) * reach.max()]),
    )


def _iterate(
    sweep: Step,
    policy_at: Callable[[np.ndarray], tuple[np.ndarray, Step]],
    values: np.ndarray,
    tolerance: float,
    budget: Budget,
) -> tuple[np.ndarray, np.ndarray]:
    """Sweep until the values settle, and return them with the change that one more sweep would make.

    Where sweeps are slow to settle, they alternate with solving for the value of the policy that they favour.
    A large model gets more sweeps first, since one that ends soon needs no more than that.
    """
    patience, least, stalled = min(len(values) / 100, 80), np.inf, 0
    for number in count():
        change = sweep(values) - values
        error = max(change.max(), -change.min())
        least, stalled = (error, 0) if error < least else (least, stalled + 1)
        rounding = 1e-15 * max(values.max(), -values.min())
        if (
            error <= max(tolerance, rounding)
            or (stalled > 20 and error < 1000 * rounding)
            or budget.spent(GRACE)
        ):
            break
        values = values + change
        if number > patience and number % 4 == 3 and stalled < 40:
            rewards, step = policy_at(values)
            values = policy_value(step, rewards, values, budget)
    return values, change
