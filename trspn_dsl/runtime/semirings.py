"""The arithmetic that a slice is run in: scaled probabilities, their logarithms, or best scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

# A product in log space looks for zeros above the first number of terms, and is taken in pieces of the second.
_FEW_TERMS = 1 << 16
_TERMS = 1 << 19


@dataclass(frozen=True, eq=False)
class Semiring:
    """`total(x, axes)` adds, and `matmul` is the matrix product of this addition and `times`.

    `span` is the number of slices between two rescalings of the message. If `careful`, each row's leaves are
    scaled by their own largest value, and not by a bound that is known beforehand.
    """

    times: Callable[..., np.ndarray]
    total: Callable[..., np.ndarray]
    matmul: Callable[..., np.ndarray]
    logarithmic: bool
    span: int
    careful: bool = False

    def of(self, probabilities: Any) -> np.ndarray:
        return np.log(probabilities) if self.logarithmic else probabilities

    def ones(self, *shape: int) -> np.ndarray:
        return np.zeros(shape) if self.logarithmic else np.ones(shape)

    def mass(self, message: np.ndarray) -> np.ndarray:
        """The total of each lane."""
        return self.total(message, tuple(range(message.ndim - 1)))

    def rescaled(self, message: np.ndarray, mass: np.ndarray) -> np.ndarray:
        """A lane with no mass stays empty."""
        if self.logarithmic:
            return message - np.maximum(mass, -1e300)
        return message * (1 / np.maximum(mass, 1e-300))


def _log_total(x: np.ndarray, axes: Any) -> np.ndarray:
    peak = np.maximum(np.maximum.reduce(x, axes, keepdims=True), -1e300)
    return np.log(np.add.reduce(np.exp(x - peak), axes)) + peak.squeeze(axes)


def _log_matmul(total: Callable[..., np.ndarray], left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The terms have the axes: the summed one, rows of `left`, columns of `right`."""
    count, sources = left.shape[-2], None
    if count * right.size > _FEW_TERMS:
        possible: Any = (left > -np.inf).reshape(-1, *left.shape[-2:]).any(axis=0)
        most = max(possible.sum(axis=1).max(), 1)
        if 3 * most <= left.shape[-1]:
            # A sparse table costs only the possible terms of its fullest row.
            sources = np.argsort(~possible, axis=1, kind="stable")[:, :most]
            left = left[..., np.arange(count)[:, None], sources]
    rows = max(_TERMS * right.shape[-2] // (left.shape[-1] * right.size), 1)
    pieces = []
    for i in range(0, count, rows):
        weights = left[..., i : i + rows, :].swapaxes(-1, -2)[..., None]
        messages = right[..., None, :] if sources is None else right.take(sources[i : i + rows].T, axis=-2)
        pieces.append(total(np.add(weights, messages, order="C"), -3))
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, -2)


def best_index(scores: np.ndarray) -> np.ndarray:
    """The first position of the largest score in each column."""
    if len(scores) > 24 or scores.shape[1] < 256:
        return scores.argmax(axis=0)
    # argmax pays a call for each column; this pays only for each row.
    last = len(scores) - 1
    ranks = (scores == np.maximum.reduce(scores)).view(np.uint8) * np.arange(last, -1, -1, dtype=np.uint8)[
        :, None
    ]
    return (last - np.maximum.reduce(ranks)).astype(np.intp)


LINEAR = Semiring(np.multiply, np.add.reduce, np.matmul, logarithmic=False, span=16)
CAREFUL = replace(LINEAR, span=1, careful=True)
LOG = Semiring(np.add, _log_total, partial(_log_matmul, _log_total), logarithmic=True, span=4, careful=True)
MAX = Semiring(np.add, np.maximum.reduce, partial(_log_matmul, np.maximum.reduce), logarithmic=True, span=64)
