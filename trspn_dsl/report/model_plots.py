"""A model's pictures as matplotlib figures."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING

from ..extras import need
from ..network.bound import Bound
from . import palette as colour
from .canvas import TEXT, new_figure, panel, plain
from .dot import PNG_DPI, Drawing
from .network_drawing import network_graph
from .rspn_drawing import rspn_graph
from .tables import Table, rule_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_network(model: Bound) -> Figure:
    """The two-slice network."""
    return drawn(network_graph(model))


def plot_rspn(model: Bound, nodes: bool | None = None) -> Figure:
    """The RSPN's top, template and bottom."""
    return drawn(rspn_graph(model, nodes))


def plot_table(model: Bound, variable: str, t: int | None = None) -> Figure:
    """The rule of a variable, or of "initial NAME", as a heat map."""
    return heat_map(rule_table(model, variable, t))


def drawn(drawing: Drawing) -> Figure:
    image = need("matplotlib.image", "report").imread(io.BytesIO(drawing.render("png")), format="png")
    size = image.shape[1] / PNG_DPI, image.shape[0] / PNG_DPI
    figure = new_figure(size, dpi=PNG_DPI)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(image)
    axes.set_axis_off()
    return figure


def heat_map(table: Table) -> Figure:
    rows = [plain(", ".join(row), 48) for row in table.rows]
    mixed = len(set(table.groups)) > 1
    columns = [
        plain(f"{group}: {column}" if mixed else column) for group, column in zip(table.groups, table.columns)
    ]
    slanted = max(map(len, columns)) > 6
    width = 1.2 + 0.08 * max(map(len, rows)) + 0.6 * len(columns)
    figure, axes = panel(1 + 0.05 * slanted * max(map(len, columns)) + 0.27 * len(rows), max(width, 3.6))
    spectrum = need("matplotlib.colors", "report").LinearSegmentedColormap.from_list(
        "", [colour.ORANGE, "white", colour.BLUE]
    )
    shades = table.shades
    axes.imshow(shades, cmap=spectrum, vmin=-1, vmax=1, aspect="auto")
    for y, texts in enumerate(table.texts):
        for x, text in enumerate(texts):
            ink = "white" if abs(shades[y, x]) > 0.7 else colour.INK
            axes.text(x, y, text, ha="center", va="center", fontsize=TEXT, color=ink)
    axes.set_xticks(range(len(columns)), columns, rotation=35 * slanted, ha="right" if slanted else "center")
    axes.set_yticks(range(len(rows)), rows)
    axes.set_xlabel(table.note, wrap=True)
    given = f" | {', '.join(table.parents)}" * bool(table.parents)
    figure.suptitle(plain(table.title + given, int(11 * figure.get_figwidth())), fontsize=TEXT + 1)
    return figure
