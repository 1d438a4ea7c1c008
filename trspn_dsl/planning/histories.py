"""One subject's rows so far, and the belief that they lead to."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.dataset import Dataset
from ..errors import DataError, Error
from ..runtime.pomdp_inputs import encoded_value
from ..syntax.wording import nearest

if TYPE_CHECKING:
    from .plan import Plan


@dataclass(frozen=True, eq=False)
class History:
    """`rows` hold the cells that are not blank, as positions or numbers; the last row has no actions.
    `source` is the table that the first rows came from. `observed` says that others chose the actions."""

    plan: Plan
    rows: tuple[Mapping[str, Any], ...]
    observed: bool = False
    source: Dataset | None = None

    def place(self, t: int) -> str:
        return self.source.place(0, t) if self.source and t < self.source.lengths[0] else f"slice {t}"

    def extended(self, action: Mapping[str, Any], observation: Mapping[str, Any]) -> History:
        """With `action` in the last row, and a new row of `observation`, both as users write them."""
        taken = self._encoded(action, ("action",))
        seen = self._encoded(observation, ("hidden", "observed", "input"))
        return replace(self, rows=(*self.rows[:-1], *({**row, **taken} for row in self.rows[-1:]), seen))

    def _encoded(self, cells: Mapping[str, Any], roles: tuple[str, ...]) -> dict[str, Any]:
        layout, encoded = self.plan.process.layout, {}
        if not hasattr(cells, "items"):
            raise Error(f"expected a mapping from names to values, not {cells!r}")
        for name, value in cells.items():
            if name not in layout.variables or layout.variables[name].role not in roles:
                known = [name for role in roles for name in layout.named(role)]
                hint = nearest(str(name), known)
                raise Error(
                    f"{layout.file} has no {' or '.join(roles)} variable called {name!r}{'; ' * bool(hint)}{hint}"
                )
            if not math.isnan(code := encoded_value(layout, name, value)):
                encoded[name] = int(code) if layout.variables[name].labels else code
        return encoded

    def dataset(self) -> Dataset:
        """The rows, with the plan's inputs."""
        inputs, columns = self.plan.process.tables.inputs, {}
        for name, variable in self.plan.model.network.variables.items():
            cells = np.array([row.get(name, np.nan) for row in self.rows], float)
            if variable.role == "input":
                cells = np.where(np.isnan(cells), [inputs.at(name, t) for t in range(len(cells))], cells)
            if variable.role != "hidden" or not np.isnan(cells).all():
                columns[name] = (
                    cells if variable.domain is None else np.nan_to_num(cells, nan=-1).astype(np.int32)
                )
        return Dataset(columns, np.array([len(self.rows)]), self.source.label_sets if self.source else {})

    def belief(self, before: np.ndarray | None = None) -> np.ndarray:
        """The probability of each state in the last row. `before` is that of the row before, if it is known."""
        process = self.plan.process
        first = 0 if before is None else len(self.rows) - 1
        if process.horizon is not None and len(self.rows) > process.horizon:
            raise DataError(
                f"{self.place(len(self.rows) - 1)}: the horizon is {process.horizon}, so there is no decision to "
                f"make in slice {len(self.rows) - 1}"
            )
        actions = [self._action(t - 1) for t in range(first, len(self.rows))]
        for t in range(first, len(self.rows)):
            self._require_inputs(t)
        if self.is_stepwise(first):
            for t, action in enumerate(actions, first):
                before = self._updated(t, action, before)
            assert before is not None
            return before
        from .tracking import belief_after

        return belief_after(self.plan.model, process, self.dataset(), self.observed)

    def is_stepwise(self, first: int) -> bool:
        """Whether each row from `first` on needs only the belief before it."""
        return not self.observed and all(map(self._is_followed, range(first, len(self.rows))))

    def _action(self, t: int) -> int:
        if t < 0:
            return 0
        layout, number = self.plan.process.layout, 0
        for name, values in layout.actions.items():
            position = self.rows[t].get(name, layout.defaults.get(name))
            if position is None:
                raise DataError(
                    f"{self.place(t)}: the action {name} is blank, and only the last row's may be"
                )
            number = number * len(values) + int(position)
        return number

    def _require_inputs(self, t: int) -> None:
        process = self.plan.process
        for name in process.tables.inputs.values.keys() & self.rows[t].keys():
            given, planned = self.rows[t][name], process.tables.inputs.at(name, t)
            if not math.isnan(planned) and not math.isclose(given, planned, rel_tol=1e-9):
                labels = process.layout.variables[name].labels
                told, made_for = (labels[int(code)] if labels else f"{code:g}" for code in (given, planned))
                raise DataError(
                    f"{self.place(t)}: the input {name} is {told}, but the plan was made for {made_for}; solve "
                    "again with this subject's inputs"
                )

    def _told(self, t: int) -> list[str]:
        variables = self.plan.process.layout.variables
        return [name for name in self.rows[t] if variables[name].role in ("hidden", "observed")]

    def _is_followed(self, t: int) -> bool:
        """Whether the state holds all that this row's cells depend on. A recorded hidden cell may read more."""
        process = self.plan.process
        extra = [name for name in self._told(t) if name not in process.states.sizes]
        return all(
            arc.variable in process.states.sizes
            for rule in process.layout.ancestry(t, extra)
            for arc in rule.parents
            if t
            and arc.lag == "prev"
            and process.layout.variables[arc.variable].role in ("hidden", "observed")
        )

    def _updated(self, t: int, action: int, before: np.ndarray | None) -> np.ndarray:
        evidence = {name: self._mask(name, self.rows[t][name]) for name in self._told(t)}
        joint = self._joint(t, action, before, evidence)
        if (total := joint.sum()) > 0:
            return joint / total
        names = list(evidence)
        for count, name in enumerate(names, 1):
            if not self._joint(t, action, before, {name: evidence[name] for name in names[:count]}).any():
                break
        label = "|".join(np.array(self.plan.process.labels(name))[evidence[name]])
        raise DataError(f"{self.place(t)}: {name} = {label} has probability 0, given the cells before it")

    def _mask(self, name: str, code: Any) -> np.ndarray:
        layout = self.plan.process.layout
        size = layout.size(name)
        if not layout.variables[name].labels:
            code = np.searchsorted(layout.cuts[name], code, "right")
        elif code >= size and self.source:
            return self.source.label_sets[name][code - size].astype(bool)
        return np.arange(size) == code

    def _joint(
        self, t: int, action: int, before: np.ndarray | None, evidence: Mapping[str, np.ndarray]
    ) -> Any:
        process = self.plan.process
        if before is None:
            return process.condition(-1, 0, 0, np.ones((1, 1)), evidence)[0]
        left = 0 if process.horizon is None else t - 1
        return sum(
            process.condition(left, visible, action, part, evidence)[0]
            for visible, part in by_visible(process, before)
        )


