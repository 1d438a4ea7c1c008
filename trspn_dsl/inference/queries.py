"""`probability`: the likelihood of a record with the event, over that of one without it."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from ..data.dataset import Dataset
from ..errors import Error
from ..network.bound import Bound
from ..network.interventions import switched_factor
from ..network.ir import Network
from ..runtime.rules import Params
from .dependence import Cells, Course, ancestors, overlap, plan_course
from .engine import engine_of
from .events import Evidence, Outcomes, both, outcomes_of, read_evidence
from .intervals import with_intervals
from .operating import operate, params_after, wholly_set
from .settings import (
    Schedule,
    cell_named,
    entries,
    schedule,
    show_value,
    unset_error,
    whole_number,
    with_defaults,
)
from .stepping import Stepper
from .weighting import weighted_probability

SAMPLES = 1 << 17
# Lists of counts become one record for each combination, up to this many rows in all.
_LISTED_ROWS = 1 << 18


class Probability(float):
    """A number that also has a `standard_error`, which is 0 where it is `exact`."""

    standard_error: float

    def __new__(cls, value: float, standard_error: float = 0.0) -> "Probability":
        self = super().__new__(cls, value)
        self.standard_error = standard_error
        return self

    @property
    def exact(self) -> bool:
        return self.standard_error == 0


def probability(
    bound: Bound, event: Any, given: Any = None, do: Any = None, samples: int = SAMPLES, seed: int = 0
) -> Probability:
    network = bound.network
    samples, seed = whole_number(samples, "samples", 1), whole_number(seed, "seed", 0)
    network.limits.require("table_cells", samples, f"{samples:,} samples are too many")
    event, given, settings, slices = _read(network, event, given, do)
    params = params_after(bound, settings)
    event, given = _unsettled(network, event, given, settings)
    if not event and not given:
        return Probability(1.0)
    joint = both(given, event)
    for (name, t), outcomes in joint.items():
        if (
            network.variables[name].kind == "real"
            and outcomes.points
            and not given.get((name, t), Outcomes()).points
        ):
            raise Error(
                f"{name} is real, so any one value has probability 0. Ask about an interval: "
                f"'{name}@{t}>5' in the shell, or pandas.Interval(5, math.inf) in Python"
            )
    pinned = {cell: outcomes for cell, outcomes in given.items() if outcomes.points is not None}
    listed = {cell: outcomes for cell, outcomes in joint.items() if outcomes.points is not None}
    wanted = _cells(joint, slices)
    # Each of the two records must be exact on its own.
    courses = [
        plan_course(network, settings, _cells(evidence, slices), _cells(known, slices), slices, None)
        for evidence, known in ((joint, listed), (given, pinned))
    ]
    inexact = overlap(wanted, courses[0].inexact) or overlap(_cells(given, slices), courses[1].inexact)
    if inexact or not _few_enough(network, joint, slices):
        names = ancestors(network, wanted, wholly_set(network, settings))
        stepper = Stepper(network, params, names)
        return Probability(
            *weighted_probability(stepper, courses[0].settings, event, given, slices, samples, seed)
        )
    return Probability(_exact(network, params, joint, given, courses, slices))


def _read(network: Network, event: Any, given: Any, do: Any) -> tuple[Evidence, Evidence, Schedule, int]:
    """An input or rule-less action has no distribution, so to be given one is to set it."""
    if not entries(event, "event"):
        raise Error('the event is empty; give one such as {("size", 6): "null"}')
    fixed = {
        k: v for k, v in entries(given, "given").items() if cell_named(network, k)[0].name in network.given
    }
    seen = read_evidence(
        network, {k: v for k, v in entries(given, "given").items() if k not in fixed}, "given"
    )
    asked = read_evidence(network, event, "event")
    times = [t for _, t in [*asked, *seen]] + [
        cell_named(network, key)[1] or 0 for key in [*entries(do, "do"), *fixed]
    ]
    slices = max(times) + 1
    network.limits.require("slices", slices, f"a question about slice {slices - 1:,} is too long")
    steps = {
        key: _padded(value, slices) if isinstance(key, str) else value
        for key, value in entries(do, "do").items()
    }
    settings = schedule(network, steps, slices)
    for key, value in fixed.items():
        variable, t = cell_named(network, key)
        outcomes, name = outcomes_of(variable, value), variable.name
        values = settings[name] = np.full((1, slices), settings.get(name, np.nan))
        there = values[0] if t is None or variable.static else values[0, t : t + 1]
        if (blank := np.isnan(there)).any():
            if len(outcomes.points or ()) != 1:
                raise Error(f"the {variable.role} {name} has no rule to weigh several values by; give it one")
            there[blank] = outcomes.points
        if not outcomes.hold(there).all():
            raise Error(f"what is given of {name} contradicts the value that it is set to")
    return asked, seen, with_defaults(network, settings), slices


def _padded(value: Any, slices: int) -> Any:
    """A list sets the slices from 0, as far as it goes."""
    if isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1:
        return [*value, *[None] * slices][:slices]
    return value


def _unsettled(
    network: Network, event: Evidence, given: Evidence, settings: Schedule
) -> tuple[Evidence, Evidence]:
    """The event and the condition without the cells that are set. One that such a cell refutes is empty."""

    def setting(name: str, t: int) -> float:
        return settings[name][0, min(t, settings[name].shape[1] - 1)] if name in settings else np.nan

    for (name, t), outcomes in given.items():
        if outcomes.points == ():
            raise Error(f"what is given leaves {name} no value in slice {t}")
        if not np.isnan(value := setting(name, t)) and not outcomes.hold(value):
            shown = show_value(network.variables[name], value)
            raise Error(f"what is given of {name} in slice {t} is impossible, as do sets it to {shown}")
    left = {}
    for (name, t), outcomes in event.items():
        if not np.isnan(value := setting(name, t)):
            if not outcomes.hold(value):
                left[name, t] = Outcomes(())
        elif name in network.given:
            raise unset_error(network, name, f"in slice {t}")
        else:
            left[name, t] = outcomes
    return left, {cell: outcomes for cell, outcomes in given.items() if np.isnan(setting(*cell))}


def _cells(evidence: Evidence, slices: int) -> Cells:
    cells: Cells = {name: np.zeros(slices, bool) for name in {name for name, _ in evidence}}
    for name, t in evidence:
        cells[name][t] = True
    return cells


def _few_enough(network: Network, evidence: Evidence, slices: int) -> bool:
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


def _exact(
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
        known = _cells({cell: o for cell, o in part.items() if o.points}, slices)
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
