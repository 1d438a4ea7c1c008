"""A process as a textbook POMDP: one state, one action and one observation, with no time and no first look.

A state is a slice, a visible state and a hidden state. Where what is observed on arrival depends on where
the step began, the state has a copy for each way of arriving, since the textbook form cannot say that.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..network.ir import Network
from ..pomdp.process import Kernel, Process
from .exporting import action_label, joint_label
from .flat_tables import FlatPomdp, Sparse, reachable, rows_of

# No line of a table is shorter than this.
_LINE_BYTES = 20


class _Place(NamedTuple):
    t: int
    visible: int


_START, _END = _Place(-1, 0), _Place(-2, 0)


@dataclass
class _Step:
    """All that happens from one place. A move is an action, the place and copy reached, and the non-zeros."""

    rewards: np.ndarray
    moves: list[tuple[int, _Place, int, np.ndarray, np.ndarray, np.ndarray]] = field(default_factory=list)


def flatten(process: Process, network: Network, discount: float) -> FlatPomdp:
    """`discount` is the file's. It may differ from the model's only where there is a horizon."""
    return _Flattener(process, network, discount).flat()


def informative_start(process: Process) -> bool:
    """Whether what is seen in slice 0 tells the planner anything."""
    return sum(branch.joint.shape[1] for branch in process.start()) > 1


class _Flattener:
    def __init__(self, process: Process, network: Network, discount: float) -> None:
        self.process, self.network, self.discount = process, network, discount
        self.horizon = process.horizon
        if process.discount == 0:
            # Only the first decision counts, and a step before it must not weigh it by 0.
            self.horizon, self.discount = 1, 0.5
        times = range(self.horizon or 1)
        self.lines = 0
        self._require_lines(len(times) * process.state_count)
        ever = np.any([process.all_allowed(t).any(axis=1) for t in times], axis=0)
        self.actions: list[int] = np.flatnonzero(ever).tolist()
        rows = len(self.actions) * len(times) * process.state_count
        self._require_lines(rows)
        seen = {
            name
            for t in (-1, *times)
            for a in (self.actions if t >= 0 else [0])
            for name in process.seen(t, a)
        }
        joint = math.prod(len(process.labels(name)) + (name in network.named("hidden")) for name in seen)
        self.named = joint <= 100 or (joint <= 10_000 and 4 * rows * joint <= network.limits.table_cells)
        self.opening = float(process.weights @ process.opening)
        self.lead = bool(self.opening) or informative_start(process)
        self.observations: dict[tuple, int] = {}
        self.arrivals: dict[_Place, dict[int, dict[bytes, tuple[int, np.ndarray, np.ndarray]]]] = {}
        self.substituted = False

    def _require_lines(self, lines: int) -> None:
        what = f"as flat tables, {self.network.source.file} would take over {lines * _LINE_BYTES:,} bytes"
        self.network.limits.require("file_bytes", lines * _LINE_BYTES, what)

    def _count(self, lines: int) -> None:
        self.lines += lines
        self._require_lines(self.lines)

    def _size(self, place: _Place) -> int:
        return 1 if place.t < 0 else self.process.size(place.visible)

    def flat(self) -> FlatPomdp:
        first = self.process.start()[0]
        origin = _START if self.lead else _Place(0, first.visible)
        steps: dict[_Place, _Step] = {}
        pending, copies = [origin], Counter({origin: 1})
        for place in pending:
            steps[place] = self._step(place)
            for _, target, copy, *_ in steps[place].moves:
                if target not in copies:
                    pending.append(target)
                copies[target] = max(copies[target], copy + 1)
        blocks = [(p, c) for p in sorted(steps, key=lambda p: (p == _END, p)) for c in range(copies[p])]
        bounds = np.cumsum([0, *(self._size(place) for place, _ in blocks)])
        offsets = dict(zip(blocks, bounds.tolist()))
        start = np.zeros(bounds[-1])
        start[offsets[origin, 0] :][: self._size(origin)] = 1 if self.lead else first.joint[0, 0]
        self.lines = 0
        transitions = self._gather(
            (action, offsets[place, copy] + rows, offsets[target, arrival] + columns, chances)
            for place, copy in blocks
            for action, target, arrival, rows, columns, chances in steps[place].moves
        )
        emissions = self._gather(part for block in blocks for part in self._emissions(*block, offsets[block]))
        kept = reachable(start, transitions)
        names = [name for block in blocks for name in self._state_names(*block)]
        number = np.cumsum(kept) - 1
        transitions, emissions = (rows_of(table, kept, number) for table in (transitions, emissions))
        return FlatPomdp(
            self.discount,
            [name for name, keep in zip(names, kept) if keep],
            [action_label(self.process.actions[action]) for action in self.actions],
            [self._observation_name(key, index) for key, index in self.observations.items()] or ["nothing"],
            start[kept] / start.sum(),
            transitions._replace(outcome=number[transitions.outcome]),
            emissions,
            np.hstack([steps[place].rewards for place, _ in blocks])[:, kept],
            list(self._notes()),
        )

    def _step(self, place: _Place) -> _Step:
        process, (t, visible) = self.process, place
        if place.t < 0:
            step = _Step(np.full((len(self.actions), 1), self.opening if place == _START else 0.0))
            chosen = [0] * len(self.actions)
        else:
            # A forbidden action set does what an allowed one does, for less, so no good plan takes it.
            allowed = set(process.allowed(t, visible).tolist())
            chosen = [action if action in allowed else min(allowed) for action in self.actions]
            self.substituted |= chosen != self.actions
            step = _Step(process.rewards(t, visible)[chosen].astype(float))
        for number, action in enumerate(chosen):
            if place == _END or t + 1 == self.horizon:
                for reached, move in process.transitions(t, visible, action) if place != _END else ():
                    step.rewards[number] += process.discount * move.pull(process.final(reached)[None])[0]
                rows = np.arange(self._size(place))
                step.moves.append((number, _END, 0, rows, 0 * rows, np.ones(len(rows))))
                continue
            repeats = Counter[int]()
            for branch, kernel in enumerate(process.kernels(t, visible, action)):
                target = _Place(t + 1 if self.horizon else 0, kernel.visible)
                shown = self._shown(place, action, branch, kernel, repeats[kernel.visible])
                repeats[kernel.visible] += 1
                step.moves.append(
                    (number, target, self._arrive(target, number, *shown), *self._entries(kernel))
                )
        if place.t >= 0:
            step.rewards *= (process.discount / self.discount) ** t / self.discount**self.lead
            step.rewards[np.not_equal(chosen, self.actions)] -= 1
        return step

    def _entries(self, kernel: Kernel) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if kernel.move.kind == "chain":
            cells = math.prod(kernel.move.shape)
            what = f"as flat tables, one action set of {self.network.source.file} would take {cells:,} cells"
            self.network.limits.require("table_cells", cells, what)
        rows, columns, chances = kernel.move.entries()
        self._count(len(rows))
        chances = chances * kernel.likelihood.sum(axis=0)[columns]
        return rows[chances > 0], columns[chances > 0], chances[chances > 0]

    def _shown(
        self, place: _Place, action: int, branch: int, kernel: Kernel, repeat: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The observations that a branch may bring, and their weights for each hidden state reached."""
        keys: list[tuple] = [(kernel.visible, repeat, number) for number in range(len(kernel.likelihood))]
        weights = kernel.likelihood
        if self.named:
            positions, classes = self.process.members(*place, action, branch)
            keys = list(
                zip(*([(name, at) for at in column.tolist()] for name, column in positions.items()))
            ) or [()]
            weights = weights[classes] * self.process.shares(*place, action, branch)[:, None]
        return np.array([self.observations.setdefault(key, len(self.observations)) for key in keys]), weights

    def _arrive(self, target: _Place, action: int, observations: np.ndarray, weights: np.ndarray) -> int:
        """The copy of `target` in which this action shows these observations."""
        totals = weights.sum(axis=0)
        chances = np.divide(weights, totals, out=np.zeros(weights.shape), where=totals > 0)
        chances[0, totals == 0] = 1
        ways = self.arrivals.setdefault(target, {}).setdefault(action, {})
        key = observations.tobytes() + chances.round(15).tobytes()
        if key not in ways:
            self._count(int(np.count_nonzero(chances)))
            ways[key] = len(ways), observations, chances
        return ways[key][0]

    def _emissions(self, place: _Place, copy: int, offset: int) -> Iterator[tuple]:
        for action in range(len(self.actions)):
            ways = list(self.arrivals.get(place, {}).get(action, {}).values())
            # Where an action never arrives, any valid row will do.
            _, observations, chances = (
                ways[copy] if copy < len(ways) else (0, np.zeros(1, int), np.ones((1, self._size(place))))
            )
            states, shown = np.nonzero(chances.T)
            yield action, offset + states, observations[shown], chances[shown, states]

    def _gather(self, parts: Iterator[tuple]) -> Sparse:
        listed = []
        for action, states, outcomes, chances in parts:
            self._count(len(states))
            listed.append((np.full(len(states), action), states, outcomes, chances))
        return Sparse(*map(np.concatenate, zip(*listed)))

    def _state_names(self, place: _Place, copy: int) -> list[str]:
        if place.t < 0:
            return ["begin" if place == _START else "end"]
        process = self.process
        fixed = {
            name: process.labels(name)[at[place.visible]] for name, at in process.visible_states().items()
        }
        hidden = {
            name: np.array(process.labels(name), object)[at]
            for name, at in process.hidden_states(place.visible).items()
        }
        labels = (
            joint_label({**fixed, **{name: column[i] for name, column in hidden.items()}})
            for i in range(self._size(place))
        )
        return [f"t{place.t}_" * bool(self.horizon) + label + f"_copy{copy}" * bool(copy) for label in labels]

    def _observation_name(self, key: tuple, index: int) -> str:
        if not self.named:
            return f"o{index}"
        return joint_label({name: self.process.labels(name)[at] for name, at in key}) or "nothing"

    def _notes(self) -> Iterator[str]:
        if self.horizon:
            yield f"The state holds the slice. After {self.horizon} decisions it is 'end', which earns nothing."
        if self.lead:
            yield "The first step, from 'begin', only shows slice 0's observations; any action will do there."
        if self.substituted:
            yield "Where an action is forbidden it acts as an allowed one and earns 1 less, so it is never best."
        if not self.named:
            yield "Each observation stands for the joint observations that give the same belief after that action."
