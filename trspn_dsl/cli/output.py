"""What commands print and write. Results go to standard output, and messages to standard error."""

import json
import math
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import Error, SpecError

if TYPE_CHECKING:
    import pandas as pd


def say(message: str) -> None:
    print(message, file=sys.stderr)


def say_error(error: Exception) -> None:
    """A spec's diagnostics call themselves errors."""
    say(str(error) if isinstance(error, SpecError) else f"error: {error}")


def print_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(_plain(result), ensure_ascii=False, allow_nan=False, default=str))


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity: a blank becomes null, and an infinity the text "inf" or "-inf"."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def emit_table(table: "pd.DataFrame", output: Path | None, as_json: bool) -> None:
    """Write a table to `output` by its suffix, or print it as CSV; or as JSON, a list for each column."""
    from ..data.writing import write_table

    if any(table.index.names):
        table = table.reset_index()
    if output or not as_json:
        write_table(table, output or sys.stdout)
    if as_json:
        cells = table.astype(object).where(table.notna(), None)
        print_json({"output": output, "rows": len(table)} if output else cells.to_dict("list"))


def protect_inputs(output: Path | None, *inputs: Path | None) -> None:
    """Refuse, before any work is done, to write over a file that the command reads."""
    for path in inputs:
        if output and path and output.exists() and path.exists() and output.samefile(path):
            raise Error(f"{output} is an input of this command; choose another name for the output")
        if output and path and path.is_dir() and output.resolve().is_relative_to(path.resolve()):
            raise Error(f"{output} lies inside the input folder {path}; write the output elsewhere")
