import shlex

import numpy as np
import pandas as pd
import pytest

import trspn_dsl as trspn
from tests.data.ward import CLEAN, saved


@pytest.fixture
def export(tmp_path):
    rng = np.random.default_rng(0)
    columns = {
        "Patient ID": np.arange(6).repeat(10),
        "chart time": np.tile(pd.date_range("2024-01-01", periods=10, freq="2h"), 6),
        "Heart Rate (bpm)": rng.normal(80, 9, 60).round(1),
        "n_falls": rng.poisson(1, 60),
        "stage": rng.integers(1, 4, 60),
        "if": rng.choice(["Yes", "no", ""], 60),
        "z": rng.choice(["Mild", "mild", "none", "'''", "=1+1", 'a "b"', "stop"], 60),
        "2nd\ndose": rng.random(60),
        "sex": np.array(["f", "m"]).repeat(30),
        "notes": [f"note {i}" for i in range(60)],
        "unused": None,
    }
    pd.DataFrame(columns).to_csv(path := tmp_path / "my export.csv", index=False, sep=";", decimal=",")
    return path


def test_the_draft_is_valid_and_its_own_command_fits_it(export, trspnc, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert trspnc("init", export, "-o", "first.dbn")[0] == 0
    network = trspn.load("first.dbn").network
    assert network.warnings == ()
    assert {v.column: v.domain.labels if v.domain else v.kind for v in network.variables.values()} == {
        "z": ("'''", "=1+1", 'a "b"', "Mild", "none", "stop"),
        "Heart Rate (bpm)": "real",
        "n_falls": "count",
        "stage": ("1", "2", "3"),
        "if": ("false", "true"),
        "2nd\ndose": "real",
        "state": ("1", "2"),
    }
    text = network.source.text
    assert "# input sex : {f, m} static" in text
    assert "Left out: 'notes'" in text and "Left out: 'unused'" in text
    command = shlex.split(text.splitlines()[2].removeprefix("#"))
    assert command[-4:-2] == ["--step", "2h"]
    assert trspnc("fmt", "--check", "first.dbn")[0] == 0
    assert trspnc(*command[1:], "--restarts", 1, "--max-iter", 2)[0] == 0


def test_it_never_writes_over_a_file(trspnc, tmp_path):
    spec = saved(tmp_path, "mine", "mine.dbn")
    status, _, message = trspnc("init", saved(tmp_path, CLEAN), "-o", spec)
    assert (status, spec.read_text()) == (1, "mine")
    assert "exists" in message


def test_a_table_with_nothing_to_model(trspnc, tmp_path):
    status, _, message = trspnc("init", saved(tmp_path, "id,t\n1,0\n"))
    assert status == 1
    assert "no column of numbers" in message


def test_public_tables(shared_data, trspnc):
    for path in sorted((shared_data / "hmm").glob("*.csv")):
        status, text, _ = trspnc("init", path)
        assert status == 0
        assert trspn.loads(text).encode(path).rows >= len(pd.read_csv(path))
