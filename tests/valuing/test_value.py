import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import trspn_dsl as trspn
from tests.pomdp.oracle import Oracle
from tests.strategies import specs as random_specs

CLINIC = """
horizon 3
hidden ill : bool
observed sign : bool
action test, treat : bool
param cure : prob = 0.8
initial ill ~ bernoulli(0.4)
ill | prev(ill), prev(treat) ~ bernoulli(prev(ill) * (1 - cure * prev(treat)))
sign | ill ~ bernoulli(0.7 if ill else 0.2)
observe ill if prev(test)
reward cost | test, treat = -(0.1 * test + treat)
final reward health | ill = 10 * (not ill)
"""
WAIT = {"test": False, "treat": False}


def assert_within_interval(simulated, exact):
    """Twice a 95% margin is about four standard errors."""
    assert not simulated.attrs["exact"]
    for part, (low, high) in simulated.attrs["interval"].items():
        assert abs(simulated[part] - exact[part]) <= high - low + 1e-9


@pytest.mark.parametrize(
    ("combination", "cost", "years"), [(False, 44663.45, 7.99121), (True, 50601.65, 8.93739)]
)
def test_hiv_gives_the_published_values(specs, combination, cost, years):
    model = trspn.load(specs / "hiv.dbn")
    for found in (
        model.value(inputs={"combination": combination}),
        model.value({"combination": combination}),
    ):
        assert found["cost"] == pytest.approx(-cost, abs=0.005)
        assert found["years"] == pytest.approx(years, abs=5e-6)
        assert found.attrs["exact"]


@given(random_specs(planning=True, inputs=True, states=12), st.integers(0, 99))
def test_schedules_functions_and_behaviour_match_enumeration(text, seed):
    text = "\n".join(line for line in text.splitlines() if not line.startswith("require"))
    model, rng = trspn.loads(text), random.Random(seed)
    network, horizon = model.network, model.network.horizon

    def values(name, positions):
        return [None if at is None else network.domain(name).values[at] for at in positions]

    def drawn(name, count):
        blank = [None] * (name not in network.given)
        return [rng.choice([*range(len(network.domain(name))), *blank]) for _ in range(count)]

    inputs = {name: drawn(name, horizon + 1) for name in network.named("input")}
    oracle = Oracle(model, inputs)
    inputs = {name: values(name, positions) for name, positions in inputs.items()}
    actions = network.named("action")
    do = {name: drawn(name, horizon) for name in actions if name in network.given or rng.random() < 0.6}
    schedule = {name: values(name, positions) for name, positions in do.items()}
    expected = oracle.value(lambda t, _: {name: at[t] for name, at in do.items() if at[t] is not None})
    exact = model.value(schedule or None, inputs=inputs)
    assert exact.attrs["exact"]
    np.testing.assert_allclose(exact, expected, atol=1e-9)
    assert_within_interval(model.value(schedule or None, inputs=inputs, runs=20_000), exact)

    if "o1" in network.variables:
        labels = network.domain("o1").values
        table = {name: [drawn(name, len(labels)) for _ in range(horizon)] for name in actions}

        def strategy(t, o1):
            return {name: values(name, rows[t])[labels.index(o1)] for name, rows in table.items()}

        def choose(t, now):
            return {
                name: rows[t][now["o1"]] for name, rows in table.items() if rows[t][now["o1"]] is not None
            }

        np.testing.assert_allclose(model.value(strategy, inputs=inputs), oracle.value(choose), atol=1e-9)


@given(random_specs(planning=True, states=12))
def test_a_plan_earns_its_lower_bound_by_every_route(text):
    model = trspn.loads(text)
    plan = model.solve(gap=0.05)
    exact = model.value(plan)
    assert plan.lower - 1e-8 <= exact.sum() <= plan.upper + 1e-8
    # Other text makes another world, which the plan has to read through its observations.
    np.testing.assert_allclose(trspn.loads(f"{text}\n# again").value(plan), exact, atol=1e-9)
    assert_within_interval(model.value(plan, runs=20_000), exact)


@pytest.mark.parametrize("discount", [0.95, 0.99999])
def test_endless_totals_are_geometric_sums(specs, discount):
    model = trspn.load(specs / "tiger.dbn", set={"discount": discount})
    assert model.value({"act": "open_left"})["payoff"] == pytest.approx(-45 / (1 - discount), rel=1e-9)


def test_an_endless_plan_earns_the_published_value(specs):
    model = trspn.load(specs / "tiger.dbn")
    plan = model.solve(gap=1e-4)
    exact = model.value(plan)
    assert 19.3711 <= exact["payoff"] <= 19.3721
    assert_within_interval(model.value(plan, runs=2000), exact)


def test_an_endless_factored_chain_agrees_with_a_long_horizon(specs):
    text = (specs / "network.dbn").read_text()
    endless = trspn.loads(text, set={"N": 10, "horizon": None, "discount": 0.7}).value({"reboot": 1})
    long = trspn.loads(text, set={"N": 10, "horizon": 80, "discount": 0.7}).value({"reboot": 1})
    np.testing.assert_allclose(endless, long, rtol=1e-9)


def test_an_undiscounted_total_needs_a_strategy_that_ends():
    model = trspn.loads("""
observed done : bool
action work : bool
initial done = false
done | prev(done), prev(work) ~ bernoulli(1 if prev(done) else 0.25 * prev(work))
reward time | done = -(not done)
""")
    assert model.value({"work": True})["time"] == pytest.approx(-4)
    with pytest.raises(trspn.PlanningError, match="may not be finite"):
        model.value({"work": False})


