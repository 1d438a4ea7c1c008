"""Visible structure that a flat model does not declare.

Where each observation rules out most states, as when it tells a robot's position, every belief lies within
one of a few small sets of states. The search then works on those sets, and never on the whole vector.
"""

from typing import Literal

import numpy as np

from ..pomdp.process import Move, Process


class Restricted:
    """A move between two sets of states, as a dense matrix."""

    kind: Literal["dense"] = "dense"

    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix = np.ascontiguousarray(matrix)
        self.shape = matrix.shape

    @staticmethod
    def rows(move: Move, states: np.ndarray | None) -> np.ndarray:
        """The rows of `move` for some of its states, or for all."""
        states = np.arange(move.shape[0]) if states is None else states
        corners = np.zeros((len(states), move.shape[0]))
        corners[np.arange(len(states)), states] = 1
        return move.push(corners)

    def push(self, beliefs: np.ndarray) -> np.ndarray:
        return beliefs @ self.matrix

    def pull(self, values: np.ndarray) -> np.ndarray:
        return values @ self.matrix.T


def covering_supports(process: Process) -> np.ndarray:
    """Sets x states: small sets that between them hold every belief after a step. Empty if there are none."""
    count = process.state_count
    none = np.zeros((0, count), bool)
    if process.visible_count > 1 or not 128 < count <= 4096 or len(process.actions) > 64 or process.epoch(1):
        return none
    found: dict[bytes, np.ndarray] = {}
    for action in process.allowed(0, 0):
        for kernel in process.kernels(0, 0, int(action)):
            reached = kernel.move.push(np.ones((1, count))) > 0
            supports = (kernel.likelihood > 0) & reached
            if supports.sum(axis=1).max() > count / 4:
                return none
            found.update({support.tobytes(): support for support in supports})
    covers = none
    for support in sorted(found.values(), key=lambda support: -support.sum()):
        if not covers[:, support].all(axis=1).any():
            covers = np.vstack([covers, support])
            if covers.sum() > 4 * count:
                return none
    return covers
