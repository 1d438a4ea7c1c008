"""Tables with named axes, and their products.

An axis is named as a rule's header spells it: `size` in the slice arrived at, `prev(size)` in the one left.
"""

import hashlib
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from .elimination import eliminate

Axes = tuple[str, ...]
# Refuses an array of this many cells, or returns. The text says what the array is for.
Guard = Callable[[float, str], None]

# Tables up to this size are compared by content, so that equal steps are built once.
SHARED_CELLS = 1 << 14


def earlier(name: str) -> str:
    return f"prev({name})"


@dataclass(frozen=True, eq=False)
class Factor:
    axes: Axes
    table: np.ndarray
    slices: dict[Any, "Factor"] = field(default_factory=dict, init=False, repr=False)

    def aligned(self, axes: Sequence[str]) -> np.ndarray:
        """The table with its axes in this order, and of length 1 along those that it lacks."""
        shape = dict(zip(self.axes, self.table.shape))
        order = [self.axes.index(axis) for axis in axes if axis in shape]
        return self.table.transpose(order).reshape([shape.get(axis, 1) for axis in axes])

    def summed(self, kept: Collection[str]) -> "Factor":
        gone = tuple(i for i, axis in enumerate(self.axes) if axis not in kept)
        return Factor(tuple(a for a in self.axes if a in kept), self.table.sum(gone)) if gone else self

    def renamed(self, names: Mapping[str, str]) -> "Factor":
        """Two axes that get one name become their diagonal."""
        axes = [names.get(axis, axis) for axis in self.axes]
        distinct = tuple(dict.fromkeys(axes))
        if len(distinct) == len(axes):
            return Factor(distinct, self.table)
        labels = [distinct.index(axis) for axis in axes]
        return Factor(distinct, np.einsum(self.table, labels, list(range(len(distinct)))))

    def offsets(self, positions: Mapping[str, Any]) -> Any:
        """What these positions add to an index into the flat table. Axes without one add nothing."""
        total, stride = 0, 1
        for axis, size in zip(self.axes[::-1], self.table.shape[::-1]):
            if axis in positions:
                total = total + positions[axis] * np.intp(stride)
            stride *= size
        return total


def product_of(left: Factor, right: Factor, kept: Collection[str]) -> Factor:
    """The product, summed over the axes that are not kept. The last axes of `right` stay last."""
    left, right = left.summed({*kept, *right.axes}), right.summed({*kept, *left.axes})
    shared = [axis for axis in right.axes if axis in left.axes and axis in kept]
    inner = [axis for axis in right.axes if axis in left.axes and axis not in kept]
    rows = [axis for axis in left.axes if axis not in right.axes]
    columns = [axis for axis in right.axes if axis not in left.axes]
    sizes = dict(zip(left.axes + right.axes, left.table.shape + right.table.shape))

    def stacked(factor: Factor, *groups: list[str]) -> np.ndarray:
        order = [factor.axes.index(axis) for group in groups for axis in group]
        return factor.table.transpose(order).reshape([math.prod([sizes[a] for a in g]) for g in groups])

    first, second = stacked(left, shared, rows, inner), stacked(right, shared, inner, columns)
    axes = (*shared, *rows, *columns)
    return Factor(axes, (first @ second if inner else first * second).reshape([sizes[a] for a in axes]))


@lru_cache(4096)
def elimination(
    operands: tuple[tuple[Axes, tuple[int, ...]], ...], kept: Axes
) -> tuple[list[tuple[int, int, frozenset[str]]], int]:
    """The steps of a contraction, and the size of their largest result.

    It is planned while running, because the action and the visible state decide which factors are left.
    """
    sizes = {axis: size for axes, shape in operands for axis, size in zip(axes, shape)}
    steps = eliminate([axes for axes, _ in operands], frozenset(kept), sizes)
    return steps, max((math.prod(sizes[axis] for axis in axes) for *_, axes in steps), default=1)


class Algebra:
    """Makes factors within a size limit, and makes equal small ones the same object."""

    def __init__(self, guard: Guard) -> None:
        self.guard = guard
        self._shared: dict[Any, Factor] = {}

    def factor(self, axes: Sequence[str], table: np.ndarray) -> Factor:
        """Axes of length 1 are dropped."""
        axes = tuple(axis for axis, size in zip(axes, table.shape, strict=True) if size > 1)
        table = table.squeeze()
        if table.size > SHARED_CELLS:
            return Factor(axes, table)
        table = np.array(table, float, order="C")
        return self._shared.setdefault((axes, hashlib.sha256(table.data).digest()), Factor(axes, table))

    def fixed(self, factor: Factor, positions: Mapping[str, int]) -> Factor:
        """The slice at these positions of some axes."""
        key = tuple(map(positions.get, factor.axes))
        if key.count(None) == len(key):
            return factor
        if key not in factor.slices:
            index = tuple(slice(None) if position is None else position for position in key)
            axes = [axis for axis, position in zip(factor.axes, key) if position is None]
            factor.slices[key] = self.factor(axes, factor.table[(*index, ...)])
        return factor.slices[key]

    def contract(self, factors: Sequence[Factor], kept: Axes) -> Factor:
        """The product of all, summed over the axes that are not kept."""
        results = list(factors) or [Factor((), np.ones(()))]
        steps, peak = elimination(tuple((f.axes, f.table.shape) for f in results), kept)
        if peak > SHARED_CELLS:
            self.guard(peak, f"the joint table of {', '.join(kept)}")
        for left, right, axes in steps:
            results.append(product_of(results[left], results[right], axes))
        return results[-1].summed(kept)


class Space:
    """Some of the combinations of several variables, numbered in row-major order.

    `codes` says which, as positions in the full grid.
    """

    def __init__(self, sizes: Mapping[str, int], codes: np.ndarray | None = None) -> None:
        self.sizes = dict(sizes)
        self.cells = math.prod(sizes.values())
        self.codes = np.arange(self.cells) if codes is None else codes
        self.full = len(self.codes) == self.cells
        self._positions: dict[str, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.codes)

    def stride(self, name: str) -> int:
        return math.prod(list(self.sizes.values())[list(self.sizes).index(name) + 1 :])

    def position(self, name: str) -> np.ndarray:
        if name not in self._positions:
            size = self.sizes[name]
            # Dividing by one number is several times faster than taking a remainder.
            above = self.codes // self.stride(name)
            found = above - above // size * size
            self._positions[name] = found.astype(np.int16 if size < 1 << 15 else np.intp)
        return self._positions[name]

    def positions(self, axes: Collection[str] | None = None, before: bool = False) -> dict[str, np.ndarray]:
        """Each variable's position in every member, by its axis; only those among `axes`, if given."""
        named = {earlier(name) if before else name: name for name in self.sizes}
        return {axis: self.position(name) for axis, name in named.items() if axes is None or axis in axes}

    def code(self, positions: Mapping[str, Any]) -> Any:
        code = np.zeros((), np.intp)
        for name, size in self.sizes.items():
            code = code * size + positions[name] if size > 1 else code
        return code

    def number(self, codes: Any) -> Any:
        """The member with each code, or -1."""
        if self.full:
            return codes
        found = np.minimum(np.searchsorted(self.codes, codes), len(self.codes) - 1)
        return np.where(self.codes[found] == codes, found, -1)
