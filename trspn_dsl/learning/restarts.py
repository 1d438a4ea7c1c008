"""Several starts climb side by side on a sample, the poor ones are dropped early, and the best is revised."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ..data.dataset import Dataset
from ..errors import DataError
from ..network.ir import Network
from ..runtime.rules import RuleFault
from .climbing import Climber, Run
from .effort import GUESS_ROWS, race_rows
from .layout import UNREACHED
from .maximising import Settings, Step
from .options import Options
from .passes import Task
from .problem import Problem
from .samples import sample_of
from .starts import Starter, neutral
from .symmetry import told_apart
from .watching import Watcher

FIRST_ROUND = 8
# A revision has to gain this much, which no return to the same summit does.
WORTH = 0.5
MOST_PATIENCE = 8


@dataclass(frozen=True)
class Winner:
    """`run` is set if it climbed on all of the data. `thetas` is where it got, then places to fall back on."""

    run: Run | None
    thetas: list[np.ndarray]


def race(
    part: Dataset,
    network: Network,
    settings: Settings,
    given: np.ndarray,
    options: Options,
    watcher: Watcher | None,
) -> Winner:
    """`part` is the thinned data, wherever that lies."""
    assert options.restarts is not None
    sample = sample_of(network, part, race_rows(network, settings.rows))
    task = Task(network, sample, settings)
    whole = sample is part and part.rows == settings.rows
    starter = Starter(network, task.maximiser, sample_of(network, sample, GUESS_ROWS), options.seed)
    # A sample's summit misses the data's by about half a unit of log-likelihood for each unknown anyway.
    tol = options.tolerance(sample.rows) if whole else 0.003 * task.problem.free_parameters
    climber = Climber(task.point, task.maximiser, tol)
    track = _Track(task, starter, climber, watcher or Watcher(), options.restarts, options.max_iter - 1)
    starts, plain = track.first_round(given)
    if not starts:
        return Winner(None, plain)
    best = track.knocked_out(list(starts))
    home = starts[best]
    if options.restarts > 1 and options.max_iter > FIRST_ROUND:
        best = track.revised(
            best, given if np.isnan(given[task.problem.read]).any() else task.problem.layout.known
        )
    return Winner(best if whole else None, [home + k * (best.point.theta - home) for k in (1, 0.9, 0.5, 0)])


@dataclass(frozen=True)
class _Track:
    task: Task
    starter: Starter
    climber: Climber
    watcher: Watcher
    restarts: int
    iterations: int

    def advance(
        self, run: Run, passes: float, stage: str, done: float | None = None, aim: float = -np.inf
    ) -> None:
        """Climb until the run has made `passes`, or has no prospect of the objective `aim`."""
        while run.passes < passes and run.iterations < self.iterations and not run.converged:
            if run.prospect < aim:
                return
            self.climber.iterate(run)
            self.watcher.note(self.task, run, stage, self.climber.nearness(run) if done is None else done)

    def first_round(self, given: np.ndarray) -> tuple[dict[Run, np.ndarray], list[np.ndarray]]:
        """The valid starts after a few passes, each with its plainest form; and the last that was drawn."""
        task, problem = self.task, self.task.problem
        complete = not np.isnan(given[problem.read]).any()
        params, latent = problem.layout.params(neutral(problem, given)), self.starter.guesser.latent
        informed = any(told_apart(task.network, params, name, task.settings.means) for name in latent)
        starts = {}
        for number in range(self.restarts):
            # A complete start would leave the others nothing to vary.
            fixed = problem.layout.known if complete and number else given
            # Where given numbers tell the states apart, they are tried before any guess of ours.
            thetas = self.starter.draw(number, fixed, flat=number == (0 if informed and not complete else 3))
            if (run := first_valid(task, thetas)) is not None:
                starts[run] = thetas[-1]
                stage = f"start {number + 1} of {self.restarts}", number / self.restarts
                self.watcher.note(task, run, *stage)
                self.advance(run, FIRST_ROUND if self.restarts > 1 else 0, *stage)
        return starts, thetas

    def knocked_out(self, runs: list[Run]) -> Run:
        """The better half goes on for twice as long, until one is left to climb to its summit."""
        problem = self.task.problem
        ranked, alive, passes = _ranked(problem, runs), len(runs), FIRST_ROUND
        while alive > 2:
            alive, passes = -(-alive // 2), passes * 2
            for place, run in enumerate(ranked[:alive]):
                self.advance(run, passes, f"the best {alive} starts", place / alive)
            ranked[:alive] = _ranked(problem, ranked[:alive])
        # A spike may show only near the end, and then the next best gets its turn.
        finished = []
        for run in ranked[:4]:
            self.advance(run, np.inf, "the best start" if len(runs) > 1 else "climbing")
            finished.append(run)
            if not is_spike(problem, run.point.step):
                break
        return _ranked(problem, finished)[0]

    def revised(self, best: Run, given: np.ndarray) -> Run:
        """Move to a higher summit nearby, until about as many revisions in a row as there were starts find none."""
        patience = min(max(self.restarts - 2, 1), MOST_PATIENCE)
        for number in range(self.restarts):
            aim = best.point.objective + WORTH
            for tried, theta in enumerate(
                islice(self.starter.revised(number, best.point.theta, given), patience)
            ):
                if run := first_valid(self.task, [theta]):
                    stage = "revising the best start", tried / patience
                    # A flat likelihood shows its promise late. The first tries get the time to show it.
                    self.advance(run, min(best.passes / 2, 32) / (1 + tried) ** 2, *stage)
                    self.advance(run, np.inf, *stage, aim)
                    if run.point.objective > aim and not is_spike(self.task.problem, run.point.step):
                        best = run
                        break
            else:
                break
        return best


def first_valid(task: Task, thetas: Sequence[np.ndarray]) -> Run | None:
    for theta in thetas:
        try:
            point = task.point(theta)
        except (RuleFault, DataError):
            continue
        if np.isfinite(point.objective):
            return Run(point, passes=1)
    return None


def _ranked(problem: Problem, runs: Sequence[Run]) -> list[Run]:
    """The best first. Of runs that differ only by rounding, the earlier start wins."""
    return sorted(
        runs, key=lambda run: (is_spike(problem, run.point.step), -float(f"{run.point.objective:.10g}"))
    )


def is_spike(problem: Problem, step: Step) -> bool:
    return bool(spikes(problem, step).any())


def spikes(problem: Problem, step: Step) -> np.ndarray:
    """The spreads that owe their likelihood to a few values, where most of the data has a real spread."""
    layout, found = problem.layout, np.zeros(problem.layout.size, bool)
    spreads = {name for name, _ in problem.spreads}
    for name, place in layout.slices.items():
        support, floored = step.support[place], step.floored[place]
        if 0 < support[floored].sum() < support.sum() / 2:
            found[place] = floored
        if name in spreads and support.sum() > 30:
            found[place] |= layout.free[place] & (support > UNREACHED) & (support < 3)
    return found
