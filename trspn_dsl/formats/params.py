"""Parameter files: the values of a model's unknowns, by name and label, as versioned YAML."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..errors import Error
from ..files import StrPath, read_text, write_text
from ..limits import Limits
from ..network.bound import Bound
from ..network.estimates import Estimates
from ..network.ir import Network, Parameter, Source, Split
from .params_cells import nested, support_axes, with_unknowns
from .params_reading import FORMAT, VERSION, read_file, read_mapping
from .params_settings import set_name
from .params_yaml import Inline, read_yaml, yaml_text

_PREAMBLE = """\
# Each `value` has a level of labels for each name in its `by`, and '?' for what is still unknown.
# `support` is the expected number of data rows behind it. Remove that where you type values of your own.
"""


def save_params(bound: Bound, path: StrPath) -> None:
    write_text(path, params_text(bound))


def params_text(bound: Bound) -> str:
    network = bound.network
    changeable = {*network.constants, *network.parameters, *network.formulas}
    fixed = {key: value for key, value in network.source.settings.items() if set_name(key) in changeable}
    named: dict[str, Any] = {}
    rules: dict[str, dict[str, Any]] = {}
    for parameter in network.parameters.values():
        if parameter.unknown.any():
            owner = parameter.owner
            holder, key = (
                (rules.setdefault(owner.rule, {}), owner.argument) if owner else (named, parameter.name)
            )
            holder[key] = _entry(parameter, bound)
    converged = bound.estimates.converged
    document = {
        "format": FORMAT,
        "version": VERSION,
        "model": network.name,
        "converged": None if converged is None else bool(converged),
        "constants": {name: _setting(value) for name, value in network.constants.items()},
        "set": {name: _setting(value) for name, value in fixed.items()},
        "cuts": {name: _setting(v.cuts) for name, v in network.variables.items() if v.domain and v.cuts},
        "splits": [_split(network, split) for split in network.splits],
        "parameters": named,
        "variables": rules,
        "history": tuple(map(float, bound.estimates.history)),
    }
    return _PREAMBLE + yaml_text(
        {key: part for key, part in document.items() if part not in (None, {}, [], ())}
    )


def _entry(parameter: Parameter, bound: Bound) -> dict[str, Any]:
    entry: dict[str, Any] = {"by": tuple(axis.title for axis in parameter.axes)} if parameter.axes else {}
    entry["value"] = nested(np.asarray(bound.params[parameter.name]), parameter.unknown, parameter.axes)
    if parameter.name in bound.estimates.support:
        depth = support_axes(parameter)
        support = np.broadcast_to(bound.estimates.support[parameter.name], parameter.value.shape)
        rows = np.asarray(support.max(tuple(range(depth, support.ndim))), np.float64)
        entry["support"] = nested(rows.clip(min=0), with_unknowns(parameter, depth), parameter.axes[:depth])
    return entry


def _setting(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return Inline((_setting(key), _setting(item)) for key, item in value.items())
    return tuple(map(_setting, value)) if isinstance(value, list | tuple) else value


def _split(network: Network, split: Split) -> Inline:
    parents = network.finite_parents(network.rules[split.rule])
    at = Inline(
        (str(parent), network.domain(parent.variable).values[i]) for parent, i in zip(parents, split.cell)
    )
    return Inline(variable=split.rule, row=int(split.case) + 1, at=at, components=int(split.components))


def parse_params(text: str, file: str, limits: Limits) -> Mapping[str, Any]:
    """The text of a parameter file in the form that `open_params` takes."""
    document = read_yaml(text, file, limits)
    if not isinstance(document, Mapping) or document.get("format") != FORMAT:
        raise Error(f"{file} is not a parameter file: it lacks the line 'format: {FORMAT}'")
    return document


def open_params(
    params: StrPath | Mapping[str, Any],
    source: Source,
    limits: Limits,
    read_network: Callable[[Source, Limits], Network],
) -> tuple[Network, Estimates]:
    """`params` is a parameter file, what such a file parses to, or a mapping from names to values."""
    if isinstance(params, str | os.PathLike):
        params = parse_params(read_text(params, limits), str(params), limits)
    if not isinstance(params, Mapping):
        raise Error(f"params must be a path or a mapping from names to values, not {type(params).__name__}")
    if isinstance(params.get("format"), str) and params["format"] == FORMAT:
        return read_file(params, source, lambda settled: read_network(settled, limits), limits)
    network = read_network(source, limits)
    return network, read_mapping(params, network)
