"""Default settings find the optimum, and survive the inputs on which other libraries fail."""

import numpy as np
import pytest

import trspn_dsl as trspn
from tests.learning.helpers import CHAIN, STICKY, never_falls, record, simulated, with_values
from tests.learning.references import REFERENCES
from trspn_dsl.learning.starts import Starter

NORMAL = "observed x : real\nx | z ~ normal(?, ?)"
FAR_MEANS = CHAIN + "observed x : real\nparam mean[1..2] = [?(0), ?(100)]\nx | z ~ normal(mean[z], ?(1))"


@pytest.mark.parametrize("name", REFERENCES)
def test_published_log_likelihoods(shared_data, name):
    file, text, published = REFERENCES[name]
    model = trspn.loads(text)
    data = model.encode(shared_data / "hmm" / file, origin="first")
    fit = model.fit(data, prior=0)
    assert fit.log_likelihood == pytest.approx(published, abs=0.01)
    assert fit.model.log_likelihood(data).sum() == pytest.approx(fit.log_likelihood)
    assert fit.converged and never_falls(fit)


def test_a_row_that_no_data_reaches_stays_valid():
    fit = trspn.loads(FAR_MEANS).fit(record(x=[0, 0.1, -0.1, 100]), prior=0)
    assert fit.model.params["z.table"].sum(axis=1) == pytest.approx(1)
    assert fit.model.params["mean"] == pytest.approx([0, 100])
    assert fit.model.estimates.support["z.table"][:, 0] == pytest.approx([3, 0])
    assert "no data reached z.table[prev(z)=2]" in fit.summary()


@pytest.mark.parametrize("prior", [0, None])
def test_a_state_that_no_data_reaches_stays_valid(prior):
    fit = trspn.loads(FAR_MEANS).fit(record(x=[0, 0.1, -0.1, 0.05]), prior=prior)
    assert fit.model.params["mean"] == pytest.approx([0.0125, 100])
    assert fit.summary().table["note"].iloc[-1] == "no data reached it"


@pytest.mark.parametrize("leaf", ["x | z ~ normal(?, ?)", "x | z ~ lognormal(?, ?)", "x | z ~ gamma(?, ?)"])
def test_constant_data_floors_the_sd(leaf):
    fit = trspn.loads(f"{CHAIN}observed x : real\n{leaf}").fit(record(x=[5.0] * 20), restarts=2)
    assert np.isfinite(fit.log_likelihood) and "floored" in fit.summary()


@pytest.mark.parametrize("leaf", ["normal(?, ?)", "normal(?(0), ?(1))"])
def test_large_values_keep_their_variance(leaf):
    fit = trspn.loads(f"observed x : real\nx ~ {leaf}").fit(record(x=1e9 + np.array([1, -1] * 10)))
    assert fit.model.params["x.sd"] ** 2 == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("restarts", [1, None])
@pytest.mark.parametrize("noise", [0, 0.5])
def test_means_that_start_equal_separate(restarts, noise):
    x = np.repeat([0.0, 10, 0, 10], 10) + np.random.default_rng(0).normal(0, noise, 40)
    text = "hidden z : 1..2\nz ~ uniform\nobserved x : real\nx | z ~ normal(?(5), ?(1))"
    fit = trspn.loads(text).fit(record(x=x), restarts=restarts)
    assert fit.model.params["x.mean"] == pytest.approx([0, 10], abs=0.3)


def test_one_iteration_is_not_convergence():
    fit = trspn.loads(CHAIN + NORMAL).fit(record(x=[0, 0.1, 0.2, 10, 10.1, 10.2]), max_iter=1)
    assert not fit.converged and fit.iterations == 1 and "not converged" in fit.summary(errors=False)


def test_a_spike_on_repeated_values_is_not_preferred():
    x = np.round(np.random.default_rng(3).normal(np.repeat([0, 4], 40), 1), 1)
    x[[5, 6]] = -3.5
    fit = trspn.loads(CHAIN.replace("2", "3") + NORMAL).fit(record(x=x))
    assert fit.model.params["x.sd"].min() > 0.01


