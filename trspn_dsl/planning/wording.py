"""Action sets and sets of observations, briefly and in the model's own labels."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np

from ..runtime.pomdp_layout import Layout

# An observation set: alternatives, each of which gives some variables the labels that they may have.
Observations = tuple[dict[str, tuple[str, ...]], ...]

# How many boxes are grown, to pick the one that covers the most.
SEEDS = 6
WAYS = 12


def action_text(action: Mapping[str, Any]) -> str:
    """Bool actions are named when they are taken, so the empty set is "wait"."""
    taken = [
        name if value is True else f"{name}={value}" for name, value in action.items() if value is not False
    ]
    return " + ".join(taken) or ("nothing" if "wait" in action else "wait")


def conditions(way: Mapping[str, Sequence[str]], layout: Layout) -> tuple[str, ...]:
    """One alternative of an observation set, as a text for each variable."""
    return tuple(
        f"{name}={'|'.join(labels)}" if layout.variables[name].labels else _ranges(name, labels, layout)
        for name, labels in way.items()
    )


def _ranges(name: str, intervals: Sequence[str], layout: Layout) -> str:
    """Neighbouring intervals are joined."""
    cuts = [None, *(f"{cut:.15g}" for cut in layout.cuts[name]), None]
    borders = np.flatnonzero(np.diff([0, *(label in intervals for label in layout.labels(name)), 0])).tolist()
    texts = [
        f"{name} < {high}"
        if low is None
        else f"{name} >= {low}"
        if high is None
        else f"{low} <= {name} < {high}"
        for low, high in ((cuts[i], cuts[j]) for i, j in zip(borders[::2], borders[1::2]))
    ]
    return texts[0] if len(texts) == 1 else f"({' or '.join(texts)})"


def describe(
    rows: np.ndarray, others: np.ndarray, labels: Mapping[str, Sequence[str]]
) -> tuple[Observations, int]:
    """A short description that fits all of `rows` and none of `others`: observations x variables, in positions.

    No row fits two alternatives. Observations that are in neither cannot happen here, and may fit or not. Past
    WAYS alternatives, the combinations that are left are only counted.
    """
    sizes = np.array(list(map(len, labels.values())))
    strides = np.cumprod([1, *sizes[:0:-1]])[::-1]
    for column in reversed(range(len(sizes))):
        without = strides * (np.arange(len(sizes)) != column)
        if not np.isin(rows @ without, others @ without).any():
            strides = without
    names, sizes = [name for name, stride in zip(labels, strides) if stride], sizes[strides > 0]
    rows, others = (
        part[np.unique(part @ strides, return_index=True)[1]][:, strides > 0] for part in (rows, others)
    )
    boxes: list[list[np.ndarray]] = []
    while len(rows) and len(boxes) < WAYS:
        seeds = rows[:: 1 + len(rows) // SEEDS] if len(rows) < 1000 else rows[:1]
        box, covered = max((_widest(seed, rows, others, sizes) for seed in seeds), key=lambda b: b[1].sum())
        rows, others = rows[~covered], np.concatenate([others, rows[covered]])
        boxes.append(box)
    ways = (
        {
            name: tuple(compress(labels[name], allowed))
            for name, allowed in zip(names, box)
            if not allowed.all()
        }
        for box in boxes
    )
    return tuple(ways), len(rows)


def _widest(
    seed: np.ndarray, rows: np.ndarray, others: np.ndarray, sizes: np.ndarray
) -> tuple[list[np.ndarray], np.ndarray]:
    """Grow a box of labels round `seed`, one variable at a time, as far as it stays clear of `others`.

    Returns the box, and marks the rows inside it.
    """
    box = [np.arange(size) == position for size, position in zip(sizes, seed)]
    both, ours = np.concatenate([rows, others]), np.arange(len(rows) + len(others)) < len(rows)
    misses = (both != seed).sum(axis=1)
    for column in reversed(range(len(box))):
        cells = both[:, column]
        misses -= cells != seed[column]
        barred = cells[(misses == 0) & ~ours]
        box[column][cells[(misses == 0) & ours] if len(barred) else slice(None)] = True
        box[column][barred] = False
        misses += ~box[column][cells]
    return box, misses[: len(rows)] == 0
