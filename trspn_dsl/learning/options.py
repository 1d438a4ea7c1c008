"""The options of a fit, checked."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

from ..errors import Error
from ..inference.settings import whole_number
from ..network.mixtures import MOST_COMPONENTS

PRIOR = 0.01
MAX_ITER = 1000
COMPONENTS = 4
# By default an iteration's gain is small if it is under this much for each row.
TOL_BY_ROW = 1e-7


@dataclass(frozen=True)
class Options:
    """`components` is the most that a split leaf may have; 1 splits nothing."""

    restarts: int | None
    seed: int
    max_iter: int
    tol: float | None
    prior: float
    components: int

    def tolerance(self, rows: int) -> float:
        return TOL_BY_ROW * rows if self.tol is None else self.tol


def checked_options(
    restarts: Any, seed: Any, max_iter: Any, tol: Any, prior: Any, split_leaves: Any
) -> Options:
    if split_leaves is None or isinstance(split_leaves, bool):
        split_leaves = COMPONENTS if split_leaves else 1
    components = max(whole_number(split_leaves, "split_leaves", 0), 1)
    if components > MOST_COMPONENTS:
        raise Error(f"split_leaves allows at most {MOST_COMPONENTS} components, not {components}")
    return Options(
        None if restarts is None else max(whole_number(restarts, "restarts", 0), 1),
        0 if seed is None else whole_number(seed, "seed", 0),
        MAX_ITER if max_iter is None else whole_number(max_iter, "max_iter", 0),
        None if tol is None else _amount(tol, "tol"),
        PRIOR if prior is None else _amount(prior, "prior"),
        components,
    )


def _amount(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise Error(f"{name} must be a finite number, 0 or more, not {value!r}")
    return float(value)
