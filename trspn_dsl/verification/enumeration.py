"""The reference for everything else: a record's whole joint distribution, written out in log space.

It has an axis for every finite cell that the record leaves open, so it suits only small cases. Nothing is
summed out early, and every number comes from the scalar interpreter.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from ..errors import LimitError
from ..network.ir import Rule
from ..rspn.evidence import Record, Tables
from ..rspn.layers import table_shape

MOST_ENTRIES = 1 << 22

# A variable in a slice. Slice -1 holds the actions before the first, which are at position 0.
Site = tuple[str, int]


def joint_size(record: Record) -> int:
    return math.prod(len(allowed) for column in record.labels.values() for allowed in column)


class Joint:
    """P(open cells, recorded cells | what is conditioned on). The rules of the variables `cut` are left out."""

    def __init__(self, tables: Tables, record: Record, cut: Sequence[str] = ()) -> None:
        self.tables, self.network, self.record = tables, tables.network, record
        ruled = [name for name in record.labels if name not in self.network.given]
        self.open = [
            (name, t) for t in range(record.length) for name in ruled if len(record.labels[name][t]) > 1
        ]
        shape = [len(self.allowed(site)) for site in self.open]
        if math.prod(shape) > MOST_ENTRIES:
            raise LimitError(
                f"the joint of this record has {math.prod(shape):,} entries, too many to enumerate"
            )
        self.log = np.zeros(shape)
        for rule, t in self.factors():
            if rule.children[0] not in cut:
                self.log = self.log + self._factor(rule, t)

    def factors(self) -> Iterator[tuple[Rule, int]]:
        for t in range(self.record.length):
            yield from ((rule, t) for rule in (self.network.later if t else self.network.first))

    def allowed(self, site: Site) -> tuple[int, ...]:
        return self.record.labels[site[0]][site[1]] if site[1] >= 0 else (0,)

    def family(self, rule: Rule, t: int) -> list[Site]:
        """The finite parents in the header's order, and then the child if it is finite."""
        parents = [(p.variable, t - (p.lag == "prev")) for p in self.tables.finite[rule.key]]
        return parents + [(child, t) for child in rule.children if child in self.record.labels]

    def _factor(self, rule: Rule, t: int) -> np.ndarray:
        sites = self.family(rule, t)
        rows = list(itertools.product(*map(self.allowed, sites[: len(self.tables.finite[rule.key])])))
        if rule.children[0] in self.record.labels:
            table = np.array([self.tables.row(rule, t, row, self.record) for row in rows])
            with np.errstate(divide="ignore"):
                values = np.log(table[:, self.allowed(sites[-1])])
        else:
            values = np.array([self.tables.log_density(rule, t, row, self.record) for row in rows])
        axes = [self.open.index(site) for site in sites if len(self.allowed(site)) > 1]
        values = values.reshape([self.log.shape[axis] for axis in axes]).transpose(np.argsort(axes))
        return values.reshape([size if axis in axes else 1 for axis, size in enumerate(self.log.shape)])

    @cached_property
    def log_likelihood(self) -> float:
        peak = float(self.log.max())
        return peak if peak == -math.inf else peak + math.log(np.exp(self.log - peak).sum())

    @cached_property
    def posterior(self) -> np.ndarray:
        weights = np.exp(self.log - self.log.max())
        return weights / weights.sum()

    def marginal(self, sites: Sequence[Site]) -> np.ndarray:
        """The posterior of these cells, with an axis over the whole domain for each."""
        axes = [self.open.index(site) for site in sites if len(self.allowed(site)) > 1]
        summed = self.posterior.sum(axis=tuple(set(range(len(self.open))) - set(axes)))
        summed = summed.transpose(np.argsort(np.argsort(axes)))
        result = np.zeros([len(self.network.domain(name)) for name, _ in sites])
        allowed = [self.allowed(site) for site in sites]
        result[np.ix_(*allowed)] = summed.reshape([len(positions) for positions in allowed])
        return result

    def weights(self) -> dict[tuple[str, int], np.ndarray]:
        """The expected counts of each rule in each slice: the posterior of its `family`."""
        return {(rule.key, t): self.marginal(self.family(rule, t)) for rule, t in self.factors()}

    def path_scores(self, path: Mapping[Site, int]) -> tuple[float, float]:
        """The log-probability of `path` with the other open cells summed out, and the best such figure."""
        others = tuple(axis for axis, site in enumerate(self.open) if site not in path)
        scores = np.logaddexp.reduce(self.log, axis=others, initial=-np.inf) if others else self.log
        if any(position not in self.allowed(site) for site, position in path.items()):
            return -math.inf, float(scores.max())
        point = tuple(self.allowed(site).index(path[site]) for site in self.open if site in path)
        return float(scores[point]), float(scores.max())


def filter_joint(tables: Tables, record: Record, t: int, cut: Sequence[str] = ()) -> Joint:
    """Given the rows up to and including `t`."""
    return Joint(tables, record.head(t + 1), cut)


def flow_weights(tables: Tables, slices: Sequence[Mapping]) -> dict[tuple[str, int], np.ndarray]:
    """An unrolled graph's `Flows.slices`, laid out as `Joint.weights` is."""
    network, weights = tables.network, {}
    for t, flows in enumerate(slices):
        for rule in network.later if t else network.first:
            child = [len(network.domain(name)) for name in rule.children if network.is_finite(name)]
            weights[rule.key, t] = np.zeros((*table_shape(network, rule), *child))
        for cell, flow in flows.items():
            array = weights[cell.rule, t]
            array[(*cell.parents, cell.entry)[: array.ndim]] += flow
    return weights
