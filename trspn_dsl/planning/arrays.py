"""Growing and ragged arrays, which the search is made of."""

from collections.abc import Iterator
from typing import Any

import numpy as np


class Table:
    """An array that takes new rows in amortised constant time. `rows` is a view, stale after an append."""

    def __init__(self, *shape: int, dtype: Any = float) -> None:
        self._store = np.empty((0, *shape), dtype)
        self.rows = self._store

    def __len__(self) -> int:
        return len(self.rows)

    def append(self, rows: Any, count: int | None = None) -> np.ndarray:
        """Add `rows`, or one value `count` times, and return their positions."""
        start = len(self.rows)
        stop = start + (len(rows) if count is None else count)
        if stop > len(self._store):
            self._store = np.empty((stop + stop // 2, *self._store.shape[1:]), self._store.dtype)
            self._store[:start] = self.rows
        self._store[start:stop] = rows
        self.rows = self._store[:stop]
        return np.arange(start, stop)

    def keep(self, which: np.ndarray) -> None:
        self._store = self.rows = self.rows[which]


def stored_bytes(holder: object) -> int:
    """The size of the tables that are attributes of `holder`."""
    return sum(part.rows.nbytes for part in vars(holder).values() if isinstance(part, Table))


def spread(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lay ranges end to end: for each member, the number of its range and the member itself."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + (starts - np.cumsum(counts) + counts)[owners]


def groups(keys: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each distinct key, in order, with the positions that hold it."""
    if len(keys) == 1:
        yield int(keys[0]), np.zeros(1, np.intp)
    elif len(keys):
        order = keys.argsort(kind="stable")
        ordered = keys[order]
        borders = [0, *((ordered[1:] != ordered[:-1]).nonzero()[0] + 1).tolist(), len(keys)]
        for start, stop in zip(borders, borders[1:]):
            yield int(ordered[start]), order[start:stop]


def blocks(count: int, width: float, cells: float = 1 << 18) -> Iterator[slice]:
    """Cut `count` rows of `width` cells into blocks that stay in cache."""
    step = max(1, int(cells / max(width, 1)))
    return (slice(start, start + step) for start in range(0, count, step))


def largest(scores: np.ndarray, least: float, most: int) -> np.ndarray:
    """The positions of the scores above `least`, in order; only the `most` highest if there are more."""
    above = (scores > least).nonzero()[0]
    if len(above) > most:
        above = np.sort(above[np.argpartition(scores[above], -most)[-most:]])
    return above
