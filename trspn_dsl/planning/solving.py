"""Solving a model: first bounds by dynamic programming, then a search that narrows them until it must stop."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

from ..network.bound import Bound
from ..network.ir import Network
from ..pomdp.process import Process
from .budget import Budget, amount, open_budget
from .informed import first_bounds
from .plan import Plan
from .problem import open_process
from .progress import Report, reporting
from .search import Solution, Target, search_from
from .support import require_support

# What the search keeps for each slice of even the smallest model.
SLICE_CELLS = 1000


def solve(
    bound: Bound,
    gap: float | None = None,
    time_limit: float | None = None,
    memory_limit: float | str | None = None,
    inputs: Mapping[str, Any] | None = None,
    weights: Mapping[str, float] | None = None,
    progress: bool | Callable[[float, float, float], object] | None = None,
) -> Plan:
    """Search until the bounds are within `gap` of each other, a limit is reached, or Ctrl-C is pressed.

    `gap` is absolute: by default 0.001, or a thousandth of the value if that is less. `time_limit` is in
    seconds, by default 60. `memory_limit` is what the search may store, in bytes or like "500MB", by default
    300 MB. `progress` shows the bounds as they move (by default, in a terminal), or is a function to call with
    the lower bound, the upper bound and the seconds so far.
    """
    budget = open_budget(time_limit, memory_limit)
    target = Target(amount("gap", gap))
    network = bound.network
    _require_room(network, SLICE_CELLS, "a plan")
    process = open_process(bound, inputs, weights)
    _require_room(network, process.state_count, f"the values of {process.state_count:,} states")
    require_support(bound, process)
    with reporting(progress, network.name, budget.seconds) as report:
        found = _solve(process, target, budget, report)
    settings = deepcopy(dict(inputs or {})), dict(weights or {})
    return Plan(
        bound, *settings, found.graph, found.lower, found.upper, found.target, found.stopped, budget.elapsed
    )


def solve_process(
    process: Process,
    gap: float | None = None,
    time_limit: float | None = None,
    memory_limit: float | str | None = None,
) -> Solution:
    """As `solve`, for a process that is already open."""
    return _solve(process, Target(amount("gap", gap)), open_budget(time_limit, memory_limit), None)


def _require_room(network: Network, width: int, what: str) -> None:
    slices = (network.horizon or 0) + 1
    what = f"{network.source.file}: {what} for {slices:,} slices would take {slices * width:,} numbers"
    network.limits.require("table_cells", slices * width, what)


def _solve(process: Process, target: Target, budget: Budget, report: Report | None) -> Solution:
    with budget.guarding():
        return search_from(process, first_bounds(process, budget), target, budget, report)
