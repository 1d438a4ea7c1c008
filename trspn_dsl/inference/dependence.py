"""Which cells of the unrolled network depend on which. It decides what a question needs, and if it is exact.

`Cells` marks some slices of some variables: an array of truths for each name.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from ..errors import DataError
from ..network.ir import Network
from .settings import Schedule, unset_error

Cells = dict[str, np.ndarray]


def ancestors(
    network: Network, names: Iterable[str], cut: Iterable[str] = (), within: bool = False
) -> set[str]:
    """`names`, and every variable from which arcs lead to them; with `within`, arcs inside one slice."""
    found, size, cut = set(names), -1, set(cut)
    while size < len(found):
        size = len(found)
        for rule in reversed(network.first + network.later):
            if found.intersection(rule.children) and not cut.issuperset(rule.children):
                found.update(
                    rule.children, (p.variable for p in rule.parents if p.lag == "now" or not within)
                )
    return found


def downstream(network: Network, sources: Cells, cut: Cells, slices: int, after_record: bool) -> Cells:
    """The cells that arcs lead to from `sources`, without entering a `cut` cell.

    With `after_record`, the first slice is the last of a record, and nothing in it is reached.
    """
    names = list(network.variables)
    number = {name: i for i, name in enumerate(names)}

    def matrix(cells: Cells) -> np.ndarray:
        return np.column_stack([np.broadcast_to(cells.get(name, False), slices) for name in names])

    start, stop = matrix(sources), matrix(cut)
    reached = np.zeros_like(start)
    before = ever = np.zeros(len(names), bool)
    # Long runs of slices repeat a few situations.
    known: dict[tuple, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}
    for t in range(slices if start.any() else 0):
        key = (t == 0, before.tobytes(), ever.tobytes(), start[t].tobytes(), stop[t].tobytes())
        if key not in known:
            marked = {"now": start[t].copy(), "prev": before, "last": before, "recent": ever}
            for rule in network.later if t else () if after_record else network.first:
                if any(marked[parent.lag][number[parent.variable]] for parent in rule.parents):
                    children = [number[child] for child in rule.children if not stop[t, number[child]]]
                    reached[t, children] = marked["now"][children] = True
            known[key] = reached[t], marked["now"], ever | marked["now"]
        reached[t], before, ever = known[key]
    return dict(zip(names, reached.T))


def overlap(one: Cells, other: Cells) -> bool:
    return any((cells & other[name]).any() for name, cells in one.items() if name in other)


@dataclass(frozen=True)
class Course:
    """A run of slices, ready to compute.

    `settings` has one value for each slice. Cells that nothing sets but nothing wanted depends on are filled
    with 0 there. `inexact` marks the cells that depend on a real or count value that would be generated.
    """

    settings: Schedule
    inexact: Cells

    def exact_settings(self) -> Schedule:
        """The settings under which the other cells are computed exactly: the inexact ones are cut too."""
        return _zeroed(self.settings, self.inexact)


def plan_course(
    network: Network,
    settings: Schedule,
    wanted: Cells,
    known: Cells,
    slices: int,
    unset_at_end: Mapping | None,
) -> Course:
    """Check that whatever `wanted` depends on is set. `known` marks the cells whose values are evidence.

    After a record, `unset_at_end` maps each variable that is blank in its last slice to such a place.
    """
    after = unset_at_end is not None
    settings = {name: np.broadcast_to(values, (1, slices))[0] for name, values in settings.items()}
    cut = {name: ~np.isnan(values) for name, values in settings.items()}
    unset = {name: ~cut[name] for name in network.given}
    if unset_at_end is not None:
        for name, cells in unset.items():
            cells[0] &= name in unset_at_end
    if overlap(wanted, downstream(network, unset, cut, slices, after)):
        for name, cells in unset.items():
            if overlap(wanted, downstream(network, {name: cells}, cut, slices, after)):
                if unset_at_end and cells[0] and network.variables[name].role == "input":
                    raise DataError(
                        f"{unset_at_end[name]}: the input {name} is blank, and the forecast depends on it. "
                        "`do` sets inputs only after the record, so record it, or declare a `default`"
                    )
                raise unset_error(network, name, _where(network, name, int(cells.argmax()), unset_at_end))
    # Any label is a harmless stand-in, but a rule may be undefined at a made-up number.
    numbers = {name: cells for name, cells in unset.items() if not network.is_finite(name)}
    void = downstream(network, numbers, cut, slices, after)
    settings = _zeroed(_zeroed(settings, void), unset)
    cut = {name: ~np.isnan(values) for name, values in settings.items()}
    generated = {
        name: ~(cut.get(name, np.False_) | known.get(name, np.False_) | (np.arange(slices) < after))
        for name in network.variables
        if not network.is_finite(name) and name not in network.given
    }
    return Course(settings, downstream(network, generated, cut, slices, after))


def _where(network: Network, name: str, t: int, unset_at_end: Mapping | None) -> str:
    if unset_at_end is None:
        return f"in slice {t}"
    return f"in step {t + (network.variables[name].role == 'action')}" if t else f"at {unset_at_end[name]}"


def _zeroed(settings: Schedule, cells: Cells) -> Schedule:
    marked = {name: marks for name, marks in cells.items() if marks.any()}
    return settings | {
        name: np.where(marks, 0.0, settings.get(name, np.nan)) for name, marks in marked.items()
    }
