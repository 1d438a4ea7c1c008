"""Replacing leaves by mixtures, which adds sum nodes and parameters but no variable."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ..errors import Error
from .expressions import Call, Choose, Expr, Family, Lookup, Mixture, Number, walk
from .ir import Axis, Case, Domain, Network, Owner, Parameter, Rule, Split

MOST_COMPONENTS = 64


def split_network(network: Network, splits: Iterable[Split], apart: bool = False) -> Network:
    """The spec's own `network`, with a mixture in place of each leaf in `splits`.

    Each component gets its own copy of every bare `?` of the leaf. A named parameter stays one unknown.
    A row of a rule is computed for all cells, so mixtures of one size share a row unless they are kept `apart`.
    """
    splits = tuple(splits)
    if not splits:
        return network
    if network.splits:
        raise Error("the leaves of this model are split already; split the spec's own model instead")
    by_case: dict[tuple[str, int], list[Split]] = {}
    for split in splits:
        _check(network, split)
        by_case.setdefault((split.rule, split.case), []).append(split)

    parameters = dict(network.parameters)
    cases = {key: [[case] for case in rule.cases] for key, rule in network.rules.items()}
    for (key, number), chosen in by_case.items():
        rule = network.rules[key]
        if len({split.cell for split in chosen}) < len(chosen):
            raise Error(f"a leaf of {key} is split twice")
        parameters.update(_parameters(network, rule, number, chosen))
        alike: dict[tuple, list[Split]] = {}
        for split in chosen:
            alike.setdefault((split.components, split.cell if apart else split.cell[:-1]), []).append(split)
        cases[key][number][:0] = [_mixture_case(network, rule, group) for group in alike.values()]

    rules = dict(network.rules)
    for key, _ in by_case:
        rules[key] = replace(rules[key], cases=tuple(case for group in cases[key] for case in group))
    return replace(
        network,
        first=tuple(rules[rule.key] for rule in network.first),
        later=tuple(rules[rule.key] for rule in network.later),
        parameters=parameters,
        splits=splits,
    )


def own_unknowns(network: Network, rule: Rule, case: Case) -> tuple[Parameter, ...]:
    """The bare `?`s that a split of this row would copy; none if the row cannot be split."""
    if network.is_finite(rule.children[0]) or not isinstance(case.result, Family):
        return ()
    names = dict.fromkeys(part.name for part in walk(case.result) if isinstance(part, Lookup))
    found = (network.parameters[name] for name in names if name in network.parameters)
    return tuple(parameter for parameter in found if parameter.owner)


def component_name(name: str) -> str:
    """The parameter that holds each component's copy of the bare `?` called `name`."""
    return f"{name} by component"


def weights_name(rule: Rule, case: int) -> str:
    """The parameter that holds the weights of the mixtures made from one row of the spec's own rule."""
    return f"{rule.key}.component weights" + (f" of row {case + 1}" if len(rule.cases) > 1 else "")


def _check(network: Network, split: Split) -> None:
    rule = network.rules.get(split.rule)
    if rule is None or not 0 <= split.case < len(rule.cases):
        raise Error(
            f"cannot split row {split.case + 1} of the rule of {split.rule}: the spec has no such row"
        )
    sizes = [len(network.domain(parent.variable)) for parent in network.finite_parents(rule)]
    inside = len(split.cell) == len(sizes) and all(0 <= i < size for i, size in zip(split.cell, sizes))
    own = own_unknowns(network, rule, rule.cases[split.case])
    if not inside or not any(parameter.unknown[split.cell].any() for parameter in own):
        raise Error(
            f"cannot split a leaf of {split.rule}: the spec has no such real or count leaf with a '?'"
        )
    if not 2 <= split.components <= MOST_COMPONENTS:
        raise Error(
            f"a mixture of {split.rule} needs 2 to {MOST_COMPONENTS} components, not {split.components}"
        )


def _parameters(network: Network, rule: Rule, case: int, splits: list[Split]) -> dict[str, Parameter]:
    """The weights and the copies, and the originals with their split cells no longer unknown."""
    parents = network.finite_parents(rule)
    depth, most = len(parents), max(split.components for split in splits)
    axes = (
        *(Axis(str(parent), network.domain(parent.variable)) for parent in parents),
        Axis("component", Domain(tuple(str(k + 1) for k in range(most)), "range")),
    )
    used = np.zeros([len(axis.domain) for axis in axes], bool)
    for split in splits:
        used[split.cell][: split.components] = True
    is_split = used[..., 0]

    def created(name: str, like: Parameter, known: np.ndarray, unknown: np.ndarray) -> Parameter:
        owner = Owner(rule.key, name.removeprefix(f"{rule.key}."))
        start = np.full(unknown.shape, np.nan)
        value = np.where(unknown, np.nan, known)
        return replace(like, name=name, value=value, unknown=unknown, start=start, owner=owner)

    result = {}
    for old in own_unknowns(network, rule, rule.cases[case]):
        trailing = (..., *[None] * (len(old.axes) - depth))
        known = np.where(old.unknown, _placeholder(old), old.value)
        copies = replace(old, axes=axes + old.axes[depth:])
        unknown = np.expand_dims(old.unknown, depth) & used[trailing]
        name = component_name(old.name)
        result[name] = created(name, copies, np.expand_dims(known, depth), unknown)
        left = old.unknown & ~is_split[trailing]
        result[old.name] = replace(
            old, value=np.where(left, np.nan, known), unknown=left, start=np.where(left, old.start, np.nan)
        )
    name = weights_name(rule, case)
    first_only = (np.arange(most) == 0) & ~is_split[..., None]
    result[name] = created(name, replace(old, kind="dist", axes=axes), first_only.astype(float), used)
    return result


def _placeholder(parameter: Parameter) -> np.ndarray | float:
    """A valid value for cells that nothing reads."""
    if parameter.kind == "covariance":
        return np.eye(parameter.value.shape[-1])
    return {"real": 0.0, "prob": 0.5}.get(parameter.kind, 1.0)


def _mixture_case(network: Network, rule: Rule, splits: list[Split]) -> Case:
    """`splits` differ in their last parent alone."""
    split = splits[0]
    case, parents = rule.cases[split.case], network.finite_parents(rule)
    assert isinstance(case.result, Family)
    own = {parameter.name for parameter in own_unknowns(network, rule, case)}

    def copied(node: Expr, component: int) -> Expr:
        if isinstance(node, Lookup) and node.name in own:
            rest = node.indices[len(parents) :]
            return Lookup(component_name(node.name), (*parents, Number(component), *rest))
        if isinstance(node, Call):
            return Call(node.function, tuple(copied(part, component) for part in node.arguments))
        if isinstance(node, Choose):
            return Choose(
                copied(node.index, component), tuple(copied(part, component) for part in node.options)
            )
        return node

    components = range(split.components)
    mixture = Mixture(
        tuple(Lookup(weights_name(rule, split.case), (*parents, Number(k))) for k in components),
        tuple(
            Family(case.result.name, tuple(copied(a, k) for a in case.result.arguments)) for k in components
        ),
    )
    positions = dict(zip(parents, map(frozenset, zip(*(each.cell for each in splits)))))
    patterns = tuple(positions.get(parent) for parent in rule.parents)
    return Case(patterns, case.guard, mixture, case.span)
