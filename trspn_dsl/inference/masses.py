"""Exact probabilities of events: each is the likelihood of the records that stand for it."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from ..data.dataset import Dataset
from ..errors import Error
from ..network.interventions import switched_factor
from ..network.ir import Network
from ..runtime.rules import Params
from .dependence import Cells, Course, ancestors, plan_course
from .engine import engine_of
from .events import Evidence, Outcomes
from .intervals import with_intervals
from .operating import operate, wholly_set
from .settings import (
    Schedule,
    show_value,
)

# Lists of counts become one record for each combination, up to this many rows in all.
_LISTED_ROWS = 1 << 18


def cells_of(evidence: Evidence, slices: int) -> Cells:
    cells: Cells = {name: np.zeros(slices, bool) for name in {name for name, _ in evidence}}
    for name, t in evidence:
        cells[name][t] = True
    return cells


def few_enough(network: Network, evidence: Evidence, slices: int) -> bool:
    """Whether lists of counts have few combinations, and no joint normal has intervals for two members."""
    numbers = {cell: outcomes for cell, outcomes in evidence.items() if not network.is_finite(cell[0])}
    records = math.prod(len(outcomes.points or "-") for outcomes in numbers.values())
    bounded = {cell for cell, outcomes in numbers.items() if outcomes.points is None}
    boxes = any(
        sum((child, t) in bounded for child in rule.children) > 1
        for t in {t for _, t in bounded}
        for rule in (network.later if t else network.first)
    )
    return not boxes and (records == 1 or records * slices <= _LISTED_ROWS)


def exact_probability(
    network: Network, params: Params, joint: Evidence, given: Evidence, courses: Sequence[Course], slices: int
) -> float:
    below = _log_mass(network, params, given, courses[1], slices)
    if below == -np.inf:
        raise Error(
            f"what is given has probability 0: {_culprit(network, params, given, courses[1], slices)}"
        )
    if any(outcomes.points == () for outcomes in joint.values()):
        return 0.0
    return min(1.0, math.exp(_log_mass(network, params, joint, courses[0], slices) - below))


def _culprit(network: Network, params: Params, given: Evidence, course: Course, slices: int) -> str:
    """The first cell that cannot go with those before it."""
    order = {child: i for i, rule in enumerate(network.later) for child in rule.children}
    cells = sorted(given, key=lambda cell: (cell[1], order[cell[0]]))
    low, high = 0, len(cells) - 1
    while low < high:
        middle = (low + high) // 2
        part = {cell: given[cell] for cell in cells[: middle + 1]}
        known = cells_of({cell: o for cell, o in part.items() if o.points}, slices)
        own = plan_course(network, course.settings, {}, known, slices, None)
        impossible = _log_mass(network, params, part, own, slices) == -np.inf
        low, high = (low, middle) if impossible else (middle + 1, high)
    name, t = cells[low]
    points = given[name, t].points
    shown = (
        " or ".join(show_value(network.variables[name], p) for p in points) if points else "in that interval"
    )
    return f"{name} cannot be {shown} in slice {t}" + ", after the rest of it" * (low > 0)


def _log_mass(network: Network, params: Params, evidence: Evidence, course: Course, slices: int) -> float:
    """The log of the probability (or density) of the evidence."""
    if not evidence:
        return 0.0
    settings = course.exact_settings()
    kept = ancestors(network, [name for name, _ in evidence], wholly_set(network, settings))
    numbers = {cell: o.points for cell, o in evidence.items() if o.points and not network.is_finite(cell[0])}
    records = np.array(list(product(*numbers.values())))
    columns: dict[str, np.ndarray] = {}
    label_sets: dict[str, dict[Outcomes, int]] = {}
    for name in {name for name, _ in evidence}:
        columns[name] = np.full((len(records), slices), np.int32(-1) if network.is_finite(name) else np.nan)
    for (name, t), values in zip(numbers, records.T):
        columns[name][:, t] = values
    for (name, t), outcomes in evidence.items():
        if network.is_finite(name) and outcomes.points:
            code = outcomes.points[0]
            if outcomes.points[1:]:
                sets = label_sets.setdefault(name, {})
                code = len(network.domain(name)) + sets.setdefault(outcomes, len(sets))
            columns[name][:, t] = code
    tiled = {name: np.tile(values, len(records)) for name, values in settings.items() if name in kept}
    operated, columns = operate(network, kept, {name: v.ravel() for name, v in columns.items()}, tiled)
    masks = {
        name: np.array([outcomes.hold(np.arange(len(network.domain(name)))) for outcomes in sets])
        for name, sets in label_sets.items()
    }
    data = Dataset(columns, np.full(len(records), slices), masks)
    constant = _constant(operated, network, settings, kept)
    for name in sorted({name for (name, _), outcomes in evidence.items() if outcomes.points is None}):
        spans = [(t, o) for (other, t), o in evidence.items() if other == name and o.points is None]
        rows = [(start + t, outcomes) for start in data.starts.tolist() for t, outcomes in spans]
        operated, params, data = with_intervals(operated, params, data, name, rows)
    return float(np.logaddexp.reduce(engine_of(operated).log_likelihood(data, params))) - constant


def _constant(operated: Network, network: Network, settings: Schedule, kept: set[str]) -> float:
    """What the set cells of switched variables add to a log-likelihood."""
    switched = (settings.keys() & kept) - set(operated.given)
    return sum(
        switched_factor(network.variables[name]) * (~np.isnan(settings[name])).sum() for name in switched
    )
