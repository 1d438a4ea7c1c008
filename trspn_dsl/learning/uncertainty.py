"""Standard errors from the observed information, by differencing the score.

By Fisher's identity the score is the gradient of the expected log-likelihood, so it costs one E-step.
"""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from ..errors import Error
from ..runtime.rules import Params
from ..runtime.statistics import Statistic
from .maximising import Maximiser, Step
from .numeric import Scorer, Scoring
from .passes import Task
from .shares import finite, quietly

# The expected number of rows under which a cell counts as one that no data reached.
FEW_ROWS = 1e-3
# An estimate is on a boundary if that is nearer than this many complete-data standard errors.
NEAR = 0.5
# The differences' step, in complete-data standard errors.
STEP = 1e-4


@dataclass(frozen=True)
class Uncertainty:
    """Vectors like theta. `errors` is NaN where there is no standard error."""

    errors: np.ndarray
    boundary: np.ndarray
    unidentified: np.ndarray


@quietly
def at_range_end(task: Task, theta: np.ndarray, step: Step) -> np.ndarray:
    """The cells at a floor, or as good as at the end of their kind's range."""
    layout = task.problem.layout
    bounded = layout.shares | layout.positive | task.problem.solved_by["rates"]
    near = bounded & (np.where(layout.shares, step.support * theta, step.stiffness * theta**2) < NEAR**2)
    return _with_last(task, near | step.floored) & (step.support >= FEW_ROWS)


def _with_last(task: Task, held: np.ndarray) -> np.ndarray:
    """The last probability of a row whose others are held has nowhere to go either."""
    layout = task.problem.layout
    return held | (layout.shares & (layout.row_sums(layout.shares & ~held) < 2))


@quietly
def uncertainty(task: Task, theta: np.ndarray, step: Step) -> Uncertainty:
    problem, layout = task.problem, task.problem.layout
    what = f"the standard errors of {layout.size:,} cells need their square"
    task.network.limits.require("table_cells", layout.size**2, what)
    boundary = at_range_end(task, theta, step)
    movable = layout.free & (step.support >= FEW_ROWS) & ~boundary & ~layout.cells(problem.stepwise)
    basis = _basis(task, theta, movable)
    centre = score(task, theta, 2)
    scale = finite(np.diagonal(basis.T @ centre.information @ basis) ** -0.5)
    for column in (basis * scale).T:
        if problem.solved_by["numeric"][column != 0].any() and not _is_inside(task, theta, NEAR * column):
            boundary |= column > 0
    boundary = _with_last(task, boundary)
    basis = _basis(task, theta, movable & ~boundary)

    # In directions that are white under the complete-data information, one step size suits all.
    complete = basis.T @ centre.information @ basis
    scale = np.where(np.diagonal(complete) > 0, np.diagonal(complete) ** -0.5, 1.0)
    eigenvalues, vectors = np.linalg.eigh(complete * scale * scale[:, None])
    flat = eigenvalues < 1e-12
    unidentified = (np.abs(basis) @ np.abs(vectors[:, flat])).sum(axis=1) > 1e-4
    directions = (basis * scale) @ (vectors[:, ~flat] / np.sqrt(eigenvalues[~flat]))

    changes = np.zeros(directions.shape)
    for i, direction in enumerate(directions.T):
        # The step must be many times the last digit of each cell that it moves.
        length = float(
            np.clip(1e-12 * np.abs(theta) @ np.abs(direction) / (direction @ direction), STEP, 0.1)
        )
        try:
            changes[:, i] = (centre.gradient - score(task, theta + length * direction, 1).gradient) / length
        except Error:
            continue
    observed = directions.T @ changes
    eigenvalues, vectors = np.linalg.eigh((observed + observed.T) / 2)
    loadings, flat = (directions @ vectors) ** 2, eigenvalues < 1e-5
    variance = loadings[:, ~flat] @ (1 / eigenvalues[~flat])
    unidentified |= loadings[:, flat] @ (1 / np.maximum(np.abs(eigenvalues[flat]), 1e-5)) > variance / 4
    return Uncertainty(
        np.where(unidentified | (variance == 0), np.nan, np.sqrt(variance)), boundary, unidentified
    )


def _basis(task: Task, theta: np.ndarray, movable: np.ndarray) -> np.ndarray:
    """A column for each independent way in which theta can move."""
    cells, partners, signs = task.problem.layout.independent(theta, movable)
    basis = np.zeros((len(theta), len(cells)))
    basis[partners, np.arange(len(cells))] = signs
    basis[cells, np.arange(len(cells))] = 1
    return basis


def _is_inside(task: Task, theta: np.ndarray, move: np.ndarray) -> bool:
    try:
        return all(np.isfinite(task.log_likelihood(theta + sign * move)) for sign in (1, -1))
    except Error:
        return False


@quietly
def score(task: Task, theta: np.ndarray, order: Literal[1, 2]) -> Scoring:
    layout, maximiser = task.problem.layout, task.maximiser
    params = layout.params(theta)
    total = Scorer(np.arange(layout.size), task.settings.floors, 0.0)([], params, order)
    for key, found in task.expect(theta, partial(_scored, order))[1].items():
        total += found if isinstance(found, Scoring) else _scored(order, maximiser, params, key, found)
    total.gradient += finite(task.settings.prior * layout.shares / theta)
    return total


@quietly
def _scored(
    order: Literal[1, 2], maximiser: Maximiser, params: Params, key: str, found: Statistic
) -> Scoring:
    scorer = Scorer(np.arange(maximiser.problem.layout.size), maximiser.settings.floors, 0.0)
    return scorer(maximiser.shares(key, found, params), params, order)
