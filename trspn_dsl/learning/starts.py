"""Starting values: those that the user gave, and for the rest valid ones that fit a guess at the states."""

from collections.abc import Iterator, Mapping
from functools import cached_property, partial

import numpy as np

from ..data.dataset import Dataset
from ..errors import DataError
from ..inference.engine import engine_of
from ..network.bound import Bound
from ..network.ir import Network
from ..runtime.statistics import Counts, Rows, Statistic
from .ascent import Ascent
from .clustering import Guesser
from .layout import Layout
from .maximising import Maximiser
from .problem import Group, Problem
from .revisions import revisions
from .shares import Share
from .thresholds import landmarks

CANDIDATES = 200
Statistics = Mapping[str, Statistic]


def given_values(bound: Bound, layout: Layout) -> np.ndarray:
    """Theta from the model's values, or else the spec's `?(start)`; NaN where there is neither."""
    theta = layout.pack(bound.estimates.values)
    if np.isnan(theta).any():
        starts = layout.pack({name: parameter.start for name, parameter in layout.parameters.items()})
        theta = np.where(np.isnan(theta), starts, theta)
    return theta


def neutral(problem: Problem, given: np.ndarray) -> np.ndarray:
    """`given`, completed with even probabilities, unit spreads and rates, and zeros."""
    layout = problem.layout
    ones = layout.shares | layout.positive | problem.solved_by["rates"]
    return with_given(layout, 1.0 * (ones | layout.cells(name for name, _ in problem.spreads)), given)


def with_given(layout: Layout, theta: np.ndarray, given: np.ndarray) -> np.ndarray:
    lacking = np.isnan(given)
    return layout.normalised(layout.normalised(np.where(lacking, theta, given), ~lacking))


