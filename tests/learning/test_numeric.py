"""Unknowns inside expressions, against scipy's estimates and a search that uses no derivatives."""

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression

import trspn_dsl as trspn
from tests.learning.helpers import STICKY, best_by_search, never_falls, record, simulated

RNG = np.random.default_rng(0)

# The true values, and the rest of the spec.
MODELS = {
    "hazard": ({"r : positive": 0.1}, "observed x : bool\nx ~ bernoulli(1 - exp(-r * t))"),
    "linear probability": ({"a": 0.1, "b": 0.05}, "observed x : bool\nx ~ bernoulli(a + b * t)"),
    "rest": ({"p : prob": 0.5, "q : prob": 0.4}, "observed x : 0..2\nx ~ [p, q, rest]"),
    "formula": (
        {"r : positive": 0.4},
        STICKY + "param by[1..2] : prob = [r / 2, r ^ 0.3]\nobserved x : bool\nx | z ~ bernoulli(by[z])",
    ),
    "decay": (
        {"a": 80, "k : positive": 0.3},
        STICKY + "observed x : real\nx | z ~ normal(a * z * exp(-k * t), 2)",
    ),
    "spread": (
        {"m : positive": 4, "c": 0.2},
        "observed x : real\nx ~ normal(m * (1 + t), c * m * sqrt(1 + t))",
    ),
    "negbinomial": (
        {"m": 1, "k : positive": 2},
        STICKY + "observed x : count\nx | z ~ negbinomial(exp(m * z), k)",
    ),
    "correlation": (
        {"s : positive": 2, "rho": -0.6},
        "observed x, y : real\n(x, y) ~ mvnormal([0, 1], [[s ^ 2, rho * s], [rho * s, 1]])",
    ),
    "functions": ({"a": 1.5}, "observed x : real\nx ~ normal(max(a * t, 4) + abs(a - t) / log(2 + a), 1)"),
    "tied to a table": (
        {"p : prob": 0.3},
        "observed x, y : bool\nx ~ bernoulli(p)\ny | x ~ bernoulli(sigmoid(logit(p) + x))",
    ),
}


def declared(values, unknown):
    return "".join(f"param {name} = {'?' if unknown else value}\n" for name, value in values.items())


@pytest.mark.parametrize("name", MODELS)
def test_reaches_the_maximum(name):
    values, text = MODELS[name]
    data = simulated(declared(values, False) + text, 30, 10)
    if name == "correlation":
        data.loc[::3, "y"] = np.nan
    model = trspn.loads(declared(values, True) + text)
    fit = model.fit(data, prior=0, restarts=2)
    best = best_by_search(model, data, **{name.split()[0]: value for name, value in values.items()})
    assert fit.log_likelihood == pytest.approx(best, abs=1e-3)
    assert fit.converged and never_falls(fit)


def test_gamma():
    x = RNG.gamma(3, 40, 200)
    params = trspn.loads("observed x : real\nx ~ gamma(?, ?)").fit(record(x=x)).model.params
    shape, _, scale = stats.gamma.fit(x, floc=0)
    assert [params["x.shape"], params["x.rate"]] == pytest.approx([shape, 1 / scale], rel=1e-4)


def test_multinomial_regression_on_a_large_covariate():
    age = RNG.normal(60, 10, 400)
    x = (np.outer(age - 60, [0, 0.1, -0.05]) + RNG.gumbel(size=(400, 3))).argmax(axis=1)
    model = trspn.loads(
        "input age : real\nobserved x : 0..2\nx | age ~ softmax([0, ? + ? * age, ? + ? * age])"
    )
    peer = LogisticRegression(C=np.inf, tol=1e-10).fit(age[:, None] - 60, x)
    best = peer.predict_log_proba(age[:, None] - 60)[np.arange(400), x].sum()
    assert model.fit(record(age=age, x=x), prior=0).log_likelihood == pytest.approx(best, abs=1e-4)


