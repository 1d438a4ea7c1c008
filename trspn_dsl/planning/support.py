"""How much data stands behind the learned numbers that a plan relies on."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import PlanningError
from ..network.bound import Bound
from ..network.ir import Network, Parameter
from ..pomdp.process import Process
from ..pomdp.reduction import needed_rules
from ..runtime.pomdp_factors import Factor, Space
from ..runtime.pomdp_layout import Term
from ..runtime.rules import Rule, first_match, grid, select
from .flows import Flow
from .walking import plan_flows

if TYPE_CHECKING:
    import pandas as pd

    from .plan import Plan

# Support is an expected count, which hidden states keep from ever being exactly 0. This much rounds to no row.
NO_DATA = 0.5
SHOWN = 12


def require_support(bound: Bound, process: Process) -> None:
    """Refuse to plan if some allowed choices lead to a learned number that no data reached."""
    unreached = {name: rows for name, support in _learned(bound).items() if (rows := support < NO_DATA).any()}
    if not unreached:
        return
    uses = _uses(bound, process, _any_plan(process), unreached)
    parameters = bound.network.parameters
    named = [
        f"  {parameters[name].span}: {row_name(bound.network, name, index)}"
        for name, used in uses.items()
        for index in np.argwhere(used > 0).tolist()
    ]
    if named:
        lines = [
            "no data reached these learned numbers, and a plan could profit from their guesses:",
            *named[:SHOWN],
            *[f"  and {len(named) - SHOWN:,} more"] * (len(named) > SHOWN),
            "Rule out the choices that lead there with `require`, type the numbers into the spec, or fit on more data",
        ]
        raise PlanningError("\n".join(lines))


def reguessed(bound: Bound) -> Bound | None:
    """The model with slightly other guesses for the learned numbers that no data reached, if it has any."""
    values = {}
    for name, support in _learned(bound).items():
        parameter, value = bound.network.parameters[name], bound.params[name]
        rows = (support < NO_DATA).reshape(support.shape + (1,) * (value.ndim - support.ndim))
        if (cells := rows & parameter.unknown).any():
            moved = 0.99 * value + 0.01 * (parameter.kind == "real")
            if parameter.kind == "dist":
                odds = cells * (value + 0.01) * np.geomspace(1, 1.1, value.shape[-1])
                moved = (
                    odds * (cells * value).sum(-1, keepdims=True) / odds.sum(-1, keepdims=True).clip(1e-300)
                )
            values[name] = np.where(cells, moved, value)
    estimates = replace(bound.estimates, values={**bound.estimates.values, **values})
    return replace(bound, estimates=estimates) if values else None


def plan_support(plan: "Plan") -> "pd.DataFrame":
    """Each learned row that the plan relies on, thinnest first: the `data_rows` that it was learned from, and
    how many times a subject under the plan `uses` it, on average (discounted, without a horizon)."""
    import pandas as pd

    bound, learned = plan.bound, _learned(plan.bound)
    wanted = {name: np.isfinite(support) for name, support in learned.items()}
    uses = _uses(bound, plan.process, plan_flows(plan), wanted) if learned else {}
    rows = [
        (row_name(bound.network, name, index), learned[name][tuple(index)], used[tuple(index)])
        for name, used in uses.items()
        for index in np.argwhere(used > 0).tolist()
    ]
    table = pd.DataFrame(rows, columns=["unknown", "data_rows", "uses"]).set_index("unknown")
    return table.sort_values("data_rows", kind="stable")


def row_name(network: Network, name: str, index: Sequence[int]) -> str:
    """As in "risk[high]", "illness where prev(care) = wait" or "mean of pressure where illness = dry"."""
    parameter = network.parameters[name]
    labels = [(axis.title, axis.domain.labels[i]) for axis, i in zip(parameter.axes, index)]
    if parameter.owner is None:
        return name + f"[{', '.join(label for _, label in labels)}]" * bool(labels)
    rule, argument = parameter.owner.rule, parameter.owner.argument
    # Without guards, the parents' labels say which row of the rule it is.
    if all(case.guard is None for case in network.rules[rule].cases):
        argument = re.sub(r"^row \d+ ", "", argument)
    what = rule if argument in ("table", "shares") else f"{argument} of {rule}"
    return what + f" where {', '.join(f'{title} = {label}' for title, label in labels)}" * bool(labels)


def _learned(bound: Bound) -> dict[str, np.ndarray]:
    """The support of each row of each learned parameter; infinite where the row has no unknown."""
    rows = {}
    for name, support in bound.estimates.support.items():
        parameter = bound.network.parameters[name]
        outcomes = {"dist": (-1,), "covariance": (-2, -1)}.get(parameter.kind, ())
        rows[name] = np.where(parameter.unknown & ~np.isnan(support), support, np.inf).min(axis=outcomes)
    return rows


def _any_plan(process: Process) -> Iterator[Flow]:
    """Every state that allowed choices can reach, with every choice that is allowed there."""
    reached, passed = process.all_start() > 0, np.zeros(process.state_count, bool)
    alike = process.epoch(1) == 0 and not process.all_final().any()
    t = 0
    while t != process.horizon and reached.any():
        actions, states = np.nonzero(process.all_allowed(t)[:, process.states.visible_of] & reached)
        yield Flow(t, states, actions, np.ones(len(states)))
        mass = np.zeros((int(process.transition_of.max()) + 1, process.state_count))
        mass[process.transition_of[actions], states] = 1
        passed |= reached & alike
        reached = (process.advance(t, mass) > 0) & ~passed
        t += process.horizon is not None
    if process.horizon is not None:
        states = np.flatnonzero(reached | passed)
        yield Flow(process.horizon, states, np.zeros_like(states), np.ones(len(states)))


def _uses(
    bound: Bound, process: Process, flows: Iterable[Flow], wanted: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """For the `wanted` rows of each parameter, the mass that passes through table rows which read them."""
    network, layout, tables = bound.network, process.layout, process.tables
    own = {rule.key: rule for rule in (*layout.first, *layout.later)}
    pairs: list[tuple[Rule | Term, Any]] = [(own[rule.key], rule) for rule in needed_rules(network)]
    pairs += zip(layout.rewards, network.rewards)
    reads = {
        reader: names
        for reader, spec in pairs
        if (names := [name for name in network.parameters_of(spec) if name in wanted])
    }
    masses: dict[tuple[Rule | Term, int], np.ndarray] = defaultdict(lambda: np.zeros(()))
    nothing = np.zeros(1, np.intp)
    for flow in (Flow(-1, nothing, nothing, np.ones(1)), *flows):
        for reader in reads:
            if (t := _slice_read(process, reader, flow.t)) is not None:
                key = (reader, t if tables.timed([reader]) else min(t, 1))
                masses[key] = masses[key] + _row_mass(process, reader, t, flow)
    uses = {name: np.zeros(rows.shape) for name, rows in wanted.items()}
    for (reader, t), mass in masses.items():
        for name in reads[reader]:
            uses[name] += _mass_by_row(process, reader, t, mass, network.parameters[name], wanted[name])
    return uses


def _slice_read(process: Process, reader: Rule | Term, left: int) -> int | None:
    """The slice in which the step that leaves slice `left` evaluates `reader`, if it does."""
    if left == process.horizon:
        return left if isinstance(reader, Term) and reader.timing == "final" and not reader.ahead else None
    if isinstance(reader, Rule):
        return left + 1 if reader in (process.layout.later if left >= 0 else process.layout.first) else None
    return left + process.earnings.on_arrival(reader) if process.earnings.share(reader, left) else None


def _row_mass(process: Process, reader: Rule | Term, t: int, flow: Flow) -> np.ndarray:
    """The mass of each combination of the reader's parents, with an axis for each."""
    tables = process.tables
    axes = tuple(tables.axis(reader, arc) for arc in reader.parents)
    factors = tables.of(process.layout.ancestry(t, axes), t, {})
    needed = set(axes).union(*(factor.axes for factor in factors))
    positions, sizes = {}, {}
    for space, members in ((process.choices, flow.actions), (process.states.all, flow.states)):
        for (axis, at), size in zip(space.positions(before=True).items(), space.sizes.values()):
            if axis in needed and flow.t >= 0:
                positions[axis], sizes[axis] = at[members], size
    space = Space(sizes)
    present = np.bincount(np.broadcast_to(space.code(positions), flow.mass.shape), flow.mass, space.cells)
    start = Factor(tuple(sizes), present.reshape(tuple(sizes.values())))
    return tables.algebra.contract([start, *factors], axes).aligned(axes)


