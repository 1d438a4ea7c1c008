"""One subject's record beside what the model made of it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.dataset import Dataset
from ..data.encoding import encode
from ..errors import DataError
from ..inference.engine import engine_of
from ..inference.posteriors import rule_params
from ..inference.prediction import predictions
from ..inference.settings import chosen_names
from ..network.bound import Bound
from ..network.ir import Domain, Network
from . import palette as colour
from .canvas import TEXT, blues, panels, plain
from .interpretation import SAMPLING

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_PANELS = 16
_MOST_LABELS = 16


def one_subject(network: Network, data: Any, subject: object) -> Dataset:
    """The shell gives an identifier as text, so one that is spelled alike matches too."""
    for part in encode(network, data).map(lambda part: part):
        found = np.flatnonzero(part.subjects.astype(str) == str(subject))
        if len(found):
            return part.take(found[:1])
    raise DataError(f"the data has no subject {str(subject)!r}")


def timeline_variables(network: Network, record: Dataset) -> list[str]:
    """What was recorded, then the hidden variables, which keep a third of the room."""
    hidden = list(network.named("hidden"))
    recorded = [name for name in network.variables if name in record.columns and name not in hidden]
    recorded = recorded[: MOST_PANELS - min(len(hidden), MOST_PANELS // 3)]
    return (recorded + hidden)[:MOST_PANELS]


def plot_timeline(
    model: Bound, data: Any, subject: object, variables: Any = None, width: float = 9
) -> Figure:
    """Readings as dots, over what was predicted one step ahead; hidden variables given the rows so far."""
    network, params = model.network, rule_params(model)
    record = one_subject(network, data, subject)
    names = chosen_names(network, variables, timeline_variables(network, record))
    hidden = [name for name in names if network.variables[name].role == "hidden"]
    predicted = [name for name in names if name not in hidden and name not in network.given]
    beliefs = engine_of(network).filter(record, params, hidden) if hidden else {}
    beliefs |= predictions(network, params, record, predicted, SAMPLING).values if predicted else {}
    domains = [network.variables[name].domain for name in names]
    figure, column = panels([0.5 + 0.15 * min(len(d), _MOST_LABELS) if d else 1.5 for d in domains], width)
    for axes, name, domain in zip(column, names, domains):
        readings = record.columns.get(name, np.full(record.rows, -1 if domain else np.nan))
        if domain:
            _strip(axes, domain, readings, beliefs.get(name))
        else:
            _band(axes, readings, beliefs.get(name))
        what = (
            "chance of each state" if name in hidden else "recorded" + " and predicted" * (name in predicted)
        )
        axes.set_title(f"{plain(name)}: {what}", loc="left", fontsize=TEXT, color=colour.INK, pad=3)
    column[-1].set(xlabel="slice", xlim=(-0.5, record.rows - 0.5))
    column[-1].locator_params(axis="x", integer=True, nbins=int(1.3 * width))
    return figure


def _strip(axes: Axes, domain: Domain, readings: np.ndarray, chances: np.ndarray | None) -> None:
    if chances is not None:
        axes.imshow(
            chances, cmap=blues(), vmin=0, vmax=1.25, aspect="auto", origin="lower", interpolation="none"
        )
    slices = np.flatnonzero((readings >= 0) & (readings < len(domain)))
    axes.plot(
        slices,
        readings[slices],
        "o",
        color=colour.INK,
        markersize=_dot(readings),
        rasterized=len(slices) > 5000,
    )
    ticks = range(0, len(domain), -(-len(domain) // _MOST_LABELS))
    axes.set_yticks(ticks, [plain(domain.labels[at], 12) for at in ticks], fontsize=TEXT - 1)
    axes.set_ylim(-0.5, len(domain) - 0.5)


def _band(axes: Axes, readings: np.ndarray, moments: np.ndarray | None) -> None:
    slices, long = np.arange(len(readings)), len(readings) > 5000
    if moments is not None:
        mean, sd = moments[:2]
        axes.fill_between(
            slices, mean - 2 * sd, mean + 2 * sd, color=colour.PALE_BLUE, linewidth=0, rasterized=long
        )
        axes.plot(slices, mean, color=colour.BLUE, linewidth=1, rasterized=long)
    axes.plot(slices, readings, "o", color=colour.INK, markersize=_dot(readings), rasterized=long)


def _dot(readings: np.ndarray) -> float:
    return 3 if len(readings) <= 100 else 1.5