def test_a_function_of_the_history_is_exact_while_histories_are_few():
    model = trspn.loads(CLINIC)

    def look_first(history):
        last = history.iloc[-1]
        assert last["treat"] is None and list(history["t"]) == list(range(len(history)))
        return {"test": last["t"] == 0, "treat": last["ill"] is True}

    expected = [-0.1 - 0.4, 10 * (1 - 0.4 * 0.2)]
    for strategy in (look_first, lambda t, ill: {"test": t == 0, "treat": ill is True}):
        found = model.value(strategy)
        assert found.attrs["exact"]
        np.testing.assert_allclose(found, expected)
        assert_within_interval(model.value(strategy, runs=300), found)


def test_a_function_of_a_test_result_is_exact_over_a_long_horizon():
    found = trspn.loads(CLINIC, {"horizon": 40}).value(lambda ill: {"test": True, "treat": ill is True})
    # Tested in every slice, the ill are treated in slices 1 to 39, and each treatment fails one time in five.
    treatments = 0.4 * (1 - 0.2**39) / 0.8
    assert found.attrs["exact"]
    assert dict(found) == pytest.approx({"cost": -4 - treatments, "health": 10 * (1 - 0.4 * 0.2**39)})


def test_a_function_may_read_the_belief(specs):
    def open_when_sure(belief):
        return {"open_right": belief["tiger=left"] > 0.9, "open_left": belief["tiger=left"] < 0.1}

    def strategy(belief):
        return next((act for act, sure in open_when_sure(belief).items() if sure), "listen")

    model = trspn.load(specs / "tiger.dbn", set={"horizon": 3, "discount": 1})
    # Two hearings agree with probability 0.745, and then a door is opened.
    expected = -2 + 10 * 0.85**2 - 100 * 0.15**2 - 0.255
    assert model.value(strategy)["payoff"] == pytest.approx(expected)
    assert_within_interval(model.value(strategy, runs=500), {"payoff": expected})


def test_behaviour_is_not_bound_by_require():
    model = trspn.loads(CLINIC + "treat ~ bernoulli(0.5)\nrequire not treat")
    assert model.value({"test": False})["cost"] == pytest.approx(-1.5)


def test_a_plan_that_is_asked_for_each_history_earns_the_optimum():
    model = trspn.loads(CLINIC)
    assert model.value(model.solve(gap=1e-9).recommend).sum() == pytest.approx(Oracle(model).best())


def test_a_function_that_draws_at_random_is_simulated():
    model, coin = trspn.loads(CLINIC), random.Random(0)
    found = model.value(lambda: {"test": False, "treat": coin.random() < 0.5})
    assert_within_interval(found, {"cost": -1.5, "health": 10 * (1 - 0.4 * 0.6**3)})


def test_a_plan_is_valued_under_other_numbers():
    plan = trspn.loads(CLINIC).solve(gap=1e-9)
    useless = trspn.loads(CLINIC, set={"cure": 0})
    assert useless.value(plan)["health"] == pytest.approx(6)
    assert_within_interval(useless.value(plan, runs=5000), useless.value(plan))


def test_real_parents_are_simulated():
    model = trspn.loads("""
horizon 4
observed level : real
action boost : bool
initial level ~ normal(0, 1)
level | prev(level), prev(boost) ~ normal(prev(level) + prev(boost), 1)
reward height | level = level
""")
    assert_within_interval(model.value({"boost": True}), {"height": 0 + 1 + 2 + 3})
    assert model.value(lambda level: level < 0, runs=500)["height"] > 1


def test_real_leaves_need_no_cuts_and_unused_behaviour_needs_no_fit():
    model = trspn.loads(CLINIC + "observed x : real\nx | ill ~ normal(?, ?)\ntreat | sign ~ ?")
    found = model.value(WAIT)
    assert found.attrs["exact"] and found["health"] == pytest.approx(6)
    with pytest.raises(trspn.Error, match="unknowns without values: treat"):
        model.value({"test": False})


@pytest.mark.parametrize("runs", [None, 100])
@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        (None, "the action test has no rule, and nothing sets it"),
        (WAIT | {"treat": [True]}, "has 1 values, but the horizon is 3"),
        (WAIT | {"treat": [True, None, True]}, "treat has no rule, and nothing sets it in slice 1"),
        (WAIT | {"treet": True}, "no variable 'treet'; did you mean"),
        (WAIT | {"treat": "maybe"}, "treat has no label 'maybe'"),
        ({"test": True, "treat": True}, r"model.dbn:13:1: the strategy breaks `require test \+ treat <= 1`"),
        (lambda sign: {"test": True, "treat": sign}, "breaks `require"),
        (lambda history: {"test": True, "treat": True}, "breaks `require"),
        (lambda sign: {"test": False}, "treat has no rule"),
        (lambda sign: True, "must return a dict of actions"),
        (lambda sign: {"ill": True}, "only actions"),
        (lambda x, y: WAIT, "cannot be given 'x'"),
        ("wait", "a strategy is a Plan"),
    ],
)
def test_a_faulty_strategy_gets_a_message(strategy, message, runs):
    with pytest.raises(trspn.Error, match=message):
        trspn.loads(CLINIC + "require test + treat <= 1").value(strategy, runs=runs)


@pytest.mark.parametrize("runs", [None, 100])
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("horizon 3", "horizon 4", "the plan is for the horizon 3"),
        ("observe ill if prev(test)", "", "the plan reads ill in slice"),
        ("sign", "mark", "the plan reads sign"),
        ("horizon 3", "horizon 3\nrequire not treat", "breaks `require not treat`"),
    ],
)
def test_a_plan_is_refused_in_a_model_that_it_does_not_fit(old, new, message, runs):
    plan = trspn.loads(CLINIC).solve()
    with pytest.raises(trspn.Error, match=message):
        trspn.loads(CLINIC.replace(old, new)).value(plan, runs=runs)
