"""A cohort's course under a plan."""

from collections import Counter
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from ..inference.noise import Fresh
from ..inference.posteriors import frame
from ..inference.settings import generator, whole_number
from .choosers import PlanChooser
from .rollouts import simulate
from .strategies import completed, scheduled
from .walking import plan_slices
from .wording import action_text

if TYPE_CHECKING:
    import pandas as pd

    from .plan import Plan

ENDLESS_SLICES = 30
PATHWAY_RUNS, PATHWAY_SLICES, ENDLESS_PATHWAY_SLICES = 10_000, 48, 5


def course(plan: "Plan", slices: int | None = None) -> "pd.DataFrame":
    """The exact share of each label of each state variable and action, in the first `slices` slices.

    By default it runs to the horizon, where the actions are blank, or without one for 30 slices.
    """
    import pandas as pd

    process = plan.process
    if slices is None:
        slices = ENDLESS_SLICES if process.horizon is None else process.horizon + 1
    states, actions = process.states.all.positions(), process.choices.positions()
    shares: dict[str, list[np.ndarray]] = {name: [] for name in (*states, *actions)}
    times = []
    for flow, _ in islice(plan_slices(plan, process), whole_number(slices, "slices", 1)):
        times.append(flow.t)
        for name, rows in shares.items():
            positions = states[name][flow.states] if name in states else actions[name][flow.actions]
            row = np.bincount(positions, flow.mass, process.layout.size(name))
            rows.append(row * np.nan if name in actions and flow.t == process.horizon else row)
    index = pd.Index(times, name="t")
    arrays = {name: np.array(rows).T for name, rows in shares.items()}
    return frame(plan.model.network, arrays, index) if arrays else pd.DataFrame(index=index)


def pathways(plan: "Plan", seed: int = 0) -> dict[tuple[str, ...], float]:
    """The share of a simulated cohort that gets each sequence of action sets, the commonest first."""
    network = plan.model.network
    slices = min(ENDLESS_PATHWAY_SLICES if network.horizon is None else network.horizon, PATHWAY_SLICES)
    settings = completed(network, scheduled(network, None, plan.inputs))
    chooser, noise = PlanChooser(plan, PATHWAY_RUNS), Fresh(generator(seed), (PATHWAY_RUNS,))
    cohort = islice(simulate(plan.model, settings, chooser, (), slices, noise), slices)
    counts = Counter(zip(*(chooser.actions.tolist() for _ in cohort)))
    words = {action: action_text(plan.process.actions[action]) for action in set().union(*counts)}
    return {tuple(map(words.__getitem__, path)): count / PATHWAY_RUNS for path, count in counts.most_common()}
