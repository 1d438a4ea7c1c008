"""`param` statements. Constants and `?` make a `Parameter`; anything that reads another makes a `Formula`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..syntax.codes import Code
from ..syntax.reporting import Fault
from ..syntax.tree import Braces, Node, Param, Unknown, Vector
from ..syntax.vocabulary import KINDS
from ..syntax.wording import counted
from .arrays import is_array, spread
from .domains import domain_of
from .expressions import Expr, Lookup, Number, Weights
from .formulas import Cell, add_formula, cell_name, labels_at, written_out
from .ir import Axis, Parameter
from .lowering import constant_member, number, taken
from .results import parameter_row
from .scope import Scope
from .shares import known_cells, lists_shares, shares_of, weights_of
from .sizes import MOST_AXES
from .unknowns import Cells, Unknowns, filler, of_kind, start_value, unknowns_in
from .values import described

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
    cells = table.cells
    parameter = Parameter(name, kind, axes, cells.value, cells.unknown, cells.start, statement.span)
    if table.derived:
        add_formula(parameter, table.derived, statement.name.span, symbols)
    else:
        symbols.add_parameter(parameter)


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

    @property
    def depth(self) -> int:
        """How many axes lead to one number, or for a `dist` to one row."""
        return len(self.axes) - (self.kind == "dist")

    def override(self, indices: tuple[Node, ...], value: Node) -> None:
        if len(indices) > self.depth:
            title = f"`{self.name}` takes at most {counted(self.depth, 'index', 'indices')}"
            raise Fault(Code.WRONG_COUNT, value.span, title, "a distribution is set one whole row at a time")
        cell = tuple(constant_member(i, axis.domain, self.scope) for i, axis in zip(indices, self.axes))
        self.derived = {key: expr for key, expr in self.derived.items() if key[: len(cell)] != cell}
        self.fill(value, cell)

    def fill(self, node: Node, cell: Cell) -> None:
        node, symbols = taken(node, self.scope), self.scope.symbols
        inner = node.start if isinstance(node, Unknown) and node.start else node
        if len(cell) < self.depth and is_array(inner, self.scope):
            items = self._items(inner, cell)
            if inner is not node:
                items = tuple(Unknown(item.span, item) for item in items)
            symbols.report.each(lambda item: self.fill(item[1], (*cell, item[0])), enumerate(items))
            return
        # One value fills the axes that are left, and a `?` in it is a separate unknown in each cell.
        shape = self.cells.value.shape[len(cell) : self.depth]
        first = (*cell, *(0 for _ in shape))
        found = self._read(node, first)
        if isinstance(found, Cells):
            self._store(found, cell)
            return
        symbols.spend("expansion", "derived values", math.prod(shape), node.span, f"`{self.name}`")
        for each in (cell + tail for tail in np.ndindex(shape)):
            self._store(found if each == first else self._read(node, each), each)

    def _items(self, node: Node, cell: Cell) -> tuple[Node, ...]:
        domain = self.axes[len(cell)].domain
        items = spread(node, domain, self.scope)
        rows = (taken(item, self.scope) for item in items)
        if self.kind == "dist" and not all(lists_shares(row) or is_array(row, self.scope) for row in rows):
            what = cell_name(self.name, self.axes, cell)
            title = f"{what} needs a distribution for each member of {described(domain)}"
            hint = "write a list of rows, as in [[0.9, 0.1], [0.2, 0.8]]"
            raise Fault(Code.WRONG_TYPE, node.span, title, hint)
        return items

    def _store(self, found: Cells | list[Expr], cell: Cell) -> None:
        if not isinstance(found, Cells):
            keys = [(*cell, i) for i in range(len(found))] if self.kind == "dist" else [cell]
            self.derived.update(zip(keys, found))
            found = Cells.known(filler(self.kind, self.cells.value.shape))
        cells = self.cells
        cells.value[cell], cells.unknown[cell], cells.start[cell] = found.value, found.unknown, found.start

    def _read(self, node: Node, cell: Cell) -> Cells | list[Expr]:
        """One number, or one row of a `dist`: as constants and unknowns if it can be, or else as expressions."""
        scope = self.scope
        if unknowns_in(node):
            unknowns = Unknowns(scope.symbols, self.name, ruled=False, prefix=labels_at(self.axes, cell))
            unknowns.enter("unknown", node)
            scope = replace(scope, unknowns=unknowns)
        return self._row(node, scope) if self.kind == "dist" else self._number(node, cell, scope)

    def _number(self, node: Node, cell: Cell, scope: Scope) -> Cells | list[Expr]:
        if isinstance(node, Unknown):
            found = Cells.open()
            if node.start:
                start = number(node.start, self.scope)
                found.start[...] = start_value(start, self.kind, node.span, scope.symbols, {})
            return found
        what = cell_name(self.name, self.axes, cell)
        if isinstance(node, Vector | Braces):
            hint = "declare an axis for each level, as in `param x[1..3]`"
            raise Fault(Code.WRONG_COUNT, node.span, f"{what} is one number, but this is a list", hint)
        value = number(node, scope, self.kind)
        if isinstance(value, Number):
            return Cells.known(of_kind(value.value, self.kind, node.span, what))
        return [value]

    def _row(self, node: Node, scope: Scope) -> Cells | list[Expr]:
        domain, span = self.axes[-1].domain, node.span
        if lists_shares(node):
            shares = shares_of(node, domain, scope)
            cells = known_cells(shares, domain, span)
            return cells or written_out(weights_of(shares, domain, span, scope), domain, span)
        if not is_array(node, scope):
            number(node, scope)
            hint = "write a list or map of probabilities, uniform, bernoulli(p), ? or another parameter's row"
            raise Fault(Code.WRONG_TYPE, span, f"`{self.name}` needs a distribution here", hint)
        row = parameter_row(node, domain, scope)
        if isinstance(row, Weights):
            return written_out(row, domain, span)
        return [Lookup(row.name, (*row.indices, Number(float(i)))) for i in range(len(domain))]
