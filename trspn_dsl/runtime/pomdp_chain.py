"""A step that is never multiplied out: the belief meets a few small tables, one after another."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from .pomdp_factors import Algebra, Axes, Factor, Space, product_of
from .pomdp_moves import CALL, COPIED_CELL, DENSE_CELL, Move

BATCH = "(beliefs)"
FUSED_CELLS = 1 << 16


class Link(NamedTuple):
    """The factors that are fused into one table, and the belief's axes before and after it."""

    members: tuple[int, ...]
    before: frozenset[str]
    after: frozenset[str]


class ChainPlan(NamedTuple):
    """`cost` is for one belief, and `peak` is the most cells that it takes on the way."""

    cost: float
    peak: int
    links: tuple[Link, ...]


@lru_cache(1024)
def plan_chain(operands: tuple[Axes, ...], source: Axes, target: Axes, sizes: tuple) -> ChainPlan:
    lengths = dict(sizes)
    orders = [list(range(len(operands))), _narrowest_order(operands, source, target, lengths)]
    plans = (_fused(order, operands, source, target, lengths) for order in orders)
    return min(plans, key=lambda plan: plan.cost)


def _cells_of(axes: Iterable[str], sizes: Mapping[str, int]) -> int:
    return math.prod(sizes[axis] for axis in axes)


def _narrowest_order(
    operands: Sequence[Axes], source: Axes, target: Axes, sizes: dict[str, int]
) -> list[int]:
    """Always take the factors of the axis whose summing out leaves the smallest belief."""
    left, held, order = dict(enumerate(operands)), set(source), []

    def after(group: list[int]) -> set[str]:
        needed = set(target).union(*(axes for number, axes in left.items() if number not in group))
        return held.union(*(left[number] for number in group)) & needed

    while left:
        readers = [[n for n in left if axis in left[n]] for axis in sizes if axis not in target]
        groups = [group for group in readers if group] or [list(left)]
        group = min(groups, key=lambda group: (_cells_of(after(group), sizes), len(group)))
        held = after(group)
        order += group
        left = {number: axes for number, axes in left.items() if number not in group}
    return order


def _fused(
    order: list[int], operands: Sequence[Axes], source: Axes, target: Axes, sizes: dict[str, int]
) -> ChainPlan:
    """Cut the order into runs. A run is one matrix product, which beats several passes over the belief."""
    axes = [operands[number] for number in order]
    held = [frozenset(source).union(*axes[:i]) & set(target).union(*axes[i:]) for i in range(len(axes) + 1)]
    best = [ChainPlan(0.0, _cells_of(source, sizes), ())]
    for end in range(1, len(axes) + 1):
        options: list[ChainPlan] = []
        for start in range(end - 1, -1, -1):
            both = held[start] | held[end]
            table = _cells_of(both & set().union(*axes[start:end]), sizes)
            if table > FUSED_CELLS and options:
                continue
            before, after = _cells_of(held[start], sizes), _cells_of(held[end], sizes)
            cost = COPIED_CELL * (before + after) + DENSE_CELL * (_cells_of(both, sizes) + table) + CALL / 8
            link, so_far = Link(tuple(order[start:end]), held[start], held[end]), best[start]
            options.append(ChainPlan(so_far.cost + cost, max(so_far.peak, after), (*so_far.links, link)))
        best.append(min(options, key=lambda plan: plan.cost))
    return best[-1]


class Chain:
    """The product of `factors` as a map from the full grid of `source` to that of `target`."""

    def __init__(
        self, algebra: Algebra, factors: Sequence[Factor], source: dict[str, int], target: dict[str, int]
    ) -> None:
        self.algebra, self.factors, self.source, self.target = algebra, factors, source, target
        sizes = source | target | {a: n for f in factors for a, n in zip(f.axes, f.table.shape)}
        operands = tuple(factor.axes for factor in factors)
        self.plan = plan_chain(operands, tuple(source), tuple(target), tuple(sizes.items()))

    @cached_property
    def tables(self) -> list[Factor]:
        self.algebra.guard(self.plan.peak, f"a step of {', '.join(self.target)}")
        return [
            self.algebra.contract([self.factors[n] for n in members], tuple(sorted(before | after)))
            for members, before, after in self.plan.links
        ]

    def run(self, vectors: np.ndarray, forward: bool) -> np.ndarray:
        steps = [(t, link.after if forward else link.before) for t, link in zip(self.tables, self.plan.links)]
        start, end = (self.source, self.target) if forward else (self.target, self.source)
        result = np.empty((len(vectors), *end.values()))
        block = max(1, (1 << 16) // self.plan.peak)
        for first in range(0, len(vectors), block):
            # With the beliefs on the last axis, every transposition moves whole runs of numbers.
            part = np.ascontiguousarray(vectors[first : first + block].T)
            message = Factor((*start, BATCH), part.reshape(*start.values(), -1))
            for table, kept in steps if forward else steps[::-1]:
                message = product_of(table, message, kept | {BATCH})
            result[first : first + block] = message.summed({*end, BATCH}).aligned((BATCH, *end))
        return result.reshape(len(vectors), math.prod(end.values()))


class ChainMove(Move):
    kind = "chain"

    def __init__(self, chain: Chain, source: Space, target: Space) -> None:
        self.chain, self.source, self.target = chain, source, target
        self.shape = (len(source), len(target))
        self.nbytes = sum(table.table.nbytes for table in chain.tables)

    def push(self, beliefs: np.ndarray) -> np.ndarray:
        return self._run(beliefs, self.source, self.target, True)

    def pull(self, values: np.ndarray) -> np.ndarray:
        return self._run(values, self.target, self.source, False)

    def _run(self, vectors: np.ndarray, start: Space, end: Space, forward: bool) -> np.ndarray:
        if start.full and end.full:
            return self.chain.run(vectors, forward)
        result = np.empty((len(vectors), len(end)))
        block = max(1, (1 << 18) // max(start.cells, end.cells))
        for first in range(0, len(vectors), block):
            part = vectors[first : first + block]
            spread = np.zeros((len(part), start.cells))
            spread[:, start.codes] = part
            result[first : first + block] = self.chain.run(spread, forward)[:, end.codes]
        return result
