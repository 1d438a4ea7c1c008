"""Fitting a parameter file, or a mapping of values, to a spec; or saying what differs."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np

from ..data.listing import listed, quoted
from ..errors import Error
from ..limits import Limits
from ..network.estimates import Estimates
from ..network.ir import Axis, Network, Parameter, Source, Split
from ..network.mixtures import split_network
from ..syntax import tree
from ..syntax.parser import normalised, parse
from ..syntax.reporting import Reporter
from .params_cells import Cells, checked_support, checked_values, support_axes
from .params_yaml import Section, place_of

FORMAT, VERSION = "trspn parameters", 1
_SECTIONS = "format version model converged constants set cuts splits parameters variables".split()  # noqa: SIM905
_MOST_FAULTS = 10


def read_mapping(given: Mapping[str, Any], network: Network) -> Estimates:
    """Values for some of the unknowns, each under its name in `Model.unknowns`."""
    unknowns = _unknowns(network)
    values = {}
    for name in given:
        if name in network.source.settings:
            continue
        if name not in unknowns:
            raise _no_such_unknown(name, "params", network)
        cells = Cells(name, unknowns[name].axes, given, name)
        values[name] = checked_values(unknowns[name], cells, complete=False)
    return Estimates(values)


def read_file(
    document: Mapping[str, Any], source: Source, build: Callable[[Source], Network], limits: Limits
) -> tuple[Network, Estimates]:
    if (version := str(document.get("version"))) != str(VERSION):
        raise Error(
            f"{place_of(document, 'version')}: this parameter file is of version {quoted(version)}, and this "
            f"release of trspn reads version {VERSION}"
        )
    _require_keys(document, _SECTIONS, "a parameter file")
    converged = _setting(document.get("converged"))
    if not isinstance(converged, bool | None):
        raise Error(f"{place_of(document, 'converged')}: converged must be true or false")
    settings, faults = _settings(document, source, limits)
    network = build(replace(source, settings={**settings, **source.settings}))
    network = _with_splits(document, network)
    faults += _changed_cuts(document, network)

    unknowns, entries = _unknowns(network), _entries(document)
    values, support = {}, {}
    for name, (holder, key) in entries.items():
        try:
            if name in unknowns:
                values[name], rows = _read_entry(unknowns[name], _section(holder, key))
                support |= {} if rows is None else {name: rows}
            elif name not in source.settings:
                raise _no_such_unknown(name, place_of(holder, key), network)
        except Error as error:
            faults.append(str(error))
    if lacking := [name for name in unknowns if name not in entries]:
        faults.append(
            f"the spec has unknowns that the file lacks: {listed(lacking)}; "
            "to fit one, list it with value: '?'"
        )
    if faults:
        raise _misfit(document, source, faults)
    return network, Estimates(values, support, converged)


def _misfit(document: Mapping[str, Any], source: Source, faults: list[str]) -> Error:
    constants = _section(document, "constants")
    causes = [
        f"the file was saved with {name} = {value}, and {name} is now set to {source.settings[name]}"
        for name, value in constants.items()
        if name in source.settings and not np.array_equal(_setting(value), source.settings[name])
    ]
    more = [f"and {len(faults) - _MOST_FAULTS} more"] * (len(faults) > _MOST_FAULTS)
    file = document.file if isinstance(document, Section) else "params"
    saved_for = f" (saved for the model {document['model']})" if "model" in document else ""
    return Error(
        "\n  ".join(
            [f"{file}{saved_for} does not fit {source.file}:", *causes, *faults[:_MOST_FAULTS], *more]
        )
    )


def _unknowns(network: Network) -> dict[str, Parameter]:
    return {name: parameter for name, parameter in network.parameters.items() if parameter.unknown.any()}


def _no_such_unknown(name: Any, place: str, network: Network) -> Error:
    if any(name in names for names in (network.parameters, network.formulas, network.constants)):
        return Error(f"{place}: {name} is not unknown in the spec; to change it, use --set (in Python, set=)")
    near = get_close_matches(str(name), _unknowns(network), 1)
    hint = f"did you mean {quoted(near[0])}?" if near else f"it has {listed(_unknowns(network)) or 'none'}"
    return Error(f"{place}: the spec has no unknown called {quoted(name)}; {hint}")


def _section(holder: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    section = holder.get(key, {})
    if not isinstance(section, Mapping):
        raise Error(f"{place_of(holder, key)}: {key} must hold 'name: value' lines, not {quoted(section)}")
    return section


def _require_keys(section: Mapping[str, Any], allowed: Collection[str], what: str) -> None:
    for key in section:
        if key not in allowed:
            raise Error(
                f"{place_of(section, key)}: {what} has no {quoted(key)}; it may have {listed(allowed)}"
            )


def _setting(value: Any) -> Any:
    """A number or a truth where the text is one, and otherwise a label."""
    if isinstance(value, Mapping):
        return {key: _setting(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_setting, value))
    if not isinstance(value, str):
        return value
    for read in (int, float) if any(map(str.isdigit, value)) else ():
        with suppress(ValueError):
            return read(value)
    return {"true": True, "false": False}.get(value.lower(), value)


def _settings(
    document: Mapping[str, Any], source: Source, limits: Limits
) -> tuple[dict[str, Any], list[str]]:
    """The constants and the fixed parameters that the values were fitted with."""
    saved = {tree.Const: _section(document, "constants"), tree.Param: _section(document, "set")}
    statements = (
        parse(Reporter(source.file, normalised(source.text), limits)).statements
        if any(saved.values())
        else []
    )
    declared = {node.name.text: node for node in statements if isinstance(node, tree.Const | tree.Param)}
    constants = {name for name, node in declared.items() if isinstance(node, tree.Const)}
    settings, faults = {}, []
    for kind, section in saved.items():
        for name, value in section.items():
            if not isinstance(declared.get(name), kind):
                faults.append(
                    f"{place_of(section, name)}: the spec has no {kind.__name__.lower()} {quoted(name)}"
                )
                continue
            read = {part.text for part in tree.descend(declared[name].value) if isinstance(part, tree.Name)}
            # A constant that is worked out from others follows them when one is set anew.
            if not (kind is tree.Const and read & constants and constants & source.settings.keys()):
                settings[name] = _setting(value)
    return settings, faults


def _changed_cuts(document: Mapping[str, Any], network: Network) -> list[str]:
    """With other borders, the same labels would stand for other readings."""
    saved = _section(document, "cuts")
    return [
        f"{place_of(saved, name)}: {name} was fitted with cuts {_setting(saved[name])}, "
        f"and the spec has {list(v.cuts)}"
        for name, v in network.variables.items()
        if v.cuts and name in saved and _setting(saved[name]) != list(v.cuts)
    ]


def _with_splits(document: Mapping[str, Any], network: Network) -> Network:
    splits, listing = [], document.get("splits", [])
    for item in listing if isinstance(listing, list | tuple) else [listing]:
        try:
            rule = network.rules[item["variable"]]
            at = {str(p): network.domain(p.variable) for p in network.finite_parents(rule)}
            cell = tuple(at[name].labels.index(_label(item["at"][name], at[name].kind)) for name in at)
            splits.append(Split(rule.key, int(item["row"]) - 1, cell, int(item["components"])))
        except (LookupError, TypeError, ValueError):
            place = place_of(item) if isinstance(item, Section) else place_of(document, "splits")
            raise Error(
                f"{place}: this split names no leaf of {network.source.file}; "
                "a split is like {variable: hr, row: 1, at: {z: 2}, components: 2}"
            ) from None
    try:
        return split_network(network, splits)
    except Error as error:
        raise Error(f"{place_of(document, 'splits')}: {error}") from None


def _label(value: Any, kind: str) -> str:
    return str(value).lower() if kind == "bool" else str(value)


def _entries(document: Mapping[str, Any]) -> dict[str, tuple[Mapping[str, Any], str]]:
    """Where the file holds each unknown, by the unknown's name."""
    named, rules = _section(document, "parameters"), _section(document, "variables")
    entries = {name: (named, name) for name in named}
    for rule in rules:
        entries |= {f"{rule}.{argument}": (rules[rule], argument) for argument in _section(rules, rule)}
    return entries


