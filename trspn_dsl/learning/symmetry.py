"""Hidden states that cannot be told apart: starts that tie, and the order of interchangeable states."""

from collections.abc import Iterator, Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..network.expressions import Lookup, Parent, Row, Time, walk
from ..network.ir import Network
from ..runtime.rules import Params, grid
from .problem import problem_of

_OWNERS: WeakKeyDictionary[Network, dict[str, np.ndarray]] = WeakKeyDictionary()
# Values of t, and factors on the mean of a real parent, at which rules are compared.
_TIMES, _FACTORS = np.array([1.0, 2.0, 7.0, 0.0, 30.0]), np.array([1.0, 0.7, 1.3, 0.9, 1.1])


def _emitting(network: Network, hidden: str) -> list[str]:
    """The rules that a hidden variable bears on, other than its own; those of real children first."""
    order = {name: (network.is_finite(name), i) for i, name in enumerate(network.variables)}
    rules = [r for r in network.rules.values() if any(p.variable == hidden for p in r.parents)]
    return [r.key for r in sorted(rules, key=lambda r: order[r.children[0]]) if hidden not in r.children]


def _owners(network: Network, hidden: str) -> np.ndarray:
    """For each cell of theta, the one state whose emissions read it; -1 if none does, and -2 if several do."""
    cached = _OWNERS.setdefault(network, {})
    if hidden not in cached:
        problem = problem_of(network)
        low, high = np.full(problem.layout.size, np.iinfo(np.intp).max), np.full(problem.layout.size, -1)
        for key in _emitting(network, hidden):
            axis = [parent.variable for parent in network.rules[key].parents].index(hidden)
            for leaf in problem.leaves.get(key, ()):
                for term in leaf.terms:
                    width = problem.rules[key].size if term.family == "table" else 1
                    for slot in (slot for slot in term.slots.values() if slot.constant is not None):
                        cells, states = np.broadcast_arrays(slot(()) + np.arange(width), leaf.parents[axis])  # type: ignore[arg-type]
                        np.minimum.at(low, cells, states)
                        np.maximum.at(high, cells, states)
        cached[hidden] = np.where((low == high) | (high < 0), high, -2)
    return cached[hidden]


def profiles(network: Network, params: Params, hidden: str, means: Mapping[str, float]) -> np.ndarray:
    """A row for each state: the mean and the spread of each thing that it emits, at a few sample points."""
    size, columns = len(network.domain(hidden)), []
    for key in _emitting(network, hidden):
        rule = problem_of(network).rules[key]
        axes = dict(zip(rule.sizes, (axis[..., None] for axis in grid(*rule.sizes.values()))))
        parents = [
            axes[a.name] if a.name in axes else means[a.variable] * _FACTORS + _FACTORS - 1
            for a in rule.parents
        ]
        result = rule.evaluate(params, _TIMES, *parents, needed=False)
        if rule.size:
            found = [result @ np.arange(rule.size), result @ np.cos(np.arange(rule.size))]
        else:
            found = [part for i in range(len(rule.children)) for part in result.member(i).moments()]
        own = [arc.variable for arc in rule.parents if arc.name in axes].index(hidden)
        for part in found:
            by_state = np.moveaxis(np.nan_to_num(part, posinf=0, neginf=0), own, 0).reshape(
                size, -1, len(_TIMES)
            )
            columns += [
                by_state[:, :, 0].mean(axis=1),
                by_state.reshape(size, -1) @ np.cos(np.arange(by_state[0].size)),
            ]
    return np.stack(columns, axis=1) if columns else np.zeros((size, 1))


def _repeated(rows: np.ndarray) -> np.ndarray:
    _, which, counts = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
    return counts[which.ravel()] > 1


def told_apart(network: Network, params: Params, hidden: str, means: Mapping[str, float]) -> bool:
    """Whether some state emits what no other does."""
    return not _repeated(profiles(network, params, hidden, means)).all()


