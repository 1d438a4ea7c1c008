"""The step from one visible state under one action set: where it may lead, and what may be seen there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .pomdp_classes import CLASS, Classes, Finding, Findings
from .pomdp_factors import Factor, Space, earlier
from .pomdp_moves import Move
from .pomdp_states import States
from .pomdp_steps import Step
from .rules import Rule


class Transition(NamedTuple):
    """P(visible, hidden' | hidden), with every other observation summed out."""

    visible: int
    move: Move


@dataclass(frozen=True, eq=False)
class Kernel:
    """P(visible, class, hidden' | hidden) = move[hidden, hidden'] * likelihood[class, hidden'].

    A finding that depends on the earlier hidden state too has a kernel for each of its classes: `picks` says
    which. Equal moves and likelihoods are one object, across action sets, visible states and slices.
    """

    visible: int
    move: Move
    likelihood: np.ndarray
    classes: Classes
    picks: tuple[tuple[Finding, int], ...]

    def classify(self, seen: Mapping[str, np.ndarray]) -> tuple[Any, Any]:
        """Each observation's class, or -1 if it is not this kernel's, and its share of the class."""
        classes, shares = self.classes.classify(seen)
        for finding, picked in self.picks:
            outcome = finding.outcomes.code(seen)
            classes = np.where(finding.classes[outcome] == picked, classes, -1)
            shares = shares * finding.shares[outcome]
        return classes, shares


class Kernels:
    """Here t is the slice that a step leaves, and -1 for the step into slice 0."""

    def __init__(self, states: States, actions: Space) -> None:
        self.states, self.actions, self.tables, self.layout = states, actions, states.tables, states.layout
        self.findings = Findings(states.algebra)
        self._sizes = self.layout.sizes(self.layout.hidden)
        self._before = tuple(map(earlier, self.layout.hidden))
        self._nothing = Space({})
        self._known: dict[Any, Any] = {}

    def source(self, t: int, visible: int) -> Space:
        return self.states.hidden(visible) if t >= 0 else self._nothing

    def _members(self, space: Space, number: int, before: bool) -> dict[str, int]:
        key = (space, number, before)
        if key not in self._known:
            self._known[key] = {axis: int(at[number]) for axis, at in space.positions(None, before).items()}
        return self._known[key]

    def context(self, visible: int, action: int) -> dict[str, int]:
        """The axes that a visible state and an action set fix."""
        return self._members(self.states.visible, visible, True) | self._members(self.actions, action, True)

    def seen(self, t: int, action: int) -> tuple[str, ...]:
        layout = self.layout
        terms = [term for term in layout.reveals if term.timing == ("later" if t >= 0 else "first")]
        holds = self.tables.of(terms, t + 1, self._members(self.actions, action, True))
        shown = {term.name for term, truth in zip(terms, holds) if truth.table}
        return tuple(name for name, v in layout.variables.items() if v.role == "observed" or name in shown)

    def _targets(self, t: int, context: Mapping[str, int]) -> list[int]:
        """The visible states that may follow, from any hidden state."""
        visible = self.states.visible
        factors = self.tables.of(self.layout.ancestry(t + 1, visible.sizes), t + 1, context)
        if ("targets", factors) not in self._known:
            axes = tuple(visible.sizes)
            numbers = visible.number(
                np.flatnonzero(self.states.algebra.contract(factors, axes).aligned(axes))
            )
            self._known["targets", factors] = numbers[numbers >= 0].tolist()
        return self._known["targets", factors]

    def _move(self, factors: tuple[Factor, ...], source: Space, target: Space) -> Move:
        key = (factors, source, target)
        if key not in self._known:
            self._known[key] = Step(self.states.algebra, factors, source.sizes, self._sizes).move(
                source, target
            )
        return self._known[key]

    def _moving(self, t: int, context: Mapping[str, int], target: int) -> tuple[Factor, ...]:
        rules = self.layout.ancestry(t + 1, self.states.sizes)
        return self.tables.of(rules, t + 1, {**context, **self._members(self.states.visible, target, False)})

    def transitions(self, t: int, visible: int, action: int) -> list[Transition]:
        context, source = self.context(visible, action), self.source(t, visible)
        moves = (
            Transition(
                target, self._move(self._moving(t, context, target), source, self.states.hidden(target))
            )
            for target in self._targets(t, context)
        )
        return [transition for transition in moves if transition.move.possible]

    def _groups(self, t: int, seen: tuple[str, ...]) -> list[tuple[list[Rule], dict[str, int]]]:
        """The rules that are tied together by variables outside the state, with the seen ones among those."""
        if ("groups", t < 0, seen) not in self._known:
            groups: list[tuple[list[Rule], set[str]]] = []
            for rule in self.layout.ancestry(t + 1, (*self.states.sizes, *seen)):
                names = {*rule.children, *(arc.variable for arc in rule.parents if arc.lag == "now")}
                inner = names.difference(self.states.sizes, self.tables.inputs.values)
                tied = [group for group in groups if group[1] & inner]
                groups = [group for group in groups if not group[1] & inner]
                rules = [other for group in tied for other in group[0]]
                groups.append(([*rules, rule], inner.union(*(group[1] for group in tied))))
            self._known["groups", t < 0, seen] = [
                (rules, self.layout.sizes(name for name in seen if name in inner))
                for rules, inner in groups
                if inner.intersection(seen)
            ]
        return self._known["groups", t < 0, seen]

    def kernels(self, t: int, visible: int, action: int, transitions: Sequence[Transition]) -> list[Kernel]:
        context, seen = self.context(visible, action), self.seen(t, action)
        # What is revealed of the state comes first: it leaves the other findings least to say.
        revealed = [
            self.findings.revealed(x, size) for x, size in self._sizes.items() if x in seen and size > 1
        ]
        kernels = []
        for target, move in transitions:
            fixed, hidden = (
                context | self._members(self.states.visible, target, False),
                self.states.hidden(target),
            )
            findings = revealed + [
                self.findings.of(self.tables.of(rules, t + 1, fixed), names, self._before, self.layout.hidden)
                for rules, names in self._groups(t, seen)
            ]
            classes = self.findings.combined(tuple(f for f in findings if not f.looks_back), hidden)
            back = [finding for finding in findings if finding.looks_back]
            if back:
                names = ", ".join(name for finding in back for name in finding.outcomes.sizes)
                cells = np.prod([*map(len, back), 64 + move.nbytes / 8], dtype=float)
                self.states.algebra.guard(cells, f"the branches of {names}")
            for picks in product(*([(finding, c) for c in range(len(finding))] for finding in back)):
                if picks:
                    rows = (self.states.algebra.fixed(finding.likelihood, {CLASS: c}) for finding, c in picks)
                    move = self._move(
                        (*self._moving(t, context, target), *rows), self.source(t, visible), hidden
                    )
                if move.possible:
                    kernels.append(Kernel(target, move, classes.likelihood, classes, picks))
        return kernels

    def members(self, kernel: Kernel) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
        """Every possible joint observation of a kernel: each variable's position, its class and its share."""
        findings = [(finding, finding.classes >= 0) for finding in kernel.classes.findings]
        findings += [(finding, finding.classes == picked) for finding, picked in kernel.picks]
        outcomes = [np.flatnonzero(possible) for _, possible in findings]
        count = np.prod(list(map(len, outcomes)), dtype=float)
        self.states.algebra.guard(count * (2 + len(findings)), "the list of every joint observation")
        seen = {name: np.full(int(count), at) for name, at in self.visible_at(kernel.visible).items()}
        for (finding, _), codes in zip(findings, np.meshgrid(*outcomes, indexing="ij")):
            seen |= Space(finding.outcomes.sizes, codes.ravel()).positions()
        classes, shares = (np.broadcast_to(array, int(count)) for array in kernel.classify(seen))
        possible = classes >= 0
        return {name: at[possible] for name, at in seen.items()}, classes[possible], shares[possible]

    def visible_at(self, visible: int) -> dict[str, int]:
        return self._members(self.states.visible, visible, False)
