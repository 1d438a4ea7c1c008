"""What the writers of model files share: numbers, names, and tables as few rows with wildcards."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from .. import __version__

# The positions that each parent may take, or None for any.
Patterns = tuple[tuple[int, ...] | None, ...]

_KEYWORDS = re.compile(
    "discount|values|states|actions|observations|T|O|R|uniform|identity|reward|cost|start|include|exclude|reset|null"
)


def origin(name: str) -> str:
    return f"The model {name!a}, written by trspnc {__version__}."


def decimal(number: float) -> str:
    """The shortest text that reads back as the same float. Some readers take no exponent."""
    text = repr(float(number) + 0.0)
    return np.format_float_positional(number, trim="0") if "e" in text else text


def distinct(names: Iterable[str]) -> list[str]:
    """The names, with a number added to each that would repeat an earlier one."""
    taken: dict[str, None] = {}
    for position, name in enumerate(names):
        while name in taken:
            name = f"{name}_{position}"
        taken[name] = None
    return list(taken)


def words(labels: Iterable[str], prefix: str, any_script: bool = False) -> list[str]:
    """Labels as different words that other tools take as names. `prefix` goes before those that need it."""
    foreign = re.compile(r"[^\w-]+", re.UNICODE if any_script else re.ASCII)
    cleaned = (foreign.sub("_", label.replace("]", "")) for label in labels)
    return distinct(w if w[:1].isalpha() and not _KEYWORDS.fullmatch(w) else prefix + w for w in cleaned)


def joint_label(values: Mapping[str, Any]) -> str:
    """One label for several variables' labels."""
    if len(values) == 1:
        return str(*values.values())
    return "_".join(f"{name}-{value}" for name, value in values.items())


def action_label(action: Mapping[str, Any]) -> str:
    """An action set: the bool actions that are taken, and the value of each other action."""
    flags = [name for name, value in action.items() if value is True]
    others = {name: value for name, value in action.items() if not isinstance(value, bool)}
    if len(others) == len(action) == 1:
        return joint_label(others)
    return "_".join([*flags, *(f"{name}-{value}" for name, value in others.items())]) or "wait"


def compressed(
    table: np.ndarray, parents: int, prefix: Patterns = ()
) -> Iterator[tuple[Patterns, np.ndarray]]:
    """Rows that cover the table's first `parents` axes, where the first row that matches wins."""
    if len(prefix) == parents:
        yield prefix, table
        return
    alike: dict[bytes, list[int]] = {}
    for position, layer in enumerate(table):
        alike.setdefault(layer.tobytes(), []).append(position)
    usual = max(alike.values(), key=len)
    general = len(usual) > 1 or len(alike) == 1
    for group in alike.values():
        if not (general and group is usual):
            yield from compressed(table[group[0]], parents, (*prefix, tuple(group)))
    if general:
        yield from compressed(table[usual[0]], parents, (*prefix, None))
