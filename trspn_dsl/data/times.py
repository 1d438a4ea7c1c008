"""The time column, and the step and origin that go with it."""

import datetime
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import DataError
from ..syntax.wording import quoted
from .clock import DAY
from .numbers import BLANKS, as_text, factorized, is_numeric, parse_numbers, plain_numbers
from .table import Table, option

_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|(?<!-)\d\d)\b(.*)", re.DOTALL)
_DATE = re.compile(r"\d{4}\D+\d|\d\D+\d{4}|[A-Za-z]{3}\W+\d{4}|\d\W*[A-Za-z]{3,}\W*\d\d\b|\d{8}T")
_DURATION = re.compile(r"-?\d+ days?\b.*|-?\d+:\d\d(:\d\d(\.\d+)?)?|[\d.]+ ?(s|min|h|d)")
_ZONED = re.compile(r":\d\d(\.\d+)? ?(Z|UTC|GMT|[-+]\d\d(:?\d\d)?)$")
_CALENDAR_STEP = re.compile(r"(\d*) *(?:(d|days?)|(w|weeks?)|(mo|months?)|(y|years?))", re.IGNORECASE)
_LARGEST = 1 << 62


@dataclass(frozen=True, eq=False)
class Times:
    """Dates count microseconds since 1970 (in UTC, if they have a `zone`), and durations microseconds."""

    values: np.ndarray
    kind: Literal["number", "date", "duration"] = "number"
    zone: Any = None


@dataclass(frozen=True)
class Step:
    """A number, or microseconds, or months. A `calendar` step follows the local clock as it changes."""

    size: float
    months: bool = False
    calendar: bool = False


def read_times(table: Table, column: int) -> Times:
    cells = table.column(column)
    if is_numeric(cells):
        return _numbers(table, column, plain_numbers(cells))
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.to_timestamp()
    if cells.dtype.kind in "mM":
        if cells.hasnans:
            _refuse_blanks(table, column, cells.isna().to_numpy())
        if isinstance(cells.dtype, pd.ArrowDtype):
            cells = pa.array(cells.array).to_pandas(date_as_object=False)
        return _moments(pd.Index(cells))
    text = as_text(cells)
    with suppress(pa.ArrowInvalid):
        return _numbers(table, column, text.cast(pa.int64()).to_numpy())
    numbers, unread = parse_numbers(table, column, text)
    if np.isfinite(numbers).sum() >= unread.sum():
        if unread.any():
            table.refuse(column, unread, "is not a number, as the other times are")
        return _numbers(table, column, numbers)
    codes, distinct = factorized(cells)
    texts = [text.strip() for text in distinct]
    _refuse_blanks(table, column, np.array([text.lower() in BLANKS for text in texts] + [True])[codes])
    moments = _parse_moments(table, column, codes, texts)
    if moments.hasnans:
        table.refuse(
            column,
            np.asarray(moments.isna())[codes],
            "is not a number or a date",
            "write dates as 2024-01-31 08:00",
        )
    return _moments(moments[codes])


def _refuse_blanks(table: Table, column: int, blank: np.ndarray) -> None:
    if blank.any():
        table.refuse(column, blank, "is no time", "every row needs one")


def _numbers(table: Table, column: int, values: np.ndarray) -> Times:
    if values.dtype.kind == "f":
        _refuse_blanks(table, column, ~np.isfinite(values))
    least, most = (values.min().item(), values.max().item()) if len(values) else (0, 0)
    if not -_LARGEST < least <= most < _LARGEST:
        table.refuse(column, np.abs(values.astype(float)) >= _LARGEST, "is too large to be a time")
    if values.dtype.kind == "f" and (values != np.floor(values)).any():
        return Times(values)
    values = values.astype(np.int64, copy=False)
    if 1900_01_01 <= least <= most <= 2100_12_31:
        # Taken as numbers, 20240131 and 20240201 would lie 70 slices apart.
        codes, distinct = pd.factorize(values)
        dates = pd.to_datetime(distinct.astype(str), format="%Y%m%d", errors="coerce")
        if not dates.hasnans:
            return _moments(dates[codes])
    return Times(values)


def _moments(index: Any) -> Times:
    values = index.as_unit("us").asi8
    return Times(values, "duration") if index.dtype.kind == "m" else Times(values, "date", index.tz)


def _parse_moments(table: Table, column: int, codes: np.ndarray, texts: list[str]) -> pd.Index:
    """A date or a duration for each of `texts`, or NaT."""
    if _DURATION.fullmatch(texts[0]):
        whole = [text + ":00" * (text.count(":") == 1) if _DURATION.fullmatch(text) else "" for text in texts]
        return pd.to_timedelta(whole, errors="coerce")
    zoned = np.array([bool(_ZONED.search(text)) for text in texts])
    if zoned.any() and not zoned.all():
        table.refuse(column, ~zoned[codes], "has no time zone, where other times have one")
    texts = [text if _DATE.search(text) else "" for text in _year_first(table, column, codes, texts)]
    with warnings.catch_warnings(action="ignore"):
        for form in ("ISO8601", "mixed"):
            with suppress(ValueError, OverflowError):
                dates = pd.to_datetime(texts, format=form, errors="coerce", utc=bool(zoned.any()))
                if not dates.hasnans or form == "mixed":
                    return dates
    return pd.DatetimeIndex([pd.NaT] * len(texts))


