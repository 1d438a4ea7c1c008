"""Following a fit from outside: the best point so far, the progress bar, and checkpoints."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..files import StrPath
from ..network.bound import Bound
from ..network.estimates import Estimates
from .climbing import Run
from .passes import Task

if TYPE_CHECKING:
    import numpy as np
    from rich.progress import Progress

CHECKPOINT_SECONDS = 5.0


def with_estimates(bound: Bound, task: Task, run: Run, theta: "np.ndarray", converged: bool) -> Bound:
    """`bound`, of whatever class, with the values `theta` and the support that `run` last found."""
    layout = task.problem.layout
    values, support = layout.unpack(theta.copy()), layout.unpack(run.point.step.support.copy())
    estimates = Estimates(values, support, converged=converged, history=tuple(run.history))
    return replace(bound, network=task.network, estimates=estimates)


@dataclass
class Watcher:
    """`best` is the highest run on the latest task."""

    bar: "Progress | None" = None
    checkpoint: StrPath | None = None
    best: tuple[Task, Run] | None = None
    due: float = 0.0

    def note(self, task: Task, run: Run, stage: str) -> None:
        if not self.best or self.best[0] is not task or run.point.objective >= self.best[1].point.objective:
            self.best = task, run
        if self.bar:
            text = f"{stage}, iteration {run.iterations}, log-likelihood {run.point.log_likelihood:,.2f}"
            self.bar.update(self.bar.task_ids[0], description=text)
        if self.checkpoint and time.monotonic() >= self.due:
            from ..formats.params import save_params

            task, run = self.best
            save_params(
                with_estimates(Bound(task.network), task, run, run.point.theta, False), self.checkpoint
            )
            self.due = time.monotonic() + CHECKPOINT_SECONDS


@contextmanager
def watching(progress: bool, checkpoint: StrPath | None) -> Iterator[Watcher]:
    watcher = Watcher(checkpoint=checkpoint, due=time.monotonic() + CHECKPOINT_SECONDS)
    if not progress:
        yield watcher
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}")
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as watcher.bar:
        watcher.bar.add_task("finding starting values", total=None)
        yield watcher
