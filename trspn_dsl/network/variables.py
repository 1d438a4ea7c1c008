"""Declarations of variables, with their arrays and endings."""

import math
from dataclasses import replace
from itertools import pairwise, product
from typing import Any

from ..syntax.codes import Code
from ..syntax.reporting import Fault
from ..syntax.tree import Declaration, Indexed, Name
from ..syntax.wording import counted
from .domains import domain_of
from .ir import Variable
from .lowering import constant, constant_member
from .scope import Scope


def declare_variables(statement: Declaration, names: list[Indexed], scope: Scope) -> None:
    """`names` are those of the statement's names that clash with nothing."""
    report = scope.symbols.report
    template = _typed(statement, scope)
    for ending in (_column, _cuts, _static, _default):
        with report.attempt():
            template = replace(template, **ending(statement, template, scope))
    for declared in names:
        with report.attempt():
            _add(declared, template, scope)


def _typed(statement: Declaration, scope: Scope) -> Variable:
    node, name = statement.type, statement.names[0].name.text
    role: Any = statement.role
    if not (isinstance(node, Name) and node.text in ("real", "count")):
        return Variable(name, role, "finite", domain_of(node, scope, f"`{name}`"), statement.span, "")
    if role in ("hidden", "action"):
        title = f"{'a hidden variable' if role == 'hidden' else 'an action'} must be finite"
        hint = "give it labels, with `cuts` to bin a column of numbers, as in {low, high} cuts [65]"
        raise Fault(Code.BAD_DECLARATION, node.span, title, hint)
    return Variable(name, role, "real" if node.text == "real" else "count", None, statement.span, "")


def _add(declared: Indexed, template: Variable, scope: Scope) -> None:
    name, symbols = declared.name.text, scope.symbols
    axes = tuple(symbols.report.each(lambda axis: domain_of(axis, scope, f"`{name}`"), declared.indices))
    symbols.spend("expansion", "variables", math.prod(map(len, axes)), declared.span, f"`{name}`")
    members = [name]
    if axes:
        members = [f"{name}[{','.join(labels)}]" for labels in product(*(axis.labels for axis in axes))]
        if len(set(members)) < len(members):
            title = f"two members of `{name}` would have one name"
            raise Fault(Code.DUPLICATE, declared.span, title, "take the commas out of the labels of its axes")
        symbols.arrays[name] = axes
    for member in members:
        symbols.variables[member] = replace(
            template, name=member, span=declared.span, column=template.column or member
        )


def _column(statement: Declaration, variable: Variable, scope: Scope) -> dict[str, Any]:
    if (column := statement.column) is None:
        return {}
    if len(statement.names) > 1 or statement.names[0].indices:
        hint = "declare each variable that has its own column name on a line of its own"
        raise Fault(Code.BAD_DECLARATION, column.span, "`from` names the column of one variable", hint)
    if not column.text.strip():
        raise Fault(
            Code.BAD_DECLARATION, column.span, "a column's name cannot be empty", "copy it from the header"
        )
    return {"column": column.text}


def _cuts(statement: Declaration, variable: Variable, scope: Scope) -> dict[str, Any]:
    if (node := statement.cuts) is None:
        return {}
    cuts = tuple(scope.symbols.report.each(lambda item: constant(item, scope), node.items))
    domain = variable.domain
    if domain and domain.kind != "labels":
        hint = "a number in the column would be both a member and a reading; name the intervals, as in {low, high}"
        raise Fault(Code.BAD_DECLARATION, node.span, "`cuts` needs named labels, a real or a count", hint)
    wanted = len(domain) - 1 if domain else max(len(cuts), 1)
    if len(cuts) != wanted:
        title = f"`{variable.name}` needs {counted(wanted, 'cut')}, but has {len(cuts)}"
        raise Fault(
            Code.WRONG_COUNT, node.span, title, "a cut is the border between two neighbouring intervals"
        )
    if any(low >= high for low, high in pairwise(cuts)):
        raise Fault(
            Code.BAD_DECLARATION, node.span, "cuts must increase", "list each border once, lowest first"
        )
    return {"cuts": cuts}


def _static(statement: Declaration, variable: Variable, scope: Scope) -> dict[str, Any]:
    if statement.static and variable.role != "input":
        hint = (
            "declare it an `input`; a rule such as `x | prev(x) = prev(x)` keeps any other variable constant"
        )
        raise Fault(Code.BAD_DECLARATION, statement.static.span, "only an input can be `static`", hint)
    return {"static": statement.static is not None}


def _default(statement: Declaration, variable: Variable, scope: Scope) -> dict[str, Any]:
    if (node := statement.default) is None:
        return {}
    if variable.role not in ("input", "action"):
        hint = "a blank in a hidden or observed variable is summed over"
        raise Fault(Code.BAD_DECLARATION, node.span, "only an input or an action can have a `default`", hint)
    if variable.domain:
        return {"default": constant_member(node, variable.domain, scope)}
    value = constant(node, scope)
    if variable.kind == "count" and (value < 0 or value % 1):
        raise Fault(Code.OUT_OF_RANGE, node.span, f"{value:.15g} is no count", "a count is 0, 1, 2, ...")
    return {"default": value}
