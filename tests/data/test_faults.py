"""A table that is wrong or ambiguous gets a message with its file, line, column and cause."""

import gzip

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.data.ward import CLEAN, SPEC, frame, model, saved
from trspn_dsl import DataError, Error

ONE_NUMBER = "observed x : real\nx ~ normal(0, 1)"


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("mild", "mlid", ":3, column 'pain': 'mlid' is not a label of pain (and 1 more row like it)"),
        ("mild", "mlid", "its labels are none, mild, very bad; did you mean 'mild'?"),
        ("true", "-1", ":2, column 'drug': '-1' is not a label of drug"),
        ("high", "hi", ":5, column 'map': 'hi' is neither a finite number nor a label of map"),
        ("high", "inf", ":5, column 'map': 'inf' is neither a finite number"),
        (",72,", ",<72,", ":5, column 'Heart Rate': '<72' is not a number"),
        (",72,", ",-inf,", ":5, column 'Heart Rate': '-inf' is not a finite number"),
        (",72,", ",1e999,", ":5, column 'Heart Rate': '1e999' is not a finite number"),
        (",72,", ',"7,2",', ":5, column 'Heart Rate': '7,2' has a decimal comma, where other cells have"),
        (",3,mild", ",2.5,mild", ":7, column 'falls': '2.5' is not a count"),
        (",3,mild", ",-3,mild", ":7, column 'falls': '-3' is not a count"),
        ("1,3,", "1,1,", ":4, column 't': subject 1 has two rows for the time '1', this one and"),
        ("1,3,", "1,,", ":4, column 't': a blank is no time"),
        ("1,3,", "1,soon,", ":4, column 't': 'soon' is not a number"),
        ("1,3,", ",3,", ":4, column 'id': a blank names no subject"),
        ("1,3,", "NA,3,", ":4, column 'id': 'NA' names no subject"),
        ("female,null", "male,null", ":4, column 'sex': subject 1 has 'male' here and 'female' at"),
        ("Heart Rate", "Heart Rat", "no column 'Heart Rate' for the observed variable hr; did you mean"),
        ("drug", "drugs", "no column 'drug' for the action variable drug; did you mean 'drugs'?"),
        ("size\n", "pain\n", "columns 5 and 9 are each called 'pain'"),
        ("id,", "PatientID,", "'PatientID' looks like the subject: pass --id PatientID"),
        (",t,", ",hour,", "'hour' looks like the time: pass --time hour"),
        ("id,", "who,", ":5, column 't': the table has two rows for the time '0'"),
        ("id,", "who,", "name their column with --id"),
        ("80.5", "80,5", ":2: this row has 10 cells, and the header on line 1 has 9"),
        ("large\n", "large\nTotal,6\n", ":8: this row has 2 cells"),
        ("large\n", "large\nTotal,5,1412,6,,,,,\n", ":8, column 'id': 'Total' marks a summary"),
        ("very bad", '"very bad', ":4: a quote in this row is not closed"),
        (",small\n", ',"small\n', ":2: a quote in this row is not closed"),
    ],
)
def test_message(old, new, message, tmp_path):
    path = saved(tmp_path, CLEAN.replace(old, new))
    with pytest.raises(DataError) as caught:
        model().encode(path)
    assert str(caught.value).startswith(str(path))
    assert message in str(caught.value)


