import numpy as np
import pytest
from numpy.testing import assert_allclose

import trspn_dsl as trspn
from tests.formats.tables import amounts, probabilities


def function(variable, parents, *entries):
    tag, table = ("Func", "ValueTable") if variable == "gain" else ("CondProb", "ProbTable")
    rows = "".join(f"\n<Entry><Instance>{i}</Instance><{table}>{v}</{table}></Entry>" for i, v in entries)
    return f"<{tag}><Var>{variable}</Var><Parent>{parents}</Parent><Parameter>{rows}</Parameter></{tag}>"


START = function("room_0", "null", ("-", "uniform")) + function(
    "rock_0", "room_0", ("- -", "0.9 0.1 0.4 0.6")
)
ROCK = function("rock_1", "act room_1 rock_0", ("* * - -", "identity"), ("a1 s1 * -", "1 0"))
LOOK = function("look", "rock_1", ("* *", "0.3333"), ("good -", "0.2 0 0.8"))
MODEL = f"""<?xml version="1.0" encoding="ISO-8859-1"?>
<pomdpx version="1.0"><Description>Größe</Description><Discount>0.95</Discount><Variable>
<StateVar vnamePrev="rock_0" vnameCurr="rock_1"><ValueEnum>bad good</ValueEnum></StateVar>
<StateVar vnamePrev="room_0" vnameCurr="room_1" fullyObs="true"><NumValues>2</NumValues></StateVar>
<ObsVar vname="look"><NumValues>3</NumValues></ObsVar>
<ActionVar vname="act"><NumValues>2</NumValues></ActionVar><RewardVar vname="gain"/></Variable>
<InitialStateBelief>{START}</InitialStateBelief>
<StateTransitionFunction>{ROCK}
{function("room_1", "act room_0", ("* * *", "0.5"), ("0 0 0", "0"), ("a0 s0 s1", "1"))}
</StateTransitionFunction><ObsFunction>{LOOK}</ObsFunction>
<RewardFunction>{function("gain", "act rock_0 look", ("- * -", "1 2 3 4 5 6"), ("a1 bad o2", "-7"))}
</RewardFunction></pomdpx>"""


def load(text):
    return trspn.loads(text, file="m.pomdpx", format="pomdpx")


def test_variables_get_their_roles_names_and_order():
    network = load(MODEL).network
    roles = {name: variable.role for name, variable in network.variables.items()}
    assert roles == {"rock": "hidden", "room": "observed", "look": "observed", "act": "action"}
    assert [rule.key for rule in network.later] == ["room", "rock", "look"]
    assert (network.discount, network.domain("look").labels) == (0.95, ("o0", "o1", "o2"))


@pytest.mark.parametrize(
    "text",
    [MODEL, "\ufeff\r\n" + MODEL.replace("\n", "\r\n"), MODEL.replace("<pomdpx ", '<pomdpx xmlns="urn:x" ')],
    ids=["plain", "windows", "namespace"],
)
def test_wildcards_dashes_keywords_and_overrides(text):
    model = load(text)
    assert_allclose(probabilities(model, "initial rock", "room"), [[0.9, 0.1], [0.4, 0.6]])
    rock = np.tile(np.eye(2), (2, 2, 1, 1))
    rock[1, 1] = [1, 0]
    assert_allclose(probabilities(model, "rock", "prev(act)", "room", "prev(rock)"), rock)
    assert_allclose(probabilities(model, "room", "prev(act)", "prev(room)")[0], [[0, 1], [0.5, 0.5]])
    assert_allclose(probabilities(model, "look", "rock"), [[1 / 3] * 3, [0.2, 0, 0.8]], rtol=1e-15)
    assert probabilities(model, "initial look").tolist() == [1, 0, 0]
    gains = amounts(model, "prev(act)", "prev(rock)", "look")
    assert gains.tolist() == [[[1, 2, 3], [1, 2, 3]], [[4, 5, -7], [4, 5, 6]]]


