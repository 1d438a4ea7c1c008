"""Every fast path against the plain one: one subject at a time, uncut, in log space, with every variable an axis."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import trspn_dsl as trspn
from tests.strategies import random_spec
from trspn_dsl.codegen.assemble import execute
from trspn_dsl.codegen.rspn import linked_source
from trspn_dsl.inference.ancestral import draw_records
from trspn_dsl.rspn.schedule import lower
from trspn_dsl.runtime import factors, jobs, lanes, machine, semirings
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
    lowering = lower(network, () if plain else records.complete, ())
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
        patch.setattr(machine, "LINEAR", semirings.LOG)
        patch.setattr(machine, "CAREFUL", semirings.LOG)
        patch.setattr(lanes, "SHORTEST_PIECE", 10**9)
        patch.setattr(factors, "TILE_CELLS", 10**7)
        patch.setattr(semirings, "_TERMS", 10**9)
        expected = answers(model, columns, lengths, plain=True)
    with pytest.MonkeyPatch.context() as patch:
        for module in (lanes, factors, jobs, semirings):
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
    hold_to_plain(model, columns, lengths, BLOCK_CELLS=64, TILE_CELLS=cells, _THREADED_CELLS=0, _TERMS=1)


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
