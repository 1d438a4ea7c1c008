"""The commands that turn a spec into modules, and that say what those are and why they are right."""

import os
from collections.abc import Callable
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Exit, Option

from .options import Json, Limit, Params, Seed, Set, Spec, open_model
from .output import print_json, protect_inputs, say

if TYPE_CHECKING:
    from ..verification.result import Verification


class Target(StrEnum):
    rspn = "rspn"
    pomdp = "pomdp"


def _fields(verification: "Verification") -> dict[str, Any]:
    return {"ok": verification.ok, **asdict(verification)}


def compile_spec(
    spec: Spec,
    target: Annotated[
        Target | None, Option("--target", help="One target (default: each that the spec supports).")
    ] = None,
    output: Annotated[
        str,
        Option("-o", "--output", metavar="PATH", help="The folder to write to; with --target, the file."),
    ] = "generated/",
    params: Params = None,
    set: Set = None,
    limit: Limit = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Verify a spec, then write it as standalone numpy modules."""
    from ..files import write_text
    from ..verification.compiling import compile_targets, module_file, require_replaceable

    place = Path(output)
    protect_inputs(place, spec, params)
    one_file = target is not None and not place.is_dir() and not output.endswith(("/", os.sep))
    if not target and not place.is_dir() and (place.exists() or place.suffix == ".py"):
        raise BadParameter(f"without --target, -o names a folder, and {output} is not one")
    model = open_model(spec, params, set, limit)
    compilation = compile_targets(model, target and target.value, seed or 0)
    verification = compilation.verification
    paths = {name: place if one_file else place / module_file(model, name) for name in compilation.sources}
    for path in paths.values():
        protect_inputs(path, spec, params)
        require_replaceable(path)
    for check in verification.failed:
        say(str(check))
    say(verification.summary() + ("" if verification.ok else "; nothing was written"))
    written = paths if verification.ok else {}
    for name, path in written.items():
        write_text(path, compilation.sources[name])
        say(f"wrote {path}")
    for name, reason in compilation.refusals.items():
        say(f"no {name} target: {reason.splitlines()[0]}")
    if as_json:
        print_json({**_fields(verification), "written": written, "refusals": compilation.refusals})
    if not verification.ok:
        raise Exit(1)


def verify(
    spec: Spec,
    params: Params = None,
    set: Set = None,
    limit: Limit = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Prove the RSPN's structure, and compare the generated code with independent evaluators."""
    from ..verification import checks

    verification = checks.verify(open_model(spec, params, set, limit), seed or 0)
    if as_json:
        print_json(_fields(verification))
    else:
        print(verification)
    if not verification.ok:
        raise Exit(1)


def explain(
    spec: Spec, params: Params = None, set: Set = None, limit: Limit = None, as_json: Json = False
) -> None:
    """Show a model's sizes, parameter counts and cost, before anything runs."""
    from ..report import explanation

    result = explanation.explain(open_model(spec, params, set, limit))
    if as_json:
        print_json(asdict(result))
    else:
        print(result)


COMMANDS: dict[str, Callable] = {"compile": compile_spec, "verify": verify, "explain": explain}
