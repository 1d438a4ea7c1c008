"""Generated code, as the library runs it and as a standalone module, on random specs and awkward records."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import trspn_dsl as trspn
from tests.strategies import specs
from tests.verification.cases import (
    assert_agree,
    awkward_records,
    mean_and_sd,
    predict_joint,
    sharpened,
    tables_of,
    valued_model,
)
from trspn_dsl.codegen.assemble import execute
from trspn_dsl.codegen.rspn import rspn_source
from trspn_dsl.inference.engine import NeedsSampling, engine_of
from trspn_dsl.rspn.unrolling import unroll
from trspn_dsl.verification.comparisons import Standalone, answer_gaps, gap, statistic_gaps
from trspn_dsl.verification.enumeration import Joint, filter_joint, flow_weights
from trspn_dsl.verification.samples import dataset_of

seeds = st.integers(0, 2**32)
any_spec = st.one_of(specs(), specs(unknowns=True))


def prediction_gaps(code, params, tables, records):
    """One step ahead, for the finite variables that have an exact prediction."""
    network, data = tables.network, dataset_of(tables.network, records)
    for name in network.variables:
        if network.is_finite(name) and name not in network.given:
            try:
                found = code.predict(data, params, [name])[name]
            except NeedsSampling:
                continue
            rows = [(record, t) for record in records for t in range(record.length)]
            expected = [predict_joint(tables, record, t, name).marginal([(name, t)]) for record, t in rows]
            yield gap(found.T, expected, f"the prediction of {name}")


def real_gaps(code, params, joints):
    tables, network = joints[0].tables, joints[0].network
    data = dataset_of(network, [joint.record for joint in joints])
    rows = [(joint, t) for joint in joints for t in range(joint.record.length)]
    for name in (name for name in network.named("observed") if not network.is_finite(name)):
        references = {
            "smooth": lambda joint, t: joint,
            "filter": lambda joint, t: filter_joint(tables, joint.record, t),
            "predict": lambda joint, t, name=name: predict_joint(tables, joint.record, t, name),
        }
        for question, reference in references.items():
            try:
                found = getattr(code, question)(data, params, [name])[name]
            except NeedsSampling:
                continue
            expected = [mean_and_sd(reference(joint, t), name, t) for joint, t in rows]
            yield gap(found.T, expected, f"the {question} of {name}")


def check_all_questions(code, model, records):
    tables = tables_of(model)
    joints = [Joint(tables, record) for record in records]
    scores = [joint.log_likelihood for joint in joints]
    assert_agree(answer_gaps(code, model.params, joints), scores)
    if possible := [joint for joint in joints if joint.log_likelihood > -math.inf]:
        assert_agree(
            prediction_gaps(code, model.params, tables, [joint.record for joint in possible]), scores
        )
        assert_agree(real_gaps(code, model.params, possible), scores)


@given(any_spec, seeds)
def test_the_library_answers_as_enumeration_does(text, seed):
    rng = np.random.default_rng(seed)
    model = valued_model(text, rng)
    for _ in range(2):
        check_all_questions(engine_of(model.network), model, awkward_records(model, rng))


@given(specs(unknowns=True), seeds)
def test_extreme_parameters_lose_nothing(text, seed):
    rng = np.random.default_rng(seed)
    model = valued_model(text, rng)
    check_all_questions(engine_of(model.network), sharpened(model, rng), awkward_records(model, rng))


def check_long_records(text, seed, lengths):
    """Too long to enumerate, so the unrolled graph is the reference."""
    rng = np.random.default_rng(seed)
    model = valued_model(text, rng)
    records = awkward_records(model, rng, lengths=lengths, most=math.inf)[:3]
    model = sharpened(model, rng) if rng.random() < 0.5 else model
    network, engine, tables, rspn = model.network, engine_of(model.network), tables_of(model), model.rspn()
    graphs = [unroll(rspn, record.length) for record in records]
    scores = [graph.log_likelihood(record) for graph, record in zip(graphs, records)]
    weighted = [
        (record, flow_weights(tables, graph.flows(record).slices))
        for graph, record, score in zip(graphs, records, scores)
        if score > -math.inf
    ]
    data = dataset_of(network, records)
    gaps = [gap(engine.log_likelihood(data, model.params), scores, "the log-likelihood")]
    gaps += statistic_gaps(tables, weighted, engine.expect(data, model.params)[1])
    for name in network.named("hidden") if weighted else ():
        found = engine.smooth(dataset_of(network, [record for record, _ in weighted]), model.params, [name])
        families = [
            w["initial " * ((f"initial {name}", t) in w) + name, t]
            for r, w in weighted
            for t in range(r.length)
        ]
        gaps.append(
            gap(found[name].T, [f.reshape(-1, f.shape[-1]).sum(axis=0) for f in families], f"smooth {name}")
        )
    assert_agree(gaps, [score * record.length for score, record in zip(scores, records)])


@given(specs(unknowns=True, states=6), seeds)
def test_records_of_many_slices_answer_as_the_graph_does(text, seed):
    check_long_records(text, seed, (1, 17, 18, 35))


@settings(max_examples=settings().max_examples // 6)
@given(specs(unknowns=True, states=4, actions=False), seeds)
def test_records_that_are_cut_into_pieces_answer_as_the_graph_does(text, seed):
    check_long_records(text, seed, (2, 530, 650))


@given(any_spec, seeds)
def test_the_standalone_module_answers_as_enumeration_does(text, seed):
    rng = np.random.default_rng(seed)
    model = valued_model(text, rng)
    code = Standalone(execute(rspn_source(model)))
    check_all_questions(code, model, awkward_records(model, rng, label_sets=False))


@given(any_spec, seeds)
def test_the_unrolled_graph_answers_as_enumeration_does(text, seed):
    rng = np.random.default_rng(seed)
    model = valued_model(text, rng)
    rspn, tables = model.rspn(), tables_of(model)
    for record in awkward_records(model, rng, lengths=(1, 2, 3))[:2]:
        graph, joint = unroll(rspn, record.length), Joint(tables, record)
        assert_agree([gap(graph.log_likelihood(record), joint.log_likelihood, "the log-likelihood")])
        if joint.log_likelihood > -math.inf:
            flows = flow_weights(tables, graph.flows(record).slices)
            gaps = [gap(flows[key], weights, str(key)) for key, weights in joint.weights().items()]
            assert_agree(gaps, [joint.log_likelihood])


@given(specs(reals=False, states=12), seeds)
def test_an_impossible_record_is_refused_at_its_first_impossible_slice(text, seed):
    rng = np.random.default_rng(seed)
    model = valued_model(text, rng)
    network, tables = model.network, tables_of(model)
    for record in awkward_records(model, rng, label_sets=False):
        for name in (*network.named("observed"), *network.named("hidden")[:1]):
            record.labels[name][:] = [
                (i,) for i in rng.integers(len(network.domain(name)), size=record.length).tolist()
            ]
        scores = [filter_joint(tables, record, t).log_likelihood for t in range(record.length)]
        if -math.inf in scores:
            data = dataset_of(network, [record])
            assert model.log_likelihood(data).tolist() == [-math.inf]
            for ask in (model.filter, model.smooth):
                with pytest.raises(trspn.DataError, match=f"slice {scores.index(-math.inf)}: .*impossible"):
                    ask(data, list(record.labels)[:1])
            with pytest.raises(trspn.DataError, match=f"slice {scores.index(-math.inf)}: .*impossible"):
                model.decode(data)
