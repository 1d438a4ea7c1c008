"""`probability`: reading the question, and choosing between the exact answer and an estimate."""

from typing import Any

import numpy as np

from ..errors import Error
from ..network.bound import Bound
from ..network.ir import Network
from .dependence import ancestors, overlap, plan_course
from .events import Evidence, Outcomes, both, outcomes_of, read_evidence
from .masses import cells_of, exact_probability, few_enough
from .operating import params_after, wholly_set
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
    wanted = cells_of(joint, slices)
    # Each of the two records must be exact on its own.
    courses = [
        plan_course(network, settings, cells_of(evidence, slices), cells_of(known, slices), slices, None)
        for evidence, known in ((joint, listed), (given, pinned))
    ]
    inexact = overlap(wanted, courses[0].inexact) or overlap(cells_of(given, slices), courses[1].inexact)
    if inexact or not few_enough(network, joint, slices):
        names = ancestors(network, wanted, wholly_set(network, settings))
        stepper = Stepper(network, params, names)
        return Probability(
            *weighted_probability(stepper, courses[0].settings, event, given, slices, samples, seed)
        )
    return Probability(exact_probability(network, params, joint, given, courses, slices))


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
