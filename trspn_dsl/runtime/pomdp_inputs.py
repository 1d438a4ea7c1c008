"""The inputs of a plan: one value for every slice, or a list by slice."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .errors import Error
from .history import summary_before
from .pomdp_layout import Layout
from .rules import Arc


def encoded_value(layout: Layout, name: str, value: Any) -> float:
    """A value as users write it, as a position in its domain or as a number. A blank is NaN."""
    variable = layout.variables[name]
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return layout.defaults.get(name, math.nan)
    number = isinstance(value, int | float) and abs(value) < 1e300
    if not variable.labels:
        if number and (variable.kind == "real" or (value >= 0 and value == int(value))):
            return float(value)
        raise Error(f"{name} takes a {'number' if variable.kind == 'real' else 'count'}, not {value!r}")
    if number and name in layout.cuts:
        return float(np.searchsorted(layout.cuts[name], value, "right"))
    spellings = [value] if isinstance(value, str) else []
    if number and value == int(value):
        spellings = [str(int(value)), {0: "false", 1: "true"}.get(int(value), "")]
    for spelling in spellings:
        if spelling in variable.labels:
            return variable.labels.index(spelling)
    shown = ", ".join(variable.labels[:12]) + ", ..." * (len(variable.labels) > 12)
    raise Error(f"{name} has no label {value!r}; its labels are {shown}")


class Inputs:
    def __init__(self, layout: Layout, given: Mapping[str, Any] | None) -> None:
        self.layout = layout
        names = layout.named("input")
        if not isinstance(given, Mapping | None):
            raise Error(f"inputs must map each input's name to a value or a list, not be {given!r}")
        for name in given or {}:
            if name not in names:
                known = f"its inputs are {', '.join(names)}" if names else "it has none"
                raise Error(f"{layout.file} has no input called {name!r}; {known}")
        self.values = {name: self._encoded(name, (given or {}).get(name)) for name in names}

    def _encoded(self, name: str, given: Any) -> float | list[float]:
        if isinstance(given, str | Mapping) or not np.iterable(given):
            return encoded_value(self.layout, name, given)
        if name in self.layout.static:
            raise Error(f"{name} is static, so it takes one value and not a list")
        if self.layout.horizon is None:
            raise Error(f"a list by slice for {name} needs a horizon; give one value, or set horizon")
        return [encoded_value(self.layout, name, value) for value in given]

    def varies(self, arc: Arc) -> bool:
        if arc.variable not in self.values:
            return False
        return isinstance(self.values[arc.variable], list)

    def at(self, name: str, t: int) -> float:
        """NaN for a blank, and past the end of a list."""
        values = self.values[name]
        if not isinstance(values, list):
            return values
        return values[t] if t < len(values) else math.nan

    def read(self, arc: Arc, t: int) -> float:
        """What a rule of slice t gets for this parent."""
        name, finite = arc.variable, bool(self.layout.variables[arc.variable].labels)
        if arc.lag != "now" and t == 0:
            return 0 if finite else math.nan
        if arc.lag in ("last", "recent"):
            return self._summary(arc, t)
        t -= arc.lag == "prev"
        values, value = self.values[name], self.at(name, t)
        if isinstance(values, list) and t >= len(values):
            raise Error(f"{name} is read in slice {t}, but its list has only {len(values)} values")
        if math.isnan(value) and (finite or not isinstance(values, list)):
            raise Error(
                f"the input {name} is read in slice {t} and has no value; give it with --input {name}=VALUE "
                "(in Python, inputs=)"
            )
        return value

    def _summary(self, arc: Arc, t: int) -> float:
        if not self.varies(arc):
            return self.read(Arc(arc.variable, arc.variable), t)
        values = np.array([self.at(arc.variable, s) for s in range(t + 1)])
        return summary_before(values, np.array([t + 1]), arc.half_life)[t]
