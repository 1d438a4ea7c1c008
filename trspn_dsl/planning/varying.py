"""The same model with one number changed, and nothing compiled again."""

import re
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from ..errors import Error
from ..network.bound import Bound
from ..network.ir import Parameter
from ..syntax.wording import nearest

_CELL = re.compile(r"(.+?)\[([^\[\]]+)\]")


@dataclass(frozen=True, eq=False)
class Knob:
    """One cell of a parameter, or the discount."""

    name: str
    bound: Bound
    parameter: Parameter | None
    cell: tuple[int, ...] = ()

    @property
    def value(self) -> float:
        if self.parameter is None:
            return self.bound.network.discount
        return float(self.bound.params[self.parameter.name][self.cell])

    def checked(self, value: Any) -> float:
        kind = self.parameter.kind if self.parameter else "prob"
        if isinstance(value, bool) or not isinstance(value, Real) or not abs(float(value)) < np.inf:
            raise Error(f"{self.name} can be varied only over finite numbers, and {value!r} is none")
        if kind in ("prob", "dist") and not 0 <= float(value) <= 1 or kind == "positive" and value <= 0:
            raise Error(
                f"{self.name} must {'be positive' if kind == 'positive' else 'lie in [0, 1]'}, and not be {value}"
            )
        return float(value)

    def turned(self, value: float) -> Bound:
        """The other cells of a distribution keep their proportions, and those of a covariance its symmetry."""
        if self.parameter is None:
            return replace(self.bound, network=replace(self.bound.network, discount=value))
        array = self.bound.params[self.parameter.name].copy()
        if self.parameter.kind == "dist":
            row = array[self.cell[:-1]]
            row[self.cell[-1]] = 0
            if not row.any() and value < 1:
                raise Error(
                    f"{self.name} is the only outcome of its row, so nothing can take up what it loses"
                )
            row *= (1 - value) / (row.sum() or 1)
        if self.parameter.kind == "covariance":
            array[(*self.cell[:-2], self.cell[-1], self.cell[-2])] = value
        array[self.cell] = value
        return with_values(self.bound, self.parameter.name, array)


def with_values(bound: Bound, name: str, array: np.ndarray) -> Bound:
    return replace(bound, estimates=replace(bound.estimates, values={**bound.estimates.values, name: array}))


def knob(bound: Bound, name: Any) -> Knob:
    """`name` is a parameter, a cell such as "closure[small]", or "discount"."""
    network = bound.network
    if name == "discount":
        return Knob(name, bound, None)
    cell = None if name in network.parameters else _CELL.fullmatch(str(name))
    stem, labels = (
        (cell[1], [label.strip().strip('"') for label in cell[2].split(",")]) if cell else (name, [])
    )
    if stem in network.formulas:
        raise Error(f"{stem} is computed from other parameters or from t; vary one of those")
    if stem in network.constants or stem == "horizon":
        raise Error(
            f"{stem} is fixed when compiling; declare it with `param`, or load the model again with --set"
        )
    if stem not in network.parameters:
        known = [*network.parameters, "discount"]
        hint = nearest(str(stem), known) or f"these can be varied: {', '.join(known[:30])}"
        raise Error(f"{network.source.file} has no parameter called {stem!r}; {hint}")
    parameter = network.parameters[stem]
    positions = [axis.domain.position(label) for axis, label in zip(parameter.axes, labels)]
    if len(labels) != len(parameter.axes) or None in positions:
        example = ", ".join(axis.domain.labels[-1] for axis in parameter.axes)
        raise Error(
            f"{name} is not one number of {stem}; name one, as in {f'{stem}[{example}]' if example else stem}"
        )
    return Knob(name, bound, parameter, tuple(position or 0 for position in positions))
