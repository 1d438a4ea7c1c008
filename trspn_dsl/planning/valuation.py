"""What a strategy earns: exactly where a cohort can be followed, and otherwise by simulation."""

import math
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import Error, LimitError, PlanningError
from ..inference.noise import Fresh
from ..inference.settings import generator, whole_number
from ..network.bound import Bound
from ..network.ir import Network
from ..pomdp.process import Process
from ..pomdp.refusals import refusals, without_horizon
from ..runtime.workers import ONE_BLAS_THREAD
from .chains import BREACH, UNSET, as_input, chain_flows, open_chain
from .choosers import FunctionChooser, PlanChooser
from .flows import Flow, breach, require_allowed, totals
from .plan import Plan
from .problem import open_process
from .rollouts import Chooser, simulate
from .strategies import Function, Setting, completed, is_read, scheduled, unset_action
from .support import reguessed
from .unfolding import history_flows
from .walking import plan_flows

if TYPE_CHECKING:
    import pandas as pd

RUNS = 20_000
# A function is called for each run in each slice, so it gets as many runs as these calls allow.
FUNCTION_CALLS = 30_000
# Without a horizon, a simulation stops where the discount has fallen to this.
LAST_WEIGHT = 1e-6
NORMAL_95 = 1.959963984540054


@dataclass(frozen=True, eq=False)
class Valuation:
    """`margins` holds the half-width of each part's 95% interval, and then the total's. `runs` is 0 if exact."""

    parts: tuple[str, ...]
    means: np.ndarray
    margins: np.ndarray
    runs: int = 0


def value(
    bound: Bound,
    strategy: Any = None,
    inputs: Mapping[str, Any] | None = None,
    runs: int | None = None,
    seed: int | None = 0,
) -> "pd.Series":
    """The expected total of each named reward.

    `strategy` is a plan, a schedule such as {"surg": [False, True]}, a function, or None for the actions' own
    rules. With `runs`, it is simulated even where it could be exact. `.attrs` holds `exact`, `runs`, each
    reward's 95% `interval` and the `total_interval`.
    """
    import pandas as pd

    found = valuation(bound, strategy, inputs, runs, seed)
    series = pd.Series(found.means, pd.Index(found.parts, name="reward"), float, name="value")
    means = [*found.means.tolist(), float(found.means.sum())]
    *each, total = ((mean - margin, mean + margin) for mean, margin in zip(means, found.margins.tolist()))
    series.attrs = {
        "exact": not found.runs,
        "runs": found.runs,
        "interval": dict(zip(found.parts, each)),
        "total_interval": total,
    }
    return series


def valuation(
    bound: Bound, strategy: Any, inputs: Mapping[str, Any] | None, runs: int | None, seed: int | None
) -> Valuation:
    """With a warning if an exact value moves with the learned numbers that no data reached."""
    found = _valuation(bound, strategy, inputs, runs, seed)
    if not found.runs and (other := reguessed(bound)):
        with suppress(Error):
            if not np.allclose(found.means, _valuation(other, strategy, inputs, runs, seed).means, 1e-7, 0):
                cause = "this value rests on learned numbers that no data reached, and so on guesses"
                warnings.warn(f"{cause}; the fit's summary names them", stacklevel=4)
    return found


