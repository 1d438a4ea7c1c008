"""Two evaluators' answers on the same records, as gaps that are zero but for rounding."""

import math
from collections.abc import Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..data.dataset import Dataset
from ..network.expressions import Family, Mixture
from ..network.interpret import evaluate, matching_case
from ..network.ir import Rule
from ..rspn.evidence import Record, Tables
from ..rspn.schedule import summed_variables
from ..runtime.lowerings import NeedsSampling
from ..runtime.rules import Params
from .enumeration import Joint, filter_joint
from .samples import arrays_of, dataset_of

# The expected counts of each rule in each slice of one record.
Weights = Mapping[tuple[str, int], np.ndarray]


class Gap(NamedTuple):
    """The largest difference in `what`, relative to its size where that is over 1."""

    size: float
    what: str


def gap(found: Any, expected: Any, what: str) -> Gap:
    found, expected = np.asarray(found, float), np.asarray(expected, float)
    if found.shape != expected.shape:
        return Gap(math.inf, what)
    with np.errstate(invalid="ignore"):
        sizes = np.where(found == expected, 0.0, np.abs(found - expected) / np.maximum(np.abs(expected), 1))
    return Gap(float(np.where(np.isnan(sizes), np.inf, sizes).max(initial=0)), what)


class Standalone:
    """A generated RSPN module, asked in the way that the library's engine is."""

    def __init__(self, module: ModuleType) -> None:
        self.module = module

    def _rows(self, question: str, data: Dataset, params: Params, **options: Any) -> dict[str, np.ndarray]:
        try:
            answers = getattr(self.module, question)(arrays_of(data), data.lengths, params, **options)
        except self.module.NeedsSampling as reason:
            raise NeedsSampling(*reason.args) from None
        inside = np.arange(data.longest) < data.lengths[:, None]
        return {name: array[inside].T for name, array in answers.items()}

    def log_likelihood(self, data: Dataset, params: Params) -> np.ndarray:
        return self.module.log_likelihood(arrays_of(data), data.lengths, params)

    def expect(self, data: Dataset, params: Params) -> tuple[np.ndarray, dict[str, Any]]:
        return self.module.e_step(arrays_of(data), data.lengths, params)

    def filter(self, data: Dataset, params: Params, names: Sequence[str]) -> dict[str, np.ndarray]:
        return self._rows("filter", data, params, variables=names)

    def smooth(self, data: Dataset, params: Params, names: Sequence[str]) -> dict[str, np.ndarray]:
        return self._rows("smooth", data, params, variables=names)

    def predict(self, data: Dataset, params: Params, names: Sequence[str]) -> dict[str, np.ndarray]:
        return self._rows("predict", data, params, variables=names)

    def decode(self, data: Dataset, params: Params) -> dict[str, np.ndarray]:
        return self._rows("decode", data, params)


def answer_gaps(code: Any, params: Params, joints: Sequence[Joint]) -> Iterator[Gap]:
    """Generated `code` against enumeration: likelihood, filter, smooth, decode and the E-step."""
    tables, network = joints[0].tables, joints[0].network
    data = dataset_of(network, [joint.record for joint in joints])
    scores = [joint.log_likelihood for joint in joints]
    yield gap(code.log_likelihood(data, params), scores, "the log-likelihood")
    possible = [joint for joint in joints if joint.log_likelihood > -math.inf]
    totals, statistics = code.expect(data, params)
    yield gap(totals, scores, "the E-step's log-likelihood")
    yield from statistic_gaps(tables, [(joint.record, joint.weights()) for joint in possible], statistics)
    if not possible:
        return

    data = dataset_of(network, [joint.record for joint in possible])
    names = [name for name in network.variables if network.is_finite(name) and name not in network.given]
    rows = [(joint, t) for joint in possible for t in range(joint.record.length)]
    so_far = [(filter_joint(tables, joint.record, t), t) for joint, t in rows]
    for question, given in (("filter", so_far), ("smooth", rows)) if names else ():
        found = getattr(code, question)(data, params, names)
        for name in names:
            expected = [joint.marginal([(name, t)]) for joint, t in given]
            yield gap(found[name].T, expected, f"the {question} of {name}")

    paths = code.decode(data, params)
    for joint, start in zip(possible, data.starts):
        path = {(n, t): int(paths[n][start + t]) for n in paths for t in range(joint.record.length)}
        wanted = {site for site in joint.open if site[0] in summed_variables(network)}
        yield (
            gap(*joint.path_scores(path), "the decoded path")
            if wanted <= path.keys()
            else Gap(math.inf, "decode")
        )


