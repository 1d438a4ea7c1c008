"""Tables as people save them give the same result as a clean file."""

import bz2
import gzip
import re

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.data.ward import CLEAN, assert_clean, cells, frame, model, saved
from trspn_dsl import DataError

HEADER, *ROWS = CLEAN.splitlines()
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
ONE_NUMBER = "observed x : real\nx ~ normal(0, 1)"


def joined(rows, delimiter=",", spell=str):
    return "".join(delimiter.join(map(spell, row)) + "\n" for row in rows)


def with_notes(note):
    return joined([[*row, note if i else "notes"] for i, row in enumerate(cells())])


TEXTS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";"),
    "semicolons with decimal commas": GERMAN,
    "a comma in a semicolon header": GERMAN.replace("\n", ";x\n").replace("size;x", "size;weight, kg"),
    "decimal commas in quotes": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "thousands commas": CLEAN.replace("1101.25", '"1,101.25"'),
    "thousands points": GERMAN.replace("1101", "1.101"),
    "thousands spaces": GERMAN.replace("1101", "1\u202f101"),
    "exponents": CLEAN.replace("80.5", "8.05E+01").replace(",72,", ",+72,"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs with decimal commas": GERMAN.replace(";", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "a title": "Ward 3, exported 2024-01-31\n\n" + CLEAN,
    "a padded title": "Ward 3,,,,,,,,\n,,,,,,,,\n" + CLEAN,
    "a title with a quote": 'The 3" ward; id\n' + CLEAN,
    "a delimiter hint": "sep=;\n" + GERMAN,
    "empty lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "empty rows": CLEAN.replace("\n", "\n,,,,,,,,\n"),
    "lines of spaces": CLEAN.replace("\n", "\n  \n"),
    "a delimiter after each row": HEADER + "\n" + "".join(row + ",\n" for row in ROWS),
    "empty columns": joined([["", *row, "", ""] for row in cells()]),
    "spaces round cells": joined(cells(), spell=" {}\u00a0 ".format),
    "quotes": joined(cells(), spell='"{}"'.format),
    "spaces round quotes": joined(cells(), spell=' "{}" '.format),
    "upper case": CLEAN.upper(),
    "title case": CLEAN.title(),
    "rows reversed": "\n".join([HEADER, *reversed(ROWS)]),
    "columns reversed": joined([row[::-1] for row in cells()]),
    "whole numbers with points": CLEAN.replace("1,1,,2,", "1,1.0,,2.0,"),
    "a note over two lines": with_notes('"fell,\nthen ""fine"""'),
    **{
        f"{true} and {false}": CLEAN.replace("true", true).replace("false", false)
        for true, false in [
            ("Yes", "No"),
            ("TRUE", "FALSE"),
            ("1", "0"),
            ("1.0", "0.0"),
            ("y", "n"),
            ("T", "F"),
        ]
    },
    **{
        f"{blank} for a blank": joined([[cell or blank for cell in row] for row in cells()])
        for blank in ["NA", "N/A", "n/a", "NaN", "#N/A", "<NA>", ".", "-", "?", "\\N", " "]
    },
}


@pytest.mark.parametrize("form", TEXTS)
@pytest.mark.filterwarnings("error")
def test_text(form, tmp_path):
    assert_clean(model().encode(saved(tmp_path, TEXTS[form])))


@pytest.mark.parametrize("name, pack", [("a.csv.gz", gzip.compress), ("a.TSV.BZ2", bz2.compress)])
def test_compressed(name, pack, tmp_path):
    assert_clean(model().encode(saved(tmp_path, pack(TEXTS["tabs"].encode()), name)))


FRAMES = {
    "plain": lambda table: table,
    "objects": lambda table: table.astype(object),
    "nullable": lambda table: table.convert_dtypes(),
    "arrow": lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda table: table.astype("category"),
    "categories out of order": lambda table: table.assign(id=pd.Categorical(table.id, [10, 7, 2, 1])),
    "float ids and times": lambda table: table.astype({"id": float, "t": float}),
    "small integers": lambda table: table.astype({"id": "uint8", "t": "int8", "Heart Rate": "float32"}),
    "nullable truth": lambda table: table.assign(drug=pd.array([True, False, None, True, False, False])),
    "float truth": lambda table: table.assign(drug=[1, 0, np.nan, 1, 0, 0]),
    "numbers for cuts": lambda table: table.assign(map=[64.5, 65, 90.5, 200, np.nan, 70]),
    "half floats": lambda table: table.astype({"id": "float16", "falls": "float16"}),
    "indexed": lambda table: table.set_index(["id", "t"]),
    "shuffled": lambda table: table.sample(frac=1, random_state=0),
    "an empty row": lambda table: table.reindex([0, 1, 99, 2, 3, 4, 5]),
}


@pytest.mark.parametrize("form", FRAMES)
def test_frame_and_parquet(form, tmp_path):
    table = FRAMES[form](frame())
    assert_clean(model().encode(table))
    table.to_parquet(tmp_path / "ward.parquet", row_group_size=4)
    assert_clean(model().encode(tmp_path / "ward.parquet"))


@pytest.mark.parametrize("convert", [pa.table, lambda t: t.to_dict("list"), lambda t: t.to_dict("records")])
def test_other_containers(convert):
    assert_clean(model().encode(convert(frame())))


@pytest.mark.parametrize("dtype", [">i4", "Sparse[int64]"])
def test_rare_integer_types(dtype):
    assert_clean(model().encode(frame().astype({"id": dtype, "t": dtype})))


