"""Lists, maps and partly indexed parameters, taken apart one axis at a time."""

from ..syntax import tree
from ..syntax.codes import Code
from ..syntax.reporting import Fault, Reported
from ..syntax.tree import Braces, Entry, Indexed, Name, Node, Vector
from ..syntax.wording import counted, listed
from .ir import Domain, Formula, Parameter
from .lowering import constant_member
from .scope import Scope
from .values import described


def partly_indexed(node: Node, scope: Scope) -> tuple[Parameter | Formula, tuple[Node, ...]] | None:
    """The parameter and the indices of a reference that leaves at least one axis open."""
    if not isinstance(node, Name | Indexed):
        return None
    name, indices = (node.text, ()) if isinstance(node, Name) else (node.name.text, node.indices)
    if scope.sort_of(name) != "parameter":
        return None
    if (array := scope.symbols.array(name)) is None:
        raise Reported
    return (array, indices) if len(indices) < len(array.axes) else None


def is_array(node: Node, scope: Scope) -> bool:
    return isinstance(node, Vector | Braces) or partly_indexed(node, scope) is not None


def items_of(node: Vector, domain: Domain) -> tuple[Node, ...]:
    if len(node.items) != len(domain):
        title = f"this list has {counted(len(node.items), 'item')}, but {described(domain)} has {len(domain)}"
        raise Fault(
            Code.WRONG_COUNT, node.span, title, f"give one for each of {listed(domain.labels, ' and ')}"
        )
    return node.items


def value_of(entry: Entry) -> Node:
    if entry.value is None:
        hint = "an entry of a map is `label: number`"
        raise Fault(Code.SYNTAX, entry.span, "this entry has no value", hint)
    return entry.value


def spread(node: Node, domain: Domain, scope: Scope, in_order: bool = False) -> tuple[Node, ...]:
    """What `node` holds for each member of `domain`. A parameter's axis is matched by its labels, or else
    by position where it is numbered, or where `in_order` allows that for other labels too."""
    if isinstance(node, Vector):
        return items_of(node, domain)
    if isinstance(node, Braces):
        return _by_label(node, domain, scope)
    if found := partly_indexed(node, scope):
        array, indices = found
        axis = array.axes[len(indices)].domain
        labels = domain.labels if set(domain.labels) <= set(axis.labels) else axis.labels
        foreign = labels != domain.labels and axis.kind == "labels"
        if len(labels) != len(domain) or (foreign and not in_order):
            raise mismatch(node, array.name, axis, domain)
        name = Name(node.span, array.name)
        return tuple(Indexed(node.span, name, (*indices, tree.Quoted(node.span, label))) for label in labels)
    hint = f"write a list with an item for each of {listed(domain.labels, ' and ')}"
    raise Fault(Code.WRONG_TYPE, node.span, "a list is needed here", hint)


def mismatch(node: Node, name: str, axis: Domain, domain: Domain) -> Fault:
    title = f"`{name}` runs over {described(axis)} here, but {described(domain)} is needed"
    return Fault(Code.WRONG_TYPE, node.span, title, "declare both with one domain")


def _by_label(node: Braces, domain: Domain, scope: Scope) -> tuple[Node, ...]:
    given: dict[int | None, Node] = {}

    def add(entry: Entry) -> None:
        position = None if entry.key is None else constant_member(entry.key, domain, scope)
        if position in given:
            label = "else" if position is None else domain.labels[position]
            raise Fault(Code.DUPLICATE, entry.span, f"`{label}` has a value already", "remove one of the two")
        given[position] = value_of(entry)

    scope.symbols.report.each(add, node.entries)
    lacking = [label for position, label in enumerate(domain.labels) if position not in given]
    if lacking and None not in given:
        title = f"this map has no value for {listed(lacking, ' and ')}"
        raise Fault(Code.WRONG_COUNT, node.span, title, "name every label, or end with `else: VALUE`")
    return tuple(given.get(position) or given[None] for position in range(len(domain)))
