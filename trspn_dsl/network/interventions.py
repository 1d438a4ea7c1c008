"""`do` as surgery: a new network in which some rules are cut, in every slice or in chosen ones."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from threading import Lock
from weakref import WeakKeyDictionary

from .expressions import Choose, Expr, Family, Mixture, Number, Parent, Point, Result, Weights
from .ir import BOOL, Case, Network, Rule, Variable

_KEPT = 64
_results: WeakKeyDictionary[Network, dict[tuple, Network]] = WeakKeyDictionary()
_lock = Lock()


def switch_of(name: str) -> str:
    """The bool input that is true where `name` is set. No spec can declare such a name."""
    return f"do({name})"


def setting_of(name: str) -> str:
    """The input that repeats a real or count variable's value where it is set, and is 0 elsewhere."""
    return f"do({name}) to"


def switched_factor(variable: Variable) -> float:
    """The log of the constant factor of a switched variable, in a slice where it is set."""
    if variable.domain is not None:
        return -math.log(len(variable.domain))
    return -math.log(math.tau) / 2 if variable.kind == "real" else 0.0


def joint_members(network: Network) -> frozenset[str]:
    """The variables that share a rule with others. They can be switched, but not cut."""
    return frozenset(name for rule in network.rules.values() if rule.children[1:] for name in rule.children)


def intervene(
    network: Network, cut: Iterable[str] = (), switched: Iterable[str] = (), dropped: Iterable[str] = ()
) -> Network:
    """The network after `do`. The same request gives the same object, so that it compiles once.

    A `cut` variable loses its rule and is conditioned on. A `switched` one keeps its rule where the input
    `switch_of(name)` is false. Where that is true its factor is a constant, so that the value in its column
    says nothing about its parents. `dropped` variables, which no kept rule may read, are left out.
    """
    key = (frozenset(cut) - set(network.given), frozenset(switched), frozenset(dropped))
    if not any(key):
        return network
    return remembered(network, key, lambda: _operate(network, *key))


def remembered(network: Network, key: tuple, make: Callable[[], Network]) -> Network:
    """A network derived from `network`, kept for the next call with the same key."""
    with _lock:
        results = _results.setdefault(network, {})
        results[key] = results.pop(key) if key in results else make()
        if len(results) > _KEPT:
            del results[next(iter(results))]
        return results[key]


def _operate(network: Network, cut: frozenset, switched: frozenset, dropped: frozenset) -> Network:
    variables = {name: variable for name, variable in network.variables.items() if name not in dropped}
    for name in sorted(cut):
        if variables[name].role != "action":
            variables[name] = replace(variables[name], role="input")
    for name in sorted(switched):
        span = variables[name].span
        variables[switch_of(name)] = Variable(switch_of(name), "input", "finite", BOOL, span, switch_of(name))
        if not network.is_finite(name):
            setting = setting_of(name)
            variables[setting] = Variable(setting, "input", variables[name].kind, None, span, setting)

    def operate(rule: Rule) -> Rule | None:
        if rule.children[0] in cut | dropped:
            return None
        for name in rule.children:
            rule = _switched(rule, network.variables[name]) if name in switched else rule
        return _released(rule) if rule.children[1:] and switched.issuperset(rule.children) else rule

    return rewritten(replace(network, variables=variables), operate)


def rewritten(network: Network, change: Callable[[Rule], Rule | None]) -> Network:
    """The network with each rule changed or left out, and without what only planning and learning read."""
    rules = {key: change(rule) for key, rule in network.rules.items()}
    first, later = (
        tuple(kept for rule in stage if (kept := rules[rule.key])) for stage in (network.first, network.later)
    )
    return replace(network, first=first, later=later, rewards=(), reveals=(), requirements=(), splits=())


def _switched(rule: Rule, variable: Variable) -> Rule:
    switch, setting = Parent(switch_of(variable.name)), Parent(setting_of(variable.name))
    added = (switch,) if variable.kind == "finite" else (switch, setting)
    free = (None,) * len(added)
    cases = tuple(replace(case, patterns=case.patterns + free) for case in rule.cases)
    if rule.children[1:]:
        member = rule.children.index(variable.name)
        cases = tuple(
            replace(case, result=_detached(case.result, member, len(rule.children), switch, setting))
            for case in cases
        )
    else:
        constants: dict[str, Result] = {
            "finite": Weights((), Number(1.0)),
            "count": Point(setting),
            "real": Family("normal", (setting, Number(1.0))),
        }
        patterns = (None,) * len(rule.parents) + (frozenset({1}), *free[1:])
        cases = (Case(patterns, None, constants[variable.kind], rule.span), *cases)
    return replace(rule, parents=rule.parents + added, cases=cases)


def _released(rule: Rule) -> Rule:
    """Where every member of a joint normal is set, not even its guards are read."""
    switches = {switch_of(name) for name in rule.children}
    patterns = tuple(frozenset({1}) if parent.variable in switches else None for parent in rule.parents)
    identity = (Number(float(row == column)) for row in rule.children for column in rule.children)
    result = Family("mvnormal", (*(Parent(setting_of(name)) for name in rule.children), *identity))
    return replace(rule, cases=(Case(patterns, None, result, rule.span), *rule.cases))


def _detached(result: Result, member: int, size: int, switch: Parent, setting: Parent) -> Result:
    """A joint normal whose `member`, where it is set, is centred on its value and independent of the rest."""
    if isinstance(result, Mixture):
        parts = (_detached(part, member, size, switch, setting) for part in result.components)
        return replace(result, components=tuple(part for part in parts if isinstance(part, Family)))
    assert isinstance(result, Family)
    changes: dict[int, Expr] = {member: setting}
    for other in range(size):
        for row, column in ((member, other), (other, member)):
            changes[size + row * size + column] = Number(float(row == column))
    arguments = tuple(
        Choose(switch, (argument, changes[i])) if i in changes else argument
        for i, argument in enumerate(result.arguments)
    )
    return replace(result, arguments=arguments)
