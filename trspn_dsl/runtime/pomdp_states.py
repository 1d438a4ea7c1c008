"""The states that can be reached, and the steps of all of them at once."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .pomdp_factors import Factor, Space, earlier
from .pomdp_moves import Move
from .pomdp_steps import Step
from .pomdp_tables import Store, Tables
from .rules import Rule


class States:
    """A state is a combination of the visible and hidden variables that some actions can reach.

    Here t is the slice that a step leaves, and -1 for the step into slice 0.
    """

    def __init__(self, tables: Tables) -> None:
        self.tables, self.algebra, self.layout = tables, tables.algebra, tables.layout
        layout = self.layout
        self.sizes = layout.sizes(layout.visible + layout.hidden)
        self.rules = layout.ancestry(1, self.sizes)
        self.timed = tables.timed(self.rules)
        self._steps: dict[Any, Step] = {}
        self._store = Store()
        first = Step(self.algebra, tables.of(layout.ancestry(0, self.sizes), 0, {}), {}, self.sizes)
        self.all = Space(self.sizes, self._closure(first.reach(np.zeros(1, np.intp))))
        self.start = first.move(Space({}), self.all).dense()[0]
        hidden_cells = math.prod(layout.sizes(layout.hidden).values())
        codes, starts = np.unique(self.all.codes // hidden_cells, return_index=True)
        self.visible = Space(layout.sizes(layout.visible), codes)
        self.offsets = np.append(starts, len(self.all))
        self._hidden_codes = self.all.codes % hidden_cells
        self._hidden: dict[Any, Space] = {}

    def hidden(self, visible: int) -> Space:
        """The hidden states that are possible there. Equal sets are one object."""
        if visible not in self._hidden:
            codes = self._hidden_codes[self.offsets[visible] : self.offsets[visible + 1]]
            space = Space(self.layout.sizes(self.layout.hidden), codes)
            self._hidden[visible] = self._hidden.setdefault(codes.tobytes(), space)
        return self._hidden[visible]

    @cached_property
    def visible_of(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.visible)), np.diff(self.offsets))

    @cached_property
    def treatments(self) -> Space:
        """The combinations of those actions that change the state."""
        return Space(self.layout.sizes(self.layout.actions_read(self.rules)))

    def _chosen(self, treatment: int) -> dict[str, int]:
        return {axis: int(at[treatment]) for axis, at in self.treatments.positions(before=True).items()}

    def _step(self, factors: tuple[Factor, ...]) -> Step:
        if factors not in self._steps:
            self._steps[factors] = Step(self.algebra, factors, self.sizes, self.sizes)
        return self._steps[factors]

    def move(self, t: int, treatment: int) -> Move:
        """From every state of slice t to every state of the next, with nothing seen."""

        def make() -> Move:
            factors = self.tables.of(self.rules, t + 1, self._chosen(treatment))
            if self.timed:
                return Step(self.algebra, factors, self.sizes, self.sizes).move(self.all, self.all)
            return self._store.get(None, factors, lambda: self._step(factors).move(self.all, self.all), id)

        return self._store.get(t if self.timed else None, treatment, make, lambda move: move.nbytes)

    def _closure(self, start: np.ndarray) -> np.ndarray:
        """Follow every action, allowed or not, since a history may hold any of them."""
        reached = np.zeros(math.prod(self.sizes.values()), bool)
        reached[start] = True
        frontier, missing = np.flatnonzero(reached), len(reached) - int(reached.sum())
        if not missing:
            return frontier
        # One step for each treatment finds the variables that it leaves alone; many are better summed over.
        choices = list(map(self._chosen, range(len(self.treatments)))) if len(self.treatments) <= 64 else [{}]
        ever = zip(*(self._ever(rule, choices) for rule in self.rules))
        steps = [self._step(factors) for factors in dict.fromkeys(ever)]
        while len(frontier) and missing:
            found = []
            for step in steps:
                codes = step.reach(frontier)
                found.append(np.unique(codes[~reached[codes]]))
                reached[found[-1]] = True
            frontier = np.concatenate(found)
            missing -= len(frontier)
        return np.flatnonzero(reached)

    def _ever(self, rule: Rule, choices: Sequence[Mapping[str, int]]) -> list[Factor]:
        """For each choice, a table that is zero only where the rule is zero in every slice."""
        if not self.tables.timed([rule]):
            return [self.tables.of([rule], 1, chosen)[0] for chosen in choices]
        axes = (*(self.tables.axis(rule, arc) for arc in rule.parents), *rule.children)
        support = np.zeros((1,) * len(axes), bool)
        for t in range(1, max(1, self.layout.horizon or 1) + 1):
            support = support | (self.tables.of([rule], t, {})[0].aligned(axes) > 0)
        factor = self.algebra.factor(axes, support.astype(float))
        return [self.algebra.fixed(factor, chosen) for chosen in choices]

    def spread(self, factor: Factor, actions: Space, states: Space) -> np.ndarray:
        """A table over axes of the slice left, at each action set and state; of length 1 where it is constant."""
        rows = np.atleast_1d(factor.offsets(actions.positions(factor.axes, before=True)))
        columns = np.atleast_1d(factor.offsets(states.positions(factor.axes, before=True)))
        return factor.table.ravel()[rows[:, None] + columns]

    @cached_property
    def axes_before(self) -> tuple[str, ...]:
        return tuple(map(earlier, (*self.layout.actions, *self.sizes)))
