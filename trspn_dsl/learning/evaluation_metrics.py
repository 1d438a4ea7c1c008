"""Scores of one-step predictions, and the two baselines that every model is shown beside.

A prediction is an array with a column for each row of data. For a finite variable it holds the labels'
probabilities. For a real or count it holds the mean, and whether the central interval held the value.
"""

from statistics import NormalDist

import numpy as np

from ..extras import need

SAME, COMMON = "same as last time", "most common"
METRICS = ("auroc", "f1", "f1_weighted", "brier", "rmse", "coverage")


def label_scores(truth: np.ndarray, probabilities: np.ndarray, ranked: bool = True) -> dict[str, float]:
    """AUROC is one against the rest, averaged over the labels that occur, and F1 is for the likeliest label.

    The Brier score of two labels is that of either, and of more the sum over them. Unless the probabilities
    are `ranked`, only their likeliest label counts for AUROC.
    """
    metrics = need("sklearn.metrics", "evaluate")
    labels = np.arange(len(probabilities))[:, None]
    hits, guess = labels == truth, probabilities.argmax(axis=0)
    # Rounding errors must not break ties.
    mantissas, exponents = np.frexp(probabilities)
    ranks = np.ldexp(mantissas.round(12), exponents) if ranked else labels == guess
    varied = [label for label, hit in enumerate(hits) if 0 < hit.sum() < len(truth)]
    # Two labels have one curve.
    areas = [metrics.roc_auc_score(hits[label], ranks[label]) for label in varied[len(labels) == 2 :]]
    f1 = metrics.f1_score(truth, guess, labels=labels[:, 0], average=None, zero_division=np.nan)
    return {
        "auroc": float(np.mean(areas)) if areas else np.nan,
        "f1": float(np.nanmean(f1)),
        "f1_weighted": float(np.nansum(f1 * hits.mean(axis=1))),
        "brier": float(np.square(probabilities - hits).sum() / len(truth) / (2 if len(labels) == 2 else 1)),
    }


def number_scores(truth: np.ndarray, prediction: np.ndarray) -> dict[str, float]:
    mean, covered = prediction
    return {"rmse": float(np.sqrt(np.mean(np.square(mean - truth)))), "coverage": float(covered.mean())}


def covered(below: np.ndarray, upto: np.ndarray, level: float) -> np.ndarray:
    """Whether a value lies between the two central quantiles, from the chances of less and of no more."""
    tail = (1 - level) / 2
    return (upto >= tail) & (below < 1 - tail)


def label_baselines(
    truth: np.ndarray, last: np.ndarray, train: np.ndarray, size: int
) -> dict[str, np.ndarray]:
    """The last label with certainty, and the labels' shares in the `train` rows, for the other rows."""
    labels = np.arange(size)[:, None]
    counts = (labels == truth[train]).sum(axis=1, keepdims=True)
    shares = counts / counts.sum() if counts.any() else np.full((size, 1), 1 / size)
    return {SAME: 1.0 * (labels == last[~train]), COMMON: shares.repeat((~train).sum(), axis=1)}


def number_baselines(
    truth: np.ndarray, last: np.ndarray, train: np.ndarray, level: float
) -> dict[str, np.ndarray]:
    """The last reading, and the mean of the `train` rows, with normal intervals from their errors there."""
    width = NormalDist().inv_cdf((1 + level) / 2)
    baselines = {}
    for name, guess in ((SAME, last), (COMMON, np.full(len(truth), _mean(truth[train])))):
        error = np.abs(truth - guess)
        inside = error[~train] <= width * np.sqrt(_mean(np.square(error[train])))
        baselines[name] = np.stack([guess[~train], inside])
    return baselines


def _mean(values: np.ndarray) -> float:
    recorded = values[~np.isnan(values)]
    return recorded.mean() if len(recorded) else np.nan
