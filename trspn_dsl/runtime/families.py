"""The distributions of real and count variables. Arguments are arrays that broadcast with each other."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from .special import (
    HALF_LOG_TAU,
    beta_cdf,
    gamma_cdf,
    log_factorial,
    log_gamma,
    log_rising,
    normal_cdf,
    times_log,
)


class Distribution:
    name: ClassVar[str]
    # What `valid` asks of the arguments, for messages.
    demand: ClassVar[str]

    def __init__(self, *arguments: Any) -> None:
        self.arguments = tuple(np.asarray(argument, float) for argument in arguments)

    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> "Distribution":
        return type(self)(*map(function, self.arguments))

    def finite(self) -> np.ndarray:
        return np.isfinite(sum(self.arguments))

    def valid(self) -> np.ndarray:
        raise NotImplementedError

    def log_density(self, *values: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def sample(self, rng: "np.random.Generator", shape: tuple[int, ...]) -> np.ndarray:
        raise NotImplementedError

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance."""
        raise NotImplementedError

    def cdf(self, x: np.ndarray) -> np.ndarray:
        """The probability of a value up to and including x."""
        raise NotImplementedError

    def member(self, position: int, recorded: tuple[np.ndarray, ...] = ()) -> "Distribution":
        """The distribution of one child, given the other children that are not blank in `recorded`."""
        return self


class Normal(Distribution):
    name, demand = "normal", "a positive sd"

    def valid(self) -> np.ndarray:
        return self.arguments[1] > 0

    def log_density(self, *values: np.ndarray) -> np.ndarray:
        mean, sd = self.arguments
        return -0.5 * np.square((values[0] - mean) / sd) - (np.log(sd) + HALF_LOG_TAU)

    def sample(self, rng: "np.random.Generator", shape: tuple[int, ...]) -> np.ndarray:
        mean, sd = self.arguments
        return mean + sd * rng.standard_normal(shape)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        mean, sd = self.arguments
        return mean, sd * sd

    def cdf(self, x: np.ndarray) -> np.ndarray:
        mean, sd = self.arguments
        return normal_cdf((x - mean) / sd)


class LogNormal(Normal):
    name, demand = "lognormal", "a positive sigma"

    def log_density(self, *values: np.ndarray) -> np.ndarray:
        logarithm = np.log(values[0])
        return np.where(values[0] <= 0, -np.inf, super().log_density(logarithm) - logarithm)

    def sample(self, rng: "np.random.Generator", shape: tuple[int, ...]) -> np.ndarray:
        return np.exp(super().sample(rng, shape))

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        mu, square = super().moments()
        mean = np.exp(mu + square / 2)
        return mean, np.expm1(square) * mean * mean

    def cdf(self, x: np.ndarray) -> np.ndarray:
        return super().cdf(np.log(np.maximum(x, 0)))


class Gamma(Distribution):
    name, demand = "gamma", "a positive shape and rate"

    def valid(self) -> np.ndarray:
        return np.minimum(*self.arguments) > 0

    def log_density(self, *values: np.ndarray) -> np.ndarray:
        (shape, rate), x = self.arguments, values[0]
        value = (shape - 1) * np.log(x) - rate * x + (shape * np.log(rate) - log_gamma(shape))
        return np.where(x <= 0, -np.inf, value)

    def sample(self, rng: "np.random.Generator", shape: tuple[int, ...]) -> np.ndarray:
        # A draw that underflows must stay inside the support.
        return np.maximum(rng.standard_gamma(self.arguments[0], shape) / self.arguments[1], 5e-324)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        shape, rate = self.arguments
        return shape / rate, shape / rate / rate

    def cdf(self, x: np.ndarray) -> np.ndarray:
        shape, rate = self.arguments
        return gamma_cdf(shape, rate * x)


