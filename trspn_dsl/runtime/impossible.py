"""Saying where a record becomes impossible."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from .errors import Error
from .records import RecordFault, Records
from .rules import Variable


def impossible_record(
    variables: Mapping[str, Variable],
    ruled: Collection[str],
    records: Records,
    log_likelihood: Callable[[Records], np.ndarray],
    scores: np.ndarray,
) -> RecordFault:
    """Find the first slice of the first subject that has probability 0, and the cells that make it so.

    `scores` are those of the strand that found it; other strands may rule out more subjects.
    """
    subject, *others = np.flatnonzero(scores + log_likelihood(records) == -np.inf).tolist()

    def impossible(length: int, blanked: Sequence[str] = ()) -> bool:
        opening = records.opening(subject, length)
        columns = dict(opening.columns)
        for name in blanked:
            columns[name] = np.append(columns[name][:-1], -1 if variables[name].labels else np.nan)
        try:
            return log_likelihood(Records(columns, opening.lengths, records.label_sets))[0] == -np.inf
        except Error:
            return False

    t = bisect_left(range(1, records.lengths[subject]), True, key=impossible)
    cells = {name: column[records.starts[subject] + t] for name, column in records.columns.items()}
    innocent, shown = list[str](), []
    for name, variable in variables.items():
        labels = variable.labels
        if name in cells and name in ruled and cells[name] >= (0 if labels else -np.inf):
            if impossible(t + 1, [*innocent, name]):
                innocent.append(name)
            elif labels and cells[name] >= len(labels):
                shown.append(name)
            else:
                shown.append(f"{name} = {labels[cells[name]] if labels else format(cells[name], 'g')}")
    count = f" ({len(others):,} more subjects have impossible records)" if others else ""
    cause = (
        f"the record is impossible: {' with '.join(shown)} has probability 0 after what came before{count}"
    )
    return RecordFault(subject, t, cause)
