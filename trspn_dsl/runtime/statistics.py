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

    def __add__(self, other: "Counts") -> "Counts":
        shorter, longer = sorted((self.counts, other.counts), key=lambda counts: counts.shape[-1])
        total = longer.copy()
        total[..., : shorter.shape[-1]] += shorter
        return Counts(total)


@dataclass(frozen=True)
class Moments:
    """Weighted sums of a leaf with one family, whose arguments read neither t nor a real parent.

    Axes: cells, then the terms. With m the cell's present mean (or mu), the terms are
    normal: 1, x - m, (x - m)^2; lognormal: the same of log x; gamma: 1, x, log x; poisson: 1, x.
    """

    family: str
    sums: np.ndarray

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.family, self.sums + other.sums)


@dataclass(frozen=True)
class Rows:
    """The weights of any other rule, row by row, for the rows where a child is recorded or is an axis.

    `weights` has the axes: cells, the child if it is finite, then rows. `columns` holds the real and count
    parents as the header spells them ("last(hr)"), and each real or count child by its name.
    """

    weights: np.ndarray
    t: np.ndarray
    columns: dict[str, np.ndarray]

    @staticmethod
    def joined(pieces: list["Rows"]) -> "Rows":
        columns = {
            name: np.concatenate([piece.columns[name] for piece in pieces]) for name in pieces[0].columns
        }
        weights = np.concatenate([piece.weights for piece in pieces], axis=-1)
        return Rows(weights, np.concatenate([piece.t for piece in pieces]), columns)


Statistic = Counts | Moments | Rows
