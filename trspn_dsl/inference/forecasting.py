"""`forecast`: the slices after each record, or a cohort's course from slice 0.

Each record is lengthened by blank slices that hold what `do` sets, and filtered exactly. The cells that
depend on a generated real or count value are then estimated from particles.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.cohort import Records
from ..data.dataset import Dataset
from ..errors import DataError, Error
from ..network.bound import Bound
from ..network.ir import Network
from ..runtime.rules import Params, RuleFault
from .answers import Answers, joined_tables
from .dependence import Course, ancestors, plan_course
from .engine import engine_of
from .operating import operate, params_after, wholly_set
from .particles import Filtered, Sampling, column_of, estimate, pieces
from .posteriors import rule_params
from .settings import Schedule, chosen_names, entries, schedule, show_value, whole_number, with_defaults
from .stepping import Arrays, Stepper

SAMPLES, COHORT_SAMPLES = 4096, 65536


@dataclass(frozen=True)
class _Request:
    """`do` has one value for each step. A `held` variable was given one value, which lasts past them."""

    steps: int
    names: tuple[str, ...]
    do: Schedule
    held: frozenset[str]
    sampling: Sampling
    errors: bool


def forecast(
    bound: Bound,
    data: Records | None,
    steps: int,
    variables: Any = None,
    do: Any = None,
    samples: int | None = None,
    seed: int = 0,
    errors: bool = False,
) -> pd.DataFrame:
    network = bound.network
    steps = whole_number(steps, "steps", 1)
    network.limits.require("slices", steps, f"a forecast of {steps:,} slices is too long")
    rows = steps * (1 if data is None else len(data))
    network.limits.require("table_cells", rows, f"a forecast of {rows:,} rows is too large")
    names = chosen_names(network, variables, network.named("hidden") + network.named("observed"))
    if data is not None and any(isinstance(key, tuple) for key in entries(do, "do")):
        raise Error("after records, do takes a name with a value, or with a list of one value for each step")
    if samples is None:
        samples = COHORT_SAMPLES if data is None else SAMPLES
    sampling = Sampling(whole_number(samples, "samples", 1), whole_number(seed, "seed", 0))
    settings = schedule(network, do, steps)
    held = frozenset(name for name, value in entries(do, "do").items() if np.isscalar(value))
    request = _Request(steps, names, settings, held, sampling, errors)
    if data is not None:
        return joined_tables(data.map(_after_records, network, rule_params(bound), request))
    nobody = Dataset({}, np.zeros(1, np.int64))
    settings = with_defaults(network, request.do)
    answers = _Future(network, params_after(bound, request.do), nobody, request, settings, {}).answers()
    return answers.table(network, nobody.future_index(steps), errors)


def _after_records(data: Dataset, network: Network, params: Params, request: _Request) -> pd.DataFrame:
    """Settings here start at each record's last slice, whose actions are those of step 1."""
    do = {}
    for name, values in request.do.items():
        edge = values[:, :1] if name in request.held else np.full((1, 1), np.nan)
        values = np.broadcast_to(values, (1, request.steps))
        is_action = network.variables[name].role == "action"
        do[name] = np.hstack([values, edge] if is_action else [np.full((1, 1), np.nan), values])
    data = _freed(network, data, do)
    settings = with_defaults(network, do)
    parts = []
    for piece in pieces(network, data, request.steps):
        last = {name: column_of(network, piece, name, piece.starts + piece.lengths - 1) for name in settings}
        parts.append(_Future(network, params, piece, request, settings, last).answers())
    return Answers.joined(parts).table(network, data.future_index(request.steps), request.errors)


def _freed(network: Network, data: Dataset, do: Schedule) -> Dataset:
    """Refuse to set a last action that was recorded otherwise. One that only a default filled is free."""
    columns, last = dict(data.columns), data.starts + data.lengths - 1
    for name, values in do.items():
        if np.isnan(value := values[0, 0]) or name not in columns:
            continue
        if name in data.defaulted:
            columns[name] = columns[name].copy()
            columns[name][last[data.defaulted[name]]] = -1
        recorded = columns[name][last]
        if (clashes := np.flatnonzero((recorded >= 0) & (recorded != value))).size:
            variable, subject = network.variables[name], int(clashes[0])
            others = f" ({len(clashes) - 1:,} other subjects too)" * (len(clashes) > 1)
            raise DataError(
                f"do sets {name} = {show_value(variable, value)} in step 1, whose action is that of the last "
                f"row, but {data.place(subject, int(data.lengths[subject]) - 1)} records "
                f"{show_value(variable, recorded[subject])}{others}. Leave that cell blank, or keep what was "
                "recorded with a list that starts with None (in the shell, _)"
            )
    return data.with_columns(columns)


