import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given

import trspn_dsl as trspn
from tests.strategies import specs as random_specs
from trspn_dsl.formats.factored import factor
from trspn_dsl.formats.pomdpx_writer import factored_lines
from trspn_dsl.network.rulecode import compiled_rules
from trspn_dsl.planning.exporting import convert
from trspn_dsl.planning.problem import open_process

FOREIGN = (".pomdp", ".pomdpx")


def optimum(model, decisions, **options):
    """The best total of the first decisions, by trying every action set after every history."""
    process = open_process(model, **options)
    known = {}

    def best(t, visible, mass):
        if t == decisions or not mass.any():
            return mass @ process.final(visible)
        key = t, visible, (mass / mass.sum()).round(13).tobytes()
        if key not in known:
            known[key] = max(
                worth(t, visible, a, mass / mass.sum()) for a in process.allowed(slice_of(t), visible)
            )
        return known[key] * mass.sum()

    def slice_of(t):
        return t if process.horizon else 0

    def worth(t, visible, action, belief):
        branches = process.successors(slice_of(t), visible, action, belief[None])
        later = sum(best(t + 1, reached, mass) for reached, joint in branches for mass in joint[0])
        return belief @ process.rewards(slice_of(t), visible)[action] + process.discount * later

    first = sum(best(0, visible, mass) for visible, joint in process.start() for mass in joint[0])
    return process.weights @ process.opening + first


def assert_same_value(model, path, decisions, **options):
    convert(model, path, **options)
    waits = "from 'begin'" in path.read_text(encoding="utf-8")
    extra = waits + bool(model.network.horizon and path.suffix != ".dbn")
    expected = optimum(model, decisions, **options)
    assert optimum(trspn.load(path), decisions + extra) == pytest.approx(expected, rel=1e-10, abs=1e-10)


@given(random_specs(planning=True, states=12))
def test_random_specs_keep_their_value(tmp_path, text):
    model = trspn.loads(text, {"horizon": 2})
    for suffix in FOREIGN:
        assert_same_value(model, tmp_path / f"m{suffix}", 2)


@given(random_specs(planning=True, endless=True, states=12))
def test_random_endless_specs_keep_their_value(tmp_path, text):
    for suffix in FOREIGN:
        assert_same_value(trspn.loads(text), tmp_path / f"m{suffix}", 2)


@given(random_specs(planning=True, states=12))
def test_factored_files_keep_their_value_with_any_arcs(tmp_path, text):
    model = trspn.loads(text, {"horizon": 2})
    if factored := factor(open_process(model), model.network, 0.8):
        written = trspn.loads("\n".join(factored_lines(factored, "m")), format="pomdpx")
        assert optimum(written, 3) == pytest.approx(optimum(model, 2), rel=1e-10, abs=1e-10)


@pytest.mark.parametrize("suffix", FOREIGN)
def test_the_published_value_of_the_tiger_survives(specs, tmp_path, suffix):
    convert(trspn.load(specs / "tiger.dbn", {"horizon": 10, "discount": 1}), tmp_path / f"m{suffix}")
    assert optimum(trspn.load(tmp_path / f"m{suffix}"), 11) == pytest.approx(9.438168, abs=1e-6)


@pytest.mark.parametrize("suffix", FOREIGN)
def test_tests_action_sets_and_a_first_look_survive(specs, tmp_path, suffix):
    assert_same_value(trspn.load(specs / "vsd.dbn", {"months": 1}), tmp_path / f"m{suffix}", 1)


@pytest.mark.parametrize("suffix", FOREIGN)
def test_inputs_and_weights_are_built_in(specs, tmp_path, suffix):
    convert(trspn.load(specs / "hiv.dbn"), tmp_path / f"m{suffix}", {"combination": True}, {"years": 0})
    assert optimum(trspn.load(tmp_path / f"m{suffix}"), 20) == pytest.approx(-50601.65, abs=0.01)


RESTRICTED = """
hidden ill : bool
observed awake : bool
action test, treat : bool
observe ill if prev(test)
require awake or not test
require test + treat <= 1
initial ill ~ bernoulli(0.4)
ill | prev(ill), prev(treat) = prev(ill) and not prev(treat)
awake ~ bernoulli(0.3)
reward harm | ill, treat = -5 * ill - 9 * (treat and not ill)
"""


@pytest.mark.parametrize("suffix", FOREIGN)
@pytest.mark.parametrize("settings", [{"horizon": 3}, {"discount": 0.9}, {"discount": 0}], ids=str)
def test_what_require_forbids_stays_useless(tmp_path, suffix, settings):
    assert_same_value(trspn.loads(RESTRICTED, settings), tmp_path / f"m{suffix}", 3)


@pytest.mark.parametrize("suffix", [*FOREIGN, ".dbn"])
def test_public_files_keep_their_value_in_every_format(shared_data, tmp_path, suffix):
    for name in ("1d.pomdp", "bridge-repair.pomdp", "shuttle.95.pomdp", "web-ad.pomdp", "Tiger.pomdpx"):
        assert_same_value(trspn.load(shared_data / "pomdp" / name), tmp_path / f"m{suffix}", 3)


