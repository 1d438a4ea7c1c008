"""The report: one page that needs no network and no other file."""

from __future__ import annotations

import base64
import hashlib
import re
from numbers import Real
from operator import attrgetter
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import __version__
from ..errors import Error
from ..extras import need
from ..files import StrPath, write_text
from ..network.bound import Bound
from .cards import Section, asset, templates
from .model_section import description, model_section

if TYPE_CHECKING:
    from ..planning.plan import Plan

# Seconds, unless a time limit is given. A search that is cut short still has true bounds, so it gets fewer.
FOR_ANALYSIS, FOR_SEARCH = 30.0, 2.0


def write_report(
    model: Bound, path: StrPath, data: Any = None, plan: Plan | None = None, **options: Any
) -> None:
    """Write `report_html` to a file."""
    write_text(path, report_html(model, data, plan, **options))


def report_html(
    model: Bound,
    data: Any = None,
    plan: Plan | None = None,
    subject: object = None,
    depth: int | None = None,
    time_limit: float | None = None,
    seed: int = 0,
) -> str:
    """The page holds no subject's rows or identifier, except those of `subject`.

    `depth` is that of the plan's tree. `time_limit` is about how many seconds may go to each of: the
    estimates' intervals and the tornado plot (30 by default), and solving again for the worth of tests (2).
    """
    for library in ("matplotlib", "pygraphviz"):
        need(library, "report")
    if subject is not None and data is None:
        raise Error("a subject's timeline needs the data; give it with --data (in Python, data=)")
    if time_limit is not None and not (isinstance(time_limit, Real) and 0 < float(time_limit) < np.inf):
        raise Error(f"the time limit must be a positive number of seconds, not {time_limit!r}")
    sections: list[Section | None] = []
    if plan is not None:
        from .plan_section import plan_section

        model = planned_model(model, plan)
        sections.append(plan_section(plan, depth, time_limit or FOR_ANALYSIS, time_limit or FOR_SEARCH, seed))
    if data is not None or model.estimates.history:
        from ..data.encoding import encode
        from .fit_section import fit_section, subject_section

        data = None if data is None else encode(model.network, data)
        timeline = None if subject is None else subject_section(model, data, subject)
        sections += [fit_section(model, data, time_limit or FOR_ANALYSIS), timeline]
    network, script = model.network, asset("report.js")
    return (
        templates()
        .get_template("report.html")
        .render(
            name=network.name,
            file=PurePath(network.source.file).name,
            settings=network.source.settings,
            description=description(network),
            sections=[*filter(None, sections), model_section(model, seed)],
            style=asset("report.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            private=subject is None,
            version=__version__,
        )
    )


def planned_model(model: Bound, plan: Plan) -> Bound:
    """The plan's own model, which may add settings and fitted values to `model` but must not contradict it."""
    ours, theirs = model.network, plan.model.network

    def words(text: str) -> list[str]:
        return [word for word in re.findall(r'"(?:[^"\\\n]|\\.)*"|#.*|\w+|[^\s,]', text) if word[0] != "#"]

    if ours.source.text != theirs.source.text and words(ours.source.text) != words(theirs.source.text):
        raise Error(
            f"the plan was made for another version of the model than {ours.source.file}; solve again"
        )
    if ours.source.settings or model.estimates.values:
        fixed = attrgetter("horizon", "discount", "constants")
        same = fixed(ours) == fixed(theirs)
        for name in model.params.keys() - set(model.unknowns):
            same = same and np.array_equal(model.params[name], plan.model.params.get(name, np.nan))
        if not same:
            raise Error(
                "the plan was made with other values than --set and --params give; leave them out to use the plan's own"
            )
    return plan.model