class Trail:
    """The beliefs in the last two rows of the latest history, so that a history which adds a row to it, or
    changes its last one, costs one update."""

    def __init__(self) -> None:
        self._known: list[tuple[tuple[Mapping[str, Any], ...], np.ndarray]] = []

    def belief(self, history: History) -> np.ndarray:
        if (
            len(history.rows) < 2
            or not history.is_stepwise(0)
            or (history.source and history.source.label_sets)
        ):
            return history.belief()
        actions = history.plan.process.layout.actions
        earlier = (
            *history.rows[:-2],
            {name: at for name, at in history.rows[-2].items() if name not in actions},
        )
        before = next((belief for rows, belief in self._known if rows == earlier), None)
        if before is None:
            before = replace(history, rows=earlier).belief()
        belief = history.belief(before)
        self._known = [(earlier, before), (history.rows, belief)]
        return belief


def by_visible(process: Any, belief: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """The visible states that have mass, each with its own part of `belief`, as a batch of one."""
    offsets = process.offsets
    present = np.flatnonzero(np.add.reduceat(belief, offsets[:-1]) > 0).tolist()
    return [(visible, belief[None, offsets[visible] : offsets[visible + 1]]) for visible in present]


def read_history(plan: Plan, table: Any, observed: bool, **options: Any) -> History:
    from ..data.encoding import encode

    network = plan.model.network
    data = encode(network, table, history=True, **options).whole()
    if len(data.lengths) != 1:
        raise DataError(f"a history is one subject's rows, and this table has {len(data.lengths):,} subjects")
    columns = {name: data.columns[name].tolist() for name in network.variables if name in data.columns}
    rows: list[dict[str, Any]] = [{} for _ in range(int(data.lengths[0]))]
    for name, cells in columns.items():
        finite = network.is_finite(name)
        for row, cell in zip(rows, cells):
            if cell >= 0 if finite else not math.isnan(cell):
                row[name] = cell
    for name in network.named("action"):
        if rows[-1].pop(name, None) is not None and not (name in data.defaulted and data.defaulted[name][0]):
            raise DataError(
                f"{data.place(0, len(rows) - 1)}: {name} is filled in, but the last row's actions are the ones to "
                "choose; leave them blank, or add a row for the next slice"
            )
    return History(plan, tuple(rows), observed, data)
