"""Standard errors, and what a summary says."""

import math
import pickle

import numpy as np
import pytest

import trspn_dsl as trspn
from benchmarks.coverage import study
from tests.learning.helpers import CHAIN, STICKY, record, simulated, with_values


def test_textbook_errors_and_criteria():
    x = np.random.default_rng(0).normal(1e6, 3, 50)
    model = trspn.loads(
        "observed x : real\nobserved y : bool\nobserved n : count\nx ~ normal(?, ?)\ny ~ ?\nn ~ poisson(?)"
    )
    fit = model.fit(record(x=x, y=np.arange(50) < 10, n=np.arange(50) % 5), prior=0)
    expected = {
        "x.mean": x.std() / 50**0.5,
        "x.sd": x.std() / 10,
        "y.table[y=true]": 0.4 / 50**0.5,
        "n.rate": 0.2,
    }
    assert fit.summary().table["se"][list(expected)].to_dict() == pytest.approx(expected, rel=1e-3)
    assert fit.aic == pytest.approx(8 - 2 * fit.log_likelihood)
    assert fit.bic == pytest.approx(4 * math.log(50) - 2 * fit.log_likelihood)


def test_errors_count_the_information_that_hidden_states_lose():
    emission = "param m[1..2] = {}\nobserved x : real\nx | z ~ normal(m[z], 1)"
    data = simulated(STICKY + emission.format([0, 1]), 30, 10)
    fit = trspn.loads(STICKY + emission.format("?")).fit(data, restarts=2)

    def at(move):
        return with_values(fit.model, m=fit.model.params["m"] + move).log_likelihood(data).sum()

    steps = 1e-3 * np.eye(2)
    hessian = (
        np.array([[at(a + b) - at(a - b) - at(b - a) + at(-a - b) for a in steps] for b in steps]) / 4e-6
    )
    assert list(fit.summary().table["se"]) == pytest.approx(
        np.sqrt(np.diag(np.linalg.inv(-hessian))), rel=1e-3
    )


def test_intervals_cover_the_truth():
    assert 0.88 <= study(16, subjects=80)["coverage"].mean() < 1


def test_estimates_on_a_boundary_have_no_error():
    table = trspn.loads("observed x : {a, b, c}\nx ~ ?").fit(record(x=list("aab" * 10))).summary().table
    assert list(table["note"]) == ["", "", "on a boundary"]
    assert list(table["se"].isna()) == [False, False, True]


@pytest.mark.parametrize("mean", ["a + b", "a * b"])
def test_unknowns_that_only_act_together_are_not_identified(mean):
    model = trspn.loads(f"param a = ?\nparam b = ?\nobserved x : real\nx ~ normal({mean}, ?)")
    table = model.fit(record(x=np.arange(20.0))).summary().table
    assert list(table["note"]) == ["not identified", "not identified", ""]


def test_unknowns_that_no_row_reads_are_reported():
    text = "input u : real\nparam effect = ?\nparam cost = ?\n"
    text += "observed x : real\nx | u ~ normal(? + effect * u, 1)\nreward r = cost"
    fit = trspn.loads(text).fit(record(u=[0.0] * 4, x=[1.0, 2, 3, 4]))
    assert "no data reached effect; cost" in fit.summary().notes[0]
    assert fit.free_parameters == 2


def test_a_fit_travels_to_other_processes():
    fit = trspn.loads(CHAIN + "observed x : bool\nx | z ~ ?").fit(
        record(x=[0, 0, 1, 1]), max_iter=1, restarts=1
    )
    assert pickle.loads(pickle.dumps(fit)).summary(errors=False) == fit.summary(errors=False)


def test_a_model_without_unknowns_is_only_scored():
    fit = trspn.loads("observed x : bool\nx ~ uniform").fit(record(x=[0, 1, 1]))
    assert fit.converged and fit.log_likelihood == pytest.approx(3 * math.log(0.5))
    assert "0 free parameters" in fit.summary()
