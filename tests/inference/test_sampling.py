import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy import stats

import trspn_dsl as trspn
from tests.inference.reference import AUTOREGRESSION, CLINIC, JointAfterDo, record_with
from tests.strategies import specs as random_specs
from trspn_dsl.inference.ancestral import draw_records
from trspn_dsl.inference.noise import Quantiles, pick, thresholds
from trspn_dsl.runtime import families
from trspn_dsl.runtime.composites import Density

STUDY = """
input arm : {placebo, "NA", active} from "Study arm" static
input dose : real default 2
observed score : 3..5
observed response : real from "Response (mm)"
score | arm ~ {3: 1}
response | dose, arm ~ normal(dose + (10 if arm == active else 0), 0.001)
"""


def close_to_share(hits, chance):
    return abs(np.mean(hits) - chance) <= 5 * np.sqrt(chance * (1 - chance) / np.size(hits)) + 1e-3


@given(random_specs(real_parents=False, states=12))
def test_draws_follow_the_enumerated_joint(text):
    model = trspn.loads(text)
    network, rng = model.network, np.random.default_rng(0)
    fixed = {name: rng.integers(len(network.domain(name)), size=(1, 2)) for name in network.given}
    drawn = draw_records(network, model.params, 10_000, 2, rng, fixed)
    cells = {(name, t): (int(values[0, t]),) for name, values in fixed.items() for t in range(2)}
    joint = JointAfterDo(model, record_with(network, 2, cells), ())
    for one, other in zip(joint.open, reversed(joint.open)):
        for (i, j), chance in np.ndenumerate(joint.marginal([one, other])) if one != other else ():
            hits = (drawn[one[0]][:, one[1]] == i) & (drawn[other[0]][:, other[1]] == j)
            assert close_to_share(hits, min(chance, 1)) and (chance > 0 or not hits.any())


@given(random_specs())
def test_encode_reads_a_sample_back_and_finds_it_possible(text):
    model = trspn.loads(text)
    do = {name: "uniform" if model.network.is_finite(name) else 0.5 for name in model.network.given}
    table = model.sample(5, 4, seed=1, do=do, hidden=True)
    assert list(table.columns) == ["id", "t", *model.network.variables]
    assert np.isfinite(model.log_likelihood(table)).all()


def test_a_seed_fixes_the_table():
    model = trspn.loads(CLINIC)
    assert model.sample(20, 5, seed=3).equals(model.sample(20, 5, seed=3))
    assert not model.sample(20, 5, seed=3).equals(model.sample(20, 5, seed=4))
    assert list(model.sample(2, 2).columns) == ["id", "t", "fever", "drug"]


def test_hidden_values_show_only_where_a_test_reveals_them(specs):
    model = trspn.load(specs / "vsd.dbn")
    do = dict.fromkeys(model.network.given, False) | {"echo": "uniform", ("biop", 2): True}
    study, truth = (model.sample(50, 5, seed=0, do=do, hidden=hidden) for hidden in (False, True))
    echoed = study.groupby("id")["echo"].shift(fill_value=False)
    assert study["size"].notna().equals(echoed)
    assert study["size"][echoed].equals(truth["size"][echoed])
    assert study["pmart"].notna().equals(study["t"] == 3)
    assert "res" not in study and truth["res"].notna().all()


def test_do_cuts_a_behaviour_rule_only_where_it_sets_a_value():
    table = trspn.loads(CLINIC).sample(20_000, 2, seed=0, do={"drug": [True, None]}, hidden=True)
    first, second = table[table.t == 0], table[table.t == 1]
    assert first.drug.all() and close_to_share(first.sick, 0.3)
    assert close_to_share(second.sick, 0.3 * 0.4 + 0.7 * 0.1)
    assert close_to_share(second.drug[second.sick], 0.7)


@pytest.mark.parametrize(
    "arms",
    [["active", "NA", "placebo"], pd.Series(["active", "NA", "placebo"]), [["active"], ["NA"], ["placebo"]]],
)
def test_each_subject_can_have_its_own_input(arms):
    table = trspn.loads(STUDY).sample(3, 2, seed=0, do={"arm": arms})
    assert list(table.columns) == ["id", "t", "Study arm", "dose", "score", "Response (mm)"]
    assert table["Study arm"].tolist() == ["active", "active", "NA", "NA", "placebo", "placebo"]
    assert table["Response (mm)"].round().tolist() == [12, 12, 2, 2, 2, 2]
    assert table["score"].tolist() == [3] * 6


