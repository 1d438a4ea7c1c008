"""What specs mean, read through the interpreter and held to numbers worked out by hand."""

import math

import numpy as np
import pytest

import trspn_dsl as trspn
from trspn_dsl.network.expressions import Parent
from trspn_dsl.network.interpret import Context, amount, evaluate, probabilities
from trspn_dsl.network.rulecode import compiled_rules

PRELUDE = """
domain Size = {null, small, large}
const K = 3
const usual = small
input size : Size
input part : {large, small}
input n : 2..4
input on : bool
param cost[Size] = {large: 30, small: 20, else: 10}
param table[2..4, bool] = [[1, 2], [3, 4], [5, 6]]
param doubled[Size] = [2 * cost[null], 2 * cost[small], t]
param sensor[Size] : dist(Size) = [uniform, {small: 0.8, else: rest}, [0, 0, 1]]
param reordered : dist({large, null}) = [0.75, 0.25]
param p : prob = 0.2
param derived : dist(Size) = {null: p, else: rest}
"""
HEADER = "size, part, n, on"
PARENTS = {Parent("size"): 1, Parent("part"): 0, Parent("n"): 1, Parent("on"): 1}


def context(text):
    """Where size = small, part = large, n = 3, on = true and t = 2."""
    model = trspn.loads(PRELUDE + text)
    return Context(model.network, model.params, 2, PARENTS)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("1 + 2 * 3 - 4 / 8", 6.5),
        ("-2 ^ 2 + 2 ^ 3 ^ 2 + 2 ^ -1", 508.5),
        ("10 - n - 2", 5),
        ("-n % 4 + 7 % n", 2),
        ("not n == 3 or on and false", 0),
        ("1 if n < 3 else 2 if n == 3 else 4", 2),
        ("on + on + (n > 2) + true", 4),
        ("size > null and size < large and size == usual", 1),
        ('size == "small"', 1),
        ("part == size", 0),
        ("part == succ(size)", 1),
        ("cost[part] + cost[pred(size)] + cost[succ(succ(size))]", 70),
        ("cost[max(size, large)] + cost[null if on else size]", 40),
        ("succ(n) + succ(succ(n)) + pred(pred(n))", 10),
        ("table[n, on] + table[t + 2, 0] + table[K - 1, not on]", 10),
        ("doubled[size] + doubled[large]", 42),
        ("floor(-1.5) + abs(-n) + sqrt(16) + min(n, 5, t)", 7),
        ("logit(sigmoid(t)) + log(exp(n))", 5),
        ("table[t + 9, on] if t < 0 else 1", 1),
        ("1 / 0 if K > 5 else log(-1) if t < 0 else 7", 7),
        ("t > 9 and table[9, on] > 0", 0),
        ("1. + .5 + 1e-1", 1.6),
    ],
)
def test_expressions(expression, expected):
    here = context(f"reward r | {HEADER} = {expression}")
    assert amount(here.network.rewards[0], here) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("type_", "body", "expected"),
    [
        ("Size", "~ [0.2, rest, 0.3]", [0.2, 0.5, 0.3]),
        ("Size", "~ {small: 0.25, size: 0.25, null: rest}", [0.5, 0.5, 0]),
        ("Size", "~ {size: 0.8, else: rest}", [0.1, 0.8, 0.1]),
        ("Size", "~ sensor[size]", [0.1, 0.8, 0.1]),
        ("Size", "~ reordered", [0.25, 0, 0.75]),
        ("Size", "~ derived", [0.2, 0.4, 0.4]),
        ("Size", "~ [0.3333333, 0.3333333, 0.3333333]", [1 / 3] * 3),
        ("Size", "~ uniform if not on else {large: 1}", [0, 0, 1]),
        ("Size", "= part", [0, 0, 1]),
        ("Size", "~ softmax([0, log(n), 0])", [0.2, 0.6, 0.2]),
        ("Size", "~ {null: ?, large: 0.4}", [0.6, 0, 0.4]),
        ("{no, yes}", "~ bernoulli(p)", [0.8, 0.2]),
        ("bool", "~ bernoulli(sigmoid(20 * t))", [math.exp(-40), 1]),
        ("1..3", "= n - 1", [0, 1, 0]),
        ("0..4", "~ binomial(n, 0.5)", [1 / 8, 3 / 8, 3 / 8, 1 / 8, 0]),
        ("{normal, none, rest}", "~ {rest: 0.25, normal: rest}", [0.75, 0, 0.25]),
        ("bool", "{\n null..small, _, 2 or K, true if t > 2 -> true\n else -> false\n}", [1, 0]),
        ("bool", "{\n (null or usual), large, 3..4, 1 -> true\n else -> false\n}", [0, 1]),
    ],
)
def test_distributions_mean_the_same_to_both_evaluators(type_, body, expected):
    here = context(f"observed x : {type_}\nx | {HEADER} {body}")
    assert probabilities(here.network.rules["x"], here) == pytest.approx(expected, rel=1e-12, abs=0)
    row = compiled_rules(here.network)["x"].evaluate(here.params, here.t, *PARENTS.values())
    np.testing.assert_allclose(row, expected, rtol=1e-12)


