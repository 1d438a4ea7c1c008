import numpy as np
import pytest
from numpy.testing import assert_allclose

import trspn_dsl as trspn
from tests.formats.tables import amounts, probabilities

PREAMBLE = "discount: 0.9\nvalues: reward\nstates: a b c\nactions: go stay\nobservations: x y\n"
TABLES = "T: * identity\nO: * uniform\n"
EVEN = [1 / 3] * 3


def load(text, **options):
    return trspn.loads(text, file="m.pomdp", format="pomdp", **options)


def transitions(model):
    return probabilities(model, "state", "prev(action)", "prev(state)")


def rewards(model):
    return amounts(model, "prev(action)", "prev(state)", "state", "observation")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", EVEN),
        ("start: uniform", EVEN),
        ("start:\n0.2 0.3\n0.5", [0.2, 0.3, 0.5]),
        ("start: 0 1 0", [0, 1, 0]),
        ("start: b", [0, 1, 0]),
        ("start: 2", [0, 0, 1]),
        ("start: a c", [0.5, 0, 0.5]),
        ("start include: 0 b", [0.5, 0.5, 0]),
        ("start include : 1 2 1", [0, 0.5, 0.5]),
        ("start exclude: a", [0, 0.5, 0.5]),
        ("start: 0.3333 0.3333 0.3333", EVEN),
    ],
)
def test_start_in_every_form(line, expected):
    assert_allclose(probabilities(load(f"{PREAMBLE}{line}\n{TABLES}"), "initial state"), expected, rtol=1e-15)


def test_the_last_entry_wins_whether_it_is_general_or_special():
    model = load(
        PREAMBLE + TABLES + "T: go : a : b 1\nT: go uniform\nT: go : c : * 0\nT: 0 : 2 : 0 1.0\n"
        "R: go : a : * : * 5\nR: * : * : * : * 1\nR: stay : b : * : * 2\nR: * : * : * : * 3\n"
        "R: go : c : * : * 4"
    )
    assert_allclose(transitions(model), [[EVEN, EVEN, [1, 0, 0]], np.eye(3)])
    assert rewards(model)[..., 0, 0].tolist() == [[3, 3, 4], [3, 3, 3]]


def test_reset_is_the_start_distribution():
    model = load(PREAMBLE + "start: 0.2 0.3 0.5\n" + TABLES + "T: go : b reset")
    assert_allclose(transitions(model)[0], [[1, 0, 0], [0.2, 0.3, 0.5], [0, 0, 1]])


def test_rewards_as_cells_rows_and_matrices():
    model = load(PREAMBLE + TABLES + "R: go : a\n1 2\n3 4\n5 6\nR: go : b : c 7 -8\nR: stay : c : a : y +9e0")
    expected = np.zeros((2, 3, 3, 2))
    expected[0, 0], expected[0, 1, 2], expected[1, 2, 0, 1] = [[1, 2], [3, 4], [5, 6]], [7, -8], 9
    assert rewards(model).tolist() == expected.tolist()


def test_costs_are_negated_and_a_reward_keeps_only_what_it_reads():
    model = load(PREAMBLE.replace("reward", "cost") + TABLES + "R: go : * : * : x 2\nR: go : * : * : y 2")
    (reward,) = model.network.rewards
    assert (reward.name, reward.timing, list(map(str, reward.parents))) == ("cost", "slice", ["action"])
    assert rewards(model)[:, 0, 0, 0].tolist() == [-2, 0]


def test_a_huge_reward_table_is_replaced_by_its_expectation():
    model = load(
        "discount: 0.9 values: reward states: 300 actions: 2 observations: 50 T: * uniform O: * uniform\n"
        "R: 1 : 7 : 8 : 9 15000\nR: 0 : 3 : * : * 2"
    )
    expected = np.zeros((2, 300))
    expected[1, 7], expected[0, 3] = 1, 2
    assert_allclose(amounts(model, "prev(action)", "prev(state)"), expected)


def test_nothing_is_observed_before_the_first_action():
    model = load(PREAMBLE + "T: * identity\nO: *\n1 0\n0 1\n0 1")
    assert probabilities(model, "initial observation", "state").tolist() == [[1, 0]] * 3


