import numpy as np
import pandas as pd
import pytest

import trspn_dsl as trspn
from trspn_dsl.planning.problem import open_process
from trspn_dsl.planning.tracking import belief_after

WARD = """
horizon 2
observed state : {well, ill, lost}
action drug : bool
initial state = ill
state | prev(state), prev(drug) {
    lost, _ -> ?
    else    -> {well: ?, ill: ?}
}
reward health | state = state == well
"""
# Nobody who is well gets the drug, and nobody can be lost.
RECORDS = pd.DataFrame(
    {
        "id": [1, 1, 1, 2, 2, 2],
        "t": [0, 1, 2, 0, 1, 2],
        "state": ["ill", "well", "well", "ill", "ill", "well"],
        "drug": [True, False, False, False, True, False],
    }
)


def test_a_plan_learned_from_records_beats_the_clinicians_in_the_true_world(specs):
    world = trspn.load(specs / "sepsis_world.dbn")
    learned = trspn.load(specs / "sepsis.dbn").fit(world.sample(1500, 9, seed=1), restarts=1, seed=0).model
    plan = learned.solve(gap=0.1)
    assert world.value(plan).sum() > world.value().sum() + 10
    assert learned.value().sum() == pytest.approx(world.value().sum(), abs=3)
    assert plan.support()["data_rows"].min() > 100
    names = {"illness where prev(illness) = dry, prev(care) = fluids", "mean of pressure where illness = dry"}
    assert names | {"spread", "initial illness"} <= set(plan.support().index)


def test_a_reachable_row_without_data_is_refused_by_name():
    with pytest.raises(trspn.PlanningError) as refusal:
        trspn.loads(WARD).fit(RECORDS).model.solve()
    named = [line for line in str(refusal.value).splitlines() if "model.dbn:" in line]
    assert len(named) == 1 and "prev(state) = well, prev(drug) = true" in named[0]
    assert "`require`" in str(refusal.value)


def test_a_row_that_only_a_sliver_of_one_record_reached_is_refused():
    model = trspn.loads("""
horizon 2
hidden ill : bool
observed fever, better : bool
action drug : bool
ill ~ uniform
fever | ill ~ bernoulli(0.99 if ill else 0.01)
initial better = false
better | prev(ill), prev(drug) ~ ?
reward health | better = better
""")
    # The drug is given just once, to a subject with a fever, who is well with probability 0.01.
    records = pd.DataFrame({"fever": [True, True, False, True], "drug": [True, False, False, False]})
    with pytest.raises(trspn.PlanningError, match=r"prev\(ill\) = false, prev\(drug\) = true"):
        model.fit(records.assign(better=[False, True, False, True]), restarts=1).model.solve()


@pytest.mark.parametrize("remedy", ["require not (drug and state == well)", "require not drug or t == 0"])
def test_require_rules_the_row_out(remedy):
    plan = trspn.loads(WARD + remedy).fit(RECORDS, prior=0).model.solve()
    support = plan.support()
    rows = {name.split("where ")[1]: list(row) for name, row in support.iterrows()}
    assert rows == {
        "prev(state) = ill, prev(drug) = true": pytest.approx([2, 1]),
        "prev(state) = well, prev(drug) = false": pytest.approx([1, 1]),
    }


def test_a_row_beyond_the_horizon_is_no_obstacle():
    model = trspn.loads(WARD.replace("horizon 2", "horizon 1") + "final reward end | state = state == well")
    assert model.fit(RECORDS, prior=0).model.solve().lower == pytest.approx(1)


def test_named_unknowns_and_those_of_rewards_are_refused_too():
    model = trspn.loads("""
horizon 2
observed ok : bool
action dose : 0..2
param works[0..2] : prob = ?
param price = ?
initial ok = false
ok | prev(dose) ~ bernoulli(works[prev(dose)])
reward net | ok, dose = ok - price * dose
""")
    records = pd.DataFrame({"ok": [False, True, False, True], "dose": [0, 1, 1, 0]})
    with pytest.raises(trspn.PlanningError) as refusal:
        model.fit(records).model.solve()
    assert {line.split(": ")[1] for line in str(refusal.value).splitlines()[1:-1]} == {"works[2]", "price"}


@pytest.mark.parametrize(("observed", "expected"), [(False, 0.5), (True, 0.9)])
def test_earlier_actions_are_evidence_only_if_others_chose_them(observed, expected):
    model = trspn.loads("""
horizon 3
hidden ill : bool
observed fever : bool
action drug : bool
initial ill ~ uniform
ill | prev(ill) = prev(ill)
fever ~ uniform
drug | ill ~ bernoulli(0.9 if ill else 0.1)
reward net | drug, ill, fever = drug * (ill + fever)
""")
    process = open_process(model)
    data = model.encode(pd.DataFrame({"fever": [None, True], "drug": [True, None]}))
    belief, states = belief_after(model, process, data, observed), process.states.all.positions()
    np.testing.assert_allclose([belief @ states["ill"], belief @ states["fever"]], [expected, 1])


@pytest.mark.filterwarnings("error:this value rests")
def test_a_value_that_rests_on_guesses_says_so():
    text = "horizon 3\nobserved x : bool\naction a : bool\ninitial x ~ ?\nx | prev(x), prev(a) ~ ?\nreward r | x = x"
    model = trspn.loads(text).fit(pd.DataFrame({"x": [1, 0, 0, 1, 1], "a": [0] * 5})).model
    model.value(do={"a": False})
    with pytest.warns(UserWarning, match="this value rests on learned numbers that no data reached"):
        model.value({"a": True})


def test_a_learned_threshold_can_be_planned_with():
    text = "horizon 2\nparam c = ?\ninput age : real\nobserved x : bool\nx | age ~ bernoulli(0.8 if age > c else 0.1)"
    table = pd.DataFrame({"age": range(40, 60), "x": [0] * 10 + [1] * 10})
    model = trspn.loads(text + "\naction a : bool\nreward r | x, a = a * x").fit(table).model
    assert model.solve(inputs={"age": 55}).lower == pytest.approx(2 * 0.8)
