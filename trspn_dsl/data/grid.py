"""Which slice of its subject's record each row is."""

from typing import NoReturn

import numpy as np
import pandas as pd

from ..errors import DataError
from ..syntax.wording import quoted
from .clock import DAY, Clock, date_in_month
from .rows import Rows
from .schema import Options
from .table import option, refuse_rows
from .times import Step, Times, likely_step, parse_origin, parse_step


def place_rows(rows: Rows, options: Options, reads_time: bool) -> tuple[np.ndarray, Clock]:
    """Each row's `t`, and the clock that turns it back into the data's own time."""
    times, name = rows.times, rows.time_name
    if times is None or name is None:
        if options.step is not None or not is_first(options.origin):
            raise DataError(f"a step or an origin needs a time column; pass {option('time', 'COLUMN')}")
        return _count_in_order(rows), Clock()
    step = _step(rows, times, options)
    values = _local(times.values, times) if step.calendar else times.values
    origins = per_subject(np.minimum, values, rows)
    if options.origin is None and reads_time and (times.kind == "date" or origins.any()):
        _refuse(
            rows,
            (values == origins[rows.subjects]) & ((values != 0) | (times.kind == "date")),
            "starts a subject's record, and the model depends on t, so it matters when slice 0 is",
            f"pass {option('origin', 'first')} to count from each first row, or the time of slice 0",
        )
    if not is_first(options.origin):
        origin = np.array([parse_origin(options.origin, times, name)])
        origins = (_local(origin, times) if step.calendar else origin).repeat(len(origins))
        if (early := values < origins[0] - _slack(values, step)).any():
            _refuse(rows, early, f"is before the origin, {options.origin}")

    within: np.ndarray | None = None
    off: np.ndarray | None
    if step.months:
        t, origins, within, off = _count_months(values, origins, int(step.size), rows)
    else:
        t, off = _count_steps(values, origins, step, rows)
    if off is not None and off.any():
        start = "the subject's first row" if is_first(options.origin) else f"the origin, {options.origin}"
        cause = f"is off the grid: it is no whole number of steps of {options.step} from {start}"
        _refuse(rows, off, cause, "round the times to the grid, or pass a smaller step")
    origins = origins.astype(np.float64) if origins.dtype.kind == "f" else origins
    return t, Clock(name, origins, step.size, times.kind, times.zone, step.calendar, within)


def is_first(origin: object) -> bool:
    return origin is None or (isinstance(origin, str) and origin.strip().lower() == "first")


def per_subject(extreme: np.ufunc, values: np.ndarray, rows: Rows) -> np.ndarray:
    """Each subject's `np.minimum` or `np.maximum`."""
    opposite = values.max() if extreme is np.minimum else values.min()
    result = np.full(len(rows.ids), opposite)
    # An unpickled array has a dtype object of its own, for which `at` takes a path that is 20 times slower.
    extreme.at(result, rows.subjects, values.view(result.dtype))
    return result


def common_gap(rows: Rows) -> int:
    """The largest factor of all gaps in subjects' whole-number times; 0 with no gaps, 1 for other times."""
    if rows.times is None or rows.times.kind != "number" or rows.times.values.dtype.kind == "f":
        return 1
    values, subjects = rows.times.values, rows.subjects
    if ((values[1:1000] - values[:-1][:999] == 1) & (subjects[1:1000] == subjects[:-1][:999])).any():
        return 1
    gaps = values - per_subject(np.minimum, values, rows)[subjects]
    return 1 if np.gcd.reduce(gaps[:1000]) == 1 else int(np.gcd.reduce(gaps))


