"""What there is to learn in a network: its groups of terms that share unknowns, and how each is solved."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np

from ..network.expressions import Lookup, Number
from ..network.ir import Network, Parameter
from ..network.rulecode import compiled_rules
from ..runtime.rules import Rule
from . import algebra
from .floors import NORMALS
from .grams import mean_slopes
from .layout import Layout, layout_of
from .terms import Compiler, Leaf, Slot, Term

Method = Literal["shares", "rates", "squares", "numeric"]


@dataclass(frozen=True, eq=False)
class Group:
    """Terms that share no unknown with any other. `cells` are their parameters' places in theta."""

    method: Method
    terms: tuple[Term, ...]
    names: tuple[str, ...]
    cells: np.ndarray


@dataclass(frozen=True, eq=False)
class Problem:
    """`leaves` has the rules that the M-step reads. `group_of` and `factors` go by a term's number.

    `factors` lists, for a choice in closed form, (outcome, slot, distance to the complement or 0).
    `spreads` holds the parameters that are an sd as they stand, each with a term that reads it so.
    """

    layout: Layout
    rules: Mapping[str, Rule]
    leaves: Mapping[str, tuple[Leaf, ...]]
    groups: tuple[Group, ...]
    group_of: Mapping[int, int]
    factors: Mapping[int, list[tuple[int, Slot, int]]]
    spreads: tuple[tuple[str, Term], ...]
    stepwise: tuple[str, ...]
    solved_by: Mapping[Method, np.ndarray]
    read: np.ndarray

    @property
    def exact(self) -> bool:
        """Whether every M-step is sure to be valid and to improve, so that it needs no check."""
        return not self.stepwise and all(group.method != "numeric" for group in self.groups)

    @property
    def free_parameters(self) -> int:
        return len(self.layout.independent(np.ones(self.layout.size), self.read)[0])


_PROBLEMS: WeakKeyDictionary[Network, Problem] = WeakKeyDictionary()


def problem_of(network: Network) -> Problem:
    if network not in _PROBLEMS:
        _PROBLEMS[network] = _analysed(network)
    return _PROBLEMS[network]


def _analysed(network: Network) -> Problem:
    layout = layout_of(network.parameters)
    reads = {key: layout.slices.keys() & network.parameters_of(rule) for key, rule in network.rules.items()}
    rules = [network.rules[key] for key in reads if reads[key]]
    stepwise = {name for rule in rules for name in algebra.stepwise_parameters(network, rule)}
    smooth = layout.slices.keys() - stepwise
    compiler = Compiler(network, layout, smooth)
    leaves = {rule.key: found for rule in rules if (found := tuple(compiler.leaves(rule)))}
    terms = [term for found in leaves.values() for leaf in found for term in leaf.terms if term.slots]

    groups = []
    for members in _connected(terms):
        names = tuple(name for name in layout.slices if any(name in term.names for term in members))
        cells, method = np.flatnonzero(layout.cells(names)), _method(members, network.parameters, smooth)
        if method == "numeric":
            what = f"{network.source.file}: a numeric step for the {len(cells):,} cells of {', '.join(names)}"
            network.limits.require("table_cells", len(cells) ** 2, f"{what} needs their square")
        groups.append(Group(method, tuple(members), names, cells))
    methods: tuple[Method, ...] = ("shares", "rates", "squares", "numeric")
    return Problem(
        layout,
        compiled_rules(network),
        leaves,
        tuple(groups),
        {term.number: i for i, group in enumerate(groups) for term in group.terms},
        {
            term.number: _factors(term, network.parameters, smooth) or []
            for group in groups
            for term in group.terms
            if group.method == "shares" and term.family == "choice"
        },
        tuple((name, term) for term in terms if (name := _plain_sd(term))),
        tuple(name for name in layout.slices if name in stepwise),
        {m: layout.free & layout.cells(n for g in groups if g.method == m for n in g.names) for m in methods},
        layout.cells(set().union(*reads.values())),
    )


def _connected(terms: Iterable[Term]) -> list[list[Term]]:
    groups: list[tuple[set[str], list[Term]]] = []
    for term in terms:
        names, members = term.names, [term]
        for other in [group for group in groups if group[0] & names]:
            groups.remove(other)
            names, members = names | other[0], other[1] + members
        groups.append((names, members))
    return [members for _, members in groups]


def _plain_sd(term: Term) -> str | None:
    sd = term.arguments[-1].expression
    plain = term.family in ("normal", "lognormal") and isinstance(sd, Lookup) and sd in term.slots
    return sd.name if plain and isinstance(sd, Lookup) else None


def _method(terms: Sequence[Term], parameters: Mapping[str, Parameter], smooth: Collection[str]) -> Method:
    if all(t.family == "table" or _factors(t, parameters, smooth) is not None for t in terms):
        kinds = {parameters[name].kind for term in terms for name in term.names}
        return "shares" if kinds <= {"prob", "dist"} else "numeric"
    if all(_is_rate(term, parameters, smooth) for term in terms):
        return "rates"
    if all(_is_linear_normal(term, parameters, smooth) for term in terms):
        means = {slope.slot.name for term in terms for slope in mean_slopes(term)}
        spreads = {s.slot.name for term in terms for s in term.slopes if s.argument >= len(term.children)}
        return "numeric" if means & spreads else "squares"
    return "numeric"


def _factors(
    term: Term, parameters: Mapping[str, Parameter], smooth: Collection[str]
) -> list[tuple[int, Slot, int]] | None:
    """If each outcome's probability is a product of unknown probabilities, its count goes to each of them."""
    found = []
    for outcome, argument in enumerate(term.arguments):
        factors = algebra.factors(argument.expression, smooth) if term.family == "choice" else None
        if factors is None:
            return None
        for cell, complement in factors:
            parameter = parameters[cell.name]
            if complement and parameter.kind != "prob":
                return None
            found.append((outcome, term.slots[cell], parameter.value.size * complement))
    return found


def _is_rate(term: Term, parameters: Mapping[str, Parameter], smooth: Collection[str]) -> bool:
    """Whether it is a Poisson rate times a known exposure."""
    factors = algebra.factors(term.arguments[0].expression, smooth) if term.family == "poisson" else None
    if factors is None or len(factors) != 1:
        return False
    cell, complement = factors[0]
    kind = parameters[cell.name].kind
    return not complement and (
        kind == "positive" or (kind == "real" and term.arguments[0].expression == cell)
    )


def _is_linear_normal(term: Term, parameters: Mapping[str, Parameter], smooth: Collection[str]) -> bool:
    """Whether the means are linear in free real cells, and the spread is known or a parameter as it stands."""
    if term.family not in NORMALS or any(slot.constant is None for slot in term.slots.values()):
        return False
    for slope in mean_slopes(term):
        if parameters[slope.slot.name].kind != "real" or algebra.lookups(slope.value.expression, smooth):
            return False
    d = len(term.children)
    spread = term.arguments[d:]
    if all(argument.constant is not None for argument in spread):
        return True
    first = spread[0].expression
    if not isinstance(first, Lookup) or first not in term.slots:
        return False
    parameter = parameters[first.name]
    if term.family != "mvnormal":
        return parameter.kind in ("real", "positive")
    if parameter.kind != "covariance" or parameter.value.shape[-1] != d:
        return False
    matrix = [Lookup(first.name, (*first.indices[:-2], Number(i), Number(j))) for i, j in np.ndindex(d, d)]
    whole = parameter.unknown.all(axis=(-1, -2)) == parameter.unknown.any(axis=(-1, -2))
    return [argument.expression for argument in spread] == matrix and bool(whole.all())
