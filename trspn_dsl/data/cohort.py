"""Encoded records that are too many for one process: the same calls as a `Dataset`, over many parts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from .dataset import Dataset
from .sources import Lines

if TYPE_CHECKING:
    from .workers import Workers

T = TypeVar("T")


@dataclass(frozen=True)
class Outline:
    """What the process that leads the work knows of one part."""

    subjects: int
    rows: int
    longest: int
    recorded: tuple[str, ...]
    evidence: tuple[str, ...]
    coding: Mapping[str, Any] | None


def outline(part: Dataset) -> Outline:
    return Outline(len(part), part.rows, part.longest, part.recorded, part.evidence, part.coding)


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """Each part is a `Dataset` of whole subjects that `workers` hold. Ids rise from one part to the next."""

    workers: "Workers"
    parts: Sequence[Any]
    outlines: Sequence[Outline]

    def __len__(self) -> int:
        return sum(part.subjects for part in self.outlines)

    def __repr__(self) -> str:
        return f"<Cohort: {len(self):,} subjects, {self.rows:,} slices in {len(self.parts):,} parts>"

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.outlines)

    @property
    def longest(self) -> int:
        return max(part.longest for part in self.outlines)

    @property
    def recorded(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for part in self.outlines for name in part.recorded))

    @property
    def evidence(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for part in self.outlines for name in part.evidence))

    @property
    def coding(self) -> Mapping[str, Any] | None:
        codings = [part.coding or {} for part in self.outlines]
        return next((coding for coding in codings if not all(coding.values())), codings[0])

    def map(self, function: Callable[..., T], *arguments: Any) -> Iterator[T]:
        """`function(part, *arguments)` for each part, where that part is, with the results in order."""
        return self.workers.run(function, [[part] for part in self.parts], *arguments)

    def thin(self, rows: int) -> "Cohort":
        """One part with the subjects that `Dataset.thin` would choose from all the data."""
        every = -(-self.rows // rows)
        before = np.cumsum([0, *(part.subjects for part in self.outlines)])
        pieces = [
            self.workers.keep(_every, [part], int(-first % every), every)
            for part, first in zip(self.parts, before)
        ]
        sample = self.workers.keep(concatenate, pieces)
        return Cohort(self.workers, [sample], list(self.workers.run(outline, [[sample]])))

    def whole(self) -> Dataset:
        """All the data, in this process."""
        return concatenate(*self.map(Dataset.whole))


Records = Dataset | Cohort


def _every(part: Dataset, first: int, every: int) -> Dataset:
    return part.take(np.arange(first, len(part), every))


def concatenate(*parts: Dataset) -> Dataset:
    first = parts[0]

    def per_subject(arrays: list[Any]) -> np.ndarray | None:
        return None if arrays[0] is None else np.concatenate(arrays)

    return replace(
        first,
        columns=joined_columns([(part.columns, part.rows) for part in parts]),
        lengths=np.concatenate([part.lengths for part in parts]),
        ids=first.subjects.append([part.subjects for part in parts[1:]]),
        clock=replace(
            first.clock,
            origins=per_subject([part.clock.origins for part in parts]),
            within_month=per_subject([part.clock.within_month for part in parts]),
        ),
        lines=Lines.joined([(part.lines, part.rows) for part in parts if part.lines]),
        extras={name: np.concatenate([part.extras[name] for part in parts]) for name in first.extras},
        defaulted={
            name: np.concatenate([part.defaulted[name] for part in parts]) for name in first.defaulted
        },
        evidence=tuple(dict.fromkeys(name for part in parts for name in part.evidence)),
    )


def joined_columns(pieces: Sequence[tuple[Mapping[str, np.ndarray], int]]) -> dict[str, np.ndarray]:
    """Runs of rows, each given with its length, laid end to end. A column that a run lacks is blank there."""
    types = {name: cells.dtype for columns, _ in pieces for name, cells in columns.items()}
    blanks = {name: np.array(np.nan if kind.kind == "f" else -1, kind) for name, kind in types.items()}
    return {
        name: np.concatenate([columns.get(name, np.broadcast_to(blank, rows)) for columns, rows in pieces])
        for name, blank in blanks.items()
    }
