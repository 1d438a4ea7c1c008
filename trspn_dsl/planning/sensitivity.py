"""How the best value and the best first action change as parameters do."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..errors import Error
from ..inference.settings import whole_number
from ..network.bound import Bound
from .budget import open_budget
from .plan import Plan
from .solving import solve
from .varying import Knob, knob
from .wording import action_text, conditions, describe
from .worth import worth_of_tests

if TYPE_CHECKING:
    import pandas as pd

# A change of the first action is narrowed down to this share of the range.
RESOLUTION = 1 / 1000
# The first action is given for this many of the likeliest things to see in slice 0.
MOST_OPENINGS = 12
MOST_POINTS = 10_000


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """`values` has the bounds and the first action at each setting of each parameter. `changes` has a row
    wherever the first action changes, between the settings `low` and `high`. `tests` is each test's worth."""

    plan: Plan
    values: "pd.DataFrame"
    changes: "pd.DataFrame"
    tests: "pd.DataFrame"

    def summary(self) -> str:
        titles = ("Best value", "Where the best first action changes", "Worth of each test")
        empty = ("", "It does not change." if "first_action" in self.values and len(self.values) else "", "")
        sections = [
            f"As the model stands, the best value lies in [{self.plan.lower:.8g}, {self.plan.upper:.8g}]."
        ]
        for title, table, nothing in zip(titles, (self.values, self.changes, self.tests), empty):
            if len(table) or nothing:
                shown = table.reset_index(drop=not table.index.name)
                sections.append(f"{title}\n{shown.to_string(index=False) if len(table) else nothing}")
        return "\n\n".join(sections)

    def __repr__(self) -> str:
        return self.summary()


class _Point(NamedTuple):
    """`chosen` holds the first action set after each opening; None where that opening cannot happen."""

    setting: float
    lower: float
    upper: float
    chosen: list[int | None]


class _Solver:
    """Shares a time limit among the solves that are still expected."""

    def __init__(self, options: dict[str, Any], seconds: float, expected: int) -> None:
        self.options, self.end, self.expected = options, time.monotonic() + seconds, expected

    def share(self, solves: int = 1) -> float:
        seconds = max(0.0, self.end - time.monotonic()) * min(1.0, solves / max(self.expected, 2))
        self.expected -= solves
        return seconds

    def __call__(self, bound: Bound) -> Plan:
        plan = solve(bound, time_limit=self.share(), progress=False, **self.options)
        if plan.stopped == "interrupt":
            raise KeyboardInterrupt
        return plan


def sensitivity(
    bound: Bound,
    ranges: Mapping[str, Any] | None = None,
    tests: Any = None,
    points: int = 5,
    gap: float | None = None,
    time_limit: float | None = None,
    inputs: Mapping[str, Any] | None = None,
    weights: Mapping[str, float] | None = None,
) -> Sensitivity:
    """Solve again with each parameter, one at a time, at other values; and without each test.

    `ranges` maps a name such as "accuracy" or "closure[small]" to (low, high), which is tried at `points` even
    steps, or to a longer list of values. `tests` is as for `worth_of_tests`; by default they are valued only
    if there are no ranges. `gap` is for each solve, and `time_limit` (60 s by default) for all together.
    """
    import pandas as pd

    if not isinstance(ranges, Mapping | None):
        raise Error(f'ranges must be a dict such as {{"accuracy": (0.6, 0.9)}}, not {ranges!r}')
    if whole_number(points, "points", 2) > MOST_POINTS:
        raise Error(f"points can be at most {MOST_POINTS:,}, since each one is a solve")
    knobs = [knob(bound, name) for name in ranges or {}]
    grids = [_settings(one, (ranges or {})[one.name], points) for one in knobs]
    tests = not knobs if tests is None else tests
    expected = 1 + sum(len(grid) + 4 for grid in grids) + 5 * bool(tests)
    solver = _Solver(
        {"gap": gap, "inputs": inputs, "weights": weights},
        open_budget(time_limit, None).seconds,
        expected,
    )
    base = solver(bound)
    openings = _openings(base)
    values, changes = [], []
    for one, grid in zip(knobs, grids):
        tried = [_point(solver, one, setting, openings) for setting in grid]
        values += [(one.name, p.setting, p.lower, p.upper, _first_actions(base, openings, p)) for p in tried]
        for pair in pairwise(tried):
            for low, high in _narrowed(solver, one, openings, *pair, RESOLUTION * (grid[-1] - grid[0])):
                changes += [
                    (
                        one.name,
                        low.setting,
                        high.setting,
                        seen,
                        *(_words(base, p.chosen[i]) for p in (low, high)),
                    )
                    for i, seen in enumerate(openings)
                    if _differ(low, high, i)
                ]
    changed = pd.DataFrame(changes, columns=["parameter", "low", "high", "seen", "before", "after"])
    table = pd.DataFrame(values, columns=["parameter", "setting", "lower", "upper", "first_action"])
    return Sensitivity(
        base,
        table if bound.network.named("action") else table.drop(columns="first_action"),
        changed if len(openings) > 1 else changed.drop(columns="seen"),
        worth_of_tests(base, None if tests is True else tests or (), solver.share(1 << 30)),
    )


