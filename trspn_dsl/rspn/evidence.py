"""One subject's record, and the table rows that it calls for, worked out one number at a time."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from ..errors import DataError
from ..network import interpret
from ..network.expressions import Parent
from ..network.ir import Network, Rule


@dataclass(frozen=True)
class Record:
    """For each slice, `labels` has the positions that a finite variable may take (all of them for a blank),
    and `numbers` the value of a real or a count (NaN for a blank). Every variable is in one of the two."""

    length: int
    labels: Mapping[str, Sequence[tuple[int, ...]]]
    numbers: Mapping[str, Sequence[float]]

    def value(self, parent: Parent, t: int) -> float:
        """What a rule reads as a real or count parent in slice `t`."""
        column = self.numbers[parent.variable]
        if parent.lag in ("now", "prev"):
            slice_ = t - (parent.lag == "prev")
            return column[slice_] if slice_ >= 0 else math.nan
        recorded = [s for s in range(t) if not math.isnan(column[s])]
        if parent.lag == "last" or not recorded:
            return column[recorded[-1]] if recorded else math.nan
        weights = [0.5 ** ((recorded[-1] - s) / parent.half_life) for s in recorded]
        return math.fsum(weight * column[s] for weight, s in zip(weights, recorded)) / math.fsum(weights)

    def head(self, length: int) -> "Record":
        labels = {name: column[:length] for name, column in self.labels.items()}
        return Record(length, labels, {name: column[:length] for name, column in self.numbers.items()})

    def without(self, network: Network, cells: Iterable[tuple[str, int]]) -> "Record":
        """The record with these cells, each a variable and a slice, made blank."""
        labels = {name: list(column) for name, column in self.labels.items()}
        numbers = {name: list(column) for name, column in self.numbers.items()}
        for name, t in cells:
            if name in labels:
                labels[name][t] = tuple(range(len(network.domain(name))))
            else:
                numbers[name][t] = math.nan
        return Record(self.length, labels, numbers)


def read_record(network: Network, length: int, cells: Mapping[str, Sequence[Any]]) -> Record:
    """From a list for each recorded variable, of labels, lists of labels, numbers, or None for a blank."""
    for name, column in cells.items():
        if name not in network.variables:
            raise DataError(f"{network.name} has no variable called {name!r}")
        if isinstance(column, str) or not hasattr(column, "__len__") or len(column) != length:
            raise DataError(f"{name} needs a list of {length} cells, one for each slice")

    def positions(name: str, t: int, cell: Any) -> tuple[int, ...]:
        domain = network.domain(name)
        if cell is None or (isinstance(cell, float) and math.isnan(cell)):
            return tuple(range(len(domain)))
        found = {
            domain.position(member) for member in (cell if isinstance(cell, list | tuple | set) else [cell])
        }
        if None in found:
            raise DataError(f"{name} in slice {t} is {cell!r}; its labels are {', '.join(domain.labels)}")
        return tuple(sorted(position for position in found if position is not None))

    def number(name: str, t: int, cell: Any) -> float:
        if cell is None or (isinstance(cell, Real) and math.isnan(cell)):
            return math.nan
        count = network.variables[name].kind == "count"
        if not isinstance(cell, Real) or math.isinf(cell) or (count and (cell < 0 or cell % 1)):
            raise DataError(f"{name} in slice {t} is {cell!r}, which is no {'count' if count else 'number'}")
        return float(cell)

    columns = {name: list(enumerate(cells.get(name, [None] * length))) for name in network.variables}
    return Record(
        length,
        {
            name: [positions(name, *c) for c in column]
            for name, column in columns.items()
            if network.is_finite(name)
        },
        {
            name: [number(name, *c) for c in column]
            for name, column in columns.items()
            if not network.is_finite(name)
        },
    )


class Tables:
    """Each rule's rows from the scalar interpreter, which shares no arithmetic with generated code.

    A row is named by the `positions` of the rule's finite parents. Without a record, real parents are blank.
    """

    def __init__(self, network: Network, params: Mapping[str, Any]) -> None:
        self.network, self.params = network, params
        self.timed = {key: network.reads_time(rule) for key, rule in network.rules.items()}
        self.finite = {key: network.finite_parents(rule) for key, rule in network.rules.items()}
        self.real = {
            key: [p for p in rule.parents if p not in self.finite[key]] for key, rule in network.rules.items()
        }
        self._rows: dict[tuple, list[float]] = {}

    def context(
        self, rule: Rule, t: int, positions: Sequence[int], record: Record | None
    ) -> interpret.Context:
        parents: dict[Parent, float] = dict(zip(self.finite[rule.key], positions))
        parents |= {parent: record.value(parent, t) if record else math.nan for parent in self.real[rule.key]}
        return interpret.Context(self.network, self.params, t, parents)

    def row(self, rule: Rule, t: int, positions: tuple[int, ...], record: Record | None) -> list[float]:
        """The probabilities of a finite child."""
        reals = [repr(record.value(parent, t)) if record else "nan" for parent in self.real[rule.key]]
        key = (rule, t * self.timed[rule.key], positions, *reals)
        if key not in self._rows:
            self._rows[key] = interpret.probabilities(rule, self.context(rule, t, positions, record))
        return self._rows[key]

    def log_density(self, rule: Rule, t: int, positions: tuple[int, ...], record: Record) -> float:
        """Of the real or count children's cells. A blank is worth 1, whatever the rule would say."""
        values = [record.numbers[child][t] for child in rule.children]
        if all(map(math.isnan, values)):
            return 0.0
        return interpret.log_density(rule, self.context(rule, t, positions, record), values)
