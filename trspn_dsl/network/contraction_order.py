"""The order in which to multiply factors two at a time, and where each axis is summed out."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from math import prod
from typing import Generic, NamedTuple, TypeVar

Axis = TypeVar("Axis", bound=Hashable)


class Pair(NamedTuple, Generic[Axis]):
    """Multiply two tensors and keep `axes`. Operands are numbered from 0, and each result takes the next
    number. `cost` is the number of multiplications."""

    left: int
    right: int
    axes: tuple[Axis, ...]
    cost: int


def order(
    operands: Sequence[Sequence[Axis]], kept: Collection[Axis], sizes: Mapping[Axis, int]
) -> list[Pair[Axis]]:
    """The cheapest order that is found. The same input always gives the same one."""
    if len(operands) < 2:
        return []
    # opt_einsum's search depends on set order, which is stable for small integers.
    numbers = {axis: i for i, axis in enumerate(dict.fromkeys(a for axes in operands for a in axes))}
    inputs = [frozenset(numbers[axis] for axis in axes) for axes in operands]
    output = frozenset(numbers[axis] for axis in kept if axis in numbers)
    lengths = {number: sizes[axis] for axis, number in numbers.items()}
    paths = [_chain(len(operands)), _sweep(inputs, output, lengths)]
    if len(operands) > 2:
        from opt_einsum.paths import ssa_greedy_optimize

        paths.append(ssa_greedy_optimize(inputs, output, lengths))  # type: ignore[arg-type]
    candidates = [_pairs(path, operands, kept, sizes) for path in paths]
    return min(candidates, key=lambda pairs: sum(pair.cost for pair in pairs))


def _chain(count: int) -> list[tuple[int, int]]:
    """The operands as they were given, which for rules is the order of Algorithm 1."""
    return [(count + i - 2 if i > 1 else 0, i) for i in range(1, count)]


def _sweep(
    inputs: list[frozenset[int]], output: frozenset[int], sizes: Mapping[int, int]
) -> list[tuple[int, int]]:
    """Variable elimination, always of the axis whose factors make the smallest product."""
    live, path = dict(enumerate(inputs)), list[tuple[int, int]]()

    def size(axes: frozenset[int]) -> int:
        return prod(sizes[axis] for axis in axes)

    def merge(members: list[int], gone: frozenset[int]) -> None:
        first, *others = sorted(members, key=lambda member: size(live[member]))
        for other in others:
            live[len(inputs) + len(path)] = live.pop(first) | live.pop(other)
            path.append((first, other))
            first = len(inputs) + len(path) - 1
        live[first] -= gone

    while True:
        reach: dict[int, frozenset[int]] = {}
        for axes in live.values():
            for axis in axes - output:
                reach[axis] = reach.get(axis, axes) | axes
        if not reach:
            merge(list(live), frozenset())
            return path
        axis = min(reach, key=lambda axis: (size(reach[axis]), axis))
        merge([member for member, axes in live.items() if axis in axes], frozenset([axis]))


def _pairs(
    path: Sequence[Sequence[int]],
    operands: Sequence[Sequence[Axis]],
    kept: Collection[Axis],
    sizes: Mapping[Axis, int],
) -> list[Pair[Axis]]:
    tensors = [tuple(axes) for axes in operands]
    readers = Counter(axis for axes in tensors for axis in axes)
    pairs = []
    for left, right in path:
        both = tuple(dict.fromkeys(tensors[left] + tensors[right]))
        readers.subtract(tensors[left] + tensors[right])
        axes = tuple(axis for axis in both if readers[axis] or axis in kept)
        readers.update(axes)
        tensors.append(axes)
        pairs.append(Pair(left, right, axes, prod(sizes[axis] for axis in both)))
    return pairs
