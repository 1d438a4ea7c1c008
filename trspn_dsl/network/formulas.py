"""Parameters that are defined from others or from `t`."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..errors import Span
from ..syntax.codes import Code
from ..syntax.reporting import Fault
from .expressions import Call, Expr, Lookup, Number, Weights
from .folding import call, chain
from .interpret import Undefined, evaluate
from .ir import Axis, Domain, Formula, Parameter
from .shares import check_sum
from .sizes import measure
from .symbols import Symbols
from .unknowns import of_kind
from .values import ZERO

Cell = tuple[int, ...]


def labels_at(axes: tuple[Axis, ...], cell: Cell) -> str:
    return ", ".join(axis.domain.labels[position] for axis, position in zip(axes, cell))


def cell_name(name: str, axes: tuple[Axis, ...], cell: Cell) -> str:
    return f"`{name}[{labels_at(axes, cell)}]`" if cell else f"`{name}`"


def written_out(weights: Weights, domain: Domain, span: Span) -> list[Expr]:
    """The probability of each label."""
    terms: list[list[Expr]] = [[] for _ in domain.labels]
    for place, share in weights.entries:
        if not isinstance(place, Number):
            hint = "a map whose labels are computed can stand in a rule"
            raise Fault(Code.NOT_CONSTANT, span, "the labels of a parameter's map must be constant", hint)
        terms[int(place.value)].append(share)
    unnamed = Number(float(terms.count([])))
    others = call("/", weights.others, unnamed) if weights.others else ZERO
    return [chain(["+"] * (len(found) - 1), found) if found else others for found in terms]


def add_formula(plain: Parameter, derived: Mapping[Cell, Expr], span: Span, symbols: Symbols) -> None:
    """`plain` holds the cells that are not `derived`. Its unknowns, if it has any, stay a parameter."""
    name, learned = plain.name, f"{plain.name}.table"
    symbols.spend("expansion", "cells of derived parameters", plain.value.size, span, f"`{name}`")
    if plain.unknown.any():
        symbols.add_parameter(replace(plain, name=learned))

    def expression(cell: Cell) -> Expr:
        if plain.unknown[cell]:
            return Lookup(learned, tuple(Number(float(position)) for position in cell))
        return derived.get(cell) or Number(float(plain.value[cell]))

    assert plain.kind != "covariance"
    cells = tuple(map(expression, np.ndindex(plain.value.shape)))
    formula = Formula(name, plain.kind, plain.axes, cells, plain.span)
    symbols.formula_sizes[name] = measure(cells, symbols, span, f"`{name}`")
    if formula.kind != "real" and not symbols.draft.reads_time(Call("rest", cells)):
        _check_kind(formula, span, symbols)
    symbols.formulas[name] = formula


def _check_kind(formula: Formula, span: Span, symbols: Symbols) -> None:
    """A cell that has no value yet, or none at all, is checked where a rule reads it."""
    values = np.full([len(axis.domain) for axis in formula.axes], np.nan)
    for cell, expression in zip(np.ndindex(values.shape), formula.cells):
        with suppress(Undefined):
            value = evaluate(expression, symbols.context)
            values[cell] = of_kind(value, formula.kind, span, cell_name(formula.name, formula.axes, cell))
    for cell in np.ndindex(values.shape[:-1]) if formula.kind == "dist" else ():
        check_sum(values[cell].sum(), span, f" of {cell_name(formula.name, formula.axes, cell)}")
