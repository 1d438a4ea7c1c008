"""pomegranate's DenseHMM in float32, a batch for each length. It has no inputs, and its HMM takes no blanks here."""

from typing import Any

import numpy as np
import torch
from pomegranate.distributions import Categorical, Normal
from pomegranate.hmm import DenseHMM

from ..workloads import Workload
from . import Tasks


def tasks(w: Workload) -> Tasks:
    if w.inputs is not None or w.has_blanks:
        return {}
    start, transitions, tables = w.flat()
    [(rows, _)] = w.batches(w.lengths)
    X = torch.tensor(
        (np.stack([y for *_, y in w.sensors], 1) if tables else w.values.astype(np.float32))[rows]
    )

    def single(array: Any) -> torch.Tensor:
        return torch.tensor(np.array(array), dtype=torch.float32)

    def fresh() -> DenseHMM:
        if tables:
            leaves = [Categorical(single(rows), check_data=False) for rows in zip(*tables)]
        else:
            leaves = [
                Normal(single(m), single(s**2), "diag", check_data=False) for m, s in zip(w.means, w.sds)
            ]
        ends = torch.ones(len(start)) / len(start)
        return DenseHMM(leaves, single(transitions[0]), single(start), ends, check_data=False)

    def em() -> DenseHMM:
        learner.summarize(X)
        learner.from_summaries()
        return learner

    def updated(_: DenseHMM) -> np.ndarray:
        """One pass from the first parameters, since the timed passes go on from each other."""
        model = fresh()
        model.summarize(X)
        counts = model._xw_sum.numpy()
        moves = counts / counts.sum(axis=1, keepdims=True) if len(w.shape) == 1 else []
        return np.append(w.first_chain(model._xw_starts_sum.numpy()) / len(X), moves)

    model, learner = fresh(), fresh()
    return {
        # Every state ends with the same probability, which is taken out again.
        "likelihood": (
            lambda: model.log_probability(X),
            lambda x: x.double().sum().item() + len(X) * np.log(len(start)),
        ),
        "smoothing": (lambda: model.predict_proba(X), lambda x: w.first_chain(x.numpy().reshape(w.rows, -1))),
        "decoding": (lambda: model.viterbi(X), lambda x: np.unravel_index(x.numpy().ravel(), w.shape)[0]),
        "EM pass": (em, updated),
    }
