"""One slice of ancestral sampling, for a batch of particles.

Every array broadcasts against the others and the noise: positions for a finite variable, floats for a real
or a count. `values` holds one slice by name. `past` holds what the next slice may read, by its spelling in a
header: "prev(z)", "last(hr)", "recent(hr, 4)". `fixed` holds floats, with NaN where a rule is to be followed.
"""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ..network.expressions import Parent
from ..network.ir import Network
from ..network.rulecode import compiled_rules
from ..runtime.rules import Params, Rule, RuleFault
from .noise import Noise, pick, thresholds

Arrays = dict[str, np.ndarray]

# A table with more entries than this is not built: its rule is evaluated at the particles.
_TABLE_ENTRIES, _TIMED_ENTRIES = 1 << 18, 1 << 23


def weight_of(parent: Parent) -> str:
    """The entry of `past` that holds the total weight behind a `recent` mean."""
    return f"weight of {parent}"


class Stepper:
    """Draws the variables in `names` (by default, all that have rules). Their parents are drawn or fixed.

    If t is known to stay under `slices`, tables that change with time are computed for all slices at once.
    """

    def __init__(
        self,
        network: Network,
        params: Params,
        names: Collection[str] | None = None,
        slices: int | None = None,
    ) -> None:
        self.network, self.params, self.slices = network, params, slices
        compiled = compiled_rules(network)
        first, later = (
            [rule for rule in stage if names is None or any(child in names for child in rule.children)]
            for stage in (network.first, network.later)
        )
        self.first, self.later = ([compiled[rule.key] for rule in stage] for stage in (first, later))
        arcs = dict.fromkeys(parent for rule in first + later for parent in rule.parents)
        self.carried = {str(parent): parent for parent in arcs if parent.lag != "now"}
        self._tables: dict[str, Any] = {}

    def origin(self) -> Arrays:
        """The past of slice 0."""
        past = {}
        for name, parent in self.carried.items():
            past[name] = np.array(0 if self.network.is_finite(parent.variable) else np.nan)
            if parent.lag == "recent":
                past[weight_of(parent)] = np.array(0.0)
        return past

    def rules(self, t: Any) -> list[Rule]:
        """The rules of slice t, parents first. An array of t holds only 0, or no 0."""
        return self.first if np.ravel(t)[0] == 0 else self.later

    def step(self, t: Any, past: Arrays, fixed: Mapping[str, Any], noise: Noise) -> Arrays:
        """The values of slice t. An input or rule-less action that is not in `fixed` is left out."""
        values = self.given(fixed)
        for rule in self.rules(t):
            values.update(self.draw(rule, t, past, values, fixed, noise))
        return values

    def given(self, fixed: Mapping[str, Any]) -> Arrays:
        """`fixed` as values, with a finite blank at -1."""
        return {name: self._typed(name, value) for name, value in fixed.items()}

    def draw(
        self, rule: Rule, t: Any, past: Arrays, values: Arrays, fixed: Mapping[str, Any], noise: Noise
    ) -> Arrays:
        """The children of one rule."""
        free = {child: np.isnan(fixed[child]) for child in rule.children if child in fixed}
        needed: Any = True
        if len(free) == len(rule.children):
            needed = np.any(np.broadcast_arrays(*free.values()), axis=0)
            if not needed.any():
                return {child: self._typed(child, fixed[child]) for child in rule.children}
        if rule.size:
            draws = [self._label(rule, t, past, values, needed, noise.uniform(rule.key))]
        else:
            result = noise.draw(rule.key, self.distribution(rule, t, past, values, needed))
            draws = list(np.moveaxis(result, -1, 0)) if rule.children[1:] else [result]
        return {
            child: np.where(free[child], drawn, self._typed(child, fixed[child])) if child in free else drawn
            for child, drawn in zip(rule.children, draws)
        }

    def distribution(self, rule: Rule, t: Any, past: Arrays, values: Arrays, needed: Any = True) -> Any:
        """The rule at each particle: probabilities on a further axis, or a `Density`."""
        return rule.evaluate(
            self.params, t if rule.timed else 0, *_parents(rule, past, values), needed=needed
        )

    def advance(self, past: Arrays, values: Arrays) -> Arrays:
        """The past of the next slice. Generated values count as recorded."""
        following = {}
        for name, parent in self.carried.items():
            value = values[parent.variable]
            if parent.lag == "prev":
                following[name] = value
                continue
            blank = np.isnan(value)
            gaps = blank.any()
            if parent.lag == "recent":
                weight = past[weight_of(parent)] * 0.5 ** (1 / parent.half_life) + (~blank if gaps else 1)
                following[weight_of(parent)] = weight
                value = np.where(weight > 1, past[name] + (value - past[name]) / np.maximum(weight, 1), value)
            following[name] = np.where(blank, past[name], value) if gaps else value
        return following

    def _typed(self, name: str, value: Any) -> np.ndarray:
        value = np.asarray(value)
        if not self.network.is_finite(name):
            return value.astype(float, copy=False)
        return (np.fmax(value, -1) if value.dtype.kind == "f" else value).astype(np.intp, copy=False)

    def _label(self, rule: Rule, t: Any, past: Arrays, values: Arrays, needed: Any, u: np.ndarray) -> Any:
        if rule.key not in self._tables:
            self._tables[rule.key] = self._table(rule)
        sums, axes = self._tables[rule.key], list(zip(rule.sizes.values(), _parents(rule, past, values)))
        if sums is not None and rule.timed:
            axes.append((sums.shape[-2], t - (rule not in self.first)))
        elif sums is None and not rule.reads_data and np.ndim(t) == 0 and _cells(rule) <= u.size:
            sums = thresholds(rule.table(self.params, t))
        if sums is None:
            sums = thresholds(self.distribution(rule, t, past, values, needed))
            return pick(sums, np.arange(sums.size // rule.size).reshape(sums.shape[:-1]), u)
        cells: Any = 0
        for i, (size, position) in enumerate(axes):
            cells = cells * size + position if i else position
        return pick(sums, cells, u)

    def _table(self, rule: Rule) -> np.ndarray | None:
        """The rule's thresholds for all its cells, and all its slices if it reads t, where they are few."""
        if rule.reads_data or _cells(rule) * rule.size > _TABLE_ENTRIES:
            return None
        if not rule.timed:
            return thresholds(rule.table(self.params))
        if self.slices is None or _cells(rule) * rule.size * self.slices > _TIMED_ENTRIES:
            return None
        times = np.arange(rule not in self.first, self.slices if rule in self.later else 1)
        try:
            return thresholds(rule.table(self.params, times))
        except RuleFault:
            # `do` may cut the rule in the slice at fault.
            return None


def _cells(rule: Rule) -> int:
    return math.prod(rule.sizes.values())


def _parents(rule: Rule, past: Arrays, values: Arrays) -> list[np.ndarray]:
    return [values[arc.variable] if arc.lag == "now" else past[arc.name] for arc in rule.parents]
