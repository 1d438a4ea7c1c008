"""All that the planner knows of a model."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np


class Branch(NamedTuple):
    """Where a step may lead. `joint` has the axes: beliefs, observation classes, hidden states of `visible`.

    It is not normalised: its sum over the last axis is the probability of seeing that class.
    """

    visible: int
    joint: np.ndarray


class Process(Protocol):
    """A belief is a visible state with a vector over the hidden states that are possible there.

    Visible states and action sets are numbered from 0. The branches of one (t, visible, action) are always
    the same ones, in the same order and with the same shapes, whatever the beliefs. Without a horizon, t is 0.
    """

    horizon: int | None
    discount: float
    visible_count: int

    def size(self, visible: int) -> int:
        """The number of hidden states."""

    def start(self) -> list[Branch]:
        """Slice 0, with one belief."""

    def allowed(self, t: int, visible: int) -> np.ndarray:
        """The action sets that meet every `require`."""

    def rewards(self, t: int, visible: int) -> np.ndarray:
        """Axes: all action sets, hidden states. Slice t's reward and the expected transition reward."""

    def final(self, visible: int) -> np.ndarray:
        """The final reward of each hidden state."""

    def successors(self, t: int, visible: int, action: int, beliefs: np.ndarray) -> list[Branch]:
        """Step from slice t to t + 1. It is linear in `beliefs`, whose axes are beliefs, hidden states."""

    def pull_back(self, t: int, visible: int, action: int, values: Sequence[np.ndarray]) -> np.ndarray:
        """The transpose of `successors`: from an array shaped like each branch's, to beliefs x hidden."""
