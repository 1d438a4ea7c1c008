"""Opening a model as a process to plan in."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from ..codegen.pomdp import compiled_layout
from ..errors import PlanningError
from ..network.bound import Bound
from ..network.ir import Network
from ..pomdp.process import Process
from ..pomdp.reduction import planning_parameters


def open_process(
    bound: Bound,
    inputs: Mapping[str, Any] | None = None,
    weights: Mapping[str, float] | None = None,
    forbidden: Iterable[int] = (),
) -> Process:
    """The model's POMDP, without the action sets whose numbers are `forbidden`."""
    network = bound.network
    layout = compiled_layout(network)
    params = bound.fitted_params(planning_parameters(network) if bound.unknowns else ())
    mask = np.isin(np.arange(layout.action_count), list(forbidden))
    process = Process(layout, params, inputs, weights, partial(_afford, network), mask)
    _require_choice(network, process)
    return process


def _afford(network: Network, cells: float, what: str) -> None:
    if cells > network.limits.table_cells:
        network.limits.require(
            "table_cells", cells, f"{network.source.file}: {what} would take {cells:,.0f} numbers"
        )


def _require_choice(network: Network, process: Process) -> None:
    if not network.requirements:
        return
    for t in range(process.horizon or 1) if process.tables.timed(process.layout.requirements) else [0]:
        stuck = np.flatnonzero(~process.all_allowed(t).any(axis=0))
        if len(stuck):
            read = {parent.variable for r in network.requirements for parent in r.parents}
            states = process.visible_states().items()
            where = [f"{name} = {process.labels(name)[at[stuck[0]]]}" for name, at in states if name in read]
            raise PlanningError(
                f"{network.requirements[-1].span}: no action set meets every `require` where "
                + ", ".join([*where, f"t = {t}"])
            )