class Poisson(Distribution):
    name, demand = "poisson", "a rate that is not negative"

    def valid(self) -> np.ndarray:
        return self.arguments[0] >= 0

    def log_density(self, *values: np.ndarray) -> np.ndarray:
        rate = self.arguments[0]
        return times_log(values[0], rate) - rate - log_factorial(values[0])

    def sample(self, rng: "np.random.Generator", shape: tuple[int, ...]) -> np.ndarray:
        return _poisson_draws(rng, self.arguments[0], shape)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        return self.arguments[0], self.arguments[0]

    def cdf(self, x: np.ndarray) -> np.ndarray:
        return _count_cdf(x, np.inf, lambda count: 1 - gamma_cdf(count + 1, self.arguments[0]))


class NegBinomial(Distribution):
    name, demand = "negbinomial", "a mean that is not negative and a positive size"

    def valid(self) -> np.ndarray:
        mean, size = self.arguments
        return (mean >= 0) & (size > 0)

    def log_density(self, *values: np.ndarray) -> np.ndarray:
        (mean, size), x = self.arguments, values[0]
        ways = log_rising(size, x) - log_factorial(x)
        return ways + times_log(x, mean / (mean + size)) - size * np.log1p(mean / size)

    def sample(self, rng: "np.random.Generator", shape: tuple[int, ...]) -> np.ndarray:
        mean, size = self.arguments
        return _poisson_draws(rng, rng.standard_gamma(size, shape) * mean / size, shape)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        mean, size = self.arguments
        return mean, mean + mean * mean / size

    def cdf(self, x: np.ndarray) -> np.ndarray:
        mean, size = self.arguments
        return _count_cdf(x, np.inf, lambda count: beta_cdf(size, count + 1, size / (mean + size)))


class Binomial(Distribution):
    name, demand = "binomial", "a whole number of trials and a probability"

    def valid(self) -> np.ndarray:
        n, p = self.arguments
        return (n >= 0) & (n == np.floor(n)) & (p >= 0) & (p <= 1)

    def log_density(self, *values: np.ndarray) -> np.ndarray:
        (n, p), x = self.arguments, values[0]
        failures = np.maximum(n - x, 0)
        ways = log_factorial(n) - log_factorial(x) - log_factorial(failures)
        return np.where(x > n, -np.inf, ways + times_log(x, p) + times_log(failures, 1 - p))

    def sample(self, rng: "np.random.Generator", shape: tuple[int, ...]) -> np.ndarray:
        n, p = self.arguments
        return rng.binomial(n.astype(np.int64), p, shape).astype(float)

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        n, p = self.arguments
        return n * p, n * p * (1 - p)

    def cdf(self, x: np.ndarray) -> np.ndarray:
        n, p = self.arguments
        return _count_cdf(x, n, lambda count: beta_cdf(np.maximum(n - count, 1), count + 1, 1 - p))


class Exactly(Distribution):
    """A count that is certain, as in the zero of a zero-inflated model."""

    name, demand = "point", "a whole number that is not negative"

    def valid(self) -> np.ndarray:
        return self.arguments[0] == np.abs(np.floor(self.arguments[0]))

    def log_density(self, *values: np.ndarray) -> np.ndarray:
        return np.where(values[0] == self.arguments[0], 0.0, -np.inf)

    def sample(self, rng: "np.random.Generator", shape: tuple[int, ...]) -> np.ndarray:
        return np.zeros(shape) + self.arguments[0]

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        return self.arguments[0], np.zeros(())

    def cdf(self, x: np.ndarray) -> np.ndarray:
        return 1.0 * (x >= self.arguments[0])


def binomial(size: int, n: Any, p: Any, start: int = 0) -> np.ndarray:
    """A row of binomial probabilities over the range of `size` numbers from `start`."""
    family = Binomial(n, p).map(lambda argument: argument[..., None])
    counts = np.arange(start, start + size, dtype=float)
    return np.where(family.valid(), np.exp(family.log_density(np.abs(counts))) * (counts >= 0), np.nan)


def _poisson_draws(rng: "np.random.Generator", rate: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    # numpy refuses rates near 2^63, where a draw and its rate agree to nine digits.
    return np.where(rate < 1e18, rng.poisson(np.minimum(rate, 1e18), shape), rate)


def _count_cdf(x: np.ndarray, most: Any, inside: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    count = np.floor(np.where((x < 0) | (x >= most), 0.0, x))
    return np.where(x < 0, 0.0, np.where(x >= most, 1.0, inside(count)))
