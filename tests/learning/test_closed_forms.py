"""M-steps with a closed form, against counting, least squares and hmmlearn."""

import numpy as np
import pandas as pd
import pytest
from hmmlearn import hmm

import trspn_dsl as trspn
from tests.learning.helpers import CHAIN, STICKY, never_falls, record, simulated, with_values
from trspn_dsl.learning.problem import problem_of

RNG = np.random.default_rng(0)


def fitted(text, data, **options):
    model = trspn.loads(text)
    assert problem_of(model.network).exact
    return model.fit(data, **{"prior": 0, "tol": 1e-10} | options).model.params


def test_unknowns_share_what_known_cells_leave():
    text = "observed x : {a, b, c, d}\nx ~ {a: ?, b: ?, c: 0.1}"
    params = fitted(text, record(x=list("aaabc")))
    assert params["x.table"] == pytest.approx([0.675, 0.225, 0.1, 0])


def test_the_prior_is_a_pseudo_count():
    params = fitted("observed x : {a, b, c}\nx ~ ?", record(x=list("aaab")), prior=2)
    assert params["x.table"] == pytest.approx(np.array([5, 3, 2]) / 10)


def test_a_named_table_pools_its_uses():
    text = "observed x, y : 0..2\nparam both : dist(0..2) = ?\nx ~ both\ny ~ both"
    assert fitted(text, record(x=[0, 0, 1], y=[2, 0, None]))["both"] == pytest.approx([0.6, 0.2, 0.2])


def test_a_probability_pools_bernoulli_and_binomial_trials():
    text = "observed x : bool\nobserved k : 0..4\nobserved n : count\nparam p : prob = ?\n"
    text += "x ~ bernoulli(1 - p)\nk ~ binomial(4, p)\nn ~ binomial(10, p)"
    params = fitted(text.replace("1 - p", "p"), record(x=[1, 0], k=[3, 4], n=[2, 5]))
    assert params["p"] == pytest.approx(15 / 30)


def test_entries_at_a_moving_label():
    text = "observed x : 0..2\nparam stay : prob = ?\ninitial x ~ uniform\nx | prev(x) ~ {prev(x): stay, else: rest}"
    assert fitted(text, record(x=[0, 0, 0, 1, 1, 2]))["stay"] == pytest.approx(3 / 5)


def test_a_label_named_twice_divides_its_count():
    text = "observed x : 0..1\nparam p : prob = ?\ninitial x = 1\nx | prev(x) ~ {0: p, prev(x): rest}"
    data = pd.DataFrame({"id": np.repeat([1, 2], 4), "t": [0, 1, 2, 3] * 2, "x": [1, 1, 0, 0, 1, 0, 0, 0]})
    assert fitted(text, data)["p"] == pytest.approx(2 / 3, abs=1e-5)


def test_a_rate_with_an_exposure():
    text = "input days : real\nobserved n : count\nparam rate : positive = ?\nn | days ~ poisson(rate * days)"
    assert fitted(text, record(days=[1, 2.5, 4], n=[3, 0, 9]))["rate"] == pytest.approx(12 / 7.5)


def test_a_tied_sd_and_a_lognormal():
    group, x = np.arange(40) % 2, RNG.lognormal(1, 0.5, 40)
    text = "input g : 0..1\nobserved x : real\nparam sd : positive = ?\nx | g ~ lognormal(?, sd)"
    means = np.array([np.log(x[group == g]).mean() for g in (0, 1)])
    params = fitted(text, record(g=group, x=x))
    assert params["x.mu"] == pytest.approx(means)
    assert params["sd"] == pytest.approx(np.std(np.log(x) - means[group]))


@pytest.mark.parametrize("offset", [0, 1e9])
def test_regression_with_a_slope_shared_by_groups(offset):
    group, u = np.arange(60) % 3, RNG.normal(size=60)
    x = group + 2 * u + RNG.normal(size=60)
    text = "input g : 0..2\ninput u : real\nobserved x : real\nparam a[0..2] = ?\nparam b = ?\n"
    text += "param sd : positive = ?\nx | g, u ~ normal(a[g] + b * u + 1, sd)"
    solution, squares = np.linalg.lstsq(np.column_stack([np.eye(3)[group], u]), x - 1)[:2]
    params = fitted(text, record(g=group, u=u + offset, x=x))
    assert params["b"] == pytest.approx(solution[3], rel=1e-5)
    assert params["sd"] == pytest.approx(np.sqrt(squares[0] / 60), rel=1e-5)


def test_regression_on_the_last_reading_skips_rows_by_their_guard():
    x = np.cumsum(RNG.normal(size=50))
    text = "observed x : real\nparam a = ?\nparam b = ?\nx | last(x) {\n"
    text += "if missing(last(x)) -> normal(0, 1)\nelse -> normal(a + b * last(x), ?)\n}"
    params = fitted(text, record(x=x))
    assert [params["b"], params["a"]] == pytest.approx(np.polyfit(x[:-1], x[1:], 1))


def test_mvnormal_with_a_blank_member_has_andersons_estimate():
    x = RNG.normal(size=80)
    y = np.where(np.arange(80) < 50, x + RNG.normal(size=80), np.nan)
    params = fitted("observed x, y : real\n(x, y) ~ mvnormal(?, ?)", record(x=x, y=y))
    slope, intercept = np.polyfit(x[:50], y[:50], 1)
    noise = np.var(y[:50] - slope * x[:50])
    covariance = [[x.var(), slope * x.var()], [slope * x.var(), noise + slope**2 * x.var()]]
    assert params["x, y.covariance"] == pytest.approx(np.array(covariance), rel=1e-4)
    means = np.hstack([value for name, value in params.items() if "mean" in name])
    assert means == pytest.approx([x.mean(), intercept + slope * x.mean()], abs=1e-4)


def test_one_iteration_is_one_pass_of_baum_welch():
    data = simulated(STICKY + "observed x : real\nx | z ~ normal(3 * z, 1)", 20, 15)
    start = {
        "initial z.table": [0.5, 0.5],
        "z.table": [[0.7, 0.3], [0.4, 0.6]],
        "x.mean": [7, 2],
        "x.sd": [1, 1],
    }
    model = with_values(trspn.loads(CHAIN + "observed x : real\nx | z ~ normal(?, ?)"), **start)
    fit = model.fit(data, max_iter=1, restarts=1, prior=0)
    peer = hmm.GaussianHMM(2, n_iter=1, init_params="", covars_prior=0)
    peer.startprob_, peer.transmat_ = np.array(start["initial z.table"]), np.array(start["z.table"])
    peer.means_, peer.covars_ = np.array([[7.0], [2.0]]), np.ones((2, 1))
    peer.fit(data[["x"]], [15] * 20)
    assert fit.model.params["z.table"] == pytest.approx(peer.transmat_)
    assert fit.model.params["x.mean"] == pytest.approx(peer.means_.ravel())
    assert fit.model.params["x.sd"] ** 2 == pytest.approx(peer.covars_.ravel())
    assert fit.log_likelihood == pytest.approx(peer.score(data[["x"]], [15] * 20))
    assert fit.history[-1] == fit.log_likelihood and len(fit.history) == 2 and never_falls(fit)
