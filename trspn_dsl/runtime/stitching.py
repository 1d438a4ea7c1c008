"""Joining the lanes of a record that was cut, so that the result is that of one unbroken pass.

Each lane starts from a guess, made by running the slices just before it. Most models forget their start, so the
guess is right to rounding, and that is checked at every joint. If repair does not make the joints agree, the
guesses come from a scan over each lane's transfer matrix, and they are checked in the same way.
"""

from collections.abc import Callable
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from .lanes import Block
from .semirings import LOG, MAX, Semiring, best_index
from .stages import Stage
from .sweeps import LOST_UNIT, SMALLEST_MASS, Sweep, Tiling

# A guess is run for this many slices, or a third of a longer piece: a multiple of every span with a backward pass.
_WARM_UP = 48
_AGREEMENT = 1e-12
# A joint may be off by this much mass in each state. The next lane then counts it as lost.
_SLACK = 2.0**-800
# A scan runs each lane once for every state. Past this many cells a slice, one unbroken pass is faster.
_LARGEST_SCAN = 2048
# The factors of a block with no more cells than this stay in the cache, and are computed once for all sweeps.
_MOST_HELD = 1 << 19


class Unstitched(Exception):
    """The joints of a block cannot be made to agree in this semiring."""


def can_scan(stage: Stage, block: Block) -> bool:
    return prod(stage.shape) * stage.slice.largest * block.width <= _LARGEST_SCAN


def _settle(attempt: Callable[[Any], tuple[Any, Any, int]], guess: Any, scan: Callable[[], Any]) -> Any:
    """`attempt` gives its result, better values for the joints, and how many of them disagreed."""
    fewest = np.inf
    while True:
        result, guess, wrong = attempt(guess)
        if not wrong:
            return result
        if 2 * wrong > fewest:
            break
        fewest, result = wrong, None
    result = None
    result, _, wrong = attempt(scan())
    if wrong:
        raise Unstitched
    return result


