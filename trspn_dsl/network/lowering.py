"""Expressions of the syntax tree to the IR's, with their types checked."""

import math
from dataclasses import replace

from ..syntax import tree
from ..syntax.codes import Code
from ..syntax.reporting import Fault, Reported
from ..syntax.tree import Applied, Chain, Conditional, Indexed, Name, Node
from ..syntax.vocabulary import DISTRIBUTIONS, FUNCTIONS, LAGS
from ..syntax.wording import counted
from .expressions import Call, Choose, Expr, Lookup, Number, Parent
from .folding import call, chain
from .ir import BOOL, Axis, Domain
from .scope import Scope
from .values import ONE, ZERO, Value, as_member, as_number, as_truth, described

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
KEEP_DOMAIN = ("succ", "pred", "min", "max")


def number(node: Node, scope: Scope, kind: str = "real") -> Expr:
    """`kind` is what a bare `?` in this place stands for."""
    return as_number(lower(node, scope, None, kind), node.span)


def member(node: Node, domain: Domain, scope: Scope) -> Expr:
    return as_member(lower(node, scope.without_unknowns(), domain), domain, node.span, scope.sheltered)


def truth(node: Node, scope: Scope) -> Expr:
    return as_truth(lower(node, scope.without_unknowns()), node.span)


def constant(node: Node, scope: Scope) -> float:
    folded = number(node, scope.for_constants())
    assert isinstance(folded, Number)
    return folded.value


def constant_member(node: Node, domain: Domain, scope: Scope) -> int:
    folded = member(node, domain, scope.for_constants())
    assert isinstance(folded, Number)
    return int(folded.value)


def whole(node: Node, scope: Scope, what: str) -> int:
    value = constant(node, scope)
    if not value.is_integer() or abs(value) > 2**53:
        hint = "round it with floor(...)" if value % 1 else "whole numbers are exact only up to 2^53"
        raise Fault(Code.OUT_OF_RANGE, node.span, f"{what} must be a whole number, but is {value!r}", hint)
    return int(value)


def taken(node: Node, scope: Scope) -> Node:
    """The branch of a conditional that constants decide; any other node as it is."""
    while isinstance(node, Conditional) and isinstance(condition := truth(node.condition, scope), Number):
        node = node.then if condition.value else node.otherwise
    return node


def lower(node: Node, scope: Scope, expected: Domain | None = None, kind: str = "real") -> Value:
    """`expected` is the domain in which bare labels are looked up."""
    match node:
        case tree.Numeral(value=value):
            if not math.isfinite(value):
                raise Fault(
                    Code.UNDEFINED, node.span, "this number is too large", "numbers reach about 1.8e308"
                )
            return Value(Number(value))
        case Name():
            return scope.resolve(node, expected)
        case tree.Quoted(text=text):
            return Value(ZERO, label=text)
        case tree.Unary(operator="not"):
            return Value(call("not", truth(node.operand, scope)), BOOL)
        case tree.Unary():
            return Value(call("neg", number(node.operand, scope)))
        case Chain():
            return _chain(node, scope)
        case Conditional():
            return _conditional(node, scope, expected, kind)
        case Indexed() if scope.sort_of(node.name.text) == "parameter":
            return Value(_cell(node, scope))
        case Applied() if node.name.text not in LAGS:
            return _function(node, scope, expected)
        case Indexed() | Applied():
            return _parent(node, scope)
        case tree.Unknown() if scope.unknowns:
            start = number(node.start, scope.without_unknowns()) if node.start else None
            return Value(scope.unknowns.scalar(node, kind, start))
        case tree.Unknown():
            hint = "`?` is a number or probability in a rule's result or a parameter's value"
            raise Fault(Code.MISPLACED_UNKNOWN, node.span, "an unknown cannot stand here", hint)
    what = {tree.Vector: "a list", tree.Range: "a range"}.get(type(node), "a map")
    hint = "to pick from several numbers, declare a `param` with an axis and index it"
    raise Fault(Code.WRONG_TYPE, node.span, f"one value is needed here, but this is {what}", hint)


def variable_of(node: Node, scope: Scope) -> str:
    """The name of the variable, or of the member of an array, that `node` spells."""
    if isinstance(node, Name):
        return scope.variable(node)
    if not isinstance(node, Indexed):
        hint = "write a name, or a member of an array such as up[1]"
        raise Fault(Code.WRONG_TYPE, node.span, "a variable is needed here", hint)
    name = node.name.text
    if (axes := scope.symbols.arrays.get(name)) is None and name not in scope.symbols.variables:
        if scope.sort_of(name) is None:
            known = scope.symbols.named("parameter", "variable")
            raise scope.symbols.undeclared(
                node.name, "array", known, "declare it with `param`, or as a variable"
            )
        raise scope.no_variable(node.name)
    _check_indices(node, len(axes or ()))
    labels = (axis.labels[constant_member(i, axis, scope)] for i, axis in zip(node.indices, axes or ()))
    return f"{name}[{','.join(labels)}]"


