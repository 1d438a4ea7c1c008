"""Putting things after those that they depend on."""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

MOST_CYCLES = 10


def ordered(needs: Mapping[str, Iterable[str]]) -> tuple[list[str], list[list[str]]]:
    """The keys in order, without those on a cycle; and the cycles, each from what is needed to what needs it."""
    left = dict(needs)
    cycles: list[list[str]] = []
    while len(cycles) < MOST_CYCLES:
        sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(left, ()))
        for name, needed in left.items():
            sorter.add(name, *(other for other in needed if other in left))
        try:
            return list(sorter.static_order()), cycles
        except CycleError as error:
            cycles.append(error.args[1])
            for name in cycles[-1][1:]:
                del left[name]
    return [], cycles
