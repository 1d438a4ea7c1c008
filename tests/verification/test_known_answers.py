"""Records on which scaled recursions go wrong in silence, and agreement with hmmlearn's log mode."""

import numpy as np
import pandas as pd
import pytest
from hmmlearn import hmm

import trspn_dsl as trspn
from trspn_dsl.inference.engine import engine_of

GAUSSIAN = """
hidden z : 1..2
observed x : real
param mean[1..2] = {means}
initial z {start}
z | prev(z) {step}
x | z ~ normal(mean[z], 1)
"""


def gaussian(means, start="~ uniform", step="~ uniform"):
    return trspn.loads(GAUSSIAN.format(means=means, start=start, step=step))


def test_an_outlier_does_not_underflow():
    score = gaussian([0, 1]).log_likelihood(pd.DataFrame({"x": [0, 100]}))
    assert score.item() == pytest.approx(-4903.2501, abs=5e-5)


def test_a_state_that_cannot_be_reached_takes_no_mass():
    model, data = gaussian([0, 50], "= 1", "= prev(z)"), pd.DataFrame({"x": [0, 50]})
    assert model.log_likelihood(data).item() == pytest.approx(-1251.8379, abs=5e-5)
    assert model.smooth(data).to_numpy() == pytest.approx(np.array([[1, 0]] * 2))
    assert model.filter(data).to_numpy() == pytest.approx(np.array([[1, 0]] * 2))


def test_a_state_that_underflows_can_return():
    model, data = gaussian([0, 10], step="= prev(z)"), pd.DataFrame({"x": [0] * 20 + [10] * 40})
    assert model.log_likelihood(data).item() == pytest.approx(-1055.8295, abs=5e-5)
    assert model.smooth(data).to_numpy() == pytest.approx(np.array([[0, 1]] * 60))
    assert model.filter(data)["z=2"].iloc[[19, 39, 59]].tolist() == pytest.approx([0, 0.5, 1])
    assert set(model.decode(data)["z"]) == {2}


def test_smoothing_uses_the_later_rows():
    model = trspn.loads("""
        hidden z : 1..2
        observed y : 0..1
        initial z ~ uniform
        z | prev(z) ~ bernoulli(0.1 if prev(z) == 1 else 0.8)
        y | z ~ bernoulli(0.2 if z == 1 else 0.7)
    """)
    smoothed = model.smooth(pd.DataFrame({"y": [0, 1, 1, 0]}))["z=1"]
    assert smoothed.tolist() == pytest.approx([0.4579, 0.3089, 0.3374, 0.5890], abs=5e-5)


def test_many_coin_tosses_are_not_impossible():
    model = trspn.loads("observed heads : bool\nheads ~ uniform")
    score = model.log_likelihood(pd.DataFrame({"heads": [True, False] * 600}))
    assert score.item() == pytest.approx(-831.7766, abs=5e-5)


def peer_and_rules(family, states, rng):
    """An hmmlearn model with random emissions, the same emissions as lines of a spec, and their columns."""
    options = {"n_components": states, "implementation": "log", "init_params": ""}
    if family == "categorical":
        peer = hmm.CategoricalHMM(n_features=5, **options)
        peer.emissionprob_ = rng.dirichlet([0.5] * 5, states)
        table = f"param e[1..K] : dist(0..4) = {peer.emissionprob_.tolist()}"
        return peer, f"observed y : 0..4\n{table}\ny | z ~ e[z]", ["y"]
    if family == "poisson":
        peer = hmm.PoissonHMM(**options)
        peer.lambdas_ = rng.uniform(0.5, 40, (states, 1))
        rates = f"param rate[1..K] : positive = {peer.lambdas_.ravel().tolist()}"
        return peer, f"observed y : count\n{rates}\ny | z ~ poisson(rate[z])", ["y"]
    peer = hmm.GaussianHMM(covariance_type="full", **options)
    roots = rng.normal(size=(states, 2, 2))
    covariances = roots @ roots.swapaxes(1, 2) + 0.1 * np.eye(2)
    peer.n_features, peer.means_ = 2, rng.normal(80, 10, (states, 2))
    peer.covars_ = covariances * np.eye(2) if family == "normal" else covariances
    lines = f"observed a, b : real\nparam m[1..K, 1..2] = {peer.means_.tolist()}\n"
    lines += f"param c[1..K, 1..2, 1..2] = {covariances.tolist()}\n"
    if family == "normal":
        lines += "a | z ~ normal(m[z, 1], sqrt(c[z, 1, 1]))\nb | z ~ normal(m[z, 2], sqrt(c[z, 2, 2]))"
    else:
        lines += (
            "(a, b) | z ~ mvnormal([m[z, 1], m[z, 2]], [[c[z, 1, 1], c[z, 1, 2]], [c[z, 1, 2], c[z, 2, 2]]])"
        )
    return peer, lines, ["a", "b"]


