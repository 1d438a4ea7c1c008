"""The randomness behind a batch of particles: fresh draws, or quantiles at uniform numbers that are kept."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ..runtime.composites import Density


class Noise(Protocol):
    """`key` names the rule that asks."""

    def uniform(self, key: str) -> np.ndarray: ...

    def draw(self, key: str, density: Density) -> np.ndarray: ...


@dataclass(frozen=True)
class Fresh:
    """Independent draws for particles of the given shape."""

    rng: np.random.Generator
    shape: tuple[int, ...]

    def uniform(self, key: str) -> np.ndarray:
        return self.rng.random(self.shape)

    def draw(self, key: str, density: Density) -> np.ndarray:
        return Density(self.shape, density.cases).sample(self.rng)


@dataclass(frozen=True)
class Quantiles:
    """Each draw is a function of its own distribution and of `source(key, i)`, its i-th uniform number.

    A generator's stream shifts when one particle's rejection sampler takes another turn. Here no particle
    can disturb another, and a repeated step gives the same values.
    """

    source: Callable[[str, int], np.ndarray]

    def uniform(self, key: str) -> np.ndarray:
        return self.source(key, 0)

    def draw(self, key: str, density: Density) -> np.ndarray:
        shape = np.broadcast_shapes(density.shape, self.source(key, 0).shape)
        result = None
        for mask, case in density.cases:
            if not np.any(mask):
                continue
            if not np.all(mask):
                case = case.map(_valid_everywhere(mask, density.shape))
            inverter: Any = _Inverter(self.source, key, shape)
            draws = case.sample(inverter, shape)
            where = np.reshape(mask, np.shape(mask) + (1,) * (draws.ndim - len(shape)))
            result = draws if result is None else np.where(where, draws, result)
        assert result is not None
        return result


def _valid_everywhere(mask: np.ndarray, shape: tuple[int, ...]) -> Callable[[np.ndarray], np.ndarray]:
    """Where a case does not hold, its arguments may be undefined: use those of a point where it does."""
    point = np.unravel_index(np.broadcast_to(mask, shape).argmax(), shape)
    return lambda argument: np.where(mask, argument, np.broadcast_to(argument, shape)[point])


class _Inverter:
    """The methods of a numpy Generator that the families call, as quantile functions."""

    def __init__(self, source: Callable[[str, int], np.ndarray], key: str, shape: tuple[int, ...]) -> None:
        from scipy import special

        self.special, self.source, self.key, self.shape, self.used = special, source, key, shape, 0

    def _next(self) -> np.ndarray:
        self.used += 1
        return np.maximum(self.source(self.key, self.used - 1), 2.0**-54)

    def random(self, shape: tuple[int, ...]) -> np.ndarray:
        return np.broadcast_to(self._next(), shape)

    def standard_normal(self, shape: tuple[int, ...]) -> np.ndarray:
        if shape != self.shape:
            return np.stack([self.standard_normal(self.shape) for _ in range(shape[-1])], axis=-1)
        return np.broadcast_to(self.special.ndtri(self._next()), shape)

    def standard_gamma(self, alpha: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        return np.broadcast_to(self.special.gammaincinv(alpha, self._next()), shape)

    def poisson(self, rate: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        return self._count(shape, self.special.pdtr, (rate,), rate, rate, 1.0, np.inf)

    def binomial(self, n: np.ndarray, p: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        def cdf(k: np.ndarray, n: np.ndarray, p: np.ndarray) -> np.ndarray:
            return np.where(k >= n, 1.0, self.special.betainc(np.maximum(n - k, 1), k + 1, 1 - p))

        return self._count(shape, cdf, (n, p), n * p, n * p * (1 - p), 1 - 2 * p, n)

    def _count(
        self,
        shape: tuple[int, ...],
        cdf: Any,
        arguments: tuple,
        mean: Any,
        variance: Any,
        lean: Any,
        most: Any,
    ) -> np.ndarray:
        """Start from the Cornish-Fisher quantile, and walk to the least count whose cdf reaches u."""
        u = self._next()
        z = self.special.ndtri(u)
        guess = np.clip(np.rint(mean + np.sqrt(variance) * z + lean * (z * z - 1) / 6), 0, most)
        count, u, *flat = (np.broadcast_to(a, shape).flatten() for a in (guess, u, *arguments))
        for move in (1, -1):
            moving = np.flatnonzero((count < 2.0**52) & (count >= -move))
            while len(moving):
                edge = count[moving] + min(move, 0)
                reached = cdf(edge, *(a[moving] for a in flat))
                moving = moving[reached < u[moving] if move > 0 else (reached >= u[moving]) & (edge >= 0)]
                count[moving] += move
        return count.reshape(shape)


def thresholds(rows: np.ndarray) -> np.ndarray:
    """Rows of probabilities as running sums that end at exactly 1, so that no draw passes the last label."""
    sums = rows.cumsum(axis=-1)
    sums /= sums[..., -1:]
    return sums


def pick(sums: np.ndarray, cells: Any, u: np.ndarray) -> np.ndarray:
    """The label on which each u falls, in its cell's row of `thresholds`: a binary search with no branch."""
    size = sums.shape[-1]
    flat, start = sums.reshape(-1), cells * size
    found = start
    while size > 1:
        half = size // 2
        passed = flat[half - 1 :].take(found) <= u
        found = found + (passed if half == 1 else passed * half)
        size -= half
    return found - start if sums.shape[-1] > 1 else np.zeros(np.broadcast(cells, u).shape, np.intp)
