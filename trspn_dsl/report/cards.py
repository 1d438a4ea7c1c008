"""The parts of a page, and the templates that turn them into HTML. All text is escaped on the way."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup

from ..errors import DataError, Error
from . import canvas
from .dot import Drawing, printable
from .palette import BLUE, ORANGE
from .tables import amount, percent
from .tree_drawing import repeated, ways

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Card:
    """A `wide` card takes a row of its own. One that is `folded` shows only its title until it is opened."""

    title: str
    body: Markup | str
    caption: str = ""
    wide: bool = False
    folded: bool | None = None


@dataclass(frozen=True)
class Group:
    title: str
    intro: str
    cards: Sequence[Card]


@dataclass(frozen=True)
class Section:
    """Each of `figures` is a number and what it means."""

    anchor: str
    title: str
    intro: str
    figures: Sequence[tuple[str, str]] = ()
    groups: Sequence[Group] = ()
    warnings: Sequence[str] = field(default=(), kw_only=True)


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )
    environment.filters |= {
        "amount": amount,
        "percent": percent,
        "repeated": repeated,
        "ways": ways,
        "shade": _shade,
    }
    return environment


def _shade(strength: float) -> str:
    """Never so dark that black text is lost on it."""
    return f"{BLUE if strength >= 0 else ORANGE}{round(150 * min(abs(strength), 1)):02x}"


def part(macro: str, *arguments: Any) -> Markup:
    return getattr(templates().get_template("parts.html").module, macro)(*arguments)


def asset(name: str) -> Markup:
    loader = templates().loader
    assert loader is not None
    return Markup(loader.get_source(templates(), name)[0])


def plotted(figure: Figure) -> Markup:
    return part("picture", Markup(canvas.svg(figure)), "plot")


def graphed(drawing: Drawing, kind: str = "graph") -> Markup:
    """It shrinks to fit a narrow screen only while its text stays legible, and then scrolls."""
    svg = drawing.svg()
    width, height = re.findall(r'(\d+)pt"', svg[: svg.index(">")])
    sized = f'<svg style="--width:{width}pt;--height:{height}pt"'
    return part("picture", Markup(svg.replace("<svg", sized, 1)), kind)


def unless_refused(title: str, make: Callable[[], Iterable[Card]]) -> list[Card]:
    """The cards, or one that says why there are none. A fault in the data names a subject, so it is raised."""
    try:
        return list(make())
    except DataError:
        raise
    except Error as error:
        return [Card(title, "", f"Not shown: {error}")]
