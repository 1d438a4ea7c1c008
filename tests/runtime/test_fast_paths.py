"""Every fast path against the plain one: one subject at a time, uncut, in log space, with every variable an axis."""

import gc
import random
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import norm

import trspn_dsl as trspn
from tests.strategies import random_spec
from trspn_dsl.codegen.assemble import execute
from trspn_dsl.codegen.rspn import linked_source
from trspn_dsl.inference.ancestral import draw_records
from trspn_dsl.rspn import schedule
from trspn_dsl.runtime import jobs, lanes, leaves, machine, semirings, stages
from trspn_dsl.runtime.records import Records
from trspn_dsl.runtime.routines import Routines
from trspn_dsl.runtime.statistics import Rows


def sampled(model, lengths, rng, blank):
    network, shape = model.network, (len(lengths), max(lengths))
    fixed = {}
    for name in network.given:
        domain = network.variables[name].domain
        fixed[name] = rng.integers(len(domain), size=shape) if domain else rng.uniform(0.1, 0.9, shape)
    drawn = draw_records(network, model.params, *shape, rng, fixed)
    live, columns = np.arange(shape[1]) < np.array(lengths)[:, None], {}
    parents = {parent.variable for rule in network.rules.values() for parent in rule.parents}
    for name, variable in network.variables.items():
        column = drawn[name][live]
        chance = 0.97 if variable.role == "hidden" else blank
        if name not in network.given and (variable.domain or name not in parents):
            column[rng.random(len(column)) < chance] = -1 if variable.domain else np.nan
        if variable.role != "hidden" or blank:
            columns[name] = column
    return columns, np.array(lengths)


def answers(model, columns, lengths, plain):
    records, network = Records(columns, lengths), model.network
    lowering = schedule.lower(network, () if plain else records.complete, ())
    compiled = execute(linked_source(network, [lowering], {})).MACHINE
    names = [name for name in network.variables if name not in network.given]
    log_likelihood, statistics = compiled.expect(records, model.params)
    results = {"expect": log_likelihood, "score": compiled.log_likelihood(records, model.params)}
    for key, statistic in statistics.items():
        if isinstance(statistic, Rows):
            results[key] = statistic.weights @ np.cos(statistic.t)
        else:
            results[key] = statistic.counts if hasattr(statistic, "counts") else statistic.sums
    for question in ("filter", "smooth"):
        for name, values in getattr(compiled, question)(records, model.params, names).items():
            results[question, name] = values
    # Ties may be broken either way, so paths are compared by their probability.
    decoded = Records(columns | compiled.decode(records, model.params), lengths)
    return results | {"best path": compiled.log_likelihood(decoded, model.params)}


def hold_to_plain(model, columns, lengths, **settings):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(machine, "_RINGS", (semirings.LOG,))
        patch.setattr(machine, "CAREFUL", semirings.LOG)
        patch.setattr(lanes, "SHORTEST_PIECE", 10**9)
        patch.setattr(stages, "TILE_CELLS", 10**7)
        patch.setattr(leaves, "_KEPT_FEATURES", 0)
        patch.setattr(schedule, "strands", lambda network, *_: [frozenset(network.variables)])
        patch.setattr(semirings, "_FEW_TERMS", 10**9)
        expected = answers(model, columns, lengths, plain=True)
    with pytest.MonkeyPatch.context() as patch:
        for module in (lanes, stages, jobs, semirings):
            for name in settings.keys() & vars(module).keys():
                patch.setattr(module, name, settings[name])
        found = answers(model, columns, lengths, plain=False)
    assert found.keys() == expected.keys()
    for key in expected:
        np.testing.assert_allclose(found[key], expected[key], rtol=1e-8, atol=1e-8, err_msg=str(key))


@given(st.integers(0, 10**6))
def test_blocks_tiles_threads_and_indices(seed):
    rng = np.random.default_rng(seed)
    model = trspn.loads(random_spec(random.Random(seed)))
    columns, lengths = sampled(model, rng.integers(1, 7, 40).tolist(), rng, blank=rng.choice([0, 0.3]))
    cells = int(rng.choice([1, 300]))
    sizes = {"BLOCK_CELLS": 64, "TILE_CELLS": cells, "BAND_CELLS": int(rng.choice([1, 500]))}
    hold_to_plain(model, columns, lengths, **sizes, _THREADED_CELLS=0, _FEW_TERMS=0, _TERMS=1)


