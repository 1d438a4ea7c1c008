"""One slice's choices over all states at once, with no observations: the step of dynamic programming."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..pomdp.process import Move, Process
from .arrays import groups

Step = Callable[[np.ndarray], np.ndarray]

# Values that differ by less than this share are tied, and the first action set or policy is taken.
ROUNDING = 1e-14


@dataclass(frozen=True, eq=False)
class _Group:
    """The action sets that move the state alike, with the best reward among them in each state."""

    move: Move
    actions: np.ndarray
    rewards: np.ndarray


class Choices:
    def __init__(self, process: Process, t: int) -> None:
        self.process, self.t = process, t
        self.sizes = np.diff(process.offsets)
        self.allowed = process.all_allowed(t)
        self.rewards = process.all_rewards(t)
        # The rewards, with -inf where the action set is not allowed.
        self.offered = self.rewards
        if not self.allowed.all():
            self.offered = np.where(np.repeat(self.allowed, self.sizes, axis=1), self.rewards, -np.inf)
        self.least = float(self.rewards.min(where=self.offered > -np.inf, initial=np.inf))
        self.most = float(self.offered.max())
        moves = process.all_moves(t)
        firsts: dict[int, int] = {}
        kinds = np.array([firsts.setdefault(id(move), kind) for kind, move in enumerate(moves)])
        self.groups = [
            _Group(
                moves[kind],
                actions,
                self.offered[actions[0]] if len(actions) == 1 else self.offered[actions].max(axis=0),
            )
            for kind, actions in groups(kinds[process.transition_of])
        ]
        self.group_of = np.empty(len(self.allowed), np.intp)
        for number, group in enumerate(self.groups):
            self.group_of[group.actions] = number

    def best_values(self, later: np.ndarray) -> np.ndarray:
        """Each state's value under its best action set, when `later` holds the next slice's values."""
        later = self.process.discount * later[None]
        best = np.full(later.shape[1], -np.inf)
        for group in self.groups:
            np.maximum(best, group.move.pull(later)[0] + group.rewards, out=best)
        return best

    def best_actions(self, later: np.ndarray, borders: np.ndarray) -> np.ndarray:
        """Action sets x runs of states that start at `borders`: whether its total is the best, but for rounding."""
        later = self.process.discount * later[None]
        expected = np.array([np.add.reduceat(group.move.pull(later)[0], borders) for group in self.groups])
        totals = np.add.reduceat(self.offered, borders, axis=1) + expected[self.group_of]
        best = totals.max(axis=0)
        return totals >= best - ROUNDING * np.abs(best)

    def blind(self, actions: np.ndarray, best: np.ndarray) -> np.ndarray:
        """For each visible state, the best paid of `actions`. The first of `best` is taken where none is allowed,
        and where the choice makes no difference, so that no plan treats the dead."""
        totals = np.add.reduceat(self.offered[actions], self.process.offsets[:-1], axis=1)
        matters = (best != self.allowed).any(axis=0) | (self.process.visible_count == 1)
        usable = matters & self.allowed[actions].any(axis=0)
        return np.where(usable, actions[totals.argmax(axis=0)], best.argmax(axis=0))

    def following(self, actions: np.ndarray) -> tuple[np.ndarray, Step]:
        """The rewards and the discounted step of taking `actions`, one for each state."""
        parts = [(self.groups[number].move, states) for number, states in groups(self.group_of[actions])]

        def step(later: np.ndarray) -> np.ndarray:
            later = self.process.discount * later[None]
            if len(parts) == 1:
                return parts[0][0].pull(later)[0]
            values = np.empty(len(actions))
            for move, states in parts:
                values[states] = move.pull(later)[0, states]
            return values

        return self.rewards[actions, np.arange(len(actions))], step

    def chances(self, marked: np.ndarray) -> np.ndarray:
        """Groups x states: the mean of `marked` in the next slice, and NaN where the group is not allowed."""
        later = marked[None].astype(float)
        return np.array([np.where(g.rewards > -np.inf, g.move.pull(later)[0], np.nan) for g in self.groups])
