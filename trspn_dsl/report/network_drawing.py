"""The two-slice network: a row for each variable and reward, and a column for each slice."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..network.bound import Bound
from ..network.expressions import Parent
from ..network.ir import Network
from . import palette as colour
from .dot import Drawing, shortened, text_width
from .routing import TIP, arrow, lanes, position


class _Spacing(NamedTuple):
    """In points: from row to row, a node's height, from lane to lane, a corner's radius, and the text."""

    row: float
    height: float
    lane: float
    radius: float
    font: float


_ROOMY, _TIGHT = _Spacing(36, 23, 11, 9, 12), _Spacing(19, 15, 6, 4, 11)
# With more rows than this, the spacing is tight and synchronic arcs are drawn only in the later slice.
_CROWD = 24
_LANE_COLOURS = (colour.MUTED, colour.GREEN, colour.PURPLE, colour.INK, "#b0417a")

_NODES: dict[str, dict[str, Any]] = {
    "input": {"shape": "box", "style": "filled", "fillcolor": colour.PALE_PURPLE, "color": colour.PURPLE},
    "hidden": {
        "shape": "box",
        "style": "rounded,dashed,filled",
        "fillcolor": colour.WASH,
        "color": colour.MUTED,
    },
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


@dataclass(frozen=True)
class _Row:
    name: str
    role: str
    both: bool = True


class _Arc(NamedTuple):
    tail: int
    head: int
    kind: str

    @property
    def style(self) -> dict[str, Any]:
        return {"class_": f"{self.kind} row{self.tail} row{self.head}", **_ARCS[self.kind]}


def network_graph(bound: Bound) -> Drawing:
    """The drawing has `.save(path)` for DOT, SVG and PNG, and shows itself in a notebook."""
    rows = _rows(bound.network)
    arcs = sorted(set(_arcs(bound.network, rows)))
    spacing = _TIGHT if len(rows) > _CROWD else _ROOMY
    labels = [shortened(row.name, 28) for row in rows]
    widths = (
        text_width(label, spacing.font) * (1.3 if row.role == "reward" else 1)
        for label, row in zip(labels, rows)
    )
    width = max(50, *widths) + 14
    crossing = [arc for arc in arcs if arc.kind != "synchronic"]
    between = lanes(((a.tail, a.kind), a.tail, a.head) for a in crossing if a.tail != a.head)
    right = width + max(46 + spacing.lane * max(between.values(), default=0), 2.5 * spacing.row)

    drawing = Drawing("nop2")
    drawing.defaults("graph", outputorder="edgesfirst")
    size = {"width": _inches(width), "height": _inches(spacing.height), "fontsize": spacing.font}
    drawing.defaults("node", fixedsize="shape", **size)
    drawing.defaults("edge", arrowsize=TIP / 10)
    for x, title in ((0, "slice t − 1"), (right, "slice t")):
        place = position((x, spacing.height + 6))
        drawing.node(f"title{x > 0:d}", label=title, shape="plain", fontcolor=colour.MUTED, pos=place)
    for index, (row, label) in enumerate(zip(rows, labels)):
        for column in (0, 1) if row.both else (1,):
            place = position((column * right, -index * spacing.row))
            drawing.node(
                f"n{index}_{column}", label=label, pos=place, class_=f"row{index}", **_NODES[row.role]
            )
    _draw_crossing(drawing, crossing, between, spacing, width / 2, right - width / 2)
    within = [arc for arc in arcs if arc.kind == "synchronic"]
    _draw_within(drawing, within, spacing, right, width / 2)
    if spacing is _ROOMY:
        _draw_within(drawing, [arc for arc in within if rows[arc.head].both], spacing, 0, -width / 2)
    roles, kinds = {row.role for row in rows}, {arc.kind for arc in arcs}
    _legend(drawing, roles, kinds, right / 2, -len(rows) * spacing.row - 10)
    return drawing


def _draw_crossing(
    drawing: Drawing, arcs: list[_Arc], lane_of: dict, spacing: _Spacing, left: float, right: float
) -> None:
    """Arcs leave a row below its middle and arrive above it, so that the two never share a line."""
    shift, first = (
        spacing.height / 4,
        (left + right - spacing.lane * max(lane_of.values(), default=0)) / 2 - 4,
    )
    for arc in arcs:
        start, end = -arc.tail * spacing.row - shift, -arc.head * spacing.row + shift
        if arc.kind == "reveals":
            start, end = start + shift, end - 1.5 * shift
        way = [(left, end), (right, end)]
        if arc.tail != arc.head:
            x = first + spacing.lane * lane_of[arc.tail, arc.kind]
            way = [(left, start), (x, start), (x, end), (right, end)]
        drawing.edge(f"n{arc.tail}_0", f"n{arc.head}_1", pos=arrow(*way, radius=spacing.radius), **arc.style)


def _draw_within(drawing: Drawing, arcs: list[_Arc], spacing: _Spacing, middle: float, side: float) -> None:
    """Straight to a neighbour if there is room, and otherwise by a lane on the column's outer `side`."""
    column = int(side > 0)
    around = [arc for arc in arcs if abs(arc.tail - arc.head) > 1 or spacing is _TIGHT]
    lane_of = lanes((arc.tail, arc.tail, arc.head) for arc in around)
    tails, heads = {arc.tail for arc in around}, {arc.head for arc in around}
    # Branches into one row share a line, on which each nearer lane's colour covers the farther ones'.
    for arc in sorted(arcs, key=lambda arc: -lane_of.get(arc.tail, 0)):
        start, end, style = -arc.tail * spacing.row, -arc.head * spacing.row, arc.style
        if abs(arc.tail - arc.head) == 1 and spacing is _ROOMY:
            inset = (arc.head - arc.tail) * spacing.height / 2
            way = [(middle, start - inset), (middle, end + inset)]
        else:
            start -= (arc.tail in heads) * spacing.height / 4
            end += (arc.head in tails) * spacing.height / 4
            lane, edge = lane_of[arc.tail], middle + side
            x = edge + (2 * column - 1) * (TIP + 2 * spacing.radius + spacing.lane * lane)
            way = [(edge, start), (x, start), (x, end), (edge, end)]
            style |= {"color": _LANE_COLOURS[lane % len(_LANE_COLOURS)]} if spacing is _TIGHT else {}
        style |= {} if column else {"color": colour.FAINT}
        ends = f"n{arc.tail}_{column}", f"n{arc.head}_{column}"
        drawing.edge(*ends, pos=arrow(*way, radius=spacing.radius), **style)


