"""Steps, origins and dates."""

import datetime

import numpy as np
import pandas as pd
import pytest

from tests.data.ward import model, saved
from trspn_dsl import DataError, LimitError, loads

STILL = "observed x : real\nx ~ normal(0, 1)"
DRIFTING = "observed x : real\nx ~ normal(t, 1)"


def table(times, ids=1):
    return pd.DataFrame({"id": ids, "t": times, "x": np.arange(len(times), dtype=float)})


def slices(data):
    return np.flatnonzero(~np.isnan(data.columns["x"])).tolist()


HOURS = pd.to_datetime(["2024-01-31 23:00", "2024-02-01 00:00", "2024-02-01 02:00"])


@pytest.mark.parametrize(
    "times, step",
    [
        ([1900, 1901, 1903], None),
        ([-2, -1, 1], None),
        ([0, 6, 18], 6),
        ([0.1, 0.2, 0.4], "0.1"),
        (HOURS, "h"),
        (HOURS, pd.offsets.Hour()),
        (np.array([100.1, 100.2, 100.4], np.float32), 0.1),
        ([0, 1 / 3, 1], "1/3"),
        (1_700_000_000_000_000_001 + np.array([0, 1000, 3000]), 1000),
        (HOURS, "1h"),
        (HOURS.as_unit("ns"), pd.Timedelta(hours=1)),
        (HOURS.tz_localize("Asia/Kolkata"), "60min"),
        (HOURS - HOURS[0], "1 hour"),
        (pd.date_range("2024-03-31", periods=4, freq="h", tz="Europe/London").delete(2), "1h"),
        (pd.date_range("2024-03-30", periods=4, freq="D", tz="Europe/London").delete(2), "1d"),
        (pd.to_datetime(["2024-01-01", "2024-01-08", "2024-01-22"]), "1w"),
        (pd.to_datetime(["2023-12-15", "2024-01-15", "2024-03-15"]), "1month"),
        (pd.to_datetime(["2023-01-31", "2023-02-28", "2023-04-30"]), "1mo"),
        (pd.to_datetime(["2023-04-30", "2023-05-31", "2023-07-31"]), "1 month"),
        (pd.to_datetime(["2020-06-01", "2021-06-01", "2023-06-01"]), "1y"),
    ],
)
def test_grid(times, step, tmp_path):
    rows = table(times)
    data = model(STILL).encode(rows[::-1], step=step)
    assert slices(data) == [0, 1, 3]
    own = data.index.get_level_values("t")[[0, 1, 3]]
    assert own.tolist() == (pytest.approx(list(times)) if own.dtype.kind == "f" else list(times))
    rows.to_parquet(tmp_path / "a.parquet")
    assert model(STILL).encode(tmp_path / "a.parquet", step=step).index.equals(data.index)


def test_fractions_index_as_typed():
    data = model(STILL).encode(table([0.1, 0.2, 0.3, 0.7]), step=0.1)
    assert data.index.get_level_values("t").tolist() == [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S", "%Y/%m/%d %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p"),
        *("%d.%m.%Y %H:%M", "%m/%d/%y %H:%M", "%d %b %Y %H:%M", "%d-%b-%y %H:%M", "%B %d %Y %H:%M"),
    ],
)
def test_dates_as_text(form, tmp_path):
    data = model(STILL).encode(saved(tmp_path, table(HOURS.strftime(form)).to_csv(index=False)), step="1h")
    assert data.index.get_level_values("t")[slices(data)].tolist() == HOURS.tolist()


@pytest.mark.parametrize(
    "times, step",
    [
        (["2024-03-31 00:00+00:00", "2024-03-31 02:00+01:00", "2024-03-31T03:00Z"], "1h"),
        (["08:00", "08:30", "09:30"], "30min"),
        (["0 days 23:00:00", "1 days 00:00:00", "1 days 02:00:00"], "1h"),
        (["2023-12", "2024-01", "2024-03"], "1month"),
        ([20240130, 20240131, 20240202], "1d"),
        (["0,5", "1", "2"], 0.5),
        ([datetime.date(2024, 1, day) for day in (1, 2, 4)], "1d"),
        (pd.PeriodIndex(["2024Q1", "2024Q2", "2024Q4"], freq="Q"), "3months"),
    ],
)
def test_other_spellings_of_time(times, step):
    assert slices(model(STILL).encode(table(times), step=step)) == [0, 1, 3]


def test_dates_in_a_workbook(tmp_path):
    table(HOURS).to_excel(tmp_path / "a.xlsx", index=False)
    assert slices(model(STILL).encode(tmp_path / "a.xlsx", step="1h")) == [0, 1, 3]


