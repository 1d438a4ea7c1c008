"""Rules as numpy functions. The checker, the learner and both targets run this same source."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from ..runtime import rules as runtime
from .exprcode import CLASSES, Emitter
from .expressions import Expr, Parent, Point
from .ir import Case, Domain, Formula, Network, Reward, Rule
from .pysource import Namer, file_name, quote

IMPORTED = {
    "arithmetic": "certain choose compare logit of_kind pick rest sigmoid softmax vector weighted",
    "composites": "Mixture MvNormal",
    "families": " ".join(["Exactly binomial", *(name for name in CLASSES.values() if name != "MvNormal")]),
    "rules": "Arc Case Rule Variable amounts",
}
RESERVED = ("np", "p", "t", *" ".join(IMPORTED.values()).split())


class RuleWriter:
    """Writes the functions of one network. Each takes (p, t, *parents), with the parents in header order."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.namer = Namer(RESERVED)
        self.formulas = {name: self.namer.fresh(f"param {name}") for name in network.formulas}

    @cached_property
    def functions(self) -> dict[str, str]:
        """The name of each rule's function, by the rule's key."""
        return {key: self.namer.fresh(f"rule {key}") for key in self.network.rules}

    def _open(self, name: str, parents: Sequence[Parent]) -> tuple[str, Emitter]:
        namer = Namer([*RESERVED, *self.formulas.values()])
        local = {parent: namer.fresh(str(parent)) for parent in parents}
        return f"def {name}({', '.join(['p', 't', *local.values()])}):", Emitter(
            self.network, local, self.formulas
        )

    def expression(self, name: str, parents: Sequence[Parent], expression: Expr) -> str:
        """A function that gives a number; NaN where it is undefined."""
        head, emitter = self._open(name, parents)
        return f"{head}\n    return np.asarray({emitter.code(expression).text}, float)\n"

    def cases(self, name: str, rule: Rule | Reward) -> str:
        """A function that gives a rule's cases, or a reward's amount; NaN where that is undefined."""
        head, emitter = self._open(name, rule.parents)
        domain = self.network.variables[rule.children[0]].domain if isinstance(rule, Rule) else None
        lines = [quote(self.network, rule.span), head, "    return ["]
        for case in rule.cases:
            if case.span.line != rule.span.line:
                lines.append(f"        {quote(self.network, case.span)}")
            lines.append(f"        {self._case(emitter, rule, case, domain)},")
        lines.append("    ]")
        if isinstance(rule, Reward):
            lines[2], lines[-1] = "    return amounts([", "    ])"
        return "\n".join(lines) + "\n"

    def _case(self, emitter: Emitter, rule: Rule | Reward, case: Case, domain: Domain | None) -> str:
        tests = [
            f"{name} == {min(pattern)}" if len(pattern) == 1 else f"np.isin({name}, {sorted(pattern)})"
            for name, pattern in zip(emitter.parents.values(), case.patterns)
            if pattern is not None
        ]
        matches = " & ".join(f"({test})" for test in tests) if len(tests) > 1 else (*tests, "True")[0]
        if isinstance(rule, Reward):
            assert isinstance(case.result, Point)
            result = emitter.number(case.result.value)
        else:
            result = emitter.result(case.result, domain)
        guard = "" if case.guard is None else f", guard={emitter.code(case.guard).text}"
        return f"Case({case.span.line}, {matches}, {result}{guard})"

    def _formula(self, formula: Formula) -> str:
        emitter = Emitter(self.network, {}, self.formulas)
        sizes = [len(axis.domain) for axis in formula.axes]
        indices = "".join(f", i{axis}" for axis in range(len(sizes)))
        value = emitter.numbers(formula.cells)
        if sizes:
            value = f"choose(pick(np.arange({len(formula.cells)}).reshape({sizes}){indices}), {value})"
        value = (
            f"np.asarray({value}, float)" if formula.kind == "real" else f"of_kind({formula.kind!r}, {value})"
        )
        head = f"def {self.formulas[formula.name]}(p, t{indices}):"
        return f"{quote(self.network, formula.span)}\n{head}\n    return {value}\n"

    def _entry(self, rule: Rule) -> str:
        arcs = "".join(f"{arc_source(parent)}, " for parent in rule.parents)
        timed = ", timed=True" if self.network.reads_time(rule) else ""
        return (
            f"    Rule({rule.key!r}, {self.functions[rule.key]}, VARIABLES, {rule.children!r}, "
            f"({arcs.rstrip()}), SPEC{timed}),"
        )

    def module(self) -> str:
        """Source that defines VARIABLES, the derived parameters, and RULES by their keys."""
        network = self.network
        imports = [
            f"from trspn_dsl.runtime.{m} import {', '.join(names.split())}" for m, names in IMPORTED.items()
        ]
        variables = [
            f"    {name!r}: Variable({v.role!r}, {v.kind!r}{f', {v.domain.labels!r}' if v.domain else ''}),"
            for name, v in network.variables.items()
        ]
        entries = [self._entry(rule) for rule in network.rules.values()]
        blocks = [
            "\n".join(["import numpy as np", *imports, "", f"SPEC = {file_name(network)!r}", ""]),
            "\n".join(["VARIABLES = {", *variables, "}", ""]),
            *map(self._formula, network.formulas.values()),
            *(self.cases(self.functions[key], rule) for key, rule in network.rules.items()),
            "\n".join(["RULES = {rule.key: rule for rule in [", *entries, "]}", ""]),
        ]
        return "\n\n".join(blocks)


def arc_source(parent: Parent) -> str:
    arguments: list[Any] = [str(parent), parent.variable, parent.lag, float(parent.half_life)]
    count = {"now": 2, "recent": 4}.get(parent.lag, 3)
    return f"Arc({', '.join(map(repr, arguments[:count]))})"


def runtime_variables(network: Network) -> dict[str, runtime.Variable]:
    return {
        name: runtime.Variable(
            variable.role, variable.kind, variable.domain.labels if variable.domain else ()
        )
        for name, variable in network.variables.items()
    }


def rules_source(network: Network) -> str:
    return RuleWriter(network).module()


_COMPILED: WeakKeyDictionary[Network, dict[str, runtime.Rule]] = WeakKeyDictionary()


def compiled_rules(network: Network) -> dict[str, runtime.Rule]:
    if network not in _COMPILED:
        namespace: dict[str, Any] = {}
        exec(compile(rules_source(network), f"<rules of {network.name}>", "exec"), namespace)
        _COMPILED[network] = namespace["RULES"]
    return _COMPILED[network]
