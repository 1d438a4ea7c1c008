"""Everything that has a name. Statements come in any order, so each is checked after those that it reads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from ..errors import Span
from ..syntax import tree
from ..syntax.codes import Code
from ..syntax.reporting import Fault
from ..syntax.tree import Const, Declaration, DomainDefinition, Name, Node, Param, Setting
from ..syntax.vocabulary import TYPES
from .domains import domain_of
from .graphs import ordered
from .lowering import constant, lower, whole
from .parameters import declare_parameter
from .scope import Scope
from .settings import Settings
from .symbols import Symbols, check_new_name
from .variables import declare_variables

SORTS = {Const: "constant", DomainDefinition: "domain", Declaration: "variable", Param: "parameter"}
Definition = Const | DomainDefinition | Param


def declare(statements: Sequence[Node], symbols: Symbols) -> Settings:
    owners = _claim_names(statements, symbols)
    settings, scope = Settings(symbols), Scope(symbols, constant=True)
    definitions = {name: s for name, s in owners.items() if isinstance(s, Definition)}
    for statement in statements:
        for node in _types(statement):
            keys = [entry.key for entry in node.entries] if isinstance(node, tree.Braces) else []
            symbols.labels.update(key.text for key in keys if isinstance(key, Name | tree.Quoted))
    reads = {name: _reads(statement, definitions, settings) for name, statement in definitions.items()}
    order, cycles = ordered(reads)
    for cycle in cycles:
        title = f"`{cycle[0]}` is defined in terms of itself: {' -> '.join(reversed(cycle))}"
        symbols.report.add(
            Code.CIRCULAR, definitions[cycle[0]].name.span, title, "give one of them a value of its own"
        )
    for name in order:
        with _checking(name, definitions[name].name.span, symbols, settings):
            _define(definitions[name], settings, scope)
    for statement in statements:
        if isinstance(statement, Declaration):
            names = {
                each.name.text: each
                for each in reversed(statement.names)
                if owners.get(each.name.text) is statement
            }
            with symbols.report.attempt():
                declare_variables(statement, list(reversed(names.values())), scope)
    return settings


def _claim_names(statements: Sequence[Node], symbols: Symbols) -> dict[str, Node]:
    owners: dict[str, Node] = {}
    for statement in statements:
        names = [statement.name] if isinstance(statement, Definition) else []
        for name in [each.name for each in statement.names] if isinstance(statement, Declaration) else names:
            with symbols.report.attempt():
                if name.text in owners:
                    title = f"`{name.text}` is declared already, on line {owners[name.text].span.line}"
                    raise Fault(
                        Code.DUPLICATE,
                        name.span,
                        title,
                        "constants, domains, variables and parameters share their names",
                    )
                # A name that is refused stays unread, so that its uses draw no more errors.
                known = name.text in symbols.unread
                symbols.unread.add(name.text)
                check_new_name(name)
                if isinstance(statement, DomainDefinition) and name.text in TYPES:
                    raise Fault(
                        Code.RESERVED, name.span, f"`{name.text}` is a type already", "choose another name"
                    )
                if not known:
                    symbols.unread.discard(name.text)
                owners[name.text], symbols.declared[name.text] = statement, SORTS[type(statement)]
    return owners


def _types(statement: Node) -> Sequence[Node | None]:
    """The parts of a statement that spell domains."""
    if isinstance(statement, Declaration):
        return [statement.type, *(axis for each in statement.names for axis in each.indices)]
    if isinstance(statement, Param):
        return [*statement.axes, statement.outcomes]
    return [statement.domain] if isinstance(statement, DomainDefinition | tree.Loop) else []


def _reads(statement: Definition, definitions: dict[str, Definition], settings: Settings) -> list[str]:
    nodes = [node for node in _types(statement) if node and not isinstance(node, tree.Braces)]
    if not isinstance(statement, DomainDefinition) and statement.name.text not in settings.whole:
        nodes.append(statement.value)
    parts = list(tree.descend(*nodes))
    functions = {id(part.name) for part in parts if isinstance(part, tree.Applied)}
    return [p.text for p in parts if isinstance(p, Name) and p.text in definitions and id(p) not in functions]


@contextmanager
def _checking(name: str, span: Span, symbols: Symbols, settings: Settings) -> Iterator[None]:
    symbols.report.circumstance = f" (with `{name}` as it was set)" if name in settings else ""
    with symbols.report.attempt():
        yield
    symbols.report.circumstance = ""


def _define(statement: Definition, settings: Settings, scope: Scope) -> None:
    name, span, symbols = statement.name.text, statement.name.span, scope.symbols
    if isinstance(statement, DomainDefinition):
        symbols.domains[name] = replace(domain_of(statement.domain, scope, f"`{name}`"), name=name)
        return
    value = settings.value(name, span) if name in settings.whole else statement.value
    if isinstance(statement, Param):
        declare_parameter(replace(statement, value=value), settings.overrides(name, span), scope)
        return
    if isinstance(value, tree.Unknown):
        raise Fault(
            Code.MISPLACED_UNKNOWN, value.span, "a constant cannot be unknown", f"write `param {name} = ?`"
        )
    found = lower(value, scope)
    if (
        found.label is not None
        and found.label not in symbols.labels
        and name in settings
        and not isinstance(statement.value, tree.Quoted)
    ):
        raise Fault(
            Code.BAD_SETTING, span, f"`{found.label}` is neither a number nor a label", "give a number"
        )
    symbols.constants[name] = found


def single(statements: Sequence[Node], word: str, symbols: Symbols) -> Node | None:
    """The first of statements that may stand only once."""
    for extra in statements[1:]:
        title = f"`{word}` is given already, on line {statements[0].span.line}"
        symbols.report.add(Code.DUPLICATE, extra.span, title, "remove one of the two")
    return statements[0] if statements else None


def planning_settings(
    statements: Sequence[Node], settings: Settings, symbols: Symbols
) -> tuple[int | None, float]:
    """The horizon and the discount."""
    found: dict[str, float] = {}
    for word in ("horizon", "discount"):
        statement = single(
            [s for s in statements if isinstance(s, Setting) and s.name.text == word], word, symbols
        )
        span = statement.span if statement else Span(symbols.source.file, 1, 1, 1, 1)
        with _checking(word, span, symbols, settings):
            node = statement.value if isinstance(statement, Setting) else None
            if word in settings:
                node = None if str(settings.whole[word]).lower() == "none" else settings.value(word, span)
            if node:
                found[word] = (_horizon if word == "horizon" else _discount)(
                    node, Scope(symbols, constant=True)
                )
    return int(found["horizon"]) if "horizon" in found else None, found.get("discount", 1.0)


def _horizon(node: Node, scope: Scope) -> float:
    horizon = whole(node, scope, "the horizon")
    if horizon < 1:
        hint = "leave it out for a process that never ends"
        raise Fault(Code.OUT_OF_RANGE, node.span, f"the horizon must be at least 1, but is {horizon}", hint)
    scope.symbols.report.require("slices", horizon, node.span, f"the horizon is {horizon:,} slices")
    return horizon


def _discount(node: Node, scope: Scope) -> float:
    discount = constant(node, scope)
    if not 0 <= discount <= 1:
        hint = "it is a factor: for a rate of 3% a slice, write 1 / 1.03"
        raise Fault(
            Code.OUT_OF_RANGE, node.span, f"the discount must be in [0, 1], but is {discount:.9g}", hint
        )
    return discount
