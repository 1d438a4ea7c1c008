"""A cohort's course under a plan."""

from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from ..inference.posteriors import frame
from ..inference.settings import whole_number
from .walking import plan_slices

if TYPE_CHECKING:
    import pandas as pd

    from .plan import Plan

ENDLESS_SLICES = 30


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
