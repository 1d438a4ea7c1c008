"""Passes over the data, wherever it lies. Only parameters go to a part, and only sums come back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from ..data.cohort import Records
from ..data.dataset import Dataset
from ..inference.engine import engine_of
from ..network.ir import Network
from ..runtime.rules import Params
from ..runtime.statistics import Rows
from .maximising import Maximiser, Settings, Step, merged
from .problem import Problem, problem_of

# Enough weights to hide the cost of the calls that condense them, and few enough for the cache.
HEAP_CELLS = 1 << 16


class Point(NamedTuple):
    """Parameters whose E-step has been made, and the M-step that follows from it."""

    theta: np.ndarray
    log_likelihood: float
    step: Step

    @property
    def objective(self) -> float:
        return self.log_likelihood + self.step.log_prior


@dataclass(frozen=True, eq=False)
class Task:
    """A network, the data that it is fitted to, and the settings of its M-step."""

    network: Network
    data: Records
    settings: Settings

    @property
    def problem(self) -> Problem:
        return problem_of(self.network)

    @property
    def maximiser(self) -> Maximiser:
        return Maximiser(self.problem, self.settings)

    def log_likelihood(self, theta: np.ndarray) -> float:
        return sum(self.data.map(_log_likelihood, self.network, self.problem.layout.params(theta)))

    def expect(self, theta: np.ndarray, condense: Callable[..., Any]) -> tuple[float, dict[str, Any]]:
        """The log-likelihood and each rule's statistic. `condense(maximiser, params, key, rows)` reduces rows."""
        params = self.problem.layout.params(theta)
        return reduce(_joined, self.data.map(_expect, self.network, params, self.settings, condense))

    def point(self, theta: np.ndarray) -> Point:
        log_likelihood, statistics = self.expect(theta, Maximiser.condense)
        return Point(theta, log_likelihood, self.maximiser.step(theta, statistics))


def _log_likelihood(part: Dataset, network: Network, params: Params) -> float:
    return float(engine_of(network).log_likelihood(part, params).sum())


def _expect(
    part: Dataset, network: Network, params: Params, settings: Settings, condense: Callable[..., Any]
) -> tuple[float, dict[str, Any]]:
    reducer = partial(condense, Maximiser(problem_of(network), settings), params)
    log_likelihoods, statistics = engine_of(network).expect(
        part, params, lambda key, rows: _Heap(partial(reducer, key), [rows], [])
    )
    totals = {key: found.total() if isinstance(found, _Heap) else found for key, found in statistics.items()}
    return float(log_likelihoods.sum()), totals


@dataclass(frozen=True)
class _Heap:
    """One rule's rows, which wait until there are enough to be worth condensing, and the sums so far."""

    condense: Callable[[Rows], Any]
    waiting: list[Rows]
    sums: list[Any]

    def __add__(self, other: "_Heap") -> "_Heap":
        both = _Heap(self.condense, self.waiting + other.waiting, self.sums + other.sums)
        if sum(rows.weights.size for rows in both.waiting) < HEAP_CELLS:
            return both
        return _Heap(self.condense, [], [both.total()])

    def total(self) -> Any:
        return reduce(add, self.sums + ([self.condense(Rows.joined(self.waiting))] if self.waiting else []))


def _joined(first: tuple[float, Mapping], second: tuple[float, Mapping]) -> tuple[float, dict[str, Any]]:
    return first[0] + second[0], merged(first[1], second[1])
