"""Opening model files and plans."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from .errors import Error
from .files import StrPath, read_text
from .limits import Limits
from .model import Model
from .network.ir import Network, Source

if TYPE_CHECKING:
    from .planning.plan import Plan

Format = Literal["dbn", "pomdp", "pomdpx"]
Params = StrPath | Mapping[str, Any] | None
RaisedLimits = Limits | Mapping[str, float] | None


def load(
    path: StrPath, set: Mapping[str, Any] | None = None, params: Params = None, limits: RaisedLimits = None
) -> Model:
    """Open a .dbn, .pomdp or .pomdpx file.

    `set` fixes constants, parameters, `horizon` and `discount`. `params` is a parameter file, or a mapping
    from names to values, for the unknowns; `set` wins over it. `limits` raises the stated size limits.
    """
    if Path(path).suffix.lower() in (".csv", ".tsv", ".xlsx", ".parquet"):
        raise Error(
            f"{path} is a table, where a model file is expected; the model comes first, and then the data"
        )
    formats: dict[str, Format] = {".pomdp": "pomdp", ".pomdpx": "pomdpx"}
    format = formats.get(Path(path).suffix.lower(), "dbn")
    text = read_text(path, Limits.of(limits), "spec_bytes" if format == "dbn" else "file_bytes")
    return loads(text, set, params, limits, file=str(path), format=format)


def loads(
    text: str,
    set: Mapping[str, Any] | None = None,
    params: Params = None,
    limits: RaisedLimits = None,
    *,
    file: str = "model.dbn",
    format: Format = "dbn",
) -> Model:
    """As `load`, from the text of a file. `file` names it in messages."""
    source = Source(file, text, format, dict(set or {}))
    if params is None:
        return Model(read_network(source, Limits.of(limits)))
    from .formats.params import open_params

    return Model(*open_params(params, source, Limits.of(limits), read_network))


def load_plan(path: StrPath, limits: RaisedLimits = None) -> "Plan":
    """Open a plan that `Plan.save` wrote. No code from the file is run."""
    from .planning.planfile import read_plan

    return read_plan(path, Limits.of(limits), read_network, Model)


def read_network(source: Source, limits: Limits) -> Network:
    if source.format == "dbn":
        from .network.build import build_network

        return build_network(source, limits)
    if source.format == "pomdp":
        from .formats.cassandra import read_cassandra

        return read_cassandra(source, limits)
    if source.format == "pomdpx":
        from .formats.pomdpx import read_pomdpx

        return read_pomdpx(source, limits)
    raise Error(f"there is no model format called '{source.format}'; use dbn, pomdp or pomdpx")
