"""Whether totals are finite in a model with neither horizon nor discount, and how long its plans can last."""

import numpy as np

from ..errors import PlanningError
from .budget import Budget
from .choices import Choices
from .linear import policy_value


def idle_states(choices: Choices) -> np.ndarray:
    """Marks the states that earn nothing for ever. It is an error if some plan might never reach them."""
    idle = ((choices.offered == 0) | (choices.offered == -np.inf)).all(axis=0)
    while (leaving := idle & (choices.chances(~idle) > 0).any(axis=0)).any():
        idle &= ~leaving
    endless = ~idle
    while (ending := endless & ~(choices.chances(~endless) == 0).any(axis=0)).any():
        endless &= ~ending
    if endless.any():
        raise PlanningError(_refusal(choices, endless))
    return idle


def _refusal(choices: Choices, endless: np.ndarray) -> str:
    process, layout = choices.process, choices.process.layout
    earned = (
        term
        for term in layout.rewards
        if process.all_rewards(0, process.parts.index(term.name))[:, endless].any()
    )
    term = next(earned, layout.rewards[0])
    state = int(endless.argmax())
    labels = [
        f"{name} = {process.labels(name)[at[state]]}" for name, at in process.states.all.positions().items()
    ]
    return (
        f"{layout.file}:{term.line}: the total of '{term.name}' may not be finite: there is no horizon and no "
        f"discount, and a plan can go on for ever{' from ' * bool(labels)}{', '.join(labels)} without ending in "
        "states that earn nothing. Set a horizon, or a discount below 1"
    )


def slices_left(choices: Choices) -> np.ndarray:
    """For each state, a bound on the discounted number of slices to come in which any plan earns."""
    process = choices.process
    if process.discount < 1:
        return np.full(process.state_count, 1 / (1 - process.discount))
    idle, steps = idle_states(choices), np.zeros(process.state_count)
    examples = np.array([group.actions[0] for group in choices.groups])
    for sweep in range(10_000):
        later = choices.chances(steps)
        change = np.where(idle, 0, 1 + np.nanmax(later, axis=0) - steps)
        # If a step lengthens these counts by at most c, the true ones are at most 1 / (1 - c) times as large.
        if change.max() <= 0.5:
            return steps / (1 - max(change.max(), 0))
        steps += change
        if sweep % 16 == 15:
            _, step = choices.following(examples[np.nanargmax(later, axis=0)])
            solved = policy_value(step, 1.0 * ~idle, steps, Budget(np.inf, np.inf))
            steps = np.where(idle, 0, np.maximum(solved, steps))
    raise PlanningError(
        f"{process.layout.file}: plans can last too long for their totals to be bounded; set a horizon, or a "
        "discount below 1"
    )
