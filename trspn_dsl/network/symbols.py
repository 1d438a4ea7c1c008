"""What the checker knows so far: every declared name, and how much of each limit is spent."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..errors import Span
from ..syntax.codes import Code
from ..syntax.reporting import Fault, Reported, Reporter
from ..syntax.tree import Name
from ..syntax.vocabulary import BARE_WORDS, RESERVED
from ..syntax.wording import nearest
from .interpret import Context
from .ir import Domain, Formula, Network, Parameter, Source, Variable
from .values import Value


@dataclass(eq=False)
class Symbols:
    """`declared` gives each name's sort (constant, domain, variable or parameter) from the start; the other
    tables fill as declarations pass. `unread` holds the words of statements with syntax errors."""

    source: Source
    report: Reporter
    unread: set[str] = field(default_factory=set)
    labels: set[str] = field(default_factory=set)
    declared: dict[str, str] = field(default_factory=dict)
    constants: dict[str, Value] = field(default_factory=dict)
    domains: dict[str, Domain] = field(default_factory=dict)
    ranges: dict[range, Domain] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)
    arrays: dict[str, tuple[Domain, ...]] = field(default_factory=dict)
    parameters: dict[str, Parameter] = field(default_factory=dict)
    values: dict[str, np.ndarray] = field(default_factory=dict)
    formulas: dict[str, Formula] = field(default_factory=dict)
    formula_sizes: dict[str, tuple[int, int]] = field(default_factory=dict)
    horizon: int | None = None
    spent: Counter[str] = field(default_factory=Counter)

    @cached_property
    def draft(self) -> Network:
        """A network without rules that shares these tables, for evaluating expressions on the way."""
        return Network("draft", self.source, self.variables, (), (), self.parameters, self.formulas)

    @property
    def context(self) -> Context:
        return Context(self.draft, self.values)

    def add_parameter(self, parameter: Parameter) -> None:
        self.parameters[parameter.name] = parameter
        self.values[parameter.name] = parameter.value

    def array(self, name: str) -> Parameter | Formula | None:
        return self.parameters.get(name) or self.formulas.get(name)

    def spend(self, limit: str, account: str, amount: int, span: Span, cause: str) -> None:
        """Count `amount` more of what `account` names, before making it."""
        total = self.spent[account] + amount
        if total > getattr(self.report.limits, limit):
            title = f"{cause} brings the model to {huge(total)} {account}"
            raise self.report.refusal(span, title, self.report.limits.hint(limit))
        self.spent[account] = total

    def undeclared(self, name: Name, what: str, known: list[str], advice: str) -> Exception:
        if name.text in self.unread:
            return Reported()
        if name.text in RESERVED:
            return reserved(name)
        hint = nearest(name.text, known) or advice
        return Fault(Code.UNKNOWN_NAME, name.span, f"there is no {what} `{name.text}`", hint)

    def named(self, *sorts: str) -> list[str]:
        return [name for name, sort in self.declared.items() if sort in sorts]


def huge(count: int) -> str:
    return f"{count:,}" if count < 10**15 else f"about 10^{int((count.bit_length() - 1) * 0.30103)}"


def reserved(name: Name) -> Fault:
    hint = f'choose another name; as a label, write "{name.text}" in quotes'
    return Fault(Code.RESERVED, name.span, f"`{name.text}` is a reserved word", hint)


def check_new_name(name: Name) -> None:
    if name.text in RESERVED or name.text in BARE_WORDS:
        raise reserved(name)