def test_statements_may_come_in_any_order():
    network = trspn.loads(
        "b | a ~ uniform\nact | b ~ uniform\ninitial a | b = b\ninitial b ~ uniform\na | prev(b) ~ uniform\n"
        "action act : bool\nhidden b, a : D\ndomain D = 1..K\nconst K = J + 1\nconst J = 2\nhorizon K",
        file="folder/stem.dbn",
    ).network
    assert [rule.key for rule in network.first] == ["initial b", "initial a", "act"]
    assert [rule.key for rule in network.later] == ["a", "b", "act"]
    assert (network.name, network.horizon, list(network.variables)) == ("stem", 3, ["act", "b", "a"])


def test_a_ring_of_one_reads_its_own_member_once(specs):
    rule = trspn.load(specs / "network.dbn", set={"N": 1}).network.rules["up[1]"]
    assert list(map(str, rule.parents)) == ["prev(up[1])", "prev(reboot)"]
    assert [case.patterns[0] for case in rule.cases] == [None, {1}, {0}]


@pytest.mark.parametrize(
    ("condition", "initially"),
    [
        ("prev(test)", 0),
        ("not prev(test)", 1),
        ("prev(act) == wait", 0),
        ("prev(act) != go", 0),
        ("not prev(act) == wait", 1),
        ("prev(act) == go or t == 0", 1),
        ("(prev(act) == go) + t == 0", 1),
    ],
)
def test_observe_in_slice_zero(condition, initially):
    text = f"hidden z : bool\naction test : bool\naction act : {{wait, go}}\nz ~ uniform\nobserve z if {condition}"
    network = trspn.loads(text).network
    assert evaluate(network.reveals[0].initially, Context(network, {})) == initially


def test_slice_zero_is_not_checked_with_actions_that_cannot_have_been_taken():
    text = "action a : bool\nobserved x : bool\nx | prev(a) {\ntrue if t > 0 -> bernoulli(1 / t)\nfalse -> false\n}"
    assert trspn.loads(text, set={"horizon": 3}).network.warnings == ()


def test_guards_that_cover_each_other_need_no_else():
    text = """
    input hr : real
    input n : count
    observed a, b : bool
    a | hr, last(hr) {
        if missing(last(hr)) -> uniform
        if hr > last(hr)     -> true
        if hr <= last(hr)    -> false
    }
    b | n {
        if n == 0 -> true
        if n >= 1 -> false
    }"""
    assert trspn.loads(text).network.warnings == ()
    with pytest.raises(trspn.SpecError, match="no row for hr = -?[0-9.]+, last"):
        trspn.loads(text.replace("hr <= last", "hr < last"))


def test_endings():
    text = (
        'input band : {low, high} from "Heart Rate" cuts [65] static default high\ninput n : count default 2'
    )
    band, n = trspn.loads(text).network.variables.values()
    assert (band.column, band.cuts, band.static, band.default) == ("Heart Rate", (65,), True, 1)
    assert (n.column, n.default) == ("n", 2)