def _rows(network: Network) -> list[_Row]:
    order = {"input": 0, "hidden": 1, "observed": 1, "action": 2}
    variables = sorted(network.variables.values(), key=lambda variable: order[variable.role])
    every_slice = {reward.name for reward in network.rewards if reward.timing == "slice"}
    parts = dict.fromkeys(reward.name for reward in network.rewards)
    return [_Row(v.name, v.role) for v in variables] + [
        _Row(name, "reward", name in every_slice) for name in parts
    ]


def _arcs(network: Network, rows: list[_Row]) -> Iterator[_Arc]:
    index = {(row.name, row.role == "reward"): at for at, row in enumerate(rows)}

    def arc(parent: Parent, head: int) -> _Arc:
        return _Arc(index[parent.variable, False], head, "synchronic" if parent.lag == "now" else "temporal")

    for rule in network.later:
        yield from (arc(parent, index[child, False]) for child in rule.children for parent in rule.parents)
    for reward in network.rewards:
        yield from (arc(parent, index[reward.name, True]) for parent in reward.parents)
    for reveal in network.reveals:
        yield from (
            _Arc(index[p.variable, False], index[reveal.variable, False], "reveals") for p in reveal.parents
        )


def _inches(points: float) -> float:
    return round(points / 72, 3)


def _legend(drawing: Drawing, roles: set[str], kinds: set[str], middle: float, y: float) -> None:
    small = {"fontsize": 10, "width": _inches(60), "height": _inches(18), "class_": "legend"}
    present = [role for role in _NODES if role in roles]
    for at, role in enumerate(present):
        x = middle + 68 * (at - (len(present) - 1) / 2)
        drawing.node(f"key_{role}", label=role, pos=position((x, y)), **small, **_NODES[role])
    present = [kind for kind in _ARCS if kind in kinds]
    for at, kind in enumerate(present):
        x = middle + 100 * (at - (len(present) - 1) / 2)
        drawing.node(
            f"key_{kind}", label=_MEANINGS[kind], shape="plain", pos=position((x + 16, y - 24)), **small
        )
        curve = arrow((x - 44, y - 24), (x - 16, y - 24))
        drawing.edge(f"key_{kind}", f"key_{kind}", pos=curve, class_="legend", **_ARCS[kind])
