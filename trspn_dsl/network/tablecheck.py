"""Computing every table, for every combination of parents and every slice that is known to be used.

What depends on an unknown or on a real parent has no value yet, and is left to the run; so is the remainder
once `BUDGET` cells have been computed. Running code makes the same checks.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import Diagnostic
from ..runtime.rules import RuleFault
from ..syntax.codes import Code
from ..syntax.reporting import Reporter
from ..syntax.wording import listed
from .coverage import Times
from .decisions import reward_times
from .expressions import (
    Call,
    Choose,
    Expr,
    Family,
    Lookup,
    Number,
    Parent,
    Point,
    Result,
    Row,
    Weights,
    walk,
)
from .faults import circumstances, context_of, explain
from .folding import chain
from .interpret import Context
from .ir import Case, Network, Reward, Rule
from .rulecode import compiled_rules
from .sizes import MOST_AXES
from .values import ONE, ZERO
from .vectorised import Vectorised

BUDGET = 40_000_000
CELLS_AT_ONCE = 1 << 20
MOST_FAULTS_A_TABLE = 10
_LOGIC = {"==", "!=", "<", "<=", ">", ">=", "and", "or", "not"}
# Operations whose result is finite wherever their operands are, short of overflow.
TOTAL = _LOGIC | {"+", "-", "*", "neg", "min", "max", "abs", "floor", "sigmoid", "rest"}


@dataclass
class TableCheck:
    network: Network
    report: Reporter
    budget: int = BUDGET

    def __post_init__(self) -> None:
        self.params = {}
        self.open = set()
        for name, parameter in self.network.parameters.items():
            self.params[name] = parameter.value
            if parameter.unknown.any():
                self.open.add(name)
        self.vectorised = Vectorised(replace(self.network, first=(), later=()), self.params)

    def _add(self, found: Diagnostic) -> None:
        self.report.add(Code(found.code), found.span, found.title, found.hint)

    def _opaque(self, node: Expr | Result | None) -> bool:
        """Whether the value is not known yet."""
        for part in self.network.reads(node) if node else ():
            if isinstance(part, Parent) and not self.network.is_finite(part.variable):
                return True
            if isinstance(part, Lookup | Row) and part.name in self.open:
                return True
        return False

    def _known(self, result: Result, harmless: Result) -> Result:
        """The result, with something valid in the place of whatever is not known yet."""
        if not self._opaque(result):
            return result
        if isinstance(result, Family) and result.name != "mvnormal":
            stand_ins = (ZERO, ONE) if result.name == "binomial" else (ONE,) * len(result.arguments)
            pairs = zip(result.arguments, stand_ins)
            return replace(result, arguments=tuple(new if self._opaque(old) else old for old, new in pairs))
        if isinstance(result, Weights):
            entries = [
                entry for entry in result.entries if not self._opaque(entry[0]) and not self._opaque(entry[1])
            ]
            if entries:
                return Weights((*entries, (ZERO, Call("rest", tuple(share for _, share in entries)))))
        return harmless

    def _knowable(self, cases: Sequence[Case], harmless: Result) -> tuple[Case, ...]:
        """A guard that cannot be computed hides its own row, and all that it may take from later rows."""
        return tuple(
            replace(case, guard=None, result=harmless)
            if self._opaque(case.guard)
            else replace(case, result=self._known(case.result, harmless))
            for case in cases
        )

    def _grids(
        self, parents: Sequence[Parent], times: Times, timed: bool, width: int = 1
    ) -> Iterator[tuple[np.ndarray, dict[Parent, Any]]]:
        """`t` on the first axis, a block of slices at a time, and an axis for each finite parent."""
        finite = [parent for parent in parents if self.network.is_finite(parent.variable)]
        sizes = [len(self.network.domain(parent.variable)) for parent in finite]
        cells = math.prod(sizes) * width
        if cells > 8 * CELLS_AT_ONCE or len(finite) > MOST_AXES:
            return
        last = times.last if timed else min(times.last, times.first + times.fresh)
        step = max(1, CELLS_AT_ONCE // cells)
        for first in range(times.first, last + 1, step):
            slices = np.arange(first, min(first + step, last + 1))
            self.budget -= cells * len(slices)
            if self.budget < 0 and (first > times.first or cells * len(slices) > 10_000):
                return
            t, *axes = np.ix_(slices, *map(np.arange, sizes))
            yield t, {**dict.fromkeys(parents, np.float64(0)), **dict(zip(finite, axes))}

    def rules(self, times: dict[str, Times]) -> None:
        pending = []
        for rule in self.network.rules.values():
            rule = replace(rule, cases=self._knowable(rule.cases, self._harmless(rule)))
            if not all(self._is_settled(case) for case in rule.cases):
                pending.append(rule)
        for _ in range(MOST_FAULTS_A_TABLE):
            if not pending:
                return
            network = replace(self.network, first=(), later=tuple(pending))
            compiled = compiled_rules(network)
            pending = list(
                filter(None, (self._rule(rule, compiled[rule.key], times[rule.key]) for rule in pending))
            )

    def _harmless(self, rule: Rule) -> Result:
        if self.network.variables[rule.children[0]].kind != "real":
            return Point(ZERO)
        size = len(rule.children)
        numbers = [*np.zeros(size), *np.eye(size).flat]
        return Family(
            "mvnormal" if size > 1 else "normal", tuple(Number(float(number)) for number in numbers)
        )

    def _is_settled(self, case: Case) -> bool:
        """Constants were checked where they stand, and so were the rows of a `dist` parameter."""
        result = case.result
        if isinstance(result, Row) and self.network.parameters[result.name].kind == "dist":
            axes = self.network.parameters[result.name].axes
            fits = (
                isinstance(i, Parent) and self.network.domain(i.variable) == a.domain
                for i, a in zip(result.indices, axes)
            )
            return case.guard is None and all(fits)
        return case.guard is None and all(
            isinstance(part, Number | Weights | Point | Family) for part in walk(result)
        )

    def _rule(self, rule: Rule, compiled: Any, times: Times) -> Rule | None:
        """Report the first fault, and give the rule without it if there may be more."""
        try:
            for t, values in self._grids(rule.parents, times, compiled.timed, compiled.size or 1):
                needed: Any = True
                for parent in rule.parents:
                    if times.fresh and parent.lag == "prev" and self.network.is_finite(parent.variable):
                        needed = needed & ((t > 0) | (values[parent] == 0))
                compiled.evaluate(self.params, t, *values.values(), needed=needed)
        except RuleFault as fault:
            context = context_of(fault, rule, self.network, self.params)
            return self._mended(rule, context, self._harmless(rule), "")
        return None

    def _mended(self, table: Any, context: Context, harmless: Result, what: str) -> Any:
        finite = {p: value for p, value in context.parents.items() if self.network.is_finite(p.variable)}
        if (found := explain(table, replace(context, parents=finite), what)) is None:
            return None
        row, diagnostic = found
        self._add(diagnostic)
        if row is None:
            return None
        cases = list(table.cases)
        cases[row] = replace(
            cases[row], result=harmless, guard=None if cases[row].result == harmless else cases[row].guard
        )
        return replace(table, cases=tuple(cases))

    def _amounts(self, reward: Reward, times: Times, what: str = "") -> None:
        table: Reward | None = replace(reward, cases=self._knowable(reward.cases, Point(ZERO)))
        for _ in range(MOST_FAULTS_A_TABLE):
            if table is None or not any(map(_may_fail, table.cases)):
                return
            faulty, table = table, None
            for t, values in self._grids(faulty.parents, times, self.network.reads_time(faulty)):
                if point := _first(~np.isfinite(self.vectorised.reward(faulty, t, values)), t, values):
                    table = self._mended(
                        faulty, Context(self.network, self.params, *point), Point(ZERO), what
                    )
                    break

    def decisions(self) -> None:
        horizon = self.network.horizon
        for reward in self.network.rewards:
            self._amounts(reward, reward_times(reward.timing, horizon))
        for conditions, timing in (
            (self.network.reveals, "transition"),
            (self.network.requirements, "slice"),
        ):
            for each in conditions:
                case = Case((None,) * len(each.parents), None, Point(each.condition), each.span)
                table = Reward("", "slice", each.parents, (case,), each.span)
                self._amounts(table, reward_times(timing, horizon), "this condition")
        self._action_sets()

    def _action_sets(self) -> None:
        network = self.network
        requirements = [each for each in network.requirements if not self._opaque(each.condition)]
        if not requirements:
            return
        parents = list(dict.fromkeys(parent for each in requirements for parent in each.parents))
        actions = [parent for parent in parents if network.variables[parent.variable].role == "action"]
        condition = chain(["and"] * (len(requirements) - 1), [each.condition for each in requirements])
        timed = network.reads_time(condition)
        for t, values in self._grids(parents, reward_times("slice", network.horizon), timed):
            allowed = np.broadcast_arrays(
                self.vectorised.expression(condition, t, values) != 0, t, *values.values()
            )[0]
            remains = allowed.any(axis=tuple(1 + parents.index(action) for action in actions), keepdims=True)
            if point := _first(~remains, t, {p: axis for p, axis in values.items() if p not in actions}):
                where = circumstances(network, point[1], point[0] if timed else None)
                lines = listed(dict.fromkeys(str(each.span.line) for each in requirements), " and ")
                title = f"no action set meets every `require`{f', where {where}' if where else ''}"
                self.report.add(
                    Code.NO_ACTION_SET,
                    requirements[-1].span,
                    title,
                    f"loosen the conditions (lines: {lines})",
                )
                return


def _may_fail(case: Case) -> bool:
    return case.guard is not None or any(
        isinstance(part, Lookup | Choose) or (isinstance(part, Call) and part.function not in TOTAL)
        for part in walk(case.result)
    )


def _first(faults: Any, t: np.ndarray, values: dict[Parent, Any]) -> tuple[int, dict[Parent, float]] | None:
    """The slice and the parents at the first of `faults`."""
    if not faults.any():
        return None
    faults, t, *axes = np.broadcast_arrays(faults, t, *values.values())
    cell = np.unravel_index(faults.argmax(), faults.shape)
    return int(t[cell]), {parent: float(axis[cell]) for parent, axis in zip(values, axes)}
