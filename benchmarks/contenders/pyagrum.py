"""pyAgrum's k-TBN inference, on the factored model. It has no decoding, and no EM for hidden chains."""

from typing import Any

import numpy as np
import pyagrum as gum
from pyagrum import ktbn

from ..workloads import Workload
from . import Tasks


def tasks(w: Workload) -> Tasks:
    if len(w.shape) == 1:
        return {}
    network, chains = ktbn.KTBN(2), [f"z{i}" for i in range(len(w.shape))]

    def fill(name: str, t: int, parents: list[tuple[str, int]], table: np.ndarray) -> None:
        for parent in parents[::-1]:
            network.addArc(*parent, name, t)
        network.cpt(name, t).fillWith(table.ravel().tolist())

    for name, start, transitions in zip(chains, w.starts, w.transitions):
        network.addTemporal(gum.RangeVariable(name, "", 0, len(start) - 1))
        fill(name, 0, [], start)
        fill(name, 1, [(name, 0)], transitions[0])
    for i, (read, table, _) in enumerate(w.sensors):
        network.addTemporal(gum.RangeVariable(f"y{i}", "", 0, table.shape[-1] - 1))
        for t in (0, 1):
            fill(f"y{i}", t, [(chains[chain], t) for chain in read], table)
    [(rows, _)] = w.batches(w.lengths)
    records = [
        {f"y{i}[{t}]": int(y[row]) for i, (*_, y) in enumerate(w.sensors) for t, row in enumerate(r)}
        for r in rows
    ]

    def each(targets: list[str], read: Any) -> list:
        inference, results = ktbn.KTBNInference(network), []
        for name in targets:
            inference.addTarget(name)
        for record in records:
            inference.clearObservation()
            inference.addObservations(record)
            inference.makeInference(rows.shape[1])
            results.append(read(inference))
        return results

    def posteriors(inference: Any) -> list:
        return [[tensor.toarray() for tensor in inference.posteriors(name)] for name in chains]

    return {
        "likelihood": (
            lambda: each(chains[:1], lambda inference: inference.logObservationProbability()),
            sum,
        ),
        "smoothing": (
            lambda: each(chains, posteriors),
            lambda results: np.concatenate([r[0] for r in results]),
        ),
    }
