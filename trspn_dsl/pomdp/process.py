"""All that the planner knows of a model."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np


class Move(Protocol):
    """A non-negative linear map from hidden states to hidden states, held in its cheapest form."""

    kind: Literal["identity", "dense", "sparse", "chain"]
    shape: tuple[int, int]

    def push(self, beliefs: np.ndarray) -> np.ndarray:
        """`beliefs @ matrix`, for a 2-d array. An identity returns its argument: do not write to it."""

    def pull(self, values: np.ndarray) -> np.ndarray:
        """`values @ matrix.T`, for a 2-d array."""

    def dense(self) -> np.ndarray: ...

    def entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows, columns and values of the non-zeros, by row. Costly for a chain."""


class Transition(NamedTuple):
    """P(visible, hidden' | hidden), with every other observation summed out."""

    visible: int
    move: Move


class Kernel(Protocol):
    """P(visible, class, hidden' | hidden) = move[hidden, hidden'] * likelihood[class, hidden'].

    Where an observation reads the earlier hidden state too, several kernels lead to one visible state.
    Equal moves and likelihoods are one object, across action sets, visible states and slices.
    """

    visible: int
    move: Move
    likelihood: np.ndarray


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
    The step into slice 0 is (t, visible, action) = (-1, 0, 0), from one hidden state. Results are built when
    first asked for, and kept: do not write to them.

    "States" are all (visible, hidden) pairs, those of `visible` being `offsets[visible]:offsets[visible + 1]`.
    They are closed under every action set, allowed or not, at every t.
    """

    horizon: int | None
    discount: float
    visible_count: int
    state_count: int
    offsets: np.ndarray
    fully_observed: bool  # every visible state has one hidden state
    actions: Sequence[dict[str, Any]]  # each action set, as users write it; the last variable runs fastest
    transition_of: np.ndarray  # for each action set, its transition class; tests often share one
    parts: tuple[str, ...]  # the names of the rewards
    weights: np.ndarray  # of each part
    opening: np.ndarray  # of each part: earned in slice 0 under any plan, and not in `rewards`. Mostly 0.

    def epoch(self, t: int) -> int:
        """0 if kernels, rewards and `allowed` are the same in every slice, and otherwise t."""

    # One visible state at a time.

    def size(self, visible: int) -> int:
        """The number of hidden states."""

    def start(self) -> list[Branch]:
        """Slice 0, with one belief. A plan's total is `weights @ opening` plus the values of these."""

    def allowed(self, t: int, visible: int) -> np.ndarray:
        """The numbers of the action sets that meet every `require`."""

    def rewards(self, t: int, visible: int) -> np.ndarray:
        """Axes: all action sets, hidden states. Slice t's reward and the expected transition reward."""

    def final(self, visible: int) -> np.ndarray:
        """The final reward of each hidden state."""

    def transitions(self, t: int, visible: int, action: int) -> list[Transition]:
        """One for each visible state that may follow."""

    def kernels(self, t: int, visible: int, action: int) -> Sequence[Kernel]:
        """One for each branch."""

    def successors(self, t: int, visible: int, action: int, beliefs: np.ndarray) -> list[Branch]:
        """Step from slice t to t + 1. It is linear in `beliefs`, whose axes are beliefs, hidden states."""

    def pull_back(self, t: int, visible: int, action: int, values: Sequence[np.ndarray]) -> np.ndarray:
        """The transpose of `successors`: from an array shaped like each branch's, to beliefs x hidden."""

    # All states at once, with no observations: dynamic programming, and the MDP and blind bounds.

    def all_start(self) -> np.ndarray:
        """The probability of each state in slice 0."""

    def all_allowed(self, t: int) -> np.ndarray:
        """Truths. Axes: action sets, visible states."""

    def all_rewards(self, t: int, part: int | None = None) -> np.ndarray:
        """Axes: action sets, states. The weighted sum, or one part without its weight."""

    def all_final(self, part: int | None = None) -> np.ndarray: ...

    def expected(self, t: int, values: np.ndarray) -> np.ndarray:
        """The mean of next slice's `values`, given for states or for transition classes x states (each
        class then reads its own row). Axes: transition classes, states."""

    def advance(self, t: int, mass: np.ndarray) -> np.ndarray:
        """The transpose of `expected`: from transition classes x states, to the states of slice t + 1."""

    def all_entries(self, t: int) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """`expected` as a sparse matrix: rows (class * state_count + state), columns and probabilities.
        None where a move is a chain, or the matrix would be too large."""

    # In the model's own terms.

    def action_of(self, positions: Mapping[str, Any]) -> Any:
        """The action set(s) in which each action has the given position(s) in its domain."""

    def seen(self, t: int, action: int) -> tuple[str, ...]:
        """The variables that the planner sees in slice t + 1."""

    def classify(self, t: int, visible: int, action: int, seen: Mapping[str, np.ndarray]) -> Any:
        """The (branch, class) arrays of rows of slice t + 1, with -1 for an impossible row. `seen` holds
        positions without blanks; for a real or count, its interval: `searchsorted(cuts, x, "right")`."""

    def members(self, t: int, visible: int, action: int, branch: int) -> Any:
        """What the classes of a branch stand for: (positions, classes), where `positions` maps each seen
        variable to an array with an entry for each possible joint observation, as `classes` has."""

    def shares(self, t: int, visible: int, action: int, branch: int) -> np.ndarray:
        """For each entry of `members`, its share of its class's probability, whatever the belief."""

    def labels(self, name: str) -> tuple[str, ...]:
        """A variable's labels; for a real or count, its intervals, such as "65 to <90"."""

    def visible_states(self) -> dict[str, np.ndarray]:
        """The position of each visible variable in every visible state."""

    def hidden_states(self, visible: int) -> dict[str, np.ndarray]:
        """The position of each hidden state variable in every hidden state of `visible`."""

    def marginals(self, visible: int, beliefs: np.ndarray) -> dict[str, np.ndarray]:
        """Beliefs x labels, for each hidden state variable."""

    def locate(self, positions: Mapping[str, np.ndarray]) -> np.ndarray:
        """The state with these positions of the visible and hidden state variables; -1 if unreachable."""
