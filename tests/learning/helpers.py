"""Small records, and an optimiser that knows nothing of EM, to hold fits to."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import minimize

import trspn_dsl as trspn
from trspn_dsl.network.estimates import Estimates

CHAIN = "hidden z : 1..2\ninitial z ~ ?\nz | prev(z) ~ ?\n"
STICKY = "hidden z : 1..2\ninitial z ~ [0.6, 0.4]\nz | prev(z) {\n1 -> [0.9, 0.1]\n2 -> [0.2, 0.8]\n}\n"


def record(**columns):
    """One subject."""
    return pd.DataFrame(columns).assign(id=1).rename_axis("t").reset_index()


def simulated(text, subjects=60, length=12, seed=1, **options):
    return trspn.loads(text).sample(subjects, length, seed=seed, **options)


def with_values(model, **values):
    values = {name: np.asarray(value, float) for name, value in values.items()}
    return replace(model, estimates=Estimates({**model.estimates.values, **values}))


def never_falls(fit):
    return np.diff(fit.history).min(initial=0) >= -1e-9 * (1 + abs(fit.history[-1]))


def best_by_search(model, data, **start):
    """The highest log-likelihood that Nelder and Mead's method finds over some scalar parameters."""
    data = model.encode(data)

    def loss(values):
        try:
            return -with_values(model, **dict(zip(start, values))).log_likelihood(data).sum()
        except trspn.Error:
            return np.inf

    found = minimize(loss, list(start.values()), method="Nelder-Mead", options={"xatol": 1e-4, "fatol": 1e-6})
    return -found.fun
