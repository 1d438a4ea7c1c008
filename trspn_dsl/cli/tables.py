"""How commands open their data, and write tables that come in parts."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from .output import emit_table, print_json, say

if TYPE_CHECKING:
    import pandas as pd

    from ..data.cohort import Records
    from ..network.bound import Bound

Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
]


def open_data(
    model: "Bound",
    path: Path,
    id: str | None = None,
    time: str | None = None,
    step: str | None = None,
    origin: str | None = None,
    scheduler: str | None = None,
    keep: Sequence[str] = (),
) -> "Records":
    from ..data.encoding import encode

    data = encode(model.network, path, id, time, step, origin, keep=keep, scheduler=scheduler)
    for name in data.evidence:
        say(
            f"note: used the column '{model.network.variables[name].column}' as evidence on the hidden {name}"
        )
    return data


def emit_parts(parts: Iterable["pd.DataFrame"], output: Path | None, as_json: bool) -> None:
    """As `emit_table`, holding one part at a time unless all must go into one JSON object."""
    import pandas as pd

    from ..data.writing import write_parts

    if as_json and not output:
        return emit_table(pd.concat(list(parts)), None, True)
    rows = 0

    def counted() -> Iterator[pd.DataFrame]:
        nonlocal rows
        for part in parts:
            rows += len(part)
            yield part

    write_parts(counted(), output or sys.stdout)
    if as_json:
        print_json({"output": output, "rows": rows})