def test_inputs_can_be_drawn_and_a_static_one_is_drawn_once():
    do = {"arm": {"placebo": 0.25, "active": 0.75}, "dose": stats.uniform(5, 1)}
    table = trspn.loads(STUDY).sample(4000, 3, seed=0, do=do)
    assert (table.groupby("id")["Study arm"].nunique() == 1).all()
    assert close_to_share(table["Study arm"][::3] == "active", 0.75)
    assert table.dose.between(5, 6).all() and table.dose.nunique() == len(table)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "input arm has no rule.*slice 0.*--do arm=placebo"),
        ({"do": {"arms": "active"}}, "did you mean `arm`"),
        ({"do": {"arm": "activ"}}, "no label 'activ'"),
        ({"do": {"arm": {"active": 0.5}}}, "sum to 1"),
        ({"do": {"arm": [["active", "NA"]] * 3}}, "static"),
        ({"do": {"arm": "active", "dose": [1, 2, 3]}}, "list of 3"),
        ({"do": {"arm": "active", "dose": [[1, 2], [3]]}}, "even rows"),
        ({"do": {"arm": "active", "dose": float("inf")}}, "finite number"),
        ({"do": {"arm": "active", ("dose", 2): 1}}, "last slice is 1"),
        ({"do": ["arm"]}, "must be a dict"),
        ({"subjects": 0}, "subjects must be a whole number"),
        ({"length": 2.5}, "length must be a whole number"),
        ({"seed": -1}, "seed must be"),
        ({"subjects": 10**12}, "too many"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(trspn.Error, match=message):
        trspn.loads(STUDY).sample(**{"subjects": 3, "length": 2, **arguments})


def test_an_unfitted_model_is_refused(specs):
    with pytest.raises(trspn.Error, match="unknowns without values"):
        trspn.load(specs / "iohmm.dbn").sample(1, 1, do={"u": 0})


@pytest.mark.parametrize("subjects", [1, 3])
def test_a_long_record_has_no_seams(subjects):
    """These processes never forget their start, so one wrong guess at a chunk's first state would show."""
    model = trspn.loads("""
        input push : bool
        observed phase : 0..6
        observed fate : {open, won, lost}
        observed odd : bool
        initial phase = 3
        phase | prev(phase), push = (prev(phase) + push) % 7
        initial fate = open
        fate | prev(fate) {
            open -> [0.998, 0.001, 0.001]
            else -> prev(fate)
        }
        odd = t % 2 == 1
    """)
    for _, record in model.sample(subjects, 5003, seed=0, do={"push": "uniform"}).groupby("id"):
        assert record.phase.tolist() == ((3 + record.push.cumsum() - record.push.iloc[0]) % 7).tolist()
        assert (record.fate != record.fate.shift()).sum() == 2
        assert record.odd.equals(record.t % 2 == 1)


def test_a_long_record_never_goes_back_to_a_stage_that_it_has_left():
    text = "observed z : 0..9\ninitial z = 0\nz | prev(z) ~ {succ(prev(z)): 0.0005, prev(z): rest}"
    steps = trspn.loads(text).sample(40, 8000, seed=0)["z"].to_numpy().reshape(40, -1)
    assert set(np.diff(steps).ravel()) == {0, 1}
    # The last stage is a binomial with mean 4 and sd 2, which the cap at 9 hardly touches.
    assert steps[:, -1].mean() == pytest.approx(4, abs=1)


def test_a_long_autoregression_has_independent_normal_innovations():
    x = trspn.loads(AUTOREGRESSION).sample(1, 40_000, seed=0).x.to_numpy()
    innovations = (x[1:] - 1 - 0.5 * x[:-1]) / 2
    assert stats.kstest(innovations, "norm").pvalue > 1e-3
    assert abs(np.corrcoef(innovations[1:], innovations[:-1])[0, 1]) < 0.02


@pytest.mark.parametrize("length", [30, 1500])
def test_generated_values_feed_last_and_recent(length):
    table = trspn.loads("""
        observed x, latest, mean : real
        x ~ normal(0, 1)
        latest | last(x) ~ normal(7 if missing(last(x)) else last(x), 1e-9)
        mean | recent(x, 3) ~ normal(7 if missing(recent(x, 3)) else recent(x, 3), 1e-9)
    """).sample(1, length, seed=0)
    np.testing.assert_allclose(table.latest, table.x.shift(fill_value=7), atol=1e-7)
    np.testing.assert_allclose(table["mean"], table.x.ewm(halflife=3).mean().shift(fill_value=7), atol=1e-7)


@pytest.mark.parametrize(
    ("family", "peer"),
    [
        (families.Normal(3, 2), stats.norm(3, 2)),
        (families.Gamma(0.7, 2), stats.gamma(0.7, scale=0.5)),
        *((families.Poisson(rate), stats.poisson(rate)) for rate in (0, 0.01, 3.5, 4000)),
        *((families.Binomial(n, p), stats.binom(n, p)) for n, p in ((0, 0.5), (7, 1), (7, 0.02), (900, 0.6))),
    ],
)
def test_quantile_draws_match_scipy(family, peer):
    u = np.concatenate([[1e-9, 1 - 1e-9], np.random.default_rng(0).random(500)])
    drawn = Quantiles(lambda key, i: u).draw("x", Density((), [(True, family)]))
    np.testing.assert_allclose(drawn, peer.ppf(u))


@pytest.mark.parametrize("size", [1, 2, 3, 5, 8, 13])
def test_a_label_of_probability_zero_is_never_picked(size):
    rows = np.eye(size)
    for u in (0.0, 0.5, 1 - 2.0**-53):
        assert pick(thresholds(rows), np.arange(size), np.full(size, u)).tolist() == list(range(size))
