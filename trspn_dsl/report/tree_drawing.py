"""A plan's tree: action sets on the nodes, and observations with their probabilities on the edges."""

from __future__ import annotations

import textwrap
import time
from typing import TYPE_CHECKING

from . import palette as colour
from .dot import Drawing, shortened
from .tables import percent

if TYPE_CHECKING:
    from ..planning.plan import Plan
    from ..planning.tree import Edge, Node

MOST_NODES = 300
_DEEPEST = 24
_SEEN = {"shape": "none", "style": "", "fontsize": 10, "margin": "0.04,0.02", "width": 0, "height": 0}
_BRIEF, _SECONDS_A_LEVEL = 0.01, 1.5


def fitting_tree(plan: Plan, depth: int | None, nodes: int) -> Node:
    """The tree to `depth`, or by default as deep as about this many nodes allow."""
    if depth is not None:
        return plan.tree(depth)
    tree, count, seconds = plan.tree(1), 1, _BRIEF
    for depth in range(2, min(plan.model.network.horizon or 6, _DEEPEST) + 1):
        began = time.process_time()
        deeper = plan.tree(depth)
        size, spent = sum(1 for _ in deeper.walk()), max(time.process_time() - began, _BRIEF)
        if size > nodes and depth > 2:
            break
        # A level can cost a hundred times the last, so the next is expected to grow as this one did.
        if size * size / count > 2 * nodes and depth > 2 or spent * spent / seconds > _SECONDS_A_LEVEL:
            return deeper
        tree, count, seconds = deeper, size, spent
    return tree


def repeated(node: Node) -> tuple[str, Node]:
    """When a choice is made, counting the slices that repeat it whatever is seen; and the last of those."""
    last = node
    while len(last.edges) == 1 and last.edges[0].child.action == node.action:
        last = last.edges[0].child
    if node.action is None:
        return "", last
    return f"slice {node.t}" if last is node else f"slices {node.t}–{last.t}", last


def ways(edge: Edge) -> list[str]:
    """Each of the alternatives that lead along an edge, in words."""
    more = [f"{edge.unlisted:,} other combinations"] * (edge.unlisted > 0)
    return [" and ".join(way) or "anything is seen" for way in edge.ways] + more


def tree_graph(plan: Plan, depth: int | None = None) -> Drawing:
    """By default the tree is as deep as fits a page. Of a very large one, the likeliest nodes are drawn."""
    root = fitting_tree(plan, depth, 40)
    kept = set(sorted(root.walk(), key=lambda node: -node.probability)[:MOST_NODES])
    drawing = Drawing()
    drawing.defaults("graph", rankdir="LR", nodesep=0.14, ranksep=0.22)
    drawing.defaults(
        "node", shape="box", style="filled", fillcolor=colour.PALE_ORANGE, color=colour.ORANGE, fontsize=11
    )
    drawing.defaults("edge", color=colour.BLUE, arrowsize=0.6, fontsize=10)
    pending = [root]
    for number, node in enumerate(pending):
        when, last = repeated(node)
        if node.action is None:
            drawing.node(f"n{number}", label="start", style="rounded", color=colour.MUTED)
        else:
            drawing.node(f"n{number}", label=f"{_wrapped(node.label)}\n{when}{' …' * last.cut}")
        for edge in (edge for edge in last.edges if edge.child in kept):
            seen = _edge_label(edge) if last.edges[1:] else "then"
            # Graphviz puts a label beside its edge, where it may seem to be a neighbour's; this one is in the edge.
            child, width = len(pending), f"{0.6 + 2 * edge.probability:.2f}"
            drawing.node(f"seen{child}", label=seen, **_SEEN)
            drawing.edge(f"n{number}", f"seen{child}", arrowhead="none", headport="w", penwidth=width)
            drawing.edge(f"seen{child}", f"n{child}", tailport="e", penwidth=width)
            pending.append(edge.child)
        if rare := [edge.probability for edge in last.edges if edge.child not in kept]:
            drawing.node(
                f"rare{number}", label=f"{len(rare)} rarer", shape="plain", style="", fontcolor=colour.MUTED
            )
            drawing.edge(f"n{number}", f"rare{number}", label=percent(sum(rare)), style="dotted")
    return drawing


def _edge_label(edge: Edge) -> str:
    first, *others = map(_wrapped, ways(edge))
    more = [f"or {len(others) - 2} more"] * (len(others) > 2)
    return "\n".join([first, *(f"or {way}" for way in others[:2]), *more, percent(edge.probability)])


def _wrapped(text: str) -> str:
    return textwrap.fill(shortened(text, 140), 40)
