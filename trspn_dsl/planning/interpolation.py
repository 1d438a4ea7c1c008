"""Upper bounds between the beliefs where bounds are known.

The value is convex, so a belief that is a mixture of known beliefs is worth at most that mixture of their
bounds. The best mixture is a small linear programme. The usual sawtooth rule is only its first pivot, and
stalls where the whole programme closes the gap; but a solver's set-up costs more than one programme does,
so thousands are pivoted here side by side.
"""

from dataclasses import dataclass

import numpy as np

from .arrays import blocks
from .budget import Budget
from .places import Place

# Past this many dimensions a programme costs more than it gains, and beliefs are only matched exactly.
DIMENSIONS = 128


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Hidden states whose futures span those of all the others. `matrix` writes each state in terms of them."""

    corners: np.ndarray
    matrix: np.ndarray | None

    def of(self, beliefs: np.ndarray) -> np.ndarray:
        return beliefs if self.matrix is None else beliefs @ self.matrix


def find_coordinates(place: Place) -> Coordinates | None:
    """The fewest dimensions that a belief needs here, or None if they are still too many to interpolate in.

    A belief matters only through its rewards and where it moves to. A state whose row of those is a mixture
    of other states' rows (a shunt that acts only by damaging the arteries) needs no dimension of its own.
    """
    process, size = place.space.process, place.size
    plain = Coordinates(np.arange(size), None) if size <= DIMENSIONS else None
    if size <= 4 or size > 4 * DIMENSIONS or len(place.allowed) > 1024 or place.support is not None:
        return plain
    kernels = (
        kernel for a in place.allowed.tolist() for kernel in process.kernels(place.t, place.visible, a)
    )
    moves = {id(kernel.move): kernel.move for kernel in kernels}
    if any(move.kind == "identity" for move in moves.values()) or len(moves) > 256:
        return plain
    rewards = place.rewards[place.allowed].T
    rows = np.hstack([rewards / (np.abs(rewards).max() or 1), *(move.dense() for move in moves.values())])
    place.space.budget.count(40 * len(place.allowed) + 10 * size, 4 * rows.size, 20 * rows.size * size)

    # The longest row is a vertex of the rows' hull, and so is the longest once it is projected away.
    left = rows @ np.linalg.qr(rows.T)[0]
    chosen = []
    while (lengths := np.einsum("ij,ij->i", left, left)).max() > 1e-26:
        chosen.append(int(lengths.argmax()))
        if len(chosen) > min(0.8 * size, DIMENSIONS):
            return plain
        left = left - np.outer(left @ left[chosen[-1]], left[chosen[-1]] / lengths.max())
    corners = np.sort(chosen)
    matrix = np.linalg.lstsq(rows[corners].T, rows.T, rcond=None)[0].T
    matrix[np.abs(matrix) < 1e-14] = 0
    if matrix.min() < -0.02 or np.abs(matrix @ rows[corners] - rows).max() > 1e-13:
        return plain
    return Coordinates(corners, matrix)


def cheapest_mixtures(
    points: np.ndarray, bounds: np.ndarray, floor: float, targets: np.ndarray, budget: Budget
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Write each target as a mixture of `points`, the first of which are the corners, with a low total bound.

    A mixture may overshoot in a state, and then takes back only `floor`, the least that a state can be worth.
    Returns the points and their weights, both targets x slots, and what each target takes back. What is left
    over is measured afterwards and charged in the same way, so rounding in the pivots cannot break a bound.
    """
    size = points.shape[1]
    useful = np.flatnonzero(bounds < points @ bounds[:size] - 1e-13 * np.abs(bounds).max())
    numbers = np.concatenate([np.arange(size), np.full(size, -1), useful])
    columns = np.concatenate([np.eye(size), -np.eye(size), points[useful]])
    costs = np.concatenate(
        [bounds[:size] - floor, np.zeros(size), bounds[useful] - floor * points[useful].sum(1)]
    )
    chosen, weights = np.empty(targets.shape, np.intp), np.empty(targets.shape)
    left = targets.copy()
    for block in blocks(len(targets), min(size * size + len(columns), 1 << 12), 1 << 17):
        budget.check()
        chosen[block], weights[block] = _simplex(columns, costs, targets[block], budget)
        weights[block] *= (chosen[block] >= 2 * size) & (weights[block] >= 1e-14)
        left[block] -= np.einsum("ts,tsh->th", weights[block], columns[chosen[block]])
    left[np.abs(left) < 1e-15] = 0
    corners = np.broadcast_to(np.arange(size), targets.shape)
    return (
        np.hstack([numbers[chosen], corners]),
        np.hstack([weights, np.maximum(left, 0)]),
        floor * np.minimum(left, 0).sum(axis=1),
    )


def _simplex(
    columns: np.ndarray, costs: np.ndarray, targets: np.ndarray, budget: Budget
) -> tuple[np.ndarray, np.ndarray]:
    """The revised primal simplex method, from the corners. Every basis on the way gives a true bound."""
    count, size = targets.shape
    present = targets > 1e-12
    basis = np.arange(size) + size * ~present
    weights = np.abs(targets)
    final_basis, final_weights = basis.copy(), weights.copy()
    inverse = np.zeros((count, size, size))
    inverse[:, np.arange(size), np.arange(size)] = 2.0 * present - 1
    prices = np.ones((count, size + 1))
    prices[:, :size] = -costs[:size] * present
    priced = np.vstack([columns.T, costs])
    tolerance = -1e-12 * costs.max()
    live = rows = np.arange(count)
    for _ in range(min(3 * size + 5, max(12, 1000 // size))):
        reduced = prices @ priced
        entering = reduced.argmin(axis=1)
        gain = reduced[rows, entering]
        going = gain < tolerance
        remaining = np.count_nonzero(going)
        budget.count(25, 3 * inverse.size + 2 * reduced.size, reduced.size * size)
        if remaining <= 0.7 * len(live):
            final_basis[live], final_weights[live] = basis, weights
            if not remaining:
                break
            live, basis, weights, inverse, prices, entering, gain = (
                part[going] for part in (live, basis, weights, inverse, prices, entering, gain)
            )
            rows, going = rows[:remaining], going[going]
        direction = np.matmul(inverse, columns[entering][:, :, None])[:, :, 0]
        # The small allowance lets the largest pivot win among rows that run out together.
        ratios = np.where(direction > 1e-9, (weights + 1e-14) / np.maximum(direction, 1e-9), np.inf)
        leaving = ratios.argmin(axis=1)
        pivot = direction[rows, leaving]
        going &= pivot > 1e-9
        scale = going / np.maximum(pivot, 1e-9)
        direction[rows, leaving] -= 1
        row = inverse[rows, leaving] * scale[:, None]
        weights -= direction * (weights[rows, leaving] * scale)[:, None]
        np.maximum(weights, 0, out=weights)
        inverse -= np.einsum("ti,tj->tij", direction, row)
        prices[:, :size] -= gain[:, None] * row
        basis[rows[going], leaving[going]] = entering[going]
    final_basis[live], final_weights[live] = basis, weights
    return final_basis, final_weights
