"""The data's own time for each slice."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

DAY = 86_400_000_000


@dataclass(frozen=True, eq=False)
class Clock:
    """Slice t of subject i is at `origins[i] + t * step`; with no origins, at `t * step`.

    Dates and durations count microseconds. Dates with a `zone` count in UTC, unless the clock is `local`.
    Where a step is a number of calendar months, times count months since 1970, and fall `within_month`
    microseconds after the month's start (one entry for each subject; a negative one counts from its end).
    """

    name: str = "t"
    origins: np.ndarray | None = None
    step: float = 1
    kind: Literal["number", "date", "duration"] = "number"
    zone: Any = None
    local: bool = False
    within_month: np.ndarray | None = None

    def take(self, subjects: np.ndarray) -> "Clock":
        return replace(
            self,
            origins=None if self.origins is None else self.origins[subjects],
            within_month=None if self.within_month is None else self.within_month[subjects],
        )

    def levels(self, subjects: np.ndarray, t: np.ndarray) -> "tuple[np.ndarray, pd.Index]":
        """The time of each pair of a subject and a slice, as a code; and the distinct times, in order."""
        import pandas as pd

        if not len(t):
            return t, pd.Index(t)
        shared = self.origins is None or (self.origins == self.origins[0]).all()
        if shared and self.within_month is None:
            return t, self._times(0, np.arange(t.max() + 1))
        codes, times = self._times(subjects, t).factorize(sort=True)
        return codes, pd.Index(times)

    def shown(self, subject: int, t: int) -> str:
        return str(self._times(subject, np.array([t]))[0])

    def _times(self, subjects: np.ndarray | int, t: np.ndarray) -> "pd.Index":
        import pandas as pd

        times = t * self.step if self.origins is None else self.origins[subjects] + t * self.step
        if self.kind == "number":
            return pd.Index(_tidy(times) if times.dtype.kind == "f" else times)
        if self.kind == "duration":
            return pd.Index(times.view("m8[us]"))
        if self.within_month is not None:
            times = date_in_month(times, self.within_month[subjects])
        dates = pd.DatetimeIndex(times.view("M8[us]"))
        if self.zone is None or self.local:
            return dates.tz_localize(self.zone, ambiguous=np.ones(len(t), bool), nonexistent="shift_forward")
        return dates.tz_localize("UTC").tz_convert(self.zone)


def date_in_month(months: np.ndarray, within: np.ndarray) -> np.ndarray:
    """Microseconds since 1970. A day that a short month lacks becomes its last day."""
    start, end = ((months + i).astype("M8[M]").astype("M8[us]").view(np.int64) for i in (0, 1))
    return np.where((within < 0) | (start + within >= end), end - DAY + within % DAY, start + within)


def _tidy(times: np.ndarray) -> np.ndarray:
    """Drop the rounding error of a multiple of the step, so that 3 x 0.1 is the 0.3 that was typed."""
    return times.astype(np.float64).round(14 - int(np.log10(max(float(np.abs(times).max()), 1e-100))))
