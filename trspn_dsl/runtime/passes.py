"""The forward pass over a block of whole records, its guard against underflow, and what follows from it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .factors import Totals
from .lanes import Block, Tile
from .routines import routines_of
from .semirings import Semiring
from .slices import Node
from .stages import Stage
from .stitching import Body, best_states
from .sweeps import LOST_UNIT, SMALLEST_MASS, Sweep, Tiling, closing_adjoint, side_by_side
from .terms import Reducer

# The name under which the whole filtered message is asked for.
MESSAGE = "<message>"


class Underflow(Exception):
    """A prediction has too little mass to be trusted outside log space."""


def add_statistics(parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    total: dict[str, Any] = {}
    for part in parts:
        for key, statistic in part.items():
            total[key] = total[key] + statistic if key in total else statistic
    return total


class Question:
    """Reads variables' posteriors off the flows of a stage, into `answers`: (columns, packed rows) for each."""

    def __init__(self, stage: Stage, answers: Mapping[str, np.ndarray], cdf: bool = False) -> None:
        self.answers, self.cdf = answers, cdf
        self.leaves = {
            child: (node, term)
            for node, factor in stage.factors.items()
            for term in factor.terms
            for child in term.rule.children
            if not term.open
        }
        places: dict[str, Node] = {
            MESSAGE: stage.slice.root,
            **{name: leaf[0] for name, leaf in self.leaves.items()},
        }
        self.wanted = tuple(places.get(name, name) for name in answers)

    def answer(self, tile: Tile, flows: Sequence[np.ndarray]) -> None:
        for (name, answer), flow in zip(self.answers.items(), flows):
            values = flow.reshape(-1, tile.size)
            if name in self.leaves:
                values = self.leaves[name][1].posterior(tile, values, name, self.cdf)
            answer[:, tile.place()] = values


class Forward:
    """`log_likelihood` is that of each subject of the block, and is exact unless the subject is `unsafe`.

    Underflow takes less than 2^-1000 from a state at a time. Where every state can reach every other with a
    probability of at least m, that cannot matter while each divisor is above 2^-900 / m. Elsewhere a state may
    underflow and return later, so a bound on the lost mass is carried along. In log space nothing is lost, and
    a subject is unsafe only if its record is impossible.
    """

    def __init__(self, top: Stage, template: Stage, ring: Semiring, block: Block, keep: bool) -> None:
        self.ring, self.block, count = ring, block, len(block.subjects)
        top.check(block.head)
        floor = template.floor() if block.body and not ring.logarithmic else 1.0
        self.floor = floor or 1.0
        self.head = Sweep(
            Tiling(top, ring, block.head), ring.ones(count), None if floor else np.zeros(count), keep=keep
        )
        self.log_likelihood, self.unsafe = self.head.log_mass, self._unsafe(self.head, floor)
        self.body = None
        if block.body:
            template.check(block.body)
            self.body = Body(template, ring, block, self.head, keep)
            self.log_likelihood = self.log_likelihood + np.bincount(
                block.owners, self.body.sweep.log_mass, count
            )
            self.unsafe[block.owners[self._unsafe(self.body.sweep, floor)]] = True
        self.sweeps = [self.head, self.body.sweep] if self.body else [self.head]

    def _unsafe(self, sweep: Sweep, floor: float) -> np.ndarray:
        if self.ring.logarithmic:
            return ~(sweep.log_mass > -np.inf)
        safe = sweep.lowest * self.floor >= SMALLEST_MASS
        return ~(safe if floor else safe & (sweep.most_lost <= 2.0**-50 * LOST_UNIT))

    def _backward(self, run: Callable[[Sweep, np.ndarray], tuple[np.ndarray, Any]]) -> list[Any]:
        adjoints, results = self.ring.ones(*self.head.exits.shape), []
        if self.body:
            entries, result = self.body.backward(run)
            adjoints[..., : entries.shape[-1]], results = entries, [result]
        return [run(self.head, adjoints)[1], *results]

    def expect(self, reduce: Reducer) -> dict[str, Any]:
        """Each rule's statistic, by the rule's key."""

        def run(sweep: Sweep, adjoints: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
            factors = {node: factor for node, factor in sweep.stage.factors.items() if node.rules}
            totals: Totals = {}

            def visit(tile: Tile, flows: Sequence[np.ndarray]) -> None:
                for factor, flow in zip(factors.values(), flows):
                    factor.collect(tile, flow, self.ring, reduce, totals)

            entries = sweep.backward(adjoints, tuple(factors), visit)
            return entries, add_statistics(
                [f.finish(totals, sweep.lanes.records, self.ring) for f in factors.values()]
            )

        return add_statistics(self._backward(run))

    def smooth(self, answers: Mapping[str, np.ndarray]) -> None:
        def run(sweep: Sweep, adjoints: np.ndarray) -> tuple[np.ndarray, None]:
            question = Question(sweep.stage, answers)
            return sweep.backward(adjoints, question.wanted, question.answer), None

        self._backward(run)

    def filter(self, answers: Mapping[str, np.ndarray]) -> None:
        for sweep in self.sweeps:
            question = Question(sweep.stage, answers)
            for stretch in sweep.trail:
                question.answer(stretch.tile, sweep.flows(stretch, question.wanted, None))

    def predict(
        self, answers: Mapping[str, np.ndarray], stages: Sequence[Stage], masked: frozenset[str], cdf: bool
    ) -> None:
        """Run each slice again from its own message, as one of `stages` and without the `masked` columns."""
        for sweep, stage in zip(self.sweeps, stages):
            question, routines = (
                Question(stage, answers, cdf),
                routines_of(stage.slice, self.ring, sweep.lanes.aligned),
            )
            step, reverse = (
                stage.bound(routines, r) for r in (routines.forward, routines.reverse(False, question.wanted))
            )
            lanes = sweep.lanes
            messages = [each.message for stretch in sweep.trail for each in stretch.steps]
            for tile in lanes.tiles(stage.tile_rows(lanes)):
                tile.masked = masked
                unused_scale = np.zeros(lanes.widths[tile.start])
                factors = [stage.factors[n].values(tile, self.ring, unused_scale) for n in routines.varying]
                message = side_by_side(messages[tile.start : tile.stop])
                [result] = step(message, *factors)
                if (
                    not self.ring.logarithmic
                    and not self.ring.mass(result).min() * self.floor >= SMALLEST_MASS
                ):
                    raise Underflow
                question.answer(tile, reverse(message, result, closing_adjoint(self.ring, result), *factors))

    def decode(self, answers: dict[str, np.ndarray]) -> None:
        states = best_states(self.head)
        if self.body:
            entries = self.body.trace_back(answers)
            states[:, : entries.shape[1]] = entries
        self.head.trace_back(states, answers)

    def fill(self, answers: Mapping[str, np.ndarray], question: Callable[..., None]) -> None:
        """Put one of the questions above, which answer in packed order, and move the answers to the records' order."""
        packed = {
            name: np.empty((len(answer), self.block.rows), answer.dtype) for name, answer in answers.items()
        }
        question(self, packed)
        # The trail is of no more use, and its memory is.
        for sweep in self.sweeps:
            sweep.trail.clear()
        for name, answer in answers.items():
            self.block.unpack(packed.pop(name), answer)
