"""`init`: a starter spec from a table."""

from collections.abc import Callable

from ..errors import Error
from .options import Data, Id, Json, Output, Time
from .output import print_json, protect_inputs, say


def init(data: Data, output: Output = None, id: Id = None, time: Time = None, as_json: Json = False) -> None:
    """Draft a commented spec from a table's columns."""
    from ..data.drafting import draft_spec
    from ..files import write_text

    protect_inputs(output, data)
    if output and output.is_file():
        raise Error(f"{output} exists, and may hold your own work; remove it, or choose another name")
    text = draft_spec(data, id, time, str(output or "SPEC"))
    if output:
        write_text(output, text)
        say(f"wrote {output}")
    if as_json:
        print_json({"output": output, "spec": text})
    elif not output:
        print(text, end="")


COMMANDS: dict[str, Callable] = {"init": init}
