"""The POMDP's belief against the RSPN's filter."""

from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from ..inference.engine import engine_of
from ..network.interventions import intervene
from ..network.ir import Network
from ..pomdp.reduction import needed_rules
from ..rspn.evidence import Record
from ..runtime.rules import Params
from .comparisons import Gap, gap
from .samples import dataset_of


def without_behaviour(network: Network) -> Network:
    """The planner chooses the actions, so they say nothing about their parents."""
    return intervene(network, cut=network.named("action"))


def followed(network: Network) -> list[str]:
    """The variables whose cells tell a belief what they tell the filter. A planner sees only the interval of a
    real or count, and drops a variable that nothing seen or earned depends on."""
    children = dict.fromkeys(child for rule in needed_rules(network) for child in rule.children)
    return [name for name in children if network.is_finite(name)]


def belief_gaps(
    module: ModuleType, network: Network, params: Params, guesses: Params, records: Sequence[Record]
) -> Iterator[Gap]:
    """Follow records of `network`, which has no behaviour rule, through the generated POMDP `module`.

    Their inputs must be steady. Only the cells of `followed` variables may be recorded.
    """
    engine, data = engine_of(network), dataset_of(network, records)
    chance = [name for name in records[0].labels if name not in network.given]
    filtered = engine.filter(data, params, chance)
    settings = {"params": guesses, "inputs": _inputs(network, records[0])}
    slices = [record.head(t + 1) for record in records for t in range(record.length)]
    scores = engine.log_likelihood(dataset_of(network, slices), params)
    for row, record in enumerate(slices):
        t = record.length - 1
        seen = {
            name: record.labels[name][t]
            for name in chance
            if len(record.labels[name][t]) == 1 < len(network.domain(name))
        }
        if t == 0:
            beliefs = module.initial_belief(seen, **settings)
        else:
            chosen = {
                name: network.domain(name).values[record.labels[name][t - 1][0]]
                for name in network.named("action")
            }
            beliefs, probability = module.update(
                beliefs, module.ACTIONS.index(chosen), seen, t - 1, **settings
            )
            yield gap(np.log(probability), [scores[row] - scores[row - 1]], "the probability of what is seen")
        for name, marginal in module.marginals(beliefs, **settings).items():
            yield gap(marginal, [filtered[name][:, row]], f"the belief about {name}")


def _inputs(network: Network, record: Record) -> dict[str, Any]:
    inputs: dict[str, Any] = {}
    for name in network.named("input"):
        first = record.labels[name][0][0] if name in record.labels else None
        inputs[name] = record.numbers[name][0] if first is None else network.domain(name).values[first]
    return inputs
