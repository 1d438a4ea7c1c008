"""The commands that make a plan, print it and ask it what to do."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from .options import (
    Gap,
    Id,
    Input,
    Json,
    Limit,
    Origin,
    Params,
    Set,
    Spec,
    Step,
    Time,
    Weight,
    assignments,
    open_model,
)
from .output import print_json, protect_inputs, say

if TYPE_CHECKING:
    from ..planning.plan import Plan

PlanFile = Annotated[Path, Argument(metavar="PLAN", help="A file that `solve -o` wrote.")]
TimeLimit = Annotated[
    float | None,
    Option("--time-limit", min=0, metavar="SECONDS", help="Stop a search after this (default: 60)."),
]


class Chooser(StrEnum):
    observed = "observed"
    chosen = "chosen"


def solve(
    spec: Spec,
    output: Annotated[Path | None, Option("-o", "--output", metavar="PLAN", help="Save the plan.")] = None,
    gap: Gap = None,
    time_limit: TimeLimit = None,
    memory_limit: Annotated[
        str | None,
        Option("--memory-limit", metavar="SIZE", help="What the search may store (default: 300MB)."),
    ] = None,
    input: Input = None,
    weight: Weight = None,
    depth: Annotated[int, Option("--depth", min=0, help="How many decisions of the tree to print.")] = 2,
    params: Params = None,
    set: Set = None,
    limit: Limit = None,
    as_json: Json = False,
) -> None:
    """Search for the best plan, with true bounds on its value. Ctrl-C keeps the best plan so far."""
    protect_inputs(output, spec, params)
    plan = open_model(spec, params, set, limit).solve(
        gap=gap,
        time_limit=time_limit,
        memory_limit=memory_limit,
        inputs=assignments(input),
        weights=assignments(weight),
    )
    if output:
        plan.save(output)
        say(f"wrote {output}")
    _show(plan, depth, as_json, output=output)


def tree(
    plan: PlanFile,
    depth: Annotated[int, Option("--depth", min=1, help="How many decisions to print.")] = 3,
    limit: Limit = None,
    as_json: Json = False,
) -> None:
    """Print a saved plan: its bounds, and its first choices as a tree."""
    _show(_open_plan(plan, limit), depth, as_json)


def recommend(
    plan: PlanFile,
    history: Annotated[Path, Argument(help="One subject's rows, with the last row's actions blank.")],
    actions: Annotated[
        Chooser | None, Option("--actions", help="Who chose the earlier actions: others, or the plan.")
    ] = None,
    time_limit: Annotated[
        float | None, Option("--time-limit", min=0, metavar="SECONDS", help="Search anew from this history.")
    ] = None,
    every: Annotated[bool, Option("--all", help="List every action set, and not only the best.")] = False,
    id: Id = None,
    time: Time = None,
    step: Step = None,
    origin: Origin = None,
    limit: Limit = None,
    as_json: Json = False,
) -> None:
    """Choose the actions of a history's last row, and show what each alternative would cost."""
    advice = _open_plan(plan, limit).recommend(
        history, actions and actions.value, time_limit=time_limit, id=id, time=time, step=step, origin=origin
    )
    if as_json:
        result = {name: getattr(advice, name) for name in ("t", "action", "value", "upper")}
        return print_json(result | {"belief": advice.belief.to_dict(), "alternatives": advice.options()})
    print(advice.summary(None) if every else advice)


def _open_plan(path: Path, limit: list[str] | None) -> "Plan":
    from ..loading import load_plan

    return load_plan(path, assignments(limit))


def _show(plan: "Plan", depth: int, as_json: bool, **extra: Any) -> None:
    root = plan.tree(depth) if depth else None
    support = plan.support() if plan.model.estimates.support else None
    if as_json:
        result = {
            name: getattr(plan, name) for name in ("lower", "upper", "gap", "stopped", "seconds", "binned")
        }
        rows = None if support is None else support.reset_index().to_dict("records")
        return print_json(result | {"tree": root and root.to_dict(), "support": rows} | extra)
    print(plan.summary())
    if root:
        print(f"\n{root}")
    if support is not None and len(support):
        print(f"\nthe least data behind the plan\n{support.head(5).to_string(float_format='{:,.2f}'.format)}")


COMMANDS: dict[str, Callable] = {"solve": solve, "tree": tree, "recommend": recommend}
