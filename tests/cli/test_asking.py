import io
import json
import math

import numpy as np
import pandas as pd
import pytest

import trspn_dsl as trspn
from tests.inference.reference import AUTOREGRESSION, CLINIC

WARD = "bed,hour,fever,drug\n007,5,true,false\n007,6,,\n7,0,false,\n"
COLUMNS = ["--id", "bed", "--time", "hour"]
LABELS = """
observed grade : {null, "a,b", "x=1", "very high"}
observed level : 2..5
observed x : real
grade ~ [0.1, 0.2, 0.3, 0.4]
level ~ uniform
x ~ normal(0, 1)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    files = {"clinic.dbn": CLINIC, "ward.csv": WARD, "labels.dbn": LABELS, "ar.dbn": AUTOREGRESSION}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)


def table_of(text):
    return pd.read_csv(io.StringIO(text), dtype={"bed": str})


@pytest.mark.parametrize("command", ["filter", "smooth", "predict", "decode"])
def test_a_command_prints_the_table_of_its_method(trspnc, command):
    model = trspn.load("clinic.dbn")
    expected = getattr(model, command)(model.encode("ward.csv", id="bed", time="hour")).reset_index()
    status, out, _ = trspnc(command, "clinic.dbn", "ward.csv", *COLUMNS)
    assert status == 0
    pd.testing.assert_frame_equal(table_of(out), expected, check_dtype=False)
    assert list(json.loads(trspnc(command, "clinic.dbn", "ward.csv", *COLUMNS, "--json")[1])) == list(
        expected
    )


def test_score_gives_each_subject_and_the_total(trspnc):
    each = {"007": math.log(0.3 * 0.8 * 0.3 + 0.7 * 0.1 * 0.8), "7": math.log(0.69)}
    table = table_of(trspnc("score", "clinic.dbn", "ward.csv", *COLUMNS)[1])
    assert dict(zip(table.bed, table.log_likelihood)) == pytest.approx(each)
    result = json.loads(trspnc("score", "clinic.dbn", "ward.csv", *COLUMNS, "--json")[1])
    assert result["log_likelihood"] == pytest.approx(sum(each.values()))
    assert result["by_subject"] == pytest.approx(each)


def test_an_impossible_record_scores_minus_infinity_and_cannot_be_asked_about(trspnc, specs, tmp_path):
    (tmp_path / "back.csv").write_text("stage,combination\nA,false\ndead,false\nA,false\n")
    status, out, err = trspnc("score", specs / "hiv.dbn", "back.csv", "--json")
    assert (status, json.loads(out)["log_likelihood"]) == (0, "-inf") and "impossible" in err
    for command in (["filter", "--var", "stage"], ["predict"], ["forecast", "--steps", 2]):
        status, _, err = trspnc(*command, specs / "hiv.dbn", "back.csv")
        assert status == 1 and "slice 2" in err and "stage" in err and "back.csv:4" in err


def test_score_and_predict_read_a_folder_of_parquet_files(trspnc, tmp_path):
    table = trspn.load("clinic.dbn").sample(30, 4, seed=0)
    table.to_parquet("whole.parquet")
    (tmp_path / "parts").mkdir()
    for i, rows in enumerate(np.array_split(np.arange(len(table)), 7)):
        table.iloc[rows].to_parquet(f"parts/{i}.parquet")
    for command in ("score", "predict"):
        whole, parts = (
            table_of(trspnc(command, "clinic.dbn", data)[1]) for data in ("whole.parquet", "parts")
        )
        pd.testing.assert_frame_equal(parts, whole)


def test_forecast_takes_a_value_for_each_step(trspnc):
    out = trspnc("forecast", "clinic.dbn", "--steps", 3, "--var", "sick", "--do", "drug=false,true,_")[1]
    assert table_of(out)["sick=true"].tolist() == pytest.approx([0.3, 0.34, 0.202])
    out = trspnc("forecast", "clinic.dbn", "ward.csv", *COLUMNS, "--steps", 1, "--do", "drug=1")[1]
    assert table_of(out)[["bed", "hour"]].values.tolist() == [["007", 7], ["7", 1]]


def test_monte_carlo_is_announced(trspnc):
    _, out, err = trspnc("forecast", "ar.dbn", "--steps", 2, "--errors", "--samples", 500)
    assert (
        list(table_of(out)) == ["id", "t", "x.mean", "x.sd", "x.mean.se", "x.sd.se"] and "Monte Carlo" in err
    )
    result = json.loads(trspnc("query", "ar.dbn", "x@1>1", "--json")[1])
    assert not result["exact"] and abs(result["probability"] - 0.5) < 4 * result["standard_error"] < 0.01


def test_a_sample_can_be_scored(trspnc):
    draw = ["sample", "clinic.dbn", "-n", 300, "--length", 3, "--seed", 1, "--do", "drug=true:0.9,false:0.1"]
    assert trspnc(*draw, "-o", "study.csv")[0] == 0
    assert pd.read_csv("study.csv").drug.mean() == pytest.approx(0.9, abs=0.04)
    assert trspnc(*draw)[1] == trspnc(*draw)[1]
    assert json.loads(trspnc("score", "clinic.dbn", "study.csv", "--json")[1])["subjects"] == 300


@pytest.mark.parametrize(
    ("clauses", "expected"),
    [
        (["grade@0=null"], 0.1),
        (["grade @ 3 == very high"], 0.4),
        (["grade@0=a,b"], 0.2),
        (["grade@0=x=1"], 0.3),
        (['grade@0=null,"a,b"'], 0.3),
        (["grade@0!=null"], 0.9),
        (["grade@0>=x=1"], 0.7),
        (["grade@0..2<very high"], 0.6**3),
        (["level@0>2", "level@0<=4.5"], 0.5),
        (["level@0=[2,5]", "--given", "level@0<5"], 1 / 3),
        (["x@0>-1.959963985", "x@0<1.959963985"], 0.95),
        (["level@1=3", "--do", "level@1=3"], 1),
    ],
)
def test_query_syntax(trspnc, clauses, expected):
    assert float(trspnc("query", "labels.dbn", *clauses)[1]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["query", "labels.dbn", "grade"], 2, "NAME@SLICE=VALUE"),
        (["query", "labels.dbn", "grade=null"], 1, "must name a slice"),
        (["query", "labels.dbn", "grade@0=nul"], 1, "no label 'nul'"),
        (["query", "labels.dbn", "x@0>much"], 1, "cannot be compared"),
        (["query", "labels.dbn", "x@0!=1"], 1, "needs a variable with labels"),
        (["query", "labels.dbn", "level@3..1=2"], 2, "backwards"),
        (["query", "labels.dbn", "level@0..99999999999=2"], 1, "limit"),
        (["query", "labels.dbn", "level@0=2", "--do", "x>1"], 2, "sets a value with ="),
        (["sample", "labels.dbn", "--do", "x=1", "--do", "x=2"], 2, "twice"),
        (["sample", "labels.dbn", "-o", "labels.dbn"], 1, "is an input"),
        (["decode", "clinic.dbn", "ward.csv", *COLUMNS, "--var", "fever"], 1, "smooth"),
        (["predict", "clinic.dbn", "ward.csv", *COLUMNS, "-o", "ward.csv"], 1, "is an input"),
    ],
)
def test_faults_get_a_message(trspnc, arguments, status, message):
    result = trspnc(*arguments)
    assert result[0] == status and message in result[2] and not result[1]
