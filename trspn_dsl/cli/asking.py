"""The commands that ask a model questions."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ..errors import Error
from ..syntax.wording import counted
from .clauses import read_do, read_evidence
from .options import (
    Data,
    Id,
    Json,
    Limit,
    Origin,
    Output,
    Params,
    Seed,
    Set,
    Spec,
    Step,
    Time,
    Var,
    open_model,
)
from .output import emit_table, print_json, protect_inputs, say
from .tables import Scheduler, emit_parts, open_data

if TYPE_CHECKING:
    import pandas as pd

    from ..data.dataset import Dataset
    from ..model import Model

Do = Annotated[
    list[str] | None,
    Option("--do", metavar="NAME=VALUE", help="Set an action or input; commas give one value a step."),
]
Samples = Annotated[int | None, Option("--samples", min=1, help="Particles, where the answer is not exact.")]
Errors = Annotated[bool, Option("--errors", help="Add each cell's Monte Carlo standard error.")]


def _open_fitted(spec: Path, params: Path | None, set: list[str] | None, limit: list[str] | None) -> "Model":
    """Unknowns are refused before a large table is read."""
    from ..inference.posteriors import rule_params

    model = open_model(spec, params, set, limit)
    rule_params(model)
    return model


def score(
    spec: Spec,
    data: Data,
    params: Params = None,
    set: Set = None,
    limit: Limit = None,
    id: Id = None,
    time: Time = None,
    step: Step = None,
    origin: Origin = None,
    scheduler: Scheduler = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Give each subject's log-likelihood."""
    protect_inputs(output, spec, data, params)
    model = _open_fitted(spec, params, set, limit)
    scores = model.log_likelihood(open_data(model, data, id, time, step, origin, scheduler))
    if output or not as_json:
        emit_table(scores.to_frame("log_likelihood"), output, False)
    total, impossible = scores.sum(), scores.index[scores == -float("inf")]
    if as_json:
        each = {} if output else {"by_subject": scores.to_dict()}
        print_json({"log_likelihood": total, "subjects": len(scores), **each})
    else:
        say(f"log-likelihood {total:.6f} for {counted(len(scores), 'subject')}")
    if len(impossible):
        say(f"warning: impossible records: {len(impossible):,}, first {impossible[0]}; filter names the cell")


def _posterior(method: str, summary: str) -> Callable:
    def command(
        spec: Spec,
        data: Data,
        var: Var = None,
        params: Params = None,
        set: Set = None,
        limit: Limit = None,
        id: Id = None,
        time: Time = None,
        step: Step = None,
        origin: Origin = None,
        output: Output = None,
        as_json: Json = False,
    ) -> None:
        protect_inputs(output, spec, data, params)
        model = _open_fitted(spec, params, set, limit)
        records = open_data(model, data, id, time, step, origin)
        emit_parts(records.map(_ask, model, method, var), output, as_json)

    command.__doc__ = summary
    return command


def _ask(part: "Dataset", model: "Model", method: str, names: list[str] | None) -> "pd.DataFrame":
    if method != "decode":
        return getattr(model, method)(part, names)
    from ..inference.settings import chosen_names

    table = model.decode(part)
    chosen = chosen_names(model.network, names, list(table.columns))
    if others := [name for name in chosen if name not in table.columns]:
        raise Error(
            f"decode gives {', '.join(table.columns)}, and not {others[0]}; `smooth` imputes any blank"
        )
    return table[list(chosen)]


