import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import trspn_dsl as trspn
from tests.inference.reference import (
    AUTOREGRESSION,
    CLINIC,
    JointAfterDo,
    cells_of,
    label_columns,
    record_with,
    some_records,
)
from tests.strategies import specs as random_specs
from trspn_dsl.verification.samples import dataset_of

ECHO = """
input u : real
action a : 0..9
observed x : real
initial x | u ~ normal(u, 1)
x | u, prev(a) ~ normal(u + prev(a), 1)
"""


@given(random_specs(real_parents=False, states=6), st.integers(0, 10**6))
def test_forecasts_match_enumeration(text, seed):
    model, rng = trspn.loads(text), np.random.default_rng(seed)
    network, steps = model.network, 2
    set_here = [n for n in network.variables if n in network.given or (n[0] == "a" and rng.random() < 0.6)]
    positions = {name: rng.integers(len(network.domain(name)), size=steps).tolist() for name in set_here}
    records = [
        record.without(network, [(name, record.length - 1) for name in network.named("action")])
        for record in some_records(model, [2, 1], rng, most=12)
    ]
    names = [name for name in network.named("hidden") + network.named("observed") if network.is_finite(name)]
    do = {name: [network.domain(name).values[i] for i in chosen] for name, chosen in positions.items()}
    table = model.forecast(dataset_of(network, records), steps, names, do)
    assert table.index.tolist() == [(0, 2), (0, 3), (1, 1), (1, 2)] and not table.attrs["standard_error"]
    for subject, record in enumerate(records):
        end = record.length + steps
        done = {
            (name, record.length + k - (name[0] == "a")): (position,)
            for name, chosen in positions.items()
            for k, position in enumerate(chosen)
        }
        done |= {(name, end - 1): (0,) for name in network.named("action")}
        joint = JointAfterDo(model, record_with(network, end, cells_of(record) | done), done)
        for name in names:
            expected = [joint.marginal([(name, t)]) for t in range(record.length, end)]
            np.testing.assert_allclose(table.loc[subject][label_columns(network, name)], expected, atol=1e-10)


@given(random_specs(), st.integers(0, 10**6))
def test_a_cohort_trace_agrees_with_a_large_sample(text, seed):
    model = trspn.loads(text)
    network = model.network
    do = {name: network.domain(name).values[-1] if network.is_finite(name) else 0.5 for name in network.given}
    names = [name for name in network.variables if network.is_finite(name)]
    table = model.forecast(None, 3, list(network.variables), do, samples=4096, seed=seed)
    drawn = model.sample(4096, 3, seed, do, hidden=True)
    for name in names:
        shares = [(drawn[name] == value).groupby(drawn.t).mean() for value in network.domain(name).values]
        np.testing.assert_allclose(table[label_columns(network, name)].T, shares, atol=0.05)


def test_step_k_sets_the_input_at_its_slice_and_the_action_before_it():
    record = pd.DataFrame({"u": [0, 0], "a": [1, None], "x": [0, 0]})
    table = trspn.loads(ECHO).forecast(record, 3, ["x", "a", "u"], do={"u": [100, 200, 300], "a": [2, 3, 4]})
    assert table["x.mean"].tolist() == pytest.approx([102, 203, 304])
    assert table["u.mean"].tolist() == [100, 200, 300]
    assert table["a=3"].tolist()[:2] == [1, 0] and np.isnan(table["a=3"].iloc[2])


def test_from_slice_zero_each_entry_sets_its_own_slice():
    table = trspn.loads(ECHO).forecast(None, 3, do={"u": [100, 200, 300], "a": [2, 3, None]})
    assert table["x.mean"].tolist() == pytest.approx([100, 202, 303])
    assert table.index.tolist() == [(0, 0), (0, 1), (0, 2)]


def test_a_recorded_action_is_evidence_and_cannot_be_contradicted():
    model = trspn.loads(CLINIC)
    recorded, open_ = (pd.DataFrame({"fever": [None], "drug": [drug]}) for drug in (True, None))
    for do in (None, {"drug": True}, {"drug": [None]}):
        assert model.forecast(recorded, 1, do=do)["sick=true"].item() == pytest.approx(0.6 * 0.4 + 0.4 * 0.1)
    assert model.forecast(open_, 1, do={"drug": True})["sick=true"].item() == pytest.approx(0.19)
    assert model.forecast(open_, 1)["sick=true"].item() == pytest.approx(0.3 * 0.55 + 0.07)
    with pytest.raises(trspn.DataError, match="drug = false in step 1.*subject 0, slice 0.*records true"):
        model.forecast(recorded, 1, do={"drug": False})


