"""Showing a search's bounds as they move."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import Error

# Takes the lower bound, the upper bound and the seconds so far.
Report = Callable[[float, float, float], object]


@contextmanager
def reporting(progress: Any, name: str, seconds: float) -> Iterator[Report | None]:
    if callable(progress):
        yield progress
    elif progress not in (None, True, False):
        raise Error(f"progress must be True, False or a function, not {progress!r}")
    elif progress or (progress is None and sys.stderr.isatty()):
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        columns = TextColumn("{task.description}", markup=False), BarColumn(20), TimeElapsedColumn()
        with Progress(
            *columns, console=Console(stderr=True), transient=True, refresh_per_second=4
        ) as display:
            task = display.add_task(f"solving {name}", total=seconds if seconds < float("inf") else None)
            yield lambda lower, upper, elapsed: display.update(
                task,
                completed=elapsed,
                description=f"{name}: [{lower:.7g}, {upper:.7g}], gap {upper - lower:.2g}",
            )
    else:
        yield None
