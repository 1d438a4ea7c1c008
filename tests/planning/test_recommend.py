from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import trspn_dsl as trspn
from tests.planning.flat import random_flat

WARD = """
horizon 3
hidden ill : bool
observed fever : bool
action treat : bool
initial ill ~ bernoulli(0.5)
ill | prev(ill) = prev(ill)
fever | ill ~ bernoulli(0.8 if ill else 0)
treat | ill ~ bernoulli(0.9 if ill else 0.1)
reward gain | ill, treat = treat * (1 if ill else -1)
"""


@pytest.fixture(scope="module")
def tiger(specs):
    return trspn.load(specs / "tiger.dbn").solve()


@pytest.fixture(scope="module")
def ward():
    return trspn.loads(WARD).solve()


def rows(**columns):
    return pd.DataFrame(columns, dtype=object)


@given(st.integers(0, 10_000))
def test_each_alternative_has_its_exhaustive_value_off_the_plans_path(seed):
    flat, rng = random_flat(seed), np.random.default_rng(seed)
    model, scale = flat.model(horizon=4), np.abs(flat.rewards).max()
    (action,), (seen,) = model.network.named("action"), model.network.named("observed")
    advice, belief = model.solve(gap=0).recommend(), flat.start
    for left in (3, 2, 1):
        joint = np.einsum("s,asz,azo->aoz", belief, flat.moves, flat.findings)
        later = np.array([sum(replace(flat, start=part).best(left) for part in parts) for parts in joint])
        best, table = flat.rewards @ belief + flat.discount * later, advice.table.sort_index()
        assert (table.value <= best + 1e-9 * scale).all() and (table.upper >= best - 1e-9 * scale).all()
        assert table.value.to_numpy() == pytest.approx(best, abs=0.02 * scale)
        taken = rng.integers(3)
        shown = rng.choice(3, p=joint[taken].sum(axis=1))
        belief = joint[taken, shown] / joint[taken, shown].sum()
        advice = advice.after({seen: int(shown)}, {action: int(taken)})


def test_two_growls_open_the_other_door(tiger):
    advice = tiger.recommend(rows(heard=["right", "left", "left"], act=["listen", "listen", None]))
    sure = 0.85**2 / (0.85**2 + 0.15**2)
    assert (advice.t, advice.action) == (2, {"act": "open_right"})
    assert advice.belief.to_dict() == pytest.approx({"tiger=left": sure, "tiger=right": 1 - sure})
    assert list(advice.alternatives.index) == ["open_right", "listen", "open_left"]
    assert advice.value == pytest.approx(10 * sure - 100 * (1 - sure) + 0.95 * 19.3716, abs=1e-3)
    assert advice.table.loss["open_left"] == pytest.approx(110 * (2 * sure - 1))


def test_a_recommendation_prints_its_belief_and_its_alternatives(tiger):
    assert "tiger=left   0.5000" in str(tiger.recommend()) and "act=open_left" in str(tiger.recommend())


def test_a_blank_observation_says_nothing(tiger):
    advice = tiger.recommend(rows(heard=[None, "left", None], act=["listen", "listen", None]))
    assert advice.belief["tiger=left"] == pytest.approx(0.85) and advice.action == {"act": "listen"}


def test_a_recorded_hidden_cell_is_evidence(tiger):
    advice = tiger.recommend(rows(tiger=["right", None], heard=["left", "left"], act=["listen", None]))
    assert advice.action == {"act": "open_left"}


def test_stepping_on_equals_reading_the_whole_history(specs):
    plan = trspn.load(specs / "vsd.dbn", set={"months": 4}).solve()
    nothing = dict.fromkeys(["echo", "med", "xray", "cath", "biop", "surg"], False)
    first, second = {"symp": "severe", "cyan": False, "death": False}, {"cyan": False, "pmhyp": "severe"}
    stepped = plan.recommend(first).after(second, nothing | {"xray": True})
    whole = plan.recommend(pd.DataFrame([first | nothing | {"xray": True}, second]))
    assert stepped.action == whole.action and len(whole.alternatives) == 64
    pd.testing.assert_series_equal(stepped.alternatives, whole.alternatives)
    pd.testing.assert_series_equal(stepped.belief, whole.belief)


def test_an_answer_does_not_depend_on_the_histories_asked_before(tiger):
    for heard, acts in ("xll", "ll"), ("xlll", "lll"), ("xllr", "lll"), ("xrlr", "lll"), ("xrlrr", "lllo"):
        advice = tiger.recommend(
            rows(
                heard=[{"l": "left", "r": "right"}.get(letter) for letter in heard],
                act=[*({"l": "listen", "o": "open_left"}[letter] for letter in acts), None],
            )
        )
        lead = 0 if "o" in acts else heard.count("l") - heard.count("r")
        left = 1 / (1 + (0.15 / 0.85) ** lead)
        assert advice.alternatives["open_right"] - advice.alternatives["open_left"] == pytest.approx(
            220 * left - 110
        )


def test_a_new_search_narrows_a_recommendation_of_a_poor_plan(specs):
    poor = trspn.load(specs / "tiger.dbn").solve(time_limit=0)
    advice = poor.recommend(time_limit=60)
    assert 19.3711 - 1e-3 <= advice.value <= 19.3721 and 19.3711 <= advice.upper <= advice.value + 1e-3


def test_who_chose_the_earlier_actions_must_be_said_and_matters(ward):
    history = rows(fever=[None, False], treat=[True, None])
    with pytest.raises(trspn.Error, match="model.dbn:9.*depends on the hidden ill"):
        ward.recommend(history)
    chosen, observed = (ward.recommend(history, actions=who) for who in ("chosen", "observed"))
    assert chosen.belief["ill=true"] == pytest.approx(0.2 / 1.2) and chosen.action == {"treat": False}
    assert observed.belief["ill=true"] == pytest.approx(0.18 / 0.28) and observed.action == {"treat": True}


@pytest.mark.parametrize("who", ["chosen", "observed"])
def test_an_observation_of_probability_0_is_named(ward, who):
    with pytest.raises(trspn.Error, match="fever.*true"):
        ward.recommend(rows(ill=[False, None], fever=[False, True], treat=[False, None]), actions=who)


@pytest.mark.parametrize(
    "history, message",
    [
        (rows(fever=[True], treat=[True]), "the last row's actions are the ones to choose"),
        (rows(fever=[True, True], treat=[None, None]), "treat is blank"),
        (rows(fever=[True] * 4, treat=[True] * 3 + [None]), "no decision to make in slice 3"),
        (rows(id=[1, 2], fever=[True, True], treat=[None, None]), "2 subjects"),
        ({"fevr": True}, "did you mean `fever`"),
        ({"fever": "mild"}, "mild"),
    ],
)
def test_a_faulty_history_gets_a_message(ward, history, message):
    with pytest.raises(trspn.Error, match=message):
        ward.recommend(history, actions="chosen")


def test_a_plan_refuses_a_subject_with_other_inputs(specs):
    plan = trspn.load(specs / "hiv.dbn").solve(inputs={"combination": True})
    with pytest.raises(trspn.Error, match="combination is false, but the plan was made for true"):
        plan.recommend(rows(stage=["A"], combination=[False]))
