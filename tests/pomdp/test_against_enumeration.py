"""Every form that a step can take is held to a flat POMDP written out by the scalar interpreter."""

import random
from contextlib import ExitStack, contextmanager
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import trspn_dsl as trspn
from tests.pomdp.oracle import Oracle
from tests.strategies import specs
from trspn_dsl.planning.problem import open_process
from trspn_dsl.runtime.pomdp_beliefs import updated

FORMS = {
    "default": {},
    "chain": {
        "steps.SMALL_MATRIX": 0,
        "steps.SPARSE_ENTRY": 1e9,
        "steps.DENSE_CELL": 1e9,
        "paths.PATH_STEP": 1e9,
    },
    "unfused chain": {
        "steps.SMALL_MATRIX": 0,
        "steps.SPARSE_ENTRY": 1e9,
        "steps.DENSE_CELL": 1e9,
        "chain.FUSED_CELLS": 0,
    },
    "sparse": {
        "steps.SMALL_MATRIX": 0,
        "steps.SPARSE_ENTRY": 0,
        "moves.DENSE_CELL": 1e9,
        "tables.LARGE_TABLE": 0,
    },
    "dense": {"steps.SMALL_MATRIX": 0, "steps.SPARSE_ENTRY": 1e9, "paths.PATH_STEP": 1e9},
}


@contextmanager
def forced(form):
    from trspn_dsl.runtime.pomdp_chain import plan_chain

    with ExitStack() as stack:
        for name, value in FORMS[form].items():
            stack.enter_context(mock.patch(f"trspn_dsl.runtime.pomdp_{name}", value))
        if form != "default":
            stack.enter_context(mock.patch("trspn_dsl.pomdp.reduction.ROOMY", 0))
        plan_chain.cache_clear()
        yield
    plan_chain.cache_clear()


def opened(text, rng, horizon):
    model = trspn.loads(text)
    model = trspn.loads(text, set={"horizon": min(horizon, model.network.horizon)})
    positions, inputs = {}, {}
    for name in model.network.named("input"):
        values = model.network.domain(name).values
        positions[name] = [rng.randrange(len(values)) for _ in range(horizon + 1)]
        inputs[name] = [values[at] for at in positions[name]]
    return open_process(model, inputs), Oracle(model, positions)


def best(process, t, visible, belief):
    if t == process.horizon:
        return belief @ process.final(visible)
    return max(
        belief @ process.rewards(t, visible)[action]
        + process.discount * continued(process, t + 1, process.successors(t, visible, action, belief[None]))
        for action in process.allowed(t, visible)
    )


def continued(process, t, branches):
    return sum(best(process, t, b.visible, belief) for b in branches for belief in b.joint[0] if belief.any())


def as_states(process, belief):
    vector = np.zeros(process.state_count)
    for now, mass in belief.items():
        state = process.locate(dict(now))
        assert state >= 0
        vector[state] += mass
    return vector


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=max(12, settings().max_examples // 2))
@given(specs(planning=True, inputs=True, states=12), st.integers(0, 99))
def test_the_best_value_is_that_of_an_exhaustive_search(form, text, seed):
    with forced(form):
        process, oracle = opened(text, random.Random(seed), 2)
        found = process.opening.sum() + continued(process, 0, process.start())
    assert found == pytest.approx(oracle.best(), abs=1e-9)


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=max(12, settings().max_examples // 2))
@given(specs(planning=True, inputs=True), st.integers(0, 99))
def test_every_observation_leads_to_the_enumerated_belief(form, text, seed):
    rng = random.Random(seed)
    with forced(form):
        process, oracle = opened(text, rng, 4)
        belief, visible, vector, flat = {frozenset(): 1.0}, 0, np.ones((1, 1)), np.ones((1, 1))
        for t in range(-1, process.horizon):
            action = rng.randrange(len(process.actions)) if t >= 0 else 0
            beliefs, _ = oracle.step(t, belief, oracle.action_sets[action] if t >= 0 else frozenset())
            branches = process.successors(t, visible, action, vector)
            assert set(process.seen(t, action)) == oracle.seen(t + 1, oracle.action_sets[action])
            found = joint_observations(process, t, visible, action, branches)
            expected = {seen: as_states(process, masses) for seen, masses in beliefs.items()}
            for seen in found.keys() | expected.keys():
                np.testing.assert_allclose(found.get(seen, 0), expected.get(seen, 0), atol=1e-11)
            check_transposes(process, t, visible, action, vector, branches)
            if t >= 0:
                mass = np.zeros((len(process.all_moves(t)), process.state_count))
                mass[process.transition_of[action]] = flat[0]
                if action in process.allowed(t, visible):
                    np.testing.assert_allclose(process.advance(t, mass), sum(expected.values()), atol=1e-11)
                values = np.cos(np.arange(process.state_count))
                assert (process.expected(t, values) * mass).sum() == pytest.approx(
                    process.advance(t, mass) @ values
                )
                assert list(process.allowed(t, visible)) == oracle.allowed(t, belief)

            seen = rng.choices(list(beliefs), [sum(masses.values()) for masses in beliefs.values()])[0]
            total = sum(beliefs[seen].values())
            belief = {now: mass / total for now, mass in beliefs[seen].items()}
            branch, number = process.classify(t, visible, action, dict(seen))
            visible, vector = branches[branch].visible, branches[branch].joint[:, number]
            vector = vector / vector.sum()
            cuts = {name: (-1, *cuts) for name, cuts in process.layout.cuts.items()}
            cells = {name: cuts[name][at] if name in cuts else at for name, at in seen}
            flat, probability = updated(process, t, flat, np.array([action]), cells)
            np.testing.assert_allclose(flat[0], as_states(process, belief), atol=1e-9)
            np.testing.assert_allclose(vector[0], flat[0, slice(*process.offsets[visible:][:2])], atol=1e-9)
            assert probability[0] == pytest.approx(total)


def joint_observations(process, t, visible, action, branches):
    found = {}
    for number, branch in enumerate(branches):
        positions, classes = process.members(t, visible, action, number)
        for i, share in enumerate(process.shares(t, visible, action, number)):
            vector = np.zeros(process.state_count)
            vector[slice(*process.offsets[branch.visible :][:2])] = share * branch.joint[0, classes[i]]
            seen = frozenset((name, int(at[i])) for name, at in positions.items())
            assert seen not in found
            found[seen] = vector
    return found


def check_transposes(process, t, visible, action, vector, branches):
    values = [np.sin(np.arange(branch.joint.size)).reshape(branch.joint.shape) for branch in branches]
    forward = sum((branch.joint * value).sum() for branch, value in zip(branches, values))
    pairs = zip(process.kernels(t, visible, action), values, strict=True)
    pulled = sum(k.move.pull(np.einsum("bch,ch->bh", value, k.likelihood)) for k, value in pairs)
    assert (pulled * vector).sum() == pytest.approx(forward)
