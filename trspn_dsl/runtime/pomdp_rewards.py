"""The expected reward of each action set in each state."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from .pomdp_factors import Factor, Space
from .pomdp_layout import Term
from .pomdp_states import States


class Rewards:
    """Everything is in the terms of the slice that a step leaves: what the next one earns is discounted once."""

    def __init__(self, states: States, actions: Space) -> None:
        self.states, self.actions, self.tables, self.layout = states, actions, states.tables, states.layout

    def share(self, term: Term, t: int) -> float:
        """The weight of a term in the step that leaves slice t; t = -1 is the step into slice 0."""
        if not term.ahead:
            return float(t >= 0 and term.timing != "final")
        last = t + 1 == self.layout.horizon
        return (self.layout.discount if t >= 0 else 1.0) * (last == (term.timing == "final"))

    def on_arrival(self, term: Term) -> bool:
        return term.ahead or term.timing == "transition"

    def readers(self, term: Term, t: int) -> tuple:
        """The rules that a term's mean over slice t depends on, and the term."""
        names = [arc.variable for arc in term.parents if arc.lag == "now" and self.on_arrival(term)]
        return (*self.layout.ancestry(t, names), term)

    @cached_property
    def timed(self) -> bool:
        ends = self.layout.horizon is not None
        stepping = [term for term in self.layout.rewards if term.ahead or term.timing != "final"]
        return any((term.ahead and ends) or self.tables.timed(self.readers(term, 1)) for term in stepping)

    def _mean(self, term: Term, t: int, fixed: Mapping[str, int]) -> Factor:
        factors = self.tables.of(self.readers(term, t), t, fixed)
        return self.states.algebra.contract(factors, self.states.axes_before)

    def step(self, t: int, weights: np.ndarray) -> np.ndarray:
        """Axes: action sets, states."""
        states, shape = self.states, (len(self.actions), len(self.states.all))
        states.algebra.guard(
            shape[0] * shape[1], f"the rewards of {shape[0]:,} action sets in {shape[1]:,} states"
        )
        total, common = np.zeros(shape), np.zeros((1, shape[1]))
        for term in self.layout.rewards:
            weight = weights[self.layout.parts.index(term.name)] * self.share(term, t)
            if weight == 0:
                continue
            when = t + self.on_arrival(term)
            readers = self.readers(term, when)
            choices = Space(self.layout.sizes(self.layout.actions_read(readers)))
            if self.tables.large(readers) and len(choices) <= 256:
                choice_of = choices.code(self.actions.positions())
                for choice in range(len(choices)):
                    fixed = {axis: int(at[choice]) for axis, at in choices.positions(before=True).items()}
                    mean = self._mean(term, when, fixed)
                    total[choice_of == choice] += weight * states.spread(mean, self.actions, states.all)
            else:
                amounts = weight * states.spread(self._mean(term, when, {}), self.actions, states.all)
                into = common if len(amounts) == 1 else total
                into += amounts
        total += common
        return total

    def final(self, weights: np.ndarray) -> np.ndarray:
        total = np.zeros(len(self.states.all))
        for term in self.layout.rewards:
            if term.timing == "final" and not term.ahead:
                (table,) = self.tables.of([term], self.layout.horizon or 0, {})
                weight = weights[self.layout.parts.index(term.name)]
                total += weight * self.states.spread(table, self.actions, self.states.all)[0]
        return total

    def opening(self) -> np.ndarray:
        """What each part earns in slice 0 through the terms that are counted ahead."""
        total = np.zeros(len(self.layout.parts))
        for term in self.layout.rewards:
            if self.share(term, -1):
                total[self.layout.parts.index(term.name)] += self._mean(term, 0, {}).table
        return total
