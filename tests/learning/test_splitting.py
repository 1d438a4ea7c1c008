"""Leaves become mixtures where BIC supports it, and only there."""

import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

import trspn_dsl as trspn
from tests.learning.helpers import CHAIN, STICKY, never_falls, record, simulated
from trspn_dsl.network.ir import Split
from trspn_dsl.network.mixtures import split_network

RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def humps():
    """The first state has two humps, and the second one."""
    truth = STICKY + "hidden side : bool\nside ~ uniform\nobserved x : real\n"
    data = simulated(truth + "x | z, side ~ normal(20 if z == 2 else 6 * side, 1)", 30, 20)
    model = trspn.loads(CHAIN + "observed x : real\nx | z ~ normal(?, ?)")
    return model, data, model.fit(data, split_leaves=True, restarts=2)


def test_only_the_leaf_with_two_humps_is_split(humps):
    model, data, fit = humps
    assert fit.model.network.splits == (Split("x", 0, (0,), 2),)
    assert sorted(fit.model.params["x.mean by component"][0]) == pytest.approx([0, 6], abs=0.3)
    assert fit.bic < model.fit(data, restarts=2).bic and fit.free_parameters == 10 and never_falls(fit)
    assert "split x[z=1] into a mixture of 2" in fit.summary()


def test_a_split_model_verifies_and_survives_a_file(humps, tmp_path):
    model, data, fit = humps
    assert fit.model.verify().ok
    fit.model.save_params(tmp_path / "fit.yaml")
    again = trspn.loads(model.network.source.text, params=tmp_path / "fit.yaml")
    assert again.log_likelihood(data).sum() == pytest.approx(fit.log_likelihood, abs=1e-9)
    assert again.fit(data, split_leaves=True).log_likelihood == pytest.approx(fit.log_likelihood, abs=1e-3)


def test_a_joint_normal_mixture_is_that_of_scikit_learn():
    points = RNG.normal(size=(450, 2)) + np.repeat([[0, 0], [5, 1], [2, 6]], 150, axis=0)
    model = trspn.loads("observed x, y : real\n(x, y) ~ mvnormal(?, ?)")
    fit = model.fit(record(x=points[:, 0], y=points[:, 1]), split_leaves=True, prior=0)
    peer = GaussianMixture(3, tol=1e-9, reg_covar=0, random_state=0).fit(points)
    assert fit.bic == pytest.approx(peer.bic(points), abs=1e-2)


@pytest.mark.parametrize(
    ("leaf", "values", "components"),
    [
        ("real\nx ~ normal(?, ?)", RNG.normal(size=400), []),
        ("real\nx ~ normal(?, ?)", RNG.normal(0, [1, 1, 1, 8], (100, 4)), [2]),
        ("real\nx ~ gamma(?, ?)", RNG.gamma(30, [1, 4], (150, 2)), [2]),
        ("count\nx ~ poisson(?)", RNG.poisson([2, 20], (150, 2)), [2]),
    ],
)
def test_each_family(leaf, values, components):
    fit = trspn.loads(f"observed x : {leaf}").fit(record(x=values.ravel()), split_leaves=3)
    assert [split.components for split in fit.model.network.splits] == components


@pytest.mark.parametrize(
    "split",
    [Split("z", 0, (0,), 2), Split("x", 1, (0,), 2), Split("x", 0, (2,), 2), Split("x", 0, (0,), 10**9)],
)
def test_a_split_that_the_spec_lacks_is_refused(humps, split):
    with pytest.raises(trspn.Error):
        split_network(humps[0].network, [split])


def test_a_spike_in_one_leaf_leaves_the_other_splits_standing():
    rng = np.random.default_rng(0)
    heaped = np.where(rng.random(600) < 0.2, 1.5, rng.normal(size=600))
    data = record(a=rng.normal(6 * rng.integers(2, size=600)), b=heaped)
    fit = trspn.loads("observed a, b : real\na, b ~ normal(?, ?)").fit(data, split_leaves=2)
    assert [split.rule for split in fit.model.network.splits] == ["a"]
