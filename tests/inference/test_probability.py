import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import trspn_dsl as trspn
from tests.inference.reference import AUTOREGRESSION, CLINIC, JointAfterDo, cells_of, record_with
from tests.strategies import specs as random_specs
from trspn_dsl.network.interventions import intervene
from trspn_dsl.verification.samples import whole_records

GAUGE = """
hidden z : bool
observed x : real
observed n : count
observed alarm, echo : bool
initial z ~ bernoulli(0.3)
z | prev(z) ~ bernoulli(0.9 if prev(z) else 0.2)
x | z ~ normal(2 * z, 1)
n | z ~ poisson(1 + 3 * z)
alarm | x ~ bernoulli(sigmoid(x - 1))
echo | n ~ bernoulli(n / (n + 1))
"""


def within_error(estimate, truth):
    return 0 < estimate.standard_error < 0.01 and abs(estimate - truth) < 4 * estimate.standard_error


@given(random_specs(real_parents=False, states=8), st.integers(0, 10**6))
def test_any_event_condition_and_do_match_enumeration(text, seed):
    model, rng = trspn.loads(text), np.random.default_rng(seed)
    network, length = model.network, int(rng.integers(1, 4))
    drawn = cells_of(whole_records(network, model.params, [length], rng)[0])
    finite = [cell for cell in drawn if network.is_finite(cell[0]) and cell[0] not in network.given]

    def with_another(cell):
        return tuple(sorted({*drawn[cell], int(rng.integers(len(network.domain(cell[0]))))}))

    def spelled(cells):
        return {
            (name, t): [network.domain(name).values[i] for i in v] if network.is_finite(name) else v
            for (name, t), v in cells.items()
        }

    done = {c: v for c, v in drawn.items() if c[0] in network.given or (c in finite and rng.random() < 0.25)}
    seen = {c: with_another(c) if c in finite else v for c, v in drawn.items() if rng.random() < 0.3}
    event = {finite[i]: with_another(finite[i]) for i in rng.integers(len(finite), size=2)}
    condition = seen | done
    joint = condition | {c: tuple(sorted(set(v) & set(condition.get(c, v)))) for c, v in event.items()}
    above, below = (JointAfterDo(model, record_with(network, length, c), done) for c in (joint, condition))
    do = {cell: values[0] for cell, values in spelled(done).items()}
    answer = model.probability(spelled(event), spelled(seen), do)
    assert answer.exact
    assert answer == pytest.approx(math.exp(above.log_likelihood - below.log_likelihood), abs=1e-10)


def test_seeing_a_treatment_is_evidence_and_giving_it_is_not():
    model = trspn.loads(CLINIC)
    assert model.probability({("sick", 0): True}, given={("drug", 0): True}) == pytest.approx(0.21 / 0.35)
    assert model.probability({("sick", 0): True}, do={("drug", 0): True}) == pytest.approx(0.3)
    assert model.probability({("sick", 1): True}, do={"drug": True}) == pytest.approx(0.19)
    assert model.probability({("drug", 1): True}, do={("drug", 0): True}) == pytest.approx(
        0.19 * 0.7 + 0.81 * 0.2
    )
    assert model.probability({("drug", 1): False}, do={"drug": True}) == 0
    assert model.probability({("sick", 2): True}, do={"drug": False, ("drug", 1): True}) == pytest.approx(
        0.202
    )
    assert model.probability({("sick", 2): True}, do={"drug": [False, True]}) == pytest.approx(0.202)


def test_the_smoothed_states_that_other_libraries_get_wrong():
    model = trspn.loads("""
        hidden z : 0..1
        observed y : 0..1
        initial z ~ uniform
        z | prev(z) ~ bernoulli(0.8 if prev(z) == 1 else 0.1)
        y | z ~ bernoulli(0.7 if z == 1 else 0.2)
    """)
    seen = {("y", t): y for t, y in enumerate([0, 1, 1, 0])}
    smoothed = [model.probability({("z", t): 0}, seen) for t in range(4)]
    assert smoothed == pytest.approx([0.4579, 0.3089, 0.3374, 0.5890], abs=5e-5)


def test_evidence_whose_probability_underflows_is_still_conditioned_on():
    model = trspn.loads("observed coin : bool\ncoin ~ uniform")
    tosses = {("coin", t): t % 3 == 0 for t in range(1200)}
    assert model.probability({("coin", 1200): True}, tosses) == pytest.approx(0.5)


def test_a_state_that_underflows_and_returns():
    model = trspn.loads("""
        hidden z : 0..1
        observed x : real
        initial z ~ uniform
        z | prev(z) = prev(z)
        x | z ~ normal(10 * z, 1)
    """)
    assert model.probability(
        {("z", 0): 1}, {("x", t): 0 if t < 20 else 10 for t in range(60)}
    ) == pytest.approx(1)


def test_only_the_actions_that_matter_must_be_set(specs):
    model = trspn.load(specs / "vsd.dbn")
    stays = [math.prod(1 - rate * math.exp(-t / 36) for t in range(1, 7)) for rate in (0.05, 0.025, 0.005)]
    closed = 1 - np.dot([0.5, 0.3, 0.2], stays)
    assert model.probability({("size", 6): "null"}, do={"surg": False}) == pytest.approx(closed)
    with pytest.raises(trspn.Error, match="action med has no rule.*slice 0"):
        model.probability({("symp", 6): "mild"}, do={"surg": False})


