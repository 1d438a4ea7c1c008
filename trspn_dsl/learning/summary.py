"""A fit as text and as a table."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..network.ir import Parameter
from ..syntax.wording import counted
from .uncertainty import FEW_ROWS, at_range_end

if TYPE_CHECKING:
    import pandas as pd

    from .result import Fit

Z_95 = 1.959963984540054
UNREACHED, FLOORED, BOUNDARY = "no data reached it", "sd at its floor", "on a boundary"
UNIDENTIFIED, STEPWISE = "not identified", "found by search"
WARNINGS = {
    UNREACHED: "no data reached {}: unreached values are valid, but say nothing",
    FLOORED: "the sd is floored in {}: the data there has no spread, so its likelihood means little",
}


class Summary(str):
    """The text to print. `table` has a row for each unknown, and `notes` the warnings."""

    table: "pd.DataFrame"
    notes: list[str]

    def __repr__(self) -> str:
        return str(self)


def summarise(fit: "Fit", errors: bool) -> Summary:
    table = estimates_table(fit, errors)
    notes = notes_on(fit)
    lines = [*headline(fit), *(f"warning: {note}" for note in notes)]
    if len(table):
        shown = table.drop(columns=["parameter", *([] if errors else ["se", "low", "high"])])
        width = max(map(len, shown["note"]))
        formats: dict[Any, Any] = {"support": "{:,.1f}".format, "note": lambda note: note.ljust(width)}
        text = shown.to_string(na_rep="", float_format="{:.6g}".format, formatters=formats, index_names=False)
        lines += ["", *(line.rstrip() for line in text.split("\n"))]
    summary = Summary("\n".join(lines))
    summary.table, summary.notes = table, notes
    return summary


def headline(fit: "Fit") -> list[str]:
    iterations = counted(fit.iterations, "iteration")
    state = f"converged after {iterations}" if fit.converged else f"not converged after {iterations}"
    return [
        f"{fit.task.network.name}: {state}" + f", the best of {fit.restarts} starts" * (fit.restarts > 1),
        f"log-likelihood {fit.log_likelihood:.4f}, AIC {fit.aic:.2f}, BIC {fit.bic:.2f}, "
        f"{counted(fit.free_parameters, 'free parameter')}, {counted(fit.rows, 'row')}",
        *(
            f"split {_leaf_name(fit, split)} into a mixture of {split.components}"
            for split in fit.task.network.splits
        ),
    ]


def _leaf_name(fit: "Fit", split: Any) -> str:
    network = fit.task.network
    parents = network.finite_parents(network.rules[split.rule])
    at = ", ".join(f"{p}={network.domain(p.variable).labels[i]}" for p, i in zip(parents, split.cell))
    return f"{split.rule}[{at}]" if at else split.rule


def notes_on(fit: "Fit") -> list[str]:
    """What the user should know before trusting the estimates. It costs no pass over the data."""
    layout, step, notes = fit.task.problem.layout, fit.run.point.step, []
    if fit.run.blocked:
        notes.append("the fit stopped where every step left the values at which the rules are valid")
    for note, cells in ((UNREACHED, _unreached(fit, step.support)), (FLOORED, step.floored)):
        names = []
        for name in layout.slices:
            parameter, marked = layout.parameters[name], layout.part(cells, name)
            whole = {"dist": 1, "covariance": 2}.get(parameter.kind, 0)
            rows = np.argwhere(marked.any(axis=tuple(range(marked.ndim - whole, marked.ndim))))
            names += [_name(parameter, row) for row in rows]
        if names:
            listed = "; ".join(names[:8]) + f" and {len(names) - 8:,} more" * (len(names) > 8)
            notes.append(WARNINGS[note].format(listed))
    return notes


def _unreached(fit: "Fit", support: np.ndarray) -> np.ndarray:
    problem = fit.task.problem
    return problem.layout.free & ~problem.layout.cells(problem.stepwise) & (support < FEW_ROWS)


def _name(parameter: Parameter, cell: np.ndarray) -> str:
    """An axis that the spec gave no name shows its label alone."""
    at = ", ".join(
        f"{axis.title}=" * (axis.title != f"axis {number}") + axis.domain.labels[i]
        for number, (axis, i) in enumerate(zip(parameter.axes, cell), 1)
    )
    return f"{parameter.name}[{at}]" if at else parameter.name


def estimates_table(fit: "Fit", errors: bool) -> "pd.DataFrame":
    """`low` and `high` bound a 95% interval, which is symmetric in the logit or log where the kind has one."""
    import pandas as pd

    problem, theta, step = fit.task.problem, fit.theta, fit.point.step
    layout = problem.layout
    notes, se = np.full(layout.size, "", object), np.full(layout.size, np.nan)
    notes[at_range_end(fit.task, theta, step)] = BOUNDARY
    if errors:
        se = fit.uncertainty.errors
        notes[fit.uncertainty.unidentified] = UNIDENTIFIED
        notes[fit.uncertainty.boundary] = BOUNDARY
    notes[layout.cells(problem.stepwise)] = STEPWISE
    notes[step.floored], notes[_unreached(fit, step.support)] = FLOORED, UNREACHED
    with np.errstate(all="ignore"):
        reach, mass = np.array([[-Z_95], [Z_95]]) * se, layout.mass[layout.row]
        logged = (
            layout.positive | problem.solved_by["rates"] | layout.cells(name for name, _ in problem.spreads)
        )
        bounds = np.where(logged, theta * np.exp(reach / theta), theta + reach)
        against = (mass - theta) / theta * np.exp(-reach * mass / (theta * (mass - theta)))
        bounds = np.where(layout.shares, mass / (1 + against), bounds)

    cells, names, owners = [], [], []
    for name, place in layout.slices.items():
        parameter = layout.parameters[name]
        once = parameter.unknown & layout.part(layout.mirror >= np.arange(layout.size), name)
        cells += (place.start + np.flatnonzero(once)).tolist()
        names += [_name(parameter, cell) for cell in np.argwhere(once)]
        owners += [name] * int(once.sum())
    columns = {
        "estimate": theta,
        "se": se,
        "low": bounds[0],
        "high": bounds[1],
        "support": step.support,
        "note": notes,
    }
    table = {title: column[np.array(cells, np.intp)] for title, column in columns.items()}
    return pd.DataFrame({"parameter": owners, **table}, index=pd.Index(names, name="name"))
