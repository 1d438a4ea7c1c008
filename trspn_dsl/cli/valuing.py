"""The commands that value strategies, and ask how much the best one depends on the model's numbers."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

from .clauses import read_do
from .options import (
    Gap,
    Input,
    Json,
    Limit,
    Output,
    Params,
    Seed,
    Set,
    Spec,
    Weight,
    assignments,
    open_model,
    parse_value,
)
from .output import emit_table, print_json, protect_inputs, say

if TYPE_CHECKING:
    from ..model import Model

Do = Annotated[
    list[str] | None,
    Option("--do", metavar="NAME=VALUE", help="A part of one fixed schedule; commas give one value a slice."),
]
Strategy = Annotated[
    list[str] | None,
    Option("--strategy", metavar="'TITLE: NAME=VALUE; ...'", help="A further schedule, on top of any --do."),
]
Each = Annotated[
    str | None, Option("--each", metavar="NAME", help="A strategy for each label of this action or input.")
]
Plans = Annotated[list[Path] | None, Option("--plan", metavar="FILE", help="A saved plan; may repeat.")]
Behaviour = Annotated[bool, Option("--behaviour", help="The actions' own rules (the default, if alone).")]
Vary = Annotated[
    list[str] | None,
    Option("--vary", metavar="NAME=LOW..HIGH", help="A parameter's range, or its values with commas."),
]
Test = Annotated[
    list[str] | None, Option("--test", metavar="ACTION", help="A test to value, as echo or act=listen.")
]


def value(
    spec: Spec,
    do: Do = None,
    strategy: Strategy = None,
    each: Each = None,
    plan: Plans = None,
    behaviour: Behaviour = False,
    cost: Annotated[str | None, Option("--cost", metavar="REWARD", help="The cost in a ratio.")] = None,
    effect: Annotated[str | None, Option("--effect", metavar="REWARD", help="The effect in a ratio.")] = None,
    runs: Annotated[int | None, Option("--runs", min=2, help="Simulate this many subjects.")] = None,
    input: Input = None,
    params: Params = None,
    set: Set = None,
    limit: Limit = None,
    seed: Seed = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Give the expected total of each reward under one strategy, or compare several."""
    from ..loading import load_plan
    from ..planning.comparison import compare

    protect_inputs(output, spec, params, *(plan or ()))
    model = open_model(spec, params, set, limit)
    named = _schedules(model, do or [], strategy or [], each)
    named += [(str(path), load_plan(path, assignments(limit))) for path in plan or ()]
    if behaviour or not named:
        named.append(("behaviour" if model.network.named("action") else model.network.name, None))
    if len(dict(named)) < len(named):
        raise BadParameter("two strategies have one title")
    table = compare(model, dict(named), assignments(input), cost, effect, runs, seed or 0)
    emit_table(table, output, as_json)


def _schedules(
    model: "Model", do: list[str], strategies: list[str], each: str | None
) -> list[tuple[str, Any]]:
    from ..inference.settings import variable_named

    network, own = model.network, list[tuple[str, dict]]()
    for text in strategies:
        titled = re.fullmatch(r"([^=:]*):(.*)", text, re.DOTALL) if "@" not in text.split(":")[0] else None
        title, clauses = titled.groups() if titled else (text, text)
        own.append((title.strip(), read_do(network, filter(None, map(str.strip, clauses.split(";"))))))
    if each is not None:
        domain = variable_named(network, each).domain
        if domain is None:
            raise BadParameter(f"--each needs a finite variable, and {each} is not one")
        own += [(f"{each}={label}", {each: label}) for label in domain.labels]
    common = read_do(network, do)
    return [(title, common | schedule) for title, schedule in own] or [("; ".join(do), common)] * bool(do)


def sensitivity(
    spec: Spec,
    vary: Vary = None,
    test: Test = None,
    tests: Annotated[bool, Option("--tests", help="Value every test (the default without --vary).")] = False,
    points: Annotated[int, Option("--points", min=2, help="How many values to try in a range.")] = 5,
    gap: Gap = None,
    time_limit: Annotated[
        float | None, Option("--time-limit", min=0, metavar="SECONDS", help="For all solves (default: 60).")
    ] = None,
    input: Input = None,
    weight: Weight = None,
    params: Params = None,
    set: Set = None,
    limit: Limit = None,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Show how the best value and first action depend on parameters, and what each test is worth."""
    from ..planning.sensitivity import sensitivity as analyse

    protect_inputs(output, spec, params)
    ranges = dict(map(_range, vary or ()))
    model = open_model(spec, params, set, limit)
    which = test or tests or None
    found = analyse(model, ranges, which, points, gap, time_limit, assignments(input), assignments(weight))
    if output:
        emit_table(found.values if ranges else found.tests, output, False)
        say(f"wrote {output}")
    if as_json:
        tables = {"values": found.values, "changes": found.changes, "tests": found.tests.reset_index()}
        rows = {name: table.to_dict("records") for name, table in tables.items()}
        print_json({"lower": found.plan.lower, "upper": found.plan.upper, **rows})
    else:
        print(found.summary())


def _range(text: str) -> tuple[str, Any]:
    """Two values with a comma are those two alone, and not a range."""
    name, equals, values = text.rpartition("=")
    ends = re.split(r"\.\.|:", values)
    items = ends if len(ends) == 2 else values.strip(" []").split(",")
    if not equals or len(items) < 2:
        raise BadParameter(f"expected NAME=LOW..HIGH or NAME=A,B,C for --vary, not '{text}'")
    numbers = list(map(parse_value, items))
    return name.strip(), numbers if len(ends) == 2 else [*numbers, numbers[-1]]


COMMANDS: dict[str, Callable] = {"value": value, "sensitivity": sensitivity}
