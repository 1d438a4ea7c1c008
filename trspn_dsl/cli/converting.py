"""`convert`: models to and from other tools' formats."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument

from .options import Input, Json, Limit, Params, Set, Spec, Weight, assignments, open_model
from .output import print_json, protect_inputs, say


def convert(
    spec: Spec,
    output: Annotated[Path, Argument(help="The file to write: .dbn, .pomdp or .pomdpx.")],
    input: Input = None,
    weight: Weight = None,
    params: Params = None,
    set: Set = None,
    limit: Limit = None,
    as_json: Json = False,
) -> None:
    """Write a model in another format, with the same optimal value."""
    protect_inputs(output, spec, params)
    inputs, weights = assignments(input), assignments(weight)
    open_model(spec, params, set, limit).convert(output, inputs, weights)
    say(f"wrote {output}")
    if as_json:
        print_json({"output": output, "bytes": output.stat().st_size})


COMMANDS: dict[str, Callable] = {"convert": convert}
