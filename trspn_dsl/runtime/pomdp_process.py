"""All that a planner knows of a model."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .errors import Error
from .pomdp_chain import BATCH
from .pomdp_factors import Algebra, Factor, Guard, Space, earlier
from .pomdp_inputs import Inputs
from .pomdp_kernels import Kernel, Kernels, Transition
from .pomdp_layout import Layout
from .pomdp_moves import Move
from .pomdp_rewards import Rewards
from .pomdp_states import States
from .pomdp_tables import Store, Tables
from .rules import Params

MOST_CELLS = 50_000_000


class Branch(NamedTuple):
    """Where a step may lead. `joint` has the axes: beliefs, observation classes, hidden states of `visible`.

    It is not normalised: its sum over the last axis is the probability of seeing that class.
    """

    visible: int
    joint: np.ndarray


def refuse_large(cells: float, what: str) -> None:
    if cells > MOST_CELLS:
        raise Error(f"{what} would take {cells:,.0f} numbers, and MOST_CELLS is {MOST_CELLS:,}")


def part_weights(parts: Sequence[str], weights: Mapping[str, float] | None) -> np.ndarray:
    if not isinstance(weights, Mapping | None):
        raise Error(f"weights must map the names of rewards to numbers, not be {weights!r}")
    for name, weight in (weights or {}).items():
        if name not in parts:
            raise Error(f"there is no reward called {name!r}; the rewards are {', '.join(parts) or 'none'}")
        if not isinstance(weight, int | float | np.number) or not abs(weight) < 1e300:
            raise Error(f"the weight of {name} must be a finite number, not {weight!r}")
    return np.array([(weights or {}).get(name, 1.0) for name in parts], float)


class Process:
    """A belief is a visible state with a vector over the hidden states that are possible there.

    Visible states and action sets are numbered from 0. "States" are all (visible, hidden) pairs, those of
    `visible` being `offsets[visible]:offsets[visible + 1]`. They are closed under every action set, allowed
    or not, at every t. Without a horizon, t is 0. The step into slice 0 is (t, visible, action) = (-1, 0, 0),
    from one hidden state.

    The branches of one (t, visible, action) are always the same ones, in the same order and with the same
    shapes, whatever the beliefs. Results are built when first asked for, and kept: do not write to them.
    `forbidden` marks action sets to leave out, as if a `require` ruled them out.
    """

    def __init__(
        self,
        layout: Layout,
        params: Params,
        inputs: Mapping[str, Any] | None = None,
        weights: Mapping[str, float] | None = None,
        guard: Guard = refuse_large,
        forbidden: np.ndarray | None = None,
    ) -> None:
        self.layout, self.horizon, self.discount = layout, layout.horizon, layout.discount
        self.parts, self.weights = layout.parts, part_weights(layout.parts, weights)
        self.tables = Tables(layout, params, Inputs(layout, inputs), Algebra(guard))
        self.states = States(self.tables)
        self.choices = Space(layout.sizes(layout.actions))
        self.offsets = self.states.offsets
        self.visible_count, self.state_count = len(self.states.visible), len(self.states.all)
        self.fully_observed = self.visible_count == self.state_count
        self.earnings = Rewards(self.states, self.choices)
        self._kernels = Kernels(self.states, self.choices)
        self._permitted = np.ones(len(self.choices), bool) if forbidden is None else ~forbidden
        self._timed_steps = self.tables.timed((*layout.ancestry(1, self.ever_seen), *layout.reveals))
        self._timed_steps |= self.states.timed
        self._timed_choice = self.tables.timed(layout.requirements)
        self._known: dict[Any, Any] = {}
        self._store = Store()

    @cached_property
    def ever_seen(self) -> tuple[str, ...]:
        """The observed variables, and the hidden ones that an `observe` may reveal."""
        shown = {term.name for term in self.layout.reveals}
        return tuple(
            name for name, v in self.layout.variables.items() if v.role == "observed" or name in shown
        )

    @property
    def actions(self) -> Sequence[dict[str, Any]]:
        """Each action set, as users write it."""
        return self.layout.action_sets

    @cached_property
    def opening(self) -> np.ndarray:
        """What each part earns in slice 0 under any plan, beyond `rewards`. It is mostly 0."""
        return self.earnings.opening()

    def epoch(self, t: int) -> int:
        """0 if kernels, rewards and `allowed` are the same in every slice, and otherwise t."""
        return t if self._timed_steps or self._timed_choice or self.earnings.timed else 0

    # One visible state at a time.

    def size(self, visible: int) -> int:
        """The number of hidden states."""
        return int(self.offsets[visible + 1] - self.offsets[visible])

    def start(self) -> list[Branch]:
        """Slice 0, with one belief. A plan's total is `weights @ opening` plus the values of these."""
        return self.successors(-1, 0, 0, np.ones((1, 1)))

    def allowed(self, t: int, visible: int) -> np.ndarray:
        """The numbers of the action sets that meet every `require`."""
        return np.flatnonzero(self.all_allowed(t)[:, visible])

    def rewards(self, t: int, visible: int) -> np.ndarray:
        """Axes: all action sets, hidden states. Slice t's reward and the expected transition reward."""
        return self.all_rewards(t)[:, self.offsets[visible] : self.offsets[visible + 1]]

    def final(self, visible: int) -> np.ndarray:
        """The final reward of each hidden state."""
        return self.all_final()[self.offsets[visible] : self.offsets[visible + 1]]

    def transitions(self, t: int, visible: int, action: int) -> list[Transition]:
        """One for each visible state that may follow."""
        t = t if self.states.timed else min(t, 0)
        key = ("transitions", t, visible, self._treatment_of[action])
        if key not in self._known:
            self._known[key] = self._kernels.transitions(t, visible, action)
        return self._known[key]

    def kernels(self, t: int, visible: int, action: int) -> list[Kernel]:
        """One for each branch."""
        key = (t if self._timed_steps else min(t, 0), visible, action)
        if key not in self._known:
            self._known[key] = self._kernels.kernels(*key, self.transitions(*key))
        return self._known[key]

    def successors(self, t: int, visible: int, action: int, beliefs: np.ndarray) -> list[Branch]:
        """Step from slice t to t + 1. It is linear in `beliefs`, whose axes are beliefs, hidden states."""
        kernels = self.kernels(t, visible, action)
        return [Branch(k.visible, k.move.push(beliefs)[:, None, :] * k.likelihood) for k in kernels]

    def condition(
        self, t: int, visible: int, action: int, beliefs: np.ndarray, evidence: Mapping[str, np.ndarray]
    ) -> np.ndarray:
        """The step with any evidence on slice t + 1: for some variables, a weight for each label, or beliefs
        x labels. The result has the axes beliefs, states, and is not normalised.
        """
        layout, states, source = self.layout, self.states, self._kernels.source(t, visible)
        rules = layout.ancestry(t + 1, (*states.sizes, *evidence))
        for arc in (arc for rule in rules for arc in rule.parents if arc.lag == "prev" and t >= 0):
            if layout.variables[arc.variable].role == "hidden" and arc.variable not in states.sizes:
                raise Error(
                    f"the belief does not follow {arc.variable}, which nothing seen or earned depends on"
                )
        spread = np.zeros((len(beliefs), source.cells))
        spread[:, source.codes] = beliefs
        before = {earlier(name): size for name, size in source.sizes.items() if size > 1}
        factors = [
            Factor((BATCH, *before), spread.reshape(-1, *before.values())),
            *self.tables.of(rules, t + 1, self._kernels.context(visible, action)),
            *(Factor((BATCH, name)[-w.ndim :], w.astype(float)) for name, w in evidence.items()),
        ]
        axes = (BATCH, *states.sizes)
        joint = self.tables.algebra.contract(factors, axes).aligned(axes)
        return joint.reshape(len(beliefs), -1)[:, states.all.codes]

    # All states at once, with no observations: dynamic programming, and the MDP and blind bounds.

    def all_start(self) -> np.ndarray:
        """The probability of each state in slice 0."""
        return self.states.start

    def all_allowed(self, t: int) -> np.ndarray:
        """Truths. Axes: action sets, visible states."""

        def make() -> np.ndarray:
            allowed = self._permitted[:, None]
            for table in self.tables.of(self.layout.requirements, t, {}):
                allowed = allowed & (self.states.spread(table, self.choices, self.states.visible) != 0)
            return np.broadcast_to(allowed, (len(self.choices), self.visible_count))

        return self._store.get(t if self._timed_choice else None, "allowed", make, np.size)

    def _weights_of(self, part: int | None) -> np.ndarray:
        return self.weights if part is None else np.eye(len(self.parts))[part]

    def all_rewards(self, t: int, part: int | None = None) -> np.ndarray:
        """Axes: action sets, states. The weighted sum, or one part without its weight."""
        return self._store.get(
            t if self.earnings.timed else None,
            ("rewards", part),
            lambda: self.earnings.step(t, self._weights_of(part)),
            lambda rewards: rewards.nbytes,
        )

    def all_final(self, part: int | None = None) -> np.ndarray:
        return self._store.get(
            None, ("final", part), lambda: self.earnings.final(self._weights_of(part)), len
        )

    @cached_property
    def _treatment_of(self) -> np.ndarray:
        return np.broadcast_to(self.states.treatments.code(self.choices.positions()), len(self.choices))

    @cached_property
    def _usable_treatments(self) -> np.ndarray:
        usable = self._permitted
        for term in self.layout.requirements:
            if all(arc.variable in self.layout.actions for arc in term.parents) and not term.timed:
                (table,) = self.tables.of([term], 0, {})
                usable = usable & (self.states.spread(table, self.choices, self.states.visible)[:, 0] != 0)
        return np.unique(self._treatment_of[usable]) if usable.any() else np.zeros(1, np.intp)

    @cached_property
    def transition_of(self) -> np.ndarray:
        """Each action set's transition class; tests often share one. One that is never allowed may get any."""
        usable = self._usable_treatments
        return np.minimum(np.searchsorted(usable, self._treatment_of), len(usable) - 1)

    def all_moves(self, t: int) -> list[Move]:
        """For each transition class, the step from all states to all states."""
        return [self.states.move(t, treatment) for treatment in self._usable_treatments.tolist()]

    def expected(self, t: int, values: np.ndarray) -> np.ndarray:
        """The mean of next slice's `values`, given for states or for transition classes x states (each
        class then reads its own row). Axes: transition classes, states."""
        moves = self.all_moves(t)
        rows = np.broadcast_to(values, (len(moves), self.state_count))
        return np.concatenate([move.pull(row[None]) for move, row in zip(moves, rows)])

    def advance(self, t: int, mass: np.ndarray) -> np.ndarray:
        """The transpose of `expected`: from transition classes x states, to the states of slice t + 1."""
        total = np.zeros(self.state_count)
        for treatment, row in zip(self._usable_treatments.tolist(), mass, strict=True):
            if row.any():
                total += self.states.move(t, treatment).push(row[None])[0]
        return total

    # In the model's own terms.

    def action_of(self, positions: Mapping[str, Any]) -> Any:
        """The action set(s) in which each action has the given position(s) in its domain."""
        return self.choices.code(positions)[()]

    def seen(self, t: int, action: int) -> tuple[str, ...]:
        """The variables that the planner sees in slice t + 1."""
        return self._kernels.seen(t, action)

    def classify(
        self, t: int, visible: int, action: int, seen: Mapping[str, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The (branch, class) arrays of rows of slice t + 1, with -1 for a row that can never be seen. `seen`
        holds positions without blanks; for a real or count, its interval: `searchsorted(cuts, x, "right")`."""
        shape = np.broadcast_shapes(*map(np.shape, seen.values()))
        branches, classes = np.full(shape, -1), np.full(shape, -1)
        targets = np.broadcast_to(self.states.visible.number(self.states.visible.code(seen)), shape)
        present = set(targets.ravel().tolist())
        for number, kernel in enumerate(self.kernels(t, visible, action)):
            if kernel.visible in present:
                found = kernel.classify(seen)[0]
                here = (targets == kernel.visible) & (found >= 0)
                branches, classes = np.where(here, number, branches), np.where(here, found, classes)
        return branches, classes

    def members(
        self, t: int, visible: int, action: int, branch: int
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """What the classes of a branch stand for: (positions, classes), where `positions` maps each seen
        variable to an array with an entry for each possible joint observation, as `classes` has."""
        positions, classes, _ = self._kernels.members(self.kernels(t, visible, action)[branch])
        return {name: positions.get(name, np.zeros_like(classes)) for name in self.seen(t, action)}, classes

    def shares(self, t: int, visible: int, action: int, branch: int) -> np.ndarray:
        """For each entry of `members`, its share of its class's probability, whatever the belief."""
        return self._kernels.members(self.kernels(t, visible, action)[branch])[2]

    def labels(self, name: str) -> tuple[str, ...]:
        """A variable's labels; for a real or count, its intervals, such as "65 to <90"."""
        return self.layout.labels(name)

    def visible_states(self) -> dict[str, np.ndarray]:
        """The position of each visible variable in every visible state."""
        return self.states.visible.positions()

    def hidden_states(self, visible: int) -> dict[str, np.ndarray]:
        """The position of each hidden state variable in every hidden state of `visible`."""
        return self.states.hidden(visible).positions()

    def marginals(self, visible: int, beliefs: np.ndarray) -> dict[str, np.ndarray]:
        """Beliefs x labels, for each hidden state variable."""
        states = self.hidden_states(visible).items()
        return {name: beliefs @ (at[:, None] == np.arange(self.layout.size(name))) for name, at in states}

    def locate(self, positions: Mapping[str, np.ndarray]) -> np.ndarray:
        """The state with these positions of the visible and hidden state variables; -1 if unreachable."""
        return self.states.all.number(self.states.all.code(positions))