class Starter:
    """Draws starts from a small sample. A `flat` one hardly guesses at the states, which suits an ordered
    chain, or states that given numbers tell apart."""

    def __init__(self, network: Network, maximiser: Maximiser, sample: Dataset, seed: int) -> None:
        self.network, self.maximiser, self.seed = network, maximiser, seed
        self.problem, self.layout = maximiser.problem, maximiser.problem.layout
        self.guesser = Guesser(network, sample)

    def draw(self, number: int, given: np.ndarray, flat: bool = False) -> list[np.ndarray]:
        """A start, then plainer ones to fall back on should it not be valid for all of the data."""
        rng = np.random.default_rng([self.seed, number])
        guesses = self.guesser.guess(number, rng, 0.1 if flat else 0.999)
        statistics = {key: self._statistic(key, guesses) for key in self.problem.leaves}
        theta = neutral(self.problem, given)
        with np.errstate(all="ignore"):
            for name in self.problem.stepwise:
                marks = landmarks(self.network, self.guesser, name)
                cells = self.layout.cells([name]) & np.isnan(given)
                picks = (
                    np.sort(rng.uniform(0.1, 0.9, cells.sum()))
                    if number
                    else np.linspace(0, 1, cells.sum() + 2)[1:-1]
                )
                theta[cells] = np.quantile(marks, picks, method="nearest")
            theta = plain = with_given(self.layout, theta, given)
            for group in self.problem.groups:
                if group.method == "numeric" and np.isnan(given[group.cells]).any():
                    fitted, valid = self._numeric(group, theta, given, statistics, rng, number)
                    theta, plain = (
                        _with_cells(old, new, group.cells) for old, new in ((theta, fitted), (plain, valid))
                    )
        step = self.maximiser.step(theta, statistics, iterations=0)
        # A state that was given one value, or equal ones, would start as a spike.
        fitted = step.theta
        if step.floored.any():
            guesses = self.guesser.guess(number, rng, 0.0)
            pooled = {key: self._statistic(key, guesses) for key in statistics}
            fitted = np.where(step.floored, self.maximiser.step(theta, pooled, iterations=0).theta, fitted)
        fitted = with_given(
            self.layout, self._loosened(fitted, rng, 0.15 if number < 2 else rng.uniform(0.1, 0.7)), given
        )
        return [fitted, *(plain + part * (fitted - plain) for part in (0.9, 0.5, 0.1, 0.0))]

    def revised(self, number: int, summit: np.ndarray, given: np.ndarray) -> Iterator[np.ndarray]:
        """Starts that keep most of what the point `summit` has found."""
        rng = np.random.default_rng([self.seed, number, 1])
        guesser, params = self.guesser, self.layout.params(summit)
        try:
            posterior = guesser.recorded | engine_of(self.network).smooth(
                guesser.data, params, guesser.latent
            )
        except DataError:
            # A stretch from the middle of a record may start where no record can.
            return
        for guesses in revisions(guesser, posterior, rng):
            statistics = {key: self._statistic(key, guesses) for key in self.problem.leaves}
            step = self.maximiser.step(summit, statistics, iterations=4)
            fitted = self._loosened(np.where(step.floored, summit, step.theta), rng, 0.05)
            yield with_given(self.layout, fitted, given)

    def _statistic(self, key: str, guesses: Mapping[str, np.ndarray]) -> Rows | Counts:
        rule = self.problem.rules[key]
        rows = self.guesser.statistic(rule, guesses)
        if rule.size and not rule.timed and not rule.reads_data:
            return Counts(rows.weights.sum(axis=-1, keepdims=True))
        return rows

    def _loosened(self, theta: np.ndarray, rng: np.random.Generator, part: float) -> np.ndarray:
        """Probabilities mixed with random ones, since EM leaves neither a zero nor a symmetry."""
        part = part if self.guesser.latent else 1e-3
        noise = self.layout.normalised(np.where(self.layout.shares, rng.gamma(1.5, size=len(theta)), theta))
        return np.where(self.problem.solved_by["shares"], theta + part * (noise - theta), theta)

    def _numeric(
        self,
        group: Group,
        theta: np.ndarray,
        given: np.ndarray,
        statistics: Statistics,
        rng: np.random.Generator,
        number: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The best of a few valid points once they have climbed on the guess, and that point before it did."""
        scorer = self.maximiser.scorer(group)
        ascent = Ascent(self.layout, group.cells, self.maximiser.lowest(), scorer.prior)
        valid: list[tuple[tuple[int, float], np.ndarray]] = []
        for attempt in range(CANDIDATES):
            trial = theta
            if attempt:
                trial = with_given(self.layout, self._random(group, theta, rng), given)
            params = self.layout.params(trial)
            scoring = scorer(self._shares(group, statistics, trial), params, 0)
            if np.isfinite(scoring.value):
                valid.append(((scoring.faults, -scoring.value), trial))
            if sum(not faults for (faults, _), _ in valid) >= (6 if number else 24):
                break
        climbed = []
        for _, trial in sorted(valid, key=lambda item: item[0])[: 1 if number else 2]:
            score = partial(scorer, self._shares(group, statistics, trial))
            everywhere = np.ones(self.layout.size)
            climbed.append(
                (
                    *ascent.climb(
                        trial,
                        score(self.layout.params(trial)),
                        score,
                        everywhere,
                        12 if self.guesser.latent else 40,
                    ),
                    trial,
                )
            )
        fitted, _, plain = max(climbed, key=lambda item: item[1], default=(theta, 0.0, theta))
        return fitted, plain

    def _shares(self, group: Group, statistics: Statistics, theta: np.ndarray) -> list[Share]:
        params = self.layout.params(theta)
        keys = [
            k
            for k, leaves in self.problem.leaves.items()
            if any(set(leaf.terms) & set(group.terms) for leaf in leaves)
        ]
        shares = (share for key in keys for share in self.maximiser.shares(key, statistics[key], params))
        return [share for share in shares if share.term in group.terms]

    @cached_property
    def _scales(self) -> dict[str, np.ndarray]:
        """For each parameter, sizes that the real numbers in its rules have, and their inverses."""
        found = {name: [np.ones(1)] for name in self.layout.slices}
        for rule in self.network.rules.values():
            reals = [*rule.children, *(parent.variable for parent in rule.parents)]
            for name in found.keys() & self.network.parameters_of(rule):
                for column in (
                    self.guesser.data.columns.get(real) for real in reals if not self.network.is_finite(real)
                ):
                    if column is not None and (sizes := np.abs(column[np.abs(column) > 0])).size:
                        marks = np.quantile(sizes, [0.25, 0.5, 0.75])
                        found[name] += [marks, 1 / marks[1:2]]
        return {name: np.concatenate(marks) for name, marks in found.items()}

    def _random(self, group: Group, theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each parameter at a size of its own, since nothing says on what scale an expression uses it."""
        theta, layout = theta.copy(), self.layout
        for name in group.names:
            kind, cells = layout.parameters[name].kind, layout.part(theta, name)
            scales = [10 ** rng.uniform(-1.5, 0.5), 10 ** rng.uniform(-6, 4), rng.choice(self._scales[name])]
            size = rng.choice(scales) * rng.uniform(0.8, 1.2, cells.shape)
            if kind == "prob":
                small = size / (1 + size)
                theta[layout.slices[name]] = np.append(small, 1 - small)
            elif kind == "dist":
                cells[...] = rng.gamma(rng.choice([0.5, 5.0]), size=cells.shape) + 1e-3
            elif kind != "covariance":
                cells[...] = size * (1 if kind == "positive" else rng.choice([1, 1, 1, -1, 0]))
        return theta


def _with_cells(theta: np.ndarray, source: np.ndarray, cells: np.ndarray) -> np.ndarray:
    theta = theta.copy()
    theta[cells] = source[cells]
    return theta
