"""Damped Fisher-scoring steps that stay inside each cell's range, and are kept only if they improve."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .layout import UNREACHED, Layout
from .numeric import Scoring
from .shares import finite

# A positive number changes by at most this factor in one step.
REACH = 10.0
DAMPINGS = (0.0, 1e-4, 1e-2, *(0.1 * 4.0**power for power in range(24)))


@dataclass(frozen=True, eq=False)
class Ascent:
    """Moves the `cells` of theta uphill. `lowest` is the least value of every cell of theta."""

    layout: Layout
    cells: np.ndarray
    lowest: np.ndarray
    prior: float

    def log_prior(self, theta: np.ndarray) -> float:
        shares = theta[self.cells[self.layout.shares[self.cells]]]
        return self.prior * float(np.log(shares).sum()) if self.prior else 0.0

    def direction(
        self, theta: np.ndarray, scoring: Scoring, support: np.ndarray, damping: float = 0.0
    ) -> tuple[np.ndarray, float]:
        """The scoring step, kept inside each cell's range, and the gain that it promises.

        Marquardt's `damping` shortens it most in the directions that the data hardly determines.
        """
        layout, own = self.layout, theta[self.cells]
        pseudo = finite(self.prior * layout.shares[self.cells] / own)
        gradient = scoring.gradient + pseudo
        information = scoring.information + np.diag(finite(pseudo / own))
        movable = np.zeros(layout.size, bool)
        movable[self.cells] = (support[self.cells] > UNREACHED) | (pseudo > 0)
        movable &= ~layout.shares | (theta > 0)
        cells, partners, signs = layout.independent(theta, movable)
        first, second = np.searchsorted(self.cells, cells), np.searchsorted(self.cells, partners)
        gradient = gradient[first] + signs * gradient[second]
        information = information[first] + signs[:, None] * information[second]
        information = information[:, first] + signs * information[:, second]
        information += damping * np.diag(np.diagonal(information))

        value, scaled = theta[cells], (layout.positive | layout.shares)[cells]
        low = np.minimum(np.maximum(np.where(scaled, value / REACH, -np.inf), self.lowest[cells]) - value, 0)
        high = np.where(layout.positive[cells], value * (REACH - 1), np.inf)
        move = _bounded_newton(gradient, information, low, high)
        step = np.zeros(layout.size)
        step[cells] = move
        np.add.at(step, partners, signs * move)
        paying = partners[signs < 0]
        length = 1 / np.max(-step[paying] / (theta[paying] * (1 - 1 / REACH)), initial=1)
        return length * step, length * float(gradient @ move) / 2

    def climb(
        self,
        theta: np.ndarray,
        scoring: Scoring,
        score: Callable[..., Scoring],
        support: np.ndarray,
        steps: int,
    ) -> tuple[np.ndarray, float]:
        """Up to `steps` steps, each kept only if it is valid and improves. Gives the value reached too."""
        value = scoring.value + self.log_prior(theta)
        for remaining in reversed(range(steps if np.isfinite(value) else 0)):
            for damping in DAMPINGS:
                step, promise = self.direction(theta, scoring, support, damping)
                if not promise > 1e-11:
                    return theta, value
                trial = theta + step
                tried = score(self.layout.params(trial), 0)
                if tried.faults <= scoring.faults and tried.value + self.log_prior(trial) > value:
                    theta, value = trial, tried.value + self.log_prior(trial)
                    break
            else:
                break
            if remaining:
                scoring = score(self.layout.params(theta))
        return theta, value


def _solve(matrix: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Directions that the data does not determine are left alone."""
    scale = finite(np.maximum(np.diagonal(matrix), 0) ** -0.5)
    return scale * np.linalg.lstsq(finite(matrix * scale * scale[:, None]), finite(target * scale), 1e-14)[0]


def _bounded_newton(
    gradient: np.ndarray, information: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """Cells that would leave their range stop at its end, and the others are solved for again."""
    move = np.zeros(len(gradient))
    loose = ~((low == 0) & (gradient < 0))
    unbounded = None
    while loose.any():
        pull = gradient[loose] - information[loose][:, ~loose] @ move[~loose]
        move[loose] = _solve(information[loose][:, loose], pull)
        unbounded = move.copy() if unbounded is None else unbounded
        outside = (move < low) | (move > high)
        if not outside.any():
            break
        move, loose = move.clip(low, high), loose & ~outside
    if unbounded is None or gradient @ move > move @ information @ move / 2:
        return move
    room = np.where(unbounded < 0, low, high) / unbounded
    return (unbounded * np.min(room, where=room > 0, initial=1)).clip(low, high)
