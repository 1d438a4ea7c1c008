"""The likelihood of one short record, for which the cost of each numpy call outweighs the arithmetic."""

from functools import lru_cache, reduce
from math import log, prod

import numpy as np

from .lanes import Lanes, Tile
from .records import Records
from .routines import routines_of
from .semirings import LINEAR
from .stages import Stage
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


@np.errstate(all="ignore")
def folded(top: Stage, template: Stage, records: Records) -> float | None:
    """The log-likelihood as a product of transfer matrices; None if this is no such record, or it may underflow."""
    states = prod(template.shape)
    if len(records.lengths) > 1 or not 1 < records.rows <= 256:
        return None
    if states * template.slice.largest > _LARGEST_FOLD or template.slice.timed:
        return None
    if folded not in records.memo:
        first, one = np.zeros(1, np.intp), np.ones(1, np.intp)
        records.memo[folded] = (
            Lanes(records, first, one, first, 0),
            Lanes(records, one, records.lengths - 1, one, 1),
        )
    head, body = records.memo[folded]
    # Nothing is rescaled, so what underflows stays negligible unless a row's own scale lets mass grow.
    floor = 1.0 if template.shrinks else template.floor()
    log_scale = np.zeros(1)
    message = _all_slices(top, head, np.ones(1), log_scale).ravel()
    transfers = _all_slices(template, body, _units(template.shape, body.longest), log_scale)
    mass = reduce(np.ndarray.dot, transfers.reshape(states, -1, states).transpose(1, 2, 0), message).sum()
    return log(mass) + log_scale[0] if mass * floor >= SMALLEST_MASS else None
