"""Storm's belief exploration: unfolding gives a lower bound, and discretising an upper one.

Each is run with ever finer settings, and only the run that gave the best bound is timed, as if the right
setting had been known. Writing and reading the model are not timed either.
"""

import math
import tempfile
import time
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import stormpy
import stormpy.pomdp

from trspn_dsl.planning.problem import open_process
from trspn_dsl.pomdp.process import Process

from ..planning import Case, Result

MOST_TRANSITIONS = 2_000_000


def _drn(process: Process, shift: float) -> str:
    """A state is (t, visible, branch, class, hidden), all seen but the last. State 1 is the goal.

    Storm has neither discounts nor negative rewards here: a step may stop, and every reward gains `shift`.
    """
    horizon = process.horizon
    states: list[Any] = [(-1, 0, 0, 0, 0), None]
    numbers, observations, lines, choices = {}, {}, [], 0
    for number, state in enumerate(states):
        seen = observations.setdefault(state and state[:4], len(observations))
        lines.append(f"state {number} {{{seen}}} [0] {('init', 'goal', '')[min(number, 2)]}")
        if state is None or state[0] == horizon:
            reward = 0 if state is None else process.final(state[1])[state[4]] + shift
            lines += [f"\taction end [{reward}]", "\t\t1 : 1"]
            choices += 1
            continue
        t, visible, _, _, hidden = state
        later, going = 0 if horizon is None else t + 1, 1 if t < 0 else process.discount
        belief = np.eye(1, 1 if t < 0 else process.size(visible), hidden)
        for action in [0] if t < 0 else process.allowed(t, visible).tolist():
            reward = 0 if t < 0 else process.rewards(t, visible)[action, hidden] + shift
            targets = {1: 1 - going} if going < 1 else {}
            for branch, (reached, joint) in enumerate(process.successors(t, visible, action, belief)):
                for kind, at in zip(*(part.tolist() for part in joint[0].nonzero())):
                    if (key := (later, reached, branch, kind, at)) not in numbers:
                        numbers[key] = len(states)
                        states.append(key)
                    targets[numbers[key]] = going * joint[0, kind, at]
            lines += [
                f"\taction a{action} [{reward}]",
                *(f"\t\t{s} : {p}" for s, p in sorted(targets.items())),
            ]
            choices += 1
        if len(lines) > MOST_TRANSITIONS:
            raise MemoryError
    header = (
        f"@type: POMDP\n@parameters\n\n@reward_models\nr\n@nr_states\n{len(states)}\n@nr_choices\n{choices}"
    )
    return "\n".join([header, "@model", *lines, ""])


def results(case: Case) -> Iterator[Result]:
    process = open_process(case.load())
    horizon, discount = process.horizon, process.discount
    shift = -min(0, process.all_final().min(), *(process.all_rewards(t).min() for t in range(horizon or 1)))
    slices = 1 / (1 - discount) if horizon is None else sum(discount**t for t in range(horizon + 1))
    offset = process.weights @ process.opening - shift * slices
    with tempfile.NamedTemporaryFile("w", suffix=".drn") as file:
        file.write(_drn(process, shift))
        file.flush()
        options = stormpy.io.DirectEncodingParserOptions()
        options.build_choice_labeling = True
        model = stormpy.build_model_from_drn(file.name, options=options)
    total = stormpy.parse_property('Rmax=? [F "goal"]')

    def timed(check: Any, **settings: Any) -> tuple[float, float, bool]:
        start = time.perf_counter()
        found = check(model, total, build_choice_labeling=False, **settings)
        return float(found.value) + offset, time.perf_counter() - start, found.completed_exploration

    lower, upper, spent = (-math.inf, 0.0), (math.inf, 0.0), [0.0, 0.0]
    sizes, resolutions = (4**k for k in count(3)), (round(1.5**k) for k in count(1))
    while not case.is_met(lower[0], upper[0]) or lower[0] == -math.inf:
        if horizon is not None or spent[0] <= spent[1]:
            size = next(sizes)
            value, seconds, whole = timed(
                stormpy.pomdp.verify_with_belief_unfolding, max_exploration_size=size
            )
            spent[0] += seconds
            lower = (value, seconds) if value > lower[0] or whole else lower
            upper = (value, 0.0) if whole else upper
        else:
            settings = {"resolution": next(resolutions), "use_dynamic": True}
            value, seconds, _ = timed(stormpy.pomdp.verify_with_belief_discretization, **settings)
            spent[1] += seconds
            upper = min(upper, (value, seconds))
        yield Result(lower[1] + upper[1], lower[0], upper[0])
