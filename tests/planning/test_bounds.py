"""Both bounds are true whenever a search stops, and the plan that is delivered earns the lower one."""

import os
import signal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import trspn_dsl as trspn
from tests.planning.flat import Flat, random_flat
from tests.planning.following import earned
from tests.pomdp.oracle import Oracle
from tests.strategies import specs as random_specs

SEEDS = st.integers(0, 10_000)


class Rounds(list):
    """A progress function that keeps the bounds, and presses Ctrl-C after `most` rounds."""

    def __init__(self, most=None):
        self.most = most

    def __call__(self, lower, upper, seconds):
        self.append((lower, upper))
        if len(self) == self.most:
            raise KeyboardInterrupt

    def enclose(self, value, rounding):
        return all(lower - rounding <= value <= upper + rounding for lower, upper in self)


@settings(max_examples=settings().max_examples // 2)
@given(random_specs(planning=True, states=8))
def test_bounds_and_recommendations_equal_an_exhaustive_search(text):
    model = trspn.loads(text, set={"horizon": min(2, trspn.loads(text).network.horizon)})
    oracle, plan = Oracle(model), model.solve(gap=0)
    best = pytest.approx(oracle.best(), abs=1e-9)
    assert (plan.lower, plan.upper, plan.stopped) == (best, best, "gap")
    assert earned(oracle, plan) == best


@given(SEEDS, st.integers(2, 12), st.integers(2, 6), st.sampled_from([0.9, 1]))
def test_every_round_encloses_the_value_of_a_flat_model(seed, states, horizon, discount):
    flat, rounds = random_flat(seed, states, discount=discount), Rounds()
    plan = flat.model(horizon=horizon).solve(gap=0, progress=rounds)
    best, rounding = flat.best(horizon), 1e-9 * np.abs(flat.rewards).max()
    assert rounds.enclose(best, rounding)
    assert (plan.lower, plan.upper) == pytest.approx((best, best), abs=rounding)


@given(SEEDS, st.integers(2, 6), st.sampled_from([0.5, 0.95, 0.9999, 1]), st.integers(1, 12))
def test_an_endless_plan_earns_its_lower_bound_after_any_round(seed, states, discount, most):
    flat, rounds = random_flat(seed, states, discount=discount), Rounds(most)
    plan = flat.model().solve(gap=0, progress=rounds)
    value = flat.earned(plan)
    assert rounds.enclose(value, 1e-9 * abs(value))
    assert plan.lower - 1e-9 * abs(value) <= value <= plan.upper + 1e-9 * abs(value)


@settings(max_examples=settings().max_examples // 2)
@given(SEEDS, st.sampled_from([0.6, 0.9]))
def test_endless_bounds_enclose_value_iteration_on_a_fine_grid(seed, discount):
    flat, rounds = random_flat(seed, states=2, discount=discount), Rounds(30)
    grid, values = np.linspace(0, 1, 1001), np.zeros(1001)
    beliefs = np.c_[1 - grid, grid]
    joint = np.einsum("bs,asz,azo->baoz", beliefs, flat.moves, flat.findings)
    mass = joint.sum(axis=3)
    for _ in range(200):
        later = np.interp(joint[..., 1] / np.maximum(mass, 1e-300), grid, values)
        values = (beliefs @ flat.rewards.T + discount * (mass * later).sum(axis=2)).max(axis=1)
    best, error = np.interp(flat.start[1], grid, values), 1e-3 * np.abs(flat.rewards).max()
    plan = flat.model().solve(gap=error, progress=rounds)
    assert rounds.enclose(best, error)
    assert plan.lower == pytest.approx(best, abs=2 * error)


def test_observations_that_rule_out_most_states_split_the_search():
    rng, states = np.random.default_rng(0), np.arange(160)
    moves = rng.random((2, 160, 160)) * (rng.random((2, 160, 160)) < 0.03) + 0.1 * np.eye(160)
    findings = np.broadcast_to(np.eye(8)[states % 8], (2, 160, 8))
    moves /= moves.sum(axis=2, keepdims=True)
    flat = Flat(np.full(160, 1 / 160), moves, findings, rng.normal(size=(2, 160)), 0.9)
    plan, best = flat.model(horizon=4).solve(gap=0), pytest.approx(flat.best(4))
    assert (plan.lower, plan.upper, plan.recommend().value) == (best, best, best)


@pytest.mark.parametrize(
    "options, reason",
    [({"time_limit": 0}, "time"), ({"time_limit": 0.02}, "time"), ({"memory_limit": "50kB"}, "memory")],
)
def test_a_limit_leaves_a_plan_that_earns_its_bound(options, reason):
    flat = random_flat(0, states=8, observations=2, discount=0.95)
    plan = flat.model().solve(gap=0, **options)
    assert plan.stopped == reason and f"{reason} limit" in str(plan)
    assert plan.lower - 1e-9 <= flat.earned(plan) <= plan.upper
    assert plan.recommend().value >= plan.lower - 1e-9


def test_ctrl_c_keeps_the_plan_and_gives_the_key_back(specs):
    model = trspn.load(specs / "vsd.dbn", set={"months": 6})
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    plan = model.solve(gap=0, progress=lambda *_: os.kill(os.getpid(), signal.SIGINT))
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert plan.stopped == "interrupt"
    assert plan.lower - 1e-9 <= model.value(plan).sum() <= 74.58639 and plan.upper >= 74.56888


@pytest.mark.parametrize("rounds", [1, 2, 3, 4])
def test_printed_bounds_are_rounded_outward(rounds):
    plan = random_flat(0, states=8).model().solve(gap=0, progress=Rounds(rounds))
    lower, upper = (float(line.split()[1]) for line in str(plan).splitlines()[1:3])
    assert lower <= plan.lower and plan.upper <= upper and upper - lower <= 1.3 * plan.gap


def test_a_search_that_closes_gives_the_same_plan_every_time(specs):
    first, second = (trspn.load(specs / "tiger.dbn").solve() for _ in range(2))
    assert (first.lower, first.upper) == (second.lower, second.upper)
    assert np.array_equal(first.graph.edges, second.graph.edges)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"gap": -1}, "gap must be a number, 0 or more"),
        ({"gap": float("nan")}, "gap must be"),
        ({"time_limit": "soon"}, "time_limit must be"),
        ({"memory_limit": "plenty"}, "a size such as 500MB"),
        ({"progress": "yes"}, "progress must be"),
    ],
)
def test_faulty_options_get_a_message(specs, options, message):
    with pytest.raises(trspn.Error, match=message):
        trspn.load(specs / "tiger.dbn").solve(**options)
