"""The likelihood of one short record, for which the cost of each numpy call outweighs the arithmetic."""

from functools import lru_cache, reduce
from math import log, prod

import numpy as np

from .factors import Stage
from .lanes import Block, Lanes, Tile
from .routines import routines_of
from .semirings import LINEAR
from .sweeps import SMALLEST_MASS

# Every slice is run from every state, which pays up to this many cells a slice.
_LARGEST_FOLD = 512


@lru_cache(maxsize=64)
def _units(shape: tuple[int, ...], slices: int) -> np.ndarray:
    return np.tile(np.eye(prod(shape)), slices).reshape(*shape, -1)


def _all_slices(stage: Stage, lanes: Lanes, entries: np.ndarray, log_scale: np.ndarray) -> np.ndarray:
    """Every slice at once, from each of the entries that it has."""
    stage.check(lanes)
    routines, tile = routines_of(stage.slice, LINEAR, True), Tile(lanes, 0, lanes.longest)
    copies, factors = entries.shape[-1] // tile.size, []
    for node in routines.varying:
        factor = stage.factors[node]
        factors.append(factor.values(tile, LINEAR, log_scale).repeat(copies, axis=-1))
        log_scale += factor.fixed_scale(lanes, LINEAR)
    return stage.bound(routines, routines.forward)(entries, *factors)[0]


def folded(top: Stage, template: Stage, block: Block) -> float | None:
    """The log-likelihood as a product of transfer matrices; None if the block is no such record, or may underflow."""
    states, body = prod(template.shape), block.body
    if body is None or block.piece or len(block.subjects) > 1 or template.slice.timed:
        return None
    if states * template.slice.largest > _LARGEST_FOLD or body.longest > 256:
        return None
    # Nothing is rescaled, so what underflows stays negligible unless a row's own scale lets mass grow.
    floor = 1.0 if template.shrinks else template.floor()
    log_scale = np.zeros(1)
    message = _all_slices(top, block.head, np.ones(1), log_scale).ravel()
    transfers = _all_slices(template, body, _units(template.shape, body.longest), log_scale)
    mass = reduce(np.ndarray.dot, transfers.reshape(states, -1, states).transpose(1, 2, 0), message).sum()
    return log(mass) + log_scale[0] if mass * floor >= SMALLEST_MASS else None
