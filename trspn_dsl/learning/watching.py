"""Following a fit from outside: the best point so far, the progress bar, and checkpoints."""

import math
import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..files import StrPath
from ..network.bound import Bound
from ..network.estimates import Estimates
from .climbing import Run
from .passes import Task

if TYPE_CHECKING:
    from rich.progress import Progress

CHECKPOINT_SECONDS = 5.0
BAR_AFTER_SECONDS = 0.5


def with_estimates(bound: Bound, task: Task, run: Run, theta: np.ndarray, converged: bool) -> Bound:
    """`bound`, of whatever class, with the values `theta` and the support that `run` last found."""
    layout = task.problem.layout
    values, support = layout.unpack(theta.copy()), layout.unpack(run.point.step.support.copy())
    # Support counts the rows whose likelihood has a slope in a number, which says nothing of a threshold.
    support = {name: rows for name, rows in support.items() if name not in task.problem.stepwise}
    estimates = Estimates(values, support, converged=converged, history=tuple(run.history))
    return replace(bound, network=task.network, estimates=estimates)


class Watcher(ExitStack):
    """`best` is the highest run on the latest task. By default a terminal gets a bar once a fit takes a while."""

    def __init__(self, progress: bool | None = False, checkpoint: StrPath | None = None) -> None:
        super().__init__()
        self.best: tuple[Task, Run] | None = None
        self.checkpoint, self.save_at = checkpoint, time.monotonic() + CHECKPOINT_SECONDS
        self.show_at = 0.0 if progress else math.inf
        if progress is None and sys.stderr and sys.stderr.isatty():
            self.show_at = time.monotonic() + BAR_AFTER_SECONDS

    def note(self, task: Task, run: Run, stage: str, done: float = 0.0) -> None:
        """`done` is about the part of the stage that lies behind."""
        if not self.best or self.best[0] is not task or run.point.objective >= self.best[1].point.objective:
            self.best = task, run
        if time.monotonic() >= self.show_at:
            text = f"{stage}: iteration {run.iterations}, log-likelihood {run.point.log_likelihood:,.2f}"
            self._bar.update(self._bar.task_ids[0], description=text, completed=min(done, 0.99))
        if self.checkpoint and time.monotonic() >= self.save_at:
            from ..formats.params import save_params

            task, run = self.best
            save_params(
                with_estimates(Bound(task.network), task, run, run.point.theta, False), self.checkpoint
            )
            self.save_at = time.monotonic() + CHECKPOINT_SECONDS

    @cached_property
    def _bar(self) -> "Progress":
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}")
        bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        bar.add_task("", total=1)
        return self.enter_context(bar)
