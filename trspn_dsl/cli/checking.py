"""`trspnc check`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import Diagnostic, Error, SpecError
from ..syntax.wording import counted
from .options import Json, Limit, Params, Set, assignments
from .output import print_json, say, say_error


def check(
    specs: Annotated[list[Path], typer.Argument(metavar="SPEC...", help="The model files to check.")],
    params: Params = None,
    set: Set = None,
    limit: Limit = None,
    as_json: Json = False,
) -> None:
    """Report every error and warning in model files."""
    from ..loading import load

    settings, limits = assignments(set), assignments(limit)
    records: list[dict[str, Any]] = []
    for spec in specs:
        try:
            found = load(spec, settings, params, limits).network.warnings
        except SpecError as error:
            found = error.diagnostics
        except Error as error:
            say_error(error)
            records.append({"file": str(spec), "severity": "error", "title": str(error)})
            continue
        records += map(_record, found)
        say("".join(f"{diagnostic}\n\n" for diagnostic in found) + f"{spec}: {_summary(found)}")
    ok = all(record["severity"] != "error" for record in records)
    if as_json:
        print_json({"ok": ok, "diagnostics": records})
    raise typer.Exit(0 if ok else 1)


def _record(diagnostic: Diagnostic) -> dict[str, Any]:
    fields = asdict(diagnostic)
    return {**fields.pop("span"), **fields}


def _summary(found: tuple[Diagnostic, ...]) -> str:
    counts = {kind: sum(each.severity == kind for each in found) for kind in ("error", "warning")}
    words = [counted(count, kind) for kind, count in counts.items() if count]
    return ", ".join(words if counts["error"] else ["ok", *words])


COMMANDS = {"check": check}
