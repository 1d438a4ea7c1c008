"""Plots of a plan. Each `plot_*` computes what it shows; the `*_figure` beside it draws a table already made."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import Error
from ..planning.course import course
from ..planning.tornado import tornado
from ..planning.valuation import value
from ..planning.worth import worth_of_tests
from . import palette as colour
from .canvas import TEXT, as_percent, legend, listing, ordered_colours, panel, plain
from .model_plots import drawn
from .tables import amount
from .tree_drawing import tree_graph

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ..network.ir import Network
    from ..planning.plan import Plan

MOST_BARS, MOST_SERIES = 12, 8
# An action that never reaches this share of a cohort would only lie on the axis.
RARE = 0.001


def plot_tree(plan: Plan, depth: int | None = None) -> Figure:
    """The plan's first decisions; by default as many as fit a page."""
    return drawn(tree_graph(plan, depth))


def plot_rewards(plan: Plan) -> Figure:
    """What each named reward adds to the plan's value."""
    totals = value(plan.model, plan).reindex(plan.process.parts).to_numpy(float) * plan.process.weights
    order = np.sort(np.argsort(-abs(totals), kind="stable")[:MOST_BARS])
    names, shown = [plan.process.parts[at] for at in order], totals[order].tolist()
    if len(order) < len(totals):
        names, shown = [*names, "all others"], [*shown, totals.sum() - sum(shown)]
    figure, axes = listing([*names, "total"], 0.34)
    hues = [colour.GREEN if total >= 0 else colour.ORANGE for total in shown]
    axes.barh(range(len(shown) + 1), [*shown, totals.sum()], 0.6, color=[*hues, colour.MUTED])
    _annotate(axes, [amount(total) for total in (*shown, totals.sum())])
    axes.axvline(0, color=colour.INK, linewidth=0.8)
    axes.set_xlabel("expected total" + ", weighted" * bool(plan.weights))
    return figure


def plot_course(plan: Plan, variable: str | None = None, slices: int | None = None) -> Figure:
    """The share of a cohort with each label of a state variable in each slice; by default, the actions taken."""
    return course_figure(plan.model.network, course(plan, slices), variable)


def plot_tornado(plan: Plan, ranges: Mapping[str, Any] | None = None) -> Figure:
    """What this plan would earn with each parameter at either end of its range, the widest swing first."""
    return tornado_figure(tornado(plan, ranges))


def plot_tests(plan: Plan, time_limit: float | None = None) -> Figure:
    """The value that is lost when each test is forbidden, between its true bounds."""
    return tests_figure(worth_of_tests(plan, time_limit=time_limit))


def columns_of(network: Network, shares: pd.DataFrame, variable: str) -> list[str]:
    domain = network.variables[variable].domain if variable in network.variables else None
    columns = [f"{variable}={label}" for label in domain.labels] if domain else []
    return columns if columns and columns[0] in shares else []


def course_figure(network: Network, shares: pd.DataFrame, variable: str | None) -> Figure:
    figure, axes = panel(2.3)
    handles: Sequence[Any]
    if variable is None:
        series: dict[str, pd.Series] = {}
        for name in network.named("action"):
            columns, flag = columns_of(network, shares, name), network.domain(name).kind == "bool"
            series |= {name: shares[columns[1]]} if flag else {column: shares[column] for column in columns}
        taken = [label for label, share in series.items() if share.max() >= RARE]
        labels = sorted(taken, key=lambda label: -series[label].sum())[:MOST_SERIES]
        handles = [
            axes.plot(
                series[label],
                color=hue,
                marker=marker,
                markersize=3,
                markevery=max(1, len(shares) // 25),
                linewidth=1.4,
                clip_on=False,
            )[0]
            for label, hue, marker in zip(labels, colour.SERIES, "osD^v<>P")
        ]
    else:
        if not (columns := columns_of(network, shares, variable)):
            followed = ", ".join(name for name in network.variables if columns_of(network, shares, name))
            raise Error(f"the plan does not follow {variable!r} from slice to slice; it follows {followed}")
        labels, layers = _largest(network.domain(variable).labels, shares[columns].to_numpy().T)
        hues = ordered_colours(len(labels))
        if network.domain(variable).kind == "bool":
            labels, layers, hues = labels[1:], layers[1:], [colour.BLUE]
        handles = axes.stackplot(shares.index, layers, colors=hues, edgecolor="white", linewidth=0.4)
    axes.set(xlabel="slice", ylabel="share of the cohort", xlim=(0, max(1, shares.index[-1])), ylim=(0, 1))
    if variable and network.domain(variable).kind == "bool":
        axes.set_ylim(0, min(1, 1.15 * layers.max()) or 1)
    axes.locator_params(axis="x", integer=True, nbins=7)
    axes.grid(axis="y", color=colour.WASH)
    as_percent(axes.yaxis)
    if labels:
        legend(figure, handles, labels)
    return figure


def _largest(labels: Sequence[str], layers: np.ndarray) -> tuple[list[str], np.ndarray]:
    if len(labels) <= MOST_SERIES:
        return list(labels), layers
    kept = np.sort(np.argsort(-np.nansum(layers, axis=1), kind="stable")[: MOST_SERIES - 1])
    return [*(labels[at] for at in kept), "all others"], np.vstack(
        [layers[kept], np.delete(layers, kept, 0).sum(axis=0)]
    )


def tornado_figure(swings: pd.DataFrame) -> Figure:
    if swings.empty:
        raise Error("the model has no named parameter to vary; declare one with `param`")
    base, rows = swings.attrs["value"], swings.head(MOST_BARS)
    figure, axes = listing(rows.index, 0.3, 26)
    bars = [
        axes.barh(np.arange(len(rows)) + shift, rows[column] - base, 0.34, left=base, color=hue)
        for column, shift, hue in (("at_low", -0.17, colour.BLUE), ("at_high", 0.17, colour.SERIES[1]))
    ]
    axes.use_sticky_edges = False
    axes.axvline(base, color=colour.INK, linewidth=0.8)
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.locator_params(axis="x", nbins=3)
    axes.set_xlabel("what the plan earns")
    legend(figure, bars, ["parameter lowered", "parameter raised"])
    return figure


def tests_figure(worths: pd.DataFrame) -> Figure:
    rows = worths.dropna().head(MOST_BARS)
    if rows.empty:
        raise Error("the model has no test that could be left out")
    figure, axes = listing(rows.index, 0.34)
    perhaps = axes.barh(range(len(rows)), rows["high"], 0.6, color=colour.PALE_BLUE)
    surely = axes.barh(range(len(rows)), rows["low"], 0.6, color=colour.BLUE)
    _annotate(axes, [_between(low, high) for low, high in zip(rows["low"], rows["high"])])
    axes.set_xlim(left=0)
    axes.set_xlabel("value lost without it")
    legend(figure, [surely, perhaps], ["at least", "at most"])
    return figure


def _between(low: float, high: float) -> str:
    """Rounded outwards, so that the truth stays between them."""
    least, most = (
        amount(float(Context(3, way).create_decimal(f"{end:.12g}")), 3)
        for end, way in ((low, ROUND_FLOOR), (high, ROUND_CEILING))
    )
    return most if least == most else f"{least} to {most}"


def _annotate(axes: Axes, texts: Sequence[str]) -> None:
    """A column of numbers at the right, where no bar can run into them."""
    for row, text in enumerate(texts):
        axes.text(
            1.03,
            row,
            plain(text),
            transform=axes.get_yaxis_transform(),
            va="center",
            fontsize=TEXT,
            color=colour.INK,
        )