def test_counts_and_intervals_are_exact_where_nothing_reads_them():
    model = trspn.loads(GAUGE)
    high = [stats.norm(mean).sf(1.5) for mean in (0, 2)]
    few = [stats.poisson(rate).cdf(2) for rate in (1, 4)]
    echoed = [sum(stats.poisson(rate).pmf(n) * n / (n + 1) for n in (1, 2)) for rate in (1, 4)]
    answers = {
        np.dot([0.7, 0.3], high): model.probability({("x", 0): pd.Interval(1.5, math.inf)}),
        np.dot([0.7, 0.3], few): model.probability({("n", 0): [0, 1, 2]}),
        np.dot([0.59, 0.41], few): model.probability({("n", 1): pd.Interval(0, 3, "left")}),
        np.dot([0.7, 0.3], echoed): model.probability({("n", 0): range(3), ("echo", 0): True}),
        np.dot([0.14, 0.27], high) / np.dot([0.7, 0.3], high): model.probability(
            {("z", 1): True}, {("x", 0): pd.Interval(1.5, math.inf)}
        ),
        special.expit(2): model.probability({("alarm", 3): True}, {("x", 3): 3}),
        special.expit(-4): model.probability({("alarm", 3): True}, do={("x", 3): -3}),
        0.41: model.probability({("z", 1): True}, {("alarm", 1): True}, do={("x", 1): 1e9}),
    }
    assert all(answer.exact for answer in answers.values())
    assert list(answers.values()) == pytest.approx(list(answers))


def test_an_unseen_real_parent_is_integrated_by_monte_carlo():
    model = trspn.loads(GAUGE)
    rings = [
        integrate.quad(lambda x, m=m: stats.norm.pdf(x, m) * special.expit(x - 1), -9, 11)[0] for m in (0, 2)
    ]
    assert within_error(model.probability({("alarm", 0): True}), np.dot([0.7, 0.3], rings))
    weights = np.multiply([0.7, 0.3], rings) * stats.poisson.pmf(2, [1, 4])
    question = {("z", 1): True}, {("alarm", 0): True, ("n", 0): 2}
    answer = model.probability(*question)
    assert within_error(answer, weights @ [0.2, 0.9] / weights.sum())
    assert answer == model.probability(*question) != model.probability(*question, seed=1)
    assert pickle.loads(pickle.dumps(answer)).standard_error == answer.standard_error


def test_reported_errors_match_the_spread_over_seeds():
    model = trspn.loads(AUTOREGRESSION)
    question = {("x", 1): pd.Interval(-math.inf, 2)}, {("x", 2): 4}
    answers = [model.probability(*question, samples=4000, seed=seed) for seed in range(60)]
    variance = 1 / (1 / 4.25 + 0.25 / 4)
    truth = stats.norm.cdf(2, variance * (1 / 4.25 + 0.5 * 3 / 4), math.sqrt(variance))
    errors = [(answer - truth) / answer.standard_error for answer in answers]
    assert abs(np.mean(errors)) < 0.5 and 0.7 < np.std(errors) < 1.4


def test_members_of_a_joint_normal_inform_each_other_unless_set():
    model = trspn.loads("observed a, b : real\n(a, b) ~ mvnormal([0, 0], [[1, 0.6], [0.6, 1]])")
    positive = pd.Interval(0, math.inf)
    assert model.probability({("b", 0): positive}, {("a", 0): 1}) == pytest.approx(stats.norm.sf(0, 0.6, 0.8))
    assert model.probability({("b", 0): positive}, do={"a": 1}) == pytest.approx(0.5)
    both = model.probability({("a", 0): positive, ("b", 0): positive})
    assert within_error(both, 0.25 + math.asin(0.6) / math.tau)


def test_a_cut_rule_needs_no_values_and_is_compiled_once():
    model = trspn.loads(CLINIC.replace("bernoulli(0.7 if sick else 0.2)", "?"))
    assert model.probability({("sick", 1): True}, do={"drug": True}) == pytest.approx(0.19)
    assert intervene(model.network, ["drug"]) is intervene(model.network, {"drug"})
    with pytest.raises(trspn.Error, match="unknowns without values: drug"):
        model.probability({("sick", 1): True})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (({},), "event is empty"),
        (({"z": True},), "must name a slice"),
        (({("z", -1): True},), "slice of z must be a whole number"),
        (({("z", 10**12): True},), "too long"),
        (({("z", 0): -1},), "z has no label -1"),
        (({("n", 0): 2.5},), "whole number"),
        (({("x", 0): 1.5},), "any one value has probability 0"),
        (({("z", 0): True}, {("z", 1): []}), "leaves z no value"),
        (({("z", 0): True}, {("z", 1): False}, {"z": True}), "do sets it to true"),
        (
            ({("z", 0): True}, {("z", 1): True, ("n", 2): 0, ("echo", 2): True}),
            "echo cannot be true in slice 2",
        ),
        (({("z", 0): True}, None, {"z": "uniform"}), "only sample can draw"),
        (("z",), "must be a dict"),
    ],
)
def test_bad_questions_are_named(arguments, message):
    with pytest.raises(trspn.Error, match=message):
        trspn.loads(GAUGE).probability(*arguments)
