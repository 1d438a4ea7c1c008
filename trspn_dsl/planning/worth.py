"""The worth of each test: the value that is lost when it is forbidden."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import Error, PlanningError
from ..inference.settings import encode_value, variable_named
from ..pomdp.process import Process
from ..runtime.pomdp_factors import earlier
from ..runtime.pomdp_layout import Term
from ..runtime.rules import Rule
from .budget import open_budget
from .plan import Plan
from .problem import open_process
from .solving import solve_process
from .walking import plan_flows

if TYPE_CHECKING:
    import pandas as pd


def worth_of_tests(plan: Plan, tests: Any = None, time_limit: float | None = None) -> "pd.DataFrame":
    """For each test, true bounds `low` and `high` on its worth, and `worth`: what this plan earns beyond the
    best one that was found without it. `uses` is how often this plan takes it, on average.

    `tests` names any bool actions, or labels as "act=listen". By default they are those that change what is
    seen. The figures are blank for one that `require` leaves no way to avoid.
    """
    import pandas as pd

    process = plan.process
    wanted = (
        list(_tests(process))
        if tests is None
        else [_named(plan, name) for name in np.atleast_1d(tests).tolist()]
    )
    end = time.monotonic() + open_budget(time_limit, None).seconds
    taken = np.zeros(len(process.actions))
    for flow in plan_flows(plan) if wanted else ():
        if flow.t != process.horizon:
            taken += np.bincount(flow.actions, flow.mass, len(taken))
    masks = {test: process.choices.position(test[0]) == test[1] for test in wanted}
    waiting = sum(bool(taken[mask].any()) for mask in masks.values())
    rows = {}
    for (name, position), mask in masks.items():
        # A plan that never takes the test is already one without it.
        lower, upper = plan.lower, plan.upper
        if taken[mask].any():
            lower, upper = _without(plan, np.flatnonzero(mask), max(0.0, end - time.monotonic()) / waiting)
            waiting -= 1
        label = process.labels(name)[position]
        is_bool = plan.model.network.domain(name).kind == "bool" and position == 1
        losses = np.maximum([plan.lower - lower, plan.lower - upper, plan.upper - lower], 0)
        rows[name if is_bool else f"{name}={label}"] = (*losses, taken[mask].sum())
    table = pd.DataFrame(
        list(rows.values()), pd.Index(list(rows), name="test"), ["worth", "low", "high", "uses"], float
    )
    return table.sort_values("worth", ascending=False, kind="stable")


def _without(plan: Plan, forbidden: np.ndarray, seconds: float) -> tuple[float, float]:
    left = np.delete(np.arange(len(plan.process.actions)), forbidden)
    slices = range(plan.process.horizon or 1)
    if not all(plan.process.all_allowed(t)[left].any(axis=0).all() for t in slices):
        return np.nan, np.nan
    try:
        found = solve_process(
            open_process(plan.model, plan.inputs, plan.weights, forbidden), plan.target, seconds
        )
    except PlanningError as error:
        raise PlanningError(f"with a test forbidden: {error}") from None
    if found.stopped == "interrupt":
        raise KeyboardInterrupt
    return found.lower, found.upper


def _named(plan: Plan, text: Any) -> tuple[str, int]:
    name, equals, label = str(text).partition("=")
    variable = variable_named(plan.model.network, name.strip())
    if variable.role != "action" or variable.domain is None:
        raise Error(f"only an action can be forbidden, and {variable.name} is {variable.role}")
    if not equals and variable.domain.kind != "bool":
        raise Error(
            f"say which label of {variable.name} to forbid, as in {variable.name}={variable.domain.labels[0]}"
        )
    return variable.name, int(encode_value(variable, label.strip() if equals else True))


def _tests(process: Process) -> Iterator[tuple[str, int]]:
    """The labels under which a variable is revealed or says something, where under another it is not."""
    layout, moving = process.layout, set(process.states.rules)
    sensors = [rule for rule in layout.ancestry(1, process.ever_seen) if rule not in moving]
    reveals = [term for term in layout.reveals if term.timing == "later"]
    readers: list[Rule | Term] = [*reveals, *sensors]
    state_axes = {axis for name in layout.named("hidden") for axis in (name, earlier(name))}
    for name, values in layout.actions.items():
        telling = np.zeros(len(values), bool)
        for reader in readers:
            if name not in layout.actions_read([reader]):
                continue
            if values == (False, True) and isinstance(values[0], bool):
                telling[1] = True
                continue
            says = np.zeros(len(values), bool)
            for t in range(1, (process.horizon or 1) + 1) if process.tables.timed([reader]) else [1]:
                for position in range(len(values)):
                    (factor,) = process.tables.of([reader], t, {earlier(name): position})
                    causes = tuple(i for i, axis in enumerate(factor.axes) if axis in state_axes)
                    varies = np.ptp(factor.table, axis=causes).any()
                    says[position] |= factor.table.any() if reader in reveals else varies
            telling |= says & (reader not in reveals or not says.all())
        yield from ((name, position) for position in np.flatnonzero(telling).tolist())
