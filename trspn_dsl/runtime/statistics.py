"""What the E-step yields for each rule: its posterior weights, reduced as far as the rule allows.

"Cells" are the combinations of a rule's finite parents: one axis for each, in the header's order. A blank
cell of a childless variable counts for nothing.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Counts:
    """Expected counts of a finite rule with no real parent.

    Axes: cells, the child, then slices from 0 if the rule reads t (otherwise one entry).
    """

    counts: np.ndarray


@dataclass(frozen=True)
class Moments:
    """Weighted sums of a leaf with one family, whose arguments read neither t nor a real parent.

    Axes: cells, then the terms. With m the cell's present mean (or mu), the terms are
    normal: 1, x - m, (x - m)^2; lognormal: the same of log x; gamma: 1, x, log x; poisson: 1, x.
    """

    family: str
    sums: np.ndarray


@dataclass(frozen=True)
class Rows:
    """The weights of any other rule, row by row, for the rows where a child is recorded or is an axis.

    `weights` has the axes: cells, the child if it is finite, then rows. `columns` holds the real and count
    parents as the header spells them ("last(hr)"), and each real or count child by its name.
    """

    weights: np.ndarray
    t: np.ndarray
    columns: dict[str, np.ndarray]


Statistic = Counts | Moments | Rows