class Body:
    """The slices after the first of a block's subjects, from the messages that the first ones left."""

    def __init__(self, stage: Stage, ring: Semiring, block: Block, head: Sweep, keep: bool) -> None:
        assert block.body is not None
        self.stage, self.ring, self.block, self.lanes = stage, ring, block, block.body
        self.before, self.after, self.states = block.before, block.after, prod(stage.shape)
        self.cut, self.attempts, self.scanned = len(block.after) > 0, 0, False
        small = block.rows * stage.slice.largest <= _MOST_HELD
        self.tiling = Tiling(stage, ring, self.lanes, hold=self.cut and small)
        if not self.cut:
            lost = None if head.lost is None else head.lost[..., : self.lanes.count]
            self.sweep = Sweep(self.tiling, head.exits, lost, keep=keep)
            return
        # Best paths merge sooner than probabilities agree.
        self.warm_up = _WARM_UP if ring is MAX else max(_WARM_UP, self.lanes.longest // 48 * 16)
        self.entries = self._by_lane(head.exits, ring.of(1 / self.states))
        lost = None if head.lost is None else self._by_lane(head.lost, _SLACK * LOST_UNIT)

        def attempt(joints: np.ndarray) -> tuple[Sweep, np.ndarray, int]:
            self.attempts += 1
            entries = self.entries.copy()
            entries[..., self.after] = joints
            sweep = Sweep(self.tiling, entries, lost, keep=keep)
            return sweep, sweep.exits[..., self.before], self._disagreements(sweep, joints)

        # A guess rules out no state, so a lane that runs out of mass would do so from its true start too.
        warm = Sweep(self.tiling, ring.ones(*self.entries.shape), start=self.lanes.longest - self.warm_up)
        self.sweep = _settle(attempt, warm.exits[..., self.before], self._scan_forward)

    def _by_lane(self, by_subject: np.ndarray, otherwise: Any) -> np.ndarray:
        values = np.full((*self.stage.shape, self.lanes.count), otherwise)
        values[..., self.block.firsts] = by_subject[..., : len(self.block.firsts)]
        return values

    def _tolerance(self, sweep: Sweep) -> np.ndarray:
        # A scan goes through logarithms, which hold fewer digits of a probability the larger they are.
        return _AGREEMENT + 2e-15 * np.abs(sweep.log_mass[self.before])

    def _disagreements(self, sweep: Sweep, joints: np.ndarray) -> int:
        exits, tolerance = sweep.exits[..., self.before], self._tolerance(sweep)
        if self.ring.logarithmic:
            agree = (exits == joints) | (
                np.abs(exits - joints) <= tolerance + 1e-13 * np.abs(np.maximum(exits, joints))
            )
        else:
            lost = 0.0 if sweep.lost is None else sweep.lost[..., self.before] / LOST_UNIT
            agree = np.abs(exits - joints) + lost <= tolerance * exits + _SLACK
        # A subject that has run out of mass is given up anyway.
        spent = self.block.owners[~(sweep.lowest > (-np.inf if self.ring.logarithmic else SMALLEST_MASS))]
        wrong = ~agree.reshape(self.states, -1).all(axis=0)
        return int((wrong & ~np.isin(self.block.owners[self.before], spent)).sum())

    @cached_property
    def _transfers(self) -> np.ndarray:
        """Logarithms. Axes: lanes, the state on entry, the state on exit."""
        if not can_scan(self.stage, self.block):
            raise Unstitched
        transfers = np.empty((self.lanes.count, self.states, self.states))
        for state, unit in enumerate(self.ring.of(np.eye(self.states))):
            entries = unit.repeat(self.lanes.count).reshape(self.entries.shape)
            sweep = Sweep(self.tiling, entries)
            transfers[:, state] = self._logs(sweep.exits) + sweep.log_mass[:, None]
        return transfers

    def _logs(self, messages: np.ndarray) -> np.ndarray:
        """Axes: lanes, states."""
        flat = messages.reshape(self.states, -1).T
        return flat.copy() if self.ring.logarithmic else np.log(flat)

    def _from_logs(self, logs: np.ndarray) -> np.ndarray:
        return (logs if self.ring.logarithmic else np.exp(logs)).T.reshape(*self.stage.shape, -1)

    def _scan_forward(self) -> np.ndarray:
        transfers, entries, self.scanned = self._transfers, self._logs(self.entries), True
        total = np.logaddexp.reduce if self.ring.careful or not self.ring.logarithmic else np.maximum.reduce
        for before, after in zip(self.before.tolist(), self.after.tolist()):
            exits = total(entries[before, :, None] + transfers[before])
            entries[after] = exits - max(total(exits), -1e300)
        return self._from_logs(entries[self.after])

    def _scan_backward(self) -> np.ndarray:
        transfers, exits = self._transfers, self._logs(self.sweep.exits)
        adjoints = np.zeros_like(exits)
        for before, after in zip(self.before[::-1].tolist(), self.after[::-1].tolist()):
            adjoint = LOG.total(transfers[after] + adjoints[after], 1)
            adjoint -= LOG.total(adjoint + exits[before], 0)
            adjoints[before] = np.where(exits[before] > -np.inf, adjoint, -np.inf)
        return self._from_logs(adjoints[self.before])

    def backward(self, run: Callable[[Sweep, np.ndarray], tuple[np.ndarray, Any]]) -> tuple[np.ndarray, Any]:
        """`run` takes a sweep and its exits' adjoints, and gives its entries' and a result of its own.

        This gives the same for the whole body, with an adjoint for each subject that has one.
        """
        ring, adjoints = self.ring, self.ring.ones(*self.stage.shape, self.lanes.count)
        if not self.cut:
            return run(self.sweep, adjoints)
        exits = self.sweep.exits[..., self.before]

        def attempt(joints: np.ndarray) -> tuple[Any, np.ndarray, int]:
            adjoints[..., self.before] = joints
            entries, result = run(self.sweep, adjoints)
            found = entries[..., self.after]
            guessed, actual = (ring.times(exits, adjoint) for adjoint in (joints, found))
            gap = np.abs(np.exp(guessed) - np.exp(actual) if ring.logarithmic else guessed - actual)
            agree = gap.reshape(self.states, -1).sum(axis=0) <= 4 * self._tolerance(self.sweep)
            return (entries[..., self.block.firsts], result), found, int((~agree).sum())

        # A model forgets about as fast in both directions, and a guess costs less without `run`'s own work.
        if self.scanned:
            return _settle(attempt, self._scan_backward(), self._scan_backward)
        guess = self.sweep.backward(adjoints, stop=self.warm_up)[..., self.after]
        for _ in range(self.attempts - 1):
            adjoints[..., self.before] = guess
            guess = self.sweep.backward(adjoints)[..., self.after]
        return _settle(attempt, guess, self._scan_backward)

    def trace_back(self, paths: dict[str, np.ndarray]) -> np.ndarray:
        """Fill `paths`, and give the best state on entry of each subject that has a body."""
        states = best_states(self.sweep)
        if not self.cut:
            return self.sweep.trace_back(states, paths)

        def attempt(joints: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
            states[:, self.before] = joints
            entries = self.sweep.trace_back(states, paths)
            found = entries[:, self.after]
            return entries[:, self.block.firsts], found, int((found != joints).any(axis=0).sum())

        def scan() -> np.ndarray:
            if not can_scan(self.stage, self.block):
                raise Unstitched
            ends = np.ndindex(self.stage.shape)
            entries = {
                end: self.sweep.trace_back(np.tile(np.array(end)[:, None], self.lanes.count)) for end in ends
            }
            for before, after in zip(self.before[::-1], self.after[::-1]):
                states[:, before] = entries[tuple(states[:, after])][:, after]
            return states[:, self.before]

        return _settle(attempt, self.sweep.trace_back(states, stop=self.warm_up)[:, self.after], scan)


def best_states(sweep: Sweep) -> np.ndarray:
    """The position on each axis of each lane's best exit."""
    shape, count = sweep.stage.shape, sweep.lanes.count
    best = best_index(sweep.exits.reshape(-1, count))
    return np.array(np.unravel_index(best, shape) if shape else [], np.intp).reshape(len(shape), count)
