"""A process as POMDPX sees one: a table for each variable, one action variable, and no time but a state's."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ..network.ir import Network
from ..pomdp.process import Process
from ..pomdp.reduction import needed_rules
from ..runtime.pomdp_factors import Factor, earlier
from ..runtime.pomdp_layout import Term
from ..runtime.rules import Rule
from .exporting import action_label, distinct
from .flat import informative_start
from .importing import chain_rule

Kind = Literal["hidden", "visible", "observation", "action"]


@dataclass(frozen=True, eq=False)
class FactoredPomdp:
    """Axes are named `x` in the slice arrived at, and `prev(x)` in the one left, as the action always is.

    The last axis of a table in `first` or `later` is its own variable's.
    """

    discount: float
    kinds: dict[str, Kind] = field(default_factory=dict)
    labels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    first: dict[str, Factor] = field(default_factory=dict)
    later: dict[str, Factor] = field(default_factory=dict)
    rewards: list[tuple[str, Factor]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def unusual_arcs(self) -> list[str]:
        """The arcs within a slice that APPL rejects: all but those from visible to hidden variables."""
        arcs = [
            f"{parent} -> {name}"
            for tables in (self.first, self.later)
            for name, table in tables.items()
            for parent in table.axes[:-1]
            if parent in self.kinds
            and (
                self.kinds[name] == "visible"
                or (tables is self.later and self.kinds[name] == self.kinds[parent])
            )
        ]
        return list(dict.fromkeys(arcs))


def factor(process: Process, network: Network, discount: float) -> FactoredPomdp | None:
    """`discount` is the file's. None if the model has no state, or a `require` that no penalty can enforce."""
    return _Factoring(process, network, discount).factored()


