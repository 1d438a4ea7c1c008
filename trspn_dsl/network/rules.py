"""Rule statements: whose rules they are, which arcs they may have, and the order within a slice."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..errors import Span
from ..syntax import tree
from ..syntax.codes import Code
from ..syntax.reporting import Fault, Reported
from ..syntax.tree import Node, RuleStatement
from ..syntax.wording import closest, listed
from .coverage import Times
from .expressions import Call, Parent, Result
from .graphs import ordered
from .ir import Rule, Variable
from .lowering import variable_of
from .results import result_of
from .scope import Scope
from .sizes import MOST_AXES
from .symbols import Symbols, huge
from .tables import Header, Tables, header_of
from .unknowns import Unknowns


class Rules:
    """`claims` holds the place of each (variable, initial) that has a rule, even one with faults."""

    def __init__(self, symbols: Symbols, tables: Tables) -> None:
        self.symbols, self.tables, self.report = symbols, tables, symbols.report
        self.claims: dict[tuple[str, bool], Span] = {}
        self.arcs: dict[tuple[str, bool], Header] = {}
        self.rules: dict[tuple[str, bool], Rule] = {}
        self.times: dict[str, Times] = {}
        self.excused: set[str | None] = set()

    def claim(self, statement: RuleStatement, scope: Scope) -> list[tuple[Variable, ...]]:
        """The children of each rule that the statement makes."""
        timing = statement.timing
        if timing and timing.text != "initial":
            hint = f"write `{timing.text} reward NAME`; a rule without a word before it is the transition"
            self.report.add(Code.MISPLACED, timing.span, f"`{timing.text}` goes only before `reward`", hint)
        children = []
        for node in statement.targets:
            with self.report.attempt():
                children.append(self._claim(node, _is_initial(statement), scope))
        if not statement.joint:
            return [(child,) for child in children]
        if len(children) < len(statement.targets):
            raise Reported
        if len(children) < 2 or any(child.kind != "real" for child in children):
            hint = "without the brackets, each variable gets the same rule on its own"
            raise Fault(
                Code.BAD_TARGET, statement.span, "a joint rule is for two or more real variables", hint
            )
        return [tuple(children)]

    def _claim(self, node: Node, initial: bool, scope: Scope) -> Variable:
        if isinstance(node, tree.Applied):
            hint = "a rule generates the current slice; write the variable's bare name"
            raise Fault(Code.BAD_TARGET, node.span, "only a variable can have a rule", hint)
        try:
            child = self.symbols.variables[variable_of(node, scope)]
        except Fault:
            # The variable that was meant should not be reported for lacking a rule as well.
            word = next(part.text for part in tree.descend(node) if isinstance(part, tree.Name))
            self.excused.add(
                word if word in self.symbols.declared else closest(word, self.symbols.named("variable"))
            )
            raise
        if child.role == "input":
            hint = "an input is given from outside; declare it `observed` to model it"
            raise Fault(Code.BAD_TARGET, node.span, f"the input `{child.name}` cannot have a rule", hint)
        if earlier := self.claims.get((child.name, initial)):
            title = (
                f"`{child.name}` has {'an initial' if initial else 'a'} rule already, on line {earlier.line}"
            )
            raise Fault(
                Code.SECOND_RULE, node.span, title, "a variable has one rule, and at most one `initial` rule"
            )
        self.claims[child.name, initial] = node.span
        return child

    def add(self, statement: RuleStatement, children: tuple[Variable, ...], outer: Scope) -> None:
        initial, names = _is_initial(statement), tuple(child.name for child in children)
        place = tree.between(statement.span, (statement.parents or statement.targets)[-1].span)
        try:
            header = header_of(statement.parents, place, outer)
        except Reported:
            self._check_results_alone(statement, children, outer)
            raise
        rule = Rule(names, header.parents, (), statement.span, initial)
        admitted = self._check_arcs(header, children[0], initial)
        self.arcs.update({(name, initial): admitted for name in names})
        finite = self.symbols.draft.finite_parents(rule)
        self._check_size(finite, children[0], place)
        scope = header.scope(outer)

        def finish(node: Node, title: str, reach: np.ndarray | None) -> Result:
            unknowns = Unknowns(
                self.symbols, rule.key, True, finite, np.asarray(True if reach is None else reach), title
            )
            result = result_of(node, statement.body.sign, children, replace(scope, unknowns=unknowns))
            unknowns.check_identified(result)
            return result

        times = self._times(children, initial)
        cases = self.tables.cases(statement.body, header, times, f"the rule of `{rule.key}`", scope, finish)
        rule = replace(rule, cases=cases)
        self.rules.update({(name, initial): rule for name in names})
        self.times[rule.key] = times
        if times.fresh:
            self._check_start(rule, admitted)

    def _check_results_alone(
        self, statement: RuleStatement, children: Sequence[Variable], outer: Scope
    ) -> None:
        """A header at fault hides which rows are reached, but their results can still be checked."""
        unknowns = Unknowns(self.symbols, children[0].name)
        scope = replace(outer, admit=lambda parent, span: None, unknowns=unknowns, sheltered=True)
        for row in statement.body.rows if not outer.counters else ():
            if not isinstance(row.result, tree.Conditional):
                with self.report.attempt():
                    result_of(row.result, statement.body.sign, children, scope)

    def _times(self, children: Sequence[Variable], initial: bool) -> Times:
        if initial:
            return Times(0, 0, 0)
        first = int(all((child.name, True) in self.claims for child in children))
        horizon = self.symbols.horizon
        last = 1 if horizon is None else horizon - (children[0].role == "action")
        return Times(first, max(first, last), fresh=not first)

    def _check_arcs(self, header: Header, child: Variable, initial: bool) -> Header:
        """The header without the arcs that are reported here."""
        kept = []
        for parent, span in zip(header.listed, header.spans):
            role = self.symbols.variables[parent.variable].role
            if initial and parent.lag != "now":
                title = f"an `initial` rule cannot read `{parent}`"
                self.report.add(Code.BAD_PARENT, span, title, "nothing comes before slice 0")
            elif role == "action" and parent.lag == "now" and child.role != "action":
                title = f"the action `{parent}` cannot be a parent of `{child.name}` in its own slice"
                self.report.add(
                    Code.BAD_PARENT, span, title, f"actions come last in a slice; write prev({parent})"
                )
            else:
                kept.append((parent, span))
        return Header(tuple(parent for parent, _ in kept), tuple(span for _, span in kept), header.span)

    def _check_size(self, finite: Sequence[Parent], child: Variable, span: Span) -> None:
        cells = self.symbols.draft.joint_states(p.variable for p in finite) * len(child.domain or "1")
        title = (
            f"the table of `{child.name}` given {listed(map(str, finite), most=50)} has {huge(cells)} cells"
        )
        self.report.require("table_cells", cells, span, title)
        if len(finite) > MOST_AXES:
            title = f"`{child.name}` has {len(finite)} finite parents"
            raise Fault(
                Code.LIMIT, span, title, f"the most is {MOST_AXES}; sum some of them up in a variable between"
            )

    def _check_start(self, rule: Rule, header: Header) -> None:
        """A rule that also serves slice 0 may look back only where that slice has an answer."""
        read = list(self.symbols.draft.reads(rule)) if any(p.lag == "prev" for p in header.listed) else []
        tested = {part.arguments[0] for part in read if isinstance(part, Call) and part.function == "missing"}
        for parent, span in zip(header.listed, header.spans):
            variable = self.symbols.variables[parent.variable]
            false_at_first = variable.role == "action" and variable.domain and variable.domain.kind == "bool"
            lacking = self._lacking_initial(rule)
            if parent.lag == "prev" and not false_at_first and parent not in tested and lacking:
                hint = f"add a rule for slice 0, as in `initial {lacking[0]} ~ ...`"
                hint += f", or a row `if missing({parent}) -> ...`" * (variable.domain is None)
                self.report.add(
                    Code.NO_INITIAL, span, f"`{lacking[0]}` reads `{parent}`, but has no `initial` rule", hint
                )
                return

    def _unread(self, name: str) -> bool:
        word = name.partition("[")[0]
        return word in self.symbols.unread or word in self.excused

    def check_complete(self) -> None:
        for name, variable in self.symbols.variables.items():
            first, later = self.claims.get((name, True)), self.claims.get((name, False))
            if self._unread(name):
                continue
            if first and not later:
                hint = f"add one for the later slices, such as `{name} | prev({name}) = prev({name})`"
                self.report.add(Code.NO_RULE, first, f"`{name}` has only an `initial` rule", hint)
            elif not later and variable.role in ("hidden", "observed"):
                example = {"finite": "?", "real": "normal(?, ?)", "count": "poisson(?)"}[variable.kind]
                hint = f"add one, such as `{name} ~ {example}`, or declare it an `input`"
                self.report.add(Code.NO_RULE, variable.span, f"`{name}` has no rule", hint)
            elif (
                first and (rule := self.rules.get((name, False))) and (others := self._lacking_initial(rule))
            ):
                title = f"`{name}` has an `initial` rule, but `{others[0]}`, which is joint with it, has none"
                self.report.add(Code.NO_INITIAL, first, title, "give all of them one, or none")

    def _lacking_initial(self, rule: Rule) -> list[str]:
        return [name for name in rule.children if (name, True) not in self.claims and not self._unread(name)]

    def in_order(self, initial: bool) -> tuple[Rule, ...]:
        """The rules of slice 0, or of the later slices: parents first, and actions last."""
        variables = self.symbols.variables
        keys = {name: (name, initial and (name, True) in self.claims) for name in variables}
        headers = {name: self.arcs[key] for name, key in keys.items() if key in self.arcs}
        order, cycles = ordered(
            {name: [p.variable for p in h.listed if p.lag == "now"] for name, h in headers.items()}
        )
        for cycle in cycles:
            if initial and not any(keys[name][1] for name in cycle):
                continue
            header = headers[cycle[1]]
            title = f"these arcs form a cycle{' in slice 0' * initial}: {' -> '.join(cycle)}"
            hint = f"one of them must come from the slice before, as prev({cycle[0]})"
            self.report.add(Code.CYCLE, header.spans[header.listed.index(Parent(cycle[0]))], title, hint)
        order.sort(key=lambda name: variables[name].role == "action")
        return tuple(dict.fromkeys(self.rules[keys[name]] for name in order if keys[name] in self.rules))


def _is_initial(statement: RuleStatement) -> bool:
    return statement.timing is not None and statement.timing.text == "initial"
