"""Writing a model as a .pomdp, POMDPX or .dbn file that has the same optimal value."""

import math
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import Error, LimitError
from ..files import StrPath, replacing
from ..formats.cassandra_writer import cassandra_lines
from ..formats.dbn_writer import dbn_text
from ..formats.factored import factor
from ..formats.flat import flatten
from ..formats.flat_tables import FlatPomdp
from ..formats.pomdpx_writer import factored_lines, flat_lines
from ..network.bound import Bound
from ..network.ir import Network
from ..pomdp.process import Process
from .problem import open_process

# POMDPX takes about 100 bytes for each entry of a flat table, so past this many it stays factored.
FLAT_ENTRIES = 200_000


def convert(
    bound: Bound,
    path: StrPath,
    inputs: Mapping[str, Any] | None = None,
    weights: Mapping[str, float] | None = None,
) -> None:
    """Write the model in the format that the suffix of `path` names. `inputs` and `weights` are as in `solve`."""
    network, suffix = bound.network, Path(path).suffix.lower()
    if suffix not in (".dbn", ".pomdp", ".pomdpx"):
        raise Error(f"cannot tell which format {path} should have; end its name in .dbn, .pomdp or .pomdpx")
    if suffix == ".dbn":
        lines = _spec(bound, path, bool(inputs or weights))
    else:
        lines = (_pomdp if suffix == ".pomdp" else _pomdpx)(open_process(bound, inputs, weights), network)
    with replacing(path) as scratch, scratch.open("wb") as file:
        size = 0
        for line in lines:
            size += file.write(f"{line}\n".encode())
            if size > network.limits.file_bytes:
                network.limits.require("file_bytes", size, f"{path} would have over {size:,} bytes")


def _spec(bound: Bound, path: StrPath, planned: bool) -> Iterable[str]:
    source, limits = bound.network.source, bound.network.limits
    if planned:
        raise Error("inputs and weights belong to a plan, and a .dbn file cannot hold them")
    if source.format == "dbn":
        if source.settings or bound.estimates.values:
            raise Error(
                f"{source.file} is a .dbn file already, and a copy would lose the values that were set or "
                "fitted; keep using it with --set and --params, or write a .pomdp or .pomdpx file"
            )
        return [source.text.removesuffix("\n")]
    text = dbn_text(bound).removesuffix("\n")
    if (size := len(text.encode()) + 1) > limits.spec_bytes:
        warnings.warn(f"{path} is large; open it with --limit spec_bytes={size}", stacklevel=3)
    return [text]


def _pomdp(process: Process, network: Network) -> Iterable[str]:
    flat = flatten(process, network, process.discount)
    if (cells := _cells(flat)) > network.limits.table_cells:
        warnings.warn(f"this file is large; to load it again, give --limit table_cells={cells}", stacklevel=3)
    return cassandra_lines(flat, network.name)


def _pomdpx(process: Process, network: Network) -> Iterable[str]:
    discount, notes = process.discount, []
    if discount == 1 and process.horizon:
        discount = 1 - 10.0 ** -max(2, math.ceil(math.log10(process.horizon)))
        notes = [f"POMDPX needs a discount below 1, so the reward of step t is divided by {discount}^t."]
    elif discount == 1:
        warnings.warn(
            "the POMDPX schema asks for a discount below 1, so other tools may refuse this file", stacklevel=3
        )
    factored = factor(process, network, discount)
    arcs = factored.unusual_arcs() if factored else []
    flat = _small_flat(process, network, discount) if arcs else None
    if factored is None or flat is not None:
        flat = flat or flatten(process, network, discount)
        return flat_lines(replace(flat, notes=flat.notes + notes), network.name)
    if arcs:
        warnings.warn(
            "the model is too large for flat tables, so the file keeps arcs within a step that some "
            f"solvers, such as APPL's, refuse: {', '.join(arcs[:3])}{', ...' * bool(arcs[3:])}",
            stacklevel=3,
        )
    return factored_lines(replace(factored, notes=factored.notes + notes), network.name)


def _small_flat(process: Process, network: Network, discount: float) -> FlatPomdp | None:
    cells = network.limits.table_cells
    if len(process.actions) * ((process.horizon or 1) * process.state_count) ** 2 <= cells:
        with suppress(LimitError):
            flat = flatten(process, network, discount)
            if (
                _cells(flat) <= cells
                and len(flat.transitions.state) + len(flat.emissions.state) <= FLAT_ENTRIES
            ):
                return flat
    return None


def _cells(flat: FlatPomdp) -> int:
    """What the tables take once they are loaded again."""
    states = len(flat.states)
    return states + len(flat.actions) * states * (states + len(flat.observations) + 1)
