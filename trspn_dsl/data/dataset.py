"""Encoded records: what every call on a model takes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from .clock import Clock
from .sources import Lines

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Subjects laid end to end: each column has `lengths.sum()` rows, a subject's slices in order from 0.

    A finite column holds integer positions with -1 for a blank, and a real or count column float64 with NaN.
    A variable that was never recorded has no column. In a finite column of n labels, the code n + j stands
    for "one of the labels marked in `label_sets[name][j]`".

    `ids`, `extras` and `defaulted` have one entry for each subject. The last marks, for an action with a
    default, the records whose last row left it blank, so that it is still to be chosen. `evidence` names the
    hidden variables that the table recorded, and `coding` says what each variable's codes mean, so that
    another model cannot misread them.
    """

    columns: Mapping[str, np.ndarray]
    lengths: np.ndarray
    label_sets: Mapping[str, np.ndarray] = field(default_factory=dict)
    ids: Any = None
    id_name: str = "id"
    clock: Clock = Clock()
    lines: Lines | None = None
    extras: Mapping[str, np.ndarray] = field(default_factory=dict)
    defaulted: Mapping[str, np.ndarray] = field(default_factory=dict)
    evidence: tuple[str, ...] = ()
    coding: Mapping[str, Any] | None = None
    cache: dict[Any, Any] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.lengths)

    def __repr__(self) -> str:
        return f"<Dataset: {len(self):,} subjects, {self.rows:,} slices of {', '.join(self.columns)}>"

    def __getstate__(self) -> dict[str, Any]:
        return {part.name: getattr(self, part.name) for part in fields(self)} | {"cache": {}}

    @cached_property
    def rows(self) -> int:
        return int(self.lengths.sum())

    @property
    def recorded(self) -> tuple[str, ...]:
        return tuple(self.columns)

    @property
    def longest(self) -> int:
        return int(self.lengths.max(initial=0))

    @cached_property
    def starts(self) -> np.ndarray:
        """Each subject's first row."""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def subjects(self) -> "pd.Index":
        import pandas as pd

        return pd.Index(range(len(self)) if self.ids is None else self.ids, name=self.id_name)

    @cached_property
    def index(self) -> "pd.MultiIndex":
        """The data's own subject and time for each row."""
        subjects = np.arange(len(self)).repeat(self.lengths)
        return self.index_at(subjects, np.arange(self.rows) - self.starts.repeat(self.lengths))

    def future_index(self, steps: int) -> "pd.MultiIndex":
        """The subject and time of the `steps` slices after each record."""
        t = self.lengths[:, None] + np.arange(steps)
        return self.index_at(np.arange(len(self)).repeat(steps), t.ravel())

    def index_at(self, subjects: np.ndarray, t: np.ndarray) -> "pd.MultiIndex":
        """The data's own terms for pairs of a subject's position and a slice, which may be past its end."""
        import pandas as pd

        ids, owners = self.subjects, subjects
        if not ids.is_unique:
            ids = ids.unique()
            owners = ids.get_indexer(self.subjects)[subjects]
        ticks, times = self.clock.levels(subjects, t)
        names = [self.id_name, self.clock.name]
        return pd.MultiIndex([ids, times], [owners, ticks], names=names, verify_integrity=False)  # type: ignore[list-item]

    def place(self, subject: int, t: int) -> str:
        """A row in the user's terms, for messages."""
        time = self.clock.shown(subject, t)
        details = [] if time == str(t) and self.clock.name == "t" else [f"{self.clock.name} {time}"]
        if self.lines and 0 <= t < self.lengths[subject]:
            details += filter(None, [self.lines.place(int(self.starts[subject]) + t)])
        return f"subject {self.subjects[subject]}, slice {t}" + f" ({', '.join(details)})" * bool(details)

    def take(self, positions: Sequence[int] | np.ndarray) -> "Dataset":
        """The subjects at these positions (or under this mask), in that order."""
        chosen = np.arange(len(self))[np.asarray(positions) if len(positions) else slice(0)]
        lengths = self.lengths[chosen]
        rows = np.arange(lengths.sum()) + np.repeat(self.starts[chosen] - lengths.cumsum() + lengths, lengths)
        return replace(
            self,
            columns={name: column[rows] for name, column in self.columns.items()},
            lengths=lengths,
            ids=chosen if self.ids is None else self.ids[chosen],
            clock=self.clock.take(chosen),
            lines=self.lines and self.lines.take(rows),
            extras={name: values[chosen] for name, values in self.extras.items()},
            defaulted={name: marks[chosen] for name, marks in self.defaulted.items()},
        )

    def with_columns(
        self, columns: Mapping[str, np.ndarray], label_sets: Mapping[str, np.ndarray] | None = None
    ) -> "Dataset":
        """The same subjects and times with other cells."""
        return replace(
            self, columns=columns, label_sets=self.label_sets if label_sets is None else label_sets
        )

    def map(self, function: Callable[..., T], *arguments: Any) -> Iterator[T]:
        """`function(part, *arguments)` for each part, as a `Cohort` has it. Data in memory is one part."""
        yield function(self, *arguments)

    def thin(self, rows: int) -> "Dataset":
        """Evenly spaced subjects, with about `rows` rows in all."""
        return self if self.rows <= rows else self.take(np.arange(0, len(self), -(-self.rows // rows)))

    def whole(self) -> "Dataset":
        return self