def test_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me", "id"])
    sheet = book.create_sheet("rows")
    table = frame().assign(drug=[True, False, None, True, False, False])
    rows = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    for row in [["Ward 3"], [], list(table.columns), *rows[:2], [], *rows[2:]]:
        sheet.append(row)
    book.save(tmp_path / "ward.xlsx")
    data = model().encode(tmp_path / "ward.xlsx")
    assert_clean(data)
    assert "sheet 'rows', row 7" in data.place(0, 3)

    book.copy_worksheet(sheet)
    book.save(tmp_path / "ward.xlsx")
    with pytest.raises(DataError, match="the sheets rows, rows Copy each hold such a table"):
        model().encode(tmp_path / "ward.xlsx")


@given(st.permutations(range(6)))
def test_rows_in_any_order(order):
    assert_clean(model().encode(frame().iloc[order]))


def test_ids_stay_as_typed(tmp_path):
    data = model(ONE_NUMBER).encode(saved(tmp_path, "id,x\n7,1\n007,2\n7.0,3\n 7 ,4\nNA,5\n"))
    assert data.subjects.tolist() == ["007", "7", "7.0", "NA"]
    assert data.columns["x"].tolist() == [2, 1, 4, 3, 5]


def test_long_ids_stay_apart_beside_an_empty_row(tmp_path):
    ids = pd.array([2**60, None, 2**60 + 1])
    pd.DataFrame({"id": ids, "x": [1, None, 2]}).to_parquet(tmp_path / "a.parquet")
    assert model(ONE_NUMBER).encode(tmp_path / "a.parquet").subjects.tolist() == [2**60, 2**60 + 1]


def test_labels_win_over_blanks(tmp_path):
    grades = model("observed x : {null, none, NA}\nx ~ uniform")
    data = grades.encode(saved(tmp_path, "t,x\n0,null\n1,None\n2,NA\n3,n/a\n4,\n"))
    assert data.columns["x"].tolist() == [0, 1, 2, -1, -1]


def test_warns_of_a_label_that_pandas_erased(tmp_path):
    with pytest.warns(UserWarning, match="'size' has blanks and never shows the label 'null'"):
        model().encode(pd.read_csv(saved(tmp_path, CLEAN)))


def test_labels_and_columns_that_differ_only_in_case(tmp_path):
    genes = model("observed x, X : {aa, Aa, bb}\nx, X ~ uniform")
    data = genes.encode(saved(tmp_path, "X,x\naa,Aa\nBB,aa\n"))
    assert (data.columns["x"].tolist(), data.columns["X"].tolist()) == ([1, 0], [0, 2])
    with pytest.raises(DataError, match=":2, column 'x': 'AA' could be any of the labels aa, Aa"):
        genes.encode(saved(tmp_path, "X,x\naa,AA\n"))


def test_labels_in_either_unicode_form(tmp_path):
    data = model("observed größe : {légère, 重い}\ngröße ~ uniform").encode(
        saved(tmp_path, "GRO\u0308SSE\n重い\nle\u0301ge\u0300re\n")
    )
    assert data.columns["größe"].tolist() == [1, 0]


@pytest.mark.parametrize("dtype", ["int8", "uint8", "float32", "Int64", str])
def test_ranges_take_the_narrowest_type(dtype):
    ranges = model("observed a : -100..100\nobserved b : 1..3\na, b ~ uniform")
    data = ranges.encode(pd.DataFrame({"a": [100, 0], "b": [3, 1]}).astype(dtype))
    assert (data.columns["a"].tolist(), data.columns["b"].tolist()) == ([200, 100], [2, 0])
    assert (data.columns["a"].dtype, data.columns["b"].dtype) == (np.int16, np.int8)


@pytest.mark.parametrize(
    "text, expected",
    [
        ("t;x\n0;1,234\n1;2\n", [1.234, 2]),
        ("t;x\n0;1.234\n1;2\n", [1.234, 2]),
        ('t,x\n0,"1,234"\n1,2.5\n', [1234, 2.5]),
        ("t;x\n0;1.234\n1;2,5\n", [1234, 2.5]),
        ("t\tx\ty\n0\t1,234\t0,5\n", [1.234]),
        ("x\n1,5\n\u22122,5\n", [1.5, -2.5]),
        ('x\n1\n""\nNA\n2\n\n', [1, np.nan, np.nan, 2]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*slice of blanks")
def test_numbers(text, expected, tmp_path):
    np.testing.assert_array_equal(model(ONE_NUMBER).encode(saved(tmp_path, text)).columns["x"], expected)


def test_an_empty_row_without_a_time_is_a_slice_and_says_so(tmp_path):
    with pytest.warns(UserWarning, match=":3: with no time column, this empty row counts as a slice"):
        assert model(ONE_NUMBER).encode(saved(tmp_path, "x,y\n1,1\n,\n2,2\n")).rows == 3


def test_later_changes_to_the_frame_do_not_reach_the_data():
    table = pd.DataFrame({"id": [1, 1], "t": [0, 1], "x": [1.0, 2.0]})
    data = model(ONE_NUMBER).encode(table)
    table.iloc[0] = [5, 5, 5.0]
    assert (data.index.tolist(), data.columns["x"].tolist()) == ([(1, 0), (1, 1)], [1, 2])


def test_real_tables(shared_data, specs):
    path = shared_data / "icu" / "mimic4_demo_hourly.csv"
    data = model((specs / "icu_response.dbn").read_text()).encode(path, id="stay_id", time="hour")
    plain = pd.read_csv(path).set_index(["stay_id", "hour"]).loc[data.index]
    assert (len(data), data.rows) == (140, 12_428)
    for name, column in data.columns.items():
        np.testing.assert_allclose(column, plain[name], rtol=1e-15)
