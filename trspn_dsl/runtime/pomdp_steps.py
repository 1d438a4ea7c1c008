"""From the factors of one step to the cheapest map that applies them."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from .pomdp_chain import Chain, ChainMove
from .pomdp_factors import Algebra, Factor, Space, earlier
from .pomdp_moves import CALL, DENSE_CELL, SPARSE_ENTRY, DenseMove, IdentityMove, Move, explicit_move
from .pomdp_paths import Paths

# A matrix up to this size is made at once, which takes less time than weighing the other forms.
SMALL_MATRIX = 1 << 16


def keeps_value(factor: Factor, name: str) -> bool:
    """Whether the factor says only that the variable stays as it was."""
    if name not in factor.axes or earlier(name) not in factor.axes:
        return False
    same = factor.table.diagonal(0, factor.axes.index(name), factor.axes.index(earlier(name)))
    return bool((same == 1).all()) and np.count_nonzero(factor.table) == same.size


class Step:
    """The product of `factors`, parents first, from the `source` variables of one slice to the `target`
    variables of the next. Every other axis is summed out."""

    def __init__(
        self,
        algebra: Algebra,
        factors: Sequence[Factor],
        source: Mapping[str, int],
        target: Mapping[str, int],
    ) -> None:
        self.algebra = algebra
        # A variable that keeps its value needs no factor, and one axis serves it in both slices.
        same: dict[str, str] = {}
        left, scale = [], 1.0
        for factor in factors:
            name = factor.axes[-1] if factor.axes else ""
            if name in source and name in target and earlier(name) not in same and keeps_value(factor, name):
                same[earlier(name)] = name
            elif factor.axes:
                left.append(factor)
            else:
                scale *= float(factor.table)
        if scale != 1:
            left.append(Factor((), np.array(scale)))
        self.factors = [factor.renamed(same) for factor in left]
        self.source = {same.get(earlier(name), earlier(name)): n for name, n in source.items() if n > 1}
        self.target = {name: n for name, n in target.items() if n > 1}
        self.cells = math.prod(source.values()) * math.prod(target.values())

    @cached_property
    def paths(self) -> Paths:
        return Paths(self.factors, self.source, self.target)

    @cached_property
    def chain(self) -> Chain:
        return Chain(self.algebra, self.factors, self.source, self.target)

    def _matrix(self) -> np.ndarray:
        rows = {axis: f"from {axis}" for axis in self.source if axis in self.target}
        copies = [Factor((row, axis), np.eye(self.source[axis])) for axis, row in rows.items()]
        axes = (*(rows.get(axis, axis) for axis in self.source), *self.target)
        table = self.algebra.contract([*self.factors, *copies], axes).aligned(axes)
        whole = np.broadcast_to(table, (*self.source.values(), *self.target.values()))
        return whole.reshape(math.prod(self.source.values()), -1)

    @cached_property
    def _small(self) -> np.ndarray:
        return self._matrix()

    def reach(self, codes: np.ndarray) -> np.ndarray:
        """The codes that can follow these; some may be repeated."""
        if not self.factors and self.source == self.target:
            return codes
        if self.cells <= SMALL_MATRIX:
            return np.flatnonzero(self._small[codes].any(axis=0))
        if self.paths.cost * len(codes) < self.chain.plan.cost + CALL:
            self._afford_paths(1)
            return self.paths.entries(codes)[1]
        mass = np.zeros((1, math.prod(self.source.values())))
        mass[0, codes] = 1
        return np.flatnonzero(self.chain.run(mass, forward=True))

    def move(self, source: Space, target: Space) -> Move:
        if not self.factors and self.source == self.target and np.array_equal(source.codes, target.codes):
            return IdentityMove(len(source))
        if self.cells <= SMALL_MATRIX:
            return self._from_matrix(self._small[source.codes][:, target.codes])
        shape = (len(source), len(target))
        sparse = SPARSE_ENTRY * self.paths.fanout * len(source)
        dense = DENSE_CELL * math.prod(shape)
        chain = self.chain.plan.cost + CALL / 8
        if chain < min(sparse, dense):
            return ChainMove(self.chain, source, target)
        if sparse < dense or self.paths.cost < self.chain.plan.cost:
            self._afford_paths(len(source))
            rows, codes, values = self.paths.entries(source.codes)
            columns = target.number(codes)
            kept = slice(None) if target.full else columns >= 0
            return explicit_move(shape, (rows[kept], columns[kept], values[kept]))
        self.algebra.guard(math.prod(shape), f"a step of {', '.join(self.target)}")
        if self.cells <= 4 * math.prod(shape):
            return self._from_matrix(self._matrix()[source.codes][:, target.codes])
        return self._from_matrix(ChainMove(self.chain, source, target).dense())

    def _afford_paths(self, states: int) -> None:
        self.algebra.guard(
            max(self.paths.peak, self.paths.fanout * states), f"a step of {', '.join(self.target)}"
        )

    def _from_matrix(self, matrix: np.ndarray) -> Move:
        dense = DenseMove(matrix)
        if np.count_nonzero(matrix) > max(len(matrix), matrix.size * DENSE_CELL / SPARSE_ENTRY):
            return dense
        return explicit_move(dense.shape, dense.entries())