def _valuation(
    bound: Bound, strategy: Any, inputs: Mapping[str, Any] | None, runs: int | None, seed: int | None
) -> Valuation:
    network, rng = bound.network, generator(seed)
    runs = None if runs is None else whole_number(runs, "runs", 2)
    parts = tuple(dict.fromkeys(reward.name for reward in network.rewards))
    if not parts:
        raise PlanningError(f"{network.source.file} has no reward, so there is nothing to value")
    if reasons := list(without_horizon(network)):
        raise PlanningError("\n".join(reasons))
    plan = strategy if isinstance(strategy, Plan) else None
    function = Function(bound, strategy) if callable(strategy) else None
    if not (plan or function or isinstance(strategy, Mapping | None)):
        raise Error(f"a strategy is a Plan, a dict of actions, a function or None, and not {strategy!r}")
    if plan:
        _require_fit(plan, network)
        inputs = {n: v for n, v in plan.inputs.items() if n in network.named("input")} | dict(inputs or {})
    settings = scheduled(network, None if plan or function else strategy, inputs)
    # The people in the data were not bound by `require`; whoever sets an action is.
    chosen = set(network.named("action")) if plan or function else settings.keys() & network.named("action")
    binding = tuple(
        n for n, r in enumerate(network.requirements) if any(p.variable in chosen for p in r.parents)
    )
    if function and not runs and (tables := function.tabulated()) is not None:
        settings, function = settings | tables, None
    settings = completed(network, settings)
    try:
        with ONE_BLAS_THREAD:
            exact = None if runs else _exact(bound, settings, plan, function, binding)
    except LimitError:
        exact = None
    if exact is not None:
        return Valuation(parts, exact[: len(parts)] + 0.0, np.zeros(len(parts) + 1))

    slices = _simulated_slices(network)
    runs = runs or max(
        100, min(RUNS, (FUNCTION_CALLS if function else network.limits.slices) // (slices + 1))
    )
    size = runs * (slices + 1)
    network.limits.require("slices", size, f"{runs:,} runs of {slices:,} slices make {size:,}")
    chooser: Chooser | None = (
        PlanChooser(plan, runs) if plan else FunctionChooser(function, runs) if function else None
    )
    earned = sum(s.earned for s in simulate(bound, settings, chooser, binding, slices, Fresh(rng, (runs,))))
    each = np.column_stack([earned, np.sum(earned, axis=1)])
    return Valuation(
        parts, each.mean(axis=0)[:-1], NORMAL_95 * each.std(axis=0, ddof=1) / math.sqrt(runs), runs
    )


def _simulated_slices(network: Network) -> int:
    if network.horizon is not None:
        return network.horizon
    if network.discount == 1:
        raise PlanningError(
            f"{network.source.file}: this strategy has to be simulated, which needs a `horizon` or a `discount`"
        )
    return math.ceil(math.log(LAST_WEIGHT) / math.log(network.discount)) if network.discount else 1


def _exact(
    bound: Bound,
    settings: Mapping[str, Setting],
    plan: Plan | None,
    function: Function | None,
    binding: tuple[int, ...],
) -> np.ndarray | None:
    network = bound.network
    if not (plan or function):
        return _chain_totals(bound, settings, binding)
    if refusals(network):
        return None
    inputs = {name: as_input(network, name, settings[name].table) for name in network.named("input")}
    if function:
        process = open_process(bound, inputs)
        flows = history_flows(process, function, settings)
        return None if flows is None else totals(process, flows)
    assert plan is not None
    world = plan.process if _is_own_model(plan, bound, settings) else open_process(bound, inputs)
    if any(plan.process.labels(name) != world.labels(name) for name in plan.process.ever_seen):
        return None
    return plan_totals(plan, world, network)


def plan_totals(plan: Plan, world: Process, network: Network) -> np.ndarray:
    """What a plan earns in a world whose `require` lines may be other than its own."""

    def checked() -> Iterator[Flow]:
        for flow in plan_flows(plan, world):
            if world is not plan.process and network.requirements and flow.t != world.horizon:
                held = flow.mass > 0
                require_allowed(
                    network, world, flow.t, world.states.visible_of[flow.states[held]], flow.actions[held]
                )
            yield flow

    with ONE_BLAS_THREAD:
        return totals(world, checked())


def _is_own_model(plan: Plan, bound: Bound, settings: Mapping[str, Setting]) -> bool:
    own, other = plan.model.network, bound.network
    marks = [
        (n.source.text, repr(n.source.settings), repr(n.constants), n.discount, n.splits)
        for n in (own, other)
    ]
    if marks[0] != marks[1]:
        return False
    given = completed(own, scheduled(own, None, plan.inputs))
    pairs = [(given[name].table, settings[name].table) for name in own.named("input")]
    pairs += [(value, bound.params[name]) for name, value in plan.model.params.items()]
    return all(a is b or np.array_equal(a, b, equal_nan=True) for a, b in pairs)


def _chain_totals(
    bound: Bound, settings: Mapping[str, Setting], binding: tuple[int, ...]
) -> np.ndarray | None:
    network = bound.network
    for name in network.named("action"):
        blank = np.isnan(settings[name].table[: network.horizon]) if name in network.given else np.zeros(0)
        if blank.any() and not settings[name].reads and is_read(network, name):
            raise unset_action(network, name, int(blank.argmax()))
    chain = open_chain(bound, settings, binding)
    if chain is None:
        return None
    earned = totals(chain, chain_flows(chain))
    counted = {part for part, amount in zip(chain.parts, earned) if amount > 1e-12}
    for name in network.named("action"):
        if UNSET.format(name) in counted and is_read(network, name):
            raise unset_action(network, name, None)
    for number in range(len(network.requirements)):
        if BREACH.format(number) in counted:
            raise breach(network, number)
    return earned


def _require_fit(plan: Plan, network: Network) -> None:
    """A plan can be valued in any model that has its actions, and the variables that it sees."""
    own, file = plan.model.network, network.source.file
    if own.horizon not in (None, network.horizon):
        raise Error(f"the plan is for the horizon {own.horizon}, but {file} has {network.horizon or 'none'}")
    if own.named("action") != network.named("action"):
        theirs = ", ".join(network.named("action")) or "none"
        raise Error(
            f"the plan's actions are {', '.join(own.named('action')) or 'none'}, but {file} has {theirs}"
        )
    for name in (*own.named("action"), *plan.process.ever_seen):
        if name not in network.variables:
            raise Error(f"the plan reads {name}, which {file} does not have")
        if own.variables[name].domain != network.variables[name].domain:
            raise Error(f"{name} has other labels in the plan than in {file}")
