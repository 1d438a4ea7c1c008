"""The meaning of the IR, one number at a time.

It folds constants, explains faults, and is the reference that generated code is verified against, so it
shares no arithmetic with `runtime`. Infinities follow IEEE 754; where that gives NaN, this raises `Undefined`.
"""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..errors import Error
from .expressions import (
    Choose,
    Expr,
    Family,
    Lookup,
    Mixture,
    Number,
    Parent,
    Point,
    Result,
    Row,
    Time,
    Weights,
)
from .ir import Case, Domain, Network, Reward, Rule
from .textbook import LOG_DENSITIES, complaint_about, log_sum

MARGIN = 1e-6


class Undefined(Error):
    """There is no value here. The message says why, and `kind` is one of: arithmetic, blank, unknown, index,
    member, argument, probability, sum, gap."""

    def __init__(self, message: str, kind: str = "arithmetic") -> None:
        super().__init__(message)
        self.kind = kind


@dataclass(frozen=True)
class Context:
    """Where an expression is evaluated. A finite parent is a position, and a blank real one is NaN."""

    network: Network
    params: Mapping[str, Any]
    t: int = 0
    parents: Mapping[Parent, float] = field(default_factory=dict)


def _divide(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def _power(a: float, b: float) -> float:
    if a == 0 and b < 0:
        return math.inf
    try:
        return math.pow(a, b)
    except OverflowError:
        return -math.inf if a < 0 and b % 2 else math.inf


def _exp(x: float) -> float:
    return math.exp(x) if x <= 709.782712893384 else math.inf


def _log(x: float) -> float:
    return math.log(x) if x else -math.inf


def _rest(*taken: float) -> float:
    left = 1 - sum(taken)
    return 0.0 if left <= max(len(taken) - 1, 0) * math.ulp(1.0) else left


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": _divide, "%": operator.mod, "^": _power},
    **{"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le},
    **{">": operator.gt, ">=": operator.ge, "neg": operator.neg, "not": operator.not_},
    **{"min": min, "max": max, "abs": abs, "sqrt": math.sqrt, "exp": _exp, "log": _log, "rest": _rest},
    "and": lambda a, b: bool(a and b),
    "or": lambda a, b: bool(a or b),
    "floor": lambda x: math.floor(x) if math.isfinite(x) else x,
    "sigmoid": lambda x: 1 / (1 + _exp(-x)),
    "logit": lambda x: _log(x) - (math.log1p(-x) if x != 1 else -math.inf),
}


def apply(function: str, arguments: Sequence[float]) -> float:
    try:
        value = float(FUNCTIONS[function](*arguments))
    except (ValueError, ZeroDivisionError):
        value = math.nan
    if math.isnan(value):
        raise Undefined(f"{written(function, arguments)} has no value")
    return value


def written(function: str, arguments: Sequence[float]) -> str:
    numbers = [f"{argument:.9g}" for argument in arguments]
    return f"{function}({', '.join(numbers)})" if function.isalpha() else f" {function} ".join(numbers)


def evaluate(node: Expr, context: Context) -> float:
    if isinstance(node, Number):
        return node.value
    if isinstance(node, Time):
        return float(context.t)
    if isinstance(node, Parent):
        if math.isnan(value := context.parents[node]):
            raise Undefined(f"{node} is blank", "blank")
        return float(value)
    if isinstance(node, Lookup):
        return _cell(node.name, _positions(node, context), context)
    if isinstance(node, Choose):
        index = evaluate(node.index, context)
        if not _is_position(index, len(node.options)):
            raise Undefined(f"a condition is {index:.9g}, which is neither true (1) nor false (0)", "member")
        return evaluate(node.options[int(index)], context)
    first = node.arguments[0] if node.arguments else None
    if node.function == "missing" and isinstance(first, Parent):
        return float(math.isnan(context.parents[first]))
    if node.function in ("and", "or") and first:
        settled = float(node.function == "or")
        return settled if bool(evaluate(first, context)) == settled else evaluate(node.arguments[1], context)
    return apply(node.function, [evaluate(argument, context) for argument in node.arguments])


def _is_position(value: float, size: int) -> bool:
    return 0 <= value < size and value == int(value)


def outside(position: float, domain: Domain) -> str:
    """Words for a position that `domain` does not have."""
    if domain.kind == "labels":
        return f"a label outside {domain.name or 'its domain'}"
    return f"{position + domain.start:.9g}, outside {domain.start}..{domain.start + len(domain) - 1}"


def _positions(node: Lookup | Row, context: Context) -> tuple[int, ...]:
    network = context.network
    axes = (network.formulas.get(node.name) or network.parameters[node.name]).axes
    positions = [evaluate(index, context) for index in node.indices]
    for position, axis in zip(positions, axes):
        if not _is_position(position, len(axis.domain)):
            raise Undefined(f"an index of {node.name} is {outside(position, axis.domain)}", "index")
    return tuple(map(int, positions))


def _cell(name: str, positions: tuple[int, ...], context: Context) -> float:
    formula = context.network.formulas.get(name)
    if formula is None:
        value = float(context.params[name][positions])
        if math.isnan(value):
            raise Undefined(f"{name} is unknown", "unknown")
        return value
    offset = 0
    for position, axis in zip(positions, formula.axes):
        offset = offset * len(axis.domain) + position
    value = evaluate(formula.cells[offset], context)
    if formula.kind == "positive" and not value > 0:
        raise Undefined(f"{name} is {value:.9g}, which is not positive", "argument")
    if formula.kind in ("prob", "dist") and not -MARGIN <= value <= 1 + MARGIN:
        raise Undefined(f"{name} is {value:.9g}, outside [0, 1]", "probability")
    return value


def matches(case: Case, parents: Sequence[Parent], context: Context) -> bool:
    fits = all(p is None or context.parents[parent] in p for parent, p in zip(parents, case.patterns))
    return fits and (case.guard is None or bool(evaluate(case.guard, context)))


def matching_case(rule: Rule | Reward, context: Context) -> Case:
    for case in rule.cases:
        if matches(case, rule.parents, context):
            return case
    raise Undefined("no row matches", "gap")


def amount(reward: Reward, context: Context) -> float:
    result = matching_case(reward, context).result
    assert isinstance(result, Point)
    value = evaluate(result.value, context)
    if not math.isfinite(value):
        raise Undefined(f"the amount is {value}")
    return value


def probabilities(rule: Rule, context: Context) -> list[float]:
    """The distribution of a finite variable, checked and rescaled."""
    return row_of(matching_case(rule, context).result, context.network.domain(rule.children[0]), context)


def log_density(rule: Rule, context: Context, values: Sequence[float]) -> float:
    """The log-density of the rule's real or count children. Blanks (NaN) among `values` are marginalised."""
    return result_log_density(matching_case(rule, context).result, context, values)


def row_of(result: Result, domain: Domain, context: Context) -> list[float]:
    row = [0.0] * len(domain)
    if isinstance(result, Point):
        row[_member(result.value, domain, context)] = 1.0
    elif isinstance(result, Row):
        positions = _positions(result, context)
        row = [_cell(result.name, (*positions, last), context) for last in range(len(domain))]
    elif isinstance(result, Weights):
        pairs = [
            (_member(place, domain, context), evaluate(share, context)) for place, share in result.entries
        ]
        _check_each([share for _, share in pairs])
        if result.others is not None and (unnamed := set(range(len(domain))) - {place for place, _ in pairs}):
            share = evaluate(result.others, context) / len(unnamed)
            pairs += [(place, share) for place in unnamed]
        for place, share in pairs:
            row[place] += share
    elif isinstance(result, Family) and result.name == "softmax":
        scores = [evaluate(score, context) for score in result.arguments]
        if not math.isfinite(total := log_sum(scores)):
            raise Undefined(f"{written('softmax', scores)} has no value")
        row = [math.exp(score - total) for score in scores]
    else:
        members = range(domain.start, domain.start + len(domain))
        row = [math.exp(result_log_density(result, context, [member])) for member in members]
    return rescaled(row)


def _member(node: Expr, domain: Domain, context: Context) -> int:
    position = evaluate(node, context)
    if not _is_position(position, len(domain)):
        raise Undefined(f"the value is {outside(position, domain)}", "member")
    return int(position)


def _check_each(shares: Sequence[float]) -> None:
    for share in shares:
        if not -MARGIN <= share <= 1 + MARGIN:
            raise Undefined(f"a probability is {share:.9g}, outside [0, 1]", "probability")


def rescaled(row: Sequence[float]) -> list[float]:
    _check_each(row)
    if abs(math.fsum(row) - 1) > MARGIN:
        raise Undefined(f"the probabilities sum to {math.fsum(row):.9g}, not 1", "sum")
    total = math.fsum(max(share, 0.0) for share in row)
    return [max(share, 0.0) / total for share in row]


def result_log_density(result: Result, context: Context, values: Sequence[float]) -> float:
    blank = all(map(math.isnan, values))
    if isinstance(result, Mixture):
        weights = rescaled([evaluate(weight, context) for weight in result.weights])
        densities = [result_log_density(component, context, values) for component in result.components]
        return log_sum([_log(weight) + density for weight, density in zip(weights, densities)])
    if isinstance(result, Point):
        count = evaluate(result.value, context)
        if count < 0 or count % 1 != 0:
            raise Undefined(f"the value is {count:.9g}, which is no count", "member")
        return 0.0 if blank or values[0] == count else -math.inf
    assert isinstance(result, Family)
    arguments = [evaluate(argument, context) for argument in result.arguments]
    if complaint := complaint_about(result.name, arguments):
        raise Undefined(complaint, "argument")
    return 0.0 if blank else LOG_DENSITIES[result.name](values, *arguments)
