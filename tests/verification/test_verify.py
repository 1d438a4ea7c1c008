"""`verify` on sound models: what it runs, what it skips, and that it raises no false alarm."""

import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import trspn_dsl as trspn
from tests import strategies
from tests.verification.cases import assert_agree, awkward_records, tables_of, valued_model
from trspn_dsl.codegen.assemble import execute
from trspn_dsl.codegen.pomdp import pomdp_source
from trspn_dsl.verification.beliefs import followed
from trspn_dsl.verification.checks import verify
from trspn_dsl.verification.comparisons import gap
from trspn_dsl.verification.enumeration import filter_joint, joint_size


def statuses(text):
    return [check.status for check in trspn.loads(text).verify().checks]


@given(strategies.specs(unknowns=True, states=18), st.integers(0, 99))
@example("hidden h : bool\ninitial h ~ ?\nh | prev(h) ~ [0.05, 0.95]", 0)
def test_any_spec_verifies(text, seed):
    verification = verify(trspn.loads(text), seed)
    assert verification.ok, str(verification.failed)
    assert [check.name for check in verification.skipped] in ([], ["POMDP belief = RSPN filter"])


@given(strategies.specs(planning=True, inputs=True, unknowns=True, reals=False), st.integers(0, 2**32))
def test_the_pomdps_belief_is_the_enumerated_joint(text, seed):
    rng = np.random.default_rng(seed)
    model = valued_model(text, rng)
    network, tables, module = model.network, tables_of(model), execute(pomdp_source(model))
    actions, chance = network.named("action"), followed(network)
    ignored = [name for name in network.named("hidden") if name not in chance]
    for record in awkward_records(model, rng, label_sets=False, lengths=[network.horizon + 1]):
        record = record.without(network, [(name, t) for name in ignored for t in range(record.length)])
        for name in actions:
            record.labels[name][:] = [
                (i,) for i in rng.integers(len(network.domain(name)), size=record.length).tolist()
            ]
        if joint_size(record) > 5000:
            continue
        inputs = {
            n: [network.domain(n).values[i] for (i,) in record.labels[n]] for n in network.named("input")
        }
        if any(len(values) <= network.horizon for values in inputs.values()):
            continue
        states, beliefs = module.states(inputs=inputs), None
        for t in range(record.length):
            joint = filter_joint(tables, record, t, cut=actions)
            seen = {name: record.labels[name][t] for name in chance if len(record.labels[name][t]) == 1}
            chosen = {name: network.domain(name).values[record.labels[name][t - 1][0]] for name in actions}
            try:
                if t == 0:
                    beliefs = module.initial_belief(seen, inputs=inputs)
                else:
                    beliefs = module.update(
                        beliefs, module.ACTIONS.index(chosen), seen, t - 1, inputs=inputs
                    ).beliefs
            except module.Error:
                assert joint.log_likelihood == -math.inf
                break
            expected = joint.marginal([(name, t) for name in states])[tuple(states.values())]
            assert_agree([gap(beliefs[0], np.ravel(expected), f"the belief in slice {t}")])


def test_it_says_which_checks_ran_and_why_others_did_not(specs):
    verification = trspn.load(specs / "icu_response.dbn").verify()
    assert verification.ok and len(verification.checks) == 8
    assert "random values for the unknowns" in verification["flows = generated E-step"].detail
    assert "add `cuts [...]`" in verification["POMDP belief = RSPN filter"].detail
    assert str(verification).splitlines()[-1] == "icu_response: verified (7 passed, 1 skipped)"


def test_a_model_too_large_to_run_is_still_proved():
    ring = "hidden x[1..40] : bool\nfor i in 1..40 {\ninitial x[i] ~ ?\nx[i] | prev(x[i]), prev(x[i % 40 + 1]) ~ ?\n}"
    assert statuses(ring) == ["passed"] * 5 + ["skipped"] * 3


@pytest.mark.parametrize(
    "rules",
    [
        "param p : prob = ?\nparam q : prob = ?\nobserved y : 1..3\ny ~ {1: 9 * p, 2: 9 * q, 3: rest}",
        "param slope = ?\nobserved y : bool\ny ~ bernoulli(0.99 + slope * t)",
        "input dose : real\nobserved y : count\ny | dose ~ poisson(? + ? * dose)",
        "param risk[0..2] : prob = [0.1, 0.2, 0.3]\nobserved y : bool\ny ~ bernoulli(risk[t])",
        "observed x, y : real\nx ~ normal(0, 1)\ny | x ~ normal(x, 1)",
        "observed x : real\ninitial x ~ normal(0, 1)\nx | prev(x) ~ normal(prev(x), 1)",
        "input age : real static\nobserved y : bool\ny | age ~ bernoulli(1 - 18 / age)",
        "input age : count\nparam risk[60..62] = [0.1, 0.2, 0.3]\nobserved y : bool\ny | age ~ bernoulli(risk[age])",
    ],
)
def test_rules_that_hold_only_for_some_values_are_still_compared(rules):
    assert statuses(rules)[:7] == ["passed"] * 7


def test_rules_that_no_sample_satisfies_are_skipped_with_the_cause():
    text = "observed x : real\nobserved y : bool\nx ~ normal(5, 0.1)\ny | x ~ bernoulli(x)"
    verification = trspn.loads(text).verify()
    assert verification.ok
    assert "the rule of y" in verification["enumeration = generated code"].detail


@pytest.mark.parametrize(
    ("kind", "family"),
    [
        ("real", "normal(1e12 + z, 0.001)"),
        ("real", "normal(z * 1e-9, 1e-9)"),
        ("real", "normal(z * 140, 1)"),
        ("real", "lognormal(100 + z, 1e-6)"),
        ("real", "gamma(1e9 + z, 1e3)"),
        ("real", "gamma(0.001, 1 + z)"),
        ("count", "poisson(1e12 + 1e6 * z)"),
        ("count", "negbinomial(5 + z, 1e12)"),
    ],
)
def test_rounding_at_extreme_scales_is_no_failure(kind, family):
    text = "hidden z : bool\ninitial z ~ uniform\nz | prev(z) ~ uniform\n"
    text += f"observed x : {kind} cuts [3]\nx | z ~ {family}"
    verification = trspn.loads(text).verify()
    assert verification.ok and not verification.skipped, str(verification.failed)


@pytest.mark.parametrize(
    "text", ["input u : bool", "action a : bool\nreward r | a = a", "observed y : {a}\ny = a"]
)
def test_models_with_next_to_nothing_in_them(text):
    verification = trspn.loads(text).verify()
    assert verification.ok, str(verification.failed)


def test_a_blank_that_makes_a_sampled_record_impossible_is_no_failure():
    rule = "y | x {\n if missing(x) -> lognormal(0, 1)\n else -> normal(-9, 1)\n}"
    verification = trspn.loads(f"observed x, y : real\nx ~ normal(0, 1)\n{rule}").verify()
    assert verification.ok and verification["flows = generated E-step"].status == "passed"
