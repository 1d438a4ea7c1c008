"""Each family's score and Fisher information, by its own arguments.

The information is a sum of weighted outer products: each is a weight, and a coefficient for some arguments.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..runtime.arithmetic import vector

Outer = tuple[Any, dict[int, Any]]
Arrays = Sequence[np.ndarray]


def finite_scores(family: str, p: np.ndarray, counts: np.ndarray) -> tuple[Arrays, Iterable[Outer]]:
    """Of all the counts at each site. Both arrays have the axes (cells, outcome, rows)."""
    total, outcomes = counts.sum(axis=1), range(p.shape[1])
    if family == "choice":
        return [counts[:, i] / p[:, i] for i in outcomes], [(total / p[:, i], {i: 1.0}) for i in outcomes]
    scores = [counts[:, i] - total * p[:, i] for i in outcomes]
    if len(outcomes) == 2:
        return scores, [(total * p[:, 0] * p[:, 1], {0: -1.0, 1: 1.0})]
    return scores, [
        *((total * p[:, i], {i: 1.0}) for i in outcomes),
        (-total, {i: p[:, i] for i in outcomes}),
    ]


def density_scores(family: str, arguments: Arrays, values: Arrays) -> tuple[Arrays, Iterable[Outer]]:
    """Of one observation at each site."""
    if family == "mvnormal":
        return _joint_normal(arguments, values)
    x, first, second = values[0], arguments[0], arguments[-1]
    if family in ("normal", "lognormal"):
        z = ((x if family == "normal" else np.log(x)) - first) / second
        return [z / second, (z * z - 1) / second], [(second**-2, {0: 1.0}), (2 * second**-2, {1: 1.0})]
    if family == "poisson":
        return [x / first - 1], [(1 / first, {0: 1.0})]

    from scipy.special import digamma, polygamma

    if family == "gamma":
        scores = [np.log(second * x) - digamma(first), first / second - x]
        return scores, [(polygamma(1, first) - 1 / first, {0: 1.0}), (first, {0: 1 / first, 1: -1 / second})]
    precision = second / (first * (first + second))
    by_size = (
        digamma(x + second) - digamma(second) - np.log1p(first / second) + (first - x) / (first + second)
    )
    # The size's information has no closed form; its squared score has the same expectation.
    return [(x - first) * precision, by_size], [(precision, {0: 1.0}), (by_size * by_size, {1: 1.0})]


def blank_patterns(blank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of `blank`, and the number of each row's among them."""
    codes = np.ascontiguousarray(np.packbits(blank, axis=1))
    _, examples, which = np.unique(codes.view(f"V{codes.shape[1]}")[:, 0], True, True)
    return blank[examples], which


def whiteners(covariance: np.ndarray, blank: np.ndarray) -> np.ndarray:
    """W for each (cell, row), such that W'W is the precision of the recorded members, and 0 in the others.

    `covariance` has the axes (cells, rows or 1, d, d), and `blank` (rows, d).
    """
    which: Any = slice(None)
    if not blank.any():
        blank = blank[:1]
    elif covariance.shape[1] == 1:
        blank, which = blank_patterns(blank)
    either = blank[:, :, None] | blank[:, None, :]
    root = np.linalg.cholesky(np.where(either, np.eye(blank.shape[1]), covariance))
    return np.where(either, 0.0, np.linalg.inv(root))[:, which]


def _joint_normal(arguments: Arrays, values: Arrays) -> tuple[Arrays, Iterable[Outer]]:
    d = len(values)
    covariance = vector(*arguments[d:])
    covariance = covariance.reshape(*covariance.shape[:-1], d, d)
    w = whiteners(covariance, np.isnan(vector(*values))[0])
    residual = np.nan_to_num(vector(*(value - mean for value, mean in zip(values, arguments))))
    precision = w.swapaxes(-1, -2) @ w
    pull = np.einsum("...ij,...j->...i", precision, residual)
    members = range(d)
    pairs = [(i, j) for i in members for j in members]
    scores = [pull[..., i] for i in members]
    scores += [(pull[..., i] * pull[..., j] - precision[..., i, j]) / 2 for i, j in pairs]

    def outers() -> Iterator[Outer]:
        for k in members:
            yield 1.0, {i: w[..., k, i] for i in range(k + 1)}
        for k, m in pairs:
            yield 0.5, {d + i * d + j: w[..., k, i] * w[..., m, j] for i, j in pairs if i <= k and j <= m}

    return scores, outers()