STRANDS = """
hidden a, b, c : 0..2
observed x, y : 0..2
observed v : real
initial a, b, c ~ [.2, .3, .5]
a | prev(a) ~ {prev(a): .7, else: rest}
b | prev(b), prev(x) ~ {prev(b): .5, prev(x): .2, 0: rest}
c | prev(c) ~ {succ(prev(c)): .4, prev(c): rest}
x | a ~ {a: .8, else: rest}
y | c = c
v | b ~ normal(b, 1)
"""


@pytest.mark.parametrize(("blank", "count"), [(0, 3), (0.3, 2)])
def test_independent_strands_run_apart(blank, count):
    model = trspn.loads(STRANDS)
    columns, lengths = sampled(model, [9, 9, 4, 1], np.random.default_rng(0), blank)
    assert len(schedule.lower(model.network, Records(columns, lengths).complete, ()).strands) == count
    hold_to_plain(model, columns, lengths)


def test_a_subject_that_one_strand_rules_out_adds_to_no_other():
    model = trspn.loads(STRANDS)
    compiled = execute(linked_source(model.network, [schedule.lower(model.network, (), ())], model.params))
    data = {"x": [[0, 1], [2, 2]], "y": [[0, 1], [2, 0]], "v": [[0.5, 1.0], [2.0, 2.0]]}
    scores, statistics = compiled.e_step(data)
    assert scores[1] == -np.inf
    assert statistics["x"].counts.sum() == pytest.approx(2)
    with pytest.raises(trspn.Error, match="subject 1, slice 1: .* y = 0 has probability 0"):
        compiled.smooth(data, variables="a")


def test_kept_features_follow_the_parameters():
    text = "param m = 0\nhidden z : 0..1\nobserved x : real\nz ~ uniform\nx | z ~ normal(m + z, 1)"
    # Two subjects, since one short record is folded and keeps nothing.
    x = np.array([[0.5], [40.0], [3.0], [20.0]])
    data = trspn.loads(text).encode(pd.DataFrame({"id": [1, 1, 2, 2], "x": x[:, 0]}))
    for m in (0, 0, 0, 0.1, 37):
        expected = logsumexp(norm.logpdf(x, [m, m + 1]), axis=1, b=0.5).sum()
        assert trspn.loads(text, set={"m": m}).log_likelihood(data).sum() == pytest.approx(
            expected, rel=1e-12
        )


@pytest.mark.parametrize("seed", range(6))
def test_cut_records_of_random_specs(seed):
    rng = np.random.default_rng(seed)
    model = trspn.loads(random_spec(random.Random(seed), time=False, real_parents=False, states=12))
    hold_to_plain(model, *sampled(model, [400, 66, 65, 1, 2], rng, blank=0.3 * (seed % 2)))


CHAIN = """
hidden z : 1..3
observed x : real
initial z ~ {start}
z | prev(z) {{
    1 -> {rows[0]}
    2 -> {rows[1]}
    3 -> {rows[2]}
}}
x | z ~ normal({spacing} * z, 1)
"""
CHAINS = {
    "forgets at once": ("uniform", ["[.5, .3, .2]", "[.1, .6, .3]", "[.3, .3, .4]"]),
    "forgets slowly": ("uniform", ["[.998, .001, .001]", "[.001, .998, .001]", "[.001, .001, .998]"]),
    "never switches": ("uniform", ["[1, 0, 0]", "[0, 1, 0]", "[0, 0, 1]"]),
    "left to right": ("[1, 0, 0]", ["[.995, .005, 0]", "[0, .995, .005]", "[0, 0, 1]"]),
    "cycles": ("[.5, .5, 0]", ["[0, 1, 0]", "[0, 0, 1]", "[1, 0, 0]"]),
    "changes with t": (
        "uniform",
        ["{1: 1 / (t + 1), else: rest}", "[.1, .6, .3]", "{3: t % 2 / 2, 1: rest}"],
    ),
}


@pytest.mark.parametrize("spacing", [0.1, 6])
@pytest.mark.parametrize("kind", CHAINS)
def test_cut_records_whatever_the_chain_forgets(kind, spacing):
    start, rows = CHAINS[kind]
    model, rng = trspn.loads(CHAIN.format(start=start, rows=rows, spacing=spacing)), np.random.default_rng(0)
    columns, lengths = sampled(model, [900, 600, 40], rng, blank=0)
    # The second subject defies the model, so that states underflow and later return.
    columns["x"][900:1500] = spacing * np.repeat([3, 1, 2], [100, 300, 200]) + rng.normal(size=600)
    hold_to_plain(model, columns, lengths)


