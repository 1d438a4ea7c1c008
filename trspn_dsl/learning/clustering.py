"""Guesses at the hidden states of each row, from which an M-step makes starting values."""

from collections.abc import Iterator, Mapping

import numpy as np

from ..data.dataset import Dataset
from ..network.ir import Network
from ..runtime.history import summary_before
from ..runtime.rules import Rule
from ..runtime.statistics import Rows

# Each guess smooths the readings over this many slices, in turn: states that last show in averages.
WINDOWS = (1, 5, 1, 25, 3)


def k_means(points: np.ndarray, weights: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """The cluster of each point (a row), from greedy k-means++ seeds."""
    norms = np.vecdot(points, points)

    def distances(centres: np.ndarray) -> np.ndarray:
        return np.maximum(np.vecdot(centres, centres)[:, None] - 2 * centres @ points.T + norms, 0)

    centres, nearest = np.empty((k, points.shape[1])), np.full(len(points), 1e100)
    for i in range(k):
        odds = np.cumsum(weights * nearest + 1e-300)
        picks = np.searchsorted(odds, rng.random(3 if i else 1) * odds[-1])
        options = np.minimum(distances(points[picks]), nearest)
        best = int(np.argmin(options @ weights))
        centres[i], nearest = points[picks[best]], options[best]
    for _ in range(6):
        members = (distances(centres).argmin(axis=0) == np.arange(k)[:, None]) * weights
        sizes = members.sum(axis=1, keepdims=True)
        np.divide(members @ points, sizes, out=centres, where=sizes > 0)
    return distances(centres).argmin(axis=0)


class Guesser:
    """Gives each finite variable a distribution in each row: an array with the axes (labels, rows)."""

    def __init__(self, network: Network, data: Dataset) -> None:
        self.network, self.data = network, data
        self.t = np.arange(data.rows) - np.repeat(data.starts, data.lengths)
        finite = [name for name in network.variables if network.is_finite(name)]
        self.recorded = {name: self._recorded(name) for name in finite}
        self.latent = [
            name for name in network.named("hidden") if (self.recorded[name].max(axis=0) < 1).any()
        ]
        self.features = {name: list(self._features(name)) for name in self.latent}
        self.series: dict[str, np.ndarray] = {}

    def _recorded(self, name: str) -> np.ndarray:
        """A blank is spread over the labels as the recorded cells are."""
        size = len(self.network.domain(name))
        column = self.data.columns.get(name, np.full(self.data.rows, -1))
        known = (column >= 0) & (column < size)
        usual = np.bincount(column[known], minlength=size) + 1.0
        return np.where(known, column == np.arange(size)[:, None], (usual / usual.sum())[:, None])

    def _features(self, hidden: str) -> Iterator[np.ndarray]:
        """Standardised readings, with the axes (features, rows), of each variable that `hidden` bears on."""
        reached, pending = {hidden}, [hidden]
        while pending:
            parent = pending.pop(0)
            for rule in self.network.rules.values():
                if any(arc.variable == parent for arc in rule.parents):
                    for child in (child for child in rule.children if child not in reached):
                        reached.add(child)
                        if child in self.latent:
                            pending.append(child)
                        elif child in self.data.columns:
                            yield from self._readings(child, any(p.variable == child for p in rule.parents))

    def _readings(self, name: str, follows_itself: bool) -> Iterator[np.ndarray]:
        if self.network.is_finite(name):
            centred = self.recorded[name] - self.recorded[name].mean(axis=1, keepdims=True)
            yield centred / max(float(np.sqrt(centred.var(axis=1).sum())), 0.3)
            return
        values = self.data.columns[name]
        before = summary_before(values, self.data.lengths, 0)
        if follows_itself:
            # Such regimes differ more in how far they move than in where they are.
            yield 1.5 * _standardised(np.sqrt(np.abs(values - before)))
        yield _standardised(np.where(np.isnan(values), before, values))

    def guess(self, number: int, rng: np.random.Generator, trust: float) -> dict[str, np.ndarray]:
        """Each row's cluster has the probability `trust`, and all states share the rest."""
        guesses = dict(self.recorded)
        for name in self.latent:
            size, blank = len(guesses[name]), guesses[name].max(axis=0) < 1
            members = self._clusters(name, size, number, rng) == np.arange(size)[:, None]
            guesses[name] = np.where(blank, trust * members + (1 - trust) / size, guesses[name])
        return guesses

    def _clusters(self, name: str, size: int, number: int, rng: np.random.Generator) -> np.ndarray:
        # Several hidden variables over the same readings must each look at them differently.
        variety = 0.7 * bool(number or name != self.latent[0])
        points = self._points(self.features[name], variety, WINDOWS[number % 5], rng)
        labels = k_means(points.T, np.ones(len(self.t)), size, rng)
        # Where the states are not interchangeable, they are most often numbered by size or by time.
        key = (points[0], self.t, -points[0], rng.random(len(self.t)))[number % 4]
        means = np.bincount(labels, key, size) / np.maximum(np.bincount(labels, minlength=size), 1)
        return np.argsort(np.argsort(means))[labels]

    def halves(self, name: str, weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """0 or 1 for each row: two clusters of the rows that have weight, on the scale of those rows."""
        shares, features = weights / weights.sum(), []
        for part in self.features[name]:
            centred = part - (part @ shares)[:, None]
            features.append(centred / np.sqrt((centred**2 @ shares).sum() + 1e-6))
        return k_means(self._points(features, 0.7, rng.choice(WINDOWS[:3]), rng).T, weights, 2, rng)

    def _points(
        self, features: list[np.ndarray], variety: float, window: int, rng: np.random.Generator
    ) -> np.ndarray:
        features = [part * rng.lognormal(0, variety, (len(part), 1)) for part in features]
        points = self._smoothed(np.concatenate([*features, np.zeros((1, len(self.t)))]), window)
        return points + rng.normal(0, (0.01 + 0.1 * variety) * min(points.std() or 1, 1), points.shape)

    def _smoothed(self, points: np.ndarray, window: int) -> np.ndarray:
        rows, first = np.arange(len(self.t)), np.arange(len(self.t)) - self.t
        low = np.maximum(rows - window // 2, first)
        high = np.minimum(rows + window // 2 + 1, first + np.repeat(self.data.lengths, self.data.lengths))
        sums = np.pad(np.cumsum(points, axis=1), ((0, 0), (1, 0)))
        return (sums[:, high] - sums[:, low]) / (high - low)

    def real_parents(self, rule: Rule) -> dict[str, np.ndarray]:
        """The values that each real or count parent has in each row, by its spelling."""
        for arc in rule.parents:
            if arc.name not in rule.sizes and arc.name not in self.series:
                values = self._real(arc.variable)
                if arc.lag == "prev":
                    values = np.where(self.t > 0, np.roll(values, 1), np.nan)
                elif arc.lag != "now":
                    values = summary_before(values, self.data.lengths, arc.half_life)
                self.series[arc.name] = values
        return {arc.name: self.series[arc.name] for arc in rule.parents if arc.name not in rule.sizes}

    def _real(self, name: str) -> np.ndarray:
        return self.data.columns.get(name, np.full(self.data.rows, np.nan))

    def statistic(self, rule: Rule, guesses: Mapping[str, np.ndarray]) -> Rows:
        """The rule's weights, as if the guesses were independent posteriors."""
        spec = self.network.rules[rule.key]
        used = np.where(self.t == 0, spec in self.network.first, spec in self.network.later)
        columns = self.real_parents(rule)
        if not rule.size:
            columns |= {child: self._real(child) for child in rule.children}
            used &= np.any([~np.isnan(columns[child]) for child in rule.children], axis=0)
        rows = np.flatnonzero(used)
        # Rows times cells is what this costs.
        cells = int(np.prod([*rule.sizes.values(), rule.size or 1]))
        rows = rows[:: 1 + len(rows) * cells // 2**22]
        weights = np.ones(len(rows))
        for arc in rule.parents:
            if arc.name in rule.sizes:
                guess = guesses[arc.variable][:, rows - (arc.lag == "prev")]
                if arc.lag == "prev":
                    guess = np.where(self.t[rows] > 0, guess, np.arange(len(guess))[:, None] == 0)
                weights = weights[..., None, :] * guess
        if rule.size:
            weights = weights[..., None, :] * guesses[rule.children[0]][:, rows]
        return Rows(weights, self.t[rows], {name: values[rows] for name, values in columns.items()})


def _standardised(values: np.ndarray) -> np.ndarray:
    known = values[~np.isnan(values)]
    if not len(known) or not known.std():
        return np.zeros((1, len(values)))
    return np.nan_to_num((values - known.mean()) / known.std()).clip(-4, 4)[None]
