"""Non-negative linear maps between two sets of states, in the forms that hold their numbers explicitly."""

from functools import cached_property

import numpy as np

Entries = tuple[np.ndarray, np.ndarray, np.ndarray]

# Rough nanoseconds, which only ever choose between equivalent forms.
DENSE_CELL, SPARSE_ENTRY, PATH_STEP, COPIED_CELL, CALL = 0.06, 4.0, 15.0, 1.5, 10_000.0


class Move:
    """A matrix of `shape`, from states to states. Results may be the argument itself: do not write to them."""

    kind: str
    shape: tuple[int, int]
    nbytes = 0

    def push(self, beliefs: np.ndarray) -> np.ndarray:
        """`beliefs @ matrix`, for a 2-d array."""
        raise NotImplementedError

    def pull(self, values: np.ndarray) -> np.ndarray:
        """`values @ matrix.T`, for a 2-d array."""
        raise NotImplementedError

    def dense(self) -> np.ndarray:
        return np.ascontiguousarray(self.push(np.eye(self.shape[0])))

    def entries(self) -> Entries:
        """The rows, columns and values of the non-zeros, by row."""
        matrix = self.dense()
        rows, columns = np.nonzero(matrix)
        return rows, columns, matrix[rows, columns]

    @cached_property
    def possible(self) -> bool:
        return bool(self.pull(np.ones((1, self.shape[1]))).any())


class IdentityMove(Move):
    kind = "identity"

    def __init__(self, size: int) -> None:
        self.shape = (size, size)

    def push(self, beliefs: np.ndarray) -> np.ndarray:
        return beliefs

    def pull(self, values: np.ndarray) -> np.ndarray:
        return values

    def entries(self) -> Entries:
        states = np.arange(self.shape[0])
        return states, states, np.ones(len(states))


class DenseMove(Move):
    kind = "dense"

    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix, self.nbytes = np.ascontiguousarray(matrix), matrix.nbytes
        self.shape = (matrix.shape[0], matrix.shape[1])

    def push(self, beliefs: np.ndarray) -> np.ndarray:
        return beliefs @ self.matrix

    def pull(self, values: np.ndarray) -> np.ndarray:
        return values @ self.matrix.T

    def dense(self) -> np.ndarray:
        return self.matrix


class SparseMove(Move):
    """The entries are sorted by row, and none is repeated."""

    kind = "sparse"

    def __init__(self, shape: tuple[int, int], rows: np.ndarray, columns: np.ndarray, values: np.ndarray):
        self.shape, self.rows, self.columns, self.values = shape, rows, columns, values
        self.nbytes = 3 * values.nbytes

    def push(self, beliefs: np.ndarray) -> np.ndarray:
        return self._sums(beliefs, self.rows, self.columns, self.shape[1])

    def pull(self, values: np.ndarray) -> np.ndarray:
        if self._one_a_row:
            return values.take(self.columns, axis=1) * self.values
        return self._sums(values, self.columns, self.rows, self.shape[0])

    def entries(self) -> Entries:
        return self.rows, self.columns, self.values

    @cached_property
    def _one_a_row(self) -> bool:
        return np.array_equal(self.rows, np.arange(self.shape[0]))

    def _sums(self, vectors: np.ndarray, read: np.ndarray, written: np.ndarray, width: int) -> np.ndarray:
        result = np.empty((len(vectors), width))
        # Enough vectors at once to hide the cost of a call, and few enough to stay in cache.
        block = max(1, min(len(vectors), (1 << 15) // max(1, len(read))))
        places = written if block == 1 else (np.arange(block)[:, None] * width + written).ravel()
        for start in range(0, len(vectors), block):
            terms = vectors[start : start + block].take(read, axis=1) * self.values
            sums = np.bincount(places[: terms.size], terms.ravel(), len(terms) * width)
            result[start : start + block] = sums.reshape(len(terms), width)
        return result


def explicit_move(shape: tuple[int, int], entries: Entries) -> Move:
    """The cheapest form of a matrix with these non-zeros."""
    rows, columns, values = entries
    if shape[0] == shape[1] == len(rows) and (rows == columns).all() and (values == 1).all():
        return IdentityMove(shape[0])
    if SPARSE_ENTRY * len(rows) + CALL / 8 < DENSE_CELL * shape[0] * shape[1]:
        return SparseMove(shape, *entries)
    matrix = np.zeros(shape)
    matrix[rows, columns] = values
    return DenseMove(matrix)
