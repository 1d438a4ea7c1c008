"""Parameter files, and mappings of values."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given

import trspn_dsl as trspn
from tests.strategies import specs
from trspn_dsl.formats.params import params_text
from trspn_dsl.network.estimates import Estimates

FIXTURES = Path(__file__).parent / "fixtures"
SPEC = """
const K = 2
const M = K + 1
hidden z : 1..K
observed answer : {no, off, null}
observed x : real
observed level : {low, high} cuts [5]
action drug : bool
param rate : prob = ?
param sd : positive = ?
param start : dist(1..K) = ?
param shift = 1

initial z ~ start
z | prev(z), prev(drug) ~ ?
answer | z ~ {no: ?, off: ?, null: 0.5}
x | z ~ normal(? + shift, sd)
level ~ bernoulli(rate)
"""
FILE = """\
format: trspn parameters
version: 1
constants: {K: 2, M: 3}
cuts: {level: [5]}
parameters:
  rate: {value: 1e-5}
  sd: {value: 2, support: 30}
  start: {value: [0.25, 0.75]}
variables:
  z:
    table:
      by: [prev(z), prev(drug), z]
      value:
        1: {false: [0.9, 0.1], true: [0.8, 0.2]}
        2: {false: [0.3, 0.7], true: [0.4, 0.6]}
      support: {1: {false: 5, true: 0}, 2: {false: 7, true: 8}}
  answer:
    table:
      value:
        1: {no: 0.125, off: 0.375}
        2: {off: 0.5, no: 0}
  x:
    mean:
      value: {1: -3, 2: 4.5}
