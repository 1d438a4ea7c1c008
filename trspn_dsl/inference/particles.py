"""Monte Carlo after a stretch of records: particles from the exact filter, and what they estimate.

Arrays have the axes (rows, particles). Every row uses the same stratified uniform numbers, so its estimate
depends on its own past and the seed, and on no other row.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from zlib import crc32

import numpy as np

from ..data.dataset import Dataset
from ..network.expressions import Parent
from ..network.ir import Network
from ..runtime.history import running_means, summary_before
from ..runtime.rules import Params, Rule
from .engine import engine_of
from .noise import Quantiles, pick, thresholds
from .stepping import Arrays, Stepper, weight_of

# Particles form this many independent Latin hypercubes, and their spread gives the standard error.
REPLICATES = 16
_BLOCK_ENTRIES = 1 << 18
_PIECE_ENTRIES = 1 << 23


@dataclass(frozen=True)
class Sampling:
    """The particles of each row, in whole replicates."""

    samples: int
    seed: int
    _uniforms: dict[tuple, np.ndarray] = field(default_factory=dict, repr=False)

    @property
    def particles(self) -> int:
        return -(-self.samples // REPLICATES) * REPLICATES

    def noise(self, step: int) -> Quantiles:
        def source(key: str, i: int) -> np.ndarray:
            if (step, key, i) not in self._uniforms:
                if len(self._uniforms) * self.particles > _PIECE_ENTRIES:
                    self._uniforms.clear()
                rng = np.random.default_rng([self.seed, step, crc32(key.encode()), i])
                size = self.particles // REPLICATES
                strata = rng.permuted(np.tile(np.arange(size), (REPLICATES, 1)), axis=1)
                uniforms = np.minimum((strata + rng.random(strata.shape)) / size, 1 - 2.0**-53)
                self._uniforms[step, key, i] = uniforms.reshape(1, -1)
            return self._uniforms[step, key, i]

        return Quantiles(source)

    def blocks(self, rows: np.ndarray, rules: Sequence[Rule]) -> Iterator[np.ndarray]:
        """`rows`, a few at a time."""
        width = max(4, *(rule.size for rule in rules))
        size = max(1, _BLOCK_ENTRIES // (self.particles * width))
        return (rows[start : start + size] for start in range(0, len(rows), size))


def pieces(network: Network, data: Dataset, extra: int = 0) -> Iterator[Dataset]:
    """Runs of subjects, each with `extra` more slices, whose filtered states are small enough to hold."""
    states = network.joint_states(set(network.interface) - set(network.given))
    piece = (np.cumsum(data.lengths + extra) * (max(states, 8) / _PIECE_ENTRIES)).astype(np.int64)
    borders = np.flatnonzero(np.diff(piece)) + 1
    return map(data.take, np.split(np.arange(len(data)), borders)) if len(borders) else iter([data])


def column_of(network: Network, data: Dataset, name: str, rows: np.ndarray) -> np.ndarray:
    """Some rows of a column as floats, with NaN for a blank."""
    if name not in data.columns:
        return np.full(len(rows), np.nan)
    values = data.columns[name][rows]
    return np.where(values < 0, np.nan, values) if network.is_finite(name) else values


class Filtered:
    """The state of a process after each row of some records."""

    def __init__(self, network: Network, params: Params, data: Dataset, stepper: Stepper) -> None:
        self.network, self.data, self.stepper = network, data, stepper
        self.names, joint = engine_of(network).messages(data, params)
        self.sizes, self.joint = joint.shape[:-1], joint.reshape(-1, data.rows)
        self.summaries = {
            name: _summary(data, parent) for name, parent in stepper.carried.items() if parent.lag != "prev"
        }

    def before(self, rows: np.ndarray, noise: Quantiles) -> Arrays:
        """Particles of the past of these rows, none of which is its subject's first."""
        sums = thresholds(np.ascontiguousarray(self.joint[:, rows - 1].T))
        drawn = pick(sums, np.arange(len(rows))[:, None], noise.uniform("the past"))
        state = dict(zip(self.names, np.unravel_index(drawn, self.sizes))) if self.names else {}
        past = {}
        for name, parent in self.stepper.carried.items():
            if parent.lag != "prev":
                past[name] = self.summaries[name][0][rows, None]
                past[weight_of(parent)] = self.summaries[name][1][rows, None]
            elif parent.variable in state:
                past[name] = state[parent.variable]
            else:
                recorded = column_of(self.network, self.data, parent.variable, rows - 1)[:, None]
                past[name] = self.stepper.given({parent.variable: recorded})[parent.variable]
        return past


def _summary(data: Dataset, parent: Parent) -> tuple[np.ndarray, np.ndarray]:
    """`last` or `recent` as each row reads it, and the total weight behind that in the row before."""
    values = data.columns.get(parent.variable, np.full(data.rows, np.nan))
    means = summary_before(values, data.lengths, parent.half_life)
    rows, _, totals = running_means(values, data.lengths, parent.half_life)
    weights = np.zeros(data.rows)
    if parent.half_life:
        readers = np.flatnonzero(~np.isnan(means))
        latest = np.searchsorted(rows, readers) - 1
        weights[readers] = totals[latest] * np.exp2((rows[latest] + 1 - readers) / parent.half_life)
    return means, weights


def estimate(
    rule: Rule, name: str, distribution: Any, shape: tuple[int, int], recorded: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """A variable's answer from its distribution at each particle, and the standard errors: (entries, rows).

    The entries are its labels' probabilities, or its mean and sd; then, if a value is `recorded`, the
    probabilities of less and of no more than that.
    """

    def replicated(values: np.ndarray, *tail: int) -> np.ndarray:
        return np.broadcast_to(values, shape + tail).reshape(shape[0], REPLICATES, -1, *tail).mean(axis=2)

    if rule.size:
        parts = np.moveaxis(replicated(distribution, rule.size), -1, 0)
        return parts.mean(axis=-1), parts.std(axis=-1, ddof=1) / np.sqrt(REPLICATES)
    density = distribution.member(rule.children.index(name))
    means, variances = density.moments()
    mean = replicated(means)
    entries = [mean, replicated(variances + np.square(means - mean.mean(axis=-1, keepdims=True)))]
    if recorded is not None:
        upto = replicated(density.cdf(recorded[:, None]))
        is_count = rule.variables[name].kind == "count"
        entries += [replicated(density.cdf(recorded[:, None] - 1)) if is_count else upto, upto]
    values, errors = np.mean(entries, axis=-1), np.std(entries, axis=-1, ddof=1) / np.sqrt(REPLICATES)
    values[1] = np.sqrt(values[1])
    errors[1] = np.divide(errors[1], 2 * values[1], out=np.zeros(shape[0]), where=values[1] > 0)
    return values, errors
