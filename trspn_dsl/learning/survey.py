"""The few facts about the data that learning needs before its first pass."""

from functools import reduce

import numpy as np

from ..data.cohort import Records
from ..data.dataset import Dataset
from ..network.ir import Network
from .grams import Gram
from .maximising import Settings, merged

# An sd stays above this part of its variable's sd over all the data.
FLOOR = 1e-6


def survey(network: Network, data: Records, prior: float) -> Settings:
    names = tuple(name for name in network.variables if not network.is_finite(name))
    found = reduce(merged, data.map(_moments, names)) if names else {}
    means, floors = {}, {}
    for name in names:
        gram = found.get(name)
        mean = float(gram.mean.item()) if gram else 0.0
        sd = float(np.sqrt(gram.scatter.item() / gram.weight.item())) if gram else 0.0
        size = abs(mean) or 1.0
        # Rounding gives even constant data an sd, and no sd can be finer than the values' last digits.
        floor = max(FLOOR * sd, 1e-14 * size) if sd > 1e-14 * size else FLOOR * size
        means[name], floors[name], floors[f"log {name}"] = mean, floor, min(floor / size, FLOOR)
    return Settings(prior, means, floors, data.rows)


def _moments(part: Dataset, names: tuple[str, ...]) -> dict[str, Gram]:
    key = "moments", names
    if key not in part.cache:
        found = {}
        for name in names:
            values = part.columns.get(name, np.empty(0))
            values = values[~np.isnan(values)] if np.isnan(values.sum()) else values
            if count := len(values):
                mean, scatter = values.mean(keepdims=True), values.var(keepdims=True) * count
                found[name] = Gram(np.array([float(count)]), mean[None], scatter[None, None])
        part.cache[key] = found
    return part.cache[key]


def recorded_rows(network: Network, data: Records) -> int:
    """The number of rows that record something that the model explains: the sample size of BIC."""
    return sum(
        data.map(_recorded_rows, tuple(name for name in network.variables if name not in network.given))
    )


def _recorded_rows(part: Dataset, names: tuple[str, ...]) -> int:
    recorded = np.zeros(part.rows, bool)
    for column in (part.columns[name] for name in names if name in part.columns):
        recorded |= ~np.isnan(column) if column.dtype.kind == "f" else column >= 0
    return int(recorded.sum())
