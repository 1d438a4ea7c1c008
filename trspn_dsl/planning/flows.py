"""Where a cohort is, and what is done to it, in each slice."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..errors import PlanningError
from ..network.ir import Network
from ..pomdp.process import Process


class Flow(NamedTuple):
    """The probability of being in each of some states, and of taking the action set beside it there.

    In slice `horizon` the actions mean nothing. Without a horizon, t is 0 and the mass is discounted.
    """

    t: int
    states: np.ndarray
    actions: np.ndarray
    mass: np.ndarray


def totals(process: Process, flows: Iterable[Flow]) -> np.ndarray:
    """What each part earns."""
    total = process.opening.copy()
    for t, states, actions, mass in flows:
        for part in range(len(total)):
            if t == process.horizon:
                amounts = process.all_final(part)[states]
            else:
                amounts = process.all_rewards(t, part)[actions, states]
            total[part] += process.discount**t * (amounts @ mass)
    return total


def earning_states(process: Process) -> np.ndarray:
    """Without a horizon: the states from which some allowed choices still lead to a reward or a cost."""
    allowed = process.all_allowed(0)[:, process.states.visible_of]
    earning = np.zeros(process.state_count, bool)
    for part in range(len(process.parts)):
        earning |= (allowed & (process.all_rewards(0, part) != 0)).any(axis=0)
    return leading_to(process, earning)


def leading_to(process: Process, goal: np.ndarray) -> np.ndarray:
    """The states from which some allowed choices may reach `goal`, and those in it."""
    allowed = process.all_allowed(0)[:, process.states.visible_of]
    while not goal.all():
        wider = goal | (allowed & (process.expected(0, 1.0 * goal)[process.transition_of] > 0)).any(axis=0)
        if np.array_equal(wider, goal):
            break
        goal = wider
    return goal


def breach(network: Network, number: int, t: int | None = None) -> PlanningError:
    span = network.requirements[number].span
    when = "" if t is None else f" in slice {t}"
    return PlanningError(f"{span}: the strategy breaks `{network.source.excerpt(span).strip()}`{when}")


def require_allowed(network: Network, process: Process, t: int, visible: Any, actions: Any) -> None:
    """Name the `require` that some of these action sets break in the visible states beside them."""
    allowed = process.all_allowed(t)
    if not allowed[actions, visible].all():
        for number, table in enumerate(process.tables.of(process.layout.requirements, t, {})):
            truths = process.states.spread(table, process.choices, process.states.visible)
            if not np.broadcast_to(truths, allowed.shape)[actions, visible].all():
                raise breach(network, number, None if process.horizon is None else t)
