"""Simulated steps of many runs at once, each drawn from the rules themselves."""

from typing import NamedTuple

import numpy as np

from .pomdp_process import Process


class Outcome(NamedTuple):
    """Each run's next state, what the planner sees there, and what the step earned.

    `seen` holds positions with -1 where a variable stays hidden, and the drawn numbers of reals and counts.
    `parts` has the axes runs, rewards, and `reward` is their weighted sum. Neither is discounted to slice 0.
    """

    states: np.ndarray
    seen: dict[str, np.ndarray]
    reward: np.ndarray
    parts: np.ndarray


def draw_start(process: Process, runs: int, rng: np.random.Generator) -> Outcome:
    nothing = np.zeros(runs, np.intp)
    return draw_step(process, -1, nothing, nothing, rng)


def draw_step(
    process: Process, t: int, states: np.ndarray, actions: np.ndarray, rng: np.random.Generator
) -> Outcome:
    """From slice t to t + 1. After the last step, `all_final` is still to be earned."""
    layout, tables, runs = process.layout, process.tables, len(states)
    values = {axis: at[states] for axis, at in process.states.all.positions(before=True).items()}
    values |= {axis: at[actions] for axis, at in process.choices.positions(before=True).items()}
    earning = [(term, process.earnings.share(term, t)) for term in layout.rewards]
    read = [arc.variable for term, _ in earning if process.earnings.on_arrival(term) for arc in term.parents]
    for rule in layout.ancestry(t + 1, (*process.states.sizes, *process.ever_seen, *read)):
        result = rule.evaluate(tables.params, np.full(runs, t + 1), *tables.arguments(rule, t + 1, values))
        if rule.size:
            below = result.cumsum(axis=1)
            values[rule.children[0]] = (below <= (rng.random(runs) * below[:, -1])[:, None]).sum(axis=1)
        else:
            values |= zip(rule.children, result.sample(rng).reshape(runs, len(rule.children)).T)
    parts = np.zeros((runs, len(layout.parts)))
    for term, share in earning:
        if share:
            when = t + process.earnings.on_arrival(term)
            amount = tables.amount(term, when, tables.arguments(term, when, values))
            parts[:, layout.parts.index(term.name)] += share * amount
    chosen, which = np.unique(actions, return_inverse=True)
    shown = [process.seen(t, action) for action in chosen.tolist()]
    seen = {
        name: np.where(np.array([name in names for names in shown], bool)[which], values[name], -1)
        for name in process.ever_seen
    }
    return Outcome(np.broadcast_to(process.locate(values), runs), seen, parts @ process.weights, parts)