@pytest.mark.parametrize(
    "text, message",
    [
        ("Title\n\nt,x\n\n0,1\n,\n\n1,a\n", ":8, column 'x': 'a'"),
        ('t,x,note\r\n0,1,"a\r\nb"\r\n1,a,\r\n', ":4, column 'x': 'a'"),
        ('t,x,note\n0,1,"5 inch\n1,2,\n2,3,"6 inch\n', ":2: a quote in this row is not closed"),
        ("t,x,note\n0,1,\n,,seen twice\n", ":3, column 't': a blank is no time"),
        ('t,x\n0,"1,234"\n1,2\n', ":2, column 'x': '1,234' is ambiguous"),
        ("t;x;y\n0;1.234;0,5\n", ":2, column 'x': '1.234' is ambiguous"),
        ("x\n1\n\n2\n", ":3: with no time column, this empty line could be a blank slice or nothing"),
        ("t,x,a;b\n0,1,\n1,\0,\n", r":3, column 'x': '\x00' is not a number"),
        ("t,x\n", "has no rows"),
        (" \n", "is empty"),
        ("t,x\n0,1\n".encode("utf-16"), ":1: this is not UTF-8 text"),
        ("t,x\n0,1\n1,é\n".encode("cp1252"), ":3: this is not UTF-8 text"),
    ],
)
def test_lines_are_the_files_own(text, message, tmp_path):
    with pytest.raises(Error) as caught:
        model(ONE_NUMBER).encode(saved(tmp_path, text))
    assert message in str(caught.value)


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.csv.gz"])
def test_damaged_file(name, tmp_path):
    with pytest.raises(DataError, match=f"cannot read .*{name}"):
        model().encode(saved(tmp_path, gzip.compress(CLEAN.encode())[:-30], name))


@pytest.mark.parametrize(
    "data",
    [None, 3, [], [1, 2], {"x": 1}, "absent.csv", "a\0b", pd.DataFrame(), pd.DataFrame({"x": [[1], [2]]})],
)
def test_what_is_no_table(data):
    with pytest.raises(DataError):
        model(ONE_NUMBER).encode(data)


def test_a_frames_cell_is_named_by_position():
    with pytest.raises(DataError, match="the DataFrame, position 1, column 'drug': '2' is not a label"):
        model().encode(frame().assign(drug=[0, 2, 0, 0, 0, 0]))


def test_rows_above_the_header_do_not_pass_for_a_title(tmp_path):
    header, *rows = CLEAN.splitlines()
    with pytest.warns(UserWarning, match=r"csv:1: this row looks like data \(and 2 more.*header at .*csv:4"):
        model().encode(saved(tmp_path, "\n".join([*rows[:3], header, *rows[3:]])))


def test_a_named_key_must_exist():
    with pytest.raises(DataError, match="no column 'tt' for --time; did you mean 't'"):
        model().encode(frame(), time="tt")


def test_an_empty_name_says_that_there_is_no_key():
    table = pd.DataFrame({"patient": [1, 2], "year": [2001, 2001], "x": [1, 2]})
    assert model(ONE_NUMBER).encode(table, id="", time="").lengths.tolist() == [2]


def test_a_default_stands_in_for_an_absent_column_and_says_so():
    with pytest.warns(UserWarning, match="drug takes its default in every row"):
        assert not model().encode(frame().drop(columns="drug")).columns["drug"].any()


def test_encoded_data_serves_only_models_that_read_it_alike():
    data = model().encode(frame())
    assert model(SPEC.replace("poisson(2", "poisson(3")).encode(data) is data
    for old, new in [("female, male", "male, female"), ("90.5", "91"), ("{null, small,", "{small, null,")]:
        with pytest.raises(DataError, match="encoded for a model that declares .* differently"):
            model(SPEC.replace(old, new)).encode(data)
    with pytest.raises(DataError, match="encoded already"):
        model().encode(data, id="id")


@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.sampled_from([*'",;\t\n\r -.e9é', "NA", ""]))))
@pytest.mark.filterwarnings("ignore")
def test_a_mangled_file_is_read_or_refused(tmp_path_factory, edits):
    text = CLEAN
    for at, new in edits:
        text = text[:at] + new + text[at + 1 :]
    try:
        data = model().encode(saved(tmp_path_factory.getbasetemp(), text))
    except Error as error:
        assert "ward.csv" in str(error)
    else:
        assert {len(column) for column in data.columns.values()} == {data.rows}
