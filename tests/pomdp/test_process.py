import numpy as np
import pytest
from scipy import stats

import trspn_dsl as trspn
from trspn_dsl.planning.problem import open_process
from trspn_dsl.runtime.pomdp_tables import Store

BASE = """
hidden z : bool
action a : bool
initial z ~ uniform
z | prev(z), prev(a) ~ bernoulli(0.3 + 0.2 * prev(z) + 0.1 * prev(a))
reward r | z, a = z - a
"""


def opened(text, **options):
    return open_process(trspn.loads(text), **options)


def test_vsd_keeps_only_what_crosses_time_and_can_be_reached(specs):
    process = open_process(trspn.load(specs / "vsd.dbn"))
    assert (process.layout.visible, set(process.layout.hidden)) == (("death",), {"size", "shunt", "pmart"})
    states = process.hidden_states(0)
    assert process.size(0) < 64 and not (states["shunt"][states["size"] == 0]).any()
    assert (len(process.actions), len(process.all_moves(0))) == (64, 8)
    # Once the shunt is revealed, symptoms and cyanosis say nothing more.
    cath = process.action_of(dict.fromkeys(process.layout.actions, 0) | {"cath": 1})
    assert [len(kernel.likelihood) for kernel in process.kernels(3, 0, cath)] == [4, 4]


def test_the_full_model_has_62_state_variables(specs):
    model = trspn.load(specs / "vsd_full.dbn")
    assert len(model.network.named("hidden") + model.network.named("observed")) == 62
    process = open_process(model)
    mass = process.all_start()
    for t in range(3):
        mass = process.advance(t, np.eye(len(process.all_moves(t)))[:, :1] * mass)
    forecast = model.forecast(None, 4, ["size"], do=dict.fromkeys(process.layout.actions, False))
    np.testing.assert_allclose(np.bincount(process.states.all.position("size"), mass), forecast.iloc[-1])


def test_like_sensors_merge_into_their_count():
    sensors = "observed s[1..10] : bool\nfor i in 1..10 {\ns[i] | z ~ bernoulli(0.8 if z else 0.3)\n}"
    (kernel,) = opened(f"horizon 2\n{BASE}{sensors}").kernels(0, 0, 0)
    expected = stats.binom.pmf(np.arange(11)[:, None], 10, [0.3, 0.8])
    np.testing.assert_allclose(kernel.likelihood, expected)


def test_a_barren_chain_is_dropped_and_a_variable_always_revealed_is_visible():
    process = opened(
        f"horizon 2\n{BASE}hidden c : 0..9\ninitial c = 0\nc | prev(c), z ~ uniform\nobserve z if true"
    )
    assert (process.layout.visible, process.layout.hidden, process.fully_observed) == (("z",), (), True)


def test_a_large_ring_is_a_chain_that_agrees_with_its_matrix(specs):
    process = open_process(trspn.load(specs / "network.dbn", set={"N": 11}))
    move = process.transitions(0, 0, 3)[0].move
    up = np.array(list(process.hidden_states(0).values()))
    state = 1234
    stays = np.where(np.roll(up[:, state], -1), 0.97, 0.7) * up[:, state]
    stays[2] = 1
    row = np.where(up, stays[:, None], 1 - stays[:, None]).prod(axis=0)
    assert move.kind == "chain"
    np.testing.assert_allclose(move.push(np.eye(1, 2048, state))[0], row, atol=1e-15)
    assert move.pull(np.arange(2048.0)[None])[0, state] == pytest.approx(row @ np.arange(2048))


def test_rocksample_has_beliefs_of_2048_entries(shared_data):
    process = open_process(trspn.load(shared_data / "pomdp" / "RockSample_11_11.pomdpx"))
    assert (process.visible_count, process.size(0)) == (122, 2048)


