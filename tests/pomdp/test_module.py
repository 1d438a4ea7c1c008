"""The standalone module."""

import ast
import subprocess
import sys

import numpy as np
import pytest

import trspn_dsl as trspn
from tests.pomdp.oracle import Oracle
from trspn_dsl.codegen.assemble import execute
from trspn_dsl.codegen.pomdp import pomdp_source

LISTEN, LEFT = 0, 0


def compiled(model):
    name = "generated_pomdp_under_test"
    return execute(pomdp_source(model), name)


@pytest.fixture(scope="module")
def tiger(specs):
    return compiled(trspn.load(specs / "tiger.dbn"))


@pytest.fixture(scope="module")
def vsd(specs):
    model = trspn.load(specs / "vsd.dbn", set={"months": 1})
    return model, compiled(model)


def test_it_needs_only_numpy_and_is_the_same_every_time(specs, tmp_path):
    source = pomdp_source(trspn.load(specs / "vsd.dbn"))
    assert source == pomdp_source(trspn.load(specs / "vsd.dbn"))
    tree = ast.parse(source)
    imported = {n.module for n in ast.walk(tree) if isinstance(n, ast.ImportFrom)}
    imported |= {alias.name for n in ast.walk(tree) if isinstance(n, ast.Import) for alias in n.names}
    assert {name.split(".")[0] for name in imported} - sys.stdlib_module_names == {"numpy"}
    names = [node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    assert len(names) == len(set(names))
    (tmp_path / "vsd_pomdp.py").write_text(source)
    script = "import vsd_pomdp as m; print(len(m.ACTIONS), m.update(m.initial_belief(), 9, {}).beliefs.sum().round(9))"
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout == "64 1.0\n", run.stderr


def test_updates_follow_bayes_rule_for_any_parameters(tiger):
    beliefs, probability = tiger.update(
        tiger.initial_belief(), [LISTEN, LISTEN, 1], {"heard": [LEFT, -1, LEFT]}
    )
    np.testing.assert_allclose(beliefs, [[0.85, 0.15], [0.5, 0.5], [0.5, 0.5]])
    np.testing.assert_allclose(probability, [0.5, 1, 0.5])
    np.testing.assert_allclose(tiger.expected_reward(beliefs[:1]), [[-1, -83.5, -6.5]])
    sharper = tiger.update([0.5, 0.5], LISTEN, {"heard": LEFT}, params={"accuracy": 0.99}).beliefs
    np.testing.assert_allclose(tiger.marginals(sharper)["tiger"], [[0.99, 0.01]])


def test_backups_reach_the_published_value(tiger):
    grid = np.linspace(0, 1, 41)
    beliefs, vectors = np.column_stack([grid, 1 - grid]), np.zeros((1, 2))
    for _ in range(300):
        vectors, actions, values = tiger.backup(beliefs, vectors)
    assert 19.3711 <= values[20] <= 19.3721 and list(actions[[0, 20, 40]]) == [1, LISTEN, 2]


def test_one_backup_of_vsd_gives_the_published_value(vsd):
    _, module = vsd
    process = module.process()
    (start,) = process.start()
    beliefs = np.zeros((start.joint.shape[1], process.state_count))
    beliefs[:, : process.size(0)] = start.joint[0]
    assert module.backup(beliefs, module.final_reward()).values.sum() == pytest.approx(74.958367, abs=1e-6)


def test_simulated_steps_follow_the_model():
    model = trspn.loads("""
horizon 2
discount 0.5
hidden z : 0..2
observed x : real cuts [1]
action look : bool
initial z ~ [0.2, 0.3, 0.5]
z | prev(z), prev(look) ~ {pred(prev(z)): 0.3 + 0.4 * prev(look), prev(z): rest}
x | z ~ normal(z, 1)
observe z if prev(look)
reward level | z, look = z - look
transition reward drop | prev(z), z = prev(z) - z
final reward end | z = z^2
""")
    module, rng, runs = compiled(model), np.random.default_rng(0), 100_000
    first = module.step(module.start(runs, rng).states, 1, t=0, rng=rng)
    second = module.step(first.states, 0, t=1, rng=rng)
    assert (first.seen["z"] == module.states()["z"][first.states]).all() and (second.seen["z"] == -1).all()
    assert (first.seen["x"] - first.seen["z"]).std() == pytest.approx(1, abs=0.02)
    total = first.reward + 0.5 * second.reward + 0.25 * module.final_reward()[0, second.states]
    assert total.mean() == pytest.approx(Oracle(model).value(lambda t, _: {"look": 1 - t}).sum(), abs=0.02)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda m: m.update([1, 0], LISTEN, {"heard": 1}, params={"accuracy": 1.0}),
            "probability 0 to seeing heard = right",
        ),
        (lambda m: m.update([1, 0], 3, {}), "actions must be whole numbers from 0 to 2"),
        (lambda m: m.update([1, 0], 0, {"heard": -2}), "positions of heard"),
        (lambda m: m.update([1, 0], 0, {"herd": 0}), "no hidden or observed variable called 'herd'"),
        (lambda m: m.update([1, 0], [0, 0], {"heard": [0, 0, 0]}), "differ in length"),
        (lambda m: m.expected_reward([1, 0, 0]), "rows of 2 finite numbers"),
        (lambda m: m.initial_belief(params={"acuracy": 1}), "no parameter called"),
        (
            lambda m: m.update([1, 0], 0, {"heard": 0}, params={"accuracy": 1.5}),
            r"tiger.dbn:\d+: the rule of heard",
        ),
    ],
)
def test_faulty_arguments_get_a_message(tiger, call, message):
    with pytest.raises(tiger.Error, match=message):
        call(tiger)


def test_names_and_labels_stay_text():
    model = trspn.loads("""
horizon 1
hidden np, process : {"\'\'\'", "<script>", "\\\\"}
action step : {"=1+1", "# <runtime>"}
np, process ~ uniform
reward LAYOUT | np, process, step = (np == process) + (step == "=1+1")
""")
    module = compiled(model)
    assert [action["step"] for action in module.ACTIONS] == ["=1+1", "# <runtime>"]
    np.testing.assert_allclose(module.expected_reward(module.initial_belief()), [[4 / 3, 1 / 3]])
