"""Users' names and text as harmless Python source."""

import builtins
import keyword
import unicodedata
from collections.abc import Iterable
from pathlib import PurePath

from ..errors import Span
from .ir import Network


class Namer:
    """Hands out identifiers that resemble the model's names, and clash with nothing."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self.taken = {*reserved, *dir(builtins)}

    def fresh(self, text: str) -> str:
        # Python compares identifiers in this normal form.
        letters = (c if f"_{c}".isidentifier() else " " for c in unicodedata.normalize("NFKC", text))
        name = unicodedata.normalize("NFKC", "_".join("".join(letters).split()))
        if not name.isidentifier():
            name = f"_{name}"
        stem, copies = name, 1
        while name in self.taken or keyword.iskeyword(name):
            name, copies = f"{stem}_{copies if copies > 1 else ''}", copies + 1
        self.taken.add(name)
        return name


def comment(text: str, width: int = 150) -> str:
    """A one-line comment that shows `text` and cannot end early."""
    shown = " ".join("".join(c if c.isprintable() else " " for c in text[: 4 * width]).split())
    return f"# {shown if len(shown) <= width else shown[: width - 3] + '...'}".rstrip()


def file_name(network: Network) -> str:
    """The spec's name without its folder, so that the same spec gives the same source anywhere."""
    return PurePath(network.source.file).name


def quote(network: Network, span: Span) -> str:
    """A comment that shows the line of the spec behind a piece of code."""
    return comment(f"{file_name(network)}:{span.line}: {network.source.excerpt(span)}")
