"""`sample`: the table that a study of the model would record."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..codegen.assemble import execute
from ..errors import Error
from ..network.bound import Bound
from ..network.expressions import Parent
from ..network.ir import Network, Variable
from ..network.rulecode import RuleWriter
from ..runtime.rules import Params
from .ancestral import draw_records
from .operating import params_after
from .settings import Schedule, generator, schedule, unset_error, whole_number, with_defaults
from .stepping import Arrays


def sample(
    bound: Bound, subjects: int, length: int, seed: Any = None, do: Any = None, hidden: bool = False
) -> pd.DataFrame:
    network = bound.network
    subjects, length = whole_number(subjects, "subjects", 1), whole_number(length, "length", 1)
    network.limits.require("slices", length, f"a record of {length:,} slices is too long")
    network.limits.require("table_cells", subjects * length, f"{subjects * length:,} rows are too many")
    rng = generator(seed)
    settings = with_defaults(network, schedule(network, do, length, subjects, rng))
    _require_settings(network, settings, length, hidden)
    params = params_after(bound, settings)
    records = draw_records(network, params, subjects, length, rng, settings)
    shown = {
        name: None for name, variable in network.variables.items() if hidden or variable.role != "hidden"
    }
    masks = shown if hidden else {**shown, **_revealed(network, params, records)}
    table = {"id": np.arange(subjects).repeat(length), "t": np.tile(np.arange(length), subjects)}
    for name, heading in _headings(network, [name for name in network.variables if name in masks]).items():
        table[heading] = _column(network.variables[name], records[name].ravel(), masks[name])
    return pd.DataFrame(table, copy=False)


def _require_settings(network: Network, settings: Schedule, length: int, hidden: bool) -> None:
    """Refuse an input or rule-less action that is unset in a slice where something reads it."""
    stages = ((network.first, range(1)), (network.later, range(1, length)))
    readers = [(rule.children, rule.parents, times) for rules, times in stages for rule in rules]
    readers += [((), reveal.parents, range(1, length)) for reveal in network.reveals if not hidden]
    gaps = {name: np.isnan(values) for name, values in settings.items()}
    unset = {name for name in network.given if gaps[name].any()}
    for children, parents, times in readers:
        for parent in (parent for parent in parents if parent.variable in unset):
            lag = int(parent.lag != "now")
            slices = np.arange(max(times.start, lag), times.stop)
            faults = _at(gaps[parent.variable], slices - lag)
            if len(children) == 1 and children[0] in gaps:
                faults = faults & _at(gaps[children[0]], slices)
            if faults.any():
                ways = ", a list with one for each slice, or a distribution such as uniform"
                where = f"in slice {slices[faults.any(axis=0).argmax()] - lag}"
                raise unset_error(network, parent.variable, where, ways)


def _at(values: np.ndarray, slices: np.ndarray) -> np.ndarray:
    return values[:, np.minimum(slices, values.shape[1] - 1)]


def _revealed(network: Network, params: Params, records: Arrays) -> dict[str, Any]:
    """For each variable of an `observe`, the rows in which it is seen."""
    if not network.reveals:
        return {}
    writer = RuleWriter(replace(network, first=(), later=()))
    source = [writer.module()]
    for i, reveal in enumerate(network.reveals):
        source += [writer.expression(f"_first_{i}", (), reveal.initially)]
        source += [writer.expression(f"_later_{i}", reveal.parents, reveal.condition)]
    functions = vars(execute("\n".join(source)))

    def read(parent: Parent) -> np.ndarray:
        values = records[parent.variable]
        return (values[:, 1:] if parent.lag == "now" else values[:, :-1]).astype(np.intp)

    seen: dict[str, Any] = {}
    for i, reveal in enumerate(network.reveals):
        truth = np.empty(records[reveal.variable].shape)
        t = np.arange(1.0, len(truth.T))
        with np.errstate(all="ignore"):
            truth[:, 0] = functions[f"_first_{i}"](params, np.zeros(()))
            truth[:, 1:] = functions[f"_later_{i}"](params, t, *map(read, reveal.parents))
        if (undefined := np.isnan(truth).any(axis=0)).any():
            raise Error(
                f"{reveal.span}: the condition of this observe is undefined at t = {undefined.argmax()}"
            )
        seen[reveal.variable] = seen.get(reveal.variable, False) | (truth.ravel() != 0)
    return seen


def _headings(network: Network, names: list[str]) -> dict[str, str]:
    """Each variable's `from` column. Where several share one, it holds the numbers that the others bin."""
    owners = {"id": "", "t": ""}
    for name in sorted(names, key=network.is_finite):
        owners.setdefault(network.variables[name].column, name)
    columns = {name: column for column, name in owners.items()}
    return {name: columns.get(name, f"{name} (drawn)" if name in owners else name) for name in names}


def _column(variable: Variable, values: np.ndarray, seen: np.ndarray | None) -> Any:
    """A plain array where no cell can be blank, and a nullable one otherwise."""
    domain = variable.domain
    if domain is None:
        return values.astype(np.int64) if variable.kind == "count" and values.max() < 2**63 else values
    if seen is not None:
        values = np.where(seen, values, -1)
    if domain.kind == "labels":
        return pd.Categorical.from_codes(values, list(domain.labels), ordered=True, validate=False)
    cells = values > 0 if domain.kind == "bool" else values.astype(np.int64) + domain.start
    if seen is None and values.min() >= 0:
        return cells
    return (pd.arrays.BooleanArray if domain.kind == "bool" else pd.arrays.IntegerArray)(cells, values < 0)
