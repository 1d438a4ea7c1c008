"""The structure step of Dejl et al. (2022): cluster a leaf's weighted data, and make it a mixture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..data.dataset import Dataset
from ..inference.engine import engine_of
from ..network.ir import Network, Split
from ..network.mixtures import component_name, own_unknowns, split_network, weights_name
from ..runtime.rules import Params
from ..runtime.statistics import Rows
from .climbing import Climber, Run
from .clustering import k_means
from .layout import Layout
from .maximising import Maximiser, Settings
from .options import Options
from .passes import Point
from .problem import problem_of
from .shares import (
    DENSITIES,
    Share,
    by_component,
    density_of,
    finite,
    located,
    quietly,
    responsibilities,
    sites_of,
)
from .starts import neutral

PASSES = 40
# The fewest rows that a component needs for each of its unknowns.
LEAST_ROWS = 3


@dataclass(frozen=True)
class Choice:
    """A leaf's best mixture so far. `merit` is its weighted log-likelihood less BIC's penalty."""

    split: Split
    merit: float
    params: Params


@quietly
def choose_splits(
    sample: Dataset, network: Network, settings: Settings, theta: np.ndarray, options: Options
) -> list[Choice]:
    """The leaves that are better as mixtures while the posteriors stay as they are."""
    params = problem_of(network).layout.params(theta)
    growing, rng = _leaves(network), np.random.default_rng(options.seed)
    best: dict[Split, Choice] = {}
    rows: dict[str, Rows] = {}
    for components in range(2, options.components + 1):
        if not growing:
            break
        trial = _Trial(network, [replace(leaf, components=components) for leaf in growing], params, settings)
        if not rows:
            # Equal components leave the posteriors as they are, and make the engine give them row by row.
            statistics = engine_of(trial.network).expect(sample, trial.layout.params(trial.theta))[1]
            found = {key: statistic for key, statistic in statistics.items() if isinstance(statistic, Rows)}
            rows = {key: replace(r, weights=r.weights * (r.weights > 1e-3)) for key, r in found.items()}
        trial.locate(rows)
        for leaf, value in zip(growing, trial.weigh(trial.theta)[1]):
            best.setdefault(leaf, Choice(leaf, value, params))
        for by_size in (False, True):
            for leaf, choice in zip(growing, trial.choices(by_size, rng, np.log(sample.rows))):
                best[leaf] = max(best[leaf], choice, key=lambda option: option.merit)
        # Three humps may be no better fitted by two components than by one.
        growing = [leaf for leaf in growing if best[leaf].split.components >= components - 1]

    return [choice for choice in best.values() if choice.split.components > 1]


def widened(network: Network, params: Params, chosen: Sequence[Choice]) -> tuple[Network, np.ndarray]:
    """The network with the chosen mixtures, and the point to start from."""
    wider = split_network(network, [choice.split for choice in chosen])
    values = {name: params.get(name, p.value).copy() for name, p in wider.parameters.items()}
    for choice in chosen:
        place: tuple = (*choice.split.cell, slice(choice.split.components))
        for name in _added(network, choice.split):
            values[name][place] = choice.params[name][place]
    return wider, problem_of(wider).layout.pack(values)


def cells_of(network: Network, layout: Layout, split: Split) -> np.ndarray:
    """The cells of theta, in the `layout` of a split network, that one of its mixtures owns."""
    mask = np.zeros(layout.size, bool)
    for name in _added(network, split):
        layout.part(mask, name)[split.cell] = True
    return mask & layout.free


def _leaves(network: Network) -> list[Split]:
    """Each leaf that could be split, as a split into one component."""
    leaves = []
    for key, rule in network.rules.items():
        depth = len(network.finite_parents(rule))
        for number, case in enumerate(rule.cases):
            own = [
                p.unknown.any(axis=tuple(range(depth, p.unknown.ndim)))
                for p in own_unknowns(network, rule, case)
            ]
            if own and getattr(case.result, "name", None) in DENSITIES:
                leaves += [
                    Split(key, number, tuple(cell), 1) for cell in np.argwhere(np.any(own, axis=0)).tolist()
                ]
    return leaves


def _added(network: Network, split: Split) -> list[str]:
    """The parameters of a leaf's mixture, its weights first."""
    rule = network.rules[split.rule]
    own = own_unknowns(network, rule, rule.cases[split.case])
    return [weights_name(rule, split.case), *(component_name(parameter.name) for parameter in own)]


