"""What a report says about a fit, and about one subject if that is asked for."""

import math
import re
import time
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..data.cohort import Records
from ..errors import LimitError
from ..learning.result import Fit, fit_as_given
from ..network.bound import Bound
from ..syntax.wording import counted
from .cards import Card, Group, Section, part, plotted, unless_refused
from .fit_plots import calibration_figure, plot_learning_curve, states_figure
from .interpretation import FEWEST_ROWS, Reading
from .tables import amount
from .timeline import one_subject, plot_timeline, timeline_variables

_MOST_PLOTS, _MOST_HIDDEN, _MOST_ESTIMATES = 8, 3, 600


class Estimate(NamedTuple):
    """`places` holds where the interval's ends and the estimate fall on its parameter's scale, in percent."""

    name: str
    estimate: float
    low: float
    high: float
    support: float
    note: str
    places: tuple[float, ...]


def fit_figures(fit: Fit) -> list[tuple[str, str]]:
    return [
        (f"{fit.rows:,}", "rows of data"),
        (f"{fit.free_parameters:,}", "numbers learned"),
        (amount(fit.log_likelihood, 6), "log-likelihood"),
        (amount(fit.aic, 6), "AIC"),
        (amount(fit.bic, 6), "BIC"),
    ]


def curve_cards(bound: Bound) -> list[Card]:
    estimates = bound.estimates
    if not estimates.history:
        return []
    state = "The fit converged." if estimates.converged else "The fit stopped before it had converged."
    return [Card("Learning curve", plotted(plot_learning_curve(bound)), f"Higher is a closer fit. {state}")]


def _estimate_cards(table: Any) -> Iterator[Card]:
    """One for the unknowns of each rule, whose names begin with the rule's, and one for each named parameter."""
    for owner, rows in table.groupby(table["parameter"].map(lambda name: name.split(".")[0]), sort=False):
        shown = rows.head(_MOST_ESTIMATES)
        prefix = f"{owner}." if shown["parameter"].nunique() > 1 else shown["parameter"].iloc[0]
        # The same argument in several rows of a rule is drawn on one scale.
        scales = shown.groupby(shown["parameter"].map(lambda name: re.sub(r"row \d+ ", "", name)), sort=False)
        estimates = [estimate for _, own in scales for estimate in _estimates(own, prefix)]
        caption = f"The first {_MOST_ESTIMATES} of {len(rows):,}." * (len(rows) > _MOST_ESTIMATES)
        title = f"{owner}: {counted(len(rows), 'number')}"
        yield Card(title, part("estimates", estimates), caption, wide=True, folded=len(rows) > 24)


def _estimates(rows: Any, prefix: str) -> Iterator[Estimate]:
    ends = rows[["low", "estimate", "high"]].to_numpy(float)
    finite = ends[np.isfinite(ends)]
    least, most = (0, 1) if 0 <= finite.min() <= finite.max() <= 1 else (finite.min(), finite.max())
    places = 100 * np.clip((np.where(np.isnan(ends), ends[:, 1:2], ends) - least) / (most - least or 1), 0, 1)
    for row, at in zip(rows.itertuples(), places.round(1).tolist()):
        name = row.Index.removeprefix(prefix).replace("[", " ", 1).removesuffix("]").strip() or row.Index
        yield Estimate(name, row.estimate, row.low, row.high, row.support, row.note, tuple(at))


def fit_section(bound: Bound, data: Records | None, time_limit: float) -> Section | None:
    curve = curve_cards(bound)
    if data is None:
        intro = (
            "With the data as well, this page would show the estimates' intervals and test the predictions."
        )
        return Section("fit", "The fit", intro, groups=[Group("", "", curve)]) if curve else None
    reading = Reading(bound, data)
    intro = "These figures are for the data given to this report. A model does best on the data that it was fitted to."
    groups = [_calibration(reading, curve), _interpretation(reading)]
    if not bound.estimates.values:
        return Section(
            "fit",
            "The data",
            "The model's numbers were typed, not learned.",
            [(f"{data.rows:,}", "rows of data")],
            groups,
        )
    fit = fit_as_given(bound, data)
    estimates, notes = estimates_group(fit, time_limit, "Raise --time-limit to have them.")
    return Section("fit", "The fit", intro, fit_figures(fit), [*groups, estimates], warnings=notes)


def estimates_group(fit: Fit, time_limit: float, remedy: str) -> tuple[Group, list[str]]:
    """With intervals if they would take no longer than the limit; and the fit's warnings."""
    began = time.process_time()
    fit.task.point(fit.theta)
    errors = (time.process_time() - began) * fit.free_parameters <= time_limit
    meaning = "Each with its 95% interval, unless it lies at the end of its range, and the rows behind it."
    if not errors:
        meaning = f"Intervals are left out, since they take a pass over the data for each number. {remedy}"
    try:
        summary = fit.summary(errors)
    except LimitError as refusal:
        summary, meaning = fit.summary(False), f"Intervals are left out: {refusal}."
    return Group("Estimates", meaning, list(_estimate_cards(summary.table))), summary.notes


def _calibration(reading: Reading, curve: list[Card]) -> Group:
    def cards(name: str) -> Iterator[Card]:
        calibration = reading.calibration(name)
        caption = (
            f"{calibration.rows:,} rows, each predicted from those before it. The dotted line is perfect."
        )
        yield Card(f"Calibration of {name}", plotted(calibration_figure(calibration)), caption)

    names = reading.predicted
    cut_short = len(names) > _MOST_PLOTS
    intro = f"Calibration is for the first {_MOST_PLOTS} of {len(names)} variables." if cut_short else ""
    plots = [card for name in names[:_MOST_PLOTS] for card in unless_refused(name, partial(cards, name))]
    return Group("How well it fits", intro, curve + plots)


def _interpretation(reading: Reading) -> Group:
    network = reading.network

    def states(action: str, hidden: str) -> Iterator[Card]:
        yield Card(
            f"{hidden}, just before {action} is chosen",
            plotted(states_figure(reading.states_before(action, hidden))),
        )

    cards = []
    actions = [name for name in network.named("action") if name in reading.data.columns]
    hidden = network.named("hidden")[:_MOST_HIDDEN]
    for name in hidden:
        for action in actions[: math.ceil(_MOST_PLOTS / len(hidden))]:
            cards += unless_refused(f"{name}, just before {action} is chosen", partial(states, action, name))
        caption = f"A state with fewer than {FEWEST_ROWS} rows is left blank."
        cards.append(
            Card(
                f"What is recorded in each state of {name}",
                part("heat_map", reading.emissions(name)),
                caption,
            )
        )
    return Group("What the hidden states mean", "The model infers these states; nobody records them.", cards)


def subject_section(bound: Bound, data: Records, subject: object) -> Section:
    record = one_subject(bound.network, data, subject)
    wide, narrow = (plotted(plot_timeline(bound, record, subject, width=width)) for width in (9.5, 4.2))
    caption = (
        "Dots are what was recorded. The shading is what the model predicted from the earlier rows: the mean "
        "± 2 sd of a number, or each label's chance. A hidden state's chance is given the rows so far."
    )
    shown, variables = timeline_variables(bound.network, record), bound.network.variables
    drawable = sum(name in record.columns or v.role == "hidden" for name, v in variables.items())
    if left := drawable - len(shown):
        caption += f" {left} more variables are not drawn."
    card = Card("Timeline", part("by_width", wide, narrow), caption, wide=True)
    warning = "This section shows one person's record. Take care where you send the page."
    return Section("subject", f"Subject {subject}", "", groups=[Group("", "", [card])], warnings=[warning])