@pytest.mark.parametrize("correlation", [0, 0.6, -0.99])
def test_jointly_normal_variables_are_cut_into_boxes(correlation):
    covariance = [[4, 2 * correlation], [2 * correlation, 1]]
    lines = f"observed x : real cuts [0, 1]\nobserved y : real cuts [0.5]\n(x, y) | z ~ mvnormal([z, 0], {covariance})"
    process = opened(f"horizon 1\n{BASE}{lines}")
    (table,) = process.tables.of([process.layout.later[-1]], 1, {"z": 1})
    box = stats.multivariate_normal([1, 0], covariance).cdf([1, 0.5], lower_limit=[0, -np.inf])
    assert table.aligned(("x", "y"))[1, 0] == pytest.approx(box, abs=1e-8)
    assert process.labels("x") == ("<0", "0 to <1", ">=1")


def test_real_inputs_reach_rules_through_their_summaries():
    rule = "y | recent(u, 1) ~ bernoulli(0 if missing(recent(u, 1)) else recent(u, 1))"
    text = f"horizon 3\ninput u : real\nobserved y : bool\n{rule}"
    process = opened(f"{text}\ntransition reward r | y = y", inputs={"u": [0.9, None, 0.4]})
    assert [process.rewards(t, 0).item() for t in range(3)] == pytest.approx(
        [0.9, 0.9, (0.9 / 4 + 0.4) / 1.25]
    )


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("discount 0.9\nreward late | z = z * t", "model.dbn:8:1: the reward late reads t"),
        ("discount 0.9\nobserve z if t > 2", ":8:1: `observe z` reads t"),
        ("discount 0.9\nrequire a or t > 2", ":8:1: `require` reads t"),
        ("discount 0.9\nfinal reward end | z = z", ":8:1: the final reward end is never earned"),
        (
            "horizon 2\nobserved x : count\nx ~ poisson(1)",
            r":8:\d+: a plan cannot branch on the count variable x",
        ),
        (
            "horizon 2\nobserved x : real cuts [0]\nx ~ normal(0, 1)\nreward s | x = x",
            ":10:1: .* x feeds the reward s",
        ),
        ("horizon 2\nobserved x : real cuts [0]\nx | last(x) ~ normal(0, 1)", ":9:1: .* x is a parent of x"),
        ("horizon 2\nobserved y : bool\ny | z ~ ?", "unknowns without values: y"),
        ("horizon 2\naction b[1..40] : bool", r"action sets"),
        (
            "horizon 2\nobserved c[1..40] : bool\nfor i in 1..40 {\ninitial c[i] = true\n"
            "c[i] | prev(c[i]) ~ uniform\n}",
            "interface",
        ),
    ],
)
def test_what_cannot_be_planned_is_refused_with_its_line(lines, message):
    with pytest.raises(trspn.Error, match=message):
        opened(BASE + lines)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "the input u is read in slice 0 and has no value"),
        ({"inputs": {"v": 1}}, "no input called 'v'"),
        ({"inputs": {"u": 7}}, "u has no label 7"),
        ({"inputs": {"u": [1]}}, "u is read in slice 1, but its list has only 1"),
        ({"inputs": {"u": 1}, "weights": {"q": 1}}, "no reward called 'q'"),
        ({"inputs": {"u": 1}, "weights": {"r": "2"}}, "must be a finite number"),
    ],
)
def test_faulty_inputs_and_weights_get_a_message(options, message):
    with pytest.raises(trspn.Error, match=message):
        process = opened(f"horizon 2\ninput u : 0..2\nreward s | u = u\n{BASE}", **options)
        process.all_rewards(0), process.all_rewards(1)


def test_too_many_observation_classes_are_refused_before_they_are_made():
    text = "horizon 2\nobserved s[1..40] : bool\nfor i in 1..40 {\ns[i] | z ~ bernoulli(0.5 + z * sqrt(i) / 17)\n}"
    with pytest.raises(trspn.LimitError, match="joint observations of s"):
        open_process(trspn.loads(text + BASE, limits={"table_cells": 10_000})).start()


def test_a_full_store_keeps_what_it_has_and_the_latest_slice():
    store, made = Store(budget=2), []
    for t in [0, 1, 2, 2, 3, 0, 1, 2]:
        store.get(t, "key", lambda t=t: made.append(t) or [t], len)
    assert made == [0, 1, 2, 3, 2]