def predict(
    spec: Spec,
    data: Data,
    var: Var = None,
    samples: Samples = None,
    errors: Errors = False,
    params: Params = None,
    set: Set = None,
    limit: Limit = None,
    id: Id = None,
    time: Time = None,
    step: Step = None,
    origin: Origin = None,
    seed: Seed = None,
    scheduler: Scheduler = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Predict each row from the rows before it."""
    from ..inference.prediction import SAMPLES, predicted_parts

    protect_inputs(output, spec, data, params)
    model = _open_fitted(spec, params, set, limit)
    records = open_data(model, data, id, time, step, origin, scheduler)
    parts = predicted_parts(model, records, var, samples or SAMPLES, seed or 0, errors)
    emit_parts(_reporting_errors(parts), output, as_json)


def forecast(
    spec: Spec,
    steps: Annotated[int, Option("--steps", min=1, help="The number of slices to forecast.")],
    data: Annotated[
        Path | None, Argument(help="Records to continue; without them, start at slice 0.")
    ] = None,
    var: Var = None,
    do: Do = None,
    samples: Samples = None,
    errors: Errors = False,
    params: Params = None,
    set: Set = None,
    limit: Limit = None,
    id: Id = None,
    time: Time = None,
    step: Step = None,
    origin: Origin = None,
    seed: Seed = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Forecast the slices after each record, or a cohort's course from the start."""
    protect_inputs(output, spec, data, params)
    model = open_model(spec, params, set, limit)
    settings = read_do(model.network, do)
    records = open_data(model, data, id, time, step, origin) if data else None
    table = model.forecast(records, steps, var, settings, samples=samples, seed=seed or 0, errors=errors)
    emit_parts(_reporting_errors([table]), output, as_json)


def _reporting_errors(parts: Iterable["pd.DataFrame"]) -> Iterator["pd.DataFrame"]:
    from ..inference.answers import largest_errors

    largest: Mapping[str, float] = {}
    for part in parts:
        largest = largest_errors([largest, part.attrs["standard_error"]])
        yield part
    if largest:
        shown = ", ".join(f"{column} {error:.2g}" for column, error in largest.items())
        say(f"note: estimated by Monte Carlo; the largest standard errors are {shown}")


def sample(
    spec: Spec,
    subjects: Annotated[int, Option("--subjects", "-n", min=1, help="The number of subjects.")] = 100,
    length: Annotated[
        int | None, Option("--length", min=1, help="Slices in each record (default: horizon + 1, or 20).")
    ] = None,
    do: Do = None,
    hidden: Annotated[bool, Option("--hidden", help="Show every hidden value.")] = False,
    params: Params = None,
    set: Set = None,
    limit: Limit = None,
    seed: Seed = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Simulate the table that a study would record. `--do u=uniform` or `u=0:0.3,1:0.7` draws an input."""
    protect_inputs(output, spec, params)
    model = open_model(spec, params, set, limit)
    horizon = model.network.horizon
    length = length or (20 if horizon is None else horizon + 1)
    emit_table(model.sample(subjects, length, seed, read_do(model.network, do), hidden), output, as_json)


def query(
    spec: Spec,
    event: Annotated[list[str], Argument(help="What all must hold, as size@6=null,small or 'hr@3>100'.")],
    given: Annotated[
        list[str] | None, Option("--given", metavar="NAME@SLICE=VALUE", help="What was seen; may repeat.")
    ] = None,
    do: Annotated[
        list[str] | None,
        Option("--do", metavar="NAME[@SLICE]=VALUE", help="What is done; a bare name sets every slice."),
    ] = None,
    samples: Samples = None,
    params: Params = None,
    set: Set = None,
    limit: Limit = None,
    seed: Seed = None,
    as_json: Json = False,
) -> None:
    """Give the probability of an event. `x@2..5` means each of those slices."""
    from ..inference.queries import SAMPLES, probability

    model = open_model(spec, params, set, limit)
    asked, seen = read_evidence(model.network, event), read_evidence(model.network, given)
    result = probability(model, asked, seen, read_do(model.network, do), samples or SAMPLES, seed or 0)
    if as_json:
        return print_json(
            {"probability": result, "standard_error": result.standard_error, "exact": result.exact}
        )
    print(f"{result:.15g}" if result.exact else f"{result:.6g}")
    if not result.exact:
        say(f"note: estimated by Monte Carlo; the standard error is {result.standard_error:.2g}")


COMMANDS: dict[str, Callable] = {
    "score": score,
    "filter": _posterior("filter", "Give each hidden variable, given the rows up to its own."),
    "smooth": _posterior("smooth", "Give each hidden variable, or impute a blank, given the whole record."),
    "predict": predict,
    "decode": _posterior("decode", "Give the jointly most probable labels of the hidden variables."),
    "forecast": forecast,
    "sample": sample,
    "query": query,
}
