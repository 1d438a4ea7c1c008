"""A slice under given parameters: its factors, and what the passes need to know of them."""

from collections.abc import Callable
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from .factors import Factor, Indicator, Table
from .finite_terms import Tabulated
from .kernels import Routine
from .lanes import BAND_CELLS, TILE_CELLS, Lanes
from .leaves import Leaves
from .routines import Routines
from .rules import Params
from .semirings import Semiring
from .slices import Node, Slice


class Stage:
    def __init__(self, slice: Slice, params: Params) -> None:
        kinds = {"indicator": Indicator, "table": Table, "leaves": Leaves}
        self.slice, self.shape = slice, slice.shape(slice.exit_axes)
        self.factors: dict[Node, Any] = {
            node: kinds[node.kind](slice, node, params) for node in slice.factors
        }
        self.terms = [term for factor in self.factors.values() for term in factor.terms]
        # Whether no slice can add to the mass of a message: scaled leaves hold no distribution of an axis.
        leaves = [factor for factor in self.factors.values() if isinstance(factor, Leaves)]
        self.shrinks = not any(term.open for factor in leaves for term in factor.terms)
        self._routines: dict[Routine, Callable[..., list[np.ndarray]]] = {}
        self._floor: float | None = None

    def bound(self, routines: Routines, routine: Routine) -> Callable[..., list[np.ndarray]]:
        if routine not in self._routines:
            ring = routines.program.ring
            self._routines[routine] = routine.bind(
                [self.factors[node].fixed(ring) for node in routines.fixed]
            )
        return self._routines[routine]

    def span(self, ring: Semiring) -> int:
        """How many slices to run between rescalings: fewer where each one multiplies more probabilities."""
        return ring.span if ring.logarithmic else max(ring.span >> (len(self.terms) // 6).bit_length(), 1)

    def tile_rows(self, lanes: Lanes) -> int:
        """A table that changes with t is shared by the lanes only within one slice."""
        return 1 if self.slice.timed and lanes.aligned else max(TILE_CELLS // max(self.slice.largest, 4), 1)

    def band_rows(self, lanes: Lanes, varying: list[Factor]) -> int:
        """How many rows' factors are computed at once."""
        cells = sum(prod(factor.shape) for factor in varying)
        return 1 if self.slice.timed and lanes.aligned else -(-BAND_CELLS // max(cells, 16))

    @cached_property
    def may_remember(self) -> bool:
        """Whether some moves are impossible, so that a record may never forget how it started."""
        return any(table is not None and not table.all() for table in self._moves())

    def _moves(self) -> list[np.ndarray | None]:
        """The table of each rule that reads the message; None for one that varies."""
        terms = [term for term in self.terms if set(term.axes) & set(self.slice.entry.axes)]
        return [t.fixed_table if isinstance(t, Tabulated) and not t.rule.timed else None for t in terms]

    def floor(self) -> float:
        """A bound m such that no state's future is more than 1 / m times as likely as another's; or 0."""
        if self._floor is None:
            floor = prod(0.0 if table is None else float(table.min()) for table in self._moves())
            self._floor = floor if floor > 2.0**-300 else 0.0
        return self._floor

    def check(self, lanes: Lanes) -> None:
        for term in self.terms:
            for arc in term.given:
                lanes.require(arc)