def test_one_seed_gives_one_result_and_states_come_sorted():
    data = simulated(STICKY + "observed x : real\nx | z ~ normal(-3 * z, 1)", 20, 20)
    model = trspn.loads(CHAIN + NORMAL)
    first, again, other = (model.fit(data, restarts=3, seed=seed).model.params for seed in (5, 5, 6))
    assert all(np.array_equal(first[name], again[name]) for name in first)
    assert first["x.mean"] == pytest.approx([-6, -3], abs=0.3)
    assert all(first[name] == pytest.approx(other[name], abs=1e-3) for name in first)


def test_starts_keep_their_states():
    data = simulated(STICKY + "observed x : real\nx | z ~ normal(3 * z, 1)", 20, 20)
    text = CHAIN + "observed x : real\nparam mean[1..2] = [?(7), ?(2)]\nx | z ~ normal(mean[z], ?)"
    assert trspn.loads(text).fit(data, restarts=3).model.params["mean"] == pytest.approx([6, 3], abs=0.3)


def test_an_ordered_chain_keeps_its_order_and_its_zeros():
    chain = (
        "hidden z : 1..3\ninitial z = 1\nz | prev(z) {{\n1 -> [{0}, {1}, 0]\n2 -> [0, {0}, {1}]\n3 -> 3\n}}\n"
    )
    emission = "observed x : real\nparam m[1..3] = {}\nx | z ~ normal(m[z], 1)"
    data = simulated(chain.format(0.8, 0.2) + emission.format([3, 6, 0]), 40, 15)
    fit = trspn.loads(chain.format("?", "?") + emission.format("?")).fit(data)
    assert fit.model.params["m"] == pytest.approx([3, 6, 0], abs=0.3)


@pytest.mark.parametrize("seed", [1, 6, 7, 22])
def test_an_iohmm_comes_close_to_the_model_that_made_its_data(specs, seed):
    """These have lesser summits on which each input names the states in its own way."""
    rng, model = np.random.default_rng(seed), trspn.load(specs / "iohmm.dbn")
    values = {n: rng.dirichlet(np.ones(p.shape[-1]), p.shape[:-1]) for n, p in model.params.items()}
    truth = with_values(model, **values)
    train, test = (truth.sample(3000, 20, seed=part, do={"u": "uniform"}) for part in (1, 2))
    learned = model.fit(train).model
    assert learned.log_likelihood(test).sum() == pytest.approx(truth.log_likelihood(test).sum(), rel=5e-4)


def test_a_spare_state_moves_to_where_one_state_covers_two_clusters():
    truth = "hidden z : 1..3\ninitial z ~ uniform\nz | prev(z) ~ {prev(z): 0.8, else: rest}\n"
    data = simulated(truth + "observed x : real\nx | z ~ normal(20 if z == 3 else 3 * z, 1)", 40, 20)
    model = trspn.loads(truth + "observed x : real\nparam m[1..3] = ?\nx | z ~ normal(m[z], 1)")
    data, stuck = model.encode(data), with_values(model, m=[4.5, 19.5, 20.5])
    summit = stuck.fit(data)
    assert summit.model.params["m"][1] > 15
    starter = Starter(model.network, summit.task.maximiser, data, seed=0)
    revised = starter.revised(0, summit.theta, summit.task.problem.layout.known)
    best = max((with_values(model, m=m).fit(data) for m in revised), key=lambda fit: fit.log_likelihood)
    assert np.sort(best.model.params["m"]) == pytest.approx([3, 6, 20], abs=0.3)


def test_one_long_record_is_raced_in_stretches():
    data = simulated(STICKY + "observed x : real\nx | z ~ normal(3 * z, 1)", 120, 500).assign(id=1)
    fit = trspn.loads(CHAIN + NORMAL).fit(data.assign(t=range(len(data))))
    assert fit.model.params["z.table"] == pytest.approx(np.array([[0.9, 0.1], [0.2, 0.8]]), abs=0.02)
