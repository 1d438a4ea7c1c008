"""hmmlearn in scaling mode. It has no inputs; for blanks, its emission methods are overridden."""

from functools import reduce
from typing import Any

import numpy as np
from hmmlearn.base import BaseHMM
from hmmlearn.hmm import CategoricalHMM, GaussianHMM

from ..workloads import Workload
from . import Tasks


class BlankGaussianHMM(GaussianHMM):
    """Takes rows of (recorded, x, x^2), with zeros for a blank."""

    def _check_and_set_n_features(self, X: np.ndarray) -> None:
        self.n_features = X.shape[1] // 3

    def _compute_log_likelihood(self, X: np.ndarray) -> np.ndarray:
        means, variances = self.means_, self._covars_
        constant = -0.5 * (means**2 / variances + np.log(2 * np.pi * variances))
        return X @ np.hstack([constant, means / variances, -0.5 / variances]).T

    def _accumulate_sufficient_statistics(
        self, stats: dict, X: np.ndarray, lattice: Any, posteriors: Any, *rest: Any
    ) -> None:
        BaseHMM._accumulate_sufficient_statistics(self, stats, X, lattice, posteriors, *rest)
        stats["sums"] = stats.get("sums", 0) + posteriors.T @ X

    def _do_mstep(self, stats: dict) -> None:
        self.startprob_ = stats["start"] / stats["start"].sum()
        self.transmat_ = stats["trans"] / stats["trans"].sum(axis=1, keepdims=True)
        weight, first, second = np.hsplit(stats["sums"], 3)
        self.means_, self._covars_ = first / weight, second / weight - (first / weight) ** 2


def tasks(w: Workload) -> Tasks:
    if w.inputs is not None:
        return {}
    start, transitions, tables = w.flat()
    options = {"n_components": len(start), "implementation": "scaling", "init_params": "", "n_iter": 1}
    if tables:
        joint = reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), tables)
        X = np.ravel_multi_index([column for *_, column in w.sensors], [t.shape[1] for t in tables])[:, None]
    elif w.has_blanks:
        X = np.nan_to_num(np.hstack([w.values == w.values, w.values, w.values**2]))
    else:
        X = w.values

    def fresh() -> Any:
        if tables:
            model = CategoricalHMM(n_features=joint.shape[1], **options)
            model.emissionprob_ = joint
        else:
            model = (BlankGaussianHMM if w.has_blanks else GaussianHMM)(covariance_type="diag", **options)
            model.means_, model.covars_ = w.means, w.sds**2
        model.startprob_, model.transmat_ = start, transitions[0]
        return model

    def updated(fitted: Any) -> np.ndarray:
        return np.append(w.first_chain(fitted.startprob_), fitted.transmat_ if len(w.shape) == 1 else [])

    model = fresh()
    return {
        "likelihood": (lambda: model.score(X, w.lengths), float),
        "smoothing": (lambda: model.predict_proba(X, w.lengths), w.first_chain),
        "decoding": (lambda: model.predict(X, w.lengths), lambda path: np.unravel_index(path, w.shape)[0]),
        "EM pass": (lambda: fresh().fit(X, w.lengths), updated),
    }