def test_a_spec_from_a_factored_file_has_the_same_tables(shared_data, tmp_path):
    model = trspn.load(shared_data / "pomdp" / "RockSample_7_8.pomdpx")
    convert(model, tmp_path / "m.dbn")
    written = trspn.load(tmp_path / "m.dbn")
    assert not written.network.warnings
    for key in ("robot", "rock3", "obs_sensor"):
        ours, theirs = (compiled_rules(m.network)[key].table(m.params) for m in (model, written))
        np.testing.assert_allclose(theirs, ours, rtol=1e-14)


@pytest.mark.parametrize("suffix", FOREIGN)
def test_numbers_have_full_precision_and_no_exponent(tmp_path, suffix):
    text = "discount 0.5\nhidden x : 1..12\naction a : bool\nx ~ uniform\nreward r | a, x = 1e-20 * a * x"
    convert(trspn.loads(text), tmp_path / f"m{suffix}")
    written = (tmp_path / f"m{suffix}").read_text()
    assert re.search(r"0\.083333333333333\d\d", written)
    assert "0.00000000000000000001" in written


LABELS = ["<script>", "=1+1", "'''", "a b", "a_b", "*", "-", "uniform", "T", "7", "größe", "# x", "]]>"]


@pytest.mark.parametrize("suffix", FOREIGN)
def test_any_labels_become_names_that_other_tools_take(tmp_path, suffix):
    members = ", ".join(map(json.dumps, LABELS))
    text = f"discount 0.5\ndomain D = {{{members}}}\nobserved x : D\naction a : D\nx ~ uniform\n"
    assert_same_value(trspn.loads(text + "reward r | a, x = a == x"), tmp_path / f"m{suffix}", 1)
    names = trspn.load(tmp_path / f"m{suffix}").network
    pattern = r"[A-Za-z][A-Za-z0-9_-]*" if suffix == ".pomdp" else r"[^\W\d][\w-]*"
    assert all(re.fullmatch(pattern, label) for v in names.variables for label in names.domain(v).labels)


def test_any_names_become_a_valid_spec(tmp_path):
    states = "state else t 1st \"q\" a\\b ''' <script> uniform rest true " + " ".join(
        f"s-{i}" for i in range(20)
    )
    text = f"discount: 0.5 states: {states} actions: 1 observations: action T: * identity O: * uniform"
    model = trspn.loads(text + " R: * : else : * : * 3 T: 0 : t : * 0 T: 0 : t : rest 1", format="pomdp")
    assert_same_value(model, tmp_path / "m.dbn", 2)
    assert trspn.load(tmp_path / "m.dbn").network.domain("state").labels == tuple(states.split())


def test_pomdpx_stays_factored_and_within_its_schema(tmp_path):
    convert(trspn.loads(RESTRICTED, {"horizon": 3}), tmp_path / "m.pomdpx")
    root = ElementTree.parse(tmp_path / "m.pomdpx").getroot()
    states = {state.get("vnameCurr"): state.get("fullyObs") for state in root.iter("StateVar")}
    assert states == {"time_1": "true", "ill_1": "false", "awake_1": "true"}
    assert [seen.get("vname") for seen in root.iter("ObsVar")] == ["seen_ill"]
    assert root.findtext("Variable/ActionVar/ValueEnum") == "wait treat test"
    assert float(root.findtext("Discount")) < 1


def test_the_command_converts_and_guards_its_input(trspnc, specs, tmp_path):
    status, out, _ = trspnc("convert", specs / "tiger.dbn", tmp_path / "t.pomdp", "--json")
    assert (status, json.loads(out)["bytes"]) == (0, (tmp_path / "t.pomdp").stat().st_size)
    assert "states: left right\nactions: listen open_left open_right" in (tmp_path / "t.pomdp").read_text()
    status, _, err = trspnc("convert", tmp_path / "t.pomdp", tmp_path / "t.pomdp")
    assert status == 1 and "is an input" in err


@pytest.mark.parametrize(
    ("spec", "output", "options", "cause"),
    [
        ("icu_response.dbn", "m.pomdp", [], "cuts"),
        ("icu_action.dbn", "m.pomdpx", [], "unknowns"),
        ("hiv.dbn", "m.pomdp", [], "--input combination"),
        ("tiger.dbn", "m.txt", [], ".dbn, .pomdp or .pomdpx"),
        ("tiger.dbn", "m.dbn", ["--set", "accuracy=0.9"], "would lose"),
        ("tiger.dbn", "m.pomdp", ["--limit", "file_bytes=600"], "--limit file_bytes"),
    ],
)
def test_refusals_give_the_cause_and_write_nothing(trspnc, specs, tmp_path, spec, output, options, cause):
    status, _, err = trspnc("convert", specs / spec, tmp_path / output, *options)
    assert status == 1 and cause in err
    assert not list(tmp_path.iterdir())
