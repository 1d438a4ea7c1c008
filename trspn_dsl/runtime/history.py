"""The summaries of a variable's past that a rule may read: last(x) and recent(x, half-life)."""

import numpy as np


def running_means(
    values: np.ndarray, lengths: np.ndarray, half_life: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For subjects laid end to end: the rows with a value, the weighted mean of the subject's values up to
    and including each of those rows, and the total weight then. A half-life of 0 keeps only the latest."""
    rows = np.flatnonzero(~np.isnan(values))
    sums, weights = values[rows], np.ones(len(rows))
    if half_life > 0:
        subjects = np.searchsorted(np.cumsum(lengths), rows, side="right")
        decay = np.exp2(-np.diff(rows, prepend=0) / half_life) * (np.diff(subjects, prepend=-1) == 0)
        # Each round doubles how far back the sums reach, until nothing earlier has any weight.
        reach = 1
        while decay.any():
            sums[reach:] += decay[reach:] * sums[:-reach]
            weights[reach:] += decay[reach:] * weights[:-reach]
            decay[reach:] = decay[reach:] * decay[:-reach]
            reach *= 2
    return rows, sums / weights, weights


def summary_before(values: np.ndarray, lengths: np.ndarray, half_life: float) -> np.ndarray:
    """Each row's summary of its subject's earlier rows; NaN where they hold no value."""
    rows, means, _ = running_means(values, lengths, half_life)
    recorded = ~np.isnan(values)
    latest = np.cumsum(recorded) - recorded - 1
    own = np.append(rows, -1)[latest] >= np.repeat(np.cumsum(lengths) - lengths, lengths)
    return np.where(own, np.append(means, np.nan)[latest], np.nan)
