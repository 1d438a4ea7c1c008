"""The parser's callbacks: each method takes the parts of one grammar rule, and makes its node."""

import json
from dataclasses import replace
from typing import Any

from lark import Token, Transformer

from ..errors import Span
from . import tree
from .codes import Code
from .reporting import Fault
from .tree import Name, Node

Parts = list[Any]


class Placed(Token):
    """A token that knows its file, since one parser serves all files and threads."""

    __slots__ = ("span",)
    span: Span


def _span(parts: Parts) -> Span:
    """From the first to the last of the parts that are present."""
    first, last = parts[0] or parts[1], parts[-1]
    if not isinstance(last, (Node, Placed)):
        last = next(part for part in reversed(parts) if isinstance(part, (Node, Placed)))
    return first.span if first is last else tree.between(first.span, last.span)


class Builder(Transformer):
    def start(self, parts: Parts) -> tuple[Node, ...]:
        return tuple(part for part in parts if isinstance(part, Node))

    list = items = block = start

    def model(self, parts: Parts) -> Node:
        return tree.ModelName(_span(parts), parts[1].text)

    def setting(self, parts: Parts) -> Node:
        return tree.Setting(_span(parts), self.name(parts), parts[1])

    def const(self, parts: Parts) -> Node:
        return tree.Const(_span(parts), parts[1], parts[3])

    def domain_definition(self, parts: Parts) -> Node:
        return tree.DomainDefinition(_span(parts), parts[1], parts[3])

    def declaration(self, parts: Parts) -> Node:
        role, names, _, *details = parts
        return tree.Declaration(_span(parts), str(role), names, *details)

    def declared(self, parts: Parts) -> Node:
        return tree.Indexed(_span(parts), parts[0], parts[2] or ())

    def kind(self, parts: Parts) -> tuple[Node | None, Node | None]:
        kind, outcomes, *_ = (*self.start(parts), None, None)
        return kind, outcomes

    def column(self, parts: Parts) -> Node | None:
        return parts[-1]

    default = column

    def cuts(self, parts: Parts) -> Node | None:
        return parts[0] and tree.Vector(_span(parts), parts[2])

    def timing(self, parts: Parts) -> Name | None:
        return parts[0] and self.name(parts)

    static = timing

    def param(self, parts: Parts) -> Node:
        _, declared, (kind, outcomes), _, value = parts
        return tree.Param(_span(parts), declared.name, declared.indices, kind, outcomes, value)

    def targets(self, parts: Parts) -> tuple[Any, tuple[Node, ...], bool]:
        joint = len(parts) > 1
        return parts[0] if joint else parts[0][0], parts[joint], joint

    def parents(self, parts: Parts) -> tuple[Node, ...]:
        return parts[-1] or ()

    def rule(self, parts: Parts) -> Node:
        timing, (first, targets, joint), parents, body = parts
        return tree.RuleStatement(_span([timing, first, body]), timing, targets, joint, parents, body)

    def reward(self, parts: Parts) -> Node:
        return tree.RewardStatement(_span(parts), parts[0], *parts[2:])

    def observe(self, parts: Parts) -> Node:
        return tree.Observe(_span([parts[0], *parts[1], parts[-1]]), parts[1], parts[-1])

    def require(self, parts: Parts) -> Node:
        return tree.Require(_span(parts), parts[1])

    def loop(self, parts: Parts) -> Node:
        return tree.Loop(_span(parts), parts[1], parts[3], parts[5])

    def body(self, parts: Parts) -> Node:
        return tree.Body(_span(parts), str(parts[0]), (tree.TableRow(parts[1].span, (), None, parts[1]),))

    def table(self, parts: Parts) -> Node:
        return tree.Body(_span(parts), "{", parts[1])

    def row(self, parts: Parts) -> Node:
        return tree.TableRow(_span([*parts[0], parts[-1]]), parts[0], parts[-3], parts[-1])

    def guarded_row(self, parts: Parts) -> Node:
        return tree.TableRow(_span(parts), (), parts[1], parts[3])

    def else_row(self, parts: Parts) -> Node:
        return tree.TableRow(_span(parts), (), None, parts[2])

    def pattern(self, parts: Parts) -> Node:
        return tree.Pattern(_span(parts), self.start(parts))

    def range(self, parts: Parts) -> Node:
        return tree.Range(_span(parts), parts[0], parts[2])

    def conditional(self, parts: Parts) -> Node:
        return tree.Conditional(_span(parts), *parts[::2])

    def sum(self, parts: Parts) -> Node:
        return tree.Chain(_span(parts), tuple(parts[::2]), tuple(map(str, parts[1::2])))

    disjunction = conjunction = comparison = product = power = sum

    def unary(self, parts: Parts) -> Node:
        return tree.Unary(_span(parts), str(parts[0]), parts[1])

    def number(self, parts: Parts) -> Node:
        return tree.Numeral(parts[0].span, float(parts[0]))

    def unknown(self, parts: Parts) -> Node:
        return tree.Unknown(_span(parts), *self.start(parts))

    def group(self, parts: Parts) -> Node:
        return replace(parts[1], span=_span(parts))

    def vector(self, parts: Parts) -> Node:
        return tree.Vector(_span(parts), parts[1])

    def braces(self, parts: Parts) -> Node:
        return tree.Braces(_span(parts), parts[1])

    def entry(self, parts: Parts) -> Node:
        return tree.Entry(_span(parts), parts[0] if isinstance(parts[0], Node) else None, parts[-1])

    def index(self, parts: Parts) -> Node:
        return tree.Indexed(_span(parts), parts[0], parts[2])

    def call(self, parts: Parts) -> Node:
        return tree.Applied(_span(parts), parts[0], parts[2])

    def name(self, parts: Parts) -> Name:
        return Name(parts[0].span, str(parts[0]))

    def text(self, parts: Parts) -> Node:
        span = parts[0].span
        try:
            text = json.loads(parts[0], strict=False)
            text.encode()
        except ValueError:
            hint = r"inside quotes, write \\ for a backslash and \" for a quote"
            raise Fault(
                Code.BAD_TEXT, span, "this quoted text has an escape that means nothing", hint
            ) from None
        return tree.Quoted(span, text)
