"""Typed values, and their conversion to the IR's plain numbers and positions."""

from dataclasses import dataclass

from ..errors import Span
from ..syntax.codes import Code
from ..syntax.reporting import Fault
from ..syntax.vocabulary import spelled
from ..syntax.wording import listed, nearest
from .expressions import Call, Choose, Expr, Number
from .ir import BOOL, Domain

ZERO, ONE = Number(0.0), Number(1.0)
# The position of a value that its domain does not have. It is a fault only where it is reached.
NOWHERE = Number(-1.0)


@dataclass(frozen=True)
class Value:
    """A number; with a `domain`, a position in it; or a `label` whose place has not yet named a domain."""

    expr: Expr
    domain: Domain | None = None
    label: str | None = None

    @property
    def is_label(self) -> bool:
        return self.label is not None or (self.domain is not None and self.domain.kind == "labels")

    @property
    def constant(self) -> bool | int | float | str | None:
        """The value as Python shows it, if it is known when compiling."""
        if self.label is not None or not isinstance(self.expr, Number):
            return self.label
        number = self.expr.value
        if self.domain is not None:
            return self.domain.values[int(number)] if 0 <= number < len(self.domain) else None
        return int(number) if number.is_integer() and abs(number) <= 2**53 else number


def described(domain: Domain) -> str:
    if domain.kind == "labels":
        members = f"{{{listed(map(spelled, domain.labels))}}}"
    else:
        members = "bool" if domain.kind == "bool" else f"{domain.labels[0]}..{domain.labels[-1]}"
    return f"{domain.name} = {members}" if domain.name else members


def shifted(expr: Expr, by: int) -> Expr:
    if isinstance(expr, Number):
        return Number(expr.value + by)
    return Call("+" if by > 0 else "-", (expr, Number(float(abs(by))))) if by else expr


def not_a_member(label: str, domain: Domain, span: Span) -> Fault:
    hint = nearest(label, domain.labels) if domain.kind != "range" else ""
    title = f"`{label}` is not in {described(domain)}"
    return Fault(Code.NOT_A_MEMBER, span, title, hint or f"write {listed(domain.labels, ' or ')}")


def as_number(value: Value, span: Span) -> Expr:
    if value.is_label:
        what, hint = f"the label `{value.label}`", "write a plain number, such as 0.5"
        if value.domain:
            what = f"a label of {described(value.domain)}"
            hint = "compare it with a label, or index a parameter with it, as in cost[stage]"
        raise Fault(Code.WRONG_TYPE, span, f"a number is needed here, but this is {what}", hint)
    return shifted(value.expr, value.domain.start if value.domain else 0)


def as_member(value: Value, domain: Domain, span: Span, sheltered: bool = False) -> Expr:
    """The position of `value` in `domain`. A `sheltered` number is in a branch that may never be taken."""
    if value.domain == domain:
        return value.expr
    if value.is_label:
        return _relabelled(value, domain, span)
    if domain.kind == "labels":
        title = f"a label of {described(domain)} is needed here, but this is a number"
        raise Fault(Code.WRONG_TYPE, span, title, f"write a label, such as {spelled(domain.labels[0])}")
    position = shifted(value.expr, (value.domain.start if value.domain else 0) - domain.start)
    if sheltered or not isinstance(position, Number):
        return position
    if not (position.value.is_integer() and 0 <= position.value < len(domain)):
        raise not_a_member(repr(position.value + domain.start).removesuffix(".0"), domain, span)
    return position


def _relabelled(value: Value, domain: Domain, span: Span) -> Expr:
    """Labels of different domains are the same where their text is."""
    if (label := value.constant) is not None:
        if (position := domain.position(label)) is None:
            raise not_a_member(str(label), domain, span)
        return Number(float(position))
    assert value.domain is not None
    positions = [domain.position(label) for label in value.domain.labels]
    if all(position is None for position in positions):
        title = (
            f"a member of {described(domain)} is needed here, but this is one of {described(value.domain)}"
        )
        raise Fault(Code.WRONG_TYPE, span, title, "the two share no label; a table can map one to the other")
    return Choose(value.expr, tuple(NOWHERE if p is None else Number(float(p)) for p in positions))


def as_truth(value: Value, span: Span) -> Expr:
    """A number counts as a truth only if it is 0 or 1."""
    if value.domain == BOOL:
        return value.expr
    binary = value.domain is None or value.domain.labels in (("0", "1"), ("0",), ("1",))
    if value.is_label or not binary or value.constant not in (None, 0, 1):
        title = "a condition is needed here, but this is neither true nor false"
        raise Fault(Code.WRONG_TYPE, span, title, "compare it with something, as in `x > 0` or `x == mild`")
    number = as_number(value, span)
    return number if value.domain or isinstance(number, Number) else Choose(number, (ZERO, ONE))
