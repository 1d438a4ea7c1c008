"""The interpreter is the reference for generated code, so it is itself held to scipy."""

import math

import pytest
from scipy import stats

import trspn_dsl as trspn
from trspn_dsl.network.faults import explain_fault
from trspn_dsl.network.interpret import Context, log_density
from trspn_dsl.network.rulecode import compiled_rules
from trspn_dsl.runtime.rules import RuleFault


def density(text, *values):
    network = trspn.loads(text).network
    return log_density(network.later[0], Context(network, {}), values)


@pytest.mark.parametrize(
    ("type_", "family", "peer"),
    [
        ("real", "normal(1, 2)", stats.norm(1, 2).logpdf),
        ("real", "lognormal(1, 2)", stats.lognorm(2, scale=math.e).logpdf),
        ("real", "gamma(3, 2)", stats.gamma(3, scale=0.5).logpdf),
        ("count", "poisson(2.5)", stats.poisson(2.5).logpmf),
        ("count", "poisson(0)", stats.poisson(0).logpmf),
        ("count", "negbinomial(6, 2)", stats.nbinom(2, 0.25).logpmf),
        ("count", "binomial(4, 0.3)", stats.binom(4, 0.3).logpmf),
        ("count", "binomial(3, 1)", stats.binom(3, 1).logpmf),
    ],
)
def test_log_densities(type_, family, peer):
    text = f"observed x : {type_}\nx ~ {family}"
    assert [density(text, x) for x in (0, 3, 7)] == pytest.approx(list(peer([0, 3, 7])), rel=1e-12)
    assert density(text, math.nan) == 0


def test_mvnormal_marginalises_blanks():
    covariance = [[2, 0.5, 0.3], [0.5, 1, -0.2], [0.3, -0.2, 3]]
    text = f"observed a, b, c : real\n(a, b, c) ~ mvnormal([1, 2, 3], {covariance})"
    whole = stats.multivariate_normal([1, 2, 3], covariance).logpdf([0, 1, 5])
    margin = stats.multivariate_normal([1, 3], [[2, 0.3], [0.3, 3]]).logpdf([0, 5])
    assert [density(text, 0, 1, 5), density(text, 0, math.nan, 5)] == pytest.approx(
        [whole, margin], rel=1e-12
    )


@pytest.mark.parametrize(
    ("t", "hr", "expected"),
    [
        (
            30,
            1,
            "model.dbn:3:10: error[E403]: in the rule of `x`, a probability is 1.5, outside [0, 1], where hr = 1",
        ),
        (
            1,
            math.nan,
            "model.dbn:3:10: error[E205]: in the rule of `x`, hr is blank, where hr = blank, t = 1",
        ),
    ],
)
def test_a_fault_at_run_time_is_explained(t, hr, expected):
    model = trspn.loads("input hr : real\nobserved x : bool\nx | hr ~ bernoulli(hr * t / 20)")
    with pytest.raises(RuleFault) as caught:
        compiled_rules(model.network)["x"].evaluate(model.params, t, hr)
    assert str(explain_fault(model.network, model.params, caught.value)).startswith(expected)
