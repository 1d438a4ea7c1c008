"""A step's non-zeros, found by following from each state only the outcomes that can happen."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .pomdp_factors import Factor, Space
from .pomdp_moves import PATH_STEP, Entries


class Fork:
    """One factor as a sparse table, from the axes that a path already has to those that it adds."""

    def __init__(self, factor: Factor, known: set[str]) -> None:
        self.factor = factor
        sizes = dict(zip(factor.axes, factor.table.shape))
        self.read = {axis: size for axis, size in sizes.items() if axis in known}
        self.added = {axis: size for axis, size in sizes.items() if axis not in known}
        self.fanout = max(1.0, np.count_nonzero(factor.table) / math.prod(self.read.values()))

    @cached_property
    def rows(self) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray], np.ndarray]:
        """Each row's number of entries and its first one; each entry's positions and value."""
        matrix = self.factor.aligned([*self.read, *self.added]).reshape(math.prod(self.read.values()), -1)
        rows, columns = np.nonzero(matrix)
        counts = np.bincount(rows, minlength=len(matrix))
        return counts, counts.cumsum() - counts, Space(self.added, columns).positions(), matrix[rows, columns]

    @cached_property
    def certain(self) -> bool:
        return bool((self.rows[0] == 1).all())


class Paths:
    """The product of `factors`, parents first, as a map from the grid of `source` to that of `target`."""

    def __init__(self, factors: Sequence[Factor], source: dict[str, int], target: dict[str, int]) -> None:
        self.source, self.target = source, target
        self.forks: list[tuple[Fork, dict[str, int], bool]] = []
        held: dict[str, int] = {}
        # Estimates for one state: the paths at the end and at their most, and the time to follow them.
        self.fanout = self.peak = 1.0
        self.cost = PATH_STEP
        for number, factor in enumerate(factors):
            fork = Fork(factor, {*source, *held})
            self.fanout *= fork.fanout
            self.peak, self.cost = max(self.peak, self.fanout), self.cost + PATH_STEP * self.fanout
            needed = set(target).union(*(later.axes for later in factors[number + 1 :]))
            every = held | fork.added
            held = {axis: size for axis, size in every.items() if axis in needed}
            self.forks.append((fork, held, len(held) < len(every)))
            self.fanout = min(self.fanout, math.prod(held.values()))

    def entries(self, codes: np.ndarray) -> Entries:
        """Rows are positions in `codes`, and columns are codes in the target's grid."""
        block = max(1, int((1 << 17) / self.peak))
        parts = [self._follow(codes[first : first + block], first) for first in range(0, len(codes), block)]
        rows, columns, values = map(np.concatenate, zip(*parts))
        return rows, columns, values

    def _follow(self, codes: np.ndarray, first: int) -> Entries:
        states = Space(self.source, codes)
        rows: np.ndarray = np.arange(len(codes))
        values: np.ndarray = np.ones(len(codes))
        drawn: dict[str, np.ndarray] = {}

        def code(sizes: dict[str, int], start: np.ndarray) -> np.ndarray:
            for axis, size in sizes.items():
                start = start * size + (drawn[axis] if axis in drawn else states.position(axis).take(rows))
            return start

        for fork, held, converges in self.forks:
            counts, starts, positions, weights = fork.rows
            entry = code(fork.read, np.zeros_like(rows))
            if not fork.certain:
                count = counts[entry]
                parent = np.repeat(np.arange(len(rows)), count)
                entry = (starts[entry] - count.cumsum() + count)[parent] + np.arange(len(parent))
                rows, values = rows[parent], values[parent]
                drawn = {axis: column[parent] for axis, column in drawn.items() if axis in held}
            values = values * weights[entry]
            drawn |= {axis: column[entry] for axis, column in positions.items() if axis in held}
            if converges and len(codes) * math.prod(held.values()) < 1 << 62:
                # Paths that differed only in a variable that nothing reads any more become one.
                _, one, group = np.unique(code(held, rows), return_index=True, return_inverse=True)
                rows, values = rows[one], np.bincount(group, values)
                drawn = {axis: drawn[axis][one] for axis in held}
        return rows + first, code(self.target, np.zeros_like(rows)), values
