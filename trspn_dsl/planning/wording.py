"""Action sets and sets of observations, briefly and in the model's own labels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

# An observation set: alternatives, each of which gives some variables the labels that they may have.
Observations = tuple[dict[str, tuple[str, ...]], ...]


def action_text(action: Mapping[str, Any]) -> str:
    """Bool actions are named when they are taken, so the empty set is "wait"."""
    taken = [
        name if value is True else f"{name}={value}" for name, value in action.items() if value is not False
    ]
    return " + ".join(taken) or ("nothing" if "wait" in action else "wait")


def observations_text(observations: Observations) -> str:
    parts = [
        ", ".join(f"{name}={'|'.join(labels)}" for name, labels in part.items()) for part in observations
    ]
    return "; or ".join(parts) or "any observation"


def describe(rows: np.ndarray, others: np.ndarray, labels: Mapping[str, Sequence[str]]) -> Observations:
    """A short description that fits all of `rows` and none of `others`: observations x variables, in positions.

    Observations that are in neither cannot happen here, so the description may cover them or not.
    """
    columns = list(range(len(labels)))
    for column in reversed(range(len(labels))):
        rest = [other for other in columns if other != column]
        if _distinct(rows[:, rest]).isdisjoint(_distinct(others[:, rest])):
            columns = rest
    names = [list(labels)[column] for column in columns]
    rows, others = np.unique(rows[:, columns], axis=0), others[:, columns]
    boxes = []
    uncovered = np.ones(len(rows), bool)
    while uncovered.any():
        box = _widest(rows[uncovered.argmax()], rows, others, [len(labels[name]) for name in names])
        uncovered &= ~_inside(rows, box).all(axis=1)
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
