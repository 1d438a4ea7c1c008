"""Unrolling `for`. Loops are counted before any body is checked, so a huge one is refused at once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..syntax import tree
from ..syntax.codes import Code
from ..syntax.reporting import Fault
from ..syntax.tree import Loop, Node, Repeatable, RuleStatement
from .domains import domain_of, numbers_of
from .expressions import Number
from .scope import Scope
from .symbols import Symbols, check_new_name
from .values import Value

# A statement counts against the limit once, and once more for every so many nodes of its tree.
NODES_A_STATEMENT = 25


@dataclass(frozen=True)
class Instance:
    """A statement in one turn of the loops around it."""

    statement: Repeatable
    counters: Mapping[str, Value]

    @property
    def circumstance(self) -> str:
        turns = ", ".join(f"{name} = {value.constant}" for name, value in self.counters.items())
        return f" (in the turn {turns})" if turns else ""


def unrolled(statements: Sequence[Node], symbols: Symbols) -> list[Instance]:
    costs: dict[int, int] = {}
    for statement in statements:
        if isinstance(statement, RuleStatement) and len(statement.targets) > 1:
            symbols.spend("expansion", "statements", _cost(statement, costs), statement.span, "this rule")
    outer = [statement for statement in statements if isinstance(statement, Repeatable | Loop)]
    return list(_instances(outer, {}, symbols, costs))


def _cost(statement: Node, costs: dict[int, int]) -> int:
    if id(statement) not in costs:
        copies = len(statement.targets) if isinstance(statement, RuleStatement) and not statement.joint else 1
        body = statement.body if isinstance(statement, RuleStatement) else statement
        body = statement.domain if isinstance(statement, Loop) else body
        costs[id(statement)] = copies * (1 + sum(1 for _ in tree.descend(body)) // NODES_A_STATEMENT)
    return costs[id(statement)]


def _instances(
    statements: Sequence[Node], counters: Mapping[str, Value], symbols: Symbols, costs: dict[int, int]
) -> Iterator[Instance]:
    for statement in statements:
        if isinstance(statement, Repeatable):
            yield Instance(statement, counters)
        elif isinstance(statement, Loop):
            turns = None
            with symbols.report.attempt():
                turns = _turns(statement, Scope(symbols, counters, constant=True), costs)
            if turns is None:
                _give_up(statement, symbols)
            for value in turns or ():
                yield from _instances(
                    statement.statements, {**counters, statement.counter.text: value}, symbols, costs
                )
        else:
            hint = "a loop repeats rules, `observe`, `require` and rewards; declare an array before it, as in up[1..N]"
            symbols.report.add(Code.MISPLACED, statement.span, "this statement cannot stand in a loop", hint)
            _give_up(statement, symbols)


def _give_up(statement: Node, symbols: Symbols) -> None:
    symbols.unread.update(node.text for node in tree.descend(statement) if isinstance(node, tree.Name))


def _turns(loop: Loop, scope: Scope, costs: dict[int, int]) -> Iterator[Value]:
    counter, symbols = loop.counter, scope.symbols
    check_new_name(counter)
    if sort := scope.sort_of(counter.text):
        raise Fault(
            Code.DUPLICATE,
            counter.span,
            f"`{counter.text}` is a {sort} already",
            "give the counter another name",
        )
    domain = None if isinstance(loop.domain, tree.Range) else domain_of(loop.domain, scope, "this loop")
    numbers = (
        numbers_of(loop.domain, scope) if isinstance(loop.domain, tree.Range) else range(len(domain or ()))
    )
    cost = len(numbers) * max(1, sum(_cost(statement, costs) for statement in loop.statements))
    cause = f"the loop over `{counter.text}`, with {len(numbers):,} turns,"
    symbols.spend("expansion", "statements", cost, tree.between(counter.span, loop.domain.span), cause)
    return (Value(Number(float(number)), domain) for number in numbers)