def test_a_mean_for_each_phase():
    x = RNG.normal(size=60)
    model = trspn.loads("observed x : real\nparam by[0..2] = ?\nx ~ normal(by[t % 3], ?)")
    assert model.fit(record(x=x)).model.params["by"] == pytest.approx(x.reshape(-1, 3).mean(axis=0), abs=1e-5)


def test_a_curve_is_found_at_the_scale_of_its_data():
    text = "input u : real\nobserved x : real\nparam top = ?\nparam half : positive = ?\n"
    model = trspn.loads(text + "param h : positive = ?\nx | u ~ normal(top * u^h / (half^h + u^h), 2)")
    rng = np.random.default_rng(0)
    u = rng.uniform(1, 1000, 300)
    data = record(u=u, x=rng.normal(-25 * u**2 / (300**2 + u**2), 2))
    best = best_by_search(model, data, top=-25, half=300, h=2)
    assert model.fit(data).log_likelihood == pytest.approx(best, abs=0.01)


def test_a_threshold_in_a_guard():
    u = RNG.uniform(0, 100, 200)
    x = 5.0 * (u > 63) + RNG.normal(size=200)
    text = "input u : real\nobserved x : real\nparam cut = ?\n"
    text += "x | u {\nif u > cut -> normal(?, 1)\nelse -> normal(?, 1)\n}"
    fit = trspn.loads(text).fit(record(u=u, x=x))
    assert u[u < 63].max() <= fit.model.params["cut"] < u[u > 63].min()
    assert never_falls(fit)


def test_an_optimum_at_the_edge_of_validity():
    model = trspn.loads("param p : prob = ?\nparam q : prob = ?\nobserved x : 0..2\nx ~ [p, q, rest]")
    fit = model.fit(record(x=[0] * 30 + [1] * 10), prior=0)
    assert [fit.model.params[name] for name in "pq"] == pytest.approx([0.75, 0.25], abs=1e-4)
    assert set(fit.summary().table["note"]) == {"on a boundary"}


@pytest.mark.parametrize("risk", ["sigmoid(? + ? * u)", "1 / (1 + exp(? + ? * u))"])
def test_the_default_prior_keeps_separated_data_possible(risk):
    model = trspn.loads(f"input u : real\nobserved x : bool\nx | u ~ bernoulli({risk})")
    u = np.linspace(-5, 5, 40)
    fit = model.fit(record(u=u, x=u > 0))
    assert fit.converged and never_falls(fit)
    assert np.isfinite(fit.model.log_likelihood(record(u=[5.0, -5.0], x=[False, True]))).all()


def test_a_spread_inside_an_expression_is_floored_too():
    fit = trspn.loads("observed x : real\nx ~ normal(?, exp(?))").fit(record(x=[5.0] * 20))
    assert np.isfinite(fit.log_likelihood) and "floor" in fit.summary()


def test_no_valid_start_is_an_error_that_says_what_to_do():
    model = trspn.loads("observed x : bool\nparam p : positive = ?\nx ~ bernoulli(1.5 + p)")
    with pytest.raises(trspn.Error, match=r"model.dbn:3.*\?\(0.1\)"):
        model.fit(record(x=[True, False]))


@pytest.mark.parametrize("role", ["hidden", "observed"])
def test_competing_risks_do_not_start_with_nothing_left(role):
    text = f"""
        param p : prob = ?
        param q : prob = ?
        {role} x : {{well, ill, dead}}
        observed o : bool
        o | x ~ bernoulli(0.9 if x == ill else 0.1)
        initial x = well
        x | prev(x) {{
            well -> {{ill: p, dead: q, well: rest}}
            ill -> {{dead: 0.3, ill: rest}}
            dead -> dead
        }}"""
    truth = trspn.loads(text, set={"p": 0.2, "q": 0.1})
    table = truth.sample(300, 8, seed=1)
    for prior in (0, None):
        assert trspn.loads(text).fit(table, prior=prior).log_likelihood >= truth.log_likelihood(table).sum()
