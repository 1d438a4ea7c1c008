"""Values that were published, recorded from other solvers, or can be worked out by hand."""

import csv

import numpy as np
import pytest

import trspn_dsl as trspn
from tests.planning.flat import random_flat
from trspn_dsl.planning.walking import plan_flows

CURE = """
observed ill : bool
action care : {watch, treat}
initial ill = true
ill | prev(ill), prev(care) {
    false, _ -> false
    _, watch -> bernoulli(0.9)
    _, treat -> bernoulli(0.5)
}
reward cost | ill, care = -ill * (1 if care == watch else 3)
"""


def recorded(shared_data, name):
    with open(shared_data / "pomdp" / name) as file:
        return list(csv.DictReader(file))


def test_every_exact_value_is_met(shared_data):
    for row in recorded(shared_data, "exact_values.csv"):
        settings = {"horizon": int(row["horizon"]), "discount": float(row["discount"])}
        plan = trspn.load(shared_data / "pomdp" / row["file"], set=settings).solve(gap=1e-7)
        assert (plan.lower, plan.upper) == pytest.approx((float(row["value"]),) * 2, abs=1e-6), row


def test_bounds_overlap_every_interval_of_sarsop(shared_data):
    rows = recorded(shared_data, "sarsop_bounds.csv")
    for name in {row["file"] for row in rows}:
        plan = trspn.load(shared_data / "pomdp" / name).solve(time_limit=0.1)
        for row in (row for row in rows if row["file"] == name):
            six_digits = 5e-6 * abs(float(row["upper"]))
            assert plan.lower <= float(row["upper"]) + six_digits, row
            assert plan.upper >= float(row["lower"]) - six_digits, row


@pytest.mark.parametrize(
    "name, settings, least, most",
    [
        ("tiger", {}, 19.3711, 19.3721),
        ("tiger", {"horizon": 10, "discount": 1}, 9.4381675, 9.4381685),
        ("vsd", {"months": 1}, 74.9583665, 74.9583675),
        ("vsd", {"months": 6}, 74.56888, 74.58639),
        ("vsd", {}, 73.38307, 73.40853),
    ],
)
def test_the_examples_close_on_their_reference_values(specs, name, settings, least, most):
    model = trspn.load(specs / f"{name}.dbn", set=settings)
    plan = model.solve()
    assert plan.stopped == "gap" and plan.gap <= 1e-3
    assert least <= plan.lower <= most and plan.upper >= least
    assert plan.lower - 1e-9 <= model.value(plan).sum() <= plan.upper + 1e-9


@pytest.mark.parametrize("combination, cost, years", [(False, 44663.45, 7.99121), (True, 50601.65, 8.93739)])
def test_weights_pick_out_the_published_parts_of_hiv(specs, combination, cost, years):
    model, inputs = trspn.load(specs / "hiv.dbn"), {"combination": combination}
    assert model.solve(inputs=inputs, weights={"years": 0}).lower == pytest.approx(-cost, abs=0.005)
    assert model.solve(inputs=inputs, weights={"cost": 0}).upper == pytest.approx(years, abs=5e-6)


def test_a_lower_bound_that_rises_slowly_is_not_taken_for_rounding(specs):
    assert trspn.load(specs / "tiger.dbn", set={"accuracy": 0.6, "discount": 0.99}).solve().stopped == "gap"


def test_a_gap_that_is_all_rounding_ends_the_search(specs):
    assert trspn.load(specs / "tiger.dbn", set={"discount": 1 - 1e-7}).solve().stopped == "precision"


def test_a_horizon_too_long_to_search_is_refused_at_once(specs):
    with pytest.raises(trspn.Error, match="a plan for 10,000,001 slices.*--limit table_cells"):
        trspn.load(specs / "tiger.dbn", set={"horizon": 10_000_000}).solve()


def test_an_undiscounted_model_that_always_ends_is_solved():
    plan = trspn.loads(CURE).solve()
    assert (plan.lower, plan.upper) == pytest.approx((-3 / 0.5,) * 2)
    assert plan.recommend({"ill": True}).alternatives.to_dict() == pytest.approx({"treat": -6, "watch": -6.4})


def test_an_undiscounted_model_that_may_never_end_is_refused():
    with pytest.raises(trspn.Error, match=r"model.dbn:10: the total of 'cost' may not be finite.*ill = true"):
        trspn.loads(CURE.replace("0.9", "1")).solve()


def test_a_require_may_leave_only_the_dearer_choice():
    plan = trspn.loads(CURE + "require care == watch or not ill").solve()
    assert plan.lower == pytest.approx(-1 / 0.1)
    assert list(plan.recommend({"ill": True}).alternatives.index) == ["watch"]


def test_a_require_that_leaves_no_choice_is_refused():
    with pytest.raises(trspn.Error, match="no action set meets every `require`,? where ill = true, t = 2"):
        trspn.loads(CURE + "horizon 4\nrequire t < 2 or not ill").solve()


@pytest.mark.parametrize("horizon", [None, 7])
def test_a_fully_observed_model_is_solved_exactly_with_no_search(horizon):
    flat = random_flat(1, states=5)
    rows = [f"{s}, {a} -> {flat.moves[a, s].tolist()}" for a, s in np.ndindex(3, 5)]
    text = "\n".join(
        [
            f"discount 0.9\nobserved s : 0..4\naction a : 0..2\ninitial s ~ {flat.start.tolist()}",
            f"param pay[0..2, 0..4] = {flat.rewards.tolist()}\nreward gain | a, s = pay[a, s]",
            *("s | prev(s), prev(a) {", *rows, "}"),
        ]
    )
    values = np.zeros(5)
    for _ in range(horizon or 400):
        values = (flat.rewards + 0.9 * flat.moves @ values).max(axis=0)
    plan = trspn.loads(text, set={"horizon": horizon} if horizon else {}).solve(progress=pytest.fail)
    assert (plan.lower, plan.upper) == pytest.approx((flat.start @ values,) * 2, rel=1e-11)


def test_no_node_of_a_plan_treats_a_subject_who_has_left(specs):
    plan = trspn.load(specs / "sepsis_world.dbn", set={"discount": 0.97}).solve(gap=0.01)
    process = plan.process
    gone = process.visible_states()["outcome"][process.states.visible_of] > 0
    for flow in plan_flows(plan):
        assert not flow.actions[gone[flow.states] & (flow.mass > 0)].any()


def test_costs_are_minimised():
    text = (
        "discount: 0.5 values: cost states: 1 actions: dear cheap observations: 1 T: * identity O: * uniform"
    )
    plan = trspn.loads(f"{text} R: dear : * : * : * 5 R: cheap : * : * : * 1", format="pomdp").solve()
    assert plan.lower == pytest.approx(-2) and list(plan.recommend().action.values()) == ["cheap"]
