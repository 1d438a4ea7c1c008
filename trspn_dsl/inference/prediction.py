"""`predict`: each row from the rows before it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data.cohort import Records
from ..data.dataset import Dataset
from ..errors import DataError, Error
from ..network.bound import Bound
from ..network.ir import Network
from ..runtime.rules import Params, RuleFault
from .answers import Answers, joined_tables
from .dependence import ancestors, downstream
from .engine import NeedsSampling, engine_of
from .particles import Filtered, Sampling, column_of, estimate, pieces
from .posteriors import rule_params
from .settings import chosen_names, whole_number
from .stepping import Stepper

SAMPLES = 1024


def predict(bound: Bound, data: Records, variables: Any = None, **options: Any) -> pd.DataFrame:
    return joined_tables(predicted_parts(bound, data, variables, **options))


def predicted_parts(
    bound: Bound,
    data: Records,
    variables: Any = None,
    samples: int = SAMPLES,
    seed: int = 0,
    errors: bool = False,
) -> Iterator[pd.DataFrame]:
    """The table of `predict`, for one part of the data at a time."""
    names = predictable(bound.network, variables)
    sampling = Sampling(whole_number(samples, "samples", 1), whole_number(seed, "seed", 0))
    return data.map(_table, bound.network, rule_params(bound), names, sampling, errors)


def predictable(network: Network, variables: Any) -> tuple[str, ...]:
    """The variables that were asked for; by default, the observed ones and the actions that have rules."""
    default = [
        name for name in network.named("observed") + network.named("action") if name not in network.given
    ]
    names = chosen_names(network, variables, default or network.named("hidden"))
    for name in names:
        if name in network.given:
            variable = network.variables[name]
            raise Error(f"{variable.span}: the {variable.role} {name} has no rule, so it cannot be predicted")
    return names


def _table(
    data: Dataset, network: Network, params: Params, names: Sequence[str], sampling: Sampling, errors: bool
) -> pd.DataFrame:
    return predictions(network, params, data, names, sampling).table(network, data.index, errors)


def predictions(
    network: Network,
    params: Params,
    data: Dataset,
    names: Sequence[str],
    sampling: Sampling,
    cdf: bool = False,
) -> Answers:
    """With `cdf`, a real or count also gets the probabilities of less, and of no more, than was recorded."""
    behind = _behind_numbers(network)
    sampled = [name for name in names if name in behind]
    exact = [name for name in names if name not in sampled]
    try:
        values = engine_of(network).predict(data, params, exact, cdf=cdf) if exact else {}
    except NeedsSampling:
        # With its columns masked, a slice may be too large to sum over.
        exact = [name for name in exact if network.variables[name].role == "action"]
        sampled = [name for name in names if name not in exact]
        values = engine_of(network).predict(data, params, exact, cdf=cdf) if exact else {}
    errors = {}
    if sampled:
        parts = (_sampled(network, params, piece, sampled, sampling, cdf) for piece in pieces(network, data))
        answers = Answers.joined(parts)
        values, errors = values | answers.values, answers.errors
    return Answers({name: values[name] for name in names}, errors)


def _behind_numbers(network: Network) -> set[str]:
    """The variables that depend on a real or count of their own slice. An action's chooser saw that value."""
    numbers = [name for name in network.named("observed") if not network.is_finite(name)]
    behind = set()
    for t in (0, 1):
        reached = downstream(network, dict.fromkeys(numbers, np.arange(t + 1) == t), {}, t + 1, False)
        behind |= {name for name, cells in reached.items() if cells[t]}
    return behind - set(network.named("action"))


def _sampled(
    network: Network, params: Params, data: Dataset, names: Sequence[str], sampling: Sampling, cdf: bool
) -> Answers:
    needed = ancestors(network, names, within=True)
    stepper = Stepper(network, params, needed)
    filtered, noise = Filtered(network, params, data, stepper), sampling.noise(0)
    sizes = {name: len(network.variables[name].domain or range(2 + 2 * cdf)) for name in names}
    values, errors = ({name: np.empty((size, data.rows)) for name, size in sizes.items()} for _ in range(2))
    owners = np.arange(len(data)).repeat(data.lengths)
    slices = np.arange(data.rows) - data.starts[owners]
    for stage, rules in ((slices == 0, stepper.first), (slices > 0, stepper.later)):
        parents = {arc.variable for rule in rules for arc in rule.parents if arc.lag == "now"}
        for rows in sampling.blocks(np.flatnonzero(stage), rules):
            t = slices[rows, None]
            past = filtered.before(rows, noise) if t[0] else stepper.origin()
            inputs = {name: column_of(network, data, name, rows)[:, None] for name in network.named("input")}
            drawn = stepper.given(inputs)
            try:
                for rule in rules:
                    for name in (child for child in rule.children if child in sizes):
                        distribution = stepper.distribution(rule, t, past, drawn)
                        recorded = column_of(network, data, name, rows) if cdf else None
                        values[name][:, rows], errors[name][:, rows] = estimate(
                            rule, name, distribution, (len(rows), sampling.particles), recorded
                        )
                    if parents.intersection(rule.children):
                        drawn.update(stepper.draw(rule, t, past, drawn, {}, noise))
            except RuleFault as fault:
                row = rows[fault.point[0] if len(fault.point) == 2 else 0]
                raise DataError(f"while predicting {data.place(owners[row], slices[row])}: {fault}") from None
    return Answers(values, errors)
