"""An unrolled RSPN, evaluated node by node in log space, and the flows of Algorithm 2 of Dejl et al. (2022).

This is the network as the paper defines it, for study and for verification. The generated code computes the
same function far faster.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..errors import DataError, Error
from ..network.interpret import result_log_density
from ..network.textbook import log_sum
from .cells import Place, components, parameters_of
from .evidence import Record, Tables, read_record
from .nodes import Cell, Identifier, Leaf, Node, Product, Sum

Evidence = Record | Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Flows:
    """What reaches each node, and passes along each weighted edge, of 1 that enters at the root.

    `nodes` adds up the copies that share an identifier. `slices` has each slice's flow through each cell;
    a finite leaf shares its flow among the labels that the record allows.
    """

    log_likelihood: float
    nodes: Mapping[Identifier, float]
    slices: Sequence[Mapping[Cell, float]]

    @property
    def cells(self) -> dict[Cell, float]:
        """The expected count of each cell: the flows of all its copies, added."""
        totals = defaultdict[Cell, float](float)
        for flows in self.slices:
            for cell, flow in flows.items():
                totals[cell] += flow
        return dict(totals)


@dataclass(frozen=True, eq=False)
class Graph:
    """`nodes` has children before their parents. `given` lists the cells that are conditioned on.

    Methods take one record: for each recorded variable a list of `length` cells, each a label, a list of
    labels, a number, or None for a blank.
    """

    length: int
    nodes: tuple[Node, ...]
    given: tuple[tuple[str, int], ...]
    tables: Tables = field(repr=False)

    def __repr__(self) -> str:
        sums, products, leaves = (
            sum(isinstance(n, kind) for n in self.nodes) for kind in (Sum, Product, Leaf)
        )
        return f"<Graph of {self.length} slices: {sums:,} sums, {products:,} products, {leaves:,} leaves>"

    @property
    def root(self) -> Node:
        return self.nodes[-1]

    def parameters(self, source: Cell | Leaf) -> tuple[Place, ...]:
        """The parameter entries behind a weight's cell or a leaf, each as a name and a position."""
        cell = source.cell if isinstance(source, Leaf) else source
        return parameters_of(self.tables, cell, isinstance(source, Leaf)) if cell else ()

    def log_values(self, record: Evidence) -> dict[Node, float]:
        """The log of every node's value. A variable that the record leaves out has leaves worth 1."""
        record = self._record(record)
        values: dict[Node, float] = {}
        for node in self.nodes:
            if isinstance(node, Product):
                values[node] = sum([values[child] for child in node.children])
            elif isinstance(node, Sum):
                values[node] = log_sum(self._terms(node, values, record))
            else:
                values[node] = self._leaf(node, record)
        return values

    def log_likelihood(self, record: Evidence) -> float:
        return self._conditioned(self.log_values(record))

    def _conditioned(self, values: Mapping[Node, float]) -> float:
        """The root's value, divided by the even weights of what is conditioned on."""
        evenly = sum(math.log(len(self.tables.network.domain(name))) for name, _ in self.given)
        return values[self.root] + evenly

    def flows(self, record: Evidence) -> Flows:
        """A sum splits its flow in proportion to weight times value. A product hands all of it to each child."""
        record = self._record(record)
        values = self.log_values(record)
        if values[self.root] == -math.inf:
            raise DataError("the record is impossible, so nothing flows")
        arriving = defaultdict[Node, float](float, {self.root: 1.0})
        totals = defaultdict[Identifier, float](float)
        slices = [defaultdict[Cell, float](float) for _ in range(self.length)]
        for node in reversed(self.nodes):
            if not (flow := arriving.get(node)):
                continue
            totals[node.identifier] += flow
            if isinstance(node, Leaf):
                for cell, share in self._shares(node, record).items():
                    slices[node.t][cell] += flow * share
                continue
            shares = [1.0] * len(node.children)
            if isinstance(node, Sum):
                shares = [math.exp(term - values[node]) for term in self._terms(node, values, record)]
                for cell, share in zip(node.cells, shares):
                    slices[node.t][cell] += flow * share
            for child, share in zip(node.children, shares):
                arriving[child] += flow * share
        return Flows(self._conditioned(values), dict(totals), [dict(flows) for flows in slices])

    def _record(self, record: Evidence) -> Record:
        if not isinstance(record, Record):
            if not hasattr(record, "items"):
                raise Error("a record is a mapping from each recorded variable to a list of its cells")
            record = read_record(self.tables.network, self.length, dict(record.items()))
        for name, t in self.given:
            if len(record.labels[name][t]) != 1:
                raise DataError(f"{name} is conditioned on, so it needs one label in slice {t}")
        return record

    def _terms(self, node: Sum, values: Mapping[Node, float], record: Record) -> list[float]:
        below = [values[child] for child in node.children]
        if max(below) == -math.inf:
            return below
        weights: Sequence[float] = node.weights
        if math.isnan(sum(weights)):
            weights = [self._weight(cell, node, record) for cell in node.cells]
        return [math.log(weight) + value if weight else -math.inf for weight, value in zip(weights, below)]

    def _weight(self, cell: Cell, node: Sum, record: Record) -> float:
        assert cell.entry is not None
        if not node.mixture:
            rule = self.tables.network.rules[cell.rule]
            return self.tables.row(rule, node.t, cell.parents, record)[cell.entry]
        weights = [1.0] if self._blank(node, record) else components(self.tables, cell, node.t, record)[0]
        return weights[cell.entry] if cell.entry < len(weights) else 0.0

    def _leaf(self, leaf: Leaf, record: Record) -> float:
        cell, t, allowed = leaf.cell, leaf.t, record.labels.get(leaf.variables[0])
        if cell is None:
            return 0.0 if allowed and leaf.position in allowed[t] else -math.inf
        rule = self.tables.network.rules[cell.rule]
        if allowed:
            row = self.tables.row(rule, t, cell.parents, record)
            total = math.fsum(row[position] for position in allowed[t])
            return math.log(total) if total else -math.inf
        if cell.entry is None or self._blank(leaf, record):
            return self.tables.log_density(rule, t, cell.parents, record)
        _, parts = components(self.tables, cell, t, record)
        if cell.entry >= len(parts):
            return 0.0
        context = self.tables.context(rule, t, cell.parents, record)
        return result_log_density(parts[cell.entry], context, [record.numbers[x][t] for x in leaf.variables])

    def _shares(self, leaf: Leaf, record: Record) -> dict[Cell, float]:
        """How a leaf's flow is counted. That of a mixture's component was counted on the edge above it."""
        cell, allowed = leaf.cell, record.labels.get(leaf.variables[0])
        if cell is None or cell.entry is not None:
            return {}
        if not allowed:
            return {cell: 1.0}
        row = self.tables.row(self.tables.network.rules[cell.rule], leaf.t, cell.parents, record)
        total = math.fsum(row[position] for position in allowed[leaf.t])
        return {cell._replace(entry=position): row[position] / total for position in allowed[leaf.t]}

    @staticmethod
    def _blank(node: Sum | Leaf, record: Record) -> bool:
        return all(math.isnan(record.numbers[name][node.t]) for name in node.variables)
