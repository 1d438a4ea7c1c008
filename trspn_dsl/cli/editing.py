"""`trspnc fmt` and `trspnc lsp`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ..errors import Error
from .options import Json, Limit, assignments
from .output import print_json, say, say_error


def fmt(
    specs: Annotated[list[Path], typer.Argument(metavar="SPEC...", help="The .dbn files to lay out.")],
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; fail if a file would change.")
    ] = False,
    diff: Annotated[bool, typer.Option("--diff", help="As --check, and print the changes.")] = False,
    limit: Limit = None,
    as_json: Json = False,
) -> None:
    """Rewrite model files in the one layout, keeping their comments."""
    from difflib import unified_diff

    from ..files import read_text, write_text
    from ..limits import Limits
    from ..syntax.formatter import format_spec

    if diff and as_json:
        raise typer.BadParameter("--diff and --json both print to standard output; choose one")
    limits, writing = Limits.of(assignments(limit)), not (check or diff)
    changed, failed = [], []
    for spec in specs:
        try:
            if spec.suffix.lower() in (".pomdp", ".pomdpx"):
                raise Error(f"{spec} is no .dbn file; `trspnc convert` makes one of it")
            text = read_text(spec, limits, "spec_bytes")
            formatted = format_spec(text, str(spec), limits)
            if formatted == text:
                continue
            if writing:
                write_text(spec, formatted)
        except Error as error:
            say_error(error)
            failed.append(str(spec))
            continue
        changed.append(str(spec))
        say(f"{'formatted' if writing else 'would format'} {spec}")
        if diff:
            lines = unified_diff(text.split("\n"), formatted.split("\n"), str(spec), str(spec), lineterm="")
            sys.stdout.writelines(f"{line}\n" for line in lines)
    ok = not failed and (writing or not changed)
    if as_json:
        print_json({"ok": ok, "changed": changed, "failed": failed})
    raise typer.Exit(0 if ok else 1)


def lsp(
    limit: Limit = None,
    stdio: Annotated[bool, typer.Option("--stdio", hidden=True, help="Some editors always pass it.")] = False,
) -> None:
    """Serve editors over standard input and output (Language Server Protocol)."""
    from ..extras import need
    from ..limits import Limits

    need("pygls", "editor")
    from ..editor.server import make_server

    make_server(Limits.of(assignments(limit))).start_io()


COMMANDS = {"fmt": fmt, "lsp": lsp}
