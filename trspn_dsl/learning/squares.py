"""The M-step of normal leaves whose means are linear in the unknowns: weighted least squares."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..runtime.rules import Params
from .floors import floors_of
from .grams import Gram, covariance_of, mean_slopes
from .layout import UNREACHED, Layout
from .shares import finite, scatter
from .terms import Term


def _spread_cells(term: Term) -> np.ndarray | None:
    """The cells of theta that hold the sd or the covariance, with the axes (cells, d, d)."""
    d = len(term.children)
    slots = [slope.slot(()) for slope in term.slopes if slope.argument >= d]
    if len(slots) < 2:
        return slots[0][:, None] if slots else None
    return np.stack(np.broadcast_arrays(*slots), axis=-1).reshape(-1, d, d)


def least_squares(
    layout: Layout,
    grams: Sequence[tuple[Term, Gram]],
    params: Params,
    theta: np.ndarray,
    support: np.ndarray,
    floors: Mapping[str, float],
) -> list[int]:
    """Update, in `theta`, the means given the present spreads, then the spreads. Gives the floored cells."""
    movable = layout.free & (support > UNREACHED)
    indices = [_mean_cells(term, len(gram.weight)) for term, gram in grams]
    covariances = [covariance_of(term, params) for term, _ in grams]
    if all(len(term.children) == 1 and index.shape[1] <= 1 for (term, _), index in zip(grams, indices)):
        change = _one_slope_each([gram for _, gram in grams], indices, covariances, layout.size) * movable
    else:
        systems = [_system(*pair, covariance) for pair, covariance in zip(grams, covariances)]
        change = _solved(systems, indices, movable)
    theta += change

    totals, weights, spreads = np.zeros(layout.size), np.zeros(layout.size), []
    for (term, gram), index in zip(grams, indices):
        if (cells := _spread_cells(term)) is not None:
            squares = _residual_scatter(term, gram, change[index])
            spread_out = np.broadcast_to(cells, squares.shape)
            np.add.at(totals, spread_out, squares)
            np.add.at(weights, spread_out, gram.weight[:, None, None])
            spreads.append((term, cells[movable[cells[:, 0, 0]]]))
    return [
        cell for term, cells in spreads for cell in _set_spread(theta, term, cells, totals, weights, floors)
    ]


def add_stiffness(stiffness: np.ndarray, grams: Sequence[tuple[Term, Gram]], params: Params) -> None:
    """The diagonal of the complete-data information, as if the members of an mvnormal were independent."""
    for term, gram in grams:
        d, variances = len(term.children), np.diagonal(covariance_of(term, params), axis1=1, axis2=2)
        for i, slope in enumerate(mean_slopes(term), d):
            squares = gram.scatter[:, i, i] + gram.weight * gram.mean[:, i] ** 2
            scatter(stiffness, slope.slot(()), (squares / variances[:, slope.argument])[:, None])
        if (cells := _spread_cells(term)) is not None:
            scale = (
                2 * variances[:, None] * variances[:, :, None]
                if term.family == "mvnormal"
                else variances[:, None] / 2
            )
            scatter(stiffness, cells[..., None], (gram.weight[:, None, None] / scale)[..., None])


def _mean_cells(term: Term, cells: int) -> np.ndarray:
    slopes = mean_slopes(term)
    index = np.empty((cells, len(slopes)), np.intp)
    for i, slope in enumerate(slopes):
        index[:, i : i + 1] = slope.slot(())
    return index


def _one_slope_each(
    grams: Sequence[Gram], indices: Sequence[np.ndarray], covariances: Sequence[np.ndarray], size: int
) -> np.ndarray:
    pull, stiffness = np.zeros(size), np.zeros(size)
    for gram, index, covariance in zip(grams, indices, covariances):
        if index.size:
            sums = gram.scatter[:, 1] + (gram.weight * gram.mean[:, 1])[:, None] * gram.mean
            sums /= covariance[:, 0]
            np.add.at(pull, index[:, 0], sums[:, 0])
            np.add.at(stiffness, index[:, 0], sums[:, 1])
    return finite(pull / stiffness)


def _system(term: Term, gram: Gram, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, a few equations (design, target) with the same solution as all of its rows."""
    d = len(term.children)
    scale = np.sqrt(np.abs(np.diagonal(gram.scatter, axis1=1, axis2=2)))
    eigenvalues, vectors = np.linalg.eigh(finite(gram.scatter / scale[:, None] / scale[:, :, None]))
    roots = np.sqrt(np.where(eigenvalues > 1e-13, eigenvalues, 0))
    centre = np.sqrt(gram.weight)[:, None] * gram.mean
    rows = np.concatenate([roots[:, :, None] * vectors.swapaxes(1, 2) * scale[:, None], centre[:, None]], 1)
    w = np.linalg.inv(np.linalg.cholesky(covariance))
    members = [slope.argument for slope in mean_slopes(term)]
    design = rows[:, :, None, d:] * w[:, None][..., members]
    target = rows[:, :, :d] @ w.swapaxes(1, 2)
    return design.reshape(len(rows), target[0].size, len(members)), target.reshape(len(rows), -1)