def _year_first(table: Table, column: int, codes: np.ndarray, texts: list[str]) -> list[str]:
    """Rewrite dates such as 31/01/2024, once some date in the column shows which number is the day."""
    matches = list(map(_DAY_AND_MONTH.fullmatch, texts))
    first, second = (np.array([int(match[i]) if match else 0 for match in matches]) for i in (1, 3))
    day_first, month_first = (first > 12) & (second <= 12), (second > 12) & (first <= 12)
    remedy = "write dates as year-month-day, such as 2024-01-31"
    if day_first.any() and month_first.any():
        odd = min(day_first[codes], month_first[codes], key=np.count_nonzero)
        table.refuse(column, odd, "has day and month in another order than other dates", remedy)
    if not day_first.any() and not month_first.any() and (first != second).any():
        table.refuse(
            column, (first != second)[codes], "is ambiguous: day and month could be either way round", remedy
        )
    days, months = (first, second) if day_first.any() else (second, first)

    def rewritten(match: re.Match[str], day: int, month: int) -> str:
        year = match[4] if len(match[4]) == 4 else datetime.datetime.strptime(match[4], "%y").year
        return f"{year}-{month:02}-{day:02}{match[5]}" if month <= 12 else ""

    return [
        rewritten(match, *parts) if match else text
        for text, match, *parts in zip(texts, matches, days, months)
    ]


def likely_step(times: Times, subjects: np.ndarray) -> str:
    """A step to suggest: the common factor of the gaps within subjects, or else the least of them."""
    order = np.lexsort([times.values, subjects])
    gaps = np.diff(times.values[order])[subjects[order][1:] == subjects[order][:-1]]
    gaps = gaps[gaps > 0]
    if not len(gaps):
        return "1" if times.kind == "number" else "1d"
    if gaps.dtype.kind == "f":
        return f"{gaps.min():.6g}"
    factor = int(np.gcd.reduce(gaps))
    if times.kind == "number":
        return str(factor)
    if factor < 28 * DAY <= gaps.min() <= 31 * DAY:
        return "1month"
    units = {"d": DAY, "h": DAY // 24, "min": 60_000_000, "s": 1_000_000, "us": 1}
    return next(f"{factor // size}{unit}" for unit, size in units.items() if factor % size == 0)


def parse_step(step: Any, times: Times, name: str) -> Step:
    step = getattr(step, "freqstr", step)
    if times.kind == "number":
        size = _number(step)
        if size is None or size <= 0:
            raise DataError(
                f"the column {quoted(name)} holds numbers, so the step must be a positive number in the same "
                f"unit, not {quoted(step)}"
            )
        return Step(size)
    if isinstance(step, str) and (match := _CALENDAR_STEP.fullmatch(step.strip())):
        size = int(match[1][:30] or 1) * (DAY, 7 * DAY, 1, 12)[(match.lastindex or 2) - 2]
        months = bool(match[4] or match[5])
        if 0 < size < _LARGEST and (times.kind == "date" or not months):
            return Step(size, months, calendar=True)
    if re.fullmatch(r"[\d.\s]*m", str(step)):
        raise DataError(f"the step {quoted(step)} could be in minutes or in months; write min or month")
    size = _microseconds(f"1{step}" if str(step).lower() in ("h", "hour", "min", "minute", "s") else step)
    if size is None or size <= 0:
        raise DataError(
            f"the column {quoted(name)} holds {times.kind}s, so the step must be a length of time such as "
            f"15min, 1h, 1d or 1month, not {quoted(step)}"
        )
    return Step(size)


def parse_origin(origin: Any, times: Times, name: str) -> float:
    """The time of slice 0, on the scale of `times`."""
    value: float | None = None
    if times.kind == "number":
        value = _number(origin)
    elif times.kind == "duration":
        value = 0 if _number(origin) == 0 else _microseconds(origin)
    elif isinstance(origin, datetime.date | np.datetime64) or re.match(r"\d{4}-\d", str(origin)):
        with suppress(ValueError, OverflowError):
            moment = pd.Timestamp(origin)
            if moment.tz is None or times.zone is not None:
                moment = moment if moment.tz else moment.tz_localize(times.zone)
                value = None if pd.isna(moment) else int(moment.as_unit("us").asm8.view(np.int64))
    if value is None:
        example = {"number": "0", "duration": "0h", "date": "2024-01-31"}[times.kind]
        raise DataError(
            f"the column {quoted(name)} holds {times.kind}s, so the origin must be one too, or 'first', not "
            f"{quoted(origin)}; for example, pass {option('origin', example)}"
        )
    return value


def _number(value: Any) -> float | None:
    text = str(value).strip()
    with suppress(ValueError, ZeroDivisionError, OverflowError):
        exact = Fraction(text) if "/" in text or text.lstrip("-").isdigit() else Fraction(float(text))
        if abs(exact) < _LARGEST:
            return int(exact) if exact.denominator == 1 else float(exact)
    return None


def _microseconds(value: Any) -> int | None:
    if _number(value) is None and isinstance(value, str | datetime.timedelta | np.timedelta64):
        with suppress(ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
            length = pd.Timedelta(value.lower() if isinstance(value, str) and "M" not in value else value)
            return None if pd.isna(length) else length // pd.Timedelta(1, "us")
    return None
