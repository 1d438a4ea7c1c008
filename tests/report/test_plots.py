"""What the pictures show, against numbers that are known by other means."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import trspn_dsl as trspn
from tests.report import clinic
from trspn_dsl import report
from trspn_dsl.planning.course import pathways
from trspn_dsl.report.tables import chance, percent, rule_table


@pytest.fixture(scope="module")
def tiger(specs):
    return trspn.load(specs / "tiger.dbn", {"horizon": 3, "discount": 1}).solve()


@pytest.mark.parametrize("name", [name for name in report.__all__ if name.startswith("plot_")])
def test_each_plot_is_a_figure(name, tiger):
    model, data = clinic.fit().model, clinic.records()
    arguments = {
        "plot_calibration": (model, data, "sign"),
        "plot_emissions": (model, data),
        "plot_estimates": (clinic.fit(),),
        "plot_learning_curve": (clinic.fit(),),
        "plot_network": (model,),
        "plot_rspn": (model, False),
        "plot_states_before": (model, data),
        "plot_table": (model, "sign"),
        "plot_tests": (tiger,),
        "plot_timeline": (model, data, data["id"].iloc[0]),
    }
    figure = getattr(report, name)(*arguments.get(name, (clinic.plan(),)))
    assert isinstance(figure, Figure) and any(axes.has_data() for axes in figure.axes)


def test_a_figure_shows_itself_without_pyplot_and_reads_no_label_as_mathematics():
    assert report.plot_table(clinic.fit().model, "sign")._repr_png_().startswith(b"\x89PNG")


def test_a_merged_table_gives_each_combination_its_own_number(specs):
    model = trspn.load(specs / "vsd.dbn")
    table = rule_table(model, "death", 4)
    assert len(table.rows) < 32
    for fail, risk in {"absent": 0, "mild": 0, "moderate": 0.001, "severe": 0.006}.items():
        for surg, cath in np.ndindex(2, 2):
            labels = ("false", fail, str(bool(surg)).lower(), str(bool(cath)).lower())
            matches = (
                all(p == "any" or x in p.split(" or ") for p, x in zip(row, labels)) for row in table.rows
            )
            expected = 1 - (1 - risk) * (1 - surg * (0.012 + 0.06 / np.e)) * (1 - cath * 0.002)
            assert table.values[list(matches).index(True), 1] == pytest.approx(expected)


def test_rounding_never_makes_a_risk_vanish():
    assert [chance(p) for p in (0, 1e-9, 0.002, 0.5, 0.99999, 1)] == [
        "0",
        "<.001",
        ".002",
        ".50",
        ">.999",
        "1",
    ]
    assert [percent(p) for p in (0, 1e-15, 0.996, 1)] == ["0%", "<0.1%", "99.6%", "100%"]


@pytest.mark.parametrize(("sd", "inside"), [(1, 0.8), (2, 0.478)])
def test_calibration_shows_intervals_that_are_too_narrow(sd, inside):
    # The 80% interval is ±1.2816, which holds 47.8% of a normal with sd 2.
    data = pd.DataFrame({"x": np.random.default_rng(0).normal(0, sd, 4000)})
    figure = report.plot_calibration(trspn.loads("observed x : real\nx ~ normal(0, 1)"), data, "x")
    assert dict(figure.axes[0].lines[1].get_xydata())[0.8] == pytest.approx(inside, abs=0.02)


def test_the_states_before_an_action_follow_bayes_rule():
    model = trspn.loads(
        "hidden ill : bool\naction drug : bool\nill ~ bernoulli(0.2)\ndrug | ill ~ bernoulli(0.8 if ill else 0.1)"
    )
    axes = report.plot_states_before(model, pd.DataFrame({"drug": [True, False] * 10})).axes[0]
    assert axes.get_yticklabels()[0].get_text() == "ill = true"
    assert [bars[0].get_width() for bars in axes.containers] == pytest.approx([0.04 / 0.76, 0.16 / 0.24])


def test_pathways_have_the_shares_of_what_is_heard(tiger):
    listening = ("act=listen",) * 2
    shares = {"act=open_left": 0.3725, "act=open_right": 0.3725, "act=listen": 0.255}
    assert pathways(tiger) == pytest.approx({(*listening, last): p for last, p in shares.items()}, abs=0.015)