def test_defaults_and_static_inputs_carry_on():
    model = trspn.loads(ECHO.replace("u : real", "u : real static").replace("0..9", "0..9 default 5"))
    records = pd.DataFrame({"id": ["p", "q"], "t": 0, "u": [10, 20], "a": [1, None], "x": 0})
    assert model.forecast(records, 2)["x.mean"].tolist() == pytest.approx([11, 15, 25, 25])
    assert model.forecast(records, 2, do={"a": 1})["x.mean"].tolist() == pytest.approx([11, 11, 21, 21])
    assert model.forecast(records, 2, do={"u": 0})["x.mean"].tolist() == pytest.approx([1, 5, 5, 5])


@pytest.mark.parametrize(
    ("do", "message"),
    [
        ({"a": 1}, "input u has no rule.*step 1"),
        ({"u": 1}, "action a has no rule.*subject 0, slice 1"),
        ({"u": 1, "a": [1, None]}, "action a has no rule.*step 2"),
        ({"u": 1, "a": [1]}, "list of 1"),
        ({"u": 1, ("a", 1): 1}, "one value for each step"),
    ],
)
def test_what_is_unset_is_named(do, message):
    with pytest.raises(trspn.Error, match=message):
        trspn.loads(ECHO).forecast(pd.DataFrame({"u": 0, "a": [1, None], "x": 0}), 2, do=do)


def test_the_index_continues_each_subjects_own_dates():
    model = trspn.loads(AUTOREGRESSION)
    table = pd.DataFrame(
        {"bed": [7, 7, 9], "at": pd.to_datetime(["2030-01-01", "2030-01-03", "2031-05-05"]), "x": 0}
    )
    index = model.forecast(model.encode(table, id="bed", time="at", step="2d"), 1).index
    assert index.names == ["bed", "at"]
    assert index.tolist() == [(7, pd.Timestamp("2030-01-05")), (9, pd.Timestamp("2031-05-07"))]


def test_uncertainty_grows_as_an_autoregression_says():
    table = trspn.loads(AUTOREGRESSION).forecast(pd.DataFrame({"x": [3.0, 10.0]}), 6, errors=True)
    k = np.arange(1, 7)
    for column, truth in (("x.mean", 2 + 8 * 0.5**k), ("x.sd", 2 * np.sqrt((1 - 0.25**k) / 0.75))):
        errors = table[f"{column}.se"]
        assert errors.iloc[0] == 0 < errors.iloc[1:].min() and errors.max() < 0.02
        assert (np.abs(table[column] - truth) <= 4 * errors + 1e-12).all()
        assert table.attrs["standard_error"][column] == errors.max()


def test_recent_goes_on_from_the_record_across_its_blanks():
    model = trspn.loads("""
        observed x : real
        x | recent(x, 2) ~ normal(0 if missing(recent(x, 2)) else 1 + recent(x, 2), 1e-6)
    """)
    values = [0, 1, np.nan, 8, np.nan]
    table = model.forecast(pd.DataFrame({"x": values}), 3)
    for _ in range(3):
        values.append(1 + pd.Series(values).ewm(halflife=2).mean().iloc[-1])
    assert table["x.mean"].tolist() == pytest.approx(values[5:], abs=1e-5)


def test_particles_start_from_the_filtered_state_and_ignore_other_subjects():
    model = trspn.loads("""
        hidden z : bool
        observed x : real
        initial z ~ bernoulli(0.5)
        z | prev(z) = prev(z)
        initial x | z ~ normal(z, 1)
        x | z, prev(x) ~ normal(prev(x) + 10 * z, 1)
    """)
    records = pd.DataFrame({"id": [0, 1], "t": 0, "x": [-3, 0.5 + np.log(3)]})
    table = model.forecast(records, 3)
    assert table.loc[1, "z=true"].tolist() == pytest.approx([0.75] * 3)
    assert table.loc[1, "x.mean"].tolist() == pytest.approx(records.x[1] + 7.5 * np.arange(1, 4), abs=0.05)
    assert list(table.attrs["standard_error"]) == ["x.mean", "x.sd"]
    pd.testing.assert_frame_equal(table.loc[1], model.forecast(records[1:], 3).loc[1])


def test_the_hiv_trace_gives_the_published_life_years(specs):
    for combination, years in ((False, 7.99121), (True, 8.93739)):
        trace = trspn.load(specs / "hiv.dbn").forecast(None, 21, do={"combination": combination})
        assert (1 - trace["stage=dead"]).iloc[1:].sum() == pytest.approx(years, abs=1e-5)


def test_a_blank_input_in_the_last_row_is_out_of_the_reach_of_do():
    model = trspn.loads("input u : bool\nobserved x : bool\ninitial x ~ uniform\nx | prev(u) = prev(u)")
    with pytest.raises(trspn.DataError, match="slice 1.*the input u is blank.*only after the record"):
        model.forecast(pd.DataFrame({"x": [0, 1], "u": [1, None]}), 2, do={"u": True})
