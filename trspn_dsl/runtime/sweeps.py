"""One stage run along some lanes: forward, backward, and back along the best path."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .kernels import LANES, Routine
from .lanes import Lanes, Tile
from .routines import routines_of
from .semirings import Semiring, best_index
from .slices import Node
from .stages import Stage

# `lost` bounds the mass that underflow may have taken from each state. It is kept times 2^500, so that the bound
# itself does not underflow. Between two rescalings, each state loses far less than 2^-980.
LOST_UNIT = 2.0**500
_LOST_IN_A_SPAN = 2.0**-980 * LOST_UNIT
# A message with less mass than this may have lost digits.
SMALLEST_MASS = 2.0**-900

Visitor = Callable[[Tile, Sequence[np.ndarray]], None]


class Step(NamedTuple):
    """What one slice leaves for the backward pass. `mass` is what the result was then divided by, if it was."""

    message: np.ndarray
    result: np.ndarray
    factors: list[np.ndarray]
    mass: np.ndarray | None


class Stretch(NamedTuple):
    tile: Tile
    factors: list[np.ndarray]
    steps: list[Step]


def side_by_side(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=-1)


class Tiling:
    """Lanes with their factors, a tile at a time. With `hold`, those are computed once for several sweeps."""

    def __init__(self, stage: Stage, ring: Semiring, lanes: Lanes, hold: bool = False) -> None:
        self.stage, self.ring, self.lanes = stage, ring, lanes
        self.routines = routines_of(stage.slice, ring, lanes.aligned)
        self.varying = [stage.factors[node] for node in self.routines.varying]
        self.log_scale = np.zeros(lanes.count)
        for factor in self.varying:
            self.log_scale += factor.fixed_scale(lanes, ring)
        self.held = None
        if hold:
            self.held = list(self.tiles(0, self.log_scale))

    def tiles(self, start: int, log_scale: np.ndarray) -> Iterator[tuple[Tile, list[np.ndarray]]]:
        """Those that reach past slice `start`. Any scale that is not yet in `self.log_scale` goes to `log_scale`."""
        if self.held is not None:
            yield from (each for each in self.held if each[0].stop > start)
            return
        lanes, rows = self.lanes, self.stage.tile_rows(self.lanes)
        for band in lanes.tiles(self.stage.band_rows(lanes, self.varying), start):
            values = [factor.values(band, self.ring, log_scale) for factor in self.varying]
            for tile in lanes.tiles(rows, band.start, band.stop):
                first = tile.range.start - band.range.start
                yield (
                    tile,
                    values if tile.size == band.size else [v[..., first : first + tile.size] for v in values],
                )


class Sweep:
    """The forward pass from slice `start` of the lanes to their ends.

    For each lane, `exits` has its last message with a total of 1, `log_mass` the logarithm of what was divided
    out, and `lowest` the smallest of those divisors. Given `lost` on entry, `lost` is that on exit, and
    `most_lost` its largest total on the way. With `keep`, `trail` has what the backward passes need.
    """

    def __init__(
        self,
        tiling: Tiling,
        entries: np.ndarray,
        lost: np.ndarray | None = None,
        start: int = 0,
        keep: bool = False,
    ) -> None:
        stage, ring, lanes = self.stage, self.ring, self.lanes = tiling.stage, tiling.ring, tiling.lanes
        self.routines = tiling.routines
        self.log_mass, self.lowest = tiling.log_scale.copy(), np.full(lanes.count, np.inf)
        self.most_lost = np.zeros(lanes.count)
        self.trail: list[Stretch] = []
        exits = ring.ones(*stage.shape, lanes.count)
        exit_lost = None if lost is None else np.zeros_like(exits)
        step = stage.bound(self.routines, self.routines.forward)
        widths, span = lanes.widths, stage.span(ring)
        message = entries[..., : widths[start]]
        for tile, factors in tiling.tiles(start, self.log_mass):
            steps = []
            for i, own in enumerate(tile.split(factors), tile.start + 1):
                if i <= start:
                    continue
                [result] = step(message, *own)
                if lost is not None:
                    [lost] = step(lost, *own)
                going, mass, width = result, None, widths[i]
                if width < widths[i - 1]:
                    exits[..., width : widths[i - 1]], going = result[..., width:], result[..., :width]
                    if lost is not None and exit_lost is not None:
                        exit_lost[..., width : widths[i - 1]], lost = lost[..., width:], lost[..., :width]
                if i % span == 0 and width:
                    going, lost, mass = self._rescale(going, lost)
                if keep:
                    steps.append(Step(message, result, own, mass))
                message = going
            if keep:
                self.trail.append(Stretch(tile, factors, steps))
        self.exits, self.lost, self.exit_mass = self._rescale(exits, exit_lost)

    def _rescale(self, message: np.ndarray, lost: np.ndarray | None) -> tuple[np.ndarray, Any, np.ndarray]:
        ring = self.ring
        mass = ring.mass(message)
        live = slice(len(mass))
        self.log_mass[live] += mass if ring.logarithmic else np.log(mass)
        np.minimum(self.lowest[live], mass, out=self.lowest[live])
        if lost is not None:
            lost = ring.rescaled(lost + _LOST_IN_A_SPAN, mass)
            np.maximum(self.most_lost[live], ring.mass(lost), out=self.most_lost[live])
        return ring.rescaled(message, mass), lost, mass

    def _steps_back(self, stop: int) -> Iterator[tuple[Stretch, int, Step]]:
        for stretch in reversed(self.trail):
            for i in reversed(range(stretch.tile.start, min(stretch.tile.stop, stop))):
                yield stretch, i, stretch.steps[i - stretch.tile.start]

    def backward(
        self,
        adjoints: np.ndarray,
        wanted: tuple[Node | str, ...] = (),
        visit: Visitor | None = None,
        stop: int | None = None,
    ) -> np.ndarray:
        """From the adjoints of `exits` to those of the entries. `visit` gets the `wanted` flows of each tile.

        With `stop`, a multiple of the span, the lanes are taken to end there.
        """
        ring, widths, stage = self.ring, self.lanes.widths, self.stage
        stop = self.lanes.longest if stop is None else stop
        exits = ring.rescaled(adjoints, self.exit_mass)
        adjoint = ring.ones(*stage.shape, widths[stop])
        alone = stage.bound(self.routines, self.routines.reverse(True, ()))
        with_flows = stage.bound(self.routines, self.routines.reverse(True, wanted))
        held: list[np.ndarray] = []
        for stretch, i, step in self._steps_back(stop):
            if step.mass is not None:
                adjoint = ring.rescaled(adjoint, step.mass)
            if widths[i] > widths[i + 1]:
                adjoint = np.concatenate([adjoint, exits[..., widths[i + 1] : widths[i]]], axis=-1)
            if visit and len(stretch.steps) == 1:
                *flows, adjoint = with_flows(step.message, step.result, adjoint, *step.factors)
                visit(stretch.tile, flows)
                continue
            if visit:
                # Narrow slices pass on only the adjoint, and their flows are found together.
                held.append(adjoint)
                if i == stretch.tile.start:
                    visit(stretch.tile, self.flows(stretch, wanted, side_by_side(held[::-1])))
                    held = []
            [adjoint] = alone(step.message, step.result, adjoint, *step.factors)
        return adjoint

    def flows(
        self, stretch: Stretch, wanted: tuple[Node | str, ...], adjoint: np.ndarray | None
    ) -> list[np.ndarray]:
        """The flows of a whole tile as one wide slice. With no adjoint, each row is taken as its record's last."""
        routine: Routine = self.routines.reverse(False, wanted)
        message = side_by_side([step.message for step in stretch.steps]) if routine.reads[0] else None
        result = (
            side_by_side([step.result for step in stretch.steps])
            if routine.reads[1] or adjoint is None
            else None
        )
        if adjoint is None:
            assert result is not None
            adjoint = closing_adjoint(self.ring, result)
        return self.stage.bound(self.routines, routine)(message, result, adjoint, *stretch.factors)

    def trace_back(
        self, states: np.ndarray, paths: dict[str, np.ndarray] | None = None, stop: int | None = None
    ) -> np.ndarray:
        """From the best state at each exit to that at each entry; a state is a position on each axis.

        No pointers were kept: each sum is solved again, for the one winning result. `paths` gets the positions
        in packed order. With `stop`, the lanes are taken to end there, in the first state.
        """
        lanes, slice = self.lanes, self.stage.slice
        stop = lanes.longest if stop is None else stop
        sums, routine = self.routines.sums()
        parts_of = self.stage.bound(self.routines, routine)
        shapes = [slice.shape(summed.axes) for summed in sums]
        state: Any = np.zeros((len(states), lanes.widths[stop]), np.intp)
        numbers = np.arange(lanes.count)
        for _, i, step in self._steps_back(stop):
            width = lanes.widths[i]
            if width > lanes.widths[i + 1]:
                state = [np.concatenate([a, b[lanes.widths[i + 1] : width]]) for a, b in zip(state, states)]
            chosen = {LANES: numbers[:width], **dict(zip(slice.exit_axes, state))}
            parts = iter(parts_of(step.message, *step.factors))
            for summed, shape in zip(sums, shapes):
                scores = [_at(next(parts), others, chosen, slice.sizes) for others in summed.others]
                table = scores[0] + scores[1] if len(scores) > 1 else scores[0]
                best = best_index(table.reshape(-1, table.shape[-1]))
                best = best if len(best) == width else best.repeat(width)
                chosen.update(zip(summed.axes, np.unravel_index(best, shape) if len(shape) > 1 else [best]))
            for name, path in (paths or {}).items():
                path[0, lanes.base + lanes.offsets[i] :][:width] = chosen[name]
            state = [chosen[axis] for axis in slice.entry.axes]
        return np.array(state, np.intp).reshape(len(state), lanes.count)


def closing_adjoint(ring: Semiring, result: np.ndarray) -> np.ndarray:
    """The adjoint of a slice that no other follows."""
    mass = ring.mass(result)
    return np.broadcast_to(ring.rescaled(ring.ones(len(mass)), mass), result.shape)


def _at(part: Any, axes: tuple[str, ...], chosen: dict[str, np.ndarray], sizes: dict[str, int]) -> np.ndarray:
    """`part`, whose last axes are `axes`, at each lane's chosen positions on them."""
    if axes in ((), (LANES,)):
        return part
    if LANES in axes:
        return part[(..., *(chosen[axis] for axis in axes))]
    index = chosen[axes[0]]
    for axis in axes[1:]:
        index = index * sizes[axis] + chosen[axis]
    return part.take(index, axis=-1, mode="wrap")
