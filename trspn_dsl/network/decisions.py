"""The statements that only planning reads: rewards, `observe` and `require`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import Span
from ..syntax import tree
from ..syntax.codes import Code
from ..syntax.reporting import Fault
from ..syntax.tree import Node, Observe, Require, RewardStatement
from .coverage import Times
from .expressions import Call, Choose, Expr, Lookup, Parent, Point, Result, Time, walk
from .folding import call
from .ir import BOOL, Network, Requirement, Reveal, Reward, Variable
from .lowering import COMPARISONS, number, truth, variable_of
from .scope import Scope
from .sizes import measure, parts
from .symbols import check_new_name
from .tables import Tables, header_of
from .values import ONE, ZERO


def reward_times(timing: str, horizon: int | None) -> Times:
    if timing == "final":
        return Times(horizon, horizon) if horizon else Times(1, 0)
    first = int(timing == "transition")
    return Times(first, first + (horizon or 1) - 1)


def reward_of(statement: RewardStatement, tables: Tables, outer: Scope) -> Reward:
    report, name = outer.symbols.report, statement.name
    timing: Any = statement.timing.text if statement.timing else "slice"
    if statement.timing and timing == "initial":
        hint = "write a plain `reward` with a row `if t == 0 -> ...`"
        raise Fault(Code.MISPLACED, statement.timing.span, "there is no `initial reward`", hint)
    if statement.body.sign == "~":
        raise Fault(
            Code.WRONG_TYPE, statement.body.span, "a reward is a value, not a distribution", "write `=`"
        )
    with report.attempt():
        check_new_name(name)
    header = header_of(
        statement.parents, tree.between(statement.span, (name, *statement.parents)[-1].span), outer
    )
    for parent, span in zip(header.listed, header.spans):
        if refusal := _refusal(timing, parent, outer.symbols.variables[parent.variable]):
            report.add(Code.BAD_PARENT, span, *refusal)
    scope = header.scope(outer)

    def finish(node: Node, title: str, reach: np.ndarray | None) -> Result:
        if reach is not None:
            hint = "no data speaks of rewards; declare a `param`, and give it a value or use it in a rule too"
            raise Fault(Code.MISPLACED_UNKNOWN, node.span, "a reward cannot hold a `?`", hint)
        return Point(number(node, scope))

    times = reward_times(timing, outer.symbols.horizon)
    cases = tables.cases(statement.body, header, times, f"the reward `{name.text}`", scope, finish)
    return Reward(name.text, timing, header.parents, cases, statement.span)


def _refusal(timing: str, parent: Parent, variable: Variable) -> tuple[str, str] | None:
    kind = "a reward" if timing == "slice" else f"a {timing} reward"
    if parent.lag != "now" and timing != "transition":
        return (
            f"{kind} reads only its own slice, not `{parent}`",
            "a `transition reward` may read the slice before",
        )
    if variable.role == "action" and parent.lag == "now" and timing != "slice":
        hint = f"write prev({parent})" if timing == "transition" else "no action is taken in the last slice"
        return f"{kind} cannot read the action `{parent}`", hint
    return None


def _condition(
    node: Node, allows: Callable[[Parent, Variable], bool], word: str, hint: str, scope: Scope
) -> Expr:
    """A condition without a header: its parents are what it reads."""
    variables = scope.symbols.variables

    def admit(parent: Parent, span: Span) -> None:
        if not allows(parent, variables[parent.variable]):
            raise Fault(Code.BAD_PARENT, span, f"`{word}` cannot read `{parent}`", hint)

    words = (part.text for part in tree.descend(node) if isinstance(part, tree.Name))
    names = frozenset(name for name in words if name in variables and allows(Parent(name), variables[name]))
    condition = truth(node, replace(scope, admit=admit, header=names))
    measure([condition], scope.symbols, node.span, "this condition")
    return condition


def _parents(condition: Expr) -> tuple[Parent, ...]:
    return tuple(dict.fromkeys(part for part in walk(condition) if isinstance(part, Parent)))


def reveals_of(statement: Observe, scope: Scope) -> list[Reveal]:
    symbols = scope.symbols

    def hidden(node: Node) -> str:
        variable = symbols.variables[variable_of(node, scope)]
        if variable.role != "hidden":
            title = f"`observe` is for hidden variables, but `{variable.name}` is declared `{variable.role}`"
            raise Fault(Code.BAD_TARGET, node.span, title, "the planner always sees it; declare it `hidden`")
        return variable.name

    def allows(parent: Parent, variable: Variable) -> bool:
        return parent.lag == "prev" and variable.role == "action"

    names: list[str] = []
    with symbols.report.attempt():
        names = symbols.report.each(hidden, statement.targets)
    hint = "its condition may read `t` and `prev` of actions"
    condition = (
        _condition(statement.condition, allows, "observe", hint, scope) if statement.condition else ONE
    )
    initially = _in_slice_zero(condition, symbols.draft)
    return [Reveal(name, _parents(condition), condition, initially, statement.span) for name in names]


def _in_slice_zero(node: Expr, network: Network) -> Expr:
    """Before slice 0 a bool action is false, and any comparison with another action is false too."""
    if isinstance(node, Parent | Time):
        return ZERO
    if isinstance(node, Lookup):
        return Lookup(node.name, tuple(_in_slice_zero(index, network) for index in node.indices))
    if isinstance(node, Choose):
        index, *options = (_in_slice_zero(part, network) for part in (node.index, *node.options))
        return Choose(index, tuple(options))
    if not isinstance(node, Call):
        return node
    if node.function in COMPARISONS and any(_reads_choice(argument, network) for argument in node.arguments):
        return ZERO
    return call(node.function, *(_in_slice_zero(argument, network) for argument in node.arguments))


def _reads_choice(node: Expr, network: Network) -> bool:
    """Whether a non-bool action is read here, and not inside a comparison of its own."""
    if isinstance(node, Parent):
        return network.domain(node.variable) != BOOL
    if isinstance(node, Call) and node.function in COMPARISONS:
        return False
    return any(_reads_choice(part, network) for part in parts(node))


def requirement_of(statement: Require, scope: Scope) -> Requirement:
    def allows(parent: Parent, variable: Variable) -> bool:
        seen = variable.role in ("action", "input") or (
            variable.role == "observed" and variable.kind == "finite"
        )
        return parent.lag == "now" and seen

    hint = "it may read this slice's actions, inputs and finite observed variables, and `t`"
    condition = _condition(statement.condition, allows, "require", hint, scope)
    return Requirement(_parents(condition), condition, statement.span)
