import json

import pytest


@pytest.fixture
def plan(trspnc, specs, tmp_path):
    status, out, err = trspnc("solve", specs / "tiger.dbn", "-o", tmp_path / "tiger.plan")
    assert status == 0 and "the gap is closed" in out and "tiger.plan" in err
    return tmp_path / "tiger.plan"


def test_solve_prints_its_bounds_as_json(trspnc, specs):
    options = "--input", "combination=true", "--weight", "cost=0", "--json"
    result = json.loads(trspnc("solve", specs / "hiv.dbn", *options)[1])
    assert (result["lower"], result["upper"]) == pytest.approx((8.93739,) * 2, abs=5e-6)
    assert result["stopped"] == "gap"


def test_a_time_limit_is_no_failure(trspnc, specs):
    status, out, _ = trspnc("solve", specs / "tiger.dbn", "--time-limit", 0, "--set", "horizon=5")
    assert status == 0 and "the time limit was reached" in out


def test_tree_prints_a_saved_plan(trspnc, plan):
    assert "heard=left (p=0.745) -> t=2: act=open_right" in trspnc("tree", plan)[1]
    assert json.loads(trspnc("tree", plan, "--json")[1])["tree"]["action"] == {"act": "listen"}


def test_recommend_shows_the_choice_the_belief_and_the_alternatives(trspnc, plan, tmp_path):
    history = tmp_path / "history.csv"
    history.write_text("t,heard,act\n0,left,listen\n1,left,listen\n2,left,\n")
    out = trspnc("recommend", plan, history)[1]
    assert out.startswith("t=2: act=open_right") and "tiger=left   0.9698" in out and "act=listen" in out
    result = json.loads(trspnc("recommend", plan, history, "--json")[1])
    assert result["action"] == result["alternatives"][0]["action"] == {"act": "open_right"}
    assert result["belief"]["tiger=right"] == pytest.approx(0.15**2 / 0.745)


def test_faults_of_the_input_and_of_usage_have_their_own_status(trspnc, specs, plan, tmp_path):
    status, _, err = trspnc("solve", specs / "hiv.dbn")
    assert status == 1 and "--input combination=" in err
    assert trspnc("recommend", plan, tmp_path / "absent.csv")[0] == 1
    assert trspnc("recommend", specs / "tiger.dbn", plan)[0] == 1
    assert trspnc("solve", specs / "tiger.dbn", "--gap", "wide")[0] == 2
