"""`param` statements. Constants and `?` make a `Parameter`; anything that reads another makes a `Formula`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..syntax.codes import Code
from ..syntax.reporting import Fault, counted
from ..syntax.tree import Node, Param, Unknown
from ..syntax.vocabulary import KINDS
from .arrays import is_array, partly_indexed, spread
from .domains import domain_of
from .expressions import Expr, Lookup, Number, Row, Weights
from .folding import call, chain
from .interpret import Undefined, evaluate
from .ir import Axis, Domain, Formula, Parameter
from .lowering import constant_member, number, taken
from .results import finite_result
from .scope import Scope
from .shares import checked, known_cells, lists_shares, shares_of, weights_of
from .sizes import MOST_AXES, measure
from .unknowns import Cells, Unknowns, check_kind, filler, start_value
from .values import ZERO

Cell = tuple[int, ...]
# The indices of a part of a parameter, and the value that `set` gives it.
Override = tuple[tuple[Node, ...], Node]


def declare_parameter(statement: Param, overrides: Sequence[Override], scope: Scope) -> None:
    name, symbols = statement.name.text, scope.symbols
    kind = _kind(statement, scope)
    nodes = (*statement.axes, *filter(None, [statement.outcomes]))
    domains = symbols.report.each(lambda node: domain_of(node, scope, f"`{name}`"), nodes)
    axes = tuple(Axis(domain.name or f"axis {i}", domain) for i, domain in enumerate(domains, 1))
    shape = tuple(map(len, domains))
    symbols.spend("table_cells", "cells of parameters", math.prod(shape), statement.name.span, f"`{name}`")
    if len(axes) > MOST_AXES:
        raise Fault(
            Code.LIMIT, statement.name.span, f"`{name}` has {len(axes)} axes", f"the most is {MOST_AXES}"
        )
    table = _Table(name, kind, axes, Cells.open(*shape), replace(scope, constant=False))
    table.fill(statement.value, ())
    for indices, value in overrides:
        table.override(indices, value)
    if table.derived:
        _add_formula(table, statement)
    else:
        cells = table.cells
        symbols.add_parameter(
            Parameter(name, kind, axes, cells.value, cells.unknown, cells.start, statement.span)
        )


def _kind(statement: Param, scope: Scope) -> Any:
    if (kind := statement.kind) is None:
        return "real"
    if kind.text not in KINDS:
        advice = "the kinds are real, positive, prob and dist(DOMAIN)"
        raise scope.symbols.undeclared(kind, "kind of parameter", list(KINDS), advice)
    if (kind.text == "dist") != (statement.outcomes is not None):
        hint = (
            "write dist(DOMAIN); the axes of any other kind go after the name, as in `param p[Size] : prob`"
        )
        raise Fault(Code.BAD_DECLARATION, kind.span, "`dist`, and no other kind, takes a domain", hint)
    return kind.text


@dataclass
class _Table:
    """A parameter's value as it is read. `derived` holds the cells that are not constant."""

    name: str
    kind: Any
    axes: tuple[Axis, ...]
    cells: Cells
    scope: Scope
    derived: dict[Cell, Expr] = field(default_factory=dict)

    def title(self, cell: Cell) -> str:
        return ", ".join(axis.domain.labels[position] for axis, position in zip(self.axes, cell))

    def what(self, cell: Cell) -> str:
        return f"`{self.name}[{self.title(cell)}]`" if cell else f"`{self.name}`"

    def override(self, indices: tuple[Node, ...], value: Node) -> None:
        if len(indices) > len(self.axes) - (self.kind == "dist"):
            title = f"`{self.name}` takes at most {counted(len(self.axes) - (self.kind == 'dist'), 'index', 'indices')}"
            raise Fault(Code.WRONG_COUNT, value.span, title, "a distribution is set one whole row at a time")
        cell = tuple(
            constant_member(index, axis.domain, self.scope) for index, axis in zip(indices, self.axes)
        )
        self.derived = {key: expr for key, expr in self.derived.items() if key[: len(cell)] != cell}
        self.fill(value, cell)

    def fill(self, node: Node, cell: Cell) -> None:
        node = taken(node, self.scope)
        open_axes = len(self.axes) - len(cell) - (self.kind == "dist")
        inner = node.start if isinstance(node, Unknown) and node.start else node
        if open_axes and is_array(inner, self.scope):
            items = spread(inner, self.axes[len(cell)].domain, self.scope)
            if inner is not node:
                items = tuple(Unknown(item.span, item) for item in items)
            if self.kind != "dist" or open_axes > 1 or all(map(self._is_row, items)):
                self.scope.symbols.report.each(
                    lambda item: self.fill(item[1], (*cell, item[0])), enumerate(items)
                )
                return
            title = f"{self.what(cell)} needs a distribution for each member of {self.axes[len(cell)].title}"
            raise Fault(
                Code.WRONG_TYPE, node.span, title, "write a list of rows, as in [[0.9, 0.1], [0.2, 0.8]]"
            )
        # One value fills the axes that are left, and a `?` in it is a separate unknown in each cell.
        if self._leaf(node, cell, probing=bool(open_axes)):
            return
        shape = self.cells.value.shape[len(cell) : len(cell) + open_axes]
        self.scope.symbols.spend("expansion", "derived cells", math.prod(shape), node.span, f"`{self.name}`")
        for tail in np.ndindex(*shape):
            self._leaf(node, (*cell, *tail), probing=False)

    def _is_row(self, node: Node) -> bool:
        node = taken(node, self.scope)
        return lists_shares(node) or is_array(node, self.scope)

    def _leaf(self, node: Node, cell: Cell, probing: bool) -> bool:
        """Fill the cells under `cell`. While `probing`, only with what is constant; says whether it did."""
        symbols = self.scope.symbols
        unknowns = Unknowns(symbols, self.name, ruled=False, prefix=self.title(cell))
        scope = replace(self.scope, unknowns=unknowns)
        unknowns.enter("unknown", node)
        found = self._row(node, scope) if self.kind == "dist" else self._number(node, cell, scope)
        if isinstance(found, Cells):
            for name in ("value", "unknown", "start"):
                getattr(self.cells, name)[cell] = getattr(found, name)
        elif probing:
            for parameter in unknowns.made:
                del symbols.parameters[parameter.name], symbols.values[parameter.name]
            return False
        else:
            self.cells.value[cell], self.cells.unknown[cell] = (
                filler(self.kind, self.cells.value.shape),
                False,
            )
            self.cells.start[cell] = np.nan
            keys = [(*cell, i) for i in range(len(found))] if self.kind == "dist" else [cell]
            self.derived.update(zip(keys, found))
        return True

    def _number(self, node: Node, cell: Cell, scope: Scope) -> Cells | list[Expr]:
        found = Cells.open()
        if isinstance(node, Unknown):
            if node.start:
                start = number(node.start, self.scope)
                if scope.symbols.draft.reads_time(start):
                    raise Fault(
                        Code.NOT_CONSTANT, node.span, "a starting value cannot read `t`", "give a number"
                    )
                found.start[...] = start_value(start, self.kind, node.span, scope.symbols, {})
            return found
        if is_array(node, scope) and not partly_indexed(node, scope):
            title = f"{self.what(cell)} is one number, but this is a list"
            raise Fault(
                Code.WRONG_COUNT, node.span, title, "declare an axis for each level, as in `param x[1..3]`"
            )
        value = number(node, scope, self.kind)
        if not isinstance(value, Number):
            return [value]
        check_kind(value.value, self.kind, node.span, self.what(cell))
        found.value[...], found.unknown[...] = value.value, False
        return found

    def _row(self, node: Node, scope: Scope) -> Cells | list[Expr]:
        domain = self.axes[-1].domain
        if lists_shares(node):
            shares = shares_of(node, domain, scope)
            return known_cells(shares, domain, node.span) or _written_out(
                weights_of(shares, domain, node.span, scope), domain
            )
        if not is_array(node, scope):
            number(node, scope)
            hint = "write a list or map of probabilities, `uniform`, bernoulli(p), `?` or a row of another parameter"
            raise Fault(Code.WRONG_TYPE, node.span, f"`{self.name}` needs a distribution here", hint)
        row = finite_result(node, self.axes[-1], scope)
        if isinstance(row, Row):
            return [Lookup(row.name, (*row.indices, Number(float(i)))) for i in range(len(domain))]
        assert isinstance(row, Weights)
        return _written_out(row, domain)


