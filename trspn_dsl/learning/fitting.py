"""Learning a model's unknowns from records: starts, their race, the climb, and what follows it."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from ..data.cohort import Records
from ..data.dataset import Dataset
from ..errors import DataError, Error
from ..files import StrPath
from ..inference.engine import engine_of
from ..network.bound import Bound
from ..network.ir import Network, Split
from ..runtime.rules import RuleFault
from ..runtime.workers import ONE_BLAS_THREAD
from . import symmetry
from .climbing import Climber, Run
from .clustering import Guesser
from .effort import GUESS_ROWS, RACE_ROWS, default_restarts
from .options import Options, checked_options
from .passes import Task
from .restarts import first_valid, race, spikes
from .result import Fit
from .samples import sample_of
from .splitting import cells_of, choose_splits, widened
from .starts import given_values, neutral
from .survey import recorded_rows, survey
from .thresholds import landmarks, searched
from .watching import Watcher, with_estimates


def fit(
    bound: Bound,
    data: Records,
    restarts: int | None = None,
    seed: int | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    prior: float | None = None,
    split_leaves: bool | int = False,
    progress: bool | None = None,
    checkpoint: StrPath | None = None,
    **others: Any,
) -> Fit:
    """Maximise the log-likelihood, plus `prior` pseudo-counts on each unknown probability.

    A KeyboardInterrupt gives the best parameters so far, with a warning, as a fit that has not converged.
    """
    if others:
        known = "restarts, seed, max_iter, tol, prior, split_leaves, progress and checkpoint"
        raise Error(f"fit has no option '{next(iter(others))}'; its options are {known}")
    options = checked_options(restarts, seed, max_iter, tol, prior, split_leaves)
    if not isinstance(checkpoint, str | os.PathLike | None):
        raise Error(f"checkpoint must be the path of a file, not {checkpoint!r}")
    if not data.rows:
        raise DataError("the data has no rows to learn from")
    task = Task(bound.network, data, survey(bound.network, data, options.prior))
    # With one BLAS thread, sums are made in one order on every machine.
    with ONE_BLAS_THREAD, Watcher(progress, checkpoint) as watcher:
        try:
            return _Fitting(bound, options, watcher).result(task)
        except KeyboardInterrupt:
            if watcher.best is None:
                raise
    reached, run = watcher.best
    warnings.warn(
        "the fit was interrupted: these are the best parameters so far, and have not converged", stacklevel=3
    )
    task = replace(reached, data=data)
    return Fit(with_estimates(bound, task, run, run.point.theta, False), task, run, interrupted=True)


@dataclass(frozen=True)
class _Fitting:
    bound: Bound
    options: Options
    watcher: Watcher

    def result(self, task: Task) -> Fit:
        network, data = task.network, task.data
        given = given_values(self.bound, task.problem.layout)
        latent = [name for name in network.named("hidden") if name not in data.evidence]
        for name in latent:
            given = symmetry.untied(network, given, neutral(task.problem, given), name, task.settings.means)
        restarts = self.options.restarts or default_restarts(network, data.rows, given)
        run = self._first(task, given, restarts)
        if task.problem.exact and self.options.components == 1 and not np.isnan(given).any():
            # The last step cannot fail, so its E-step waits until someone asks for the likelihood.
            self._climb(task, run, self.options.max_iter - 1)
            if not run.converged and run.iterations < self.options.max_iter:
                model = with_estimates(self.bound, task, run, run.point.step.theta, False)
                return Fit(model, task, run, restarts, ahead=True)
        self._climb(task, run, self.options.max_iter)
        for name in latent if np.isnan(given).any() else ():
            run = self._ordered(task, run, given, name)
        if self.options.components > 1 and not network.splits:
            task, run = self._split(task, run)
        converged = (run.converged and not run.blocked) or not task.problem.free_parameters
        return Fit(with_estimates(self.bound, task, run, run.point.theta, converged), task, run, restarts)

    def _first(self, task: Task, given: np.ndarray, restarts: int) -> Run:
        """The run to carry on with, at a point that is valid for all of the data."""
        thetas = [neutral(task.problem, given)]
        if restarts > 1 or np.isnan(given[task.problem.read]).any():
            watcher = self.watcher if isinstance(task.data, Dataset) else None
            arguments = task.network, task.settings, given, replace(self.options, restarts=restarts), watcher
            winner = next(task.data.thin(RACE_ROWS).map(race, *arguments))
            if winner.run:
                return winner.run
            thetas = winner.thetas
        run = first_valid(task, thetas) or _refuse(task, thetas[-1], np.isnan(given).any())
        self.watcher.note(task, run, "all of the data")
        return run

    def _climb(self, task: Task, run: Run, iterations: int) -> None:
        climber = Climber(task.point, task.maximiser, self.options.tolerance(task.data.rows))
        while run.iterations < iterations:
            if not run.converged:
                climber.iterate(run)
            elif not self._jumped(task, run, climber.tol):
                break
            self.watcher.note(task, run, "all of the data", climber.nearness(run))

    def _jumped(self, task: Task, run: Run, tol: float) -> bool:
        """Move the unknowns that have no gradient, if other values do better."""
        if not task.problem.stepwise:
            return False

        def score(theta: np.ndarray) -> float:
            found = first_valid(task, [theta])
            return found.point.objective if found else -np.inf

        marks = next(task.data.thin(GUESS_ROWS).map(_landmarks, task.network, task.problem.stepwise))
        point = task.point(searched(task.problem.layout, run.point.theta, marks, score))
        if point.objective <= run.point.objective + tol:
            return False
        run.behind = None
        run.accept(point, tol)
        return True

    def _ordered(self, task: Task, run: Run, given: np.ndarray, hidden: str) -> Run:
        """The run with interchangeable states sorted, if the data confirms that they are interchangeable."""
        network, point = task.network, run.point
        order = symmetry.stable_order(network, point.theta, given, hidden, task.settings.means)
        cells = symmetry.relabelling(network, symmetry.state_axes(network, hidden), order)
        moved = None if (np.diff(cells) > 0).all() else first_valid(task, [point.theta[cells]])
        if moved and abs(moved.point.objective - point.objective) <= 1e-9 * (1 + abs(point.objective)):
            return replace(run, point=moved.point, behind=None)
        return run

    def _split(self, task: Task, run: Run) -> tuple[Task, Run]:
        """Mixtures in place of the leaves where they lower BIC."""
        arguments = task.network, task.settings, run.point.theta, self.options
        chosen = next(task.data.thin(RACE_ROWS).map(choose_splits, *arguments))
        while chosen:
            network, theta = widened(task.network, task.problem.layout.params(run.point.theta), chosen)
            wider = replace(task, network=network)
            if not (trial := first_valid(wider, [theta])):
                break
            if spiked := self._climb_mixtures(task.network, wider, trial):
                # A component that narrows onto a repeated value costs its own leaf the split, and no other.
                chosen = [choice for choice in chosen if choice.split not in spiked]
                continue
            added = wider.problem.free_parameters - task.problem.free_parameters
            gain = trial.point.log_likelihood - run.point.log_likelihood
            worth = 2 * gain > added * np.log(recorded_rows(task.network, task.data))
            return (wider, trial) if worth else (task, run)
        return task, run

    def _climb_mixtures(self, plain: Network, task: Task, run: Run) -> list[Split]:
        """Climb to the end, or until some mixtures have a spike, and give those."""
        cells = {split: cells_of(plain, task.problem.layout, split) for split in task.network.splits}
        for iterations in range(1, self.options.max_iter + 1):
            self._climb(task, run, iterations)
            narrow = spikes(task.problem, run.point.step)
            spiked = [split for split, own in cells.items() if narrow[own].any()]
            if spiked or run.iterations < iterations:
                return spiked
        return []


def _landmarks(part: Dataset, network: Network, names: Sequence[str]) -> dict[str, np.ndarray]:
    guesser = Guesser(network, sample_of(network, part, GUESS_ROWS))
    return {name: landmarks(network, guesser, name) for name in names}


def _refuse(task: Task, theta: np.ndarray, drawn: bool) -> NoReturn:
    """Say why no start will do."""
    whose = "every starting value that was tried" if drawn else "the starting values"
    try:
        list(task.data.map(_raise_impossible, task.network, task.problem.layout.params(theta)))
    except Error as error:
        if _is_a_fault_of_values(error):
            raise Error(f"{error}. That is so at {whose}; give valid ones in the spec, as ?(0.1)") from None
        raise
    raise DataError(f"the likelihood is not finite at {whose}; the data may hold values too large to square")


def _is_a_fault_of_values(error: BaseException | None) -> bool:
    """Whether a rule failed where none of its parents is blank."""
    if isinstance(error, RuleFault):
        return not np.isnan(list(error.values.values())).any()
    return error is not None and _is_a_fault_of_values(error.__context__)


def _raise_impossible(part: Dataset, network: Network, params: Mapping[str, np.ndarray]) -> None:
    engine_of(network).filter(part, params, ())
