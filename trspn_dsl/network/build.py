"""The front end in one screen: the text of a .dbn file to a checked `Network`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import PurePath

from ..errors import Diagnostic, Span, SpecError
from ..limits import Limits
from ..syntax import tree
from ..syntax.codes import Code
from ..syntax.lines import Line
from ..syntax.parser import Parsed, open_text, parse
from ..syntax.tree import Node
from .decisions import requirement_of, reveals_of, reward_of
from .declarations import declare, planning_settings, single
from .ir import Network, Requirement, Reveal, Reward, Source, Variable
from .loops import Instance, unrolled
from .rules import Rules
from .scope import Scope
from .spelling import check_words
from .symbols import Symbols
from .tablecheck import TableCheck
from .tables import Tables


@dataclass(frozen=True)
class Analysis:
    """All that could be made of a spec. With errors, `network` lacks the parts at fault, or is None."""

    statements: Sequence[Node]
    lines: Sequence[Line]
    symbols: Symbols
    network: Network | None
    diagnostics: Sequence[Diagnostic]


def build_network(source: Source, limits: Limits) -> Network:
    analysis = analyse(source, limits)
    if analysis.network is None or any(found.severity == "error" for found in analysis.diagnostics):
        raise SpecError(*analysis.diagnostics)
    return replace(analysis.network, warnings=tuple(analysis.diagnostics))


def analyse(source: Source, limits: Limits) -> Analysis:
    report = open_text(source.file, source.text, limits)
    source = replace(source, text=report.text)
    parsed, symbols, network = Parsed(), Symbols(source, report), None
    try:
        parsed = parse(report)
        symbols.unread.update(parsed.unread)
        network = _check(parsed.statements, symbols)
    except SpecError:
        pass
    except RecursionError:
        hint = "Python cannot go as deep as the raised limit `nesting` allows; name some parts with `param`"
        report.add(Code.LIMIT, Span(source.file, 1, 1, 1, 1), "an expression nests too deeply", hint)
    return Analysis(parsed.statements, parsed.lines, symbols, network, report.diagnostics)


def _check(statements: Sequence[Node], symbols: Symbols) -> Network:
    report = symbols.report
    settings = declare(statements, symbols)
    symbols.horizon, discount = planning_settings(statements, settings, symbols)
    instances = unrolled(statements, symbols)
    tables = Tables(symbols)
    rules = _rules(instances, Rules(symbols, tables))
    rewards, reveals, requirements = _decisions(instances, tables)
    tables.warn_of_dead_rows()
    if not symbols.variables and not report.errors:
        hint = "declare one, as in `observed x : bool`, and give it a rule, as in `x ~ ?`"
        report.add(Code.NO_RULE, Span(symbols.source.file, 1, 1, 1, 1), "the model has no variables", hint)
    named = single(
        [statement for statement in statements if isinstance(statement, tree.ModelName)], "model", symbols
    )
    later = rules.in_order(initial=False)
    network = Network(
        name=named.name if isinstance(named, tree.ModelName) else PurePath(symbols.source.file).stem,
        source=symbols.source,
        variables=symbols.variables,
        first=rules.in_order(initial=True),
        later=later,
        parameters=dict(sorted(symbols.parameters.items(), key=lambda item: item[1].span.line)),
        formulas=symbols.formulas,
        constants={name: value.constant for name, value in symbols.constants.items()},
        rewards=rewards,
        reveals=reveals,
        requirements=requirements,
        horizon=symbols.horizon,
        discount=discount,
        limits=report.limits,
    )
    check = TableCheck(network, report)
    check.rules(rules.times)
    check.decisions()
    check_words(statements, symbols)
    return network


@contextmanager
def _inside(instance: Instance, symbols: Symbols) -> Iterator[Scope]:
    symbols.report.circumstance = instance.circumstance
    with symbols.report.attempt():
        yield Scope(symbols, instance.counters)
    symbols.report.circumstance = ""


def _rules(instances: Sequence[Instance], rules: Rules) -> Rules:
    """All rules are claimed first, since a rule serves slice 0 only if no `initial` rule does."""
    claimed: list[tuple[Instance, tree.RuleStatement, tuple[Variable, ...]]] = []
    for instance in instances:
        if isinstance(statement := instance.statement, tree.RuleStatement):
            with _inside(instance, rules.symbols) as scope:
                claimed += [(instance, statement, children) for children in rules.claim(statement, scope)]
    for instance, statement, children in claimed:
        with _inside(instance, rules.symbols) as scope:
            rules.add(statement, children, scope)
    rules.check_complete()
    return rules


def _decisions(
    instances: Sequence[Instance], tables: Tables
) -> tuple[tuple[Reward, ...], tuple[Reveal, ...], tuple[Requirement, ...]]:
    rewards, reveals, requirements = [], [], []
    for instance in instances:
        statement = instance.statement
        with _inside(instance, tables.symbols) as scope:
            if isinstance(statement, tree.RewardStatement):
                rewards.append(reward_of(statement, tables, scope))
            elif isinstance(statement, tree.Observe):
                reveals.extend(reveals_of(statement, scope))
            elif isinstance(statement, tree.Require):
                requirements.append(requirement_of(statement, scope))
    return tuple(rewards), tuple(reveals), tuple(requirements)
