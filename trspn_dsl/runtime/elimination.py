"""An order in which to multiply factors two at a time."""

from collections.abc import Collection, Mapping, Sequence
from math import prod
from typing import Any


def eliminate(
    operands: Sequence[Collection[Any]], kept: Collection[Any], sizes: Mapping[Any, int]
) -> list[tuple[int, int, frozenset]]:
    """Variable elimination, always of the axis whose factors make the smallest product.

    Each step is two tensors and the axes of their product. Operands count from 0, and each product takes the
    next number.
    """
    holders: dict[Any, set[int]] = {}
    for number, axes in enumerate(operands):
        for axis in axes:
            if axis not in kept:
                holders.setdefault(axis, set()).add(number)
    lone = {axis for axis, numbers in holders.items() if len(numbers) == 1}
    live = {number: frozenset(axes) - lone for number, axes in enumerate(operands)}
    steps: list[tuple[int, int, frozenset]] = []

    def cells(numbers: Collection[int]) -> int:
        return prod(sizes[axis] for axis in frozenset().union(*(live[number] for number in numbers)))

    costs = {axis: cells(numbers) for axis, numbers in holders.items() if axis not in lone}
    while len(live) > 1:
        group = holders[min(costs, key=costs.__getitem__)] if costs else live
        left, *others = sorted(group, key=lambda number: (cells([number]), number))
        for right in others:
            product, both = len(operands) + len(steps), live.pop(left) | live.pop(right)
            for axis in both & costs.keys():
                holders[axis] = holders[axis] - {left, right} | {product}
                if len(holders[axis]) == 1:
                    del costs[axis]
            live[product] = frozenset(axis for axis in both if axis in costs or axis in kept)
            steps.append((left, right, live[product]))
            left = product
        costs.update({axis: cells(holders[axis]) for axis in live[left] & costs.keys()})
    return steps
