"""The language's operations that numpy lacks. All are elementwise, and NaN stands for "undefined"."""

from collections.abc import Sequence
from typing import Any

import numpy as np

# How far probabilities may stray from [0, 1], and their sum from 1, before it is an error.
MARGIN = 1e-6


def compare(relation: np.ufunc, left: Any, right: Any) -> np.ndarray:
    """A comparison as a number, undefined wherever an operand is."""
    return np.where(np.isnan(left) | np.isnan(right), np.nan, relation(left, right))


def choose(index: Any, *options: Any) -> np.ndarray:
    """options[index]. An option that is not chosen may be undefined."""
    if len(options) > 2 and not any(map(np.ndim, options)):
        return pick(np.array(options, float), index)
    result = np.array(np.nan)
    for position, option in enumerate(options):
        result = np.where(index == position, option, result)
    return result


def pick(array: np.ndarray, *indices: Any) -> np.ndarray:
    """array[indices], undefined where an index is not a position on its axis."""
    inside: Any = True
    positions = []
    for index, size in zip(indices, array.shape):
        fits = (index >= 0) & (index < size) & (index == np.floor(index))
        positions.append(np.where(fits, index, 0).astype(np.intp))
        inside = inside & fits
    inside = np.reshape(inside, np.shape(inside) + (1,) * (array.ndim - len(indices)))
    return np.where(inside, array[tuple(positions)], np.nan)


def of_kind(kind: str, value: Any) -> np.ndarray:
    """A derived parameter, undefined where it is not of its kind."""
    fits = value > 0 if kind == "positive" else (value >= -MARGIN) & (value <= 1 + MARGIN)
    return np.where(fits, value, np.nan)


def sigmoid(x: Any) -> np.ndarray:
    return 1.0 / (1.0 + np.exp(-x))


def logit(x: Any) -> np.ndarray:
    return np.log(x) - np.log1p(-x)


def rest(*taken: Any) -> np.ndarray:
    """What remains of 1. The rounding error of the sum must not turn a zero into a possibility."""
    left = 1.0 - sum(taken)
    return np.where(left <= max(len(taken) - 1, 0) * 2.0**-52, 0.0, left)


def vector(*entries: Any) -> np.ndarray:
    """The entries side by side on a new last axis."""
    if not any(map(np.ndim, entries)):
        return np.array(entries, float)
    return np.stack(np.broadcast_arrays(*entries), axis=-1, dtype=float)


def certain(size: int, position: Any) -> np.ndarray:
    """A row with all of its probability at `position`."""
    row = np.asarray(position)[..., None] == np.arange(size)
    return np.where(row.any(axis=-1, keepdims=True), row, np.nan)


def weighted(size: int, entries: Sequence[tuple[Any, Any]], others: Any = None) -> np.ndarray:
    """A row from (position, probability) pairs. The unnamed positions share `others` evenly."""
    row, named, lowest = np.zeros(size), np.zeros(size), np.zeros(1)
    for position, probability in entries:
        place, share = certain(size, position), np.asarray(probability)[..., None]
        row, named, lowest = row + place * share, named + place, np.minimum(lowest, share)
    if others is not None:
        unnamed = named == 0
        row = row + unnamed * np.asarray(others)[..., None] / np.maximum(unnamed.sum(-1, keepdims=True), 1)
    # A negative probability must not hide in the sum for a label that is named twice.
    return np.where(lowest < -MARGIN, np.minimum(row, lowest), row)


def softmax(*scores: Any) -> np.ndarray:
    # Labels go first while we compute, since numpy is slow along a short last axis.
    stacked = np.stack(np.broadcast_arrays(*scores), dtype=float)
    odds = np.exp(stacked - stacked.max(axis=0))
    return np.moveaxis(odds / odds.sum(axis=0), 0, -1)
