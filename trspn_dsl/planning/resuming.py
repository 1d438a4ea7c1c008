"""A new search from the middle of a course, for a belief that the first search never came near."""

from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from ..pomdp.process import Move, Process
from ..runtime.pomdp_moves import DenseMove
from .budget import Budget
from .graph import PolicyGraph
from .histories import by_visible
from .search import Solution, Target, search_from


class _Arrival(NamedTuple):
    visible: int
    move: Move
    likelihood: np.ndarray


class _Resumed:
    """The process as if slice `t` were its slice 0, and `belief` its start."""

    def __init__(self, process: Process, t: int, belief: np.ndarray) -> None:
        self._process, self._t, self._belief = process, t, belief
        self.horizon = None if process.horizon is None else process.horizon - t
        self.opening = np.zeros(len(process.parts))
        self._start = [
            _Arrival(v, DenseMove(part), np.ones(part.shape)) for v, part in by_visible(process, belief)
        ]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._process, name)

    def all_start(self) -> np.ndarray:
        return self._belief

    def allowed(self, t: int, visible: int) -> np.ndarray:
        return self._process.allowed(t + self._t, visible)

    def rewards(self, t: int, visible: int) -> np.ndarray:
        return self._process.rewards(t + self._t, visible)

    def kernels(self, t: int, visible: int, action: int) -> list[Any]:
        return self._start if t < 0 else self._process.kernels(t + self._t, visible, action)

    def transitions(self, t: int, visible: int, action: int) -> list[Any]:
        if t < 0:
            return [arrival[:2] for arrival in self._start]
        return self._process.transitions(t + self._t, visible, action)


def search_again(graph: PolicyGraph, t: int, belief: np.ndarray, gap: float, budget: Budget) -> Solution:
    """The slices of the result count from `t`."""
    t = 0 if graph.process.horizon is None else t
    first = replace(graph.first, **{name: part[t:] for name, part in vars(graph.first).items()})
    with budget.guarding():
        return search_from(
            cast(Process, _Resumed(graph.process, t, belief)), first, Target(gap), budget, None
        )
