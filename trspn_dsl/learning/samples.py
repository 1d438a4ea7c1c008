"""Small stand-ins for the data, on which starts are made and compared."""

import numpy as np

from ..data.dataset import Dataset
from ..network.expressions import Row
from ..network.ir import Network

WINDOW = 48
FEW_ROWS = 4_000


def sample_of(network: Network, data: Dataset, rows: int) -> Dataset:
    """About `rows` rows: whole subjects, or stretches of long records."""
    if data.rows <= min(1.5 * rows, FEW_ROWS):
        return data
    # A pass takes a step for each slice of the longest record, however few records there are.
    if data.longest > 2 * WINDOW and _starts_anywhere(network):
        return windows(data, rows)
    data = data.thin(rows) if data.rows > 1.5 * rows else data
    if data.rows <= 2 * rows:
        return data
    return _stretches(data, data.starts, np.minimum(data.lengths, max(rows // len(data), WINDOW)))


def windows(data: Dataset, rows: int) -> Dataset:
    """Evenly spaced stretches, each as a record of its own."""
    counts = -(-data.lengths // WINDOW)
    offsets = WINDOW * (np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts))
    lengths = np.minimum(np.repeat(data.lengths, counts) - offsets, WINDOW)
    every = max(round(data.rows / rows), 1)
    return _stretches(data, (np.repeat(data.starts, counts) + offsets)[::every], lengths[::every])


def _stretches(data: Dataset, starts: np.ndarray, lengths: np.ndarray) -> Dataset:
    rows = np.arange(lengths.sum()) + np.repeat(starts - np.cumsum(lengths) + lengths, lengths)
    return Dataset({name: column[rows] for name, column in data.columns.items()}, lengths, data.label_sets)


def _starts_anywhere(network: Network) -> bool:
    """Whether a stretch from the middle of a record is like a record: nothing reads t, or fixes slice 0."""
    results = [case.result for rule in network.first if rule.initial for case in rule.cases]
    return not any(map(network.reads_time, network.rules.values())) and all(
        isinstance(result, Row) and network.parameters[result.name].unknown.all() for result in results
    )
