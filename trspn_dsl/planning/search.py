"""The anytime search: rounds of work, most of them of the kind that has lately closed the gap fastest."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ..pomdp.process import Process
from .budget import Budget, Reason, Stop
from .cycles import loop_best_plans, loop_dominated_plans
from .exploring import explore
from .graph import PolicyGraph, searched_graph, standing_graph
from .informed import FirstBounds
from .lower import Lower
from .places import Space
from .planes import sharpen_planes
from .progress import Report
from .refining import Pass
from .upper import Upper

# A round adds about this share to all the work of its kind so far.
GROWTH = 0.2
# Each kind of work keeps about this share of the effort, however little it has lately gained.
SHARE = 0.15
# Slack below this share of the gap is left alone.
FINEST = 1e-12
# About what closing cycles takes, in nominal seconds for each cell of the vectors. It cannot be done by halves.
CYCLE_EFFORT = 1.5e-7
GAP = 1e-3


@dataclass(frozen=True)
class Target:
    """The gap to reach. The default suits rewards of any scale, and no gap is narrower than rounding."""

    gap: float | None

    def at(self, lower: float, upper: float) -> float:
        size = max(abs(lower), abs(upper))
        return max(GAP * min(1, max(size, 1e-9)) if self.gap is None else self.gap, 1e-11 * size)


@dataclass(frozen=True, eq=False)
class Solution:
    graph: PolicyGraph
    lower: float
    upper: float
    target: float
    stopped: Reason


def search_from(
    process: Process, first: FirstBounds, target: Target, budget: Budget, report: Report | None
) -> Solution:
    """Narrow the first bounds until the search must stop."""
    start, opening = process.all_start(), float(process.weights @ process.opening)
    values = opening + first.standing[0] @ start
    lower, upper = float(values.max()), opening + float(first.informed[0] @ start)
    stopped = budget.reason or "precision"
    if process.fully_observed or budget.spent():
        graph = standing_graph(process, first, int(values.argmax()))
    else:
        search = Search(Space(process, first, budget), target)
        try:
            with budget.measuring(search.bytes):
                search.run(report)
        except Stop as stop:
            stopped = stop.reason
        lower, upper = search.bounds
        del search.upper
        graph = searched_graph(search.lower)
    gap = target.at(lower, upper)
    return Solution(graph, lower, max(lower, upper), gap, "gap" if upper - lower <= gap else stopped)


class Search:
    """Batches start small, and double for as long as the fixed cost of numpy's calls is most of their effort."""

    def __init__(self, space: Space, target: Target) -> None:
        self.space, self.budget, self.target = space, space.budget, target
        self.scale = float(np.abs(space.first.informed).max())
        self.lower = Lower(space, 1e-13 * self.scale)
        self.upper = Upper(space)
        self.rng = np.random.default_rng(0)
        self.courses, self.depth = 8, 12  # of the next round of exploring
        self.threshold, self.batch = np.inf, 64  # of the next pass of refining
        self.moved_to, self.moved_at = np.inf, 0.0  # the gap and the effort when it last moved

    @property
    def bounds(self) -> tuple[float, float]:
        return self.lower.bound, self.upper.bound

    @property
    def width(self) -> float:
        return self.upper.bound - self.lower.bound

    @property
    def _decisions(self) -> int | None:
        """How far a course runs in a model with a horizon: to its end, or until the discount leaves nothing."""
        horizon, discount = self.space.process.horizon, self.space.process.discount
        if horizon is None or discount**horizon > 1e-9:
            return horizon
        return 1 + int(np.log(1e-9) / np.log(max(discount, 1e-9)))

    def bytes(self) -> float:
        """Growing arrays have room to spare, and a round's own arrays grow with them."""
        return self.space.bytes + 1.6 * (self.lower.bytes + self.upper.bytes)

    def run(self, report: Report | None = None) -> None:
        """Return when the gap is reached, or raise Stop."""
        process = self.space.process
        works: list[Callable[[float], None]] = [self._explore, self._refine]
        if process.horizon is None:
            sharpen_planes(self.space, 1e-3 * self.scale)
            works += [self._close_cycles] * (process.discount < 1)
        spent, rates, coming = np.zeros((3, len(works)))
        while self.width > self.target.at(*self.bounds):
            shares = SHARE + rates / max(rates.sum(), 1e-300)
            shares[2:] -= 0.8 * SHARE
            coming[2:] = CYCLE_EFFORT * sum(shelf.vectors.rows.size for shelf in self.lower.shelves.values())
            k = int(((spent + coming) / shares).argmin())
            effort, width = self.budget.effort, self.width
            works[k](max(0.003, GROWTH * spent[k]))
            self.lower.collect()
            effort = self.budget.effort - effort + 1e-4
            spent[k] += effort
            rates[k] = 0.5 * rates[k] + (width - self.width) / width / effort
            self._report(report)
            self.budget.check()
            self._require_headway()
        with suppress(Stop):
            self._widen()

    def _require_headway(self) -> None:
        """Stop once the gap has stood still for half of the search, if no slack is left to mend, or if it is no
        more than rounding can add up to."""
        process = self.space.process
        rounding = self.width < 1e-13 * self.scale * (process.horizon or 1 / (1 - process.discount or 1))
        if self.width < (0.9 if rounding else 1 - 1e-6) * self.moved_to:
            self.moved_to, self.moved_at = self.width, self.budget.effort
        elif self.budget.effort > 2 * self.moved_at + 0.1 and (
            rounding or self.threshold <= FINEST * self.width
        ):
            raise Stop("precision")

    def _report(self, report: Report | None) -> None:
        try:
            if report is not None:
                report(*self.bounds, self.budget.elapsed)
        except KeyboardInterrupt:
            raise Stop("interrupt") from None

    def _explore(self, allowance: float) -> None:
        effort, overhead = self.budget.effort, self.budget.overhead
        process = self.space.process
        explore(self.lower, self.courses, self._decisions or self.depth, self.rng)
        self.depth = int(min(1.5 * self.depth, np.log(0.03) / np.log(np.clip(process.discount, 0.3, 0.97))))
        effort, overhead = self.budget.effort - effort, self.budget.overhead - overhead
        if effort < allowance / 2 or effort < 1.3 * overhead:
            self.courses = min(2 * self.courses, 256)

    def _refine(self, allowance: float) -> None:
        effort, overhead = self.budget.effort, self.budget.overhead
        wanted = self.batch + GROWTH * self.upper.pairs
        self.threshold = min(self.threshold, self.width / 200)
        work = Pass(self.upper, self.lower, self.threshold, int(wanted))
        work.run(self.width / 100)
        effort, overhead = self.budget.effort - effort, self.budget.overhead - overhead
        if effort < 1.5 * overhead:
            self.batch = min(2 * self.batch, 4096)
        self.threshold *= np.clip((work.growth.added / (2 * wanted)) ** 0.5, 0.1, 1.5)
        self.threshold = max(self.threshold, FINEST * self.width)

    def _close_cycles(self, allowance: float) -> None:
        if self.space.patient:
            loop_dominated_plans(self.lower)
        loop_best_plans(self.lower)

    def _widen(self) -> None:
        """The gap can close with the plan known only along its own path. People stray, so look further afield."""
        limit = 1.1 * self.budget.effort + 0.01
        courses = 64
        while self.budget.effort < limit and courses <= 1024:
            explore(self.lower, courses, self._decisions or 8, self.rng, straying=True)
            courses *= 2
