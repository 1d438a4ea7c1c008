"""The arithmetic that a slice is run in: scaled probabilities, their logarithms, or best scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

# Above this many terms, a product in log space is taken in pieces.
_TERMS = 1 << 16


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


def _log_matmul(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    rows = max(1, _TERMS // max(right.size, 1))
    pieces = [
        _log_total(left[..., i : i + rows, :, None] + right[..., None, :, :], -2)
        for i in range(0, left.shape[-2], rows)
    ]
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, -2)


def _max_matmul(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    if right.size * left.shape[-2] <= _TERMS:
        return np.maximum.reduce(left[..., None] + right[..., None, :, :], -2)
    best = left[..., :1] + right[..., :1, :]
    scores = np.empty_like(best)
    # Each column is needed only from its first possible row to its last: a banded table costs its band.
    possible: Any = (left > -np.inf).reshape(-1, *left.shape[-2:]).any(axis=0)
    firsts, lasts = possible.argmax(axis=0).tolist(), (len(possible) - possible[::-1].argmax(axis=0)).tolist()
    for i in range(1, left.shape[-1]):
        rows = (..., slice(firsts[i], lasts[i]), slice(None))
        band = best[rows]
        np.maximum(band, np.add(left[rows][..., i : i + 1], right[..., i : i + 1, :], scores[rows]), out=band)
    return best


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
LOG = Semiring(np.add, _log_total, _log_matmul, logarithmic=True, span=4, careful=True)
MAX = Semiring(np.add, np.maximum.reduce, _max_matmul, logarithmic=True, span=64)
