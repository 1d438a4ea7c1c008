"""What a fitted model says about its data, as summaries over many rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..data.encoding import encode
from ..errors import Error
from ..inference.engine import engine_of
from ..inference.particles import Sampling
from ..inference.posteriors import rule_params
from ..inference.prediction import predictable, predictions
from ..inference.settings import variable_named
from ..network.bound import Bound
from .tables import MOST_COLUMNS, MOST_ROWS, Scale, Table

# No summary is of fewer rows than this, so that none gives away a row.
FEWEST_ROWS = 10
# Summaries of larger data are of evenly spaced subjects with about this many rows.
SUMMARISED_ROWS = 200_000
SAMPLING = Sampling(128, 0)


@dataclass(frozen=True, eq=False)
class Calibration:
    """What happened against what was `stated`: a label's chance, or the level of a central interval."""

    variable: str
    finite: bool
    stated: np.ndarray
    happened: np.ndarray
    rows: int


class Reading:
    """A model beside its data. Each posterior is computed once, when it is first needed."""

    def __init__(self, bound: Bound, data: Any) -> None:
        self.network, self.params = bound.network, rule_params(bound)
        self.data = encode(self.network, data).thin(SUMMARISED_ROWS).whole()
        self._posteriors: dict[tuple[str, str], np.ndarray] = {}

    @cached_property
    def predicted(self) -> list[str]:
        """The variables whose predictions can be held against recorded values."""
        names = [name for name in self.network.variables if name not in self.network.given]
        shown = [name for name in names if self.network.variables[name].role != "hidden"]
        return [name for name in shown if self._recorded(name).sum() >= 2 * FEWEST_ROWS]

    def _recorded(self, name: str) -> np.ndarray:
        column, domain = self.data.columns.get(name), self.network.variables[name].domain
        if column is None:
            return np.zeros(self.data.rows, bool)
        return (column >= 0) & (column < len(domain)) if domain else ~np.isnan(column)

    def _posterior(self, question: str, hidden: str) -> np.ndarray:
        if (question, hidden) not in self._posteriors:
            ask = getattr(engine_of(self.network), question)
            self._posteriors[question, hidden] = ask(self.data, self.params, [hidden])[hidden]
        return self._posteriors[question, hidden]

    def named(self, name: str | None, role: str) -> str:
        """`name`, checked to have this role; by default the first variable that has it."""
        names = self.network.named(role)
        if not names or (name is not None and variable_named(self.network, name).role != role):
            raise Error(
                f"this plot needs a variable that is declared `{role}`; there are: {', '.join(names) or 'none'}"
            )
        return names[0] if name is None else name

    def calibration(self, name: str) -> Calibration:
        predictable(self.network, name)
        rows = self._recorded(name)
        if rows.sum() < 2 * FEWEST_ROWS:
            raise Error(f"{name} is recorded in {rows.sum()} rows, and calibration needs {2 * FEWEST_ROWS}")
        answers = predictions(self.network, self.params, self.data, [name], SAMPLING, cdf=True)
        values = answers.values[name][:, rows]
        if not self.network.is_finite(name):
            return Calibration(name, False, *_coverage(values[2], values[-1]), int(rows.sum()))
        hits = np.arange(len(values))[:, None] == self.data.columns[name][rows]
        # The chances of two labels mirror each other.
        first = int(len(values) == 2)
        return Calibration(
            name, True, *_reliability(values[first:].ravel(), hits[first:].ravel()), int(rows.sum())
        )

    def states_before(self, action: str, hidden: str) -> Table:
        """The mean belief about `hidden` in the rows where each value of `action` was chosen."""
        beliefs, labels = self._posterior("filter", hidden), self.network.domain(action).labels[:MOST_COLUMNS]
        column = self.data.columns.get(action, np.full(self.data.rows, -1))
        chosen = np.arange(len(labels))[:, None] == column
        values = _weighted_means(chosen, beliefs).T[:MOST_ROWS]
        states = [(label,) for label in self.network.domain(hidden).labels[:MOST_ROWS]]
        scales: tuple[Scale, ...] = tuple("probability" for _ in labels)
        return Table(hidden, (hidden,), states, labels, (action,) * len(labels), values, scales)

    def emissions(self, hidden: str) -> Table:
        """What is recorded in each state: the mean of each row's values, weighed by that state's probability."""
        network = self.network
        weights = self._posterior("smooth", hidden)[:MOST_ROWS]
        children = {
            c for r in network.later if any(p.variable == hidden for p in r.parents) for c in r.children
        }
        blocks = [weights.mean(axis=1, keepdims=True)]
        heads: list[tuple[str, str, Scale]] = [("share", "of rows", "probability")]
        for name in [name for name in self.predicted if name in children] or self.predicted:
            rows, domain = self._recorded(name), network.variables[name].domain
            column = self.data.columns[name][rows]
            if len(heads) + len(domain or "ms") > MOST_COLUMNS:
                continue
            if domain:
                shown = range(domain.kind == "bool", len(domain))
                blocks.append(_weighted_means(weights[:, rows], np.array(shown)[:, None] == column))
                heads += [(name, domain.labels[at], "probability") for at in shown]
            else:
                centred = column - column.mean()
                mean, square = _weighted_means(weights[:, rows], np.stack([centred, centred**2])).T
                blocks.append(np.c_[column.mean() + mean, np.sqrt(np.maximum(square - mean**2, 0))])
                heads += [(name, "mean", "range"), (name, "sd", "range")]
        groups, columns, scales = zip(*heads)
        states = [(label,) for label in network.domain(hidden).labels[:MOST_ROWS]]
        return Table("what is recorded", (hidden,), states, columns, groups, np.hstack(blocks), scales)


def _weighted_means(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row of weights, the mean of each row of values; NaN where too few rows stand behind it."""
    totals = weights.sum(axis=1, keepdims=True)
    return weights.astype(float) @ values.T / np.where(totals >= FEWEST_ROWS, totals, np.nan)


def _reliability(chances: np.ndarray, hits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In each tenth of the scale that holds enough predictions: their mean, and the share that came true."""
    tenths = np.arange(10)[:, None] == np.minimum(chances * 10, 9).astype(int)
    means = _weighted_means(tenths, np.stack([chances, hits]))
    stated, happened = means[~np.isnan(means[:, 0])].T
    return stated, happened


def _coverage(below: np.ndarray, upto: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A count's own probability is spread over the stretch of quantiles that it covers."""
    levels = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])

    def share_under(quantile: float) -> float:
        return float(np.clip((quantile - below) / np.maximum(upto - below, 1e-12), 0, 1).mean())

    return levels, np.array([share_under((1 + level) / 2) - share_under((1 - level) / 2) for level in levels])
