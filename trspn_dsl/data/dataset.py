"""Encoded records: what every call on a model takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Dataset:
    """Subjects laid end to end: each column has `lengths.sum()` rows, a subject's slices in order from 0.

    A finite column holds integer positions with -1 for a blank, and a real or count column float64 with NaN.
    A variable that was never recorded has no column. In a finite column of n labels, the code n + j stands
    for "one of the labels marked in `label_sets[name][j]`".
    """

    columns: Mapping[str, np.ndarray]
    lengths: np.ndarray
    label_sets: Mapping[str, np.ndarray] = field(default_factory=dict)
    cache: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def subjects(self) -> "pd.Index":
        import pandas as pd

        return pd.RangeIndex(len(self.lengths), name="id")

    @cached_property
    def index(self) -> "pd.MultiIndex":
        """The data's own subject and time for each row."""
        import pandas as pd

        starts = np.repeat(np.cumsum(self.lengths) - self.lengths, self.lengths)
        times = np.arange(len(starts)) - starts
        return pd.MultiIndex.from_arrays([self.subjects.repeat(self.lengths), times], names=["id", "t"])

    def place(self, subject: int, t: int) -> str:
        """A row in the user's terms, for messages."""
        return f"subject {self.subjects[subject]}, slice {t}"
