"""Plots of a fit. Wherever `data` is taken, it is as for `Model.fit`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import Error
from ..network.bound import Bound
from . import palette as colour
from .canvas import as_percent, legend, listing, panel, plain, series_colours
from .interpretation import Calibration, Reading
from .model_plots import heat_map
from .tables import MOST_ROWS, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..learning.result import Fit


def plot_learning_curve(fit: Fit | Bound) -> Figure:
    """The objective after each iteration. A model with a parameter file from `fit` will do."""
    history = np.array(fit.estimates.history if isinstance(fit, Bound) else fit.history)
    if not len(history):
        raise Error("these values were not fitted here, so they have no learning curve")
    figure, axes = panel()
    axes.plot(
        history, color=colour.BLUE, marker="o", markersize=3, markevery=1 if len(history) < 40 else [-1]
    )
    # The start is often so far down that it would flatten the rest.
    if len(history) > 5 and history[1] - history[0] > 5 * (history[-1] - history[1]) > 0:
        rise = history[-1] - history[1]
        axes.set_ylim(history[1] - 0.3 * rise, history[-1] + 0.08 * rise)
    axes.set(xlabel="iteration", ylabel="log-likelihood, with the prior")
    axes.locator_params(axis="x", integer=True)
    axes.ticklabel_format(axis="y", useOffset=False, style="plain")
    axes.grid(axis="y", color=colour.WASH)
    return figure


def plot_estimates(fit: Fit, parameter: str | None = None) -> Figure:
    """Estimates with their 95% intervals: those of one parameter, or all if they are few."""
    table = fit.summary().table
    rows = table if parameter is None else table[table["parameter"] == parameter]
    if rows.empty or (parameter is None and len(rows) > MOST_ROWS):
        raise Error(
            f"name one of the fitted parameters: {'; '.join(table['parameter'].unique()) or 'there are none'}"
        )
    figure, axes = listing(
        [name.removeprefix(parameter or "").strip("[]") or name for name in rows.index], 0.22, 90
    )
    axes.hlines(range(len(rows)), rows["low"], rows["high"], color=colour.BLUE)
    axes.plot(rows["estimate"], range(len(rows)), "o", color=colour.BLUE, markersize=4)
    axes.set_xlabel(plain(parameter or "estimate"))
    return figure


def plot_calibration(model: Bound, data: Any, variable: str) -> Figure:
    """How often one-step predictions of a variable come true, against how often they say they will."""
    return calibration_figure(Reading(model, data).calibration(variable))


def plot_states_before(
    model: Bound, data: Any, action: str | None = None, hidden: str | None = None
) -> Figure:
    """The hidden states that are most likely just before each value of an action is chosen."""
    reading = Reading(model, data)
    return states_figure(
        reading.states_before(reading.named(action, "action"), reading.named(hidden, "hidden"))
    )


def plot_emissions(model: Bound, data: Any, hidden: str | None = None) -> Figure:
    """What is recorded in each hidden state, as a heat map."""
    reading = Reading(model, data)
    return heat_map(reading.emissions(reading.named(hidden, "hidden")))


def calibration_figure(calibration: Calibration) -> Figure:
    figure, axes = panel()
    axes.plot([0, 1], [0, 1], color=colour.MUTED, linestyle=":", linewidth=1)
    axes.plot(calibration.stated, calibration.happened, "o-", color=colour.BLUE, markersize=4, clip_on=False)
    stated, happened = (
        ("predicted chance", "how often it happened")
        if calibration.finite
        else ("level of the predicted interval", "readings inside it")
    )
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel=stated, ylabel=happened)
    axes.grid(color=colour.WASH)
    as_percent(axes.xaxis)
    as_percent(axes.yaxis)
    return figure


def states_figure(table: Table) -> Figure:
    """Bars for each state, with those that the last value of the action favours most at the top."""
    shown = np.flatnonzero(~np.isnan(table.values).all(axis=0))[:8]
    if not len(shown):
        raise Error(f"too few rows record {table.groups[0]}")
    order = np.argsort(-table.values[:, shown[-1]], kind="stable")[:16]
    figure, axes = listing([f"{table.title} = {table.rows[at][0]}" for at in order], 0.1 + 0.06 * len(shown))
    height = 0.8 / len(shown)
    bars = [
        axes.barh(
            np.arange(len(order)) - 0.4 + (i + 0.5) * height, table.values[order, at], height, color=hue
        )
        for i, (at, hue) in enumerate(zip(shown, series_colours(len(shown))))
    ]
    as_percent(axes.xaxis)
    axes.set_xlabel("chance of the state, just before that choice")
    legend(figure, bars, [f"{table.groups[at]} = {table.columns[at]}" for at in shown])
    return figure
