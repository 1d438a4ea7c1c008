"""Users' own text inside messages, kept short and on one line."""

from collections.abc import Iterable

from ..syntax import reporting


def quoted(cell: object) -> str:
    text = str(cell)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(names: Iterable[str], most: int = 12) -> str:
    shown = (name if name.isprintable() and len(name) <= 60 else quoted(name) for name in names)
    return reporting.listed(shown, most=most)
