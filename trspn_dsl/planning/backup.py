"""The point-based backup: look one step ahead from a batch of beliefs, then form the plans' value vectors."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from .arrays import blocks, groups
from .budget import Budget
from .places import Place, push_cells

# Gives the value vectors of a place, one a row.
Vectors = Callable[[Place], np.ndarray]


def best_vectors(vectors: np.ndarray, beliefs: np.ndarray, budget: Budget) -> tuple[np.ndarray, np.ndarray]:
    """For each belief, which vector is worth most, and how much."""
    cells = len(beliefs) * len(vectors)
    budget.count(6, cells + vectors.size / 2, cells * vectors.shape[1])
    if cells > 1 << 17 and len(beliefs) > 64:
        parts = blocks(len(beliefs), min(len(vectors), 1 << 11), 1 << 17)
        best, values = zip(*(_best(vectors, beliefs[part]) for part in parts))
        return np.concatenate(best), np.concatenate(values)
    return _best(vectors, beliefs)


def _best(vectors: np.ndarray, beliefs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values = beliefs @ vectors.T
    best = values.argmax(axis=1)
    return best, values[np.arange(len(best)), best]


@dataclass(slots=True)
class Lookahead:
    """`values` is beliefs x action sets, with -inf where none was asked for. The other arrays have an entry
    for each outcome that can happen: the best vector of the place that it leads to is `vectors`."""

    values: np.ndarray
    rows: np.ndarray
    actions: np.ndarray
    outcomes: np.ndarray
    vectors: np.ndarray

    def continuations(self, place: Place, rows: np.ndarray, actions: np.ndarray) -> Iterator["Continuation"]:
        """The plans that take `actions` at the beliefs `rows`, and go on in the best way."""
        slots = np.full(len(self.values), -1)
        slots[rows] = np.arange(len(rows))
        chosen = np.full(len(self.values), -1)
        chosen[rows] = actions
        taken = (self.actions == chosen[self.rows]).nonzero()[0]
        vectors = np.full((len(rows), place.widths[actions].max()), -1)
        vectors[slots[self.rows[taken]], self.outcomes[taken]] = self.vectors[taken]
        for action, members in groups(actions):
            yield Continuation(action, rows[members], vectors[members, : place.widths[action]])


@dataclass(slots=True)
class Continuation:
    """Plans that start with one action set. `vectors` is plans x outcomes: the vector to go on with."""

    action: int
    rows: np.ndarray
    vectors: np.ndarray

    def complete(self, place: Place, vectors_of: Vectors) -> None:
        """Where an outcome cannot follow a plan's own belief, go on as is best after an even belief."""
        for leg in place.legs(self.action) if self.vectors.min() < 0 else ():
            chosen = self.vectors[:, leg.outcomes]
            if chosen.min() < 0:
                beliefs = leg.likelihood * leg.move.push(np.ones((1, place.size)))
                defaults, _ = best_vectors(vectors_of(leg.target), beliefs, place.space.budget)
                self.vectors[:, leg.outcomes] = np.where(chosen < 0, defaults, chosen)

    def later(self, place: Place, vectors_of: Vectors) -> np.ndarray:
        """Plans x hidden states: the discounted value of all that follows the first step."""
        total = np.zeros((len(self.rows), place.size))
        for leg in place.legs(self.action):
            following = vectors_of(leg.target)[self.vectors[:, leg.outcomes]]
            expected = np.einsum("pch,ch->ph", following, leg.likelihood)
            total += leg.move.pull(expected)
            place.space.budget.count(10, 3 * following.size + push_cells(leg.move, expected))
        total *= place.discount
        return total


def look_ahead(place: Place, beliefs: np.ndarray, wanted: np.ndarray, vectors_of: Vectors) -> Lookahead:
    """The value of each pair marked in `wanted`, beliefs x action sets, going on with the best vectors."""
    budget = place.space.budget
    parts = []
    for block in blocks(len(beliefs), place.cells(wanted), 1 << 19):
        for arrivals in place.successors(beliefs[block], wanted[block]):
            link = arrivals.link
            best, values = best_vectors(vectors_of(link.target), arrivals.joint, budget)
            classes = arrivals.classes
            parts.append(
                (
                    arrivals.rows + block.start,
                    link.action.rows[classes],
                    link.outcome.rows[classes],
                    best,
                    values,
                )
            )
    rows, actions, outcomes, best, values = map(np.concatenate, zip(*parts))
    later = np.bincount(rows * place.choices + actions, values, wanted.size).reshape(wanted.shape)
    totals = beliefs @ place.rewards.T + place.discount * later
    budget.count(15, 10 * len(rows))
    return Lookahead(np.where(wanted, totals, -np.inf), rows, actions, outcomes, best)
