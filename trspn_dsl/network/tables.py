"""The body of a rule or reward: its header, its patterns and guards, and its rows as cases."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..errors import Span
from ..syntax import tree
from ..syntax.codes import Code
from ..syntax.reporting import Fault, Reported
from ..syntax.tree import Body, Node, TableRow
from ..syntax.unparsing import spelled
from ..syntax.wording import counted
from .coverage import Coverage, Gap, Patterns, Times
from .expressions import Expr, Number, Parent, Result
from .faults import circumstances
from .folding import call
from .ir import Case
from .lowering import constant_member, parent_of, taken, truth
from .results import is_distribution
from .scope import Scope
from .sizes import measure
from .symbols import Symbols
from .unknowns import unknowns_in
from .vectorised import Vectorised


@dataclass(frozen=True)
class Header:
    """`listed` is as written. In a loop two entries may turn out to be one parent, which `parents` has once."""

    listed: tuple[Parent, ...]
    spans: tuple[Span, ...]
    span: Span

    @property
    def parents(self) -> tuple[Parent, ...]:
        return tuple(dict.fromkeys(self.listed))

    def admit(self, parent: Parent, span: Span) -> None:
        if parent not in self.listed:
            others = [str(other) for other in self.listed if other.variable == parent.variable]
            hint = (
                f"the header has {others[0]}; read that, or add {parent}"
                if others
                else f"add {parent} after `|`"
            )
            raise Fault(Code.NOT_A_PARENT, span, f"`{parent}` is read, but the header does not list it", hint)

    def scope(self, outer: Scope) -> Scope:
        names = frozenset(parent.variable for parent in self.listed if parent.lag == "now")
        return replace(outer, admit=self.admit, header=names)


def header_of(nodes: Sequence[Node], span: Span, scope: Scope) -> Header:
    listed = scope.symbols.report.each(lambda node: parent_of(node, scope), nodes)
    seen: dict[Parent, Node] = {}
    for parent, node in zip(listed, nodes):
        if seen.setdefault(parent, node) is not node and seen[parent] == node:
            scope.symbols.report.add(Code.DUPLICATE, node.span, f"`{parent}` is listed twice", "remove one")
    return Header(tuple(listed), tuple(node.span for node in nodes), span)


@dataclass(frozen=True)
class Branch:
    """A row, or one side of a row whose result is `a if c else b` between distributions."""

    patterns: Patterns
    guard: Expr | None
    result: Node
    row: TableRow
    title: str
    unknowns: bool


# Lowers a result, given its title and the finite parents' positions that reach it.
Finisher = Callable[[Node, str, np.ndarray | None], Result]


@dataclass
class Tables:
    """`alive` says of each row whether any turn of its loop, and any variable of its rule, can reach it."""

    symbols: Symbols
    alive: dict[Span, bool] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.vectorised = Vectorised(self.symbols.draft, self.symbols.values)

    def cases(
        self, body: Body, header: Header, times: Times, what: str, scope: Scope, finish: Finisher
    ) -> tuple[Case, ...]:
        report = self.symbols.report
        branches, whole, configured = self._branches(body, header, scope)
        rows = [(branch.patterns, branch.guard) for branch in branches]
        coverage = Coverage(header.parents, rows, times, self.symbols, self.vectorised, header.span)
        several = sum(branch.unknowns for branch in branches) > 1
        cases, failed = [], not whole
        for branch in branches:
            reached, reach = coverage.lay(branch.patterns, branch.guard, branch.unknowns)
            span = branch.row.span
            self.alive[span] = self.alive.get(span, False) or reached or configured
            # Constants may rule out a row that would be wrong, as p[i - 1] is in the first turn of a loop.
            if reached or not (configured or scope.counters or branch.unknowns):
                made = None
                with report.attempt():
                    made = finish(branch.result, branch.title if several else "", reach)
                failed |= made is None
                if made is not None and reached:
                    cases.append(Case(branch.patterns, branch.guard, made, span))
        if whole:
            gap = coverage.gap()
            if (
                gap is None
                and coverage.open.any()
                and not all(self.symbols.draft.is_finite(p.variable) for p in header.parents)
            ):
                coverage = Coverage(
                    header.parents, rows, times, self.symbols, self.vectorised, header.span, True
                )
                for patterns, guard in rows:
                    coverage.lay(patterns, guard, False)
                gap = coverage.gap()
            failed |= gap is not None and self._report_gap(gap, header, times, what)
        if failed:
            raise Reported
        if not cases:
            raise Fault(
                Code.GAP, header.span, f"no row of {what} can match", "end the table with `else -> ...`"
            )
        parts = [part for case in cases for part in (case.guard, case.result) if part is not None]
        measure(parts, self.symbols, header.span, what)
        return tuple(cases)

    def _report_gap(self, gap: Gap, header: Header, times: Times, what: str) -> bool:
        """Says whether the gap is an error."""
        where = circumstances(self.symbols.draft, gap.parents, gap.t)
        title = f"{what} has no row{f' for {where}' if where else 's'}"
        title += f", nor for {counted(gap.count - 1, 'other combination')}" * (gap.count > 1)
        if gap.t is None or gap.t <= times.last:
            self.symbols.report.add(
                Code.GAP, header.span, title, "add a row for it, or end the table with `else -> ...`"
            )
            return True
        if self.symbols.horizon is None:
            hint = "a record that reaches this slice will be refused; end the table with `else -> ...`"
            self.symbols.report.add(Code.LATE_GAP, header.span, title, hint)
        return False

    def _branches(self, body: Body, header: Header, scope: Scope) -> tuple[list[Branch], bool, bool]:
        """Also whether every row could be read, and whether constants decide a guard."""
        branches: list[Branch] = []
        whole, configured = True, False
        for count, row in enumerate(body.rows, 1):
            read = False
            with self.symbols.report.attempt():
                patterns = _patterns(row, header, scope)
                guard = truth(row.guard, scope.shelter()) if row.guard else None
                read = True
                if isinstance(guard, Number):
                    configured = self.alive[row.span] = True
                    if not guard.value:
                        continue
                    guard = None
                read = False
                sides = _sides(row.result, guard, scope)
                for side, (condition, result) in enumerate(sides, 1):
                    # Saved values stand under the title, which so holds whatever the parents' labels do not say.
                    title = f"row {count}" * (len(body.rows) > 1) + (
                        f" if {spelled(row.guard)}" if row.guard else ""
                    )
                    title += f" branch {side} of {_conditions(row.result)}" if len(sides) > 1 else ""
                    branches.append(
                        Branch(patterns, condition, result, row, title.strip(), unknowns_in(result) > 0)
                    )
                read = True
            whole &= read
            if read and row.guard and guard is None and not any(patterns):
                self.alive.update({later.span: True for later in body.rows[count:]})
                break
        return branches, whole, configured

    def warn_of_dead_rows(self) -> None:
        for span, alive in self.alive.items():
            if not alive:
                hint = "the first row that matches wins; move this one up, or remove it"
                self.symbols.report.add(Code.DEAD_ROW, span, "this row can never match", hint)


def _conditions(result: Node) -> str:
    return ", ".join(
        spelled(part.condition) for part in tree.descend(result) if isinstance(part, tree.Conditional)
    )


def _sides(node: Node, guard: Expr | None, scope: Scope) -> list[tuple[Expr | None, Node]]:
    node = taken(node, scope)
    if not (isinstance(node, tree.Conditional) and is_distribution(node, scope)):
        return [(guard, node)]
    condition = truth(node.condition, scope.shelter())
    first = condition if guard is None else call("and", guard, condition)
    return _sides(node.then, first, scope) + _sides(node.otherwise, guard, scope)


def _patterns(row: TableRow, header: Header, scope: Scope) -> Patterns:
    found: dict[Parent, frozenset[int] | None] = dict.fromkeys(header.listed)
    if not row.patterns:
        return tuple(found.values())
    if len(row.patterns) != len(header.listed):
        title = f"this row has {counted(len(row.patterns), 'pattern')} for {counted(len(header.listed), 'parent')}"
        hint = f"give one for each of {', '.join(map(str, header.listed))}; `_` matches anything"
        span = tree.between(row.patterns[0].span, row.patterns[-1].span)
        raise Fault(
            Code.WRONG_COUNT, span, title, hint if header.listed else "start the row with `if` or `else`"
        )
    pairs = list(zip(row.patterns, header.listed))
    for (_, parent), chosen in zip(
        pairs, scope.symbols.report.each(lambda pair: _pattern(*pair, scope), pairs)
    ):
        if chosen is not None:
            earlier = found[parent]
            found[parent] = chosen if earlier is None else chosen & earlier
    return tuple(found.values())


def _pattern(pattern: tree.Pattern, parent: Parent, scope: Scope) -> frozenset[int] | None:
    if not pattern.alternatives:
        return None
    if (domain := scope.symbols.variables[parent.variable].domain) is None:
        hint = f"write `_`, and test it in a guard, as in `_ if {parent} > 0 -> ...`"
        raise Fault(
            Code.BAD_PATTERN, pattern.span, f"`{parent}` is not finite, so no pattern but `_` fits it", hint
        )

    def members(node: Node) -> Iterable[int]:
        if isinstance(node, tree.Chain) and node.operators[0] == "or":
            return [position for operand in node.operands for position in members(operand)]
        ends = (node.low, node.high) if isinstance(node, tree.Range) else (node,)
        positions = [constant_member(end, domain, scope) for end in ends]
        return range(positions[0], positions[-1] + 1)

    return frozenset().union(*scope.symbols.report.each(members, pattern.alternatives))
