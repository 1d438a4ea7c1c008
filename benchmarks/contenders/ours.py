"""trspnc, through `Model` on encoded data, including the making of each result."""

from typing import Any

import numpy as np
import pandas as pd

import trspn_dsl as trspn

from ..workloads import Workload
from . import Tasks


def _unknown(array: np.ndarray) -> str:
    """Zeros are part of the model's structure."""
    return "?" if array.all() else str(np.where(array > 0, "?", "0").tolist()).replace("'", "")


def model_and_table(w: Workload) -> tuple[trspn.Model, pd.DataFrame]:
    starts = np.repeat(np.cumsum(w.lengths) - w.lengths, w.lengths)
    table = {"id": np.repeat(np.arange(len(w.lengths)), w.lengths), "t": np.arange(w.rows) - starts}
    lines, params = [f"domain Z = 0..{w.shape[0] - 1}"], {}
    if w.inputs is not None:
        lines += [f"domain U = 0..{len(w.transitions[0]) - 1}", "input u : U"]
        table["u"] = w.inputs
    axes, parents = ("Z", "prev(z{0})") if w.inputs is None else ("U, Z", "u, prev(z{0})")
    for i, (start, transitions) in enumerate(zip(w.starts, w.transitions)):
        moves, read = transitions[0] if w.inputs is None else transitions, parents.format(i)
        params |= {f"start{i}": start, f"move{i}": moves}
        lines += [
            f"hidden z{i} : Z",
            f"param start{i} : dist(Z) = ?",
            f"param move{i}[{axes}] : dist(Z) = {_unknown(moves)}",
            f"initial z{i} ~ start{i}",
            f"z{i} | {read} ~ move{i}[{read}]",
        ]
    for i, (chains, probabilities, column) in enumerate(w.sensors):
        read, symbols = ", ".join(f"z{chain}" for chain in chains), f"0..{probabilities.shape[-1] - 1}"
        params[f"sensor{i}"], table[f"y{i}"] = probabilities, column
        lines += [
            f"domain Y{i} = {symbols}",
            f"observed y{i} : Y{i}",
            f"param sensor{i}[{', '.join('Z' * len(chains))}] : dist(Y{i}) = ?",
            f"y{i} | {read} ~ sensor{i}[{read}]",
        ]
    for i in range(0 if w.values is None else w.values.shape[1]):
        params |= {f"mean{i}": w.means[:, i], f"sd{i}": w.sds[:, i]}
        table[f"x{i}"] = w.values[:, i]
        lines += [
            f"observed x{i} : real",
            f"param mean{i}[Z] = ?",
            f"param sd{i}[Z] : positive = ?",
            f"x{i} | z0 ~ normal(mean{i}[z0], sd{i}[z0])",
        ]
    return trspn.loads("\n".join(lines), params=params), pd.DataFrame(table)


def tasks(w: Workload) -> Tasks:
    model, table = model_and_table(w)
    data = model.encode(table)

    def updated(fit: Any) -> np.ndarray:
        params = fit.model.params
        return np.append(params["start0"], params["move0"] if len(w.shape) == 1 else [])

    return {
        "likelihood": (lambda: model.log_likelihood(data), lambda scores: scores.sum()),
        "smoothing": (lambda: model.smooth(data), lambda frame: frame.iloc[:, : w.shape[0]].to_numpy()),
        "decoding": (lambda: model.decode(data), lambda frame: frame["z0"].to_numpy()),
        "EM pass": (lambda: model.fit(data, max_iter=1, restarts=1, prior=0, progress=False), updated),
    }