def _read_entry(parameter: Parameter, entry: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray | None]:
    name = parameter.name
    _require_keys(entry, ("by", "value", "support"), name)
    if "value" not in entry:
        raise Error(f"{place_of(entry)}: {name} has no value")
    axes, depth = _axes_as_saved(parameter, entry), support_axes(parameter)

    def cells(title: str, key: str, count: int) -> Cells:
        read = Cells(title, axes[:count], entry, key)
        if axes != parameter.axes:
            read.transposed(parameter.axes[:count])
        return read

    values = checked_values(parameter, cells(name, "value", len(axes)), complete=True)
    if "support" not in entry:
        return values, None
    return values, checked_support(parameter, cells(f"the support of {name}", "support", depth))


def _axes_as_saved(parameter: Parameter, entry: Mapping[str, Any]) -> tuple[Axis, ...]:
    """A rule's header may list the same parents in another order than it did when the file was saved."""
    titles, depth = [axis.title for axis in parameter.axes], support_axes(parameter)
    saved = entry.get("by", titles)
    saved = list(map(str, saved if isinstance(saved, list | tuple) else [saved]))
    if saved == titles:
        return parameter.axes
    if (
        saved[depth:] == titles[depth:]
        and sorted(saved[:depth]) == sorted(set(titles[:depth]))
        and len(saved) == len(titles)
    ):
        return (*(parameter.axes[titles.index(title)] for title in saved[:depth]), *parameter.axes[depth:])
    raise Error(
        f"{place_of(entry, 'by')}: {parameter.name} is by {listed(saved) or 'nothing'} here, and by "
        f"{listed(titles) or 'nothing'} in the spec"
    )