def parent_of(node: Node, scope: Scope) -> Parent:
    if not isinstance(node, Applied):
        return Parent(variable_of(node, scope))
    lag = node.name.text
    if lag not in LAGS:
        advice = "a parent is x, prev(x), last(x) or recent(x, half_life)"
        raise scope.symbols.undeclared(node.name, "kind of parent", list(LAGS), advice)
    check_arguments(node, ("x", "half_life") if lag == "recent" else ("x",))
    if isinstance(inner := node.arguments[0], Applied) and inner.name.text in LAGS:
        hint = "a rule reaches back one slice; carry an older value in a variable, as in `older | prev(x) = prev(x)`"
        raise Fault(Code.BAD_PARENT, node.span, f"`{lag}` takes a variable", hint)
    name = variable_of(inner, scope)
    if lag != "prev" and scope.symbols.variables[name].domain:
        title = f"`{lag}` takes a real or count variable, but `{name}` is finite"
        raise Fault(Code.BAD_PARENT, node.span, title, f"write prev({name})")
    half_life = constant(node.arguments[1], scope) if lag == "recent" else 0.0
    if lag == "recent" and half_life <= 0:
        hint = f"for the latest value alone, write last({name})"
        raise Fault(Code.OUT_OF_RANGE, node.arguments[1].span, "a half-life must be positive", hint)
    return Parent(name, lag, half_life)  # type: ignore[arg-type]


def _parent(node: Node, scope: Scope) -> Value:
    if not isinstance(node, Indexed) or scope.sort_of(node.name.text) == "variable":
        scope.refuse_variables(node.span)
    return scope.read(parent_of(node, scope), node.span)


def check_arguments(node: Applied, names: tuple[str, ...]) -> None:
    given, wanted = len(node.arguments), len(names) - (names[-1] == "...")
    if given < wanted or (given > wanted and names[-1] != "..."):
        least = "at least " * (wanted < len(names))
        title = f"`{node.name.text}` takes {least}{counted(wanted, 'argument')}, but has {given}"
        raise Fault(Code.WRONG_COUNT, node.span, title, f"write {node.name.text}({', '.join(names)})")


def _check_indices(node: Indexed, wanted: int) -> None:
    if len(node.indices) != wanted or not wanted:
        title = f"`{node.name.text}` takes {counted(wanted, 'index', 'indices')}, but has {len(node.indices)}"
        hint = "give one for each axis in its declaration"
        if not wanted:
            timed = any(isinstance(part, Name) and part.text == "t" for part in tree.descend(*node.indices))
            hint = "it is no array: leave out the brackets"
            hint += f"; a variable in the slice before is prev({node.name.text})" * timed
        raise Fault(Code.WRONG_COUNT, node.span, title, hint)


def positions(indices: tuple[Node, ...], axes: tuple[Axis, ...], scope: Scope) -> tuple[Expr, ...]:
    return tuple(
        scope.symbols.report.each(lambda pair: member(pair[0], pair[1].domain, scope), zip(indices, axes))
    )


def _cell(node: Indexed, scope: Scope) -> Expr:
    scope.refuse_if_constant(node.name.span, f"the parameter `{node.name.text}`")
    if (array := scope.symbols.array(node.name.text)) is None:
        raise Reported
    _check_indices(node, len(array.axes))
    return Lookup(array.name, positions(node.indices, array.axes, scope))


def _labels_of(node: Node, scope: Scope) -> Domain | None:
    """The named labels that `node` ranges over, as far as it shows without help from its place."""
    domain = None
    if isinstance(node, Conditional):
        domain = _labels_of(node.then, scope) or _labels_of(node.otherwise, scope)
    elif isinstance(node, Applied) and node.name.text in KEEP_DOMAIN:
        domain = next(filter(None, (_labels_of(argument, scope) for argument in node.arguments)), None)
    elif isinstance(node, Name) and node.text in scope.counters:
        domain = scope.counters[node.text].domain
    elif isinstance(node, Applied) and node.name.text == "prev" and node.arguments:
        domain = _labels_of(node.arguments[0], replace(scope, header=frozenset(scope.symbols.declared)))
    elif isinstance(node, Indexed) or (isinstance(node, Name) and node.text in scope.header):
        name = node.text if isinstance(node, Name) else node.name.text
        if axes := scope.symbols.arrays.get(name):
            name = f"{name}[{','.join(axis.labels[0] for axis in axes)}]"
        domain = scope.symbols.variables[name].domain if name in scope.symbols.variables else None
    return domain if domain and domain.kind == "labels" else None


def _chain(node: Chain, scope: Scope) -> Value:
    first, report = node.operators[0], scope.symbols.report
    if first in COMPARISONS:
        return Value(_comparison(node, scope.without_unknowns()), BOOL)
    if first in ("and", "or"):
        return Value(_logic(node, scope), BOOL)
    if "%" in node.operators:
        report.require("nesting", len(node.operators), node.span, "this chain of operators is too long")
    operands = report.each(lambda operand: number(operand, scope), node.operands)
    return Value(chain(node.operators, operands, scope.blame(node.span)))


