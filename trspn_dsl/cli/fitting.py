"""The command that learns a model's unknowns."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from .options import Data, Id, Json, Limit, Origin, Params, Seed, Set, Spec, Step, Time, open_model
from .output import print_json, protect_inputs, say
from .tables import Scheduler, open_data

if TYPE_CHECKING:
    from ..learning.result import Fit

INTERRUPTED = 130
REPORTED = (
    "log_likelihood",
    "converged",
    "aic",
    "bic",
    "free_parameters",
    "rows",
    "iterations",
    "restarts",
    "history",
)


def fit(
    spec: Spec,
    data: Data,
    output: Annotated[
        Path | None,
        Option(
            "-o", "--output", metavar="FILE", help="The parameter file to write (default: standard output)."
        ),
    ] = None,
    restarts: Annotated[
        int | None, Option(min=0, help="How many starts to try (default: by the data's size).")
    ] = None,
    max_iter: Annotated[
        int | None, Option(min=0, help="The most iterations of a start (default: 1000).")
    ] = None,
    tol: Annotated[
        float | None, Option(min=0, help="The gain at which to stop (default: 1e-7 a row).")
    ] = None,
    prior: Annotated[
        float | None, Option(min=0, help="The pseudo-count (default: 0.01); 0 is maximum likelihood.")
    ] = None,
    split_leaves: Annotated[
        bool, Option("--split-leaves", help="Make leaves mixtures where BIC falls.")
    ] = False,
    summary: Annotated[
        bool, Option("--summary", help="Print every estimate with its standard error.")
    ] = False,
    params: Params = None,
    set: Set = None,
    limit: Limit = None,
    id: Id = None,
    time: Time = None,
    step: Step = None,
    origin: Origin = None,
    scheduler: Scheduler = None,
    seed: Seed = None,
    as_json: Json = False,
) -> None:
    """Learn the unknowns from records. If a long fit is killed, the same command resumes it."""
    from ..formats.params import params_text
    from ..learning.fitting import fit as learn

    protect_inputs(output, spec, data)
    settings: dict[str, Any] = {
        "max_iter": max_iter,
        "tol": tol,
        "prior": prior,
        "split_leaves": split_leaves,
    }
    job = settings, restarts, seed, set, id, time, step, origin
    checkpoint = _checkpoint_path(output, [spec, data, params], job) if output else None
    if checkpoint and checkpoint.exists():
        say(f"note: resuming from {checkpoint}; remove it to start afresh")
        params, restarts = checkpoint, None
    model = open_model(spec, params, set, limit)
    records = open_data(model, data, id, time, step, origin, scheduler)
    result = learn(model, records, restarts, seed, checkpoint=checkpoint, **settings)
    if output:
        result.model.save_params(output)
    elif not as_json and not summary:
        print(params_text(result.model), end="")
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
    if result.interrupted:
        if output:
            say(f"saved {output}, not converged; to continue, add --params {output}")
        if as_json:
            print_json({"converged": False, "interrupted": True, "output": output})
        raise Exit(INTERRUPTED)
    _report(result, output, summary, as_json)


def _checkpoint_path(output: Path, inputs: list[Path | None], job: object) -> Path | None:
    """A name beside the output that only the same job on the same files will look for."""
    from hashlib import sha256

    if output.exists() and not output.is_file():
        return None
    files = [file for path in inputs if path for file in (sorted(path.rglob("*")) or [path]) if file.exists()]
    stamps = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    digest = sha256(repr((stamps, job)).encode()).hexdigest()[:8]
    return output.with_name(f"{output.stem}.checkpoint-{digest}{output.suffix}")


def _report(result: "Fit", output: Path | None, summary: bool, as_json: bool) -> None:
    from ..learning.summary import headline, notes_on

    notes = notes_on(result)
    if summary and not as_json:
        print(result.summary())
    else:
        for line in (*headline(result), *(f"warning: {note}" for note in notes)):
            say(line)
    if output:
        say(f"saved {output}" + f"; to continue, add --params {output}" * (not result.converged))
    if as_json:
        table = result.summary(errors=summary).table.reset_index()
        found = {name: getattr(result, name) for name in REPORTED}
        print_json({**found, "notes": notes, "estimates": table.to_dict("records"), "output": output})


COMMANDS: dict[str, Callable[..., None]] = {"fit": fit}