class _Trial:
    """Many leaves split at once. With the posteriors fixed, each is a mixture problem of its own."""

    def __init__(self, network: Network, splits: Sequence[Split], params: Params, settings: Settings) -> None:
        self.splits, self.network = splits, split_network(network, splits, apart=True)
        self.maximiser = Maximiser(problem_of(self.network), settings)
        self.layout = self.maximiser.problem.layout
        values, self.cells = dict(params), [cells_of(network, self.layout, split) for split in splits]
        for split in splits:
            rule = network.rules[split.rule]
            for parameter in own_unknowns(network, rule, rule.cases[split.case]):
                values[component_name(parameter.name)] = np.broadcast_to(
                    np.expand_dims(params[parameter.name], len(split.cell)),
                    self.network.parameters[component_name(parameter.name)].value.shape,
                )
        self.theta = neutral(self.maximiser.problem, self.layout.pack(values))

    def locate(self, rows: Mapping[str, Rows]) -> None:
        problem, params = self.maximiser.problem, self.layout.params(self.theta)
        self.leaves = []
        for key in dict.fromkeys(split.rule for split in self.splits):
            sites = sites_of(problem.rules[key], rows[key], params, self.maximiser.settings.rows)
            self.leaves += [
                (x.terms, located(x, sites, params)) for x in problem.leaves[key] if len(x.terms) > 1
            ]

    def weigh(self, theta: np.ndarray) -> tuple[list[np.ndarray], list[float]]:
        """Each leaf's weights by component, and its weighted log-likelihood."""
        params = self.layout.params(theta)
        found = [responsibilities(terms, share, share.where(params)) for terms, share in self.leaves]
        values = [
            float(np.where(s.weights > 0, s.weights * logs, 0).sum())
            for (_, s), (_, logs) in zip(self.leaves, found)
        ]
        return [parts for parts, _ in found], values

    def _point(self, theta: np.ndarray, parts: Sequence[np.ndarray], value: float) -> Point:
        shares: list[Share] = []
        for (terms, share), own in zip(self.leaves, parts):
            shares += by_component(terms, share, own) if share.weights.size else ()
        step = self.maximiser.step_for(theta, shares, [], 4)
        return Point(
            theta, value, step._replace(theta=np.where(np.any(self.cells, axis=0), step.theta, theta))
        )

    def _evaluate(self, theta: np.ndarray) -> Point | None:
        parts, values = self.weigh(theta)
        return self._point(theta, parts, sum(values)) if np.isfinite(sum(values)) else None

    def choices(self, by_size: bool, rng: np.random.Generator, log_rows: float) -> list[Choice]:
        """Mixtures that start from clusters of the residuals, or of their sizes, which find heavy tails."""
        parts = [self._clusters(i, by_size, rng) for i in range(len(self.leaves))]
        start = self._evaluate(self._point(self.theta, parts, 0.0).step.theta)
        if start is None:
            return []
        run = Run(start)
        climber = Climber(self._evaluate, self.maximiser, 0.02)
        while run.passes < PASSES and not run.converged:
            climber.iterate(run)
        theta, step, choices = run.point.theta, run.point.step, []
        for split, cells, own, value in zip(self.splits, self.cells, *self.weigh(theta)):
            unknowns = len(self.layout.independent(theta, cells)[0])
            each = (unknowns + 1) / split.components
            sound = own.sum(axis=(0, 2)).min() >= LEAST_ROWS * (each - 1) and not step.floored[cells].any()
            merit = value - each * (split.components - 1) * log_rows / 2 if sound else -np.inf
            choices.append(Choice(split, merit, self.layout.params(theta)))
        return choices

    def _clusters(self, number: int, by_size: bool, rng: np.random.Generator) -> np.ndarray:
        (terms, share), k = self.leaves[number], self.splits[number].components
        if not share.weights.size:
            return np.zeros((1, k, 0))
        density = density_of(terms[1], share.where(self.layout.params(self.theta)))
        moments = [density.member(i).moments() for i in range(len(share.values))]
        points = np.concatenate(
            [finite((x - mean) / np.sqrt(v)) for x, (mean, v) in zip(share.values, moments)]
        ).T
        if by_size:
            points = np.sqrt(np.linalg.norm(points, axis=1, keepdims=True))
        members = k_means(points, share.weights[0], k, rng) == np.arange(k)[:, None]
        return (0.99 * members + 0.01 / k) * share.weights[:, None]
