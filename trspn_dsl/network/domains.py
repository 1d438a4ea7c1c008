"""The domains that types, axes and loops spell."""

from ..syntax import tree
from ..syntax.codes import Code
from ..syntax.reporting import Fault, Reported
from ..syntax.tree import Name, Node
from ..syntax.vocabulary import RESERVED
from .ir import BOOL, Domain
from .lowering import whole
from .scope import Scope
from .symbols import reserved

FORMS = "write bool, a range such as 1..3, labels such as {low, high}, or a domain's name"


def numbers_of(node: tree.Range, scope: Scope) -> range:
    low, high = scope.symbols.report.each(
        lambda end: whole(end, scope, "the end of a range"), (node.low, node.high)
    )
    return range(low, high + 1)


def domain_of(node: Node, scope: Scope, owner: str) -> Domain:
    """`owner` names what the domain is for, in messages."""
    if isinstance(node, tree.Range):
        return _range(node, scope, owner)
    if isinstance(node, tree.Braces):
        return _label_set(node, scope)
    if isinstance(node, Name):
        return _named(node, scope)
    raise Fault(Code.BAD_DOMAIN, node.span, "this is no domain", FORMS)


def _range(node: tree.Range, scope: Scope, owner: str) -> Domain:
    numbers, symbols = numbers_of(node, scope), scope.symbols
    spelling = f"{numbers.start}..{numbers.stop - 1}"
    if not numbers:
        raise Fault(Code.BAD_DOMAIN, node.span, f"the range {spelling} is empty", "write the lower end first")
    if numbers not in symbols.ranges:
        symbols.spend(
            "expansion", "members of ranges", len(numbers), node.span, f"the range {spelling} of {owner}"
        )
        symbols.ranges[numbers] = Domain(tuple(map(str, numbers)), "range")
    return symbols.ranges[numbers]


def _label_set(node: tree.Braces, scope: Scope) -> Domain:
    labels: dict[str, None] = {}

    def add(entry: tree.Entry) -> None:
        label = _label(entry)
        if label in labels:
            raise Fault(Code.DUPLICATE, entry.span, f"the label `{label}` is in this set twice", "remove one")
        labels[label] = None

    scope.symbols.report.each(add, node.entries)
    if not labels:
        raise Fault(Code.BAD_DOMAIN, node.span, "this label set is empty", FORMS)
    return Domain(tuple(labels))


def _label(entry: tree.Entry) -> str:
    key = entry.key
    if key is None:
        raise reserved(Name(entry.span, "else"))
    if entry.value or not isinstance(key, Name | tree.Quoted):
        hint = 'a label is a name or quoted text, such as "5"; consecutive numbers are a range, such as 1..3'
        raise Fault(Code.BAD_DOMAIN, entry.span, "this is no label", hint)
    if isinstance(key, Name) and key.text in RESERVED:
        fault = reserved(key)
        fault.hint = "the type with false and true is `bool`" if key.text in BOOL.labels else fault.hint
        raise fault
    if not key.text.strip():
        raise Fault(
            Code.BAD_DOMAIN, entry.span, "a label cannot be empty", "an empty cell in the data is a blank"
        )
    return key.text


def _named(name: Name, scope: Scope) -> Domain:
    text, symbols = name.text, scope.symbols
    sort = scope.sort_of(text)
    if text == "bool":
        return BOOL
    if text in symbols.domains:
        return symbols.domains[text]
    if sort == "domain":
        raise Reported
    if text in ("real", "count"):
        raise Fault(
            Code.BAD_DOMAIN, name.span, f"a finite domain is needed here, and `{text}` is not one", FORMS
        )
    if sort:
        hint = (
            f"write 1..{text}" if sort == "constant" else "give the labels a name with `domain`, and use that"
        )
        raise Fault(Code.BAD_DOMAIN, name.span, f"`{text}` is a {sort}, not a domain", hint)
    advice = f"{FORMS}; a variable may also be real or count"
    raise symbols.undeclared(name, "domain", [*symbols.named("domain"), "bool", "real", "count"], advice)
