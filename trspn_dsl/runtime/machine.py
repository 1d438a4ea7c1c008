"""The questions that a compiled network answers."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .errors import Error
from .factors import Stage
from .jobs import Job
from .lowerings import Lowering, NeedsSampling
from .passes import MESSAGE, Forward, add_statistics
from .records import RecordFault, Records
from .rules import Params, Rule, Variable
from .semirings import CAREFUL, LINEAR, LOG, MAX, Semiring
from .slices import Slice
from .statistics import Rows
from .terms import Reducer, evidence_table


class Machine:
    """`lower(records, purpose)` gives a lowering that fits the records and has the slices for that purpose."""

    def __init__(
        self,
        variables: Mapping[str, Variable],
        rules: Mapping[str, Rule],
        lower: Callable[[Records, str], Lowering],
    ) -> None:
        self.variables, self.rules, self.lower = variables, rules, lower
        self.ruled = {child for rule in rules.values() for child in rule.children}
        self._latest: tuple[Any, Params, dict[Slice, Stage]] = (None, {}, {})

    def _stages(self, slices: Sequence[Slice], params: Params) -> list[Stage]:
        """The slices under `params`, reused for as long as the values stay the same."""
        key, latest = [(name, value.tobytes()) for name, value in params.items()], self._latest
        if latest[0] != key:
            self._latest = latest = (key, {name: value.copy() for name, value in params.items()}, {})
        _, own, stages = latest
        for slice in slices:
            if slice not in stages:
                stages[slice] = Stage(slice, own)
        return [stages[slice] for slice in slices]

    def _run(
        self,
        records: Records,
        params: Params,
        slices: Sequence[Slice],
        rings: Sequence[Semiring],
        task: Callable[[Forward], Any] | None = None,
    ) -> tuple[np.ndarray, list[Any]]:
        top, template = self._stages(slices[:2], params)
        return Job(records, top, template, max(slice.largest for slice in slices), task).run(rings)

    def log_likelihood(self, records: Records, params: Params) -> np.ndarray:
        return self._run(
            records, params, self.lower(records, "record").slices["record"], (LINEAR, CAREFUL, LOG)
        )[0]

    def expect(
        self, records: Records, params: Params, reduce: Reducer | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """The E-step: log-likelihoods, and a statistic for each rule that was read. Impossible subjects add nothing.

        `reduce` turns each piece of `Rows` into something that adds, so that they need never be held whole.
        """
        slices, reducer = self.lower(records, "record").slices["record"], reduce or (lambda key, rows: [rows])
        log_likelihood, parts = self._run(
            records, params, slices, (LINEAR, CAREFUL, LOG), lambda f: f.expect(reducer)
        )
        statistics = add_statistics(parts)
        if reduce is None:
            statistics = {key: Rows.joined(s) if isinstance(s, list) else s for key, s in statistics.items()}
        return log_likelihood, statistics

    def _answer(
        self,
        records: Records,
        params: Params,
        slices: Sequence[Slice],
        task: Callable[[Forward], Any],
        rings: Sequence[Semiring],
    ) -> None:
        log_likelihood, _ = self._run(records, params, slices, rings, task)
        if (impossible := np.flatnonzero(log_likelihood == -np.inf)).size:
            raise self._impossible(records, params, impossible)

    def _causal_rings(self, slices: Sequence[Slice], params: Params, records: Records) -> Sequence[Semiring]:
        """An answer at every slice needs the lost mass checked at every slice."""
        with np.errstate(all="ignore"):
            mixing = records.rows == len(records.lengths) or self._stages(slices[1:2], params)[0].floor()
        return (LINEAR, CAREFUL, LOG) if mixing else (CAREFUL, LOG)

    def _blank_answers(
        self, records: Records, names: Sequence[str], numbers: int = 2
    ) -> dict[str, np.ndarray]:
        if unknown := [name for name in names if name not in self.variables]:
            raise Error(f"there is no variable {unknown[0]!r}; the variables are {', '.join(self.variables)}")
        return {
            name: np.empty((len(self.variables[name].labels) or numbers, records.rows))
            for name in names
            if name in self.ruled
        }

    def _with_given(
        self, records: Records, names: Sequence[str], answers: Mapping[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        """Each as (columns, rows). A variable with no rule is as it was recorded, and NaN where it was not."""

        def recorded(name: str) -> np.ndarray:
            size = len(self.variables[name].labels)
            column = records.columns.get(name, np.full(records.rows, -1 if size else np.nan))
            if not size:
                return np.array([column, 0 * column])
            return np.where(
                column < 0, np.nan, evidence_table(records, name, size)[:, column.astype(np.intp) + 1]
            )

        return {name: answers[name] if name in answers else recorded(name) for name in names}

    def filter(self, records: Records, params: Params, names: Sequence[str]) -> dict[str, np.ndarray]:
        """For each name, (labels, rows); or (2, rows) with the mean and sd."""
        slices, answers = self.lower(records, "record").slices["record"], self._blank_answers(records, names)
        self._answer(
            records,
            params,
            slices,
            lambda f: f.fill(answers, Forward.filter),
            self._causal_rings(slices, params, records),
        )
        return self._with_given(records, names, answers)

    def smooth(self, records: Records, params: Params, names: Sequence[str]) -> dict[str, np.ndarray]:
        slices, answers = self.lower(records, "record").slices["record"], self._blank_answers(records, names)
        self._answer(
            records, params, slices, lambda f: f.fill(answers, Forward.smooth), (LINEAR, CAREFUL, LOG)
        )
        return self._with_given(records, names, answers)

    def messages(self, records: Records, params: Params) -> tuple[tuple[str, ...], np.ndarray]:
        """The interface variables that are not complete columns, and their filtered joint after each row."""
        slices = self.lower(records, "record").slices["record"]
        answers = {MESSAGE: np.empty((slices[0].cells(slices[0].root), records.rows))}
        self._answer(
            records,
            params,
            slices,
            lambda f: f.fill(answers, Forward.filter),
            self._causal_rings(slices, params, records),
        )
        axes = slices[0].exit_axes
        return axes, answers[MESSAGE].reshape(*slices[0].shape(axes), records.rows)

    def predict(
        self, records: Records, params: Params, names: Sequence[str], cdf: bool = False
    ) -> dict[str, np.ndarray]:
        """As `filter`, one step ahead. With `cdf`, a real or count also has P(X < x) and P(X <= x) at its cell."""
        answers = self._blank_answers(records, names, 4 if cdf else 2)
        actions = frozenset(name for name in self.ruled if self.variables[name].role == "action")
        for purpose, masked in (("ahead", frozenset(self.ruled)), ("choice", actions)):
            asked = {
                name: answer for name, answer in answers.items() if (name in actions) == (purpose == "choice")
            }
            if asked:
                self._predict(records, params, purpose, masked, asked, cdf)
        return self._with_given(records, names, answers)

    def _predict(
        self,
        records: Records,
        params: Params,
        purpose: str,
        masked: frozenset[str],
        answers: dict[str, np.ndarray],
        cdf: bool,
    ) -> None:
        lowering = self.lower(records, purpose)
        if purpose not in lowering.slices:
            raise NeedsSampling("one slice of this model is too large to predict exactly")
        for slice in lowering.slices[purpose]:
            present = {child for node in slice.factors for rule in node.rules for child in rule.children}
            if lacking := [name for name in answers if name not in present]:
                raise NeedsSampling(
                    f"{lacking[0]} depends on a real or count variable of its own slice, so it has no exact "
                    "prediction; Model.predict integrates over that variable by sampling"
                )
        slices = (*lowering.slices["record"], *lowering.slices[purpose])
        stages, rings = self._stages(slices[2:], params), self._causal_rings(slices, params, records)
        if purpose == "choice" and LINEAR not in rings:
            # The row's cells may favour a state that has underflowed, and that its recorded action ruled out.
            rings = (LOG,)
        self._answer(
            records, params, slices, lambda f: f.fill(answers, Forward.predict, stages, masked, cdf), rings
        )

    def decode(self, records: Records, params: Params) -> dict[str, np.ndarray]:
        """The jointly best positions of the hidden variables, and of the blank finite ones that have a child."""
        slices = self.lower(records, "record").slices["record"]
        axes = {axis for node in slices[0].nodes for axis in node.axes}
        names = [
            n
            for n, v in self.variables.items()
            if v.role == "hidden" or (n in axes and n not in records.complete)
        ]
        kinds = {
            name: np.min_scalar_type(-len(self.variables[name].labels))
            for name in self.variables
            if name in axes
        }
        answers = {name: np.empty((1, records.rows), kinds[name]) for name in names if name in axes}
        self._answer(records, params, slices, lambda f: f.fill(answers, Forward.decode), (MAX,))
        return {name: answers[name][0] if name in answers else records.columns[name].copy() for name in names}

    def _impossible(self, records: Records, params: Params, subjects: np.ndarray) -> RecordFault:
        """Find the first slice of the first subject that has probability 0, and the cells that make it so."""
        subject = int(subjects[0])

        def impossible(length: int, blanked: Sequence[str] = ()) -> bool:
            opening = records.opening(subject, length)
            columns = dict(opening.columns)
            for name in blanked:
                columns[name] = np.append(columns[name][:-1], -1 if self.variables[name].labels else np.nan)
            try:
                return (
                    self.log_likelihood(Records(columns, opening.lengths, records.label_sets), params)[0]
                    == -np.inf
                )
            except Error:
                return False

        t = bisect_left(range(1, records.lengths[subject]), True, key=impossible)
        cells = {name: column[records.starts[subject] + t] for name, column in records.columns.items()}
        innocent, shown = list[str](), []
        for name, variable in self.variables.items():
            if name in cells and name in self.ruled and cells[name] >= (0 if variable.labels else -np.inf):
                if impossible(t + 1, [*innocent, name]):
                    innocent.append(name)
                elif variable.labels and cells[name] >= len(variable.labels):
                    shown.append(name)
                else:
                    shown.append(
                        f"{name} = {variable.labels[cells[name]] if variable.labels else f'{cells[name]:g}'}"
                    )
        others = (
            f" ({len(subjects) - 1:,} more subjects have impossible records)" if len(subjects) > 1 else ""
        )
        cause = f"the record is impossible: {' with '.join(shown)} has probability 0 after what came before{others}"
        return RecordFault(subject, t, cause)