def _mass_by_row(
    process: Process, reader: Rule | Term, t: int, mass: np.ndarray, parameter: Parameter, wanted: np.ndarray
) -> np.ndarray:
    """A number that is made blank makes undefined just the rows that read it."""
    tables = process.tables
    given = tables.arguments(reader, t, {})
    positions = grid(*(process.layout.size(arc.variable) for arc in reader.parents))
    parents = tables.typed(reader, [at if value is None else value for value, at in zip(given, positions)])

    def reading(rows: np.ndarray) -> np.ndarray:
        blank = rows.reshape(rows.shape + (1,) * (parameter.value.ndim - rows.ndim)) & parameter.unknown
        params = {**tables.params, parameter.name: np.where(blank, np.nan, tables.params[parameter.name])}
        with np.errstate(all="ignore"):
            if isinstance(reader, Term):
                return mass * np.isnan(reader.function(params, np.asarray(t, float), *parents))
            cases = reader.cases(params, np.asarray(t, float), *parents)
            faults = [np.isnan(c.result).any(-1) if reader.size else ~c.result.finite() for c in cases]
            return mass * (select(first_match(cases), dict(enumerate(faults))) != 0)

    result, touched = np.zeros(wanted.shape), reading(wanted)
    if parameter.owner is not None:
        # Its first axes are the rule's finite parents, of which an input has one value here.
        finite = [i for i, arc in enumerate(reader.parents) if process.layout.variables[arc.variable].labels]
        index = tuple(np.broadcast_to(parents[i], touched.shape) for i in finite)
        if wanted.ndim >= len(index) > 0:
            np.add.at(result, index, touched.reshape(touched.shape + (1,) * (wanted.ndim - len(index))))
            return result * wanted
    for row in map(tuple, np.argwhere(wanted) if touched.any() else ()):
        one = np.zeros(wanted.shape, bool)
        one[row] = True
        result[row] = reading(one).sum()
    return result
