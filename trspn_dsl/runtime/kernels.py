"""Products and sums of tensors with named axes, lowered once to a flat list of numpy calls.

Lanes (the subjects that are run together) are always the last axis of a tensor that has them.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from math import prod
from string import ascii_letters
from typing import Any, NamedTuple

import numpy as np

from .semirings import LINEAR, Semiring

LANES = "<lanes>"
Axes = tuple[str, ...]


class Tensor(NamedTuple):
    """A value that a program will hold."""

    slot: int
    axes: Axes


class Instruction(NamedTuple):
    function: Callable[..., Any]
    left: int
    right: int
    result: int


def _viewer(order: list[int], shape: list[int]) -> Callable[..., np.ndarray]:
    if order == sorted(order):
        return lambda x, _: x.reshape(shape)
    return lambda x, _: x.transpose(order).reshape(shape)


def _common_tail(axes: Axes, belongs: Callable[[int, str], bool]) -> Axes:
    """The longest end of `axes` whose members all belong; `belongs` also gets the place from the end."""
    count = next((i for i, axis in enumerate(reversed(axes)) if not belongs(-1 - i, axis)), len(axes))
    return axes[len(axes) - count :]


class Program:
    """Collects instructions. Each method gives its result in the layout that is cheapest to make."""

    def __init__(self, ring: Semiring, sizes: Mapping[str, int], order: Axes) -> None:
        """A product that has a free choice lays its axes out in `order`, so that later ones match."""
        self.order = order
        self.ring, self.sizes = ring, {**sizes, LANES: -1}
        self.instructions: list[Instruction] = []
        self.slots = 0

    def new(self, axes: Axes) -> Tensor:
        self.slots += 1
        return Tensor(self.slots - 1, axes)

    def emit(self, function: Callable[..., Any], left: Tensor, right: Tensor, axes: Axes) -> Tensor:
        result = self.new(axes)
        self.instructions.append(Instruction(function, left.slot, right.slot, result.slot))
        return result

    def _length(self, group: Axes) -> int:
        return max(prod(self.sizes[axis] for axis in group), -1)

    def grouped(self, x: Tensor, groups: Sequence[Axes]) -> Tensor:
        """`x` with one dimension for each group of axes. Axes that it lacks count as length 1."""
        present = [tuple(axis for axis in group if axis in x.axes) for group in groups]
        axes = tuple(axis for group in present for axis in group)
        if axes == x.axes and all(len(group) == 1 for group in present):
            return x
        order = [x.axes.index(axis) for axis in axes]
        return self.emit(_viewer(order, [self._length(group) for group in present]), x, x, axes)

    def arranged(self, x: Tensor, axes: Axes) -> Tensor:
        """`x` as it broadcasts against `axes`."""
        lacking = next((i for i, axis in enumerate(axes) if axis in x.axes), len(axes))
        return self.grouped(x, [(axis,) for axis in axes[lacking:]])

    def _ungrouped(self, x: Tensor, groups: Sequence[Axes]) -> Tensor:
        if all(len(group) == 1 for group in groups):
            return x
        return self.emit(_viewer([], [self.sizes[axis] for axis in x.axes]), x, x, x.axes)

    def reduced(self, x: Tensor, kept: Collection[str], ring: Semiring | None = None) -> Tensor:
        gone = tuple(i for i, axis in enumerate(x.axes) if axis not in kept)
        if not gone:
            return x
        total = (ring or self.ring).total
        return self.emit(lambda x, _: total(x, gone), x, x, tuple(axis for axis in x.axes if axis in kept))

    def contracted(self, a: Tensor, b: Tensor, kept: Collection[str]) -> Tensor:
        a, b = self.reduced(a, {*kept, *b.axes}), self.reduced(b, {*kept, *a.axes})
        if (LANES in b.axes, abs(prod(map(self.sizes.__getitem__, b.axes)))) > (
            LANES in a.axes,
            abs(prod(map(self.sizes.__getitem__, a.axes))),
        ):
            a, b = b, a
        summed = tuple(axis for axis in a.axes if axis not in kept)
        if LANES in summed:
            return self._across_lanes(a, b, kept)
        if summed and LANES not in b.axes:
            return self._by_matrix(a, b, summed)
        axes = (*(axis for axis in b.axes if axis not in a.axes), *a.axes)
        if axes != a.axes and set(axes) <= set(self.order):
            axes = tuple(axis for axis in self.order if axis in axes)
        if summed and not self.ring.logarithmic and len(axes) <= len(ascii_letters):
            result = tuple(axis for axis in axes if axis in kept)
            left, right, out = (
                "".join(ascii_letters[axes.index(x)] for x in xs) for xs in (a.axes, b.axes, result)
            )
            return self.emit(partial(np.einsum, f"{left},{right}->{out}"), a, b, result)
        return self.reduced(
            self.emit(self.ring.times, self.arranged(a, axes), self.arranged(b, axes), axes), kept
        )

    def _by_matrix(self, x: Tensor, table: Tensor, summed: Axes) -> Tensor:
        """table @ x, where the new axes take the place of the summed ones so that nothing is copied."""
        tail = _common_tail(x.axes, lambda _, axis: axis not in table.axes)
        loops = [(axis,) for axis in x.axes if axis not in summed + tail]
        new = tuple(axis for axis in table.axes if axis not in x.axes)
        matrix = self.grouped(table, [*loops, new, summed])
        groups = [*loops, new, tail]
        axes = tuple(axis for group in groups for axis in group)
        product = self.emit(self.ring.matmul, matrix, self.grouped(x, [*loops, summed, tail]), axes)
        return self._ungrouped(product, groups)

    def _across_lanes(self, a: Tensor, b: Tensor, kept: Collection[str]) -> Tensor:
        """a @ b.T, which sums over the lanes."""
        tail = _common_tail(a.axes, lambda i, axis: axis not in kept and b.axes[i:][:1] == (axis,))
        loops = [(axis,) for axis in a.axes if axis in b.axes and axis not in tail]
        rows, columns = (tuple(axis for axis in x.axes if axis not in y.axes) for x, y in ((a, b), (b, a)))
        left, right = self.grouped(a, [*loops, rows, tail]), self.grouped(b, [*loops, columns, tail])
        groups = [*loops, rows, columns]
        # np.matmul keeps other threads waiting where its result is small, however long the sum.
        matmul: Any = self.ring.matmul if loops or self.ring.logarithmic else np.dot
        axes = tuple(axis for group in groups for axis in group)
        product = self.emit(lambda x, y: matmul(x, y.swapaxes(-1, -2)), left, right, axes)
        return self.reduced(self._ungrouped(product, groups), kept)

    def switched(self, x: Tensor, indicator: Tensor, table: Tensor, kept: Collection[str]) -> Tensor:
        """x times the case of `table` (its last axis) that each lane's indicator marks, with no work for the others."""
        inner = Program(self.ring, self.sizes, self.order)
        message, case = inner.new(x.axes), inner.new(table.axes[:-1])
        result = inner.contracted(message, case, kept)
        routine = Routine(inner, [case], [message], [result])

        def apply(
            steps: list[Callable[..., list[np.ndarray]]], pair: tuple[np.ndarray, np.ndarray]
        ) -> np.ndarray:
            groups = [np.flatnonzero(marks) for marks in pair[1] == pair[1].max()]
            parts = [step(pair[0].take(lanes, -1))[0] for step, lanes in zip(steps, groups) if len(lanes)]
            places = np.empty(pair[0].shape[-1], np.intp)
            places[np.concatenate(groups)] = np.arange(len(places))
            return np.concatenate(parts, -1).take(places, -1)

        steps = self.emit(
            lambda t, _: [routine.bind([case]) for case in np.moveaxis(t, -1, 0)], table, table, ()
        )
        return self.emit(apply, steps, self.emit(lambda *pair: pair, x, indicator, ()), result.axes)

    def plain(self, x: Tensor) -> Tensor:
        """`x` as plain probabilities, whatever the semiring."""
        return self.emit(lambda x, _: np.exp(x), x, x, x.axes) if self.ring.logarithmic else x

    def flow(self, value: Tensor, adjoint: Tensor) -> Tensor:
        return self.plain(self.emit(self.ring.times, value, self.arranged(adjoint, value.axes), value.axes))

    def marginal(self, flow: Tensor, kept: Collection[str]) -> Tensor:
        return self.reduced(flow, kept, LINEAR)