@pytest.mark.parametrize("family", ["categorical", "poisson", "normal", "mvnormal"])
@pytest.mark.parametrize("chain", ["dense", "left to right"])
def test_answers_are_those_of_hmmlearn(family, chain):
    rng, states, lengths = np.random.default_rng(0), 5, [1, 2, 3, 40, 150, 700]
    peer, emissions, columns = peer_and_rules(family, states, rng)
    moves = rng.dirichlet([1] * states, states) + 3 * np.eye(states)
    moves = np.triu(np.tril(moves, 1)) if chain == "left to right" else moves
    peer.startprob_, peer.transmat_ = rng.dirichlet([1] * states), moves / moves.sum(axis=1, keepdims=True)
    model = trspn.loads(f"""
        const K = {states}
        hidden z : 1..K
        param move[1..K] : dist(1..K) = {peer.transmat_.tolist()}
        initial z ~ {peer.startprob_.tolist()}
        z | prev(z) ~ move[prev(z)]
        {emissions}
    """)
    # Short walks laid end to end, so that a left-to-right chain has to explain steps back.
    values = np.concatenate([peer.sample(32, random_state=i)[0] for i in range(sum(lengths) // 32)])
    data = model.encode(
        pd.DataFrame(values, columns=columns).assign(id=np.repeat(range(len(lengths)), lengths))
    )

    pieces = np.split(values, np.cumsum(lengths)[:-1])
    scores = model.log_likelihood(data)
    assert scores.tolist() == pytest.approx([peer.score(piece) for piece in pieces], rel=1e-10)
    # hmmlearn does not rescale its logarithms, so its posteriors hold fewer digits the lower the score.
    margin = max(1e-10, -1e-14 * scores.min())
    assert model.smooth(data).to_numpy() == pytest.approx(peer.predict_proba(values, lengths), abs=margin)
    assert (model.decode(data)["z"] - 1).tolist() == peer.predict(values, lengths).tolist()
    filtered = [peer.predict_proba(pieces[3][: t + 1])[-1] for t in range(40)]
    assert model.filter(data).loc[3].to_numpy() == pytest.approx(np.array(filtered), abs=margin)
    counts = engine_of(model.network).expect(data, model.params)[1]["z"].counts[..., 0]
    peer.params = "t"
    assert counts == pytest.approx(peer._do_estep(values, lengths)[0]["trans"], rel=100 * margin, abs=margin)


def test_a_rule_that_fails_on_the_data_says_why():
    table = pd.DataFrame({"age": [41.0] * 7, "d": [False] * 7})
    head = "input age : real\nobserved d : bool\nparam life[40..42] : prob = [.1, .2, .3]\n"
    with pytest.raises(trspn.Error, match=r"model.dbn:4.* 43, outside 40\.\.42"):
        trspn.loads(head + "d | age ~ bernoulli(life[floor(age) + t])").log_likelihood(table)
    with pytest.raises(trspn.Error, match=r"model.dbn:4.* 1\.25, outside \[0, 1\], where t = 5"):
        trspn.loads(head + "d ~ bernoulli(t / 4)").log_likelihood(table)


def test_a_model_cannot_be_changed_through_its_parameters(specs):
    model = trspn.load(specs / "tiger.dbn")
    model.params["accuracy"] = 0.5
    with pytest.raises(ValueError, match="read-only"):
        model.params["accuracy"][...] = 0.5
    assert model.params["accuracy"] == 0.85