def untied(
    network: Network, given: np.ndarray, plain: np.ndarray, hidden: str, means: Mapping[str, float]
) -> np.ndarray:
    """`given` without the values in which states tie, since EM would never part them.

    `plain` is `given` with neutral values in its gaps.
    """
    problem, owners = problem_of(network), _owners(network, hidden)
    layout, size = problem.layout, len(network.domain(hidden))
    own = layout.free & (owners >= 0)
    by_state = np.argsort(owners[own], kind="stable")
    counts = np.bincount(owners[own], minlength=size)
    rank = np.arange(own.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    marks = np.bincount(owners[own][by_state], plain[own][by_state] * np.cos(rank), size)
    if len(set(marks.tolist())) == size or np.isnan(given[layout.free]).all():
        return given

    def tied(theta: np.ndarray) -> np.ndarray:
        return _repeated(np.column_stack([marks, profiles(network, layout.params(theta), hidden, means)]))

    shaken = layout.normalised(
        plain + layout.free * 0.01 * (1 + np.cos(np.arange(layout.size) + layout.mirror))
    )
    # States that share their emissions by design stay alike whatever the values.
    states = tied(plain) & ~tied(shaken)
    if not states.any():
        return given
    cells = own & states[owners.clip(0)]
    spreads = layout.cells(
        [
            *(n for n, _ in problem.spreads),
            *(n for n in layout.slices if layout.parameters[n].kind == "covariance"),
        ]
    )
    for dropped in (cells & ~spreads, cells, layout.free & (owners == -2) & ~spreads):
        if dropped.any():
            rows = np.isin(layout.row, layout.row[dropped & layout.shares])
            return np.where(dropped | (rows & layout.free), np.nan, given)
    return given


def state_axes(network: Network, hidden: str) -> dict[str, set[int]]:
    """The axes of each parameter with unknowns that go by the states of `hidden`."""
    layout, size = problem_of(network).layout, len(network.domain(hidden))

    def indexed() -> Iterator[tuple[str, int]]:
        for rule in network.rules.values():
            for part in network.reads(rule):
                if isinstance(part, Lookup | Row) and part.name in layout.slices:
                    for axis, index in enumerate(part.indices):
                        read = {
                            getattr(p, "variable", None) for p in walk(index) if isinstance(p, Parent | Time)
                        }
                        if read == {hidden}:
                            yield part.name, axis
                    if isinstance(part, Row) and rule.children == (hidden,):
                        yield part.name, len(part.indices)

    axes: dict[str, set[int]] = {}
    for name, axis in indexed():
        if layout.parameters[name].value.shape[axis] == size:
            axes.setdefault(name, set()).add(axis)
    return axes


def relabelling(network: Network, axes: Mapping[str, set[int]], order: Any) -> np.ndarray:
    """The cells of theta to take so that state i is what state `order[i]` was."""
    layout = problem_of(network).layout
    cells = np.arange(layout.size)
    for name, own in axes.items():
        block = cells[layout.slices[name]].reshape(-1, *layout.parameters[name].value.shape)
        for axis in own:
            block[...] = block.take(order, axis + 1)
    return cells


def stable_order(
    network: Network, theta: np.ndarray, given: np.ndarray, hidden: str, means: Mapping[str, float]
) -> np.ndarray:
    """The order that sorts states by what they emit. Known numbers and starts keep a state in its place."""
    size, axes = len(network.domain(hidden)), state_axes(network, hidden)
    keys = profiles(network, problem_of(network).layout.params(theta), hidden, means)
    classes: list[list[int]] = []
    for state in range(size):
        for members in classes:
            swap = np.arange(size)
            swap[[state, members[0]]] = members[0], state
            if np.array_equal(given[relabelling(network, axes, swap)], given, equal_nan=True):
                members.append(state)
                break
        else:
            classes.append([state])
    order = np.arange(size)
    for members in classes:
        order[members] = np.array(members)[np.lexsort(keys[members].T[::-1])]
    return order