"""


@pytest.fixture
def load(tmp_path):
    def load(text=FILE, spec=SPEC, **options):
        (tmp_path / "fit.yaml").write_bytes(text.encode())
        return trspn.loads(spec, params=tmp_path / "fit.yaml", **options)

    return load


def assert_same(model, other):
    assert model.params.keys() == other.params.keys()
    for name, values in other.params.items():
        np.testing.assert_array_equal(model.params[name], values, err_msg=name)


def test_a_typed_file(load):
    model = load()
    assert model.unknowns == ()
    assert (model.params["rate"], model.params["sd"]) == (1e-5, 2)
    assert model.params["z.table"][1, 0].tolist() == [0.3, 0.7]
    assert model.params["answer.table"].tolist() == [[0.125, 0.375, 0.5], [0, 0.5, 0.5]]
    assert model.estimates.support["z.table"][0].tolist() == [[5, 5], [0, 0]]
    assert "rate" not in model.estimates.support


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "---\n# a note\n" + text.replace("\n", "  \n\n"),
        lambda text: yaml.safe_dump(yaml.safe_load(text)),
        lambda text: yaml.safe_dump(yaml.load(text, yaml.BaseLoader)),
        lambda text: yaml.safe_dump(yaml.safe_load(text), default_flow_style=True),
    ],
)
def test_other_ways_to_save_it(load, resave):
    assert_same(load(resave(params_text(load()))), load())


def test_it_keeps_what_the_fit_knew(load):
    model = load()
    model = replace(model, estimates=replace(model.estimates, converged=False, history=(-np.inf, -3.25)))
    again = load(params_text(model)).estimates
    assert (again.converged, again.history) == (False, (-np.inf, -3.25))
    np.testing.assert_array_equal(again.support["z.table"], model.estimates.support["z.table"])


@given(specs(unknowns=True))
def test_round_trip_is_exact(tmp_path_factory, text):
    model, rng = trspn.loads(text), np.random.default_rng(0)
    path = tmp_path_factory.getbasetemp() / "round.yaml"
    model.save_params(path)
    assert trspn.loads(text, params=path).unknowns == model.unknowns
    values = {}
    for name in model.unknowns:
        parameter = model.network.parameters[name]
        drawn, known = rng.random(parameter.value.shape) * parameter.unknown, np.nan_to_num(parameter.value)
        if parameter.kind == "dist":
            drawn *= (1 - known.sum(-1, keepdims=True)) / drawn.sum(-1, keepdims=True).clip(1e-300)
        if parameter.kind == "covariance":
            drawn = drawn @ drawn.swapaxes(-1, -2)
        values[name] = np.where(parameter.unknown, drawn, known)
    model = replace(model, estimates=Estimates(values))
    model.save_params(path)
    assert_same(trspn.loads(text, params=path), model)


def test_any_label_stays_text(load):
    labels = ["1e-5", "~", "?", "true", "a: b", "<<", "*x", "'''", " 重い ", "x" * 200]
    spec = (
        f"domain Y = {{{', '.join(map(json.dumps, labels))}}}\nobserved y : Y\nparam q : dist(Y) = ?\ny ~ q"
    )
    model = trspn.loads(spec, params={"q": np.arange(10) / 45})
    assert_same(load(params_text(model), spec), model)


def test_constants_apply_unless_set_overrides_them(load):
    text = params_text(trspn.loads(SPEC, set={"K": 3}))
    assert dict(load(text).network.constants) == {"K": 3, "M": 4}
    with pytest.raises(trspn.Error, match=r"saved with K = 3, and K is now 2\n(.*\n)+.*z.table .*'3'"):
        load(text, set={"K": 2})
    scalars = "const K = 2\nconst M = K + 1\nobserved x : real\nx ~ normal(?, M)"
    assert load(params_text(trspn.loads(scalars)), scalars, set={"K": 7}).network.constants["M"] == 8


def test_a_constant_that_is_edited_after_the_fit_takes_effect(load):
    spec = "const K = 2\nconst cost = 1\nobserved x : 1..K\nx ~ ?\nreward r = -cost"
    text = params_text(trspn.loads(spec, params={"x.table": [0.5, 0.5]}))
    assert load(text, spec.replace("cost = 1", "cost = 10")).network.constants["cost"] == 10
    with pytest.raises(trspn.Error, match="saved with K = 2, and K is now 3"):
        load(text, spec.replace("K = 2", "K = 3"))


def test_set_wins_and_is_remembered(load):
    model = load(set={"sd": 9, "shift": 4, "start": [0.5, 0.5]})
    assert (model.params["sd"], model.params["shift"]) == (9, 4)
    assert_same(load(params_text(model)), model)
    assert load(params_text(model), set={"shift": 0}).params["shift"] == 0


def test_set_may_fix_a_part_or_open_a_value(load):
    spec = "param m[1..2] = ?\nparam s = 1\nobserved x : real\nx ~ normal(m[1] + m[2], s)"
    text = params_text(trspn.loads(spec, params={"m": [3, 4]}))
    model = load(text, spec, set={"m[2]": 9, "s": "?"})
    assert (model.params["m"].tolist(), model.unknowns) == ([3, 9], ("s",))
    assert_same(load(params_text(model), spec), model)
    assert load(params_text(model), spec, set={"m": [0, 1]}).params["m"].tolist() == [0, 1]


def test_constants_of_every_sort(load):
    spec = 'const A = true\nconst B = 1e-7\nconst C = no\nconst D = "7"\nobserved y : {no, "7"}\ny ~ ?'
    model = trspn.loads(spec)
    assert load(params_text(model), spec).network.constants == model.network.constants


def test_it_outlives_edits_that_keep_the_meaning(load):
    spec = "horizon 3\nreward cost | drug = -drug\n" + SPEC.replace("{no, off, null}", "{null, off, no}")
    model = load(spec=spec.replace("prev(z), prev(drug)", "prev(drug), prev(z)"))
    assert model.params["z.table"][0, 1].tolist() == [0.3, 0.7]
    assert model.estimates.support["z.table"][1, 0].tolist() == [0, 0]
    assert model.params["answer.table"][0].tolist() == [0.5, 0.375, 0.125]


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("version: 1", "version: 2", "fit.yaml:2: this parameter file is of version '2'"),
        ("format: trspn parameters\n", "", "is not a parameter file"),
        ("variables:", "varables:", "fit.yaml:9: a parameter file has no 'varables'"),
        ("constants: {K: 2, M: 3}", "set: {N: 3}", "fit.yaml:3: the spec has no constant or parameter 'N'"),
        ("[5]", "[6]", "level was fitted with cuts [6], and the spec has [5.0]"),
        ("1e-5", "1.5", "fit.yaml:6: rate must lie in [0, 1], not 1.5"),
        ("1e-5", ".nan", "rate must be a finite number or '?', not '.nan'"),
        ("1e-5", "[1, 2]", "rate must be one number"),
        ("value: 2,", "value: 0,", "sd must be positive, not 0"),
        ("support: 30", "support: -1", "the support of sd must be a number of rows"),
        (
            "[0.3, 0.7]",
            "[0.3, 0.6]",
            "fit.yaml:15: z.table at prev(z)=2, prev(drug)=false sums to 0.9, not 1",
        ),
        ("[0.3, 0.7]", "[0.3, '?']", "has values for only some of its cells"),
        ("[0.3, 0.7]", "[0.3, 0.3, 0.4]", "has 3 values, and z has 2 labels"),
        ("prev(drug), z]", "z]", "z.table is by prev(z), z here, and by prev(z), prev(drug), z in the spec"),
        ("off: 0.5,", "of: 0.5,", "answer='of', which the spec lacks; did you mean 'off'?"),
        ("no: 0}", "no: 0, null: 0.4}", "answer=null has a value here, but the spec has no unknown there"),
        (", 2: 4.5", "", "x.mean at z=2 has no value here"),
        ("  sd:", "  sigma:", "the spec has no unknown called 'sigma'"),
        ("  sd:", "  sigma:", "the spec has unknowns that the file lacks: sd"),
        ("  sd:", "  shift:", "shift is not unknown in the spec"),
        ("  sd:", "  rate:", "fit.yaml:7: 'rate' is given twice"),
        ("[0.25, 0.75]}", "[0.25, 0.75}", "fit.yaml:8:29: this is not valid YAML"),
        ("1e-5", "!!python/object/apply:os.getpid []", "rate must be one number"),
        ("variables:", "splits: [{variable: y}]\nvariables:", "fit.yaml:9: this split names no leaf"),
    ],
)
def test_it_says_what_differs(load, old, new, message):
    assert old in FILE
    with pytest.raises(trspn.Error) as caught:
        load(FILE.replace(old, new))
    assert message in str(caught.value)


def test_rounded_rows_are_rescaled(load):
    start = load(FILE.replace("0.25, 0.75", "0.3333333, 0.6666666")).params["start"]
    assert start.tolist() == pytest.approx([1 / 3, 2 / 3], abs=1e-15)


def test_bombs_are_refused(load):
    laughs = "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}, *a{i}]\n" for i in range(40))
    with pytest.raises(trspn.Error, match="fit.yaml:2: a parameter file takes no YAML alias"):
        load("a0: &a0 [1]\n" + laughs)
    for deep in ("[" * 200, "[" * 1_000_000, "- " * 1_000_000):
        with pytest.raises(trspn.Error, match="nesting"):
            load(deep)


def test_a_mapping():
    values = {"sd": 2, "rate": np.float32(0.5), "x.mean": pd.Series({2: 4.5, 1: -3}), "z.table": 0.5}
    model = trspn.loads(SPEC, params=values, set={"sd": 3})
    assert model.params["x.mean"].tolist() == [-3, 4.5]
    assert model.params["sd"] == 3
    assert set(model.unknowns) == {"start", "answer.table"}


@pytest.mark.parametrize(
    "params, message",
    [
        ({"rat": 1}, "did you mean 'rate'"),
        ({"sd": None}, "finite number"),
        ({"K": 3}, "--set"),
        (3, "a path"),
    ],
)
def test_a_wrong_mapping(params, message):
    with pytest.raises(trspn.Error, match=message):
        trspn.loads(SPEC, params=params)


@pytest.mark.parametrize(
    "matrix, message",
    [([[1, 2], [2, 1]], "positive definite"), ([[1, 0], [0.5, 1]], "symmetric"), (0, "positive variances")],
)
def test_a_covariance_must_be_one(matrix, message):
    with pytest.raises(trspn.Error, match=message):
        trspn.loads("observed a, b : real\n(a, b) ~ mvnormal([0, 0], ?)", params={"a, b.covariance": matrix})


def test_version_1_always_opens():
    """Never edit these two files: they stand for what users have saved."""
    model = trspn.load(FIXTURES / "version_1.dbn", params=FIXTURES / "version_1.yaml")
    assert model.unknowns == ()
    assert model.estimates.converged

    def normal(x, mean, sd):
        return np.exp(-0.5 * ((x - mean) / sd) ** 2) / (sd * np.sqrt(2 * np.pi))

    by_state = [0.5 * 0.9 * normal(1, 0, 1), 0.25 * 0.2 * (0.4 * normal(1, 2, 0.5) + 0.6 * normal(1, 5, 2))]
    by_state.append(0.25 * 0.5 * normal(1, -4, 3))
    row = pd.DataFrame({"x": [1.0], "answer": ["no"]} | dict.fromkeys(["level", "n", "a", "b"]))
    assert model.log_likelihood(row).item() == pytest.approx(np.log(sum(by_state)), abs=1e-12)


def test_values_follow_their_terms_and_guards(tmp_path):
    def spec(mean, guard="u > 0"):
        rows = f"if {guard} -> normal({mean}, 1)\nelse -> normal(0, ?)"
        return f"input u, w : real\nobserved y : real\ny | u, w {{\n{rows}\n}}"

    names = [f"y.row 1 if u > 0 mean{term}" for term in ("", " in ? * u", " in ? * w")]
    trspn.loads(
        spec("? + ? * u + ? * w"), params=dict(zip([*names, "y.row 2 sd"], [1, 10, 100, 1]))
    ).save_params(tmp_path / "p.yaml")
    moved = trspn.loads(spec("?(3)*w + ?*u + ?"), params=tmp_path / "p.yaml")
    assert moved.predict(pd.DataFrame({"u": [2], "w": [3], "y": [0]}))["y.mean"].item() == 321
    for changed in (spec("? + ? * u + ? * log(w)"), spec("? + ? * u + ? * w", "w > 0")):
        with pytest.raises(trspn.Error, match="does not fit"):
            trspn.loads(changed, params=tmp_path / "p.yaml")
