"""`convert`: models to and from other tools' formats."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import options
from .output import print_json, protect_inputs, say


def convert(
    spec: options.Spec,
    output: Annotated[Path, Argument(help="The file to write: .dbn, .pomdp or .pomdpx.")],
    input: Annotated[
        list[str] | None,
        Option("--input", metavar="NAME=VALUE", help="An input's value, or a list by slice."),
    ] = None,
    weight: Annotated[
        list[str] | None, Option("--weight", metavar="NAME=NUMBER", help="Scale a named reward.")
    ] = None,
    params: options.Params = None,
    set: options.Set = None,
    limit: options.Limit = None,
    json: options.Json = False,
) -> None:
    """Write a model in another format, with the same optimal value."""
    protect_inputs(output, spec, params)
    inputs, weights = options.assignments(input), options.assignments(weight)
    options.open_model(spec, params, set, limit).convert(output, inputs, weights)
    say(f"wrote {output}")
    if json:
        print_json({"output": output, "bytes": output.stat().st_size})


COMMANDS: dict[str, Callable] = {"convert": convert}
