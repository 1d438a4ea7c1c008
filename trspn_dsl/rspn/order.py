"""The order in which Algorithm 1 takes a slice's variables. A layer's width depends on nothing else."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..network.expressions import Parent
from ..network.ir import Rule


@dataclass(frozen=True, eq=False)
class Step:
    """A rule's children, or a finite variable that is conditioned on and so has no rule.

    `reads` holds its finite parents, and `after` every variable of its own slice that must come first.
    """

    variables: tuple[str, ...]
    rule: Rule | None = None
    reads: tuple[Parent, ...] = ()
    after: tuple[str, ...] = ()


class Frontier:
    """The paper's set c: the finite variables that still have an unprocessed child."""

    def __init__(self, steps: Iterable[Step], inputs: Iterable[Parent], outputs: Iterable[Parent]) -> None:
        self.waiting = Counter([*outputs, *(parent for step in steps for parent in step.reads)])
        self.context = tuple(inputs)

    def after(self, step: Step) -> tuple[Parent, ...]:
        """A step releases the parents whose last child it is, whether or not it has children itself."""
        kept = [held for held in self.context if self.waiting[held] > (held in step.reads)]
        return (*kept, *(Parent(name) for name in step.variables if self.waiting[Parent(name)]))

    def growth(self, step: Step, sizes: Mapping[str, int]) -> float:
        released = [sizes[parent.variable] for parent in step.reads if self.waiting[parent] == 1]
        added = [sizes[name] for name in step.variables if self.waiting[Parent(name)]]
        return math.prod(added) / math.prod(released)

    def take(self, step: Step) -> None:
        self.context = self.after(step)
        self.waiting.subtract(step.reads)


def narrow_order(
    steps: Sequence[Step], inputs: Sequence[Parent], outputs: Sequence[Parent], sizes: Mapping[str, int]
) -> list[Step]:
    """A topological order with few nodes. The best one is NP-hard to find, so two heuristics compete."""

    def nodes(order: list[Step]) -> int:
        frontier, total = Frontier(steps, inputs, outputs), 0
        for step in order:
            frontier.take(step)
            total += math.prod(sizes[held.variable] for held in frontier.context)
        return total

    orders = [
        list(_order(steps, Frontier(steps, inputs, outputs), sizes, greedy)) for greedy in (True, False)
    ]
    return min(orders, key=nodes)


def _order(
    steps: Sequence[Step], frontier: Frontier, sizes: Mapping[str, int], greedy: bool
) -> Iterator[Step]:
    """Take at once any step that does not widen the layer. Otherwise take the one that widens it least
    (`greedy`), or work depth first towards the next variable that nothing in the slice reads."""
    maker = {name: step for step in steps for name in step.variables}
    needs = {step: list(dict.fromkeys(maker[name] for name in step.after if name in maker)) for step in steps}
    followers: dict[Step, list[Step]] = {step: [] for step in steps}
    for step in steps:
        for needed in needs[step]:
            followers[needed].append(step)
    readers: dict[Parent, list[Step]] = {}
    for step in steps:
        for parent in step.reads:
            readers.setdefault(parent, []).append(step)
    rank = {step: i for i, step in enumerate(_depth_first(steps, needs, followers))}
    lacking = {step: len(needs[step]) for step in steps}

    def priority(step: Step) -> tuple[float, int]:
        growth = frontier.growth(step, sizes)
        return (growth if greedy or growth <= 1 else math.inf), rank[step]

    ready = {step: priority(step) for step in steps if not lacking[step]}
    while ready:
        step = min(ready, key=ready.__getitem__)
        del ready[step]
        frontier.take(step)
        yield step
        for follower in followers[step]:
            lacking[follower] -= 1
            if not lacking[follower]:
                ready[follower] = priority(follower)
        for parent in step.reads:
            if frontier.waiting[parent] == 1:
                ready.update({last: priority(last) for last in readers[parent] if last in ready})


def _depth_first(
    steps: Sequence[Step], needs: Mapping[Step, list[Step]], followers: Mapping[Step, list[Step]]
) -> list[Step]:
    """Each step just after those that it needs. A stack, since a chain may be thousands of variables long."""
    placed: dict[Step, None] = {}
    pending = [step for step in reversed(steps) if not followers[step]]
    while pending:
        unplaced = [step for step in needs[pending[-1]] if step not in placed]
        if unplaced:
            # Variables that are conditioned on can always wait until last.
            pending += sorted(unplaced, key=lambda step: step.rule is None)[::-1]
        else:
            placed[pending.pop()] = None
    return list(placed)
