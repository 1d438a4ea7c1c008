"""What every plot shares. Figures are made without pyplot, so they need no screen and are never kept alive."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from ..extras import need
from . import palette as colour
from .dot import printable, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Inches. Two fit side by side on a page, and one on a phone with its text still legible.
WIDTH = 4.4
TEXT = 9


def plain(text: object, length: int = 28) -> str:
    """Users' text, which matplotlib would read as mathematics between dollar signs."""
    return shortened(text, length).replace("\n", " ").replace("$", r"\$")


def new_figure(size: tuple[float, float], **options: Any) -> Figure:
    """A notebook shows figures only once pyplot has been used, so this one knows how to show itself."""
    figure = need("matplotlib.figure", "report").Figure(size, **options)
    figure._repr_png_ = partial(_png, figure)
    return figure


def _png(figure: Figure) -> bytes:
    figure.savefig(file := io.BytesIO(), format="png")
    return file.getvalue()


def panels(heights: Sequence[float], width: float = WIDTH) -> tuple[Figure, list[Axes]]:
    """A column of axes that share their horizontal scale."""
    figure = new_figure((width, sum(heights)), layout="constrained")
    column = list(figure.subplots(len(heights), 1, sharex=True, squeeze=False, height_ratios=heights)[:, 0])
    for axes in column:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(colour.FAINT)
        axes.tick_params(labelsize=TEXT, color=colour.FAINT, labelcolor=colour.INK, length=3)
        axes.locator_params(nbins=5)
        axes.set_axisbelow(True)
        for label in (axes.xaxis.label, axes.yaxis.label):
            label.set(fontsize=TEXT, color=colour.MUTED)
    return figure, column


def panel(height: float = 2.7, width: float = WIDTH) -> tuple[Figure, Axes]:
    figure, (axes,) = panels([height], width)
    return figure, axes


def listing(labels: Sequence[object], row: float = 0.28, length: int = 24) -> tuple[Figure, Axes]:
    """Axes with a labelled row at 0, 1, 2, ... from the top."""
    texts = [plain(label, length) for label in labels]
    width = max(WIDTH, 2.3 + 0.075 * max(map(len, texts), default=0))
    figure, axes = panel(0.75 + row * max(len(labels), 1), width)
    axes.set_yticks(range(len(labels)), texts)
    axes.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x", color=colour.WASH)
    axes.locator_params(axis="x", nbins=4)
    return figure, axes


def legend(figure: Figure, handles: Sequence[Any], labels: Sequence[object]) -> None:
    """Above the axes, in as many columns as fit; the figure grows to make room."""
    texts = [plain(label, 24) for label in labels]
    width, height = figure.get_size_inches()
    columns = max(1, min(len(texts), int((width - 0.2) / (0.42 + 0.078 * max(map(len, texts))))))
    figure.set_size_inches(width, height + 0.1 + 0.19 * -(-len(texts) // columns))
    style = {
        "frameon": False,
        "fontsize": TEXT,
        "handlelength": 1.2,
        "handletextpad": 0.5,
        "columnspacing": 1.1,
    }
    # A label that begins with an underscore would be left out.
    figure.legend(
        handles,
        [f"\u200b{t}" if t[:1] == "_" else t for t in texts],
        loc="outside upper center",
        ncols=columns,
        **style,
    )


def series_colours(count: int) -> list[Any]:
    if count <= len(colour.SERIES):
        return list(colour.SERIES[:count])
    spectrum = need("matplotlib", "report").colormaps["viridis"]
    return [spectrum(i / (count - 1)) for i in range(count)]


def ordered_colours(count: int) -> list[Any]:
    """From light to dark, for the labels of a domain, which are in order."""
    if count > 5:
        return series_colours(count)
    ramp = need("matplotlib.colors", "report").LinearSegmentedColormap.from_list("", colour.RAMP)
    return [ramp(i / max(count - 1, 1)) for i in range(count)]


def blues() -> Any:
    return need("matplotlib.colors", "report").LinearSegmentedColormap.from_list(
        "blues", ["white", colour.BLUE]
    )


def as_percent(axis: Any) -> None:
    axis.set_major_formatter(
        need("matplotlib.ticker", "report").FuncFormatter(lambda share, _: f"{100 * share:.4g}%")
    )


def svg(figure: Figure) -> str:
    """The figure as an element of a page, with its text left as text."""
    file = io.StringIO()
    settings = {"svg.fonttype": "none", "svg.hashsalt": "trspn"}
    with need("matplotlib", "report").rc_context(settings), warnings.catch_warnings():
        # The browser draws the text, in a font that has its script.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(file, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    text = printable(file.getvalue())
    return re.sub(r' id="[a-z.\d]+_\d+"|<style.*?</style>', "", text[text.index("<svg") :])