def test_names_may_look_like_keywords():
    model = load(
        "discount:1 states: start T actions: L R observations: O "
        "T:R:start:T 1 T:R:T:T 1 T:L identity O:*:*:O 1"
    )
    assert transitions(model).tolist() == [[[1, 0], [0, 1]], [[0, 1], [0, 1]]]


def test_a_windows_file_reads_the_same(tmp_path):
    text = "# Größe\n" + PREAMBLE + TABLES + "T: go : a # why\n0.25 0.75 0\n"
    (tmp_path / "m.POMDP").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert transitions(trspn.load(tmp_path / "m.POMDP"))[0, 0].tolist() == [0.25, 0.75, 0]


def test_set_gives_a_horizon_and_a_discount():
    network = load(PREAMBLE + TABLES, set={"horizon": 4, "discount": 1}).network
    assert (network.horizon, network.discount) == (4, 1.0)


@pytest.mark.parametrize(
    "settings", [{"horizon": 0}, {"horizon": 2.5}, {"discount": 2}, {"discount": "x"}, {"K": 1}]
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(trspn.Error, match=next(iter(settings))):
        load(PREAMBLE + TABLES, set=settings)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLES + "T: go : a : b 0.5", r":8:1: .* for prev\(action\) = go, prev\(state\) = a sum to 1.5"),
        (TABLES + "T: go : a 0.5 0.499 0", r":8:1: .*sum to 0.999, not 1"),
        ("T: go identity\nO: * uniform", r":6:1: .*gives no transition probabilities .* = stay"),
        ("T: * identity", "gives no observation probabilities"),
        (TABLES + "T: go : a 1.5 -0.5 0", r":8:1: .*-0.5 is negative"),
        (TABLES + "T: go : a\n1 0", r":8:1: .*needs 3 numbers, one for each state, but has 2"),
        (TABLES + "T: go : a : a 1 0", "needs one number, but has 2"),
        (TABLES + "T: stya : a : a 1", r"(?s):8:1: .*no action 'stya'.*did you mean 'stay'"),
        (TABLES + "T: go : 3 : a 1", r"(?s)no state '3'.*numbered 0 to 2"),
        (TABLES + "T: go : a : a 1,0", r"(?s)not '1,0'.*with a point"),
        (TABLES + "R: go : a : a : x 1e999", "expected a number, not '1e999'"),
        (TABLES + "R: go : a : a\n1 nan", r":9:1: .*expected a number, not 'nan'"),
        (TABLES + "R: go : a uniform", "'uniform' has no meaning here"),
        (TABLES + "O: go identity", "'identity' has no meaning here"),
        (TABLES + "T: go : a : a : a 1", "at most 3 names"),
        (TABLES + "\nstart: a", r"(?s):9:1: .*must come before"),
        ("states: 2\n" + TABLES, r":6:1: .*'states' is given twice"),
        ("horizon: 2\n" + TABLES, r":6:1: .*not 'horizon:'"),
        ("start: 0.5 0.5\n" + TABLES, "start needs 3 probabilities"),
        ("start: 0.5 0.5 0.5\n" + TABLES, "start probabilities sum to 1.5"),
        ("start: 3\n" + TABLES, "no state '3'"),
        ("start exclude: *\n" + TABLES, "leaves no state"),
    ],
)
def test_faults_name_their_line_and_cause(text, message):
    with pytest.raises(trspn.SpecError, match=message):
        load(PREAMBLE + text)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("discount: 0.9", "", "no 'discount:' line"),
        ("0.9", "1.1", "from 0 to 1"),
        ("reward", "profit", "values: cost"),
        ("a b c", "0", "at least 1"),
        ("a b c", "a b a", "listed twice"),
        ("a b c", "9" * 5000, "--limit expansion"),
        ("a b c", "90000", "--limit table_cells"),
    ],
    ids=range(7),
)
def test_faults_of_the_preamble(old, new, message):
    with pytest.raises(trspn.Error, match=message):
        load(PREAMBLE.replace(old, new) + TABLES)


def test_every_public_file_loads_except_the_truncated_one(shared_data):
    refused = {}
    for path in (shared_data / "pomdp").glob("*.pomdp*"):
        try:
            trspn.load(path)
        except trspn.Error as error:
            refused[path.name] = error.diagnostics[0].span.line
    assert refused == {"mini-hall2.truncated.pomdp": 58}
