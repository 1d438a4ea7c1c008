"""Enumeration with `do`, and small models whose answers are known in closed form."""

import numpy as np

from trspn_dsl.rspn.evidence import Record, Tables
from trspn_dsl.verification.enumeration import Joint
from trspn_dsl.verification.samples import blanked, whole_records

# A sicker patient is treated more often, so seeing a treatment and giving it differ.
CLINIC = """
hidden sick : bool
observed fever : bool
action drug : bool
initial sick ~ bernoulli(0.3)
sick | prev(sick), prev(drug) {
    true, true  -> bernoulli(0.4)
    true, false -> bernoulli(0.9)
    else        -> bernoulli(0.1)
}
fever | sick ~ bernoulli(0.8 if sick else 0.1)
drug | sick ~ bernoulli(0.7 if sick else 0.2)
"""

AUTOREGRESSION = """
observed x : real
initial x ~ normal(0, 1)
x | prev(x) ~ normal(1 + 0.5 * prev(x), 2)
"""


class JointAfterDo(Joint):
    """The joint without the factors of the `done` cells."""

    def __init__(self, model, record, done):
        self.done = set(done)
        super().__init__(Tables(model.network, model.params), record)

    def factors(self):
        return ((rule, t) for rule, t in super().factors() if (rule.children[0], t) not in self.done)


def some_records(model, lengths, rng, most=200):
    """Drawn records with blanks in hidden and finite cells, small enough to enumerate."""
    network = model.network
    chances = {
        name: 0.9 if variable.role == "hidden" else 0.3
        for name, variable in network.variables.items()
        if name not in network.given and variable.domain
    }
    records = whole_records(network, model.params, lengths, rng)
    return [blanked(network, record, rng, chances, most) for record in records]


def record_with(network, length, cells):
    """A record that is blank but for `cells`: positions that a cell may take, or a number."""
    labels = {
        name: [tuple(range(len(v.domain)))] * length for name, v in network.variables.items() if v.domain
    }
    numbers = {name: [np.nan] * length for name, v in network.variables.items() if not v.domain}
    for (name, t), value in cells.items():
        (labels if name in labels else numbers)[name][t] = value
    return Record(length, labels, numbers)


def cells_of(record):
    columns = {**record.labels, **record.numbers}
    return {(name, t): value for name, column in columns.items() for t, value in enumerate(column)}


def label_columns(network, name):
    return [f"{name}={label}" for label in network.domain(name).labels]
