"""Graphviz's DOT language, and pictures of it from the Graphviz that pygraphviz bundles."""

import os
import re
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import Error
from ..extras import need
from ..files import StrPath, replacing
from .palette import FONT, INK

FORMATS = ("dot", "svg", "png")
# Graphviz keeps global state.
_GRAPHVIZ = threading.Lock()
PNG_DPI, _PNG_PIXELS = 144, 8000


def printable(text: object) -> str:
    """Text without the control characters that XML forbids."""
    return re.sub("[\x00-\x09\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]", " ", str(text))


def shortened(text: object, length: int) -> str:
    text = printable(text)
    return text if len(text) <= length else text[: length - 1] + "…"


def text_width(text: str, size: float) -> float:
    """An upper estimate of a line's width in points, whatever sans-serif font shows it."""
    return size * sum(
        1.0 if unicodedata.east_asian_width(c) in "WF" or c in "mwMW@%" else 0.72 if c.isupper() else 0.58
        for c in text
    )


def _quoted(value: object) -> str:
    """Graphviz expands both backslash escapes and HTML entities, so users' text has both escaped."""
    text = printable(value).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return '"' + text.replace("\n", "\\n") + '"'


def _attributes(attributes: dict[str, Any]) -> str:
    pairs = (f"{key.rstrip('_')}={_quoted(value)}" for key, value in attributes.items())
    return f"[{', '.join(pairs)}]"


@contextmanager
def _hushed() -> Iterator[None]:
    """The font library inside Graphviz writes to standard error about system settings newer than itself."""
    kept = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


@dataclass
class Drawing:
    """A graph being written. Node names are the drawing's own; users' text goes only into attributes."""

    layout: str = "dot"
    lines: list[str] = field(default_factory=list)

    def defaults(self, kind: str, **attributes: Any) -> None:
        self.lines.append(f"{kind} {_attributes(attributes)}")

    def node(self, name: str, **attributes: Any) -> None:
        self.lines.append(f"{name} {_attributes(attributes)}")

    def edge(self, tail: str, head: str, **attributes: Any) -> None:
        self.lines.append(f"{tail} -> {head} {_attributes(attributes)}")

    def cluster(self, name: str, inner: "Drawing") -> None:
        self.lines += [f"subgraph cluster_{name} {{", *(f"  {line}" for line in inner.lines), "}"]

    def dot(self) -> str:
        font = {"fontname": FONT, "fontsize": 12, "fontcolor": INK}
        head = [f"graph {_attributes({'layout': self.layout, 'pad': 0.12, **font})}"]
        head += [f"{kind} {_attributes(font)}" for kind in ("node", "edge")]
        return "digraph model {\n" + "".join(f"  {line}\n" for line in head + self.lines) + "}\n"

    def render(self, format: str) -> bytes:
        if format not in FORMATS:
            raise Error(f"cannot draw a graph as '{format}'; use .dot, .svg or .png")
        if format == "dot":
            return self.dot().encode()
        graphviz = need("pygraphviz", "report")
        with _GRAPHVIZ, _hushed():
            graph = graphviz.AGraph(string=self.dot())
            if format == "png":
                graph.graph_attr.update(dpi=PNG_DPI, size=f"{_PNG_PIXELS / PNG_DPI:.1f}")
            if self.layout == "nop2":
                return graph.draw(format=format, prog="neato", args="-n2")
            return graph.draw(format=format, prog=self.layout)

    def svg(self) -> str:
        """The picture as an element to put in a page."""
        text = self.render("svg").decode()
        return re.sub(r"<!--.*?-->\n?|<title>.*?</title>\n?", "", text[text.index("<svg") :])

    def save(self, path: StrPath) -> None:
        """Write DOT, SVG or PNG, by the suffix of `path`."""
        suffix = Path(path).suffix.lower().lstrip(".")
        picture = self.render("dot" if suffix == "gv" else suffix)
        with replacing(path) as scratch:
            scratch.write_bytes(picture)

    def _repr_svg_(self) -> str:
        return self.svg()
