"""One small table, and what it must encode to in whatever form it is saved."""

from functools import cache

import numpy as np
import pandas as pd

import trspn_dsl as trspn

SPEC = """
hidden size : {null, small, large}
observed hr : real from "Heart Rate"
observed falls : count
observed pain : {none, mild, "very bad"}
observed map : {low, normal, high} cuts [65, 90.5]
action drug : bool default false
input sex : {female, male} static

initial size | sex ~ [0.2, 0.5, 0.3]
size | prev(size), prev(drug) {
    _, true -> {null: 0.5, prev(size): rest}
    else -> {large: 0.1, prev(size): rest}
}
hr | size ~ normal(70 if size == null else 90, 20)
falls | size ~ poisson(2 if size == large else 0.5)
pain | size ~ {none: 0.7 if size == null else 0.1, mild: 0.2, "very bad": rest}
map ~ uniform
"""

CLEAN = """\
id,t,Heart Rate,falls,pain,map,drug,sex,size
1,0,80.5,0,none,64.5,true,female,small
1,1,,2,mild,65,false,,
1,3,1101.25,,very bad,90.5,,female,null
2,0,72,1,,high,true,,
2,1,68.125,0,none,,false,male,
10,0,90,3,mild,70,false,male,large
"""

nan = np.nan
EXPECTED = {
    "size": [1, -1, -1, 0, -1, -1, 2],
    "hr": [80.5, nan, nan, 1101.25, 72, 68.125, 90],
    "falls": [0, 2, nan, nan, 1, 0, 3],
    "pain": [0, 1, -1, 2, -1, 0, 1],
    "map": [0, 1, -1, 2, 2, -1, 1],
    "drug": [1, 0, 0, 0, 1, 0, 0],
    "sex": [0, 0, 0, 0, 1, 1, 1],
}


@cache
def model(spec=SPEC):
    return trspn.loads(spec)


def cells():
    return [line.split(",") for line in CLEAN.splitlines()]


def frame():
    names, *rows = cells()
    table = pd.DataFrame(rows, columns=names).replace("", None)
    return table.astype({"id": int, "t": int, "Heart Rate": float, "falls": float})


def saved(folder, content, name="ward.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def assert_clean(data):
    assert data.subjects.tolist() == [1, 2, 10]
    assert data.lengths.tolist() == [4, 2, 1]
    assert data.columns.keys() == EXPECTED.keys()
    for name, expected in EXPECTED.items():
        np.testing.assert_array_equal(data.columns[name], expected, err_msg=name)


def assert_same(data, other):
    assert data.index.equals(other.index)
    assert data.columns.keys() == other.columns.keys()
    for name, column in other.columns.items():
        np.testing.assert_array_equal(data.columns[name], column, err_msg=name)
