"""`graph` and `report`: a model, a fit and a plan to look at."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from .options import Id, Json, Limit, Origin, Params, Seed, Set, Spec, Step, Time, assignments, open_model
from .output import print_json, protect_inputs, say
from .tables import open_data


class View(StrEnum):
    network = "network"
    rspn = "rspn"
    tree = "tree"


PlanFile = Annotated[Path | None, Option("--plan", metavar="FILE", help="A plan that `solve -o` wrote.")]
Depth = Annotated[
    int | None, Option("--depth", min=1, help="The decisions in the plan's tree (default: what fits).")
]


def graph(
    spec: Spec,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="FILE", help="A .dot, .svg or .png file (default: print DOT)."),
    ] = None,
    view: Annotated[
        View | None, Option("--view", help="What to draw (default: network, or tree with --plan).")
    ] = None,
    plan: PlanFile = None,
    depth: Depth = None,
    nodes: Annotated[
        bool | None, Option("--nodes/--layers", help="How to draw the RSPN (default: nodes if they are few).")
    ] = None,
    params: Params = None,
    set: Set = None,
    limit: Limit = None,
    as_json: Json = False,
) -> None:
    """Draw the two-slice network, the RSPN or a plan's tree."""
    from .. import report
    from ..loading import load_plan

    view = view or (View.tree if plan else View.network if nodes is None else View.rspn)
    if view is View.tree and plan is None:
        raise BadParameter("a tree needs --plan FILE; make one with `trspnc solve SPEC -o FILE`")
    if (depth and view is not View.tree) or (nodes is not None and view is not View.rspn):
        raise BadParameter("--depth is for the view tree, and --nodes and --layers are for the view rspn")
    protect_inputs(output, spec, params, plan)
    model = open_model(spec, params, set, limit)
    if plan:
        from ..report.page import planned_model

        opened = load_plan(plan, assignments(limit))
        model = planned_model(model, opened)  # type: ignore[assignment]
    if view is View.tree:
        drawing = report.tree_graph(opened, depth)
    else:
        drawing = report.rspn_graph(model, nodes) if view is View.rspn else report.network_graph(model)
    if output:
        drawing.save(output)
        say(f"wrote {output}")
    if as_json:
        print_json({"output": output} if output else {"dot": drawing.dot()})
    elif not output:
        print(drawing.dot(), end="")


def report(
    spec: Spec,
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="The HTML page to write.")],
    params: Params = None,
    data: Annotated[
        Path | None, Option("--data", metavar="FILE", help="Records to hold the model against.")
    ] = None,
    plan: PlanFile = None,
    subject: Annotated[
        str | None, Option("--subject", metavar="ID", help="Add this subject's timeline.")
    ] = None,
    depth: Depth = None,
    time_limit: Annotated[
        float | None,
        Option(
            "--time-limit",
            metavar="SECONDS",
            help="For each slow analysis (default: 30; for the worth of tests, 2).",
        ),
    ] = None,
    set: Set = None,
    limit: Limit = None,
    id: Id = None,
    time: Time = None,
    step: Step = None,
    origin: Origin = None,
    seed: Seed = None,
    as_json: Json = False,
) -> None:
    """Write one page, which works offline, on a model and on its fit and its plan."""
    from ..loading import load_plan
    from ..report.page import planned_model, write_report

    protect_inputs(output, spec, params, data, plan)
    model = open_model(spec, params, set, limit)
    opened = load_plan(plan, assignments(limit)) if plan else None
    bound = planned_model(model, opened) if opened else model
    records = open_data(bound, data, id, time, step, origin) if data else None
    write_report(
        bound, output, records, opened, subject=subject, depth=depth, time_limit=time_limit, seed=seed or 0
    )
    say(f"wrote {output}")
    if as_json:
        print_json({"output": output, "bytes": output.stat().st_size})


COMMANDS: dict[str, Callable] = {"graph": graph, "report": report}
