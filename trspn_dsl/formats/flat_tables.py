"""The tables of a textbook POMDP, as the writers of other tools' formats take them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .exporting import decimal


class Sparse(NamedTuple):
    """The non-zero cells of a table of probabilities. `outcome` is the next state, or the observation."""

    action: np.ndarray
    state: np.ndarray
    outcome: np.ndarray
    probability: np.ndarray

    def cells(self) -> Iterator[tuple[int, int, int, str]]:
        """Each cell, with its probability as text."""
        values, which = np.unique(self.probability, return_inverse=True)
        texts = np.array(list(map(decimal, values)), object)[which]
        return zip(self.action.tolist(), self.state.tolist(), self.outcome.tolist(), texts)


@dataclass(frozen=True, eq=False)
class FlatPomdp:
    """`rewards` has the axes actions, states. `notes` says how this differs from the model."""

    discount: float
    states: list[str]
    actions: list[str]
    observations: list[str]
    start: np.ndarray
    transitions: Sparse
    emissions: Sparse
    rewards: np.ndarray
    notes: list[str]


def reachable(start: np.ndarray, transitions: Sparse) -> np.ndarray:
    from scipy.sparse import csgraph, csr_array

    size, first = len(start), np.flatnonzero(start)
    tails, heads = np.r_[transitions.state, np.full(len(first), size)], np.r_[transitions.outcome, first]
    arcs = csr_array((np.ones(len(tails)), (tails, heads)), shape=(size + 1, size + 1))
    return np.isin(np.arange(size), csgraph.breadth_first_order(arcs, size, return_predecessors=False))


def rows_of(table: Sparse, kept: np.ndarray, number: np.ndarray) -> Sparse:
    """The rows of the kept states, renumbered and in order. Cells that two branches share are added up."""
    action, state, outcome, chances = (column[kept[table.state]] for column in table)
    shape = (action.max() + 1, len(kept), outcome.max() + 1)
    cells, where = np.unique(
        np.ravel_multi_index((action, number[state], outcome), shape), return_inverse=True
    )
    return Sparse(*np.unravel_index(cells, shape), np.minimum(np.bincount(where, chances), 1))  # type: ignore[call-arg]
