"""What a name means at one place in a spec, and what may be read there."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ..errors import Span
from ..syntax.codes import Code
from ..syntax.reporting import Fault, Reported
from ..syntax.tree import Name
from ..syntax.wording import counted
from .expressions import Lookup, Number, Parent, Time
from .ir import BOOL, Domain
from .symbols import Symbols
from .values import ONE, ZERO, Value, described, not_a_member

if TYPE_CHECKING:
    from .unknowns import Unknowns


@dataclass(frozen=True)
class Scope:
    """A `constant` place reads neither parameters nor `t`. `admit` raises for a parent that may not be read,
    and is None where no variable may be. `header` names the variables whose bare name can mean a parent.
    `sheltered` is set inside a branch that may never be taken, where a constant's fault is not yet an error.
    """

    symbols: Symbols
    counters: Mapping[str, Value] = field(default_factory=dict)
    constant: bool = False
    admit: Callable[[Parent, Span], None] | None = None
    header: frozenset[str] = frozenset()
    unknowns: "Unknowns | None" = None
    sheltered: bool = False

    def for_constants(self) -> "Scope":
        return self if self.constant else Scope(self.symbols, self.counters, constant=True)

    def shelter(self) -> "Scope":
        return self if self.sheltered else replace(self, sheltered=True)

    def without_unknowns(self) -> "Scope":
        return replace(self, unknowns=None) if self.unknowns else self

    def blame(self, span: Span) -> Span | None:
        return None if self.sheltered else span

    def sort_of(self, text: str) -> str | None:
        return "constant" if text in self.counters else self.symbols.declared.get(text)

    def can_read(self, text: str) -> bool:
        sort = self.sort_of(text)
        return sort == "constant" or (sort == "parameter" and not self.constant) or text in self.header

    def refuse_variables(self, span: Span) -> None:
        self.refuse_if_constant(span, "a variable")
        if self.admit is None:
            hint = "only rules, rewards, `observe` and `require` read variables"
            raise Fault(Code.NOT_CONSTANT, span, "a parameter cannot depend on a variable", hint)

    def read(self, parent: Parent, span: Span) -> Value:
        assert self.admit is not None
        self.admit(parent, span)
        return Value(parent, self.symbols.variables[parent.variable].domain)

    def resolve(self, name: Name, expected: Domain | None) -> Value:
        """The meaning of a bare word, in a place that expects a member of `expected`, if of anything."""
        text, symbols = name.text, self.symbols
        if text in ("true", "false"):
            return Value(ONE if text == "true" else ZERO, BOOL)
        if text == "t":
            self.refuse_if_constant(name.span, "`t`")
            return Value(Time())
        sort = self.sort_of(text)
        if expected and (position := expected.position(text)) is not None:
            if self.can_read(text):
                title = f"`{text}` could be the {sort} or the label of {described(expected)}"
                raise Fault(
                    Code.AMBIGUOUS, name.span, title, f'write "{text}" for the label, or rename the {sort}'
                )
            return Value(Number(float(position)), expected)
        if sort == "constant":
            return self._constant(text)
        if sort == "parameter":
            return self._scalar(name)
        if text in symbols.labels and (text not in self.header) and (expected or self.constant or not sort):
            return Value(ZERO, label=text)
        if sort == "variable":
            self.refuse_variables(name.span)
            return self.read(Parent(self.variable(name)), name.span)
        raise self._meaningless(name, expected)

    def variable(self, name: Name) -> str:
        """The variable that a bare name stands for."""
        if axes := self.symbols.arrays.get(name.text):
            member = f"{name.text}[{','.join(axis.labels[0] for axis in axes)}]"
            raise Fault(
                Code.WRONG_COUNT, name.span, f"`{name.text}` is an array", f"name one member, as in {member}"
            )
        if name.text not in self.symbols.variables:
            raise self.no_variable(name)
        return name.text

    def no_variable(self, name: Name) -> Exception:
        sort = "time" if name.text == "t" else self.sort_of(name.text)
        if sort == "variable":
            return Reported()
        if sort:
            hint = "a body may read parameters, constants and `t` without listing them"
            title = f"`{name.text}` is {'the' if sort == 'time' else 'a'} {sort}, not a variable"
            return Fault(Code.WRONG_TYPE, name.span, title, hint)
        advice = f"declare it, as in `observed {name.text} : bool`"
        return self.symbols.undeclared(name, "variable", self.symbols.named("variable"), advice)

    def refuse_if_constant(self, span: Span, what: str) -> None:
        if self.constant:
            hint = "only numbers, labels, loop counters and names declared with `const` can stand here"
            raise Fault(Code.NOT_CONSTANT, span, f"{what} is not known when compiling", hint)

    def _constant(self, text: str) -> Value:
        value = self.counters.get(text) or self.symbols.constants.get(text)
        if value is None:
            raise Reported
        return value

    def _scalar(self, name: Name) -> Value:
        self.refuse_if_constant(name.span, f"the parameter `{name.text}`")
        if (array := self.symbols.array(name.text)) is None:
            raise Reported
        if array.axes:
            title = f"`{name.text}` needs {counted(len(array.axes), 'index', 'indices')} to give one number"
            hint = f"write {name.text}[{', '.join(axis.title for axis in array.axes)}] with a member for each axis"
            raise Fault(Code.WRONG_COUNT, name.span, title, hint)
        return Value(Lookup(name.text))

    def _meaningless(self, name: Name, expected: Domain | None) -> Exception:
        text = name.text
        if self.sort_of(text) == "domain":
            return Fault(
                Code.WRONG_TYPE, name.span, f"`{text}` is a domain, not a value", "name one of its members"
            )
        if text == "rest":
            hint = "`rest` is a whole probability in a list or map, as in {dead: 0.1, alive: rest}"
            return Fault(Code.MISPLACED, name.span, "`rest` cannot be computed with", hint)
        if text == "uniform":
            return Fault(
                Code.WRONG_TYPE, name.span, "`uniform` is a distribution, not a value", "write it after `~`"
            )
        known = [*self.counters, *self.symbols.named("constant", "parameter", "variable"), "true", "false"]
        if expected and expected.kind == "labels":
            advice = not_a_member(text, expected, name.span).hint
            return self.symbols.undeclared(name, "label or name", [*expected.labels, *known], advice)
        advice = "declare it with `const` or `param`, or as a variable"
        return self.symbols.undeclared(name, "name", [*known, "rest", "uniform"], advice)
