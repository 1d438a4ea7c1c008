"""A cohort under a function of the history, followed exactly while there are few enough histories."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..pomdp.process import Process
from .choosers import views
from .flows import Flow, require_allowed
from .strategies import TRIALS, Function, Setting

# In all slices together. A function that reads only the present is quicker to ask, and its histories merge.
MOST_HISTORIES, MOST_PRESENTS = 2000, 30_000


class _History(NamedTuple):
    """`rows` holds the positions of each variable so far, and `belief` is not normalised."""

    rows: dict[str, list[float]]
    visible: int
    belief: np.ndarray


def history_flows(process: Process, function: Function, settings: Mapping[str, Setting]) -> list[Flow] | None:
    """None if there are too many, or the function draws at random or leaves an action to its rule."""
    network = function.network
    if process.horizon is None or not all(map(network.is_finite, process.ever_seen)):
        return None
    names = (*network.named("input"), *process.ever_seen, *function.actions)
    pending = [(_History({name: [] for name in names}, 0, np.ones(1)), 0)]
    flows, room = [], MOST_HISTORIES if function.remembers else MOST_PRESENTS
    for t in range(process.horizon):
        histories: list[_History] = []
        given = {name: settings[name].at(t, {}) for name in network.named("input")}
        for history, action in pending:
            if (longer := _extended(process, t - 1, history, action, given, room - len(histories))) is None:
                return None
            histories += longer
        room -= len(histories)
        record = {name: np.array([history.rows[name] for history in histories]) for name in names}
        record = {
            n: np.nan_to_num(c, nan=-1).astype(int) if network.is_finite(n) else c for n, c in record.items()
        }
        pending = []
        for history, view in zip(histories, views(function, t, record, len(histories))):
            choice = function.steady(view, TRIALS // (len(histories) * process.horizon))
            if choice is None:
                return None
            chosen = {
                n: settings[n].at(t, {}) if np.isnan(x) and n in settings else x
                for n, x in zip(function.actions, choice)
            }
            if np.isnan(list(chosen.values())).any():
                return None
            for name, position in chosen.items():
                history.rows[name][-1] = position
            action = int(process.action_of({name: int(position) for name, position in chosen.items()}))
            require_allowed(network, process, t, history.visible, action)
            pending.append((history, action))
        pending = pending if function.remembers else _merged(pending)
        parts = [_part(process, history, action) for history, action in pending]
        flows.append(Flow(t, *map(np.concatenate, zip(*parts))))
    last = flows[-1] if flows else None
    mass = process.all_start()
    if last is not None:
        spread = np.zeros((int(process.transition_of.max()) + 1, process.state_count))
        np.add.at(spread, (process.transition_of[last.actions], last.states), last.mass)
        mass = process.advance(last.t, spread)
    return [*flows, Flow(process.horizon, np.arange(len(mass)), np.zeros(len(mass), np.intp), mass)]


def _merged(pending: list[tuple[_History, int]]) -> list[tuple[_History, int]]:
    """Without a memory, subjects who share a visible state and an action set have one future."""
    beliefs: dict[tuple[int, int], np.ndarray] = {}
    for history, action in pending:
        beliefs[history.visible, action] = history.belief + beliefs.get((history.visible, action), 0)
    blank: dict[str, list[float]] = {name: [] for name in pending[0][0].rows}
    return [(_History(blank, visible, belief), action) for (visible, action), belief in beliefs.items()]


def _part(process: Process, history: _History, action: int) -> tuple[np.ndarray, ...]:
    states = process.offsets[history.visible] + np.arange(len(history.belief))
    return states, np.full(len(states), action), history.belief


def _extended(
    process: Process, t: int, history: _History, action: int, given: Mapping[str, float], room: int
) -> list[_History] | None:
    found: list[_History] = []
    step = (t, history.visible, action)
    for number, (visible, joint) in enumerate(process.successors(*step, history.belief[None])):
        if not joint.any():
            continue
        if process.kernels(*step)[number].classes.outcome_count > 50 * MOST_HISTORIES:
            return None
        (seen, classes), shares = process.members(*step, number), process.shares(*step, number)
        possible = np.flatnonzero(joint[0].any(axis=1)[classes])
        if len(found) + len(possible) > room:
            return None
        for i in possible.tolist():
            row = {**given, **{name: at[i] for name, at in seen.items()}}
            rows = {name: [*column, row.get(name, np.nan)] for name, column in history.rows.items()}
            found.append(_History(rows, visible, shares[i] * joint[0, classes[i]]))
    return found
