"""Holding lowered expressions to the limits, since every later stage recurses over them."""

from collections.abc import Iterable

from ..errors import Span
from .expressions import Call, Choose, Expr, Family, Lookup, Point, Result, Row, Weights
from .symbols import Symbols

# numpy broadcasts over 32 axes, and t and the child take one each.
MOST_AXES = 30


def parts(node: Expr | Result) -> tuple[Expr, ...]:
    match node:
        case Call() | Family():
            return node.arguments
        case Lookup() | Row():
            return node.indices
        case Choose():
            return (node.index, *node.options)
        case Point():
            return (node.value,)
        case Weights():
            return (*(part for entry in node.entries for part in entry), *filter(None, [node.others]))
    return ()


def measure(nodes: Iterable[Expr | Result], symbols: Symbols, span: Span, what: str) -> tuple[int, int]:
    """The depth and the number of operations of `nodes`, with each derived parameter written out."""
    level, depth, deepest, operations = list(nodes), 0, 0, 0
    while level:
        depth += 1
        deepest = max(deepest, depth)
        for node in level:
            inner, more = symbols.formula_sizes.get(node.name, (0, 0)) if isinstance(node, Lookup) else (0, 0)
            deepest = max(deepest, depth + inner)
            operations += more + isinstance(node, Call | Choose | Lookup)
        title = f"{what}, with the parameters that it is derived from written out,"
        symbols.report.require("nesting", deepest, span, f"{title} nests too deeply")
        symbols.report.require(
            "expansion", operations, span, f"{title} takes {operations:,} operations or more"
        )
        level = [part for node in level for part in parts(node)]
    return deepest, operations
