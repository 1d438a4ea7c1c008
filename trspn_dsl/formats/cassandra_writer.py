"""Writing Cassandra's .pomdp format."""

import textwrap
from collections.abc import Iterator

import numpy as np

from .exporting import decimal, origin, words
from .flat_tables import FlatPomdp

# Past this many entries, they give numbers in place of names, to keep the file small.
_NAMED_ENTRIES = 50_000


def cassandra_lines(flat: FlatPomdp, name: str) -> Iterator[str]:
    for note in (origin(name), *flat.notes):
        yield f"# {note}"
    yield f"discount: {decimal(flat.discount)}"
    yield "values: reward"
    lists = words(flat.states, "s"), words(flat.actions, "a"), words(flat.observations, "o")
    for keyword, names in zip(
        ("states", "actions", "observations", "start"), (*lists, map(decimal, flat.start))
    ):
        yield from textwrap.wrap(
            f"{keyword}: {' '.join(names)}", 110, break_long_words=False, break_on_hyphens=False
        )
    brief = len(flat.transitions.state) > _NAMED_ENTRIES
    states, actions, observations = (list(map(str, range(len(names)))) if brief else names for names in lists)
    for letter, table, outcomes in (("T", flat.transitions, states), ("O", flat.emissions, observations)):
        yield ""
        for action, state, outcome, probability in table.cells():
            yield f"{letter}: {actions[action]} : {states[state]} : {outcomes[outcome]} {probability}"
    yield ""
    for action, state in np.argwhere(flat.rewards).tolist():
        yield f"R: {actions[action]} : {states[state]} : * : * {decimal(flat.rewards[action, state])}"
