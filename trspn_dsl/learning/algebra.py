"""How an expression depends on the unknowns: its derivatives, its factors, and where it jumps."""

from collections.abc import Collection, Iterator, Sequence
from functools import reduce

from ..network.expressions import Call, Choose, Expr, Family, Lookup, Number, Point, Row, Weights, walk
from ..network.ir import Axis, Network, Rule

ZERO, ONE = Number(0), Number(1)
STEPS = frozenset(["==", "!=", "<", "<=", ">", ">=", "and", "or", "not", "floor", "%"])


def call(function: str, *arguments: Expr) -> Expr:
    return Call(function, arguments)


def plus(a: Expr, b: Expr) -> Expr:
    return b if a == ZERO else a if b == ZERO else call("+", a, b)


def times(a: Expr, b: Expr) -> Expr:
    return ZERO if ZERO in (a, b) else b if a == ONE else a if b == ONE else call("*", a, b)


def negated(a: Expr) -> Expr:
    return ZERO if a == ZERO else call("neg", a)


def are_complements(first: Expr, second: Expr) -> bool:
    """Whether `first` is 1 minus `second`, in either of the ways that the checker writes that."""
    match second:
        case Call("sigmoid", (score,)) if first == call("sigmoid", call("neg", score)):
            return True
    return first == call("rest", second)


def flat_position(axes: Sequence[Axis], indices: Sequence[Expr]) -> Expr:
    """The row-major position of a cell; with too few indices, of the first cell under them."""
    position: Expr = ZERO
    for axis, index in zip(axes, [*indices, *[ZERO] * len(axes)]):
        position = plus(times(position, Number(len(axis.domain))), index)
    return position


def inlined(network: Network, node: Expr, names: Collection[str]) -> Expr:
    """`node` with the definition in place of each formula that reads one of the parameters `names`."""
    if isinstance(node, Call):
        return Call(node.function, tuple(inlined(network, part, names) for part in node.arguments))
    if isinstance(node, Choose):
        return Choose(node.index, tuple(inlined(network, part, names) for part in node.options))
    if not isinstance(node, Lookup) or node.name not in network.formulas:
        return node
    if not any(name in names for name in network.parameters_of(node)):
        return node
    formula, position = network.formulas[node.name], 0
    for axis, index in zip(formula.axes, node.indices):
        if not isinstance(index, Number) or index.value not in range(len(axis.domain)):
            return inlined(network, Choose(flat_position(formula.axes, node.indices), formula.cells), names)
        position = position * len(axis.domain) + int(index.value)
    return inlined(network, formula.cells[position], names)


def lookups(node: Expr, names: Collection[str]) -> list[Lookup]:
    """The distinct reads of the parameters `names`."""
    return list(dict.fromkeys(p for p in walk(node) if isinstance(p, Lookup) and p.name in names))


def derivative(node: Expr, cell: Lookup) -> Expr:
    if isinstance(node, Choose):
        options = tuple(derivative(option, cell) for option in node.options)
        return Choose(node.index, options) if any(option != ZERO for option in options) else ZERO
    if not isinstance(node, Call):
        return ONE if node == cell else ZERO
    inner = (derivative(argument, cell) for argument in node.arguments)
    return reduce(plus, [ZERO, *(times(_partial(node, i), d) for i, d in enumerate(inner) if d != ZERO)])


def _partial(node: Call, i: int) -> Expr:
    """The derivative of a call by its argument number `i`."""
    a, b = node.arguments[0], node.arguments[-1]
    match node.function, i:
        case ("+", _) | ("-", 0):
            return ONE
        case "-" | "neg" | "rest", _:
            return Number(-1)
        case "*", _:
            return a if i else b
        case "/", _:
            return negated(call("/", node, b)) if i else call("/", ONE, b)
        case "^", _:
            return times(node, call("log", a)) if i else times(b, call("^", a, call("-", b, ONE)))
        case "min" | "max", _:
            first = call("<=" if node.function == "min" else ">=", a, b)
            return Choose(first, (ONE, ZERO) if i else (ZERO, ONE))
        case "abs", _:
            return Choose(call(">=", a, ZERO), (Number(-1), ONE))
        case "exp", _:
            return node
        case "log", _:
            return call("/", ONE, a)
        case "sqrt", _:
            return call("/", Number(0.5), node)
        case "sigmoid", _:
            return times(node, call("sigmoid", negated(a)))
        case "logit", _:
            return call("/", ONE, times(a, call("-", ONE, a)))
    return ZERO


def factors(node: Expr, names: Collection[str]) -> list[tuple[Lookup, bool]] | None:
    """The unknown factors of a product, each with whether it is 1 minus the cell; None if it is no product."""
    if not lookups(node, names):
        return []
    if isinstance(node, Lookup):
        return [(node, False)]
    if not isinstance(node, Call):
        return None
    parts = [part for part in node.arguments if part != ZERO]
    if node.function == "*" or (node.function == "/" and not lookups(node.arguments[1], names)):
        left, right = (factors(part, names) for part in node.arguments)
        return None if left is None or right is None else left + right
    complement = (node.function == "rest" and len(parts) == 1) or (
        node.function == "-" and node.arguments[0] == ONE
    )
    return [(parts[-1], True)] if complement and isinstance(parts[-1], Lookup) else None


def stepwise_parameters(network: Network, rule: Rule) -> set[str]:
    """The parameters in which a rule jumps (guards, comparisons, indices), so that no gradient finds them."""

    def jumping() -> Iterator[Expr]:
        yield from (case.guard for case in rule.cases if case.guard is not None)
        for part in network.reads(rule):
            if isinstance(part, Call) and part.function in STEPS:
                yield part
            elif isinstance(part, Choose):
                yield part.index
            elif isinstance(part, Lookup | Row):
                yield from part.indices
            elif isinstance(part, Point):
                yield part.value
            elif isinstance(part, Weights):
                yield from (position for position, _ in part.entries)
            elif isinstance(part, Family) and part.name == "binomial":
                yield part.arguments[0]

    return {name for part in jumping() for name in network.parameters_of(part)}
