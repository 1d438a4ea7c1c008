"""What one plan earns if the model's numbers are wrong, one at a time."""

import time
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import Error
from ..network.bound import Bound
from ..pomdp.reduction import planning_parameters
from .plan import Plan
from .problem import open_process
from .valuation import plan_totals
from .varying import knob, with_values

if TYPE_CHECKING:
    import pandas as pd

FACTORS = (0.75, 1.25)


def tornado(
    plan: Plan, ranges: Mapping[str, Any] | None = None, time_limit: float = np.inf
) -> "pd.DataFrame":
    """The plan's exact value `at_low` and `at_high` of each range (low, high), widest swing first.

    By default each named parameter that is no distribution is taken at 0.75 and 1.25 times its size; for a
    probability, its odds. `low` and `high` then hold those factors for an array, whose `scaled` is true, and
    a parameter is left out if that makes the model invalid. `.attrs` has the `value` as the model stands, and
    the parameters `skipped` for that reason or because the time was up.
    """
    import pandas as pd

    end, network = time.monotonic() + time_limit, plan.model.network

    def earned(bound: Bound) -> float:
        world = plan.process if bound is plan.model else open_process(bound, plan.inputs, plan.weights)
        return float(world.weights @ plan_totals(plan, world, network))

    rows, skipped = {}, []
    for name, ends, bounds, scaled in (
        _default_ends(plan.model) if ranges is None else _ends(plan.model, ranges)
    ):
        if time.monotonic() > end:
            skipped.append(name)
            continue
        try:
            rows[name] = (*ends, *map(earned, bounds), scaled)
        except Error:
            if ranges is not None:
                raise
            skipped.append(name)
    columns = ["low", "high", "at_low", "at_high", "scaled"]
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="parameter"), columns)
    table = table.iloc[np.argsort(-(table["at_high"] - table["at_low"]).abs().to_numpy(float), kind="stable")]
    table.attrs = {"value": earned(plan.model), "skipped": skipped}
    return table


def _ends(bound: Bound, ranges: Mapping[str, Any]) -> Iterator[tuple[str, list[float], list[Bound], bool]]:
    for name, given in ranges.items():
        one = knob(bound, name)
        if np.shape(given) != (2,):
            raise Error(f"the range of {name} must be (low, high), not {given!r}")
        ends = list(map(one.checked, given))
        yield name, ends, list(map(one.turned, ends)), False


def _default_ends(bound: Bound) -> Iterator[tuple[str, list[float], list[Bound], bool]]:
    for name in planning_parameters(bound.network):
        parameter, value = bound.network.parameters[name], bound.params[name]
        if parameter.owner or parameter.kind in ("dist", "covariance") or not value.any():
            continue
        arrays = [np.asarray(f * value / (1 + (f - 1) * value * (parameter.kind == "prob"))) for f in FACTORS]
        ends = list(FACTORS) if value.ndim else list(map(float, arrays))
        yield name, ends, [with_values(bound, name, array) for array in arrays], value.ndim > 0
