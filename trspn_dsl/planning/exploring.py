"""Raising the lower bound along simulated courses, which reach depths that the belief graph is slow to."""

from collections.abc import Iterator

import numpy as np

from .arrays import groups
from .backup import best_vectors
from .lower import Lower
from .places import Place, push_cells

# The share of steps that try any action set whose upper bound is anywhere near the best.
WHIM = 0.05


def explore(lower: Lower, courses: int, depth: int, rng: np.random.Generator, straying: bool = False) -> None:
    """Run `courses` from the start side by side, then back up the beliefs that they met, latest first."""
    space = lower.space
    wave: dict[Place, tuple[np.ndarray, ...]] = {space.start: (np.ones((courses, 1)), rng.random(courses))}
    visits = []
    for _ in range(depth + 1):
        arriving: dict[Place, list[tuple[np.ndarray, np.ndarray]]] = {}
        for place, (beliefs, daring) in wave.items():
            space.budget.check()
            if place.is_last:
                continue
            shelf, hopes = lower.shelf(place), place.hopes(beliefs)
            best, values = best_vectors(shelf.vectors.rows, beliefs, space.budget)
            gaps = hopes.max(axis=1) - values
            unsettled = (gaps > lower.tolerance) | straying
            if not unsettled.all():
                beliefs, daring, hopes, best, values, gaps = (
                    part[unsettled] for part in (beliefs, daring, hopes, best, values, gaps)
                )
                if not len(beliefs):
                    continue
            visits.append((place, beliefs))
            draws = rng.random(len(beliefs))
            noisy = (
                hopes
                + gaps[:, None] * rng.gumbel(size=hopes.shape) * np.where(draws < WHIM, 1.0, 0.02)[:, None]
            )
            actions = np.where(
                draws < np.maximum(WHIM, daring**2), noisy.argmax(axis=1), shelf.actions.rows[best]
            )
            if straying:
                actions = np.where(
                    rng.random(len(beliefs)) < daring, rng.choice(place.allowed, len(beliefs)), actions
                )
            space.budget.count(30, 30 * hopes.size, beliefs.size * place.choices)
            for action, members in groups(actions):
                for target, rows, following in _step(place, action, beliefs[members], rng):
                    arriving.setdefault(target, []).append((following, daring[members[rows]]))
        wave = {place: tuple(map(np.concatenate, zip(*parts))) for place, parts in arriving.items()}
        if not wave:
            break
    for place, beliefs in reversed(visits):
        if len(beliefs) > 1:
            beliefs = beliefs[list({belief.tobytes(): i for i, belief in enumerate(beliefs)}.values())]
        lower.back_up(place, beliefs)


def _step(
    place: Place, action: int, beliefs: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[Place, np.ndarray, np.ndarray]]:
    """Draw an outcome for each belief. Yields each target, the beliefs that go there, and what they become."""
    legs = place.legs(action)
    moved = [leg.move.push(beliefs) for leg in legs]
    totals = np.cumsum(np.hstack([part @ leg.likelihood.T for part, leg in zip(moved, legs)]), axis=1)
    drawn = (totals <= rng.random((len(beliefs), 1)) * totals[:, -1:]).sum(axis=1)
    for leg, part in zip(legs, moved):
        rows = ((drawn >= 0) & (drawn < len(leg.outcomes))).nonzero()[0]
        if len(rows):
            joint = part[rows] * leg.likelihood[drawn[rows]]
            yield leg.target, rows, joint / joint.sum(axis=1, keepdims=True)
        drawn -= len(leg.outcomes)
        place.space.budget.count(
            22, 6 * part.size + push_cells(leg.move, part), part.size * len(leg.outcomes)
        )
