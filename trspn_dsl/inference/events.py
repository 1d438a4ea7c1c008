"""The events and conditions of `probability`: for some cells, the outcomes that each may take."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import Error
from ..network.ir import Network, Variable
from .settings import cell_named, encode_value, entries

Cell = tuple[str, int]


@dataclass(frozen=True)
class Outcomes:
    """Some positions or numbers; or, with no `points`, the numbers above `low` and up to `high`."""

    points: tuple[float, ...] | None = None
    low: float = -math.inf
    high: float = math.inf

    def __and__(self, other: "Outcomes") -> "Outcomes":
        if self.points is not None:
            return Outcomes(tuple(point for point in self.points if other.hold(point)))
        if other.points is not None:
            return other & self
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Outcomes(None, low, high) if low < high else Outcomes(())

    def hold(self, values: Any) -> Any:
        if self.points is None:
            return (values > self.low) & (values <= self.high)
        return np.isin(values, self.points)


Evidence = dict[Cell, Outcomes]


def read_evidence(network: Network, argument: Any, title: str) -> Evidence:
    """A dict such as {("size", 6): "null"}, with a list for "any of these", or a pandas Interval."""
    evidence: Evidence = {}
    for key, value in entries(argument, title).items():
        variable, t = cell_named(network, key)
        if t is None:
            raise Error(f"{title} must name a slice of {variable.name}, as in ({variable.name!r}, 0)")
        evidence[variable.name, t] = outcomes_of(variable, value)
    return evidence


def outcomes_of(variable: Variable, value: Any) -> Outcomes:
    if isinstance(value, Outcomes):
        return value
    if isinstance(value, pd.Interval):
        return between(variable, value.left, value.right, value.closed_left, value.closed_right)
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    values = value if several and getattr(value, "ndim", 1) > 0 else [np.asarray(value, object)[()]]
    return Outcomes(tuple(sorted({encode_value(variable, item) for item in values})))


def between(variable: Variable, low: Any, high: Any, with_low: bool, with_high: bool) -> Outcomes:
    """The numbers, or the labels in their domain's order, between two ends that may be infinite."""
    domain = variable.domain

    def end(value: Any) -> float:
        if domain is not None and domain.kind == "labels" and value not in (-math.inf, math.inf):
            if variable.cuts and domain.position(value) is None:
                raise Error(
                    f"{variable.name} keeps only its labels; compare it with one of them, not {value}"
                )
            return encode_value(variable, value)
        if domain is not None and (position := domain.position(value)) is not None:
            return position
        try:
            if not math.isnan(number := float(value)):
                return number - (domain.start if domain else 0)
        except (TypeError, ValueError):
            pass
        raise Error(f"{variable.name} cannot be compared with {value!r}")

    # The number just below an end turns "from" into "above", and "below" into "up to".
    above, upto = (
        math.nextafter(end(value), -math.inf) if moved else end(value)
        for value, moved in ((low, with_low), (high, not with_high))
    )
    outcomes = Outcomes(None, above, upto) & Outcomes()
    return outcomes if domain is None else Outcomes(tuple(range(len(domain)))) & outcomes


def both(one: Evidence, other: Evidence) -> Evidence:
    return one | {cell: one[cell] & outcomes if cell in one else outcomes for cell, outcomes in other.items()}