@given(st.integers(0, 10**6), st.sampled_from([1, 100, 10**6]))
def test_sparse_products_in_log_space(seed, terms):
    rng = np.random.default_rng(seed)
    left, right = rng.random((2, 7, 12)) * (rng.random((7, 12)) < 0.15), rng.random((3, 1, 12, 5))
    with pytest.MonkeyPatch.context() as patch, np.errstate(divide="ignore"):
        patch.setattr(semirings, "_FEW_TERMS", 0)
        patch.setattr(semirings, "_TERMS", terms)
        found = [np.exp(ring.matmul(np.log(left), np.log(right))) for ring in (semirings.LOG, semirings.MAX)]
    np.testing.assert_allclose(found, [left @ right, (left[..., None] * right[..., None, :, :]).max(axis=-2)])


@pytest.mark.parametrize("parents", ["u, prev(z)", "prev(z), u, w"])
def test_decoding_tries_only_the_recorded_case(parents):
    rng = np.random.default_rng(0)
    text = f"input u, w : 0..2\nhidden z : 1..9\nobserved x : real\ninitial z ~ uniform\nz | {parents} ~ ?\n"
    text += "x | z ~ normal(z / 3, 1)"
    shape = trspn.loads(text).params["z.table"].shape
    model = trspn.loads(text, params={"z.table": rng.dirichlet(np.ones(9), shape[:-1])})
    with pytest.MonkeyPatch.context() as patch:
        columns, lengths = sampled(model, [30, 12, 12, 2, 1], rng, blank=0)
        found = answers(model, columns, lengths, plain=False)["best path"]
        patch.setattr(Routines, "_switch", lambda *_: None)
        np.testing.assert_allclose(
            found, answers(model, columns, lengths, plain=True)["best path"], rtol=1e-12
        )


def test_a_large_model_that_never_forgets_is_run_unbroken():
    model = trspn.loads(
        "hidden z : 1..50\nobserved x : real\ninitial z ~ uniform\nz | prev(z) = prev(z)\nx | z ~ normal(z / 50, 1)"
    )
    hold_to_plain(model, *sampled(model, [600], np.random.default_rng(0), blank=0))


@pytest.mark.parametrize("kind", CHAINS)
@pytest.mark.parametrize("outlier", [0, 60])
def test_one_short_record_is_folded(kind, outlier):
    start, rows = CHAINS[kind]
    model = trspn.loads(CHAIN.format(start=start, rows=rows, spacing=2))
    columns, lengths = sampled(model, [50], np.random.default_rng(0), blank=0)
    columns["x"][20] += outlier
    hold_to_plain(model, columns, lengths)


@pytest.mark.parametrize("question", ["log_likelihood", "smooth", "decode", "e_step"])
def test_a_call_holds_no_memory_once_it_returns(question):
    model = trspn.loads(STRANDS)
    module = execute(linked_source(model.network, [schedule.lower(model.network, (), ())], model.params))
    data = {name: np.zeros((2, 20_000), int) for name in "xyv"}
    call = getattr(module, question)
    call(data)
    gc.disable()
    tracemalloc.start()
    call(data)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    gc.enable()
    assert held < data["v"].nbytes


def test_far_states_are_made_exactly_zero():
    start, rows = CHAINS["forgets at once"]
    model = trspn.loads(CHAIN.format(start=start, rows=rows, spacing=50))
    columns, lengths = sampled(model, [20] * 50, np.random.default_rng(0), blank=0)
    hold_to_plain(model, columns, lengths)
    assert np.count_nonzero(answers(model, columns, lengths, plain=False)["filter", "z"]) == lengths.sum()


def test_long_pieces_have_a_longer_warm_up():
    start, rows = CHAINS["forgets at once"]
    model = trspn.loads(CHAIN.format(start=start, rows=rows, spacing=0.5))
    hold_to_plain(model, *sampled(model, [1100], np.random.default_rng(0), blank=0), SHORTEST_PIECE=250)


@pytest.mark.parametrize(("states", "subjects"), [(5, 300), (8, 37), (16, 1000)])
def test_earlier_passes_change_no_bit_of_a_later_one(states, subjects):
    model = trspn.loads(
        f"hidden z : 1..{states}\nobserved x, y : real\ninitial z ~ uniform\n"
        "z | prev(z) ~ {prev(z): 0.5, else: rest}\nx, y | z ~ normal(z, 2)"
    )
    records = Records(*sampled(model, [40] * subjects, np.random.default_rng(0), blank=0))
    compiled = execute(linked_source(model.network, [schedule.lower(model.network, (), ())], {})).MACHINE
    first, *_, last = (compiled.expect(records, model.params) for _ in range(4))
    np.testing.assert_array_equal(first[0], last[0])
    np.testing.assert_array_equal(first[1]["x"].sums, last[1]["x"].sums)