def _step(rows: Rows, times: Times, options: Options) -> Step:
    if options.step is not None:
        return parse_step(options.step, times, rows.time_name or "")
    if times.kind != "number":
        cause = f"is a {times.kind}, so the length of a slice must be given"
        first = np.arange(len(times.values)) == 0
        _refuse(rows, first, cause, f"for example, pass {option('step', likely_step(times, rows.subjects))}")
    if times.values.dtype.kind == "f":
        cause = "is a fraction, so the length of a slice must be given"
        _refuse(
            rows,
            times.values % 1 != 0,
            cause,
            f"for example, pass {option('step', likely_step(times, rows.subjects))}",
        )
    if options.gap != 1 and (gap := common_gap(rows)) > 1:
        gap = options.gap or gap
        later = times.values > per_subject(np.minimum, times.values, rows)[rows.subjects]
        _refuse(
            rows,
            np.arange(len(later)) == later.argmax(),
            f"is a multiple of {gap} after its subject's first time, and so is every other",
            f"pass {option('step', str(gap))} if that is one slice, or --step 1 if slices were skipped",
        )
    return Step(1)


def _refuse(rows: Rows, wrong: np.ndarray, cause: str, remedy: str = "") -> NoReturn:
    refuse_rows(
        rows.lines, rows.time_name or "", wrong, f"{shown_time(rows, int(wrong.argmax()))} {cause}", remedy
    )


def shown_time(rows: Rows, row: int) -> str:
    assert rows.times is not None
    clock = Clock("", rows.times.values[row : row + 1], 0, rows.times.kind, rows.times.zone)
    return quoted(clock.shown(0, 0))


def _local(values: np.ndarray, times: Times) -> np.ndarray:
    if times.zone is None:
        return values
    dates = pd.DatetimeIndex(values.view("M8[us]"), tz="UTC").tz_convert(times.zone)
    return dates.tz_localize(None).to_numpy().view(np.int64)


def _slack(values: np.ndarray, step: Step) -> float:
    """How far rounding alone can move a time."""
    if values.dtype.kind != "f" and isinstance(step.size, int):
        return 0
    precision = np.finfo(values.dtype if values.dtype.kind == "f" else np.float64).eps
    return min(1e-6 * step.size + 4 * float(precision) * float(np.abs(values).max()), 0.1 * step.size)


def _count_steps(
    values: np.ndarray, origins: np.ndarray, step: Step, rows: Rows
) -> tuple[np.ndarray, np.ndarray | None]:
    """Steps from the origin, and the rows that are off the grid."""
    elapsed = values - origins[rows.subjects] if origins.any() else values
    if elapsed.dtype.kind != "f" and isinstance(step.size, int):
        if step.size == 1:
            return elapsed, None
        t, rest = np.divmod(elapsed, step.size)
        return t, rest != 0
    with np.errstate(over="ignore"):
        t = np.rint(elapsed.astype(np.float64) / step.size).clip(max=2.0**62)
    off = (np.abs(elapsed - t * step.size) > _slack(values, step) + _slack(origins, step)) & (t < 2.0**53)
    return t.astype(np.int64), off


def _count_months(
    values: np.ndarray, origins: np.ndarray, step: int, rows: Rows
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Steps, each subject's first month and its place within the month, and the rows off the grid."""
    months, first = (times.view("M8[us]").astype("M8[M]").view(np.int64) for times in (values, origins))
    within = origins - date_in_month(first, np.zeros_like(first))
    t, rest = np.divmod(months - first[rows.subjects], step)
    # A record that starts on 30 April may go on with the 30th, or with the last day of each month.
    from_end = within % DAY - DAY
    moves = np.bincount(rows.subjects, date_in_month(months, within[rows.subjects]) != values) > 0
    within = np.where(moves & (date_in_month(first, from_end) == origins), from_end, within)
    return t, first, within, (rest != 0) | (date_in_month(months, within[rows.subjects]) != values)


def _count_in_order(rows: Rows) -> np.ndarray:
    counts = np.bincount(rows.subjects)
    t = np.empty_like(rows.subjects)
    t[rows.subjects.argsort(kind="stable")] = np.arange(len(t)) - (counts.cumsum() - counts).repeat(counts)
    return t
