"""Several starts climb side by side on a sample, and the poor ones are dropped early."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..data.cohort import Records
from ..data.dataset import Dataset
from ..errors import Error
from ..network.ir import Network
from .climbing import Climber, Run
from .layout import UNREACHED
from .maximising import Settings, Step
from .options import Options
from .passes import Task
from .problem import Problem, problem_of
from .samples import sample_of
from .starts import Starter, neutral
from .symmetry import told_apart
from .watching import Watcher

RACE_ROWS = 24_000
ROWS_BY_UNKNOWN = 60
GUESS_ROWS = 3_000
FIRST_ROUND = 8


@dataclass(frozen=True)
class Winner:
    """`run` is set if it climbed on all of the data. `thetas` is where it got, then places to fall back on."""

    run: Run | None
    thetas: list[np.ndarray]


def default_restarts(network: Network, data: Records, given: np.ndarray) -> int:
    """One where the start is given or there is a single summit; otherwise more for more states, which
    make more summits, and fewer where a pass costs more."""
    problem = problem_of(network)
    if not np.isnan(given[problem.read]).any():
        return 1
    if not network.named("hidden") and not problem.stepwise:
        return 1 if problem.exact else 4
    states = math.prod(min(len(network.domain(name)), 1000) for name in network.named("hidden")[:8])
    wanted = min(max(4 + 2 * states, 8), 24) * min(64 / states, 1) ** 0.5
    return max(round(wanted * min(2_000 / min(data.rows, RACE_ROWS), 1) ** 0.35), 3)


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
    rows = min(
        max(ROWS_BY_UNKNOWN * problem_of(network).free_parameters, 4_000, settings.rows // 8), RACE_ROWS
    )
    sample, watcher = sample_of(network, part, rows), watcher or Watcher()
    task = Task(network, sample, settings)
    whole = sample is part and part.rows == settings.rows
    starter = Starter(network, task.maximiser, sample_of(network, sample, GUESS_ROWS), options.seed)
    climber = Climber(task.point, task.maximiser, options.tolerance(sample.rows) * (1 if whole else 100))
    complete = not np.isnan(given[task.problem.read]).any()
    params = task.problem.layout.params(neutral(task.problem, given))
    informed = any(told_apart(network, params, name, settings.means) for name in starter.guesser.latent)

    def advance(run: Run, passes: float, stage: str, done: float | None = None) -> None:
        while run.passes < passes and run.iterations < options.max_iter - 1 and not run.converged:
            climber.iterate(run)
            watcher.note(task, run, stage, climber.nearness(run) if done is None else done)

    starts: dict[Run, list[np.ndarray]] = {}
    for number in range(options.restarts):
        # A complete start would leave the others nothing to vary.
        fixed = task.problem.layout.known if complete and number else given
        # Where given numbers tell the states apart, they are tried before any guess of ours.
        thetas = starter.draw(number, fixed, flat=number == (0 if informed and not complete else 3))
        if (run := first_valid(task, thetas)) is not None:
            starts[run] = thetas
            stage = f"start {number + 1} of {options.restarts}", number / options.restarts
            watcher.note(task, run, *stage)
            advance(run, FIRST_ROUND if options.restarts > 1 else 0, *stage)
    if not starts:
        return Winner(None, thetas)

    ranked, alive, passes = _ranked(task.problem, list(starts)), len(starts), FIRST_ROUND
    while alive > 2:
        alive, passes = -(-alive // 2), passes * 2
        for place, run in enumerate(ranked[:alive]):
            advance(run, passes, f"the best {alive} starts", place / alive)
        ranked[:alive] = _ranked(task.problem, ranked[:alive])
    # A spike may show only near the end, and then the next best gets its turn.
    finished = []
    for run in ranked[:4]:
        advance(run, np.inf, "the best start" if len(starts) > 1 else "climbing")
        finished.append(run)
        if not is_spike(task.problem, run.point.step):
            break
    best = _ranked(task.problem, finished)[0]
    plain = starts[best][-1]
    return Winner(best if whole else None, [plain + k * (best.point.theta - plain) for k in (1, 0.9, 0.5, 0)])


def first_valid(task: Task, thetas: Sequence[np.ndarray]) -> Run | None:
    for theta in thetas:
        try:
            point = task.point(theta)
        except Error:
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
    """Whether a narrow leaf owes its likelihood to a few values, where most of the data has a real spread."""
    layout = problem.layout
    spreads = {name for name, _ in problem.spreads}
    for name in layout.slices:
        support, floored = layout.part(step.support, name), layout.part(step.floored, name)
        if 0 < support[floored].sum() < support.sum() / 2:
            return True
        few = layout.part(layout.free, name) & (support > UNREACHED) & (support < 3)
        if name in spreads and few.any() and support.sum() > 30:
            return True
    return False
