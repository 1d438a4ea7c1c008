"""Batches of beliefs for use outside a planner. Here a belief is a row of probabilities of all the states."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from .errors import Error
from .pomdp_process import Process


class Update(NamedTuple):
    """The new beliefs, and the probability that each had of seeing what it saw."""

    beliefs: np.ndarray
    probability: np.ndarray


class Backup(NamedTuple):
    """For each belief: its best vector, that vector's action set, and its value at the belief."""

    vectors: np.ndarray
    actions: np.ndarray
    values: np.ndarray


def checked_rows(process: Process, rows: Any, what: str) -> np.ndarray:
    rows = np.atleast_2d(np.asarray(rows, float))
    if rows.ndim != 2 or rows.shape[1] != process.state_count or not rows.size or not np.isfinite(rows).all():
        raise Error(f"{what} must be rows of {process.state_count} finite numbers, one for each state")
    return rows


def checked_numbers(numbers: Any, count: int, what: str, lowest: int = 0) -> np.ndarray:
    numbers = np.atleast_1d(numbers)
    if (
        numbers.ndim != 1
        or numbers.dtype.kind not in "iub"
        or ((numbers < lowest) | (numbers >= count)).any()
    ):
        raise Error(f"{what} must be whole numbers from {lowest} to {count - 1}")
    return numbers.astype(np.intp)


def checked_slice(process: Process, t: int) -> int:
    if t < 0 or (process.horizon is not None and t >= process.horizon):
        raise Error(f"no decision is made in slice {t}")
    return t if process.horizon is not None else 0


def checked_length(*arrays: np.ndarray) -> int:
    lengths = {len(array) for array in arrays} - {1}
    if len(lengths) > 1:
        raise Error(f"the batches differ in length: {', '.join(map(str, sorted(lengths)))}")
    return lengths.pop() if lengths else 1


def _evidence(process: Process, name: str, cells: Any) -> np.ndarray:
    """Rows x labels: which labels, or which intervals, each cell leaves open."""
    layout = process.layout
    if name not in (*layout.named("hidden"), *layout.named("observed")):
        raise Error(f"{layout.file} has no hidden or observed variable called {name!r}")
    if layout.variables[name].labels:
        at = checked_numbers(cells, layout.size(name), f"the positions of {name}", lowest=-1)
    else:
        cells = np.atleast_1d(np.asarray(cells, float))
        at = np.where(np.isnan(cells), -1, np.searchsorted(layout.cuts[name], cells, "right"))
    return (at[:, None] == np.arange(layout.size(name))) | (at[:, None] < 0)


def _blocks(process: Process, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """The visible states in which some row has mass, each with its own columns."""
    for visible in np.unique(process.states.visible_of[rows.any(axis=0)]).tolist():
        yield visible, rows[:, process.offsets[visible] : process.offsets[visible + 1]]


def updated(
    process: Process, t: int, beliefs: np.ndarray, actions: np.ndarray, seen: Mapping[str, Any]
) -> Update:
    """With t = -1, `beliefs` is [[1]] and `actions` is [0]."""
    evidence = {name: _evidence(process, name, cells) for name, cells in seen.items()}
    count = checked_length(beliefs, actions, *evidence.values())
    beliefs, actions = np.broadcast_to(beliefs, (count, beliefs.shape[1])), np.broadcast_to(actions, count)
    evidence = {name: np.broadcast_to(w, (count, w.shape[1])) for name, w in evidence.items()}
    joint = np.zeros((count, process.state_count))
    for action in np.unique(actions).tolist():
        same = np.flatnonzero(actions == action)
        for rows in np.array_split(same, 1 + len(same) * process.states.all.cells // (1 << 18)):
            told = {name: weights[rows] for name, weights in evidence.items() if not weights[rows].all()}
            for visible, block in _blocks(process, beliefs[rows]) if t >= 0 else [(0, beliefs[rows])]:
                joint[rows] += process.condition(t, visible, action, block, told)
    probability = joint.sum(axis=1)
    if not probability.all():
        row = int(probability.argmin())
        cells = [
            f"{name} = {process.labels(name)[w[row].argmax()]}"
            for name, w in evidence.items()
            if not w[row].all()
        ]
        raise Error(f"belief {row} gives probability 0 to seeing {', '.join(cells)} in slice {t + 1}")
    return Update(joint / probability[:, None], probability)


def state_marginals(process: Process, beliefs: np.ndarray) -> dict[str, np.ndarray]:
    states = process.states.all.positions().items()
    return {name: beliefs @ (at[:, None] == np.arange(process.layout.size(name))) for name, at in states}


def backed_up(process: Process, t: int, beliefs: np.ndarray, vectors: np.ndarray) -> Backup:
    """In a visible state where a belief has no mass, its vector is the one that suits a uniform belief, so that
    every vector is the value of a real plan everywhere."""
    result = np.empty_like(beliefs)
    actions = np.empty((len(beliefs), process.visible_count), np.intp)
    for visible in range(process.visible_count):
        columns = slice(process.offsets[visible], process.offsets[visible + 1])
        present = beliefs[:, columns].any(axis=1)
        points = np.vstack([np.ones(process.size(visible)), beliefs[present, columns]])
        best, chosen = _best_vectors(process, t, visible, points, vectors)
        which = present.cumsum() * present
        result[:, columns], actions[:, visible] = best[which], chosen[which]
    own = process.states.visible_of[beliefs.argmax(axis=1)]
    return Backup(result, actions[np.arange(len(beliefs)), own], (result * beliefs).sum(axis=1))


def _best_vectors(
    process: Process, t: int, visible: int, points: np.ndarray, vectors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    best, chosen, values = (
        np.empty_like(points),
        np.zeros(len(points), np.intp),
        np.full(len(points), -np.inf),
    )
    for action in process.allowed(t, visible).tolist():
        vector = np.tile(process.rewards(t, visible)[action], (len(points), 1))
        for kernel in process.kernels(t, visible, action):
            later = vectors[:, process.offsets[kernel.visible] : process.offsets[kernel.visible + 1]]
            predicted = kernel.move.push(points)
            total = np.zeros(predicted.shape)
            for likelihood in kernel.likelihood:
                weighted = later * likelihood
                total += weighted[(predicted @ weighted.T).argmax(axis=1)]
            vector += process.discount * kernel.move.pull(total)
        value = (vector * points).sum(axis=1)
        better = value > values
        best[better], chosen[better], values[better] = vector[better], action, value[better]
    return best, chosen
