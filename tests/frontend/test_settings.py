import numpy as np
import pandas as pd
import pytest

import trspn_dsl as trspn

SPEC = """
const K = 2
const arm = low
domain Dose = {low, high}
horizon 2 * K
hidden z : 1..K
param base : prob = ?
param risk : prob = base / 2
param cost[Dose] = [1, 2]
param moves[bool] : dist(bool) = uniform
z ~ {1: risk, else: rest}
reward r = cost[arm]
"""


def test_a_constant_sizes_what_depends_on_it():
    network = trspn.loads(SPEC, set={"K": np.int64(5), "arm": "high", "discount": 0.5}).network
    assert (len(network.domain("z")), network.horizon, network.discount) == (5, 10, 0.5)
    assert network.constants == {"K": 5, "arm": "high"}


def test_the_horizon_can_be_set_and_removed():
    assert [trspn.loads(SPEC, set={"horizon": value}).network.horizon for value in (7, None)] == [7, None]


def test_unknown_and_derived_parameters_can_be_fixed_and_known_ones_freed():
    assert trspn.loads(SPEC, set={"base": 0.5}).unknowns == ()
    assert trspn.loads(SPEC, set={"risk": 0.5}).params["risk"] == 0.5
    assert trspn.loads(SPEC, set={"base": 0.5, "cost": [1, "?"]}).unknowns == ("cost",)


@pytest.mark.parametrize(
    "settings",
    [
        {"cost": [1, 5]},
        {"cost": np.array([1.0, 5.0])},
        {"cost": {"high": 5, "low": 1}},
        {"cost": pd.Series({"high": 5, "low": 1})},
        {"cost[high]": 5},
        {"cost": 1, "cost[high]": 5},
    ],
)
def test_the_forms_of_an_array(settings):
    assert trspn.loads(SPEC, set=settings).params["cost"].tolist() == [1, 5]


def test_a_row_of_a_distribution():
    for settings in ({"moves[true]": [0, 1]}, {"moves": {False: [0.5, 0.5], True: {"true": 1}}}):
        assert trspn.loads(SPEC, set=settings).params["moves"].tolist() == [[0.5, 0.5], [0, 1]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"k": 3}, "did you mean `K`"),
        ({"z": 1}, "it is a variable"),
        ({"K": 2.5}, "whole number"),
        ({"K": "many"}, "neither a number nor a label"),
        ({"base": 2}, r"in \[0, 1\], but is 2 \(with `base` as it was set\)"),
        ({"base": float("nan")}, "nan cannot be a value"),
        ({"base": object()}, "cannot be a value"),
        ({"cost": [1, 2, 3]}, "3 items"),
        ({"cost[hihg]": 1}, "did you mean `high`"),
        ({"moves[true, true]": 1}, "one whole row"),
        ({"horizon": 0}, "at least 1"),
        ({"discount": 2}, "discount must be"),
        ({3: 1}, "no such name"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(trspn.Error, match=message):
        trspn.loads(SPEC, set=settings)
