"""Ways off a lesser summit that no small step finds, as changes to its posterior over the hidden states.

EM often spends two states on one cluster while another state covers two (Ueda et al., 2000). And where a
reading has a table for each value of another parent, each table can settle on its own naming of the states.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations, islice, zip_longest

import numpy as np

from ..network.expressions import Parent
from .clustering import Guesser

Guesses = Mapping[str, np.ndarray]


def revisions(guesser: Guesser, posterior: Guesses, rng: np.random.Generator) -> Iterator[Guesses]:
    """The more promising come first, and each kind and each hidden variable takes its turn."""
    kinds = [
        kind(guesser, posterior, name, rng) for name in guesser.latent for kind in (_renamed, _regrouped)
    ]
    return (guesses for turn in zip_longest(*kinds) for guesses in turn if guesses)


def _renamed(guesser: Guesser, posterior: Guesses, name: str, rng: np.random.Generator) -> Iterator[Guesses]:
    """Two states change places, in the rows where another parent of a reading has one value."""
    network, states = guesser.network, posterior[name]
    others = dict.fromkeys(
        parent
        for rule in network.rules.values()
        if Parent(name) in rule.parents
        for parent in network.finite_parents(rule)
        if parent.variable != name
    )
    values = [
        where
        for parent in others
        for where in np.roll(posterior[parent.variable], int(parent.lag == "prev"), axis=1)
    ]
    # Renaming under one of two values is renaming under the other.
    values = values[1:] if len(values) == 2 else values
    pairs = list(islice(combinations(range(len(states)), 2), 1000))
    for move in rng.permutation(len(values) * len(pairs)):
        where, pair = values[move % len(values)], list(pairs[move // len(values)])
        changed = states.copy()
        changed[pair] += where * (states[pair[::-1]] - states[pair])
        yield {**posterior, name: changed}


def _regrouped(
    guesser: Guesser, posterior: Guesses, name: str, rng: np.random.Generator
) -> Iterator[Guesses]:
    """A state that others could stand in for gives them its rows, and takes a part of a large state's."""
    states = posterior[name] + 1e-9
    mass = states.sum(axis=1)
    # What the rows' likelihood would lose without each state, if nothing else moved.
    loss = -np.log(np.maximum(1 - states, 1e-3)).sum(axis=1)
    for _ in range(2 * len(states) * (len(states) > 2)):
        spare = int(np.argmin(loss * rng.lognormal(0, 0.7, len(states))))
        changed = states * (np.arange(len(states)) != spare)[:, None]
        changed /= changed.sum(axis=0)
        large = int(np.argmax(mass * rng.exponential(size=len(states)) * (np.arange(len(states)) != spare)))
        changed[spare] = changed[large] * guesser.halves(name, changed[large], rng)
        changed[large] -= changed[spare]
        yield {**posterior, name: changed}