@pytest.mark.parametrize(
    "times, options, message",
    [
        (HOURS, {}, "is a date, so the length of a slice must be given; for example, pass --step 1h"),
        (HOURS, {"step": "1m"}, "could be in minutes or in months"),
        ([0, 0.5, 1], {}, "position 1, column 't': '0.5' is a fraction"),
        ([0, 6, 18], {}, "pass --step 6"),
        ([0, 6, 16], {"step": 6}, "position 2, column 't': '16' is off the grid"),
        ([0, 0.5, 1.01], {"step": 0.5}, "'1.01' is off the grid"),
        (HOURS, {"step": "2h"}, "is off the grid"),
        (["2024-01-15", "2024-02-16"], {"step": "1month"}, "is off the grid"),
        ([3, 4], {"origin": 4}, "'3' is before the origin"),
        (["01/02/2024", "01/03/2024"], {"step": "1d"}, "'01/02/2024' is ambiguous: day and month"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], {"step": "1d"}, "'01/15/2024' has day and month in"),
        (["2024-01-01", "2024-02-30"], {"step": "1d"}, "'2024-02-30' is not a number or a date"),
        (["2024-01-01", "today"], {"step": "1d"}, "'today' is not a number or a date"),
        (["2024-01-01 00:00Z", "2024-01-01 01:00"], {"step": "1h"}, "has no time zone"),
        (HOURS, {"step": 1}, "the step must be a length of time"),
        (HOURS, {"step": "1h", "origin": 0}, "the origin must be one too"),
        *(([0, 1], {"step": step}, "must be a positive number") for step in ("1h", 0, -1, "nan", [1], "1/0")),
        ([0, 1e300], {}, "is too large to be a time"),
    ],
)
def test_message(times, options, message):
    with pytest.raises(DataError) as caught:
        model(STILL).encode(table(times), **options)
    assert message in str(caught.value)


def test_a_model_that_reads_t_needs_an_origin():
    rows = table([0, 1, 2, 3], ids=[1, 1, 2, 2])
    with pytest.raises(DataError, match="position 2, .* the model depends on t.* --origin first"):
        model(DRIFTING).encode(rows)
    with pytest.raises(DataError, match="encoded without an origin"):
        model(DRIFTING).encode(model(STILL).encode(rows))
    assert model(DRIFTING).encode(rows, origin="first").lengths.tolist() == [2, 2]
    assert slices(model(DRIFTING).encode(rows, origin="0")) == [0, 1, 4, 5]
    assert slices(model(DRIFTING).encode(table(HOURS), step="1h", origin="2024-01-31 22:00")) == [1, 2, 4]


def test_rows_count_in_order_without_a_time():
    data = model(STILL).encode(pd.DataFrame({"id": list("babab"), "x": range(5)}))
    assert data.columns["x"].tolist() == [1, 3, 0, 2, 4]
    with pytest.raises(DataError, match="needs a time column"):
        model(STILL).encode(pd.DataFrame({"x": [1]}), step=2)


def test_a_huge_gap_is_refused_before_it_is_filled(tmp_path):
    with pytest.raises(LimitError, match="ward.csv:4, column 't'.* subject 0 .*1,000,000,000,001 slices"):
        model(STILL).encode(saved(tmp_path, "t,x\n0,1\n1,1\n1000000000000,1\n"))
    with pytest.raises(LimitError, match="a record of"):
        model(STILL).encode(table([0, 1]), step=1e-300)
    with pytest.raises(LimitError, match="skips .* slices in all"):
        model(STILL).encode(table([0, 1, 10**7] * 1000, ids=np.arange(1000).repeat(3)))


def test_the_limit_on_slices_can_be_moved():
    with pytest.raises(LimitError, match="--limit slices=N"):
        loads(STILL, limits={"slices": 10}).encode(table([0, 1, 10]))
    assert loads(STILL, limits={"slices": 11}).encode(table([0, 1, 10])).rows == 11


@pytest.mark.parametrize(
    "column",
    [{"USUBJID": [1, 2]}, {"PTNUM": [1, 2]}, {"VISITNUM": [2, 1]}, {"drawn": ["2020-01-03", "2020-01-01"]}],
)
def test_trial_names_and_unnamed_dates_are_not_passed_over(column):
    with pytest.raises(DataError, match=f"{next(iter(column))}.* looks like the"):
        loads("observed y : real\ny ~ normal(0, 1)").encode(pd.DataFrame({"y": [1, 2], **column}))


def test_a_history_for_a_plan_with_a_horizon_must_say_where_it_starts():
    plan = loads("horizon 3\nobserved y : bool\ny ~ uniform\naction a : bool\nreward r | a = a").solve()
    history = pd.DataFrame({"t": [1, 2], "y": [True, True], "a": [True, None]})
    with pytest.raises(DataError, match="origin"):
        plan.recommend(history)
    assert plan.recommend(history, origin="first").action == {"a": True}
