"""The covariance argument of `mvnormal`."""

from dataclasses import replace
from itertools import product

import numpy as np

from ..errors import Span
from ..syntax.codes import Code
from ..syntax.reporting import Fault
from ..syntax.tree import Node, Unknown
from .arrays import partly_indexed, spread
from .expressions import Expr, Lookup, Number
from .ir import Axis, Domain, Parameter
from .lowering import constant, number, taken
from .scope import Scope
from .textbook import cholesky
from .unknowns import Cells, unknowns_in

WHOLE = (
    "write `?` for the whole matrix, or name the shared numbers with `param` and write the matrix in the rule"
)


def covariance_of(node: Node, members: Domain, scope: Scope) -> list[Expr]:
    """The matrix row by row."""
    node, size = taken(node, scope), len(members)
    scope.symbols.report.require(
        "expansion", size * size, node.span, f"this covariance has {size * size:,} cells"
    )
    if isinstance(node, Unknown):
        return _unknown(
            list(_entries(node.start, members, scope)) if node.start else [], node.span, members, scope
        )
    entries = _entries(node, members, scope)
    if all(isinstance(entry, Unknown) for entry in entries):
        starts = [entry.start for entry in entries if isinstance(entry, Unknown) and entry.start]
        return _unknown(starts, node.span, members, scope)
    if (found := partly_indexed(node, scope)) and isinstance(found[0], Parameter):
        _upgrade(found[0], node.span, scope)

    def lowered(offset: int) -> Expr:
        entry, (row, column) = entries[offset], divmod(offset, size)
        if row != column and unknowns_in(entry):
            raise Fault(
                Code.MISPLACED_UNKNOWN, entry.span, "this `?` would make the covariance asymmetric", WHOLE
            )
        if scope.unknowns:
            scope.unknowns.enter(f"variance {members.labels[row]}", entry)
        return number(entry, scope, "positive")

    matrix = scope.symbols.report.each(lowered, range(len(entries)))
    numbers = [entry.value for entry in matrix if isinstance(entry, Number)]
    if len(numbers) == len(matrix):
        _check_definite(np.reshape(numbers, (size, size)), node.span, "this covariance")
    return matrix


def _entries(node: Node, members: Domain, scope: Scope) -> list[Node]:
    rows = spread(node, members, scope, in_order=True)
    return [entry for row in rows for entry in spread(row, members, scope, in_order=True)]


def _check_definite(matrix: np.ndarray, span: Span, what: str) -> None:
    if cholesky(matrix.tolist()) is None:
        hint = "variances go on the diagonal, and a covariance is smaller than the product of its two sds"
        raise Fault(Code.OUT_OF_RANGE, span, f"{what} is not symmetric and positive definite", hint)


def _check_start(start: np.ndarray, span: Span) -> None:
    if not np.isnan(start).all():
        _check_definite(start, span, "the starting value of this covariance")


def _unknown(starts: list[Node], span: Span, members: Domain, scope: Scope) -> list[Expr]:
    size = len(members)
    cells = Cells.open(size, size)
    cells.start.flat[: len(starts)] = [constant(start, scope) for start in starts]
    _check_start(cells.start, span)
    assert scope.unknowns is not None
    domain, parents = Domain(members.labels), scope.unknowns.parents
    name = scope.unknowns.array(
        "covariance", "covariance", (Axis("row", domain), Axis("column", domain)), cells, span
    )
    return [
        Lookup(name, (*parents, Number(float(i)), Number(float(j))))
        for i, j in product(range(size), repeat=2)
    ]


def _upgrade(parameter: Parameter, span: Span, scope: Scope) -> None:
    """A named unknown that is used as a covariance is learned as one."""
    if parameter.kind == "covariance" or not parameter.unknown.any():
        return
    shape = parameter.value.shape
    unknown = parameter.unknown.reshape(-1, shape[-2] * shape[-1])
    if (
        shape[-2] != shape[-1]
        or parameter.kind == "dist"
        or (unknown.any(axis=1) != unknown.all(axis=1)).any()
    ):
        raise Fault(
            Code.MISPLACED_UNKNOWN, span, f"`{parameter.name}` is only partly an unknown covariance", WHOLE
        )
    for start in parameter.start.reshape(-1, *shape[-2:]):
        _check_start(start, parameter.span)
    scope.symbols.add_parameter(replace(parameter, kind="covariance"))
