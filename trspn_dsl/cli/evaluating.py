"""`trspnc evaluate`."""

from collections.abc import Callable
from itertools import product
from typing import Annotated

from typer import BadParameter, Option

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
from .tables import open_data


def evaluate(
    spec: Spec,
    data: Data,
    var: Var = None,
    folds: Annotated[int, Option("--folds", min=2, help="The number of folds.")] = 5,
    group: Annotated[
        str | None, Option("--group", metavar="COLUMN", help="Keep subjects with one value here in one fold.")
    ] = None,
    sweep: Annotated[
        list[str] | None, Option("--sweep", metavar="NAME=A,B,C", help="Compare values of a constant.")
    ] = None,
    level: Annotated[
        float, Option("--level", help="The probability of the intervals that are scored.")
    ] = 0.95,
    restarts: Annotated[int | None, Option("--restarts", min=1, help="As for fit.")] = None,
    max_iter: Annotated[int | None, Option("--max-iter", min=1, help="As for fit.")] = None,
    tol: Annotated[float | None, Option("--tol", help="As for fit.")] = None,
    prior: Annotated[float | None, Option("--prior", help="As for fit.")] = None,
    split_leaves: Annotated[bool, Option("--split-leaves", help="As for fit.")] = False,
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
    """Cross-validate by subject, beside "same as last time" and "most common"."""
    from ..learning import evaluation

    protect_inputs(output, spec, data, params)
    options = {"restarts": restarts, "max_iter": max_iter, "tol": tol, "prior": prior}
    options = {name: value for name, value in options.items() if value is not None}
    if split_leaves:
        options["split_leaves"] = True
    # Every variant is loaded first, so that a bad value is found before any fit.
    models = {
        ", ".join(variant) or "model": open_model(spec, params, [*(set or ()), *variant], limit)
        for variant in product(*map(_alternatives, sweep or ()))
    }
    results = {}
    for title, model in models.items():
        records = open_data(model, data, id, time, step, origin, keep=[group] if group else [])

        def report(fold: int, title: str = title) -> None:
            say(f"{title}: fold {fold + 1} of {folds} done")

        results[title] = evaluation.evaluate(
            model, records, var, folds, group, level, seed or 0, report, **options
        )
        if stalled := int((~results[title].folds["converged"]).sum()):
            say(f"warning: {title}: the fit did not converge in {stalled} of {folds} folds")
    table = evaluation.compare(results)
    likelihoods = {title: result.log_likelihood for title, result in results.items()}
    best = max(likelihoods, key=likelihoods.__getitem__)
    if output:
        emit_table(table, output, False)
    if as_json:
        scores = table.reset_index().to_dict("records")
        swept = {"best": best, "sweep": likelihoods} if sweep else {}
        folds_table = results[best].folds.drop(columns="seconds").reset_index().to_dict("records")
        print_json({"log_likelihood": likelihoods[best], **swept, "scores": scores, "folds": folds_table})
        return
    for title, result in results.items():
        mark = ", the best" * (title == best and len(results) > 1)
        print(f"{title}: {result.headline()}{mark}")
    print(f"\n{evaluation.show_scores(table.drop(columns='log_likelihood'))}")


def _alternatives(sweep: str) -> list[str]:
    name, _, values = sweep.partition("=")
    if not name.strip() or not all(map(str.strip, values.split(","))):
        raise BadParameter(f"expected NAME=A,B,C for --sweep, not '{sweep}'")
    return [f"{name.strip()}={value.strip()}" for value in values.split(",")]


COMMANDS: dict[str, Callable] = {"evaluate": evaluate}