class _Factoring:
    def __init__(self, process: Process, network: Network, discount: float) -> None:
        self.process, self.network = process, network
        self.layout, self.tables = process.layout, process.tables
        self.result = FactoredPomdp(discount)
        self.horizon = process.horizon
        network.limits.require(
            "expansion", self.horizon or 0, f"the horizon of {network.source.file} is too long to unroll"
        )
        revealed = dict.fromkeys(term.name for term in self.layout.reveals)
        extra = ["action", "time", *(f"seen_{name}" for name in revealed)]
        others = [name for name in network.variables if name not in self.layout.actions]
        self.action, self.time, *reports = distinct([*others, *extra])[len(others) :]
        self.reports = dict(zip(revealed, reports))
        times = range(self.horizon or 1) if self.tables.timed(self.layout.requirements) else [0]
        self.chosen = np.flatnonzero(np.any([process.all_allowed(t).any(axis=1) for t in times], axis=0))
        self.restricted = not all(process.all_allowed(t)[self.chosen].all() for t in times)
        if len(self.layout.actions) == 1:
            (self.action,) = self.layout.actions

    def factored(self) -> FactoredPomdp | None:
        result, process = self.result, self.process
        if self.restricted and not self.horizon and process.discount == 1:
            return None
        if self.horizon:
            self._clock(self.horizon)
        needed = {child for rule in needed_rules(self.network) for child in rule.children}
        for name, variable in self.network.variables.items():
            if name in needed:
                self._declare(
                    name, "hidden" if variable.role == "hidden" else "visible", process.labels(name)
                )
        for name, report in self.reports.items():
            self._report(name, report)
        self._declare(self.action, "action", [action_label(process.actions[a]) for a in self.chosen.tolist()])
        for rules, tables in ((self.layout.first, result.first), (self.layout.later, result.later)):
            for rule in rules:
                if rule.children[0] in needed:
                    tables.update(self._conditionals(rule, tables is result.first))
        self._rewards()
        self._find_observations()
        return result if result.first else None

    def _declare(self, name: str, kind: Kind, labels: list[str] | tuple[str, ...]) -> None:
        self.result.kinds[name], self.result.labels[name] = kind, tuple(labels)

    def _clock(self, horizon: int) -> None:
        self._declare(self.time, "visible", [f"t{t}" for t in range(horizon + 1)])
        self.tables.algebra.guard((horizon + 1) ** 2, "unrolling time")
        certain = np.eye(horizon + 1)
        self.result.first[self.time] = Factor((self.time,), certain[0])
        self.result.later[self.time] = Factor(
            (earlier(self.time), self.time), certain[[*range(1, horizon + 1), -1]]
        )
        self.result.notes.append(
            f"The variable {self.time} counts the decisions; after {horizon}, nothing is earned."
        )

    def _table(self, reader: Rule | Term, t: int) -> Factor:
        """In slice t, with one axis for the action sets in place of one for each action."""
        (table,) = self.tables.of([reader], t, {})
        positions = self.process.choices.positions(before=True)
        actions = [axis for axis in table.axes if axis in positions]
        if not actions:
            return table
        rest = [axis for axis in table.axes if axis not in actions]
        index = tuple(positions[axis][self.chosen] for axis in actions)
        self.tables.algebra.guard(
            len(self.chosen) * table.aligned([*actions, *rest])[(0,) * len(actions)].size,
            "a table by action set",
        )
        return Factor((earlier(self.action), *rest), table.aligned([*actions, *rest])[index])

    def _by_step(self, table_at: Callable[[int], Factor], timed: bool) -> Factor:
        """`table_at(t)` is for the step that leaves slice t. After the last step, that step is repeated."""
        first = table_at(0)
        if not timed or not self.horizon:
            return first
        self.tables.algebra.guard(first.table.size * (self.horizon + 1), "unrolling time")
        steps = [table_at(min(t, self.horizon - 1)).aligned(first.axes) for t in range(self.horizon + 1)]
        return Factor((earlier(self.time), *first.axes), np.stack(steps))

    def _on_arrival(self, reader: Rule | Term, initial: bool = False) -> Factor:
        if initial:
            return self._table(reader, 0)
        return self._by_step(lambda t: self._table(reader, t + 1), self.tables.timed([reader]))

    def _conditionals(self, rule: Rule, initial: bool) -> Iterator[tuple[str, Factor]]:
        joint = self._on_arrival(rule, initial)
        axes = (*(axis for axis in joint.axes if axis not in rule.children), *rule.children)
        for later, child in enumerate(reversed(rule.children)):
            table = chain_rule(joint.aligned(axes), later) if rule.children[1:] else joint.aligned(axes)
            yield child, Factor(axes[: len(axes) - later], table)

    def _report(self, name: str, report: str) -> None:
        """A variable that repeats a hidden one in the slices where an `observe` shows it."""
        labels = self.process.labels(name)
        self._declare(report, "visible", [*labels, "unseen"])
        certain = np.eye(len(labels) + 1)
        for timing, tables in (("first", self.result.first), ("later", self.result.later)):
            terms = [term for term in self.layout.reveals if (term.name, term.timing) == (name, timing)]
            shown = _total([self._on_arrival(term, timing == "first") for term in terms])
            if shown.table.any():
                table = np.where(shown.table[..., None, None] != 0, certain[:-1], certain[-1])
                tables[report] = Factor((*shown.axes, name, report), table)
            else:
                tables[report] = Factor((report,), certain[-1])

    def _amounts(self, term: Term) -> Factor:
        """What a reward or a `require` gives in each step; a final reward is read in the slice arrived at."""
        if term.timing == "transition":
            return self._on_arrival(term)
        names = [arc.variable for arc in term.parents]
        if term.timing == "final":
            return self._table(term, self.horizon or 0).renamed({earlier(name): name for name in names})
        table = self._by_step(lambda t: self._table(term, t), self.tables.timed([term]))
        return table.renamed({name: earlier(name) for name in names})

    def _rewards(self) -> None:
        process, spread = self.process, 0.0
        for term in self.layout.rewards:
            amounts = self._amounts(term)
            amounts = Factor(amounts.axes, amounts.table * process.weights[process.parts.index(term.name)])
            spread += 2 * float(abs(amounts.table).max())
            self._earn(term.name, amounts, term.timing == "final")
        if self.restricted:
            # More than any plan could gain by breaking a rule.
            penalty = math.ceil(1 + spread * (self.horizon or 1 / (1 - process.discount)))
            for term in self.layout.requirements:
                allowed = self._amounts(term)
                if not allowed.table.all():
                    self._earn("forbidden", Factor(allowed.axes, -penalty * (allowed.table == 0)), False)
            self.result.notes.append(
                "The reward 'forbidden' makes an action that breaks a requirement never best."
            )
        if not self.result.rewards:
            self.result.rewards.append(("nothing", Factor((), np.zeros(()))))

    def _earn(self, name: str, amounts: Factor, final: bool) -> None:
        if self.horizon:
            t, discount = np.arange(self.horizon + 1), self.process.discount
            weights = discount * (t == self.horizon - 1) if final else 1.0 * (t < self.horizon)
            if discount != self.result.discount:
                weights = weights * (discount / self.result.discount) ** t
            amounts = self.tables.algebra.contract(
                [Factor((earlier(self.time),), weights), amounts],
                tuple(dict.fromkeys((earlier(self.time), *amounts.axes))),
            )
        self.result.rewards.append((name, amounts))

    def _find_observations(self) -> None:
        """A visible variable needs no place in the state if it only reports on the state arrived at."""
        result, clock = self.result, earlier(self.time)
        read = {
            axis for table in (*result.first.values(), *result.later.values()) for axis in table.axes[:-1]
        }
        left = {earlier(name) for name, kind in result.kinds.items() if kind != "action"}
        read |= {axis for _, table in result.rewards for axis in table.axes if axis in left}
        silent = not informative_start(self.process)
        for name, kind in result.kinds.items():
            if kind != "visible" or name in read or earlier(name) in read:
                continue
            start, table = result.first[name], result.later[name]
            rows = start.table.reshape(-1, start.table.shape[-1])
            if (silent or (rows == rows[0]).all()) and left.isdisjoint(set(table.axes) - {clock}):
                result.kinds[name] = "observation"
                del result.first[name]
                if clock in table.axes:
                    shifted = table.table.take([0, *range(self.horizon or 0)], table.axes.index(clock))
                    result.later[name] = Factor(table.axes, shifted).renamed({clock: self.time})


def _total(tables: list[Factor]) -> Factor:
    axes = tuple(dict.fromkeys(axis for table in tables for axis in table.axes))
    return Factor(axes, sum((table.aligned(axes) for table in tables), np.zeros(())))
