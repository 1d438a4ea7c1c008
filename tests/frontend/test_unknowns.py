from pathlib import Path

import numpy as np
import pytest

import trspn_dsl as trspn
from trspn_dsl.network.expressions import Parent
from trspn_dsl.network.interpret import Context, probabilities

NAN = np.nan


@pytest.fixture(scope="module")
def families():
    return trspn.load(Path(__file__).parent / "good" / "families.dbn").network.parameters


def test_a_bare_unknown_takes_its_name_kind_and_axes_from_its_place(families):
    found = {name: (p.kind, p.value.shape) for name, p in families.items() if p.owner}
    expected = {
        "initial z.table": ("dist", (2,)),
        "z.score 2 in ? * age": ("real", (2,)),
        "stay.sigma": ("positive", (2,)),
        "level.row 1 if missing(last(level)) shape": ("positive", (2,)),
        "level.row 2 rate in ? * log(last(level))": ("real", (2,)),
        "a, b.mean b": ("real", (2,)),
        "a, b.covariance": ("covariance", (2, 2, 2)),
        "falls.mean": ("positive", ()),
        "few.p": ("prob", (2,)),
        "grade.shares": ("dist", (2, 3, 2)),
    }
    assert expected.items() <= found.items()
    assert families["joint"].kind == "covariance"


def test_starting_values(families):
    assert families["spread"].start == 2
    assert families["x.mean"].start.tolist() == [10, 20]
    assert families["centre"].start.tolist() == [[0, 1], [2, 3]]
    np.testing.assert_allclose(families["initial z.table"].start, [0.9, 0.1])
    table = trspn.loads("observed x : bool\nx ~ bernoulli(?(0.9))").network.parameters["x.table"]
    np.testing.assert_allclose(table.start, [0.1, 0.9])


def test_known_cells_stay_known():
    text = "observed x : {well, ill, gone, dead}\nx ~ {well: ?, ill: rest, dead: 0.01}"
    table = trspn.loads(text).network.parameters["x.table"]
    np.testing.assert_array_equal(table.value, [NAN, NAN, 0, 0.01])
    assert table.unknown.tolist() == [True, True, False, False]


def test_only_combinations_that_can_reach_an_unknown_have_one():
    text = """
    input a : 1..3
    input b : bool
    observed x : real
    x | a, b {
        1, _                  -> normal(0, 1)
        if a + b == 4         -> normal(0, 1)
        if b and t > 5        -> normal(?, 1)
        2, _ if t <= 5 or b   -> normal(0, 1)
        else                  -> normal(?, 1)
    }"""
    early, late = trspn.loads(text).network.parameters.values()
    assert early.unknown.tolist() == [[False, False], [False, True], [False, False]]
    assert late.unknown.tolist() == [[False, False], [True, False], [True, False]]
    assert (np.isnan(late.value) == late.unknown).all()


def test_shares_divide_what_the_known_entries_leave():
    text = "input u : 1..3\nobserved x : 1..3\nparam p = 0.2\nx | u ~ {u: ?, 3: p, else: ?}"
    model = trspn.loads(text)
    params = {**model.params, "x.shares": np.tile([0.75, 0.25], (3, 1))}
    row = probabilities(model.network.rules["x"], Context(model.network, params, 0, {Parent("u"): 0}))
    assert row == pytest.approx([0.6, 0.2, 0.2])


def test_names_do_not_depend_on_lines(specs):
    text = (specs / "icu_trend.dbn").read_text()
    assert trspn.loads("\n\nreward r = 1\n" + text).unknowns == trspn.loads(text).unknowns


def test_an_unknown_inside_a_formula_is_one_for_each_cell():
    text = "input u : bool\nobserved x : count\nparam rate[bool] = exp(?)\nx | u ~ poisson(rate[u])"
    model = trspn.loads(text)
    assert model.unknowns == ("rate.false unknown", "rate.true unknown")
    assert list(model.network.formulas) == ["rate"]


@pytest.mark.parametrize(
    ("result", "identified"),
    [
        ("normal(mu[u], ?)", True),
        ("normal(u, ?)", True),
        ("normal(? + ? * t, ?)", True),
        ("normal(? * u, 1)", False),
        ("normal(? + mu[u], 1)", False),
        ("normal(mu[1] * u, ?)", False),
        ("normal(? if u == 1 else 0, 1)", False),
    ],
)
def test_a_bare_unknown_beside_a_finite_parent(result, identified):
    text = f"input u : 1..2\nobserved x : real\nparam mu[1..2] = 0\nx | u ~ {result}"
    if identified:
        assert trspn.loads(text).unknowns
    else:
        with pytest.raises(trspn.SpecError, match=r"E502(.|\n)*`param"):
            trspn.loads(text)
