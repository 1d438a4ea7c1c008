"""The measured rates of this machine, and the least time in which they allow a task to be done."""

import os
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from trspn_dsl.runtime.workers import ONE_BLAS_THREAD

from .workloads import Workload


@dataclass(frozen=True)
class Rates:
    """Each is for a second of all cores: multiply-adds in a matrix product, exps, and cells of a plain pass."""

    products: float
    exps: float
    cells: float

    def least_seconds(self, w: Workload, task: str) -> float:
        """For the arithmetic alone: the transitions one chain at a time, the leaves, and one product of the two."""
        return sum(
            self._seconds(w, task, [w.transitions[chain][0] for chain in group]) for group in w.groups()
        )

    def _seconds(self, w: Workload, task: str, chains: list[np.ndarray]) -> float:
        states = int(np.prod([len(moves) for moves in chains]))
        terms = sum(states * np.count_nonzero(moves) / len(moves) for moves in chains)
        features = 0 if w.values is None else states * (2 * w.values.shape[1] + 1)
        if task == "decoding":
            return w.rows * (features / self.products + (2 * terms + 2 * states) / self.cells)
        passes = {"likelihood": 1, "smoothing": 2, "EM pass": 3}[task]
        products = passes * terms + features * (2 if task == "EM pass" else 1)
        cells = states * (len(chains) + 1) * (1 if task == "likelihood" else 2)
        return w.rows * (products / self.products + bool(features) * states / self.exps + cells / self.cells)


def measure() -> Rates:
    cores = len(os.sched_getaffinity(0))
    square, line = np.random.default_rng(0).random((384, 384)), np.random.default_rng(0).random(1 << 14)
    out = np.empty_like(line)

    def rate(work: int, call: Callable[[], Any]) -> float:
        return cores * work * 20 / min(timeit.repeat(call, number=20, repeat=7))

    with ONE_BLAS_THREAD:
        return Rates(
            rate(384**3, lambda: square @ square),
            rate(len(line), lambda: np.exp(line, out)),
            rate(len(line), lambda: np.multiply(line, line, out)),
        )
