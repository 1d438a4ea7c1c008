"""The probability of each interval between the cuts of real and count variables."""

from collections.abc import Sequence

import numpy as np

from .composites import Density, Mixture, MvNormal
from .families import Distribution
from .pomdp_factors import Guard
from .special import HALF_LOG_TAU, normal_cdf

# A normal variable lies within this many standard deviations, to rounding.
NORMAL_REACH = 8.5


def interval_table(density: Density, borders: Sequence[np.ndarray], guard: Guard) -> np.ndarray:
    """The density's own axes, then one for each child. An interval ends with its border, which it includes."""
    if len(borders) == 1:
        below = np.stack([density.cdf(border) for border in borders[0]], axis=-1)
        return np.maximum(np.diff(below, prepend=0.0, append=1.0), 0)
    table = np.zeros(density.shape + tuple(len(cuts) + 1 for cuts in borders))
    for mask, case in density.cases:
        for point in map(tuple, np.argwhere(np.broadcast_to(mask, density.shape))):
            here = case.map(lambda a, at=point: np.broadcast_to(a, density.shape)[at])  # type: ignore[misc]
            table[point] = _boxes(here, borders, guard)
    return table


def _boxes(joint: Distribution, borders: Sequence[np.ndarray], guard: Guard) -> np.ndarray:
    if isinstance(joint, Mixture):
        return np.sum(
            [w * _boxes(c, borders, guard) for w, c in zip(joint.weights, joint.components)], axis=0
        )
    assert isinstance(joint, MvNormal)
    mean, covariance = joint.split()
    table = _normal_boxes(mean, np.linalg.cholesky(covariance), borders, guard)
    return table / table.sum()


def _normal_boxes(
    means: np.ndarray, root: np.ndarray, borders: Sequence[np.ndarray], guard: Guard
) -> np.ndarray:
    """Gauss-Legendre quadrature over the first member, given which the others are jointly normal again."""
    edges = (np.r_[-np.inf, borders[0], np.inf] - means[..., :1]) / root[0, 0]
    edges = np.clip(edges, -NORMAL_REACH, NORMAL_REACH)
    shares = np.diff(normal_cdf(edges))
    if len(borders) == 1:
        return shares
    later = (1,) * (len(borders) - 1)
    # The more closely a later member follows this one, the sharper the integrand.
    steepness = np.abs(root[1:, 0] / root.diagonal()[1:]).max()
    if steepness == 0:
        rest = _normal_boxes(means[..., None, 1:], root[1:, 1:], borders[1:], guard)
        return shares.reshape(shares.shape + later) * rest
    nodes, weights = np.polynomial.legendre.leggauss(min(1000, int(24 + 16 * steepness)))
    guard(shares.size * len(nodes) * (len(borders[1]) + 2), "the intervals of jointly normal variables")
    half = np.diff(edges)[..., None] / 2
    z = edges[..., :-1, None] + half * (nodes + 1)
    mass = half * weights * np.exp(-z * z / 2 - HALF_LOG_TAU)
    rest = _normal_boxes(
        means[..., None, None, 1:] + z[..., None] * root[1:, 0], root[1:, 1:], borders[1:], guard
    )
    return (mass.reshape(mass.shape + later) * rest).sum(axis=mass.ndim - 1)
