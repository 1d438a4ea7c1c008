"""The special functions that the families need, since generated code has no scipy."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

HALF_LOG_TAU = 0.5 * math.log(math.tau)
_STIRLING = (1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
_STIRLING_FROM = 10


def _stirling_remainder(x: Any) -> Any:
    return np.polyval(_STIRLING, 1 / (x * x)) / x


def log_gamma(x: Any) -> np.ndarray:
    """For x > 0."""
    small = np.minimum(x, _STIRLING_FROM)
    rising = math.prod(small + step for step in range(_STIRLING_FROM))
    shifted = x < _STIRLING_FROM
    large = x + _STIRLING_FROM * shifted
    value = (large - 0.5) * np.log(large) - large + HALF_LOG_TAU + _stirling_remainder(large)
    return value - np.log(rising) * shifted


def log_rising(base: Any, steps: Any) -> np.ndarray:
    """log Gamma(base + steps) - log Gamma(base), without the cancellation of a large base."""
    top = base + steps
    stable = (base - 0.5) * np.log1p(steps / base) + steps * (np.log(top) - 1)
    stable = stable + _stirling_remainder(top) - _stirling_remainder(base)
    return np.where(base < _STIRLING_FROM, log_gamma(top) - log_gamma(base), stable)


@cache
def _log_factorials() -> np.ndarray:
    return np.array([math.lgamma(count + 1) for count in range(2048)])


def log_factorial(count: Any) -> np.ndarray:
    table, count = _log_factorials(), np.asarray(count)
    if count.size and count.min() >= 0 and count.max() < len(table):
        return table.take(count.astype(np.intp))
    return log_gamma(count + 1.0)


def times_log(x: Any, y: Any) -> np.ndarray:
    """x log y, which is 0 where x is."""
    return np.where(x == 0, 0.0, x * np.log(y))


def normal_cdf(z: Any) -> np.ndarray:
    return 0.5 * np.asarray(np.frompyfunc(math.erfc, 1, 1)(-z / math.sqrt(2)), float)


def _continued_fraction(numerator: Callable[[int], Any], denominator: Callable[[int], Any]) -> np.ndarray:
    """1 / (b0 + a1 / (b1 + a2 / ...)), by Lentz's method."""
    value = upper = denominator(0) + 1e-300
    lower = 0.0
    for n in range(1, 100_000):
        a, b = numerator(n), denominator(n)
        lower, upper = 1 / (b + a * lower + 1e-300), b + a / upper + 1e-300
        value = value * upper * lower
        if not np.any(np.abs(upper * lower - 1) > 2e-15):
            break
    return 1 / value


def gamma_cdf(shape: Any, x: Any) -> np.ndarray:
    """The regularised lower incomplete gamma function."""
    x = np.clip(x, 0, 1e100)
    below = x < shape + 1
    low, high = np.where(below, x, 0.0), np.where(below, np.nan, x)
    term = series = np.ones_like(low) / shape
    n = 0
    while np.any(term > 1e-17 * series):
        n += 1
        term = term * low / (shape + n)
        series = series + term
    tail = _continued_fraction(lambda n: n * (shape - n), lambda n: high + 2 * n + 1 - shape)
    scale = np.exp(shape * np.log(x) - x - log_gamma(shape))
    return np.where(below, scale * series, 1 - scale * tail)


def beta_cdf(a: Any, b: Any, x: Any) -> np.ndarray:
    """The regularised incomplete beta function."""
    mirrored = x > (a + 1) / (a + b + 2)
    a, b, x = np.where(mirrored, b, a), np.where(mirrored, a, b), np.where(mirrored, 1 - x, x)

    def numerator(n: int) -> Any:
        m = n // 2
        factor = -(a + m) * (a + b + m) if n % 2 else m * (b - m)
        return factor * x / ((a + n - 1) * (a + n))

    scale = np.exp(a * np.log(x) + b * np.log1p(-x) + log_rising(a, b) - log_gamma(b)) / a
    value = scale * _continued_fraction(numerator, lambda n: 1.0)
    return np.where(mirrored, 1 - value, value)