class Routine:
    """The instructions that lead from `fixed` and `inputs` to `outputs`, and no others."""

    def __init__(
        self, program: Program, fixed: Sequence[Tensor], inputs: Sequence[Tensor], outputs: Sequence[Tensor]
    ) -> None:
        given = {tensor.slot for tensor in (*fixed, *inputs)}
        needed, steps = {tensor.slot for tensor in outputs}, []
        for step in reversed(program.instructions):
            if step.result in needed and step.result not in given:
                needed |= {step.left, step.right}
                steps.append(step)
        steps.reverse()
        self.reads = [tensor.slot in needed for tensor in inputs]
        self.fixed, constant = [tensor.slot for tensor in fixed], {tensor.slot for tensor in fixed}
        self.once, varying = list[Instruction](), []
        for step in steps:
            if {step.left, step.right} <= constant:
                constant.add(step.result)
                self.once.append(step)
            else:
                varying.append(step)
        self.constants = sorted(constant & needed)
        self._allocate([*(tensor.slot for tensor in inputs), *self.constants], varying, outputs)

    def _allocate(self, slots: list[int], steps: list[Instruction], outputs: Sequence[Tensor]) -> None:
        """Give each result a register whose value is dead, so that its memory is reused while in the cache."""
        last = {slot: i for i, step in enumerate(steps) for slot in (step.left, step.right)}
        last |= {tensor.slot: len(steps) for tensor in outputs}
        registers = {slot: i for i, slot in enumerate(slots)}
        self.steps, self.spare, free = list[tuple[Any, int, int, int]](), 0, list[int]()
        for i, step in enumerate(steps):
            left, right = registers[step.left], registers[step.right]
            free += {
                registers[s] for s in (step.left, step.right) if last[s] == i and registers[s] >= len(slots)
            }
            if not free:
                free, self.spare = [len(slots) + self.spare], self.spare + 1
            registers[step.result] = free.pop()
            self.steps.append((step.function, left, right, registers[step.result]))
        self.outputs = [registers[tensor.slot] for tensor in outputs]

    def bind(self, fixed: Sequence[np.ndarray]) -> Callable[..., list[np.ndarray]]:
        """A function from the inputs to the outputs. What depends on `fixed` alone is computed now."""
        values: dict[int, Any] = dict(zip(self.fixed, fixed))
        for function, left, right, result in self.once:
            values[result] = function(values[left], values[right])
        rest: list[Any] = [values[slot] for slot in self.constants] + [None] * self.spare
        rest = [np.asarray(value, order="C") if isinstance(value, np.ndarray) else value for value in rest]
        steps, outputs = self.steps, self.outputs

        def run(*inputs: Any) -> list[np.ndarray]:
            registers: list[Any] = [*inputs, *rest]
            for function, left, right, result in steps:
                registers[result] = function(registers[left], registers[right])
            return [registers[output] for output in outputs]

        return run
