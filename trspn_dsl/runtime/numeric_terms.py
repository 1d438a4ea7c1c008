"""The terms of real and count variables."""

from functools import cached_property, reduce
from typing import Any

import numpy as np

from .composites import Density
from .lanes import Tile
from .records import Records
from .special import HALF_LOG_TAU, log_factorial
from .statistics import Moments
from .terms import Reducer, Term, one_hot, totals_by

# A normal's square is expanded only while its mean is within this many sds of the centre, which keeps 11 digits.
_FARTHEST_MEAN = 150
# Past this many combinations of given parents, gathering the arguments is cheaper than a matrix product.
_MOST_CASES = 12


class Measured(Term):
    """A leaf with a density. A normal or Poisson one with fixed arguments is linear in three features of its
    data, so the logarithms of many such leaves, and their moments, are each one matrix product."""

    @cached_property
    def _fixed(self) -> tuple[str, list[np.ndarray]]:
        """The one family and its arguments as (cells, cases); no name if they vary by row."""
        if self.rule.timed or self.rule.reads_data:
            return "", []
        density = self.everywhere()
        family = density.cases[0][1]
        if len(density.cases) > 1 or family.name not in ("normal", "lognormal", "gamma", "poisson"):
            return "", []
        arguments = (self.from_header(a + np.zeros(density.shape)) for a in family.arguments)
        return family.name, [argument.reshape(self.cells, self.cases) for argument in arguments]

    @cached_property
    def linear(self) -> tuple[np.ndarray, float, float] | None:
        """The weights of the features, the centre of x, and the bound that is taken off the log-density."""
        family, arguments = self._fixed
        if self.cases > _MOST_CASES:
            return None
        if family == "poisson" and (rate := arguments[0]).min() > 0:
            return np.concatenate([-rate, np.log(rate), -np.ones_like(rate)], axis=1), 0.0, 0.0
        if family != "normal":
            return None
        mean, sd = arguments
        precision = 1 / (sd * sd)
        # A round centre stays put from one EM pass to the next, and so do the features.
        unit = np.exp2(np.ceil(np.log2(2 / (1 / sd).mean())))
        centre = float(np.round((mean / sd).sum() / (1 / sd).sum() / unit) * unit)
        offset, heights = mean - centre, -np.log(sd) - HALF_LOG_TAU
        distance, peak = offset * offset * precision, float(heights.max())
        if not distance.max() <= _FARTHEST_MEAN**2 or not 1e-100 < precision.min() <= precision.max() < 1e100:
            return None
        weights = [heights - peak - distance / 2, offset * precision, -precision / 2]
        return np.concatenate(weights, axis=1), centre, peak

    @property
    def feature_form(self) -> tuple:
        """All that the features depend on, besides the child's column."""
        return self._fixed[0], self.linear and self.linear[1], self.given, self.given_sizes

    def write_features(self, tile: Tile, out: np.ndarray) -> None:
        """1, x and x^2 (or log x!) for each case; all are 0 for a blank."""
        assert self.linear is not None
        x = tile.column(self.children[0], False)
        ones, first, second = np.empty((3, tile.size)) if self.given else out
        np.subtract(x, self.linear[1], out=first)
        if tile.lanes.records.blanks[self.rule.children[0]]:
            ones[:] = x == x
            # fmax turns NaN into a number without a branch.
            np.multiply(np.fmax(first, -1e300, out=first), ones, out=first)
        else:
            ones.fill(1.0)
        if self._fixed[0] == "normal":
            np.square(first, out=second)
        else:
            second[:] = log_factorial(first)
        if self.given:
            cases = one_hot(self.case(tile), self.cases)
            for feature, rows in zip((ones, first, second), out.reshape(3, self.cases, -1)):
                np.multiply(cases, feature, out=rows)

    def _is_recorded(self, tile: Tile) -> np.ndarray:
        return reduce(np.logical_or, (x == x for x in self.recorded(tile)))

    def logs(self, tile: Tile) -> np.ndarray:
        density = self.evaluate(tile, self._is_recorded(tile))
        return self.flat(density.log_density(*self.recorded(tile)), tile)

    def collect(self, tile: Tile, flow: np.ndarray, reduce: Reducer) -> Any:
        (family, arguments), kept = self._fixed, self._is_recorded(tile)
        if not family:
            return reduce(self.rule.key, self.rows(tile, flow, kept))
        x, case = self.recorded(tile)[0][kept], self.case(tile)[kept]
        weights = flow.compress(kept, axis=1)
        if family in ("normal", "lognormal"):
            residual = (x if family == "normal" else np.log(x)) - arguments[0].take(case, axis=1)
            terms = [weights, weights * residual, weights * residual * residual]
        else:
            terms = [weights, weights * x, *([weights * np.log(x)] if family == "gamma" else [])]
        return np.stack([totals_by(case, self.cases, term) for term in terms], axis=-1)

    def centred(self, sums: np.ndarray) -> np.ndarray:
        """What `collect` would give, from the flow-weighted sums of the features."""
        assert self.linear is not None
        weight, first, second = sums.reshape(self.cells, 3, self.cases).transpose(1, 0, 2)
        if self._fixed[0] == "poisson":
            return np.stack([weight, first], axis=-1)
        offset = self._fixed[1][0] - self.linear[1]
        residual = first - offset * weight
        return np.stack([weight, residual, np.maximum(second - offset * (first + residual), 0)], axis=-1)

    def finish(self, total: Any, records: Records) -> Any:
        return Moments(self._fixed[0], self.to_header(total)) if self._fixed[0] else total

    def posterior(self, tile: Tile, flow: np.ndarray, name: str, cdf: bool) -> np.ndarray:
        """The mean and sd; with `cdf`, also P(X < x) and P(X <= x) at the value that the data holds."""
        position, recorded = self.rule.children.index(name), tuple(self.recorded(tile))
        blank = np.isnan(recorded[position])
        density: Density = self.evaluate(tile, blank).member(position, recorded)

        def expected(values: np.ndarray) -> np.ndarray:
            return np.einsum("cr,cr->r", flow, self.flat(values, tile))

        means, variances = density.moments()
        mean = expected(means)
        sd = np.sqrt(expected(variances + np.square(means - mean)))
        rows = [np.where(blank, mean, recorded[position]), np.where(blank, sd, 0.0)]
        if cdf:
            x = tile.column(self.children[position], False)
            up_to = expected(density.cdf(x))
            counted = self.rule.variables[name].kind == "count"
            rows += [expected(density.cdf(x - 1)) if counted else up_to, up_to]
        return np.array(rows)
