import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import trspn_dsl as trspn
from tests.inference.reference import CLINIC
from trspn_dsl.learning.evaluation import evaluate

PLAIN = """
observed grade : {low, mid, high}
observed x : real
observed n : count
grade ~ ?
x ~ normal(?, ?)
n ~ poisson(?)
"""
STATES = """
const K = 2
hidden z : 1..K
observed y : real
initial z ~ ?
z | prev(z) ~ ?
y | z ~ normal(?, ?)
"""


@pytest.fixture(scope="module")
def stays():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.arange(12).repeat(10), "t": np.tile(np.arange(10), 12)})
    return table.assign(
        patient=np.array([30, 10, 10, 20, 40, 30, 50, 60, 60, 60, 70, 80])[table.id],
        grade=rng.choice(["low", "mid", "high"], 120, p=[0.7, 0.2, 0.1]),
        x=np.where(rng.random(120) < 0.2, np.nan, rng.normal(table.id, 1)),
        n=rng.poisson(3, 120),
    )


def area(truth, scores):
    return stats.mannwhitneyu(scores[truth], scores[~truth]).statistic / truth.sum() / (~truth).sum()


def test_every_figure_matches_one_worked_out_with_pandas(stays):
    result = evaluate(trspn.loads(PLAIN), stays, folds=3, group="patient", level=0.8, prior=0)
    assert result.fold_of.tolist() == [2, 0, 0, 1, 0, 2, 1, 2, 2, 2, 0, 1]
    folds, total, parts = result.fold_of[stays.id].to_numpy(), 0, []
    for fold in range(3):
        train, test = stays[folds != fold], stays[folds == fold]
        shares, x, n = (
            train.grade.value_counts(normalize=True),
            train.x.dropna(),
            stats.poisson(train.n.mean()),
        )
        total += np.log(shares[test.grade]).sum() + n.logpmf(test.n).sum()
        total += stats.norm(x.mean(), x.std(ddof=0)).logpdf(test.x.dropna()).sum()
        inside = test.n.between(*n.interval(0.8))
        parts.append(test.assign(mean=x.mean(), sd=x.std(ddof=0), inside=inside, **shares))
    rows = pd.concat(parts).sort_index()
    assert result.log_likelihood == pytest.approx(total)
    np.testing.assert_allclose(result.predictions["x.mean"], rows["mean"])

    last = rows.groupby("id").x.ffill().groupby(rows.id).shift()
    seen, later = rows[rows.x.notna() & last.notna()], rows[rows.t > 0]
    hits = pd.get_dummies(later.grade)
    low = hits["low"].mean()
    expected = {
        ("x", "model", "cells"): len(seen),
        ("x", "model", "rmse"): np.sqrt(((seen.x - seen["mean"]) ** 2).mean()),
        ("x", "most common", "rmse"): np.sqrt(((seen.x - seen["mean"]) ** 2).mean()),
        ("x", "same as last time", "rmse"): np.sqrt(((rows.x - last) ** 2).mean()),
        ("x", "model", "coverage"): ((seen.x - seen["mean"]).abs() < stats.norm.ppf(0.9) * seen.sd).mean(),
        ("n", "model", "coverage"): later.inside.mean(),
        ("grade", "model", "brier"): ((later[hits.columns] - hits) ** 2).sum(axis=1).mean(),
        ("grade", "model", "auroc"): np.mean([area(hits[label], later[label]) for label in hits]),
        ("grade", "model", "f1"): 2 * low / (1 + low) / 3,
        ("grade", "model", "f1_weighted"): 2 * low / (1 + low) * low,
        ("grade", "most common", "auroc"): 0.5,
        ("grade", "same as last time", "brier"): 2 * (rows.grade != rows.grade.shift())[rows.t > 0].mean(),
    }
    assert {key: result.scores.loc[key[:2], key[2]] for key in expected} == pytest.approx(expected)


def test_starts_of_a_treatment_are_scored_on_their_own():
    model = trspn.loads(CLINIC)
    table = model.sample(40, 10, seed=0)
    scores = evaluate(model, table, "drug").scores
    starts = (table.t > 0) & ~table.drug.shift(fill_value=True)
    truth, chance = table.drug[starts].to_numpy(), model.predict(table)["drug=true"].to_numpy()[starts]
    row = scores.loc["drug (starts)", "model"]
    assert row[["cells", "auroc", "brier"]].tolist() == pytest.approx(
        [starts.sum(), area(truth, chance), np.mean((chance - truth) ** 2)]
    )
    assert scores.loc[("drug (starts)", "same as last time"), "auroc"] == 0.5


def test_groups_can_be_a_mapping(stays):
    model = trspn.loads("observed n : count\nn ~ poisson(3)")
    by_column = evaluate(model, stays, group="patient").fold_of
    assert evaluate(model, model.encode(stays), group=dict(zip(stays.id, stays.patient))).fold_of.equals(
        by_column
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "at least 2"),
        ({"folds": 9, "group": "patient"}, "cannot split 8 groups"),
        ({"group": "t2"}, "t2"),
        ({"group": "n"}, "subject"),
        ({"group": {0: 1}}, "subject 1 has no group"),
        ({"level": 95}, "between 0 and 1"),
    ],
)
def test_bad_options_are_named(stays, options, message):
    with pytest.raises(trspn.Error, match=message):
        evaluate(trspn.loads(PLAIN), stays, "x", **options)


def test_a_sweep_prefers_two_states_to_one(trspnc, tmp_path):
    rng = np.random.default_rng(0)
    y = rng.normal(5 * (rng.random((6, 8)) < 0.5).repeat(5, axis=1)).ravel()
    pd.DataFrame({"id": np.arange(6).repeat(40), "t": np.tile(np.arange(40), 6), "y": y}).to_csv(
        tmp_path / "y.csv"
    )
    (tmp_path / "states.dbn").write_text(STATES)
    command = ["evaluate", tmp_path / "states.dbn", tmp_path / "y.csv", "--folds", 2, "--sweep", "K=1,2"]
    result = json.loads(trspnc(*command, "--json")[1])
    assert result["best"] == "K=2" and result["log_likelihood"] == result["sweep"]["K=2"]
    assert [row["predictor"] for row in result["scores"]] == [
        "K=1",
        "K=2",
        "same as last time",
        "most common",
    ]
    assert "the best" in trspnc(*command, "-o", tmp_path / "scores.csv")[1].splitlines()[1]
    assert len(pd.read_csv(tmp_path / "scores.csv")) == 4
    assert trspnc(*command[:3], "--sweep", "K")[0] == 2


def test_the_trend_model_beats_the_last_reading_on_the_mimic_demo(specs, shared_data):
    model = trspn.load(specs / "icu_trend.dbn")
    path = shared_data / "icu" / "mimic4_demo_hourly.csv"
    data = model.encode(path, id="stay_id", time="hour", keep=["subject_id"])
    rmse = model.evaluate(data, group="subject_id").scores["rmse"].unstack()
    assert rmse["same as last time"].tolist() == pytest.approx([8.83, 12.91, 4.63], abs=0.005)
    assert rmse["model"].mean() <= 7.55