def test_a_joint_initial_belief_is_factored():
    model = load(MODEL.replace(START, function("rock_0 room_0", "null", ("- -", "0.1 0.3 0.6 0"))))
    joint = probabilities(model, "initial rock")[:, None] * probabilities(model, "initial room", "rock")
    assert_allclose(joint, [[0.1, 0.3], [0.6, 0]])


def test_a_wide_table_is_kept_as_a_small_one_for_each_action(shared_data):
    model = trspn.load(shared_data / "pomdp" / "RockSample_11_11.pomdpx")
    assert sum(array.size for array in model.params.values()) < 1_000_000
    check_first_rock = model.network.rules["obs_sensor"].cases[4].result
    assert list(map(str, check_first_rock.indices)) == ["robot", "rock0"]
    assert_allclose(model.params[check_first_rock.name][0], [[0.049375, 0.950625], [0.950625, 0.049375]])


def test_both_formats_give_the_same_tiger(shared_data):
    flat, factored = (trspn.load(shared_data / "pomdp" / name) for name in ("Tiger.pomdp", "Tiger.pomdpx"))
    for (ours, theirs), parent in [
        (("state", "state"), "prev(state)"),
        (("observation", "obs_sensor"), "state"),
    ]:
        expected = probabilities(flat, ours, "prev(action)", parent)
        assert_allclose(probabilities(factored, theirs, "prev(action_agent)", parent), expected)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<Parameter>", '<Parameter type="DD">', r':7:1: .*of room are a decision diagram \(type="DD"\)'),
        ("0.2 0 0.8", "0.2 0 0.7", r":19:1: .*look for rock = good sum to 0.9"),
        ("0.2 0 0.8", "0.2 0.8", ":19:1: .*needs 3 numbers, but has 2"),
        ("0.2 0 0.8", "0.2 x 0.8", "expected a number, not 'x'"),
        ("good -", "god -", "(?s)rock has no value 'god'.*did you mean 'good'"),
        ("good -", "-", "needs 2 values"),
        ("* * - -", "* * * -", "identity needs"),
        ("<Parent>rock_1", "<Parent>rok_1", "'rok_1' is not declared"),
        ("<Parent>rock_1", "<Parent>look", "name a variable twice"),
        ("<Var>rock_1", "<Var>rock_0", "takes vnameCurr; 'rock_0' is vnamePrev"),
        (ROCK, "", ":3:1: .*<StateTransitionFunction> does not define 'rock'"),
        (ROCK, ROCK * 2, "defines 'rock' twice"),
        (START, "", "<InitialStateBelief> does not define 'rock'"),
        ('vname="look"', 'vname="act"', "declared twice"),
        ('fullyObs="true"', 'fullyObs="maybe"', "true or false"),
        ("<Discount>0.95</Discount>", "", "needs one <Discount>"),
        ("ObsFunction", "ObsFunc", "did you mean 'ObsFunction'"),
        ("</Variable>", "", "not well-formed XML: mismatched tag"),
        ("<NumValues>3", "<NumValues>3000000000", "--limit expansion"),
    ],
    ids=range(19),
)
def test_faults_name_their_line_and_cause(old, new, message):
    with pytest.raises(trspn.Error, match=message):
        load(MODEL.replace(old, new))


def test_a_cycle_within_a_step_is_refused():
    text = MODEL.replace("act room_0</Parent>", "act rock_1</Parent>").replace("a0 s0 s1", "a0 bad s1")
    with pytest.raises(trspn.SpecError, match="depend on each other within a step"):
        load(text)


@pytest.mark.parametrize("entity", ['"ha"', 'SYSTEM "absent.txt"'])
def test_entities_are_refused_before_they_expand(entity):
    doubling = "".join(f'<!ENTITY e{i + 1} "&e{i};&e{i};">' for i in range(40))
    with pytest.raises(trspn.SpecError, match=":2:1: .*XML entities"):
        load(f"<?xml version='1.0'?>\n<!DOCTYPE p [<!ENTITY e0 {entity}>{doubling}]><pomdpx>&e40;</pomdpx>")