def _logic(node: Chain, scope: Scope) -> Expr:
    settled = ONE if node.operators[0] == "or" else ZERO
    open_: list[Expr] = []

    def add(operand: Node) -> None:
        if settled not in open_[-1:]:
            value = truth(operand, scope.shelter() if open_ else scope)
            if value == settled or not isinstance(value, Number):
                open_.append(value)

    scope.symbols.report.each(add, node.operands)
    return chain(node.operators[: len(open_) - 1], open_) if open_ else call("not", settled)


def _comparison(node: Chain, scope: Scope) -> Expr:
    if len(node.operands) > 2:
        raise Fault(Code.WRONG_TYPE, node.span, "comparisons do not chain", "write `a < b and b < c`")
    operator, each = node.operators[0], scope.symbols.report.each
    domain = _labels_of(node.operands[0], scope) or _labels_of(node.operands[1], scope)
    sides = each(lambda operand: lower(operand, scope, domain), node.operands)
    pairs = list(zip(sides, (operand.span for operand in node.operands)))
    domain = domain or next((side.domain for side in sides if side.is_label and side.domain), None)
    if domain:
        if operator not in ("==", "!=") and any(
            side.is_label and side.domain not in (None, domain) for side in sides
        ):
            title = "labels of different domains have no order between them"
            raise Fault(Code.WRONG_TYPE, node.span, title, "declare both variables with one domain")
        return call(operator, *each(lambda pair: as_member(pair[0], domain, pair[1]), pairs))
    if all(side.is_label for side in sides) and operator in ("==", "!="):
        return call(operator, ONE, ONE if sides[0].label == sides[1].label else ZERO)
    return call(operator, *each(lambda pair: as_number(*pair), pairs))


def _alike(nodes: tuple[Node, ...], scope: Scope, expected: Domain | None, kind: str = "real") -> list[Value]:
    """Values that stand in for one another: all members of one domain, or all numbers."""
    each = scope.symbols.report.each
    labels = expected if expected and expected.kind == "labels" else None
    labels = labels or next(filter(None, (_labels_of(node, scope) for node in nodes)), None)
    if labels:
        return [Value(position, labels) for position in each(lambda node: member(node, labels, scope), nodes)]
    values = each(lambda node: lower(node, scope, expected, kind), nodes)
    if values[0].domain and all(value.domain == values[0].domain for value in values):
        return values
    return each(lambda pair: Value(as_number(pair[0], pair[1].span)), zip(values, nodes))


def _conditional(node: Conditional, scope: Scope, expected: Domain | None, kind: str) -> Value:
    condition = truth(node.condition, scope)
    if isinstance(condition, Number):
        return lower(node.then if condition.value else node.otherwise, scope, expected, kind)
    then, otherwise = _alike((node.then, node.otherwise), scope.shelter(), expected, kind)
    return Value(Choose(condition, (otherwise.expr, then.expr)), then.domain)


def _function(node: Applied, scope: Scope, expected: Domain | None) -> Value:
    name = node.name.text
    if name in DISTRIBUTIONS:
        hint = "a distribution is the whole result of a rule, after `~` or `->`"
        raise Fault(Code.WRONG_TYPE, node.span, f"`{name}` is a distribution, not a value", hint)
    if name not in FUNCTIONS:
        if scope.sort_of(name):
            title = f"`{name}` is a {scope.sort_of(name)}, not a function"
            raise Fault(
                Code.WRONG_TYPE, node.name.span, title, "an index goes in [ ], and a product needs `*`"
            )
        known = [*FUNCTIONS, *DISTRIBUTIONS, *LAGS]
        raise scope.symbols.undeclared(
            node.name, "function or distribution", known, f"there are {', '.join(known)}"
        )
    check_arguments(node, FUNCTIONS[name])
    first = node.arguments[0]
    if name in ("min", "max"):
        values = _alike(node.arguments, scope, expected)
        return Value(chain([name] * (len(values) - 1), [value.expr for value in values]), values[0].domain)
    if name in ("succ", "pred"):
        return _neighbour(node, scope, expected)
    if name == "missing":
        value = _parent(first, scope)
        if value.domain:
            title = f"`missing` takes a real or count parent, but this is one of {described(value.domain)}"
            raise Fault(Code.WRONG_TYPE, first.span, title, "a finite parent that is blank is summed over")
        return Value(Call("missing", (value.expr,)), BOOL)
    return Value(call(name, number(first, scope), blame=scope.blame(node.span)))


def _neighbour(node: Applied, scope: Scope, expected: Domain | None) -> Value:
    argument = node.arguments[0]
    value = lower(argument, scope.without_unknowns(), _labels_of(argument, scope) or expected)
    if (domain := value.domain or expected) is None:
        title = f"`{node.name.text}` takes a member of a domain"
        raise Fault(Code.WRONG_TYPE, argument.span, title, "for a number, add or subtract 1")
    position = as_member(value, domain, argument.span)
    if node.name.text == "pred":
        return Value(call("max", call("-", position, ONE), ZERO), domain)
    return Value(call("min", call("+", position, ONE), Number(len(domain) - 1.0)), domain)
