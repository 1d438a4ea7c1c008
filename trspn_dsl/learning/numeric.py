"""What an M-step with no closed form needs: a value, a gradient and the information, which add over blocks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Literal

import numpy as np

from ..runtime.arithmetic import MARGIN, softmax
from ..runtime.families import Distribution
from ..runtime.rules import Params
from .floors import narrowest
from .scores import Outer, density_scores, finite_scores
from .shares import DENSITIES, Share, finite, scatter
from .terms import FINITE, Term


@dataclass
class Scoring:
    """The expected log-likelihood of a group's terms, and its derivatives by the group's cells of theta.

    `penalty` is the part of `value` that pseudo-counts give. `faults` counts the sites without a valid
    distribution, and `narrow` the weight of those at a floor, for each cell that sets their spread.
    """

    value: float
    penalty: float
    faults: int
    narrow: np.ndarray
    gradient: np.ndarray
    information: np.ndarray

    def __add__(self, other: "Scoring") -> "Scoring":
        return Scoring(*(getattr(self, part.name) + getattr(other, part.name) for part in fields(self)))


@dataclass(frozen=True, eq=False)
class Scorer:
    """Scores shares for the `cells` of theta. `floors` holds the least sd of each real variable."""

    cells: np.ndarray
    floors: Mapping[str, float]
    prior: float

    def __call__(self, shares: Iterable[Share], params: Params, order: Literal[0, 1, 2] = 2) -> Scoring:
        """`order` is that of the highest derivative wanted."""
        n = len(self.cells)
        total = Scoring(0.0, 0.0, 0, np.zeros(n), np.zeros(n), np.zeros((n, n) if order == 2 else ()))
        for share in shares:
            where = share.where(params)
            slots = [np.searchsorted(self.cells, slope.slot(where)) for slope in share.term.slopes]
            add = self._table if share.term.family == "table" else self._family
            add(total, share, where, slots, order)
        return total

    def _table(self, total: Scoring, share: Share, where: tuple, slots: list[np.ndarray], order: int) -> None:
        p = np.moveaxis(share.term.arguments[0].function(*where), -1, 0)
        p = np.stack([np.atleast_2d(column) for column in p], axis=1)
        index = slots[0][:, None] + np.arange(p.shape[1])[:, None]
        total.value += _expected_log(share.outcomes, p)
        scatter(total.gradient, index, finite(share.outcomes / p))
        if order == 2:
            scatter(
                total.information.ravel(), index * (len(self.cells) + 1), finite(share.weights[:, None] / p)
            )

    def _family(
        self, total: Scoring, share: Share, where: tuple, slots: list[np.ndarray], order: int
    ) -> None:
        term = share.term
        arguments = [argument(where) for argument in term.arguments]
        if term.family in FINITE:
            p, counts = self._probabilities(total, share, arguments)
        else:
            density = self._density(total, share, arguments, slots)
        if order == 0 or total.value == -np.inf:
            return
        if term.family in FINITE:
            weights, (scores, outers) = np.ones((1, 1)), finite_scores(term.family, p, counts)
        else:
            weights, (scores, outers) = (
                share.weights,
                density_scores(term.family, density.arguments, share.values),
            )
        slopes = [finite(slope.value(where)) for slope in term.slopes]
        weighted = {slope.argument: finite(weights * scores[slope.argument]) for slope in term.slopes}
        for slope, slot, value in zip(term.slopes, slots, slopes):
            scatter(total.gradient, slot, weighted[slope.argument] * value)
        for weight, coefficients in outers if order == 2 else ():
            _add_outer(total.information, (finite(weights * weight), coefficients), term, slots, slopes)

    def _probabilities(
        self, total: Scoring, share: Share, arguments: list[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        if share.term.family == "softmax":
            p = np.moveaxis(softmax(*arguments), -1, 1)
        else:
            p = np.stack(np.broadcast_arrays(*arguments), axis=1)
        valid = (p.min(axis=1) >= 0) & (np.abs(p.sum(axis=1) - 1) <= MARGIN)
        if share.term.family == "choice":
            # Rules forgive a sum just past 1, but an estimate must not live on that margin.
            valid &= p.sum(axis=1) <= 1 + 1e-12 if _has_rest(share.term) else True
        _count_faults(total, share, valid)
        p, counts = np.where(valid[:, None], p, 0.0), share.outcomes
        if self.prior:
            # Every possible outcome is seen a little, so that no estimate makes one impossible.
            # One that an unknown bears on is possible even where its probability has rounded to 0.
            moved = np.isin(range(len(arguments)), [slope.argument for slope in share.term.slopes])
            possible = (p > 0) | (valid[:, None] & (moved[:, None] | (share.term.family == "softmax")))
            pseudo = (self.prior * share.dilution) * (share.applies[:, None] & possible)
            pseudo = np.broadcast_to(pseudo, counts.shape)
            total.penalty += _expected_log(pseudo, p)
            counts = counts + pseudo
        total.value += _expected_log(counts, p)
        return p, counts

    def _density(
        self, total: Scoring, share: Share, arguments: list[np.ndarray], slots: list[np.ndarray]
    ) -> Distribution:
        term = share.term
        density = DENSITIES[term.family](*arguments)
        valid = density.finite() & density.valid()
        if not valid.all():
            plain = [1.0] * len(arguments)
            if term.family == "mvnormal":
                plain[len(term.children) :] = np.eye(len(term.children)).ravel()
            density = DENSITIES[term.family](*(np.where(valid, a, b) for a, b in zip(arguments, plain)))
        width, spreads = narrowest(term, density.arguments, self.floors)
        setters = [slot for slope, slot in zip(term.slopes, slots) if slope.argument in spreads]
        for slot in setters if np.min(width) < 2 else ():
            scatter(total.narrow, slot, share.weights * (width < 2))
        _count_faults(total, share, valid & (width > 0.999) if setters else valid)
        total.value += float(
            finite(share.weights * np.maximum(density.log_density(*share.values), -1e290)).sum()
        )
        return density


def _has_rest(term: Term) -> bool:
    return any(getattr(argument.expression, "function", None) == "rest" for argument in term.arguments)


def _expected_log(counts: np.ndarray, p: np.ndarray) -> float:
    return float((counts * np.log(np.maximum(finite(p), 1e-300))).sum())


def _count_faults(total: Scoring, share: Share, valid: np.ndarray) -> None:
    if not valid.all():
        faults = np.broadcast_to(~valid & share.applies, share.weights.shape)
        total.faults += int(faults.sum())
        if share.weights[faults].any():
            total.value = -np.inf


def _add_outer(
    information: np.ndarray, outer: Outer, term: Term, slots: list[np.ndarray], slopes: list[np.ndarray]
) -> None:
    weight, coefficients = outer
    used = [i for i, slope in enumerate(term.slopes) if slope.argument in coefficients]
    if not used:
        return
    parts = [slopes[i] * coefficients[term.slopes[i].argument] for i in used]
    features = finite(np.stack(np.broadcast_arrays(weight, *parts)[1:], axis=1))
    index = np.stack(np.broadcast_arrays(weight[:, :1], *(slots[i] for i in used))[1:], axis=1)
    if index.shape[2] == 1:
        blocks = ((features * weight[:, None]) @ features.swapaxes(1, 2))[..., None]
    else:
        blocks = (features * weight[:, None])[:, :, None] * features[:, None]
    scatter(information.ravel(), index[:, :, None] * len(information) + index[:, None], blocks)
