import pickle

import numpy as np
import pandas as pd
import pytest

from tests.data.ward import CLEAN, assert_same, frame, model, saved
from trspn_dsl import DataError
from trspn_dsl.data.dataset import Dataset
from trspn_dsl.data.encoding import encode


@pytest.fixture
def data(tmp_path):
    hourly = CLEAN.replace(",t,", ",hour,").replace("2,0,", "2,7,").replace("2,1,", "2,8,")
    return model().encode(saved(tmp_path, hourly), time="hour")


def test_index_is_the_tables_own(data):
    assert data.index.names == ["id", "hour"]
    assert data.index.tolist() == [(1, 0), (1, 1), (1, 2), (1, 3), (2, 7), (2, 8), (10, 0)]
    assert data.future_index(2).tolist() == [(1, 4), (1, 5), (2, 9), (2, 10), (10, 1), (10, 2)]


def test_default_ids():
    data = Dataset({"x": np.zeros(3)}, np.array([2, 1]))
    assert data.index.tolist() == [(0, 0), (0, 1), (1, 0)]
    assert data.take([1]).place(0, 0) == "subject 1, slice 0"


def test_place(data, tmp_path):
    assert data.place(1, 1) == f"subject 2, slice 1 (hour 8, {tmp_path / 'ward.csv'}:6)"
    assert data.place(0, 2) == "subject 1, slice 2 (hour 2)"


def test_take(data):
    taken = data.take([2, 1, 1])
    assert taken.index.tolist() == [(10, 0), (2, 7), (2, 8), (2, 7), (2, 8)]
    assert taken.columns["hr"].tolist() == [90, 72, 68.125, 72, 68.125]
    assert taken.place(2, 1) == data.place(1, 1)
    assert data.take([]).index.empty


def test_pickling_drops_the_cache(data):
    data.cache["layout"] = lambda: None
    copy = pickle.loads(pickle.dumps(data))
    assert copy.cache == {}
    assert_same(copy, data)


def test_evidence_and_last_actions(data):
    assert data.evidence == ("size",)
    assert data.defaulted["drug"].tolist() == [True, False, False]
    assert model().encode(frame().assign(size=pd.Categorical([None] * 6, ["null"]))).evidence == ()


def test_extra_columns():
    rows = frame().assign(patient=list("aaabba"))
    assert encode(model().network, rows, keep=["patient"]).extras["patient"].tolist() == ["a", "b", "a"]
    with pytest.raises(DataError, match="position 2, column 'patient': subject 1 has 'b' here and 'a'"):
        encode(model().network, rows.assign(patient=list("aabbba")), keep=["patient"])


def test_a_history_needs_no_inputs():
    first_row = frame().iloc[:1].drop(columns=["sex", "drug"])
    assert "sex" not in encode(model().network, first_row, history=True).columns


def test_the_command_says_which_hidden_columns_it_used(trspnc, tmp_path):
    spec = saved(tmp_path, model().network.source.text, "ward.dbn")
    status, _, messages = trspnc("score", spec, saved(tmp_path, CLEAN))
    assert status == 0
    assert "used the column 'size' as evidence" in messages
