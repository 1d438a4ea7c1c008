"""Distributions that are built from others: joint normals, mixtures, and a rule's cases side by side."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from .arithmetic import MARGIN, vector
from .families import Distribution, Normal
from .special import HALF_LOG_TAU


class MvNormal(Distribution):
    """The arguments are d means, then the covariance row by row. Samples have the members as last axis."""

    name, demand = "mvnormal", "a symmetric, positive definite covariance"

    def split(self) -> tuple[np.ndarray, np.ndarray]:
        d = math.isqrt(len(self.arguments))
        covariance = vector(*self.arguments[d:])
        return vector(*self.arguments[:d]), covariance.reshape(*covariance.shape[:-1], d, d)

    def valid(self) -> np.ndarray:
        covariance = np.nan_to_num(self.split()[1], posinf=0, neginf=0)
        sd = np.sqrt(np.abs(np.diagonal(covariance, axis1=-2, axis2=-1))) + 1e-150
        correlation = np.nan_to_num(covariance / sd[..., None] / sd[..., None, :])
        skew = np.abs(correlation - correlation.swapaxes(-1, -2)).max(axis=(-2, -1))
        return (skew <= MARGIN) & (np.linalg.eigvalsh(correlation)[..., 0] > 1e-14)

    def _whitened(self, values: Sequence[np.ndarray]) -> tuple[list[Any], list[Any]]:
        """Cholesky's elimination, elementwise, in which a blank member explains nothing of the later ones.

        Gives each member's residual and variance given the recorded members before it.
        """
        d = len(values)
        residuals = [value - mean for value, mean in zip(values, self.arguments)]
        left = [list(self.arguments[d + i * d : d + i * d + i + 1]) for i in range(d)]
        for k, value in enumerate(values):
            blank = np.isnan(value)
            gaps = blank.any()
            known = np.where(blank, 0.0, residuals[k]) if gaps else residuals[k]
            for i in range(k + 1, d):
                slope = left[i][k] / left[k][k]
                slope = np.where(blank, 0.0, slope) if gaps else slope
                residuals[i] = residuals[i] - slope * known
                for j in range(k + 1, i + 1):
                    left[i][j] = left[i][j] - slope * left[j][k]
        return residuals, [left[k][k] for k in range(d)]

    def log_density(self, *values: np.ndarray) -> np.ndarray:
        residuals, variances = self._whitened(values)
        terms = (-0.5 * (r * r / v + np.log(v)) - HALF_LOG_TAU for r, v in zip(residuals, variances))
        return reduce(np.add, (np.where(np.isnan(x), 0.0, term) for x, term in zip(values, terms)))

    def sample(self, rng: "np.random.Generator", shape: tuple[int, ...]) -> np.ndarray:
        mean, covariance = self.split()
        noise = rng.standard_normal((*shape, mean.shape[-1]))
        return mean + np.einsum("...ij,...j->...i", np.linalg.cholesky(covariance), noise)

    def member(self, position: int, recorded: tuple[np.ndarray, ...] = ()) -> Distribution:
        d = math.isqrt(len(self.arguments))
        order = [i for i in range(len(recorded)) if i != position] + [position]
        covariance = [self.arguments[d + i * d + j] for i in order for j in order]
        reordered = MvNormal(*(self.arguments[i] for i in order), *covariance)
        residuals, variances = reordered._whitened([*(recorded[i] for i in order[:-1]), np.zeros(())])
        return Normal(-residuals[-1], np.sqrt(variances[-1]))


class Mixture(Distribution):
    name, demand = "mixture", "weights that sum to 1 and valid components"

    def __init__(self, weights: Sequence[Any], components: Sequence[Distribution]) -> None:
        super().__init__(*weights, *(a for component in components for a in component.arguments))
        self.weights, self.components = self.arguments[: len(weights)], tuple(components)

    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> Distribution:
        return Mixture([function(w) for w in self.weights], [c.map(function) for c in self.components])

    def valid(self) -> np.ndarray:
        each = [(w >= 0) & c.valid() for w, c in zip(self.weights, self.components)]
        return reduce(np.logical_and, each, np.abs(sum(self.weights) - 1) <= MARGIN)

    def log_density(self, *values: np.ndarray) -> np.ndarray:
        terms = [np.log(w) + c.log_density(*values) for w, c in zip(self.weights, self.components)]
        # Several times faster than np.logaddexp.
        peak = np.maximum(reduce(np.maximum, terms), -1e300)
        return np.log(sum(np.exp(term - peak) for term in terms)) + peak

    def sample(self, rng: "np.random.Generator", shape: tuple[int, ...]) -> np.ndarray:
        left, result = rng.random(shape), self.components[0].sample(rng, shape)
        for weight, component in zip(self.weights, self.components[1:]):
            left = left - weight
            result[left >= 0] = component.sample(rng, shape)[left >= 0]
        return result

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        moments = [component.moments() for component in self.components]
        mean = reduce(np.add, (w * m for w, (m, _) in zip(self.weights, moments)))
        return mean, reduce(np.add, (w * (v + (m - mean) ** 2) for w, (m, v) in zip(self.weights, moments)))

    def cdf(self, x: np.ndarray) -> np.ndarray:
        return reduce(np.add, (w * c.cdf(x) for w, c in zip(self.weights, self.components)))

    def member(self, position: int, recorded: tuple[np.ndarray, ...] = ()) -> Distribution:
        weights = self.weights
        if len(recorded) > 1:
            others = [np.full((), np.nan) if i == position else x for i, x in enumerate(recorded)]
            total = self.log_density(*others)
            weights = tuple(
                w * np.exp(c.log_density(*others) - total) for w, c in zip(weights, self.components)
            )
        return Mixture(weights, [component.member(position, recorded) for component in self.components])


class Density:
    """A real or count rule's distribution at each point of `shape`: the cases, each with where it holds."""

    def __init__(self, shape: tuple[int, ...], cases: Sequence[tuple[Any, Distribution]]) -> None:
        self.shape, self.cases = shape, cases

    @property
    def parts(self) -> list[tuple[np.ndarray, str, tuple[np.ndarray, ...]]]:
        """Each case's mask, family and arguments. A mixture's are its weights, then its components' own."""
        return [(np.broadcast_to(mask, self.shape), case.name, case.arguments) for mask, case in self.cases]

    def _merged(self, function: Callable[[Distribution], np.ndarray]) -> np.ndarray:
        with np.errstate(all="ignore"):
            result = function(self.cases[0][1])
            for mask, case in self.cases[1:]:
                result = np.where(mask, function(case), result)
        shape = np.broadcast_shapes(self.shape, result.shape)
        return result if result.shape == shape else np.broadcast_to(result, shape).copy()

    def log_density(self, *values: Any) -> np.ndarray:
        """0 where every child is blank."""
        values = tuple(np.asarray(value, float) for value in values)
        blank = reduce(np.logical_and, map(np.isnan, values))
        result = self._merged(lambda case: case.log_density(*values))
        return np.where(blank, 0.0, result) if blank.any() else result

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance. For several children, take a `member` first."""
        return self._merged(lambda case: case.moments()[0]), self._merged(lambda case: case.moments()[1])

    def cdf(self, x: Any) -> np.ndarray:
        """The probability of a value up to and including x. For several children, take a `member` first."""
        return self._merged(lambda case: case.cdf(np.asarray(x, float)))

    def member(self, position: int, recorded: tuple[np.ndarray, ...] = ()) -> "Density":
        """One child's distribution, given the other children that are not blank in `recorded`."""
        with np.errstate(all="ignore"):
            return Density(self.shape, [(mask, case.member(position, recorded)) for mask, case in self.cases])

    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> "Density":
        """The density at other points: `function` indexes or gathers an array of this one's shape."""

        def moved(array: np.ndarray) -> np.ndarray:
            return function(np.broadcast_to(array, self.shape))

        cases = [(moved(mask), case.map(moved)) for mask, case in self.cases]
        return Density(cases[0][0].shape, cases)

    def sample(self, rng: "np.random.Generator") -> np.ndarray:
        """One draw at each point. Several children are on a further, last axis."""
        if len(self.cases) == 1:
            return self.cases[0][1].sample(rng, self.shape)
        result = None
        for mask, case in self.cases:
            mask = np.broadcast_to(mask, self.shape)
            draws = case.map(lambda a, mask=mask: np.broadcast_to(a, self.shape)[mask])  # type: ignore[misc]
            values = draws.sample(rng, (int(mask.sum()),))
            if result is None:
                result = np.full(self.shape + values.shape[1:], np.nan)
            result[mask] = values
        assert result is not None
        return result
