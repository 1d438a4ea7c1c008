"""What is written reads back the same."""

import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tests.data.ward import assert_same, model
from trspn_dsl import Error
from trspn_dsl.data.writing import write_parts, write_table

LABELS = ["=1+1", "<script>", "'''", 'a "b", c', "two\nlines", " padded ", "NA", "007", "7", "#N/A", "重い"]
SPEC = f"""
observed word : {{{", ".join(json.dumps(label) for label in LABELS)}}}
observed x : real
observed n : count
observed ok : bool
word, ok ~ uniform
x ~ normal(0, 1000)
n ~ poisson(3)
"""
SUFFIXES = [".csv", ".tsv", ".csv.gz", ".tsv.zst", ".parquet", ".xlsx"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_sample_reads_back(suffix, tmp_path):
    rows = model(SPEC).sample(8, 12, seed=0)
    rows = rows.mask((np.arange(len(rows)) % 7 == 3)[:, None] & ~rows.columns.isin(["id", "t"]))
    assert set(rows.word.dropna()) == set(LABELS)
    write_parts([rows[:40], rows[40:]], tmp_path / f"a{suffix}")
    assert_same(model(SPEC).encode(tmp_path / f"a{suffix}"), model(SPEC).encode(rows))


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("zone", [None, "UTC"])
def test_ids_and_dates_read_back(suffix, zone, tmp_path):
    times = pd.date_range("2024-01-01", periods=2, freq="h", tz=zone)
    rows = pd.DataFrame({"id": [2**60 + 1] * 2, "t": times, "x": [1.234, 0.1 + 0.2]})
    write_table(rows.set_index(["id", "t"]), tmp_path / f"a{suffix}")
    plain = model("observed x : real\nx ~ normal(0, 1)")
    assert_same(plain.encode(tmp_path / f"a{suffix}", step="1h"), plain.encode(rows, step="1h"))


def test_a_sheet_holds_no_formula(tmp_path):
    write_table(pd.DataFrame({"=A1": ["=1+1"], "score": [-np.inf]}), tmp_path / "a.xlsx")
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "a.xlsx").active for cell in row]
    assert [cell.value for cell in cells] == ["=A1", "score", "=1+1", "-inf"]
    assert {cell.data_type for cell in cells} == {"s"}


def test_a_stream_gets_plain_csv():
    write_table(
        pd.DataFrame({"id": ["a", "b"], "x,y": [0.5, None], "ok": [True, False]}), out := io.StringIO()
    )
    assert out.getvalue() == 'id,"x,y",ok\na,0.5,true\nb,,false\n'


@pytest.mark.parametrize(
    "name, rows, message",
    [("a.json", [1], "cannot tell"), ("a.xlsx", ["\a"], "control"), ("a.xlsx", range(2**20), "sheet holds")],
)
def test_what_cannot_be_written_leaves_nothing(name, rows, message, tmp_path):
    with pytest.raises(Error, match=message):
        write_table(pd.DataFrame({"x": rows}), tmp_path / name)
    assert not list(tmp_path.iterdir())
