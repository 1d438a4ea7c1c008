"""The M-step: sums that add over blocks of data, and the parameters that they lead to."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from ..runtime.rules import Params
from ..runtime.statistics import Statistic
from .ascent import Ascent
from .floors import floors_of
from .grams import Gram, gram_of
from .layout import UNREACHED
from .numeric import Scorer, Scoring
from .problem import Group, Problem
from .shares import Share, finite, quietly, scatter, shares_of, sites_of
from .squares import add_stiffness, least_squares

# No count is ever impossible because all those seen were zero.
LEAST_RATE = 1e-10


@dataclass(frozen=True)
class Settings:
    """The prior, and of all the data: each real variable's mean, the least sd of it and of "log NAME", and
    the number of rows."""

    prior: float
    means: Mapping[str, float]
    floors: Mapping[str, float]
    rows: int


@dataclass
class Sums:
    """Vectors like theta (expected counts, Poisson exposures, rows that read each cell), and the sums of
    least squares by term and of numeric steps by group."""

    counts: np.ndarray
    exposure: np.ndarray
    support: np.ndarray
    grams: dict[int, Gram] = field(default_factory=dict)
    scorings: dict[int, Scoring] = field(default_factory=dict)

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            self.counts + other.counts,
            self.exposure + other.exposure,
            self.support + other.support,
            merged(self.grams, other.grams),
            merged(self.scorings, other.scorings),
        )


def merged(first: Mapping[Any, Any], second: Mapping[Any, Any]) -> dict[Any, Any]:
    return {**first, **{key: first[key] + value if key in first else value for key, value in second.items()}}


class Step(NamedTuple):
    """Where the M-step leads, with the log prior and the support of the point that it left.

    `stiffness` is about the complete-data information of each cell: a scale on which steps compare.
    """

    theta: np.ndarray
    log_prior: float
    support: np.ndarray
    floored: np.ndarray
    stiffness: np.ndarray


@dataclass(frozen=True, eq=False)
class Maximiser:
    problem: Problem
    settings: Settings

    def lowest(self) -> np.ndarray:
        """The floor of each cell of theta."""
        layout = self.problem.layout
        lowest = np.where(self.problem.solved_by["rates"], LEAST_RATE, -np.inf)
        for name, term in self.problem.spreads:
            lowest[layout.slices[name]] = floors_of(term, self.settings.floors)[0]
        return np.where(layout.free, lowest, -np.inf)

    def scorer(self, group: Group) -> Scorer:
        return Scorer(group.cells, self.settings.floors, self.settings.prior * (group.method == "numeric"))

    @quietly
    def shares(self, key: str, statistic: Statistic, params: Params) -> list[Share]:
        """Those of one rule's terms that have unknowns."""
        if key not in self.problem.leaves:
            return []
        sites = sites_of(self.problem.rules[key], statistic, params, self.settings.rows)
        return [share for share in shares_of(self.problem.leaves[key], sites, params) if share.term.slots]

    @quietly
    def condense(self, params: Params, key: str, statistic: Statistic) -> Sums:
        """One block of one rule's rows, reduced to a size that does not depend on the data."""
        sums, numeric = self._summed(self.shares(key, statistic, params), params)
        for number, shares in numeric.items():
            sums.scorings[number] = self.scorer(self.problem.groups[number])(shares, params)
        return sums

    def _summed(self, shares: list[Share], params: Params) -> tuple[Sums, dict[int, list[Share]]]:
        """The sums of the closed forms, and the shares that need a numeric step, by group."""
        problem = self.problem
        sums, numeric = Sums(*np.zeros((3, problem.layout.size))), defaultdict(list)
        for share in shares:
            term, where = share.term, share.where(params)
            number = problem.group_of[term.number]
            method = problem.groups[number].method
            if term.family == "table":
                cells = term.slopes[0].slot(where)[:, None] + np.arange(share.outcomes.shape[1])[:, None]
                scatter(sums.counts, cells, share.outcomes)
            else:
                _add_support(sums.support, share, params)
            if method == "numeric":
                numeric[number].append(share)
            elif method == "squares":
                sums.grams[term.number] = gram_of(share, params)
            elif method == "rates":
                slope = term.slopes[0]
                scatter(sums.counts, slope.slot(where), share.weights * share.values[0])
                scatter(sums.exposure, slope.slot(where), share.weights * finite(slope.value(where)))
            for outcome, slot, offset in problem.factors.get(term.number, ()):
                scatter(sums.counts, slot(where) + offset, share.outcomes[:, outcome])
        return sums, numeric

    def step(
        self, theta: np.ndarray, statistics: Mapping[str, Statistic | Sums], iterations: int = 1
    ) -> Step:
        """A numeric group whose statistics are all at hand is climbed for `iterations`, and never falls.

        One that was condensed takes a single step, which the next E-step has to confirm.
        """
        params = self.problem.layout.params(theta)
        whole = [(key, found) for key, found in statistics.items() if not isinstance(found, Sums)]
        shares = [share for key, found in whole for share in self.shares(key, found, params)]
        return self.step_for(
            theta, shares, [s for s in statistics.values() if isinstance(s, Sums)], iterations
        )

    @quietly
    def step_for(
        self, theta: np.ndarray, shares: list[Share], condensed: list[Sums], iterations: int
    ) -> Step:
        problem, layout, prior = self.problem, self.problem.layout, self.settings.prior
        params = layout.params(theta)
        sums, numeric = self._summed(shares, params)
        sums = sum(condensed, sums)
        support = self._support(sums)
        new, floored = self._counted(theta, sums), np.zeros(layout.size, bool)
        log_prior = self.log_prior(theta)
        stiffness = finite(np.where(layout.row > 0, support + prior, sums.exposure) / theta * layout.free)
        for number, group in enumerate(problem.groups):
            if group.method == "squares":
                grams = [(term, sums.grams[term.number]) for term in group.terms if term.number in sums.grams]
                if grams:
                    floored[least_squares(layout, grams, params, new, support, self.settings.floors)] = True
                    add_stiffness(stiffness, grams, params)
            elif group.method == "numeric":
                score = partial(self.scorer(group), numeric[number])
                ascent = Ascent(layout, group.cells, self.lowest(), prior)
                if number in sums.scorings:
                    scoring = score(params) + sums.scorings[number]
                    moved = theta + ascent.direction(theta, scoring, support)[0]
                else:
                    scoring = score(params)
                    moved = ascent.climb(theta, scoring, score, support, iterations)[0]
                new[group.cells] = moved[group.cells]
                floored[group.cells] = scoring.narrow > UNREACHED
                stiffness[group.cells] = np.diagonal(scoring.information)
                log_prior += scoring.penalty
        return Step(new, log_prior, support, floored & layout.free, stiffness)

    def log_prior(self, theta: np.ndarray) -> float:
        """That of the pseudo-counts on unknown probabilities. Numeric steps have a penalty besides."""
        if not self.settings.prior:
            return 0.0
        shares = theta[self.problem.layout.shares & self.problem.read]
        return self.settings.prior * float(np.log(np.maximum(shares, 1e-300)).sum())

    def _support(self, sums: Sums) -> np.ndarray:
        """A row of probabilities is read as a whole."""
        layout = self.problem.layout
        most = np.bincount(layout.row, sums.counts, len(layout.mass))
        tallied = self.problem.solved_by["shares"] | (layout.row == 0)
        np.maximum.at(most, layout.row[~tallied], sums.support[~tallied])
        return np.where(layout.row > 0, most[layout.row], sums.support)

    def _counted(self, theta: np.ndarray, sums: Sums) -> np.ndarray:
        """`theta` with the probabilities and rates that are ratios of counts."""
        layout, solved_by = self.problem.layout, self.problem.solved_by
        counts = (sums.counts + self.settings.prior) * solved_by["shares"]
        totals = layout.row_sums(counts)
        reached = solved_by["shares"] & (totals > (0 if self.settings.prior else UNREACHED))
        new = np.where(reached, counts / totals * layout.mass[layout.row], theta)
        reached = solved_by["rates"] & (sums.support > UNREACHED)
        new[reached] = np.maximum(sums.counts[reached] / sums.exposure[reached], LEAST_RATE)
        return new


def _add_support(support: np.ndarray, share: Share, params: Params) -> None:
    """A row reads a cell where the cell's value changes the row's distribution."""
    where, total = share.where(params), share.weights.sum(axis=1, keepdims=True)
    for slot in share.term.slots.values():
        slopes = (slope.value(where) for slope in share.term.slopes if slope.slot is slot)
        cells, matters = slot(where), reduce(np.logical_or, (np.abs(slope) > 0 for slope in slopes))
        scatter(support, cells, total if cells.shape[1] == 1 and matters.all() else share.weights * matters)
