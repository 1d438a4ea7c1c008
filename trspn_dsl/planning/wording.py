"""Action sets and sets of observations, briefly and in the model's own labels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..runtime.pomdp_layout import Layout

# An observation set: alternatives, each of which gives some variables the labels that they may have.
Observations = tuple[dict[str, tuple[str, ...]], ...]

# How many boxes are grown, to pick the one that covers the most.
SEEDS = 6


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


def describe(rows: np.ndarray, others: np.ndarray, labels: Mapping[str, Sequence[str]]) -> Observations:
    """A short description that fits all of `rows` and none of `others`: observations x variables, in positions.

    No row fits two alternatives. Observations that are in neither cannot happen here, and may fit or not.
    """
    columns = list(range(len(labels)))
    for column in reversed(range(len(labels))):
        rest = [other for other in columns if other != column]
        if _distinct(rows[:, rest]).isdisjoint(_distinct(others[:, rest])):
            columns = rest
    names = [list(labels)[column] for column in columns]
    rows, others = np.unique(rows[:, columns], axis=0), others[:, columns]
    boxes = []
    sizes = [len(labels[name]) for name in names]
    while len(rows):
        tried = (_widest(seed, rows, others, sizes) for seed in rows[:: 1 + len(rows) // SEEDS])
        box = max(tried, key=lambda box: _inside(rows, box).all(axis=1).sum())
        covered = _inside(rows, box).all(axis=1)
        rows, others = rows[~covered], np.concatenate([others, rows[covered]])
        boxes.append(
            {
                name: tuple(labels[name][i] for i in np.flatnonzero(allowed).tolist())
                for name, allowed in zip(names, box)
                if not allowed.all()
            }
        )
    return tuple(boxes)


def _distinct(rows: np.ndarray) -> set[tuple[int, ...]]:
    return set(map(tuple, rows.tolist()))


def _inside(rows: np.ndarray, box: list[np.ndarray]) -> np.ndarray:
    inside = np.ones(rows.shape, bool)
    for column, allowed in enumerate(box):
        inside[:, column] = allowed[rows[:, column]]
    return inside


def _widest(seed: np.ndarray, rows: np.ndarray, others: np.ndarray, sizes: list[int]) -> list[np.ndarray]:
    """Grow a box of labels round `seed`, one variable at a time, as far as it stays clear of `others`."""
    box = [np.arange(size) == position for size, position in zip(sizes, seed)]
    for column in reversed(range(len(box))):
        box[column][:] = True
        barred = others[_inside(others, box).all(axis=1), column]
        if len(barred):
            wanted = rows[_inside(rows, box).all(axis=1), column]
            box[column][:] = False
            box[column][wanted] = True
            box[column][barred] = False
    return box
