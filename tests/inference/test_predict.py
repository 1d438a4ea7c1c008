import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import trspn_dsl as trspn
from tests.inference.reference import CLINIC, cells_of, label_columns, record_with, some_records
from tests.strategies import specs as random_specs
from tests.verification.cases import predict_joint
from trspn_dsl.inference.ancestral import draw_records
from trspn_dsl.inference.particles import Sampling
from trspn_dsl.inference.prediction import predictions
from trspn_dsl.rspn.evidence import Tables
from trspn_dsl.verification.samples import dataset_of, whole_records

CHAIN = """
input u : real
hidden z : bool
observed x, y : real
observed n, m : count
initial z ~ bernoulli(0.5)
z | prev(z) = prev(z)
x | z, u ~ normal(u + 4 * z, 1)
y | x ~ normal(1 + 2 * x, 3)
n | z ~ poisson(2 + 3 * z)
m | n ~ poisson(1 + n)
"""


@given(random_specs(real_parents=False, states=12), st.integers(0, 10**6))
def test_predictions_match_enumeration(text, seed):
    model = trspn.loads(text)
    network = model.network
    (record,) = some_records(model, [3], np.random.default_rng(seed), most=50)
    names = [name for name in record.labels if name not in network.given]
    table, tables = model.predict(dataset_of(network, [record]), names), Tables(network, model.params)
    for name in names:
        expected = [predict_joint(tables, record, t, name).marginal([(name, t)]) for t in range(3)]
        np.testing.assert_allclose(table[label_columns(network, name)], expected, atol=1e-10)


def assert_blind_to_the_future(text, seed):
    """Change or drop the later rows and the cells of this row that are not given, and change the neighbours."""
    model, rng = trspn.loads(text), np.random.default_rng(seed)
    network, t = model.network, int(rng.integers(3))
    record, *others = whole_records(network, model.params, [4, 3, 2], rng)
    for roles in (("hidden", "observed", "action"), ("action",)):
        unseen = [name for role in roles for name in network.named(role) if name not in network.given]
        names = [name for name in unseen if (network.variables[name].role == "action") == (len(roles) == 1)]
        if not names:
            continue
        kept = {c: v for c, v in cells_of(record).items() if c[1] < t or (c[1] == t and c[0] not in unseen)}
        kept |= {c: v for c, v in cells_of(record).items() if c[0] in network.given and c[1] > t}
        fixed = {name: np.full((1, 4), np.nan) for name in network.variables}
        for (name, s), value in kept.items():
            fixed[name][0, s] = np.ravel(value)[0]
        drawn = draw_records(network, model.params, 1, 4, rng, fixed)
        cells = {
            (n, s): (x,) if network.is_finite(n) else x
            for n, v in drawn.items()
            for s, x in enumerate(v[0].tolist())
        }
        changed = record_with(network, 4, cells)
        before = model.predict(dataset_of(network, [others[0], record]), names, samples=64).loc[1, t]
        for variant in (changed, changed.head(t + 1)):
            after = model.predict(dataset_of(network, [variant, others[1]]), names, samples=64).loc[0, t]
            np.testing.assert_allclose(after, before, rtol=1e-9, atol=1e-12)


@given(random_specs(zeros=False), st.integers(0, 10**6))
def test_predict_reads_no_later_row_and_not_the_cell_it_predicts(text, seed):
    assert_blind_to_the_future(text, seed)


@pytest.mark.parametrize("seed", range(4))
def test_nor_does_its_monte_carlo(seed):
    assert_blind_to_the_future(CHAIN.replace("= prev(z)", "~ bernoulli(0.2 + 0.6 * prev(z))"), seed)


def test_an_action_is_given_what_its_chooser_saw():
    table = trspn.loads(CLINIC).predict(pd.DataFrame({"fever": [True], "drug": [False]}))
    sick = 0.24 / (0.24 + 0.07)
    assert table.iloc[0].to_dict() == pytest.approx(
        {
            "fever=false": 0.69,
            "fever=true": 0.31,
            "drug=false": 0.8 - 0.5 * sick,
            "drug=true": 0.2 + 0.5 * sick,
        }
    )


def test_a_same_slice_real_parent_is_integrated_over():
    model = trspn.loads(CHAIN)
    record = pd.DataFrame({"u": [1, -2], "x": [3.2, 50], "y": [7, 0], "n": [3, 90], "m": [2, 4]})
    table = model.predict(record, errors=True)
    odds = stats.norm.pdf(3.2, [1, 5]) * stats.poisson.pmf(3, [2, 5])
    p = np.array([0.5, odds[1] / odds.sum()])
    truth = {
        "y.mean": 1 + 2 * (record.u.to_numpy() + 4 * p),
        "y.sd": np.sqrt(9 + 4 * (1 + 16 * p * (1 - p))),
        "m.mean": 3 + 3 * p,
        "m.sd": np.sqrt(5 + 6 * p + 9 * p * (1 - p)),
    }
    assert list(table.attrs["standard_error"]) == list(truth)
    for column, expected in truth.items():
        assert (np.abs(table[column] - expected) < 4 * table[f"{column}.se"]).all()
        assert table[f"{column}.se"].max() < 0.06
    assert (table["x.mean.se"] == 0).all()
    cdf = predictions(model.network, model.params, model.encode(record), ["y"], Sampling(8192, 0), cdf=True)
    assert cdf.values["y"][3, 0] == pytest.approx(stats.norm.cdf(7, [3, 11], np.sqrt(13)).mean(), abs=0.005)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"variables": "u"}, "input u has no rule"),
        ({"variables": ["yy"]}, "did you mean `y`"),
        ({"samples": 0}, "samples"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(trspn.Error, match=message):
        trspn.loads(CHAIN).predict(pd.DataFrame(dict.fromkeys("uxynm", [1])), **arguments)
