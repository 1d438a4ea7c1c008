import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import trspn_dsl as trspn
from tests.planning.following import chosen, labelled
from tests.pomdp.oracle import Oracle
from tests.strategies import specs as random_specs
from trspn_dsl.planning.wording import describe


def fits(ways, labels):
    return sum(all(labels[name] in allowed for name, allowed in way.items()) for way in ways)


def test_tiger_listens_until_it_has_heard_the_same_twice(specs):
    root = trspn.load(specs / "tiger.dbn").solve().tree(3)
    again = f"{0.85**2 + 0.15**2:.3g}"
    assert str(root).splitlines()[:4] == [
        "t=0: act=listen",
        "+- heard=left (p=0.5) -> t=1: act=listen",
        f"|  +- heard=left (p={again}) -> t=2: act=open_right",
        "|  +- heard=right (p=0.255) -> t=2: act=listen",
    ]
    assert root.edges[0].child.belief["tiger=left"] == pytest.approx(0.85)


def test_branches_that_lead_to_the_same_choice_are_merged(specs):
    (edge,) = trspn.load(specs / "tiger.dbn").solve().tree(2).edges
    assert (edge.label, edge.probability, edge.child.action) == ("any observation", 1, {"act": "listen"})


@settings(max_examples=settings().max_examples // 2)
@given(random_specs(planning=True, states=8))
def test_each_history_has_one_path_with_its_probability_and_its_recommendation(text):
    model = trspn.loads(text, set={"horizon": 2})
    oracle, plan = Oracle(model), model.solve(gap=0)
    root, reached = plan.tree(2), {}

    def follow(node, beliefs, ask):
        for seen, belief in beliefs.items():
            labels = {name: plan.process.labels(name)[position] for name, position in seen}
            (child,) = (
                [edge.child for edge in node.edges if fits(edge.observations, labels)] if node else [root]
            )
            advice = ask(labelled(model.network, seen))
            assert child.action == advice.action
            reached[child] = reached.get(child, 0) + sum(belief.values())
            if child.edges:
                follow(
                    child, oracle.step(0, belief, oracle.action_sets[chosen(oracle, advice)])[0], advice.after
                )

    follow(root if root.action is None else None, oracle.start(), plan.recommend)
    assert reached == pytest.approx(
        {node: node.probability for node in root.walk() if node.action is not None}
    )


@given(st.lists(st.integers(0, 2), min_size=24, max_size=24).filter(lambda kinds: {0, 1} <= set(kinds)))
def test_a_description_fits_each_of_its_observations_once_and_no_other(kinds):
    labels = {"a": "xy", "b": "xyz", "c": "wxyz"}
    rows, kinds = np.array(list(np.ndindex(2, 3, 4))), np.array(kinds)
    ways, _ = describe(rows[kinds == 0], rows[kinds == 1], labels)
    for kind, row in zip(kinds, itertools.product(*labels.values())):
        assert kind == 2 or fits(ways, dict(zip(labels, row))) == (kind == 0)


def test_neighbouring_intervals_are_joined():
    text = """
    horizon 1
    hidden z : 0..2
    observed x : real cuts [-1, 5, 10, 15]
    action treat : bool
    z ~ [0.2, 0.7, 0.1]
    x | z ~ normal(10 * z, 1)
    reward gain | z, treat = treat * (1 if z == 1 else -1)
    """
    root = trspn.loads(text).solve().tree(1)
    assert [(edge.label, edge.child.label) for edge in root.edges] == [
        ("5 <= x < 15", "treat"),
        ("(x < 5 or x >= 15)", "wait"),
    ]


def test_observations_with_no_short_description_are_counted():
    text = """
    horizon 1
    hidden ill : bool
    observed sign[1..9] : bool
    action treat : bool
    ill ~ uniform
    for i in 1..9 {
        sign[i] | ill ~ bernoulli(0.7 if ill else 0.3)
    }
    reward gain | ill, treat = treat * (1 if ill else -1)
    """
    for edge in trspn.loads(text).solve().tree(1).edges:
        assert sum(2 ** (9 - len(way)) for way in edge.observations) + edge.unlisted == 256
        assert edge.label.endswith(f"{edge.unlisted} other combinations")


def test_a_tree_too_large_to_read_is_made_shallower_and_marked(specs, monkeypatch):
    monkeypatch.setattr("trspn_dsl.planning.tree.NODES", 10)
    plan = trspn.load(specs / "tiger.dbn").solve()
    assert str(plan.tree(30)).replace(" ...", "") == str(plan.tree(3))
    assert all(node.cut == (not node.edges) for node in plan.tree(30).walk())


@pytest.mark.parametrize("depth", [0, -1, 2.5, "3", 10_000])
def test_a_faulty_depth_gets_a_message(specs, depth):
    with pytest.raises(trspn.Error, match="depth must be|at most 200"):
        trspn.load(specs / "tiger.dbn").solve(time_limit=0).tree(depth)
