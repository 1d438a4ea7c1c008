"""The command line's entry point: which commands there are, and how a run ends."""

import atexit
import gc
import os
import sys
import warnings
from importlib import import_module
from typing import Annotated

import typer

from .. import __version__
from ..errors import Error
from .output import say, say_error

# Each module of this package lists its commands in COMMANDS, by name.
MODULES = (
    "checking",
    "compiling",
    "fitting",
    "asking",
    "evaluating",
    "solving",
    "valuing",
    "converting",
    "picturing",
    "editing",
    "drafting",
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"trspnc {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Compile a .dbn model to numpy, learn its numbers from records, ask it questions and plan with it."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for module in MODULES:
        for name, command in import_module(f".{module}", __package__).COMMANDS.items():
            app.command(name)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    # A run makes many small objects and few cycles, so it need not look for cycles often, nor on exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
        try:
            try:
                build_app()(arguments, prog_name="trspnc")
            finally:
                sys.stdout.flush()
        except SystemExit as stop:
            # typer catches a closed pipe itself, and calls it a failure.
            if not isinstance(stop.__context__, BrokenPipeError):
                raise
        except BrokenPipeError:
            # The reader has all that it wants. Python would complain again when it flushes on exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (Error, OSError) as error:
            say_error(error)
            sys.exit(1)
        except MemoryError:
            say("error: this job needs more memory than the machine gives it")
            sys.exit(1)