def _solved(
    systems: Sequence[tuple[np.ndarray, np.ndarray]], indices: Sequence[np.ndarray], movable: np.ndarray
) -> np.ndarray:
    change = np.zeros(len(movable))
    used = np.concatenate([index[movable[index]] for index in indices])
    unknowns = np.unique(used)
    designs = [design * movable[index][:, None] for (design, _), index in zip(systems, indices)]
    if len(unknowns) == len(used):
        for design, (_, target), index in zip(designs, systems, indices):
            np.add.at(change, index, _regress(design, target))
        return change * movable
    blocks = []
    for design, index in zip(designs, indices):
        block = np.zeros((len(design), len(unknowns), design.shape[1]))
        columns = np.searchsorted(unknowns, index).clip(0, len(unknowns) - 1)
        np.add.at(block, (np.arange(len(design))[:, None], columns), design.swapaxes(1, 2))
        blocks.append(block.swapaxes(1, 2).reshape(-1, len(unknowns)))
    change[unknowns] = _regress(np.concatenate(blocks), np.concatenate([t.ravel() for _, t in systems]))
    return change


def _regress(design: np.ndarray, target: np.ndarray) -> np.ndarray:
    scale = finite(1 / np.linalg.norm(design, axis=-2))
    return scale * (np.linalg.pinv(design * scale[..., None, :], 1e-13) @ target[..., None])[..., 0]


def _residual_scatter(term: Term, gram: Gram, change: np.ndarray) -> np.ndarray:
    """The sum of the residuals' outer products, once the means' unknowns have moved by `change`."""
    d = len(term.children)
    shift = np.zeros((len(change), d, gram.mean.shape[1]))
    shift[:, :, :d] = np.eye(d)
    for i, slope in enumerate(mean_slopes(term)):
        shift[:, slope.argument, d + i] = -change[:, i]
    centre = shift @ gram.mean[:, :, None]
    between = gram.weight[:, None, None] * centre * centre.swapaxes(1, 2)
    return shift @ gram.scatter @ shift.swapaxes(1, 2) + between


def _set_spread(
    theta: np.ndarray,
    term: Term,
    cells: np.ndarray,
    totals: np.ndarray,
    weights: np.ndarray,
    floors: Mapping[str, float],
) -> list[int]:
    least, covariance = floors_of(term, floors), finite(totals[cells] / weights[cells])
    if term.family != "mvnormal":
        floored = covariance <= least**2
        # A start below the floor is not raised, or the objective would fall.
        theta[cells] = np.where(floored, np.minimum(least, theta[cells]), np.sqrt(covariance))
        return cells[floored].tolist()
    unit = np.outer(least, least)
    eigenvalues, vectors = np.linalg.eigh(covariance / unit)
    floor = np.maximum(eigenvalues[:, -1:] * 1e-12, 1)
    floored = eigenvalues[:, 0] < floor[:, 0]
    raised = (vectors * np.maximum(eigenvalues, floor)[:, None]) @ vectors.swapaxes(1, 2) * unit
    covariance = np.where(floored[:, None, None], raised, covariance)
    theta[cells] = (covariance + covariance.swapaxes(1, 2)) / 2
    return cells[floored].ravel().tolist()
