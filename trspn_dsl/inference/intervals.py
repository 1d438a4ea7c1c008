"""Intervals of real and count variables as exact evidence, where no rule goes on to read the number.

The variable stays blank. Beside it stands a bool that is recorded as true, with the same finite parents,
whose table holds the interval's probability. An input, the slot, says which interval a row has.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..data.dataset import Dataset
from ..network.expressions import Parent, Row
from ..network.interventions import remembered
from ..network.ir import BOOL, Axis, Case, Domain, Network, Parameter, Rule, Variable
from ..network.rulecode import compiled_rules
from ..runtime.history import summary_before
from ..runtime.rules import Params, grid
from .events import Outcomes
from .particles import column_of


def with_intervals(
    network: Network, params: Params, data: Dataset, name: str, intervals: Sequence[tuple[int, Outcomes]]
) -> tuple[Network, Params, Dataset]:
    """Add the evidence that `name` lies in an interval, in each of some rows."""
    slots = 1 << len(intervals).bit_length()
    widened = remembered(network, ("intervals", name, slots), lambda: _widened(network, name, slots))
    first, later = _rules_of(network, name)
    tables = {
        _table_name(name, rule): widened.parameters[_table_name(name, rule)].value.copy()
        for rule in (first, later)
    }
    slot = np.zeros(data.rows, np.int32)
    for number, (row, outcomes) in enumerate(intervals, 1):
        t = row % data.longest
        rule = later if t else first
        inside = _inside(network, params, data, rule, name, row, outcomes)
        tables[_table_name(name, rule)][number] = np.stack([1 - inside, inside], axis=-1)
        slot[row] = number
    columns = {**data.columns, f"slot of {name}": slot, f"{name} inside": np.ones(data.rows, np.int8)}
    return widened, {**params, **tables}, data.with_columns(columns)


def _rules_of(network: Network, name: str) -> list[Rule]:
    return [next(rule for rule in stage if name in rule.children) for stage in (network.first, network.later)]


def _table_name(name: str, rule: Rule) -> str:
    return "initial " * rule.initial + f"{name} inside.chances"


def _widened(network: Network, name: str, slots: int) -> Network:
    span = network.variables[name].span
    slot, inside = f"slot of {name}", f"{name} inside"
    variables = {
        **network.variables,
        slot: Variable(slot, "input", "finite", Domain(tuple(map(str, range(slots))), "range"), span, slot),
        inside: Variable(inside, "observed", "finite", BOOL, span, inside),
    }
    parameters, added = dict(network.parameters), {}
    for rule in _rules_of(network, name):
        parents, table = (Parent(slot), *network.finite_parents(rule)), _table_name(name, rule)
        domains = [variables[parent.variable].domain or BOOL for parent in parents] + [BOOL]
        value = np.broadcast_to([0.0, 1.0], [len(domain) for domain in domains])
        axes = tuple(map(Axis, [*map(str, parents), inside], domains))
        parameters[table] = Parameter(table, "dist", axes, value.copy(), value < 0, value * np.nan, span)
        case = Case((None,) * len(parents), None, Row(table, parents), rule.span)
        added[rule] = Rule((inside,), parents, (case,), rule.span, rule.initial)

    def extended(stage: tuple[Rule, ...]) -> tuple[Rule, ...]:
        return tuple(new for rule in stage for new in ([rule, added[rule]] if rule in added else [rule]))

    first, later = extended(network.first), extended(network.later)
    return replace(network, variables=variables, parameters=parameters, first=first, later=later)


def _inside(
    network: Network, params: Params, data: Dataset, rule: Rule, name: str, row: int, outcomes: Outcomes
) -> np.ndarray:
    """The interval's probability for each combination of finite parents. Records are equally long."""
    t = row % data.longest
    record = np.arange(row - t, row + 1)
    finite = network.finite_parents(rule)
    positions = dict(zip(finite, grid(*(len(network.domain(parent.variable)) for parent in finite))))

    def read(parent: Parent) -> np.ndarray | float:
        values = column_of(network, data, parent.variable, record)
        if parent.lag in ("last", "recent"):
            return summary_before(values, np.array([t + 1]), parent.half_life)[t]
        return values[t] if parent.lag == "now" else values[t - 1] if t else np.nan

    parents = [positions[parent] if parent in positions else read(parent) for parent in rule.parents]
    recorded = tuple(np.asarray(read(Parent(child))) for child in rule.children)
    density = compiled_rules(network)[rule.key].evaluate(params, t, *parents)
    density = density.member(rule.children.index(name), recorded)
    upto = density.cdf(outcomes.high) if np.isfinite(outcomes.high) else np.ones(density.shape)
    return np.clip(upto - (density.cdf(outcomes.low) if np.isfinite(outcomes.low) else 0), 0, 1)
