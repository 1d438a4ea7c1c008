"""Expressions as text that does not depend on their layout or starting values, for the names of unknowns."""

from . import tree


def spelled(node: tree.Node) -> str:
    match node:
        case tree.Name():
            return node.text
        case tree.Quoted():
            return f'"{node.text}"'
        case tree.Numeral():
            return f"{node.value:.15g}"
        case tree.Indexed():
            return f"{node.name.text}[{', '.join(map(spelled, node.indices))}]"
        case tree.Applied():
            return f"{node.name.text}({', '.join(map(spelled, node.arguments))})"
        case tree.Unary():
            return node.operator + " " * node.operator.isalpha() + _operand(node.operand)
        case tree.Chain():
            signed = (f" {sign} {_operand(part)}" for sign, part in zip(node.operators, node.operands[1:]))
            return _operand(node.operands[0]) + "".join(signed)
        case tree.Conditional():
            return f"{_operand(node.then)} if {_operand(node.condition)} else {_operand(node.otherwise)}"
        case tree.Unknown():
            return "?"
    return f"[{', '.join(map(spelled, tree.children(node)))}]"


def _operand(node: tree.Node) -> str:
    return f"({spelled(node)})" if isinstance(node, tree.Chain | tree.Conditional) else spelled(node)


def terms_of_unknowns(node: tree.Node) -> dict[int, str]:
    """For each `?` that is a factor of a product or a power, by its `id`: that term, as in "? * last(hr)"."""
    terms = {}
    for part in tree.descend(node):
        if isinstance(part, tree.Chain) and part.operators[0] in ("*", "/", "%", "^"):
            for operand in part.operands:
                while isinstance(operand, tree.Unary):
                    operand = operand.operand
                if isinstance(operand, tree.Unknown):
                    terms[id(operand)] = spelled(part)
    return terms
