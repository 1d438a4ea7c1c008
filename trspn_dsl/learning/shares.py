"""From a rule's posterior weights to the weighted observations of each of its terms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..runtime import composites, families
from ..runtime.rules import Params, Rule
from ..runtime.statistics import Counts, Moments, Statistic
from .terms import Leaf, Term, Where

DENSITIES = {
    family.name: family
    for family in (
        families.Normal,
        families.LogNormal,
        families.Gamma,
        families.Poisson,
        families.NegBinomial,
        composites.MvNormal,
    )
}

# A decorator. Sites without weight may hold anything, and are cleared after the arithmetic.
quietly = np.errstate(all="ignore")


@dataclass(frozen=True)
class Sites:
    """Any statistic as weighted rows. `weights` has the axes: flat cells, the child if it is finite, rows.

    `dilution` is one row's part of a pseudo-count.
    """

    weights: np.ndarray
    t: np.ndarray
    reals: tuple[np.ndarray | None, ...]
    values: tuple[np.ndarray, ...]
    dilution: float


@dataclass(frozen=True)
class Share:
    """What one term has to explain, over (cells, rows). `applies` is where its row of the rule holds.

    `values` are the real children. `outcomes` has the axes (cells, outcome, rows), for a finite family.
    """

    term: Term
    context: Where
    applies: np.ndarray
    weights: np.ndarray
    values: tuple[np.ndarray, ...]
    outcomes: np.ndarray
    dilution: float

    def where(self, params: Params) -> Where:
        return params, *self.context


def finite(array: np.ndarray) -> np.ndarray:
    """Zero in place of what is undefined, which it is only where the weight is zero."""
    return array if np.isfinite(array.sum()) else np.where(np.isfinite(array), array, 0.0)


def sites_of(rule: Rule, statistic: Statistic, params: Params, rows: int) -> Sites:
    """`rows` is the size of the whole data."""
    none = (None,) * len(rule.parents)
    if isinstance(statistic, Counts):
        slices = statistic.counts.shape[-1]
        counts = statistic.counts.reshape(-1, rule.size, slices)
        return Sites(counts, np.arange(slices, dtype=float)[None], none, (), 1 / slices)
    if isinstance(statistic, Moments):
        weights, values = _stand_ins(rule, statistic, params)
        return Sites(weights, np.zeros((1, 1)), none, (values,), 1.0)
    columns, cells = statistic.columns, int(np.prod(list(rule.sizes.values())))
    return Sites(
        statistic.weights.reshape(cells, *[rule.size] * bool(rule.size), len(statistic.t)),
        np.asarray(statistic.t, float)[None],
        tuple(None if arc.name in rule.sizes else columns[arc.name][None] for arc in rule.parents),
        () if rule.size else tuple(columns[child][None] for child in rule.children),
        1 / rows,
    )


def _stand_ins(rule: Rule, moments: Moments, params: Params) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, two weighted values that have its moments, and so stand for all of its data."""
    sums = moments.sums.reshape(-1, moments.sums.shape[-1])
    total, sides = sums[:, :1], np.array([-1.0, 1.0])
    means = finite(sums / total)
    first, second = means[:, 1:2], means[:, -1:]
    if moments.family == "poisson":
        below = np.floor(first)
        return total * np.hstack([1 - (first - below), first - below]), below + np.arange(2)
    if moments.family == "gamma":
        # The product of the two values gives the mean of the logarithm.
        centre = np.where(first > 0, first, 1.0)
        product = np.exp(2 * np.minimum(second - np.log(centre), 0))
        above = 1 + np.sqrt(1 - product)
        return total * [0.5, 0.5], centre * np.hstack([product / above, above])
    present = np.broadcast_to(rule.table(params).cases[0][1].arguments[0], moments.sums.shape[:-1])
    # Far from the present mean, cancellation must not pass for a narrow spike.
    variance = np.maximum(second - first * first, 1e-15 * second)
    values = present.reshape(-1, 1) + first + np.sqrt(variance) * sides
    return total * [0.5, 0.5], np.exp(values) if moments.family == "lognormal" else values


