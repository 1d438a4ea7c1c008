"""Values for a network's unknowns, as a fit finds them and a parameter file holds them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False)
class Estimates:
    """`values` holds a whole array, known cells too, for each parameter with unknowns; NaN is still unknown.

    `support` has the same shapes: the expected number of data rows that read each cell (for a `dist`, that
    read its row). It is absent for a parameter whose values were typed and not learned.
    `history` is the fit's log-likelihood after each iteration.
    """

    values: Mapping[str, np.ndarray] = field(default_factory=dict)
    support: Mapping[str, np.ndarray] = field(default_factory=dict)
    converged: bool | None = None
    history: tuple[float, ...] = ()
