import io
import json

import numpy as np
import pandas as pd
import pytest

import trspn_dsl as trspn
from tests.pomdp.oracle import Oracle
from tests.valuing.test_value import CLINIC
from trspn_dsl.planning.comparison import compare
from trspn_dsl.planning.course import course
from trspn_dsl.planning.sensitivity import sensitivity
from trspn_dsl.planning.tornado import tornado
from trspn_dsl.planning.varying import knob
from trspn_dsl.planning.worth import worth_of_tests

# Treating is worth 10 * risk * cure - 1, so with cure = 0.8 it pays from a risk of 1/8.
ONCE = """
horizon 1
const K = 1
hidden ill : bool
action treat : bool
param risk : prob = 0.4
param cure[bool] : prob = [0, 0.8]
param mix : dist(0..2) = [0.2, 0.2, 0.6]
param left : prob = 1 - risk
initial ill ~ bernoulli(risk)
ill | prev(ill), prev(treat) ~ bernoulli(prev(ill) * (1 - cure[prev(treat)]))
reward cost | treat = -treat
final reward health | ill = 10 * (not ill)
"""


def test_ratios_are_taken_along_the_efficient_frontier():
    model = trspn.loads("""
horizon 1
domain Option = {a, b, c, d, e, f}
action pick : Option
param price[Option] = [0, 10, 12, 20, 50, 20]
param gain[Option] = [0, 1, 0.5, 4, 5, 4]
reward cost | pick = -price[pick]
reward good | pick = gain[pick]
""")
    table = compare(model, {name: {"pick": name} for name in "edcbaf"}, cost="cost", effect="good")
    assert table["verdict"].to_dict() == {
        "a": "efficient",
        "b": "extendedly dominated",
        "c": "dominated",
        "d": "efficient",
        "f": "tied",
        "e": "efficient",
    }
    assert table["icer"].dropna().to_dict() == {"d": 5, "e": 30}
    assert table["versus"].dropna().to_dict() == {"d": "a", "e": "d"}
    with pytest.raises(trspn.Error, match="no reward called 'price'"):
        compare(model, {"a": {"pick": "a"}}, cost="price", effect="good")


def test_the_shell_gives_the_ratio_of_the_hiv_study(trspnc, specs):
    status, out, _ = trspnc(
        "value", specs / "hiv.dbn", "--each", "combination", "--cost", "cost", "--effect", "years"
    )
    table = pd.read_csv(io.StringIO(out), index_col="strategy")
    assert status == 0
    assert table.loc["combination=true", "icer"] == pytest.approx(
        (50601.65 - 44663.45) / (8.93739 - 7.99121), abs=0.1
    )


def test_the_shell_compares_schedules_with_a_plan(trspnc, tmp_path):
    spec, plan = tmp_path / "clinic.dbn", tmp_path / "clinic.plan"
    spec.write_text(CLINIC)
    trspn.load(spec).solve(gap=1e-9).save(plan)
    strategies = ["--strategy", "never: treat=false", "--strategy", "treat=true,false,false"]
    status, out, _ = trspnc("value", spec, "--do", "test=false", *strategies, "--plan", plan, "--json")
    result = json.loads(out)
    assert (status, result["strategy"]) == (0, ["never", "treat=true,false,false", str(plan)])
    assert result["total"] == pytest.approx([6, 8.2, Oracle(trspn.load(spec)).best()])
    assert trspnc("value", spec, "--do", "test=false", "-o", spec)[0] == 1


def test_a_change_of_the_first_action_is_found_where_the_algebra_puts_it():
    found = sensitivity(trspn.loads(ONCE), {"risk": (0, 1), "cure[true]": [0.1, 0.5, 0.9]}, gap=1e-9)
    risk = found.values[found.values["parameter"] == "risk"]
    expected = 10 * (1 - risk["setting"]) + np.maximum(8 * risk["setting"] - 1, 0)
    np.testing.assert_allclose(risk[["lower", "upper"]].T, [expected, expected])
    changes = found.changes.set_index("parameter")
    for name, threshold in (("risk", 1 / 8), ("cure[true]", 1 / 4)):
        assert changes.loc[name, "low"] <= threshold <= changes.loc[name, "high"] <= threshold + 1e-3
        assert list(changes.loc[name, ["before", "after"]]) == ["wait", "treat"]


