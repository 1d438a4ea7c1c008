"""The records and values on which `verify` compares evaluators, kept small enough to be quick."""

import math
from dataclasses import dataclass

import numpy as np

from ..errors import Error
from ..network.bound import Bound
from ..network.expressions import Number
from ..network.ir import Network
from ..network.rulecode import compiled_rules
from ..rspn.evidence import Record, Tables
from ..runtime.rules import Params, RuleFault
from .beliefs import followed, without_behaviour
from .samples import blanked, check_rules, guess_params, whole_records

# The most entries in a record's joint, and the most of them times the labels of the largest domain.
JOINT_ENTRIES, JOINT_WORK = 1 << 12, 1 << 16
# A valid model may be undefined for some values of its unknowns and inputs, or in later slices. Each attempt
# is a scale for `guess_params` and the most slices.
ATTEMPTS = ((1.0, 6), (0.3, 6), (0.3, 3), (0.03, 3), (0.001, 3), (1.0, 2), (0.001, 2), (0.001, 1))
INPUT_DRAWS = 5


@dataclass(frozen=True)
class Trial:
    """`guesses` has the values given to the unknowns. Generated code treats complete columns apart, so each
    group of records is one batch: `as_studied` blanks only hidden cells and `ragged` any cell, both as far as
    enumeration allows; `open` is free of that limit. `planned` is drawn with the behaviour rules cut."""

    tables: Tables
    guesses: Params
    as_studied: list[Record]
    ragged: list[Record]
    open: list[Record]
    planned: list[Record]


def draw_trial(bound: Bound, seed: int, planning: bool) -> Trial:
    """Raises the last attempt's error if the model was undefined in all of them."""
    rng = np.random.default_rng(seed)
    mentioned = _mentioned(bound.network)
    for scale, longest in ATTEMPTS:
        for draw in range(INPUT_DRAWS if mentioned else 1):
            floors = {name: rng.choice(numbers) if draw else 0.0 for name, numbers in mentioned.items()}
            try:
                return _attempt(bound, rng, planning, scale, longest, floors)
            except Error as error:
                fault = error
    raise fault


def _mentioned(network: Network) -> dict[str, list[float]]:
    """For each real or count input, the numbers in the rules that read it. They hint at its range."""
    numbers = {name: {0.0, 1.0} for name in network.given if not network.is_finite(name)}
    for rule in network.rules.values():
        for name in numbers.keys() & {parent.variable for parent in rule.parents}:
            numbers[name] |= {abs(part.value) for part in network.reads(rule) if isinstance(part, Number)}
    return {name: sorted(filter(math.isfinite, found)) for name, found in numbers.items()}


def _attempt(
    bound: Bound,
    rng: np.random.Generator,
    planning: bool,
    scale: float,
    longest: int,
    floors: dict[str, float],
) -> Trial:
    network, params = bound.network, guess_params(bound, rng, scale)
    longest = min(longest, (network.horizon or longest) + 1)
    lengths = sorted({min(length, longest) for length in (1, 2, 3, longest)})
    _check_tables(network, params, longest)
    ruled = [name for name in network.variables if name not in network.given]
    hidden = dict.fromkeys(network.named("hidden"), 1.0)
    anywhere = {name: 0.8 if name in hidden else 0.3 for name in ruled}
    largest = max((len(network.domain(name)) for name in ruled if network.is_finite(name)), default=1)
    most = min(JOINT_ENTRIES, JOINT_WORK // largest)

    def batch(lengths: list[int], chances: dict[str, float], most: float) -> list[Record]:
        whole = whole_records(network, params, lengths, rng, floors)
        records = [blanked(network, record, rng, chances, most) for record in whole]
        try:
            check_rules(network, params, records)
        except RuleFault:
            # The spec need not allow for blanks in its real parents.
            parents = {parent.variable for rule in network.rules.values() for parent in rule.parents}
            kept = {name: p for name, p in chances.items() if network.is_finite(name) or name not in parents}
            records = [blanked(network, record, rng, kept, most) for record in whole]
            check_rules(network, params, records)
        return records

    planned = []
    if planning:
        cut = without_behaviour(network)
        known = followed(network)
        chances = {n: anywhere[n] if n in known else 1.0 for n in ruled if n not in cut.given}
        whole = whole_records(cut, params, [longest] * 2, rng, floors, steady=True)
        planned = [blanked(cut, record, rng, chances, math.inf) for record in whole]
    return Trial(
        Tables(network, params),
        {name: params[name] for name in bound.unknowns},
        as_studied=batch(lengths, hidden, most),
        ragged=batch(lengths, anywhere, most),
        open=batch([min(length, longest) for length in (1, 2, 4)], anywhere | hidden, math.inf),
        planned=planned,
    )


def _check_tables(network: Network, params: Params, longest: int) -> None:
    """Generated code evaluates whole tables, and sampling only the rows that it meets."""
    for key, rule in compiled_rules(network).items():
        used = [t for t in range(longest) if network.rules[key] in (network.later if t else network.first)]
        if not rule.reads_data:
            for t in used if rule.timed else used[:1]:
                rule.table(params, t)
