"""The sums that least squares needs from normal leaves. They add over blocks of data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..runtime.arithmetic import vector
from ..runtime.rules import Params
from .scores import blank_patterns, whiteners
from .shares import Share, finite
from .terms import Slope, Term


@dataclass(frozen=True)
class Gram:
    """For each cell, the weight, mean and centred scatter of (the residuals, then the means' slopes).

    Centring keeps the digits of a regressor such as a date. Residuals are from the present means.
    """

    weight: np.ndarray
    mean: np.ndarray
    scatter: np.ndarray

    def __add__(self, other: "Gram") -> "Gram":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        part = np.divide(other.weight, weight, out=np.zeros_like(weight), where=weight > 0)
        between = (self.weight * part)[:, None, None] * gap[:, :, None] * gap[:, None]
        return Gram(weight, self.mean + part[:, None] * gap, self.scatter + other.scatter + between)


def mean_slopes(term: Term) -> list[Slope]:
    return [slope for slope in term.slopes if slope.argument < len(term.children)]


def gram_of(share: Share, params: Params) -> Gram:
    term, where, weights = share.term, share.where(params), share.weights
    values = [np.log(share.values[0])] if term.family == "lognormal" else share.values
    slopes = [slope.value(where) for slope in mean_slopes(term)]
    d, (cells, rows) = len(values), weights.shape
    # A slope that is the same in every row has no scatter, and is left out of the large array.
    varying = [*range(d), *(i for i, slope in enumerate(slopes, d) if slope.shape[1] > 1)]
    mean, centred = np.empty((cells, d + len(slopes))), np.empty((cells, len(varying), rows))
    for i, value in enumerate(values):
        np.subtract(value, term.arguments[i](where), out=centred[:, i])
    for i, slope in enumerate(slopes, d):
        if i in varying:
            centred[:, varying.index(i)] = slope
        else:
            mean[:, i] = finite(slope[:, 0])
    products = np.zeros((cells, mean.shape[1], mean.shape[1]))
    if d > 1:
        blank = np.isnan(np.concatenate(values))
        products[:, :d, :d] = _complete(centred[:, :d], blank, weights, covariance_of(term, params))

    weight, sums = weights.sum(axis=1), centred @ weights[..., None]
    if not np.isfinite(sums).all():
        centred = finite(centred)
        sums = centred @ weights[..., None]
    centre, places = finite(sums / weight[:, None, None]), np.array(varying)
    centred -= centre
    mean[:, places] = centre[..., 0]
    products[:, places[:, None], places] += (centred * weights[:, None]) @ centred.swapaxes(1, 2)
    return Gram(weight, mean, products)


def _complete(residuals: np.ndarray, blank: np.ndarray, weights: np.ndarray, covariance: np.ndarray) -> Any:
    """Put each blank member of (cells, members, rows) at its expectation. Gives the scatter that this leaves out."""
    rows, unseen = np.flatnonzero(blank.any(axis=0)), 0.0
    if not len(rows):
        return unseen
    patterns, which = blank_patterns(blank[:, rows].T)
    by_pattern = np.split(rows[np.argsort(which, kind="stable")], np.cumsum(np.bincount(which))[:-1])
    w = whiteners(covariance[:, None], patterns)
    regressions = covariance[:, None] @ w.swapaxes(-1, -2) @ w
    left = covariance[:, None] - regressions @ covariance[:, None]
    for i, own in enumerate(by_pattern):
        residuals[..., own] = regressions[:, i] @ finite(residuals[..., own])
        unseen = unseen + weights[:, own].sum(axis=1)[:, None, None] * left[:, i]
    return unseen


def covariance_of(term: Term, params: Params) -> np.ndarray:
    """With the axes (cells, d, d)."""
    d, entries = len(term.children), []
    slots = {slope.argument: slope.slot for slope in term.slopes}
    for i, argument in list(enumerate(term.arguments))[d:]:
        slot = slots.get(i)
        entries.append(params[slot.name].ravel()[slot(()) - slot.first] if slot else argument(()))
    if term.family != "mvnormal":
        return entries[0][:, None] ** 2
    return vector(*entries).reshape(-1, d, d)
