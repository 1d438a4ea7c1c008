"""A function or a plan as the chooser of a simulated cohort's actions."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.dataset import Dataset
from ..inference.posteriors import filtered
from ..network.bound import Bound
from ..network.interventions import intervene
from ..network.ir import Network
from .arrays import groups
from .rollouts import Arrays
from .strategies import Function
from .walking import next_nodes, step_time, unforeseen, unshown

if TYPE_CHECKING:
    import pandas as pd

    from .plan import Plan


def user_values(network: Network, name: str, column: np.ndarray) -> np.ndarray:
    """Positions as users write them, with None for -1; numbers stay as they are."""
    if not network.is_finite(name):
        return column
    return np.array([*network.domain(name).values, None], object)[column]


def histories(network: Network, columns: Mapping[str, np.ndarray]) -> Iterator["pd.DataFrame"]:
    """From arrays of (subjects, slices), each subject's rows, as `recommend` takes them."""
    import pandas as pd

    subjects, length = np.broadcast_shapes((1, 1), *(column.shape for column in columns.values()))
    cells = {network.variables[n].column: user_values(network, n, c.ravel()) for n, c in columns.items()}
    table = pd.DataFrame(
        {name: pd.Series(c, dtype=c.dtype) for name, c in cells.items()}, pd.RangeIndex(subjects * length)
    )
    table.insert(0, "t", np.tile(np.arange(length), subjects), allow_duplicates=True)
    table.index = pd.Index(np.tile(np.arange(length), subjects))
    return (table.iloc[start : start + length] for start in range(0, subjects * length, length))


def _beliefs(
    bound: Bound, record: Mapping[str, np.ndarray], count: int, length: int
) -> Iterator["pd.Series"]:
    network = intervene(bound.network, cut=bound.network.named("action"))
    data = Dataset({name: column.ravel() for name, column in record.items()}, np.full(count, length))
    table = filtered(Bound(network, bound.estimates), data).iloc[length - 1 :: length]
    return (row for _, row in table.iterrows())


def views(
    function: Function, t: int, record: Mapping[str, np.ndarray], count: int
) -> Iterator[dict[str, Any]]:
    """What the function is given for each subject, whose rows so far are in `record`."""
    network, wanted = function.network, set(function.reads.values())
    columns: dict[str, Any] = {
        n: user_values(network, n, record[n][:, -1]).tolist() for n in wanted & record.keys()
    }
    columns["t"] = [t] * count
    if "history" in wanted - record.keys():
        columns["history"] = histories(network, record)
    if "belief" in wanted - record.keys():
        columns["belief"] = _beliefs(function.bound, record, count, t + 1)
    return (dict(zip(columns, row)) for row in zip(*columns.values()))


class FunctionChooser:
    def __init__(self, function: Function, runs: int) -> None:
        self.function, self.runs = function, runs
        self.record: Arrays = {}

    def __call__(self, t: int, seen: Arrays, chosen: Arrays) -> dict[str, np.ndarray]:
        for name, column in chosen.items():
            self.record[name][:, -1] = column
        for name, column in (seen | {name: np.full(self.runs, -1) for name in self.function.actions}).items():
            earlier = [self.record[name]] if t and self.function.remembers else []
            self.record[name] = np.column_stack([*earlier, column])
        choices = np.array([self.function(view) for view in views(self.function, t, self.record, self.runs)])
        return dict(zip(self.function.actions, choices.T))


class PlanChooser:
    """Walks the plan's graph by what each run sees."""

    def __init__(self, plan: "Plan", runs: int) -> None:
        self.plan, self.process = plan, plan.process
        self.visible, self.nodes, self.actions = (np.zeros(runs, np.intp) for _ in range(3))

    def __call__(self, t: int, seen: Arrays, chosen: Arrays) -> dict[str, np.ndarray]:
        process, graph = self.process, self.plan.graph
        before, now = step_time(process, t - 1), step_time(process, t)
        cuts = {
            name: c for name, c in process.layout.cuts.items() if not process.layout.variables[name].labels
        }
        seen = {n: np.searchsorted(cuts[n], x, "right") if n in cuts else x for n, x in seen.items()}
        for _, runs in groups(self.visible * len(process.actions) + self.actions):
            step = (before, int(self.visible[runs[0]]), int(self.actions[runs[0]]))
            shown = {
                name: seen.get(name, np.full(len(self.nodes), -1))[runs]
                for name in process.seen(before, step[2])
            }
            if hidden := [name for name, column in shown.items() if (column < 0).any()]:
                raise unshown(hidden[0], t)
            branches, classes = (np.broadcast_to(a, runs.shape) for a in process.classify(*step, shown))
            if (branches < 0).any():
                raise unforeseen(t)
            nodes, which = np.unique(self.nodes[runs], return_inverse=True)
            following = next_nodes(self.plan, *step, nodes)
            for branch, here in groups(branches):
                self.nodes[runs[here]] = following[branch][which[here], classes[here]]
                self.visible[runs[here]] = process.kernels(*step)[branch].visible
        for _, runs in groups(self.visible):
            self.actions[runs] = graph.act(now, int(self.visible[runs[0]]), self.nodes[runs])
        return {name: at[self.actions].astype(float) for name, at in process.choices.positions().items()}