def _total(terms: list[Expr]) -> Expr:
    return chain(["+"] * (len(terms) - 1), terms) if terms else ZERO


def _written_out(weights: Weights, domain: Domain) -> list[Expr]:
    """The probability of each label."""
    terms: list[list[Expr]] = [[] for _ in domain.labels]
    moving = [(place, share) for place, share in weights.entries if not isinstance(place, Number)]
    for place, share in weights.entries:
        if isinstance(place, Number):
            terms[int(place.value)].append(share)
    free = {
        i: call("not", call("min", _total([call("==", p, Number(float(i))) for p, _ in moving]), Number(1.0)))
        for i, found in enumerate(terms)
        if not found
    }
    for i, found in enumerate(terms):
        found += [call("*", call("==", place, Number(float(i))), share) for place, share in moving]
    if weights.others is not None:
        each = call("/", weights.others, call("max", _total(list(free.values())), Number(1.0)))
        for i, unnamed in free.items():
            terms[i].append(call("*", unnamed, each) if moving else each)
    return [_total(found) for found in terms]


def _add_formula(table: _Table, statement: Param) -> None:
    name, symbols, cells, span = table.name, table.scope.symbols, table.cells, statement.name.span
    symbols.spend("expansion", "cells of derived parameters", cells.value.size, span, f"`{name}`")
    learned = f"{name}.table"
    if cells.unknown.any():
        symbols.add_parameter(
            Parameter(
                learned, table.kind, table.axes, cells.value, cells.unknown, cells.start, statement.span
            )
        )
    expressions = []
    for cell in np.ndindex(cells.value.shape):
        fixed: Expr = Number(float(cells.value[cell]))
        if cells.unknown[cell]:
            fixed = Lookup(learned, tuple(Number(float(position)) for position in cell))
        expressions.append(table.derived.get(cell, fixed))
    symbols.formula_sizes[name] = measure(expressions, symbols, span, f"`{name}`")
    symbols.formulas[name] = Formula(name, table.kind, table.axes, tuple(expressions), statement.span)
    if table.kind != "real" and not any(symbols.draft.reads_time(expr) for expr in table.derived.values()):
        try:
            _check_formula(table, expressions, statement)
        except Fault:
            del symbols.formulas[name]
            raise


def _check_formula(table: _Table, expressions: list[Expr], statement: Param) -> None:
    """A cell that has no value yet, or none at all, is checked where a rule reads it."""
    values = np.full(table.cells.value.shape, np.nan)
    for cell, expression in zip(np.ndindex(values.shape), expressions):
        try:
            value = evaluate(expression, table.scope.symbols.context)
        except Undefined:
            continue
        check_kind(
            round(value, 12) if table.kind != "positive" else value,
            table.kind,
            statement.value.span,
            table.what(cell),
        )
        values[cell] = value
    if table.kind == "dist":
        for cell in np.ndindex(values.shape[:-1]):
            if not np.isnan(values[cell]).any():
                try:
                    checked(values[cell].tolist(), statement.value.span)
                except Fault as fault:
                    fault.title += f", in {table.what(cell)}"
                    raise
