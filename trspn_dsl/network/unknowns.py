"""The parameters that a bare `?` stands for."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..errors import Span
from ..syntax import tree
from ..syntax.codes import Code
from ..syntax.reporting import Fault
from ..syntax.unparsing import terms_of_unknowns
from .expressions import Call, Choose, Expr, Family, Lookup, Number, Parent, Result, Time, Weights, walk
from .interpret import Undefined, evaluate
from .ir import Axis, Owner, Parameter
from .symbols import Symbols

ROUNDING = 1e-12


@dataclass(frozen=True)
class Cells:
    """The three arrays of a `Parameter`."""

    value: np.ndarray
    unknown: np.ndarray
    start: np.ndarray

    @classmethod
    def open(cls, *shape: int) -> "Cells":
        return cls(np.full(shape, np.nan), np.ones(shape, bool), np.full(shape, np.nan))

    @classmethod
    def known(cls, value: float) -> "Cells":
        return cls(np.array(value), np.array(False), np.array(np.nan))


def of_kind(value: float, kind: str, span: Span, what: str) -> float:
    """The value, checked. A probability that rounding has put just outside [0, 1] is put back."""
    if not math.isfinite(value) or (kind == "positive" and value <= 0):
        title = f"{what} must be {'positive' if math.isfinite(value) else 'finite'}, but is {value:.9g}"
        raise Fault(Code.OUT_OF_RANGE, span, title, "only the kind `real` may be 0 or negative")
    if kind not in ("prob", "dist"):
        return value
    if not -ROUNDING <= value <= 1 + ROUNDING:
        hint = "a probability is a fraction of 1, not a percentage or odds, and is never negative"
        raise Fault(Code.BAD_PROBABILITY, span, f"{what} must be in [0, 1], but is {value:.15g}", hint)
    return min(max(value, 0.0), 1.0)


def filler(kind: str, shape: tuple[int, ...]) -> Any:
    """A valid value for cells that nothing reads."""
    if kind == "covariance":
        return np.eye(shape[-1])
    return 1 / shape[-1] if kind == "dist" else {"real": 0.0, "positive": 1.0, "prob": 0.5}[kind]


def unknowns_in(node: tree.Node) -> int:
    if isinstance(node, tree.Numeral):
        return 0
    return sum(isinstance(part, tree.Unknown) for part in tree.descend(node))


@dataclass
class Unknowns:
    """Makes the unknowns of one result. `owner` is a rule's key, or with `ruled` unset a parameter's name.

    `reach` says which combinations of the finite `parents` reach the result, and `prefix` tells it from
    the other results of the same owner.
    """

    symbols: Symbols
    owner: str
    ruled: bool = True
    parents: tuple[Parent, ...] = ()
    reach: np.ndarray = field(default_factory=lambda: np.array(True))
    prefix: str = ""
    made: list[Parameter] = field(default_factory=list)
    _arguments: dict[int, str] = field(default_factory=dict)

    def enter(self, argument: str, node: tree.Node) -> None:
        """Name the unknowns in `node` after `argument` and their own terms, with a number where that is not enough.

        Saved values then follow a term that is moved, and fit no other term that takes its place.
        """
        if not unknowns_in(node):
            return
        terms, namesakes = terms_of_unknowns(node), dict[str, list[int]]()
        for place in (id(part) for part in tree.descend(node) if isinstance(part, tree.Unknown)):
            namesakes.setdefault(f" in {terms[place]}" if place in terms else "", []).append(place)
        for term, places in namesakes.items():
            for number, place in enumerate(places, 1):
                self._arguments[place] = argument + f" {number}" * (len(places) > 1) + term

    def scalar(self, node: tree.Unknown, kind: str, start: Expr | None) -> Expr:
        name = self.array(self._arguments.get(id(node), ""), kind, (), Cells.open(), node.span)
        if start is not None:
            self._set_start(self.symbols.parameters[name], start, node.span)
        return Lookup(name, self.parents)

    def array(self, argument: str, kind: Any, axes: tuple[Axis, ...], cells: Cells, span: Span) -> str:
        """A parameter with `cells` for each combination of parents that reaches it. Gives its name."""
        symbols = self.symbols
        argument = f"{self.prefix} {argument}".strip()
        while f"{self.owner}.{argument}" in symbols.parameters:
            argument += "'"
        axes = (*(Axis(str(parent), symbols.draft.domain(parent.variable)) for parent in self.parents), *axes)
        shape = tuple(len(axis.domain) for axis in axes)
        symbols.spend(
            "table_cells", "cells of parameters", math.prod(shape), span, f"this unknown of `{self.owner}`"
        )
        reach = np.broadcast_to(self.reach.reshape(self.reach.shape + (1,) * cells.value.ndim), shape)
        parameter = Parameter(
            f"{self.owner}.{argument}",
            kind,
            axes,
            np.where(reach, cells.value, filler(kind, shape)),
            np.asarray(reach & cells.unknown),
            np.where(reach, cells.start, np.nan),
            span,
            Owner(self.owner, argument) if self.ruled else None,
        )
        symbols.add_parameter(parameter)
        self.made.append(parameter)
        return parameter.name

    def _set_start(self, parameter: Parameter, start: Expr, span: Span) -> None:
        read = list(self.symbols.draft.reads(start))
        varying = [parent in read for parent in self.parents]
        shape = [size if varies else 1 for size, varies in zip(parameter.value.shape, varying)]
        self.symbols.report.require("expansion", math.prod(shape), span, "this start has too many values")
        for cell in np.ndindex(*shape):
            block = (*(position if varies else slice(None) for position, varies in zip(cell, varying)), ...)
            if parameter.unknown[block].any():
                value = start_value(start, parameter.kind, span, self.symbols, dict(zip(self.parents, cell)))
                parameter.start[block] = np.where(parameter.unknown[block], value, np.nan)

    def check_identified(self, result: Result) -> None:
        """Each combination of finite parents has unknowns of its own, which leaves nothing for the parents
        to explain."""
        if not self.made or not isinstance(result, Family | Weights):
            return
        own = {parameter.name for parameter in self.made}
        parts = result.arguments if isinstance(result, Family) else [share for _, share in result.entries]
        if isinstance(result, Weights) and result.others:
            parts = [*parts, result.others]
        for part in parts:
            operands = [] if _is_plain(part) else list(_operands(part))
            if any(isinstance(operand, Lookup) and operand.name in own for operand in operands):
                tables = [
                    operand for operand in operands if isinstance(operand, Lookup) and operand.name not in own
                ]
                operands += [index for index in walk(tuple(tables)) if isinstance(index, Parent)]
            if parent := next((operand for operand in operands if operand in self.parents), None):
                title = f"this `?` cannot be identified, because the result also computes with `{parent}`"
                hint = f"a bare `?` is a separate unknown for each value of {parent}; name it, as in `param effect = ?`"
                raise Fault(Code.UNIDENTIFIABLE, self.made[0].span, title, hint)


def start_value(start: Expr, kind: str, span: Span, symbols: Symbols, parents: dict[Parent, int]) -> float:
    for part in symbols.draft.reads(start):
        if isinstance(part, Time) or (isinstance(part, Parent) and part not in parents):
            hint = "it may read constants, known parameters and finite parents"
            raise Fault(Code.NOT_CONSTANT, span, "a starting value cannot read `t` or a real parent", hint)
    try:
        value = evaluate(start, replace(symbols.context, parents=parents))
    except Undefined as cause:
        raise Fault(
            Code.UNDEFINED, span, f"this starting value is undefined: {cause}", "give a number"
        ) from None
    return of_kind(value, kind, span, "this starting value")


def _is_plain(part: Expr) -> bool:
    """A parent as it stands; a range's member is its position plus the range's start."""
    if isinstance(part, Call) and part.function in ("+", "-") and isinstance(part.arguments[1], Number):
        part = part.arguments[0]
    return isinstance(part, Parent)


def _operands(part: Expr) -> Iterator[Expr]:
    """What an expression does arithmetic on. `rest` repeats the other entries, so it is left out."""
    if isinstance(part, Choose):
        for inner in (part.index, *part.options):
            yield from _operands(inner)
    elif isinstance(part, Call):
        for inner in part.arguments if part.function != "rest" else ():
            yield from _operands(inner)
    else:
        yield part