class _Future:
    """The forecast for some subjects. `last` holds the last row of each column that has settings."""

    def __init__(
        self,
        network: Network,
        params: Params,
        data: Dataset,
        request: _Request,
        settings: Schedule,
        last: Arrays,
    ) -> None:
        self.network, self.params, self.data, self.request, self.last = network, params, data, request, last
        self.lead = int(data.rows > 0)
        # A static input keeps the subject's own value, unless `do` changes it.
        self.static = [name for name in last if network.variables[name].static and name in data.columns]
        self.asked = {
            name: np.broadcast_to(v, (1, self.lead + request.steps))[0] for name, v in settings.items()
        }
        for name in self.static:
            self.asked[name] = np.append(np.nan, request.do.get(name, np.nan) * np.ones(request.steps))
        self.course = self._course()
        lengths = data.lengths + request.steps
        self.starts = np.cumsum(lengths) - lengths
        self.rows = (self.starts + data.lengths)[:, None] + np.arange(request.steps)
        self.old = np.delete(np.arange(lengths.sum()), self.rows.ravel())
        self.lengths = lengths

    def _course(self) -> Course:
        slices = self.lead + self.request.steps
        wanted = dict.fromkeys(self.request.names, np.arange(slices) >= self.lead)
        settings = self.asked | dict.fromkeys(self.static, np.zeros(slices))
        blank = None
        if self.lead:
            gaps = {name: np.isnan(values) for name, values in self.last.items()}
            first = {name: int(gap.argmax()) for name, gap in gaps.items() if gap.any()}
            blank = {name: self.data.place(i, int(self.data.lengths[i]) - 1) for name, i in first.items()}
        return plan_course(self.network, settings, wanted, {}, slices, blank)

    def _future(self, name: str, settings: Schedule) -> np.ndarray:
        """What is set in each step, as (subjects or 1, steps)."""
        if name in self.static:
            return np.where(np.isnan(self.asked[name][1:]), self.last[name][:, None], self.asked[name][1:])
        return settings[name][None, self.lead :]

    def _lengthened(self) -> tuple[Network, Dataset]:
        network, data, total = self.network, self.data, int(self.lengths.sum())
        columns = {}
        for name, values in data.columns.items():
            columns[name] = np.full(total, -1 if network.is_finite(name) else np.nan, values.dtype)
            columns[name][self.old] = values
        settings, exact = {}, self.course.exact_settings()
        read_at_once = {p.variable for rule in network.rules.values() for p in rule.parents if p.lag == "now"}
        for name, values in exact.items():
            settings[name] = np.full(total, np.nan)
            settings[name][self.rows] = self._future(name, exact)
            if name in self.last:
                # A stand-in must not explain anything that was recorded.
                value = (self.asked[name] if name in read_at_once else values)[0]
                settings[name][self.rows[:, 0] - 1] = np.where(np.isnan(self.last[name]), value, np.nan)
        kept = ancestors(network, [*self.request.names, *data.columns], wholly_set(network, settings))
        operated, columns = operate(network, kept, columns, settings)
        lines = data.lines and data.lines.take(np.searchsorted(self.old, np.arange(total), "right") - 1)
        return operated, replace(data, columns=columns, lengths=self.lengths, lines=lines)

    def answers(self) -> Answers:
        names, rows = self.request.names, self.rows.ravel()
        operated, records = self._lengthened()
        ruled = [name for name in names if name not in operated.given]
        filtered = engine_of(operated).filter(records, self.params, ruled) if ruled else {}
        values = {name: filtered[name][:, rows] if name in ruled else self._certain(name) for name in names}
        sampled = [name for name in names if self.course.inexact[name].any()]
        errors = {name: np.zeros_like(values[name]) for name in sampled}
        if sampled:
            self._simulate(operated, records, sampled, values, errors)
        return Answers(values, errors)

    def _certain(self, name: str) -> np.ndarray:
        """A variable that is set and not drawn. It is blank where nothing sets it."""
        if name not in self.asked:
            size = len(self.network.variables[name].domain or range(2))
            return np.zeros((size, self.rows.size))
        values = np.broadcast_to(self._future(name, self.asked), self.rows.shape).ravel()
        if not self.network.is_finite(name):
            return np.stack([values, values * 0])
        return (np.arange(len(self.network.domain(name)))[:, None] == values) + values * 0

    def _simulate(
        self, operated: Network, records: Dataset, names: Sequence[str], values: Arrays, errors: Arrays
    ) -> None:
        """Fill in the inexact cells."""
        steps, sampling, course = self.request.steps, self.request.sampling, self.course
        future = {name: self._future(name, course.settings) for name in course.settings}
        stepper = Stepper(
            self.network, self.params, ancestors(self.network, names, wholly_set(self.network, future))
        )
        filtered = Filtered(operated, self.params, records, stepper) if self.lead else None
        for subjects in sampling.blocks(np.arange(len(self.data)), stepper.later):
            past = (
                filtered.before(self.rows[subjects, 0], sampling.noise(0)) if filtered else stepper.origin()
            )
            for step in range(steps):
                t = self.data.lengths[subjects, None] + step if filtered else step
                fixed = {name: v[subjects if len(v) > 1 else [0], step, None] for name, v in future.items()}
                drawn, noise, rows = stepper.given(fixed), sampling.noise(step + 1), subjects * steps + step
                try:
                    for rule in stepper.rules(t):
                        for name in rule.children:
                            if name in errors and course.inexact[name][self.lead + step]:
                                distribution = stepper.distribution(rule, t, past, drawn)
                                values[name][:, rows], errors[name][:, rows] = estimate(
                                    rule, name, distribution, (len(subjects), sampling.particles)
                                )
                        drawn.update(stepper.draw(rule, t, past, drawn, fixed, noise))
                except RuleFault as fault:
                    subject = self.data.subjects[subjects[fault.point[0] if len(fault.point) == 2 else 0]]
                    where = f" for subject {subject}" * self.lead
                    raise Error(f"in step {step + 1} of the forecast{where}: {fault}") from None
                past = stepper.advance(past, drawn)