def shares_of(leaves: Sequence[Leaf], sites: Sites, params: Params) -> Iterator[Share]:
    for leaf in leaves:
        share = located(leaf, sites, params)
        if share.weights.size == 0:
            continue
        where = share.where(params)
        if len(leaf.terms) > 1:
            yield from by_component(leaf.terms, share, responsibilities(leaf.terms, share, where)[0])
        elif leaf.trials:
            trials, start = leaf.trials
            if share.values:
                successes = share.weights * share.values[0]
            else:
                successes = (start + np.arange(share.outcomes.shape[1])) @ share.outcomes
            failures = np.maximum(finite(trials(where)) * share.weights - successes, 0)
            yield replace(share, outcomes=np.stack([failures, successes], axis=1))
        elif leaf.places is not None:
            yield replace(share, outcomes=_by_entry(leaf, share, where))
        else:
            yield share


def located(leaf: Leaf, sites: Sites, params: Params) -> Share:
    """The sites that one row of a rule covers."""
    weights, values = sites.weights, sites.values
    if len(leaf.cells) < len(weights):
        weights = weights[leaf.cells]
        values = tuple(value[leaf.cells] if len(value) > 1 else value for value in values)
    context: Where = (
        sites.t,
        *(real if own is None else own for own, real in zip(leaf.parents, sites.reals)),
    )
    applies = np.ones((1, 1), bool) if leaf.guard is None else leaf.guard((params, *context)) == 1
    for cells, guard in leaf.unless:
        taken = guard((params, *context)) != 0
        applies = applies & ~(taken if cells.all() else taken & cells)
    wanted = np.logical_or.reduce(applies & (weights > 0) if len(leaf.terms) > 1 else applies)
    if len(wanted) > 1 and not wanted.all():
        kept = np.flatnonzero(wanted)
        weights, applies = weights.take(kept, -1), applies.take(kept, -1) if applies.shape[1] > 1 else applies
        values = tuple(value.take(kept, -1) for value in values)
        context = tuple(part.take(kept, -1) if part.shape[1] > 1 else part for part in context)
    if not applies.all():
        weights = weights * (applies[:, None] if weights.ndim == 3 else applies)
    totals = weights.sum(axis=1) if weights.ndim == 3 else weights
    return Share(leaf.terms[0], context, applies, totals, values, weights, sites.dilution)


def density_of(term: Term, where: Where) -> families.Distribution:
    return DENSITIES[term.family](*(argument(where) for argument in term.arguments))


def responsibilities(terms: Sequence[Term], share: Share, where: Where) -> tuple[np.ndarray, np.ndarray]:
    """A mixture's weights by component, with the axes (cells, component, rows), and its log-density."""
    mixing, *components = terms
    logs = [
        np.log(weight(where)) + density_of(term, where).log_density(*share.values)
        for weight, term in zip(mixing.arguments, components)
    ]
    stacked = np.stack(np.broadcast_arrays(*logs), axis=1)
    top = stacked.max(axis=1)
    odds = finite(np.exp(stacked - top[:, None]))
    total = odds.sum(axis=1)
    return odds * finite(share.weights / total)[:, None], top + np.log(total)


def by_component(terms: Sequence[Term], share: Share, parts: np.ndarray) -> Iterator[Share]:
    yield replace(share, outcomes=parts)
    for number, term in enumerate(terms[1:]):
        yield replace(share, term=term, weights=parts[:, number])


def _by_entry(leaf: Leaf, share: Share, where: Where) -> np.ndarray:
    """Counts by label as counts by entry. Entries for one label divide its count by their probabilities."""
    assert leaf.places is not None
    labels = np.arange(share.outcomes.shape[1])[:, None]
    spots = [1.0 * (place(where)[:, None] == labels) for place in leaf.places]
    if len(spots) < len(share.term.arguments):
        unnamed = sum(spots, np.zeros((1, len(labels), 1))) == 0
        spots.append(unnamed / np.maximum(unnamed.sum(axis=1, keepdims=True), 1))
    # A count that these values make impossible stays with its entries, and so counts against the values.
    chances = [np.maximum(finite(argument(where)), 1e-200) for argument in share.term.arguments]
    parts = [spot * chance[:, None] for spot, chance in zip(spots, chances)]
    ratio = finite(share.outcomes / sum(parts))
    return np.stack([(part * ratio).sum(axis=1) for part in parts], axis=1)


def scatter(target: np.ndarray, index: np.ndarray, amounts: np.ndarray) -> None:
    """Add `amounts`, whose last axis is rows, to the cells `index` of a vector."""
    if index.shape[-1] == 1 and amounts.shape[-1] > 1:
        amounts = amounts.sum(axis=-1, keepdims=True)
    if index.shape != amounts.shape:
        index, amounts = np.broadcast_arrays(index, amounts)
    np.add.at(target, index.ravel(), amounts.ravel())
