"""The options that several commands share, and what they open."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

from .output import say

if TYPE_CHECKING:
    from ..model import Model

Spec = Annotated[Path, Argument(help="A .dbn, .pomdp or .pomdpx file.")]
Data = Annotated[Path, Argument(help="A table with a row for each subject and slice.")]
Params = Annotated[Path | None, Option("--params", metavar="FILE", help="Values for the unknowns.")]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Fix a constant, a parameter, horizon or discount."),
]
Limit = Annotated[list[str] | None, Option("--limit", metavar="NAME=N", help="Raise a size limit.")]
Id = Annotated[str | None, Option("--id", metavar="COLUMN", help="The subject column (default: id).")]
Time = Annotated[str | None, Option("--time", metavar="COLUMN", help="The time column (default: t).")]
Step = Annotated[str | None, Option("--step", metavar="STEP", help="The length of a slice, as 0.5 or 1h.")]
Origin = Annotated[str | None, Option("--origin", metavar="TIME", help="The time of slice 0, or 'first'.")]
Seed = Annotated[int | None, Option("--seed", min=0, help="The seed of the random numbers.")]
Var = Annotated[list[str] | None, Option("--var", metavar="NAME", help="A variable to report; may repeat.")]
Output = Annotated[Path | None, Option("-o", "--output", metavar="FILE", help="Where to write the result.")]
Gap = Annotated[
    float | None, Option("--gap", min=0, help="Stop when the bounds are this close (default: 0.001).")
]
Input = Annotated[
    list[str] | None, Option("--input", metavar="NAME=VALUE", help="An input's value, or a list by slice.")
]
Weight = Annotated[list[str] | None, Option("--weight", metavar="NAME=NUMBER", help="Scale a named reward.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object on standard output.")]


def parse_value(text: str) -> Any:
    """A number, truth or list where the text is one, and otherwise a label."""
    text = text.strip()
    if text.startswith("["):
        import yaml

        try:
            return _parsed(yaml.load(text, yaml.BaseLoader))
        except (yaml.YAMLError, RecursionError):
            raise BadParameter(f"cannot read the list {text}") from None
    for read in (int, float) if any(map(str.isdigit, text)) else ():
        try:
            return read(text)
        except ValueError:
            continue
    return json.loads(text) if text in ("true", "false") else text


def _parsed(item: Any) -> Any:
    return [_parsed(part) for part in item] if isinstance(item, list) else parse_value(str(item))


def assignments(items: Iterable[str] | None) -> dict[str, Any]:
    """Repeated NAME=VALUE options as a dict."""
    values = {}
    for item in items or ():
        name, equals, value = item.partition("=")
        if not equals or not name.strip():
            raise BadParameter(f"expected NAME=VALUE, not '{item}'")
        values[name.strip()] = parse_value(value)
    return values


def open_model(
    spec: Path, params: Path | None = None, set: list[str] | None = None, limit: list[str] | None = None
) -> "Model":
    from ..loading import load

    model = load(spec, assignments(set), params, assignments(limit))
    for warning in model.network.warnings:
        say(str(warning))
    return model
