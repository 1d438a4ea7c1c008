"""Each family's log-density as a textbook gives it, one number at a time, for the interpreter."""

import math
from collections.abc import Callable, Sequence

from ..syntax.vocabulary import DISTRIBUTIONS

Values = Sequence[float]


def log_sum(terms: Sequence[float]) -> float:
    top = max(terms)
    return top + math.log(math.fsum(math.exp(term - top) for term in terms)) if math.isfinite(top) else top


def _times_log(factor: float, x: float) -> float:
    """factor * log(x), where 0 * log(0) is 0."""
    if factor == 0:
        return 0.0
    return factor * (math.log(x) if x else -math.inf)


def _is_count(x: float) -> bool:
    return x >= 0 and x % 1 == 0


def _normal(values: Values, mean: float, sd: float) -> float:
    z = (values[0] - mean) / sd
    return -0.5 * z * z - math.log(sd) - 0.5 * math.log(math.tau)


def _lognormal(values: Values, mu: float, sigma: float) -> float:
    x = values[0]
    return _normal([math.log(x)], mu, sigma) - math.log(x) if x > 0 else -math.inf


def _gamma(values: Values, shape: float, rate: float) -> float:
    x = values[0]
    if x <= 0:
        return -math.inf
    return shape * math.log(rate) + (shape - 1) * math.log(x) - rate * x - math.lgamma(shape)


def _poisson(values: Values, rate: float) -> float:
    k = values[0]
    return _times_log(k, rate) - rate - math.lgamma(k + 1) if _is_count(k) else -math.inf


def _negbinomial(values: Values, mean: float, size: float) -> float:
    k = values[0]
    if not _is_count(k):
        return -math.inf
    ways = math.lgamma(k + size) - math.lgamma(size) - math.lgamma(k + 1)
    return ways - size * math.log1p(mean / size) + _times_log(k, mean / (mean + size))


def _binomial(values: Values, n: float, p: float) -> float:
    k = values[0]
    if not _is_count(k) or k > n:
        return -math.inf
    ways = math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
    return ways + _times_log(k, p) + _times_log(n - k, 1 - p)


def _square(arguments: Values) -> list[Values]:
    """The covariance among mvnormal's arguments, which start with the means."""
    d = math.isqrt(len(arguments))
    return [arguments[d + i * d : d + (i + 1) * d] for i in range(d)]


def cholesky(matrix: Sequence[Values]) -> list[list[float]] | None:
    """The lower triangular factor, or None if the matrix is not symmetric and positive definite."""
    lower: list[list[float]] = []
    for i, row in enumerate(matrix):
        lower.append([])
        for j in range(i + 1):
            left = row[j] - sum(a * b for a, b in zip(lower[i][:j], lower[j]))
            skewed = abs(row[j] - matrix[j][i]) > 1e-6 * math.sqrt(abs(row[i] * matrix[j][j]))
            if skewed or (i == j and not left > 1e-14 * abs(row[i])):
                return None
            lower[i].append(math.sqrt(left) if i == j else left / lower[j][j])
    return lower


def _mvnormal(values: Values, *arguments: float) -> float:
    seen = [i for i, value in enumerate(values) if not math.isnan(value)]
    covariance = _square(arguments)
    lower = cholesky([[covariance[i][j] for j in seen] for i in seen])
    assert lower is not None
    total = 0.0
    whitened: list[float] = []
    for i, row in zip(seen, lower):
        mean = arguments[i] + sum(a * z for a, z in zip(row, whitened))
        total += _normal([values[i]], mean, row[-1])
        whitened.append((values[i] - mean) / row[-1])
    return total


LOG_DENSITIES: dict[str, Callable[..., float]] = {
    "normal": _normal,
    "lognormal": _lognormal,
    "gamma": _gamma,
    "poisson": _poisson,
    "negbinomial": _negbinomial,
    "binomial": _binomial,
    "mvnormal": _mvnormal,
}
# What an argument must be besides finite, by its name or by its family and name.
DEMANDS: dict[str, tuple[str, Callable[[float], bool]]] = {
    **dict.fromkeys(("sd", "sigma", "shape", "rate", "size"), ("positive", lambda x: x > 0)),
    **dict.fromkeys(("poisson rate", "negbinomial mean"), ("0 or more", lambda x: x >= 0)),
    "n": ("0, 1, 2, ...", _is_count),
    "p": ("in [0, 1]", lambda x: 0 <= x <= 1),
}


def unfit(family: str, argument: str, value: float) -> str:
    """What is wrong with one argument; empty if it is valid."""
    demand, met = DEMANDS.get(f"{family} {argument}") or DEMANDS.get(argument, ("finite", math.isfinite))
    if math.isfinite(value) and met(value):
        return ""
    return f"the {argument} of {family} must be {demand if math.isfinite(value) else 'finite'}, but is {value:.9g}"


def complaint_about(family: str, arguments: Values) -> str:
    """What is wrong with a family's arguments; empty if they are valid."""
    if family != "mvnormal":
        return next(
            filter(None, (unfit(family, *pair) for pair in zip(DISTRIBUTIONS[family], arguments))), ""
        )
    if not all(map(math.isfinite, arguments)):
        return "the arguments of mvnormal must be finite"
    return "" if cholesky(_square(arguments)) else "the covariance is not symmetric and positive definite"