def test_the_first_action_is_given_for_each_thing_seen_first(trspnc, tmp_path):
    spec = tmp_path / "once.dbn"
    spec.write_text(ONCE + "observed sign : bool\nsign | ill ~ bernoulli(0.8 if ill else 0.2)\n")
    status, out, _ = trspnc("sensitivity", spec, "--vary", "risk=0.01..0.99", "--json")
    changes = {row["seen"]: row["low"] for row in json.loads(out)["changes"]}
    # The posterior odds must reach 1/7, and a sign multiplies the odds by 4 or by 1/4.
    assert (status, changes) == (0, pytest.approx({"sign=true": 1 / 29, "sign=false": 4 / 11}, abs=1e-3))


def test_a_cell_of_a_distribution_takes_its_share_from_the_others():
    turned = knob(trspn.loads(ONCE), "mix[0]").turned(0.6)
    np.testing.assert_allclose(turned.params["mix"], [0.6, 0.1, 0.3])


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({"risc": (0, 1)}, "no parameter called 'risc'"),
        ({"risk": (0, 2)}, r"must lie in \[0, 1\]"),
        ({"risk": 0.5}, r"must be \(low, high\)"),
        ({"risk": (0, "x")}, "finite numbers"),
        ({"cure": (0, 1)}, r"as in cure\[true\]"),
        ({"left": (0, 1)}, "computed from other parameters"),
        ({"K": (1, 2)}, "fixed when compiling"),
    ],
)
def test_a_faulty_range_gets_a_message(ranges, message):
    with pytest.raises(trspn.Error, match=message):
        sensitivity(trspn.loads(ONCE), ranges)


def test_too_many_points_are_refused_before_any_solve(specs):
    with pytest.raises(trspn.Error, match="points can be at most"):
        trspn.load(specs / "tiger.dbn").sensitivity({"accuracy": (0.6, 0.9)}, points=10**12)


def test_a_test_is_worth_what_an_exhaustive_search_loses_without_it():
    model = trspn.loads(CLINIC)
    table = worth_of_tests(model.solve(gap=1e-9))
    lost = Oracle(model).best() - Oracle(trspn.loads(CLINIC + "require not test")).best()
    assert lost > 0.05 and list(table.index) == ["test"]
    np.testing.assert_allclose(table.loc["test", ["worth", "low", "high"]], lost, atol=1e-8)


def test_tests_are_the_labels_that_tell_something(specs):
    table = sensitivity(trspn.load(specs / "tiger.dbn", set={"horizon": 3, "discount": 1})).tests
    assert table["worth"].to_dict() == pytest.approx({"act=listen": 2.72 + 3 * 45}, abs=2e-3)


def test_a_test_that_cannot_be_avoided_has_no_worth():
    plan = trspn.loads(CLINIC + "require test or t > 0").solve()
    assert np.isnan(worth_of_tests(plan).loc["test", "worth"])


def test_the_tornado_holds_the_plan_fixed():
    plan = trspn.loads(ONCE).solve()
    table = tornado(plan, {"risk": (0, 0.5), "cure[true]": (0, 1)})
    assert list(table.index) == ["cure[true]", "risk"]
    np.testing.assert_allclose(table[["at_low", "at_high"]], [[5, 9], [9, 8]])
    assert set(tornado(plan).index) == {"risk", "cure"}


def test_the_course_follows_states_and_actions():
    table = course(trspn.loads(ONCE).solve())
    np.testing.assert_allclose(table[["ill=true", "treat=true"]], [[0.4, 1], [0.08, np.nan]])
