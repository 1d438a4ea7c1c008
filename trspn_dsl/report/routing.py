"""Arcs laid out like a railway: each parent has one upright lane, from which a branch runs to each child."""

import math
from collections.abc import Hashable, Iterable
from itertools import pairwise

Point = tuple[float, float]
TIP = 6


def lanes(arcs: Iterable[tuple[Hashable, int, int]]) -> dict[Hashable, int]:
    """From each arc's owner and two rows, a lane for each owner. Short ones lie innermost, and cross least."""
    rows: dict[Hashable, list[int]] = {}
    for owner, *ends in arcs:
        rows.setdefault(owner, []).extend(ends)
    taken: list[int] = []
    found = {}
    for owner, ends in sorted(rows.items(), key=lambda item: max(item[1]) - min(item[1])):
        stretch = (2 << max(ends)) - (1 << min(ends))
        found[owner] = next((lane for lane, used in enumerate(taken) if not used & stretch), len(taken))
        taken += [0] * (found[owner] == len(taken))
        taken[found[owner]] |= stretch
    return found


def position(*points: Point) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def arrow(*corners: Point, radius: float = 0) -> str:
    """A Graphviz spline through the corners. They are rounded, which tells a junction from a crossing."""
    *way, tip = corners
    way.append(_towards(tip, way[-1], TIP + 1))
    points = [way[0]]
    for (before, corner), (_, after) in pairwise(pairwise(way)):
        reach = min(radius, math.dist(points[-1], corner), math.dist(corner, after) / 2)
        entry, exit = _towards(corner, before, reach), _towards(corner, after, reach)
        points += [points[-1], entry, entry]
        points += [_towards(corner, entry, 0.45 * reach), _towards(corner, exit, 0.45 * reach), exit]
    return f"e,{position(tip, *points, points[-1], way[-1], way[-1])}"


def _towards(start: Point, goal: Point, distance: float) -> Point:
    share = distance / (math.dist(start, goal) or 1)
    return start[0] + share * (goal[0] - start[0]), start[1] + share * (goal[1] - start[1])
