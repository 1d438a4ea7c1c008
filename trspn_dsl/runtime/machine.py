"""The questions that a compiled network answers."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from .errors import Error
from .impossible import impossible_record
from .jobs import Job
from .lowerings import Lowering, NeedsSampling
from .passes import MESSAGE, Forward, add_statistics
from .records import Records
from .rules import Params, Rule, Variable
from .semirings import CAREFUL, LINEAR, LOG, MAX, Semiring
from .slices import Slice
from .stages import Stage
from .statistics import Rows
from .terms import Reducer, evidence_table

_RINGS = (LINEAR, CAREFUL, LOG)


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

    def _job(
        self, records: Records, params: Params, slices: Sequence[Slice], task: Callable[[Forward], Any] | None
    ) -> Job:
        top, template = self._stages(slices[:2], params)
        return Job(records, top, template, max(slice.largest for slice in slices), task)

    def _strands(self, records: Records) -> list[Sequence[Slice]]:
        return [strand["record"] for strand in self.lower(records, "record").strands]

    def log_likelihood(self, records: Records, params: Params) -> np.ndarray:
        jobs = (self._job(records, params, slices, None) for slices in self._strands(records))
        return reduce(np.add, (job.scores(_RINGS) for job in jobs))

    def expect(
        self, records: Records, params: Params, reducer: Reducer | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """The E-step: log-likelihoods, and a statistic for each rule that was read. Impossible subjects add nothing.

        `reducer` turns each piece of `Rows` into something that adds, so that they need never be held whole.
        """
        task = partial(Forward.expect, reduce=reducer or (lambda key, rows: [rows]))
        jobs = [self._job(records, params, slices, task) for slices in self._strands(records)]
        results = [job.run(_RINGS) for job in jobs]
        log_likelihood = reduce(np.add, (result[0] for result in results))
        if jobs[1:] and log_likelihood.min(initial=0) == -np.inf:
            results = [job.run(_RINGS, np.flatnonzero(log_likelihood > -np.inf)) for job in jobs]
        statistics = add_statistics([part for _, parts in results for part in parts])
        if reducer is None:
            statistics = {key: Rows.joined(s) if isinstance(s, list) else s for key, s in statistics.items()}
        return log_likelihood, statistics

    def _answer(
        self,
        records: Records,
        params: Params,
        slices: Sequence[Slice],
        rings: Sequence[Semiring],
        answers: Mapping[str, np.ndarray],
        question: Callable[..., None],
    ) -> None:
        """Fill those of `answers` that belong to one strand."""
        own = {name: answers[name] for name in answers if name in slices[0].children or name == MESSAGE}
        task = partial(Forward.fill, answers=own, question=question) if own else None
        scores, _ = self._job(records, params, slices, task).run(rings)
        if scores.min(initial=0) == -np.inf:
            score = partial(self.log_likelihood, params=params)
            raise impossible_record(self.variables, self.ruled, records, score, scores)

    def _causal_rings(self, slices: Sequence[Slice], params: Params, records: Records) -> Sequence[Semiring]:
        """An answer at every slice needs the lost mass checked at every slice."""
        with np.errstate(all="ignore"):
            mixing = records.rows == len(records.lengths) or self._stages(slices[1:2], params)[0].floor()
        return _RINGS if mixing else (CAREFUL, LOG)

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
        answers = self._blank_answers(records, names)
        for slices in self._strands(records):
            self._answer(
                records, params, slices, self._causal_rings(slices, params, records), answers, Forward.filter
            )
        return self._with_given(records, names, answers)

    def smooth(self, records: Records, params: Params, names: Sequence[str]) -> dict[str, np.ndarray]:
        answers = self._blank_answers(records, names)
        for slices in self._strands(records):
            self._answer(records, params, slices, _RINGS, answers, Forward.smooth)
        return self._with_given(records, names, answers)

    def messages(self, records: Records, params: Params) -> tuple[tuple[str, ...], np.ndarray]:
        """The interface variables that are not complete columns, and their filtered joint after each row."""
        axes, parts = list[str](), []
        for slices in self._strands(records):
            message = np.empty((*slices[0].shape(slices[0].exit_axes), records.rows))
            answers = {MESSAGE: message.reshape(slices[0].cells(slices[0].root), records.rows)}
            self._answer(
                records, params, slices, self._causal_rings(slices, params, records), answers, Forward.filter
            )
            axes += slices[0].exit_axes
            parts.append(message)
        return tuple(axes), reduce(lambda a, b: np.expand_dims(a, tuple(range(-b.ndim, -1))) * b, parts)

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
        for strand in self.lower(records, purpose).strands:
            slices, ahead = strand["record"], strand.get(purpose, ())
            asked = [name for name in answers if name in slices[0].children]
            if asked and not ahead:
                raise NeedsSampling("one slice of this model is too large to predict exactly")
            if lacking := [name for slice in ahead for name in asked if name not in slice.children]:
                raise NeedsSampling(
                    f"{lacking[0]} depends on a real or count variable of its own slice, so it has no exact "
                    "prediction; Model.predict integrates over that variable by sampling"
                )
            stages, rings = self._stages(ahead, params), self._causal_rings(slices, params, records)
            if purpose == "choice" and LINEAR not in rings:
                # The row's cells may favour a state that has underflowed, and that its recorded action ruled out.
                rings = (LOG,)
            question = partial(Forward.predict, stages=stages, masked=masked, cdf=cdf)
            self._answer(records, params, (*slices, *ahead), rings, answers, question)

    def decode(self, records: Records, params: Params) -> dict[str, np.ndarray]:
        """The jointly best positions of the hidden variables, and of the blank finite ones that have a child."""
        strands = self._strands(records)
        axes = {axis for top, _ in strands for node in top.nodes for axis in node.axes}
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
        for slices in strands:
            self._answer(records, params, slices, (MAX,), answers, Forward.decode)
        return {name: answers[name][0] if name in answers else records.columns[name].copy() for name in names}
