"""The two-slice network: a row for each variable and reward, and a column for each slice."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..network.bound import Bound
from ..network.expressions import Parent
from ..network.ir import Network
from . import palette as colour
from .dot import Drawing, shortened, text_width

_ROW, _HEIGHT, _TIP = 36, 23, 6
# With more synchronic arcs than this, they are drawn thinner, and only in the later slice.
_CROWD = 30

_NODES: dict[str, dict[str, Any]] = {
    "input": {"shape": "box", "style": "filled", "fillcolor": colour.PALE_PURPLE, "color": colour.PURPLE},
    "hidden": {"shape": "box", "style": "rounded,dashed,filled", "fillcolor": "white", "color": colour.INK},
    "observed": {
        "shape": "box",
        "style": "rounded,filled",
        "fillcolor": colour.PALE_BLUE,
        "color": colour.BLUE,
    },
    "action": {
        "shape": "box",
        "style": "filled,bold",
        "fillcolor": colour.PALE_ORANGE,
        "color": colour.ORANGE,
    },
    "reward": {"shape": "hexagon", "style": "filled", "fillcolor": colour.PALE_GREEN, "color": colour.GREEN},
}
_ARCS: dict[str, dict[str, Any]] = {
    "synchronic": {"color": colour.MUTED},
    "temporal": {"color": colour.BLUE, "style": "dashed", "penwidth": 1.2},
    "reveals": {"color": colour.ORANGE, "style": "dotted", "penwidth": 1.5, "arrowhead": "odot"},
}
_MEANINGS = {"synchronic": "same slice", "temporal": "next slice", "reveals": "reveals"}

Point = tuple[float, float]


@dataclass(frozen=True)
class _Row:
    name: str
    role: str
    both: bool = True


def network_graph(bound: Bound) -> Drawing:
    """The drawing has `.save(path)` for DOT, SVG and PNG, and shows itself in a notebook."""
    network = bound.network
    rows = _rows(network)
    labels = [shortened(row.name, 28) for row in rows]
    width = max(
        64,
        *(text_width(label, 12) * (1.3 if r.role == "reward" else 1) + 18 for label, r in zip(labels, rows)),
    )
    arcs = sorted(set(_arcs(network, rows)))
    reach = max([abs(tail - head) for tail, head, kind in arcs if kind != "synchronic"], default=0)
    right = width + min(80 + 5 * reach, 150)

    crowded = sum(kind == "synchronic" for *_, kind in arcs) > _CROWD
    drawing = Drawing("nop2")
    drawing.defaults("graph", outputorder="edgesfirst")
    drawing.defaults("node", fixedsize="shape", width=_inches(width), height=_inches(_HEIGHT))
    drawing.defaults("edge", arrowsize=_TIP / 10)
    for x, title in ((0, "slice t − 1"), (right, "slice t")):
        drawing.node(f"title{x > 0:d}", label=title, shape="plain", fontcolor=colour.MUTED, pos=_pos((x, 30)))
    for index, (row, label) in enumerate(zip(rows, labels)):
        for column in (0, 1) if row.both else (1,):
            place = _pos((column * right, -index * _ROW))
            drawing.node(
                f"n{index}_{column}", label=label, pos=place, class_=f"row{index}", **_NODES[row.role]
            )
    for tail, head, kind in arcs:
        start, end = -tail * _ROW, -head * _ROW
        style = {"class_": f"{kind} row{tail} row{head}", **_ARCS[kind]}
        if kind != "synchronic":
            lift = -5 * (kind == "reveals")
            curve = _across((width / 2, start), (right - width / 2, end + lift))
            drawing.edge(f"n{tail}_0", f"n{head}_1", pos=curve, **style)
            continue
        style |= {"penwidth": 0.6} if crowded else {}
        drawing.edge(f"n{tail}_1", f"n{head}_1", pos=_around(right, width / 2, start, end), **style)
        if rows[head].both and not crowded:
            faded = {**style, "color": colour.FAINT}
            drawing.edge(f"n{tail}_0", f"n{head}_0", pos=_around(0, -width / 2, start, end), **faded)
    _legend(
        drawing, {row.role for row in rows}, {kind for *_, kind in arcs}, right / 2, -len(rows) * _ROW - 8
    )
    return drawing


def _rows(network: Network) -> list[_Row]:
    order = {"input": 0, "hidden": 1, "observed": 1, "action": 2}
    variables = sorted(network.variables.values(), key=lambda variable: order[variable.role])
    every_slice = {reward.name for reward in network.rewards if reward.timing == "slice"}
    parts = dict.fromkeys(reward.name for reward in network.rewards)
    return [_Row(v.name, v.role) for v in variables] + [
        _Row(name, "reward", name in every_slice) for name in parts
    ]


def _arcs(network: Network, rows: list[_Row]) -> Iterator[tuple[int, int, str]]:
    index = {(row.name, row.role == "reward"): position for position, row in enumerate(rows)}

    def arc(parent: Parent, head: int) -> tuple[int, int, str]:
        return index[parent.variable, False], head, "synchronic" if parent.lag == "now" else "temporal"

    for rule in network.later:
        yield from (arc(parent, index[child, False]) for child in rule.children for parent in rule.parents)
    for reward in network.rewards:
        yield from (arc(parent, index[reward.name, True]) for parent in reward.parents)
    for reveal in network.reveals:
        yield from (
            (index[p.variable, False], index[reveal.variable, False], "reveals") for p in reveal.parents
        )


def _inches(points: float) -> float:
    return round(points / 72, 3)


def _pos(*points: Point) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _spline(tip: Point, *points: Point) -> str:
    return f"e,{_pos(tip, *points)}"


def _across(start: Point, tip: Point) -> str:
    middle = (start[0] + tip[0]) / 2
    pull = (tip[0] - start[0]) * 0.15
    return _spline(
        tip, start, (middle - pull, start[1]), (middle + pull, tip[1]), (tip[0] - _TIP - 1, tip[1])
    )


def _around(x: float, side: float, start: float, end: float) -> str:
    """Straight to a neighbour; otherwise a bow on the column's outer side, wider for a longer arc."""
    down = math.copysign(1, start - end)
    if abs(start - end) == _ROW:
        top, tip = (x, start - down * _HEIGHT / 2), (x, end + down * _HEIGHT / 2)
        base = (x, tip[1] + down * _TIP)
        return _spline(tip, top, top, base, base)
    edge, outward = x + side, math.copysign(1, side)
    bow = edge + outward * (8 + 15 * min(abs(start - end) / _ROW, 80) ** 0.7)
    return _spline((edge, end), (edge, start), (bow, start), (bow, end), (edge + outward * (_TIP + 1), end))


def _legend(drawing: Drawing, roles: set[str], kinds: set[str], middle: float, y: float) -> None:
    small = {"fontsize": 10, "width": _inches(60), "height": _inches(18), "class_": "legend"}
    present = [role for role in _NODES if role in roles]
    for position, role in enumerate(present):
        x = middle + 68 * (position - (len(present) - 1) / 2)
        drawing.node(f"key_{role}", label=role, pos=_pos((x, y)), **small, **_NODES[role])
    present = [kind for kind in _ARCS if kind in kinds]
    for position, kind in enumerate(present):
        x = middle + 100 * (position - (len(present) - 1) / 2)
        drawing.node(f"key_{kind}", label=_MEANINGS[kind], shape="plain", pos=_pos((x + 16, y - 24)), **small)
        start, base, tip = ((x + offset, y - 24) for offset in (-44, -16 - _TIP, -16))
        curve = _spline(tip, start, start, base, base)
        drawing.edge(f"key_{kind}", f"key_{kind}", pos=curve, class_="legend", **_ARCS[kind])
