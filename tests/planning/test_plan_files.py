import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

import trspn_dsl as trspn
from tests.planning.flat import random_flat

# Written by `trspnc solve specs/vsd.dbn --set months=3 -o ...`. Every later release must open it.
VERSION_1 = Path(__file__).parent / "version-1.plan"


def rewritten(tmp_path, **changes):
    """The fixture with some members, or some fields of its header, replaced; None leaves a member out."""
    with zipfile.ZipFile(VERSION_1) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members["plan.json"]) | changes.pop("header", {})
    members["plan.json"] = json.dumps(header).encode()
    with zipfile.ZipFile(tmp_path / "changed.plan", "w") as archive:
        for name, content in members.items():
            if (content := changes.get(name, bytes)(content)) is not None:
                archive.writestr(name, content)
    return tmp_path / "changed.plan"


def test_a_plan_of_version_1_opens_and_still_earns_its_bound(specs):
    plan = trspn.load_plan(VERSION_1)
    assert plan.gap <= 1e-3 and plan.model.network.horizon == 3
    assert plan.model.value(plan).sum() == pytest.approx(plan.lower, abs=1e-9)
    assert plan.tree(3).value == pytest.approx(plan.model.solve().lower, abs=1e-3)


@pytest.mark.parametrize("kind", ["set", "inputs", "imported", "fitted"])
def test_a_plan_comes_back_the_same(specs, tmp_path, kind):
    if kind == "set":
        plan = trspn.load(specs / "tiger.dbn", set={"accuracy": 0.7, "horizon": 6}).solve()
    elif kind == "inputs":
        plan = trspn.load(specs / "hiv.dbn").solve(inputs={"combination": np.True_}, weights={"cost": 1e-4})
    elif kind == "imported":
        plan = random_flat(3).model().solve(gap=0, memory_limit="100kB")
    else:
        text = "horizon 2\nobserved x : bool\naction a : bool\nx ~ ?\nreward r | x, a = x * a"
        plan = trspn.loads(text).fit({"x": [True, False, True], "a": [False] * 3}).model.solve()
    plan.save(tmp_path / "saved.plan")
    for copy in trspn.load_plan(tmp_path / "saved.plan"), pickle.loads(pickle.dumps(plan)):
        assert str(copy) == str(plan) and copy.tree(3).to_dict() == plan.tree(3).to_dict()
        assert copy.recommend().alternatives.equals(plan.recommend().alternatives)


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"header": {"version": 2}}, "format version 2, and this trspnc reads version 1"),
        ({"header": {"format": "other"}}, "not a plan file"),
        ({"header": {"lower": 99.0}}, "'bounds' is missing or wrong"),
        ({"header": {"root": 10**9}}, "'nodes' is missing or wrong"),
        ({"header": {"stopped": ["gap"]}}, "'stopped' is missing or wrong"),
        ({"header": {"vectors": [[9, 0, 1]]}}, "'vectors' is missing or wrong"),
        ({"header": {"weights": {"joy": 1}}}, "no reward called 'joy'"),
        ({"header": {"language": "python"}}, "no model format called 'python'"),
        ({"plan.json": lambda content: content[:-1]}, "header is not JSON"),
        ({"model": lambda content: content.replace(b"initial pmart = absent", b"oops")}, "oops"),
        ({"model": lambda content: content.replace(b"-> 75", b"-> 76")}, "not made for the model"),
        ({"header": {"weights": {"life": 2}}}, "not made for the model"),
        ({"vectors": lambda content: None}, "'vectors' is missing or wrong"),
        ({"vectors": lambda content: content[:-8] + np.float64("nan").tobytes()}, "'vectors' is missing"),
        ({"edges": lambda content: content[:-4] + b"\xff\xff\xff\x7f"}, "'edges' is missing or wrong"),
        ({"informed": lambda content: content * 2}, "'informed' is missing or wrong"),
    ],
)
def test_a_damaged_plan_is_refused_with_the_cause(tmp_path, changes, message):
    with pytest.raises(trspn.Error, match=message):
        trspn.load_plan(rewritten(tmp_path, **changes))


def test_a_cut_or_altered_file_is_refused_or_reads_the_same(tmp_path):
    whole, path = VERSION_1.read_bytes(), tmp_path / "damaged.plan"
    expected = str(trspn.load_plan(VERSION_1))
    for at in range(0, len(whole), len(whole) // 12):
        path.write_bytes(whole[:at])
        with pytest.raises(trspn.Error, match="damaged.plan"):
            trspn.load_plan(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            assert str(trspn.load_plan(path)) == expected
        except trspn.Error as error:
            assert "damaged.plan" in str(error)


def test_a_pickle_is_not_opened(tmp_path):
    (tmp_path / "old.plan").write_bytes(pickle.dumps({"lower": 0}))
    with pytest.raises(trspn.Error, match="not a plan file"):
        trspn.load_plan(tmp_path / "old.plan")
