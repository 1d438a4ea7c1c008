import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given

import trspn_dsl as trspn
from tests.strategies import specs as random_specs

pytestmark = pytest.mark.filterwarnings("error")

UNPLANNABLE = """
observed hr : real
observed beats : count
input dose : real
action drug : bool
hr | last(hr), prev(drug), dose {
    if missing(last(hr)) -> normal(80, 1)
    else -> normal(last(hr) - dose * prev(drug) + t, 1e-9)
}
beats ~ poisson(3)
transition reward fall | hr, last(hr) = last(hr) - hr
"""
COUNTING = """
horizon 2
discount 0.5
hidden x : 0..2
observed open : bool
action look, skip : bool
observe x if prev(look)
require open or not skip
x = min(t, 2)
open = t == 0
reward now | x, skip = 1 + x + 100 * skip
transition reward move | x, prev(x) = 10 * (x + prev(x))
final reward end | x = 1000 * x
"""


@pytest.mark.parametrize(("name", "actions"), [("tiger", 3), ("vsd", 64), ("network", 9)])
def test_the_examples_pass_check_env(specs, name, actions):
    env = trspn.load(specs / f"{name}.dbn").environment()
    check_env(env)
    assert env.action_space.n == len(env.actions) == actions


@given(random_specs(planning=True))
def test_random_specs_pass_check_env(text):
    env = trspn.loads(text).environment()
    check_env(env)
    assert env.reset(seed=0)[0] in env.observation_space


def test_a_model_that_planning_refuses_still_runs():
    env = trspn.loads(UNPLANNABLE).environment(inputs={"dose": 5})
    check_env(env)
    env.reset(seed=1)
    assert [env.step(action)[1] for action in (1, 0)] == pytest.approx([4, -2], abs=1e-6)


def test_rewards_reveals_and_requirements_follow_the_spec():
    env = trspn.loads(COUNTING).environment(weights={"move": 2})
    assert env.reset()[0] == {"open": 1, "x": 3, "t": 0}
    seen, reward, ended, _, info = env.step(env.actions.index({"look": True, "skip": True}))
    assert (seen, reward, ended) == ({"open": 0, "x": 1, "t": 1}, 101 + 2 * 10, False)
    assert info["action_mask"].tolist() == [1, 0, 1, 0]
    seen, reward, ended, _, info = env.step(1)
    assert info["action"] == {"look": False, "skip": False}
    assert (seen["x"], info["rewards"], ended) == (3, {"now": 2, "move": 30, "end": 1000}, True)
    with pytest.raises(trspn.Error, match="reset"):
        env.step(0)


def test_listening_twice_agrees_as_often_as_the_model_says(specs):
    env = trspn.load(specs / "tiger.dbn").environment()
    env.reset(seed=0)
    agreed = []
    for _ in range(600):
        env.reset()
        agreed.append(env.step(0)[0] == env.step(0)[0])
    assert np.mean(agreed) == pytest.approx(0.85**2 + 0.15**2, abs=0.06)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("observed x : bool\nx ~ uniform", {}, "no action"),
        ("observed x : bool\naction a : bool\nx ~ ?", {}, "unknowns"),
        (UNPLANNABLE, {}, "dose has no value"),
        (UNPLANNABLE, {"inputs": {"hr": 1}}, "not an input"),
        (COUNTING, {"weights": {"other": 1}}, "no reward called"),
    ],
    ids=range(5),
)
def test_refusals(text, options, message):
    with pytest.raises(trspn.Error, match=message):
        trspn.loads(text).environment(**options)


def test_an_action_outside_the_space_is_refused(specs):
    env = trspn.load(specs / "tiger.dbn").environment()
    env.reset()
    with pytest.raises(trspn.Error, match="from 0 to 2"):
        env.step(-1)
