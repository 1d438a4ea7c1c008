"""The syntax tree. Two trees are equal when they say the same, wherever their words stand."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..errors import Span


@dataclass(frozen=True)
class Node:
    span: Span = field(compare=False, repr=False)


@dataclass(frozen=True)
class Numeral(Node):
    value: float


@dataclass(frozen=True)
class Name(Node):
    """Any bare word in an expression, `t` and `true` too."""

    text: str


@dataclass(frozen=True)
class Quoted(Node):
    text: str


@dataclass(frozen=True)
class Unknown(Node):
    start: Node | None = None


@dataclass(frozen=True)
class Indexed(Node):
    name: Name
    indices: tuple[Node, ...]


@dataclass(frozen=True)
class Applied(Node):
    name: Name
    arguments: tuple[Node, ...]


@dataclass(frozen=True)
class Unary(Node):
    operator: str
    operand: Node


@dataclass(frozen=True)
class Chain(Node):
    """Operands joined by operators of one precedence. It is flat, so that a long sum is not a deep tree."""

    operands: tuple[Node, ...]
    operators: tuple[str, ...]


@dataclass(frozen=True)
class Conditional(Node):
    then: Node
    condition: Node
    otherwise: Node


@dataclass(frozen=True)
class Vector(Node):
    items: tuple[Node, ...]


@dataclass(frozen=True)
class Entry(Node):
    """`key` is None for `else`, and `value` is None in a label set."""

    key: Node | None
    value: Node | None


@dataclass(frozen=True)
class Braces(Node):
    """A label set or a map."""

    entries: tuple[Entry, ...]


@dataclass(frozen=True)
class Range(Node):
    low: Node
    high: Node


@dataclass(frozen=True)
class Pattern(Node):
    """`_` has no alternatives."""

    alternatives: tuple[Node, ...]


@dataclass(frozen=True)
class TableRow(Node):
    """A row that starts with `if` or `else` has no patterns."""

    patterns: tuple[Pattern, ...]
    guard: Node | None
    result: Node


@dataclass(frozen=True)
class Body(Node):
    """`sign` is "~", "=" or "{". The first two have one row, which matches everything."""

    sign: str
    rows: tuple[TableRow, ...]


@dataclass(frozen=True)
class ModelName(Node):
    name: str


@dataclass(frozen=True)
class Setting(Node):
    """`horizon` or `discount`."""

    name: Name
    value: Node


@dataclass(frozen=True)
class Const(Node):
    name: Name
    value: Node


@dataclass(frozen=True)
class DomainDefinition(Node):
    name: Name
    domain: Node


@dataclass(frozen=True)
class Declaration(Node):
    """Variables of one role and type. The indices of each of `names` are the axes of an array."""

    role: str
    names: tuple[Indexed, ...]
    type: Node
    column: Quoted | None
    cuts: Vector | None
    static: Name | None
    default: Node | None


@dataclass(frozen=True)
class Param(Node):
    name: Name
    axes: tuple[Node, ...]
    kind: Name | None
    outcomes: Node | None
    value: Node


@dataclass(frozen=True)
class RuleStatement(Node):
    timing: Name | None
    targets: tuple[Node, ...]
    joint: bool
    parents: tuple[Node, ...]
    body: Body


@dataclass(frozen=True)
class RewardStatement(Node):
    timing: Name | None
    name: Name
    parents: tuple[Node, ...]
    body: Body


@dataclass(frozen=True)
class Observe(Node):
    targets: tuple[Node, ...]
    condition: Node | None


@dataclass(frozen=True)
class Require(Node):
    condition: Node


@dataclass(frozen=True)
class Loop(Node):
    counter: Name
    domain: Node
    statements: tuple[Node, ...]


Repeatable = RuleStatement | RewardStatement | Observe | Require


def children(node: Node) -> list[Node]:
    found: list[Node] = []
    for value in vars(node).values():
        if isinstance(value, Node):
            found.append(value)
        elif type(value) is tuple and value and isinstance(value[0], Node):
            found += value
    return found


def descend(*nodes: Node) -> Iterator[Node]:
    """Every node at or under `nodes`, in the order of the text. It does not recurse, so any depth is safe."""
    pending = list(reversed(nodes))
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(children(node))


def between(first: Span, last: Span) -> Span:
    return Span(first.file, first.line, first.column, last.end_line, last.end_column)