def _settings(one: Knob, given: Any, points: int) -> list[float]:
    listed = list(given) if np.iterable(given) and not isinstance(given, str | Mapping) else []
    if len(listed) < 2:
        raise Error(f"the range of {one.name} must be (low, high) or a list of values, not {given!r}")
    values = sorted({one.checked(value) for value in listed})
    steps = np.linspace(values[0], values[-1], points).tolist()
    return sorted({float(f"{step:.15g}") for step in steps}) if len(listed) == 2 else values


def _openings(plan: Plan) -> dict[str, dict[str, np.ndarray]]:
    """One thing to see in slice 0 for each belief that it can lead to, by its description."""
    process = plan.process
    chances = [
        (-p, b, c)
        for b, branch in enumerate(process.start())
        for c, p in enumerate(branch.joint[0].sum(axis=1))
        if p
    ]
    rows = []
    for _, branch, number in sorted(chances)[:MOST_OPENINGS]:
        seen, classes = process.members(-1, 0, 0, branch)
        likeliest = (process.shares(-1, 0, 0, branch) * (classes == number)).argmax()
        rows.append({name: at[likeliest] for name, at in seen.items()})
    telling = [name for name in rows[0] if len({int(row[name]) for row in rows}) > 1]
    ways = ({name: [process.labels(name)[row[name]]] for name in telling} for row in rows)
    return {", ".join(conditions(way, process.layout)): row for way, row in zip(ways, rows)}


def _point(solver: _Solver, one: Knob, setting: float, openings: Mapping[str, dict]) -> _Point:
    try:
        plan = solver(one.turned(setting))
    except Error as error:
        raise type(error)(f"with {one.name} = {setting:.9g}: {error}") from None
    point, start = _Point(setting, plan.lower, plan.upper, []), plan.process.start()
    for seen in openings.values():
        branch, number = plan.process.classify(-1, 0, 0, seen)
        belief = start[branch].joint[:, number]
        if branch < 0 or not belief.any() or plan.process.horizon == 0:
            point.chosen.append(None)
            continue
        point.chosen.append(int(plan.choose(0, start[branch].visible, belief / belief.sum())[0]))
    return point


def _differ(low: _Point, high: _Point, opening: int) -> bool:
    return None not in (pair := (low.chosen[opening], high.chosen[opening])) and pair[0] != pair[1]


def _narrowed(
    solver: _Solver, one: Knob, openings: Mapping[str, dict], low: _Point, high: _Point, width: float
) -> Iterator[tuple[_Point, _Point]]:
    """Bisect, until each change lies between two close settings or the time is up."""
    if not any(_differ(low, high, i) for i in range(len(openings))):
        return
    if high.setting - low.setting <= width or time.monotonic() > solver.end:
        yield low, high
        return
    solver.expected = max(solver.expected, 4)
    middle = _point(solver, one, (low.setting + high.setting) / 2, openings)
    yield from _narrowed(solver, one, openings, low, middle, width)
    yield from _narrowed(solver, one, openings, middle, high, width)


def _first_actions(plan: Plan, openings: Mapping[str, dict], point: _Point) -> str:
    actions = list(dict.fromkeys(action for action in point.chosen if action is not None))
    if len(actions) < 2:
        return _words(plan, next(iter(actions), None))
    rows = np.array([list(seen.values()) for seen in openings.values()])
    labels = {name: plan.process.labels(name) for name in next(iter(openings.values()))}
    special = []
    for action in actions[1:]:
        own = np.array([chosen == action for chosen in point.chosen])
        listed, unlisted = describe(rows[own], rows[~own], labels)
        ways = [", ".join(conditions(way, plan.process.layout)) for way in listed]
        ways += [f"{unlisted:,} other combinations"] * (unlisted > 0)
        special.append(f"{_words(plan, action)} if {' or '.join(ways)}")
    return f"{'; '.join(special)}; else {_words(plan, actions[0])}"


def _words(plan: Plan, action: int | None) -> str:
    return "" if action is None else action_text(plan.process.actions[action])
