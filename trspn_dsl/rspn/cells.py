"""What stands behind a table cell: its value, and the parameters that it is computed from."""

import itertools
import math
from collections.abc import Iterable, Iterator

from ..network.expressions import (
    Call,
    Choose,
    Expr,
    Family,
    Lookup,
    Mixture,
    Number,
    Point,
    Result,
    Row,
    Weights,
)
from ..network.interpret import Context, Undefined, evaluate, matching_case, rescaled
from .evidence import Record, Tables
from .nodes import Cell

# A parameter's name, and a position on each of its axes.
Place = tuple[str, tuple[int, ...]]


def components(tables: Tables, cell: Cell, t: int, record: Record | None) -> tuple[list[float], list[Result]]:
    """The weights and parts of a split leaf. Where a guard picks a plain row instead, that is its one part."""
    rule = tables.network.rules[cell.rule]
    context = tables.context(rule, t, cell.parents, record)
    result = matching_case(rule, context).result
    if not isinstance(result, Mixture):
        return [1.0], [result]
    return rescaled([evaluate(weight, context) for weight in result.weights]), list(result.components)


def fixed_weight(tables: Tables, cell: Cell, t: int) -> float:
    """A weight that neither a record nor a fit has still to settle, and otherwise NaN."""
    assert cell.entry is not None
    rule = tables.network.rules[cell.rule]
    if tables.real[cell.rule] and (
        tables.network.is_finite(rule.children[0]) or any(c.guard for c in rule.cases)
    ):
        return math.nan
    try:
        if tables.network.is_finite(rule.children[0]):
            return tables.row(rule, t, cell.parents, None)[cell.entry]
        weights, _ = components(tables, cell, t, None)
    except Undefined as fault:
        if fault.kind != "unknown":
            raise
        return math.nan
    return weights[cell.entry] if cell.entry < len(weights) else 0.0


def parameters_of(tables: Tables, cell: Cell, leaf: bool) -> tuple[Place, ...]:
    """Every parameter entry that the cell may read. `leaf` tells a mixture's component from its weight."""
    rule = tables.network.rules[cell.rule]
    context = Context(
        tables.network, tables.params, cell.t or 0, dict(zip(tables.finite[cell.rule], cell.parents))
    )
    found: dict[Place, None] = {}
    for case in rule.cases:
        if not all(
            p is None or context.parents[parent] in p for parent, p in zip(rule.parents, case.patterns)
        ):
            continue
        holds = 1.0 if case.guard is None else _settled(case.guard, context)
        found |= dict.fromkeys(_reads([case.guard] if case.guard else [], context))
        if holds != 0:
            found |= dict.fromkeys(_reads(_computed(case.result, cell.entry, leaf, context), context))
        if holds:
            break
    return tuple(found)


def _settled(node: Expr, context: Context) -> float | None:
    """The value of an expression, or None if it waits on an unknown or on a real parent, which is absent."""
    try:
        return evaluate(node, context)
    except (Undefined, KeyError):
        return None


def _computed(result: Result, entry: int | None, leaf: bool, context: Context) -> Iterable[Expr]:
    if isinstance(result, Point):
        return [result.value]
    if isinstance(result, Family):
        return result.arguments
    if isinstance(result, Row):
        size = len(
            (context.network.formulas.get(result.name) or context.network.parameters[result.name])
            .axes[-1]
            .domain
        )
        return [Lookup(result.name, (*result.indices, Number(i))) for i in range(size) if entry in (None, i)]
    if isinstance(result, Weights):
        places = [(_settled(place, context), place, share) for place, share in result.entries]
        own = [part for at, *parts in places if entry is None or at in (None, entry) for part in parts]
        named = entry is not None and any(at == entry for at, *_ in places)
        return own + ([result.others] if result.others and not named else [])
    chosen = slice(None) if entry is None else slice(entry, entry + 1)
    arguments = [argument for component in result.components[chosen] for argument in component.arguments]
    return [*result.weights, *arguments] if entry is None else arguments if leaf else result.weights[chosen]


def _reads(nodes: Iterable[Expr], context: Context) -> Iterator[Place]:
    network = context.network
    for node in nodes:
        if isinstance(node, Call):
            yield from _reads(node.arguments, context)
        elif isinstance(node, Choose):
            index = _settled(node.index, context)
            taken = [option for i, option in enumerate(node.options) if index in (None, i)]
            yield from _reads([node.index, *taken], context)
        elif isinstance(node, Lookup):
            yield from _reads(node.indices, context)
            formula = network.formulas.get(node.name)
            sizes = [len(axis.domain) for axis in (formula or network.parameters[node.name]).axes]
            indices = [_settled(index, context) for index in node.indices]
            ranges = [[i for i in range(size) if index in (None, i)] for index, size in zip(indices, sizes)]
            for place in itertools.product(*ranges):
                if formula:
                    offset = sum(i * math.prod(sizes[axis + 1 :]) for axis, i in enumerate(place))
                    yield from _reads([formula.cells[offset]], context)
                else:
                    yield node.name, place
