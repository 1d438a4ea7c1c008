"""How often the 95% intervals of a fit cover the true values, for a model with hidden states.

Run: python -m benchmarks.coverage [DATA SETS [SUBJECTS]]
"""

import sys

import pandas as pd

import trspn_dsl as trspn

SPEC = """
hidden z : 1..2
input dose : 0..1
observed x : real
observed alarm : bool

param first : dist(1..2) = ?
param mean[1..2] = ?
param sd[1..2] : positive = ?
param alarms[1..2] : prob = ?
param odds[1..2] = ?
param effect = ?

initial z ~ first
z | prev(z), dose ~ softmax([0, odds[prev(z)] + effect * dose])
x | z ~ normal(mean[z], sd[z])
alarm | z ~ bernoulli(alarms[z])
"""
# The states overlap, so that much of the information is missing.
TRUTH = {
    "first": [0.6, 0.4],
    "mean": [0, 1.5],
    "sd": [1, 0.8],
    "alarms": [0.2, 0.6],
    "odds": [-1.5, 1],
    "effect": 0.7,
}


def study(data_sets: int = 1000, subjects: int = 300, length: int = 10) -> pd.DataFrame:
    """For each unknown: its coverage, the spread of its estimates, and its mean standard error."""
    truth = trspn.loads(SPEC, params=TRUTH)
    tables = []
    for seed in range(data_sets):
        data = truth.sample(subjects, length, seed=seed, do={"dose": "uniform"})
        data.loc[seed % 7 :: 7, "x"] = None
        # Starting from the truth keeps the states' labels.
        table = truth.fit(data, prior=0).summary().table
        true = [value for name in table["parameter"].unique() for value in truth.params[name].ravel()]
        tables.append(table.assign(covered=(table["low"] <= true) & (table["high"] >= true)))
    by_name = pd.concat(tables).groupby("name", sort=False)
    return by_name.agg(coverage=("covered", "mean"), spread=("estimate", "std"), se=("se", "mean"))


if __name__ == "__main__":
    result = study(*map(int, sys.argv[1:]))
    print(result.round(4), f"\n\nmean coverage: {result['coverage'].mean():.3f}")
