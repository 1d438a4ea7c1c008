"""Writing a model that came from a .pomdp or POMDPX file as a .dbn spec."""

import json
import re
import textwrap
from collections.abc import Iterator, Sequence

import numpy as np

from ..network.bound import Bound
from ..network.expressions import Lookup, Number, Point, Row
from ..network.ir import Case, Reward, Rule, Variable
from ..syntax import vocabulary
from .exporting import Patterns, compressed, distinct, origin

_TAKEN = {*vocabulary.RESERVED, *vocabulary.BARE_WORDS, *vocabulary.TYPES, *vocabulary.LAGS}
_TAKEN |= {*vocabulary.FUNCTIONS, *vocabulary.DISTRIBUTIONS}


def dbn_text(bound: Bound) -> str:
    """Every rule must read its numbers straight from arrays, as the readers of those formats make them."""
    return "\n".join(_Writer(bound).lines()) + "\n"


def _identifier(name: str) -> str:
    name = re.sub(r"\W", "_", name)
    if not name.isidentifier():
        name = "x_" + "".join(c for c in name if f"x{c}".isidentifier())
    return f"{name}_" if name in _TAKEN else name


def _number(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")


class _Writer:
    def __init__(self, bound: Bound) -> None:
        self.network, self.params = bound.network, bound.params
        names = [*self.network.variables, *dict.fromkeys(reward.name for reward in self.network.rewards)]
        spellings = distinct(map(_identifier, names))
        count = len(self.network.variables)
        self.names, self.parts = (
            dict(zip(names, spellings[:count])),
            dict(zip(names[count:], spellings[count:])),
        )
        taken = set(spellings)
        self.labels = {
            name: self._labels(variable, taken) for name, variable in self.network.variables.items()
        }

    def _labels(self, variable: Variable, taken: set[str]) -> Sequence[str]:
        domain = self.network.domain(variable.name)
        if domain.kind == "range":
            return domain.labels
        return [
            json.dumps(x, ensure_ascii=False) if x in taken else vocabulary.spelled(x) for x in domain.labels
        ]

    def lines(self) -> Iterator[str]:
        network = self.network
        yield f"# {origin(network.name)}"
        if network.horizon is not None:
            yield f"horizon {network.horizon}"
        yield f"discount {_number(network.discount)}\n"
        for variable in network.variables.values():
            yield self._declaration(variable)
        for name in network.variables:
            for rule in (network.rules.get(f"initial {name}"), network.rules.get(name)):
                if rule:
                    yield f"\n{'initial ' * rule.initial}{self.names[name]}{self._body(rule, name)}"
        for reward in network.rewards:
            timing = "transition " * (reward.timing == "transition")
            yield f"\n{timing}reward {self.parts[reward.name]}{self._body(reward, None)}"

    def _declaration(self, variable: Variable) -> str:
        name, labels = self.names[variable.name], self.labels[variable.name]
        members = "{" + ", ".join(labels) + "}"
        if self.network.domain(variable.name).kind == "range":
            members = f"{labels[0]}..{labels[-1]}"
        elif len(members) > 70:
            lines = textwrap.wrap(members[1:-1], 96, break_long_words=False, break_on_hyphens=False)
            members = "{\n" + textwrap.indent("\n".join(lines), "    ") + "\n}"
        column = f" from {json.dumps(variable.column, ensure_ascii=False)}" * (name != variable.column)
        return f"{variable.role} {name} : {members}{column}"

    def _body(self, node: Rule | Reward, child: str | None) -> str:
        rows = [row for case in node.cases for row in self._rows(node, case, child)]
        if not node.parents:
            result = rows[0][1]
            return f" {'~' if result[0] in '[{' or result == 'uniform' else '='} {result}"
        names = (
            self.names[p.variable] if p.lag == "now" else f"prev({self.names[p.variable]})"
            for p in node.parents
        )
        heads = [self._head(node, patterns) for patterns, _ in rows]
        width = max((len(head) for head in heads if len(head) <= 48), default=0)
        table = "".join(f"    {head:{width}} -> {result}\n" for head, (_, result) in zip(heads, rows))
        return f" | {', '.join(names)} {{\n{table}}}"

    def _head(self, node: Rule | Reward, patterns: Patterns) -> str:
        if not any(patterns):
            return "else"
        return ", ".join(
            " or ".join(self.labels[parent.variable][at] for at in pattern) if pattern else "_"
            for parent, pattern in zip(node.parents, patterns)
        )

    def _rows(self, node: Rule | Reward, case: Case, child: str | None) -> Iterator[tuple[Patterns, str]]:
        read = case.result.value if isinstance(case.result, Point) else case.result
        if isinstance(read, Number) and child:
            yield (), self.labels[child][int(read.value)]
            return
        assert isinstance(read, Row | Lookup)
        for patterns, value in compressed(self.params[read.name], len(read.indices)):
            found = dict(zip(read.indices, patterns))
            whole = tuple(tuple(own) if own else found.get(p) for p, own in zip(node.parents, case.patterns))
            yield whole, self._distribution(value, child) if child else _number(float(value))

    def _distribution(self, row: np.ndarray, child: str) -> str:
        possible, labels = np.flatnonzero(row).tolist(), self.labels[child]
        if len(possible) == 1:
            return labels[possible[0]]
        if (row == row[0]).all():
            return "uniform"
        if 2 * len(possible) > len(row):
            return f"[{', '.join(map(_number, row))}]"
        return "{" + ", ".join(f"{labels[at]}: {_number(row[at])}" for at in possible) + "}"