def statistic_gaps(
    tables: Tables, weighted: Sequence[tuple[Record, Weights]], statistics: Mapping[str, Any]
) -> Iterator[Gap]:
    """An E-step's `statistics` against each record's weights, reduced in the same way."""
    network = tables.network
    summed = summed_variables(network)
    for key, rule in network.rules.items():
        rows = [
            (record, t, weights[key, t])
            for record, weights in weighted
            for t in range(record.length)
            if (key, t) in weights and (rule.children[0] in summed or _is_recorded(tables, rule, record, t))
        ]
        what, statistic = f"the expected counts of {key}", statistics.get(key)
        if statistic is None:
            yield gap(sum(weights.sum() for *_, weights in rows), 0, what)
            continue
        found, features = _reduced(tables, rule, statistic, max((t for _, t, _ in rows), default=0))
        terms = (weights[..., None] * features(record, t, weights > 0) for record, t, weights in rows)
        yield gap(found, sum(terms, np.zeros(found.shape[-1:])) if rows else 0 * found, what)


def _is_recorded(tables: Tables, rule: Rule, record: Record, t: int) -> bool:
    child = rule.children[0]
    if child in record.labels:
        return len(record.labels[child][t]) < max(len(tables.network.domain(child)), 2)
    return not all(math.isnan(record.numbers[name][t]) for name in rule.children)


def _reduced(tables: Tables, rule: Rule, statistic: Any, last: int) -> tuple[np.ndarray, Any]:
    """A statistic as weighted sums of some features of a row, and the function that gives those features.

    A standalone module has classes of its own, so a statistic is known by its fields.
    """
    if hasattr(statistic, "counts"):
        timed, counts = tables.timed[rule.key], statistic.counts
        slices = max(counts.shape[-1], last * timed + 1)
        counts = np.pad(counts, [(0, 0)] * (counts.ndim - 1) + [(0, slices - counts.shape[-1])])
        return counts, lambda record, t, reached: np.arange(slices) == t * timed

    if hasattr(statistic, "sums"):

        def moments(record: Record, t: int, reached: np.ndarray) -> np.ndarray:
            x, terms = record.numbers[rule.children[0]][t], np.zeros(statistic.sums.shape)
            for cell in map(tuple, np.argwhere(reached).tolist()):
                if statistic.family in ("gamma", "poisson"):
                    terms[cell] = (1, x, math.log(x)) if statistic.family == "gamma" else (1, x)
                    continue
                context = tables.context(rule, t, cell, record)
                result = matching_case(rule, context).result
                assert isinstance(result, Family)
                residual = (x if statistic.family == "normal" else math.log(x)) - evaluate(
                    result.arguments[0], context
                )
                terms[cell] = 1, residual, residual**2
            return terms

        return statistic.sums, moments

    def bounded(t: Any, columns: Sequence[Any]) -> np.ndarray:
        """Rows may come in any order, so they are told apart by t and by their columns."""
        return np.array(
            [np.ones_like(t), t, *(np.nan_to_num(np.arctan(column), nan=2) for column in columns)]
        )

    parents = tables.real[rule.key]
    children = [child for child in rule.children if not tables.network.is_finite(child)]
    found = bounded(statistic.t, [statistic.columns[name] for name in (*map(str, parents), *children)])
    return statistic.weights @ found.T, lambda record, t, reached: bounded(
        t,
        [*(record.value(parent, t) for parent in parents), *(record.numbers[child][t] for child in children)],
    )


def rounding(tables: Tables, records: Sequence[Record]) -> float:
    """How far rounding alone may move a log-likelihood.

    A log-density is a difference of terms that can be huge, as for a Poisson rate of 10^12, or for a
    normal's mean that is 10^12 sds from zero.
    """
    network, total = tables.network, 0.0
    for record in records:
        for t in range(record.length):
            for rule in network.later if t else network.first:
                if rule.children[0] in record.numbers and _is_recorded(tables, rule, record, t):
                    cells = np.ndindex(*(len(network.domain(p.variable)) for p in tables.finite[rule.key]))
                    total += max(_magnitude(tables, rule, record, t, cell) for cell in cells)
    return 16 * total * math.ulp(1.0)


def _magnitude(tables: Tables, rule: Rule, record: Record, t: int, cell: tuple[int, ...]) -> float:
    context = tables.context(rule, t, cell, record)
    result = matching_case(rule, context).result
    x = np.nanmax(np.abs([record.numbers[child][t] for child in rule.children]))
    sizes = [0.0]
    for family in (
        result.components if isinstance(result, Mixture) else [result] if isinstance(result, Family) else []
    ):
        arguments = np.array([evaluate(argument, context) for argument in family.arguments])
        if family.name == "mvnormal":
            d = len(rule.children)
            variances = np.linalg.eigvalsh(arguments[d:].reshape(d, d))
            sizes.append(x / math.sqrt(variances[0]) + variances[-1] / variances[0])
        elif family.name in ("normal", "lognormal"):
            sizes.append(abs(x if family.name == "normal" else arguments[0]) / arguments[1])
        else:
            largest = max(arguments[0] if family.name == "gamma" else max(x, arguments.max()), 3.0)
            sizes.append(largest * math.log(largest))
    return max(sizes)
