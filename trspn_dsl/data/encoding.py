"""From a user's table to encoded records."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..errors import DataError
from ..network.ir import Network
from .cohort import Cohort, Records
from .dataset import Dataset
from .layout import SETTLED_ORIGIN, lay_out
from .reading import open_table
from .rows import read_rows
from .schema import Options, Schema, schema_of


def encode(
    network: Network,
    data: Any,
    id: str | None = None,
    time: str | None = None,
    step: Any = None,
    origin: Any = None,
    *,
    keep: Sequence[str] = (),
    scheduler: Any = None,
    history: bool = False,
) -> Records:
    """Check a table against a network, and lay it out subject by subject.

    `keep` names further columns, with one value a subject, for `Dataset.extras`. A folder of Parquet files or
    a Dask DataFrame gives a `Cohort`, as does any table with a `scheduler` (an address or a Dask client).
    `history` is for rows that a plan is to continue: inputs need no column, nor do the actions of a lone
    row.
    """
    schema = schema_of(network)
    if isinstance(data, Dataset | Cohort):
        if any(choice is not None for choice in (id, time, step, origin, scheduler)):
            raise DataError(
                "this data is encoded already, so it takes no id, time, step, origin or scheduler"
            )
        _require_fit(data, schema)
        return data
    if history and network.horizon is not None:
        # What a plan chooses depends on how many slices are left.
        schema = replace(schema, reads_time=True)
    id, time = (None if name is None else str(name) for name in (id, time))
    options = Options(id, time, step, origin, (keep,) if isinstance(keep, str) else tuple(keep), history)
    is_folder = isinstance(data, str | os.PathLike) and os.path.isdir(data)
    if is_folder or scheduler is not None or hasattr(type(data), "to_delayed"):
        from .regrouping import encode_cohort

        return encode_cohort(data, schema, options, scheduler)
    table = open_table(data, schema.wanted(options))
    rows = read_rows(table, schema, options)
    if not len(rows.subjects):
        raise DataError(f"{table.file} has no rows")
    return lay_out(rows, schema, options)


def _require_fit(data: Records, schema: Schema) -> None:
    """Data may serve any model that would have encoded it alike, such as the same spec with more states."""
    if data.coding is None:
        return
    remedy = "encode the table again with this model"
    for name, meaning in schema.coding.items():
        unrecorded = schema.variables[name].role == "hidden" and name not in data.recorded
        if not unrecorded and data.coding.get(name) != meaning:
            fault = f"declares {name} differently" if name in data.coding else f"has no {name}"
            raise DataError(f"this data was encoded for a model that {fault}; {remedy}")
    if lacking := sorted(schema.needed.difference(data.recorded)):
        raise DataError(f"this data was encoded without {lacking[0]}; {remedy}")
    if schema.reads_time and not data.coding[SETTLED_ORIGIN]:
        raise DataError(f"this model reads t, and the data was encoded without an origin; {remedy}")
