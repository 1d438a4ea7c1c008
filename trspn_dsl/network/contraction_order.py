"""The order in which to multiply factors two at a time, and where each axis is summed out."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from math import prod
from typing import Generic, NamedTuple, TypeVar

from ..runtime.elimination import eliminate

Axis = TypeVar("Axis", bound=Hashable)
# opt_einsum's search is quadratic where the operands share an axis.
MOST_FOR_GREEDY = 256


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
    paths = [_chain(len(operands)), [step[:2] for step in eliminate(operands, kept, sizes)]]
    if 2 < len(operands) <= MOST_FOR_GREEDY:
        from opt_einsum.paths import ssa_greedy_optimize

        paths.append(ssa_greedy_optimize(inputs, output, lengths))  # type: ignore[arg-type]
    candidates = [_pairs(path, operands, kept, sizes) for path in paths]
    return min(candidates, key=lambda pairs: sum(pair.cost for pair in pairs))


def _chain(count: int) -> list[tuple[int, int]]:
    """The operands as they were given, which for rules is the order of Algorithm 1."""
    return [(count + i - 2 if i > 1 else 0, i) for i in range(1, count)]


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
