"""Unknowns in which the likelihood jumps, such as a guard's threshold, are found by trying values."""

from collections.abc import Callable

import numpy as np

from ..network.expressions import Number
from ..network.ir import Network
from ..network.rulecode import compiled_rules
from .clustering import Guesser
from .layout import Layout

QUANTILES = np.linspace(0, 1, 21)


def landmarks(network: Network, guesser: Guesser, name: str) -> np.ndarray:
    """Values worth trying for a parameter: the sizes of whatever the rules that read it compute with."""
    kind = network.parameters[name].kind
    if kind in ("prob", "dist"):
        return QUANTILES[1:-1]
    marks = []
    for key, rule in network.rules.items():
        if name in network.parameters_of(rule):
            compiled = compiled_rules(network)[key]
            series = [*guesser.real_parents(compiled).values(), *[guesser.t] * compiled.timed]
            if not series:
                series = [np.arange(size + 1.0) for size in (compiled.size, *compiled.sizes.values())]
                series += [np.array([part.value]) for part in network.reads(rule) if isinstance(part, Number)]
                series += [guesser.data.columns.get(child, np.zeros(1)) * 1.0 for child in rule.children]
            marks += [np.nanquantile(values, QUANTILES) for values in series if not np.isnan(values).all()]
    found = np.unique(np.concatenate([*marks, [1.0]] if not marks or kind == "positive" else marks))
    return found[found > 0] if kind == "positive" else found


def searched(
    layout: Layout, theta: np.ndarray, marks: dict[str, np.ndarray], score: Callable[[np.ndarray], float]
) -> np.ndarray:
    """Each cell in turn at its best landmark, then ever closer in. `score` is -inf where theta is not valid."""
    best = score(theta)
    for name, values in marks.items():
        first, kind = layout.slices[name].start, layout.parameters[name].kind
        for cell in first + np.flatnonzero(layout.part(layout.free, name)):
            only, tried = np.arange(layout.size) == cell, {theta[cell]: best}
            span = max(np.ptp(values), 1.0)
            trials = [*values, *(theta[cell] + span * step for step in (-4, -1, 1, 4))]
            for _ in range(7):
                for value in trials:
                    inside = kind == "real" or (value > 0 and (kind == "positive" or value < 1))
                    if inside and value not in tried:
                        trial = layout.normalised(np.where(only, value, theta), only)
                        tried[value] = score(trial)
                        if tried[value] > best:
                            theta, best = trial, tried[value]
                points = np.array(sorted(tried))
                at = int(np.searchsorted(points, theta[cell]))
                sides = points[[max(at - 1, 0), min(at + 1, len(points) - 1)]]
                trials = [
                    theta[cell] + (side - theta[cell]) * part for side in sides for part in (1 / 3, 2 / 3)
                ]
    return theta
