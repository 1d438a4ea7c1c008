"""Fitting a parameter file, or a mapping of values, to a spec; or saying what differs."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import Error
from ..limits import Limits
from ..network.estimates import Estimates
from ..network.ir import Axis, Network, Parameter, Source, Split
from ..network.mixtures import split_network
from ..syntax.wording import listed_safely, quoted, suggestion
from .params_cells import Cells, checked_support, checked_values, support_axes
from .params_settings import saved_settings, set_name, setting
from .params_yaml import Section, place_of, section_of

FORMAT, VERSION = "trspn parameters", 1
_SECTIONS = (
    *("format", "version", "model", "converged", "constants", "set", "cuts", "splits"),
    *("parameters", "variables", "history"),
)
_MOST_FAULTS = 10


def read_mapping(given: Mapping[str, Any], network: Network) -> Estimates:
    """Values for some of the unknowns, each under its name in `Model.unknowns`."""
    unknowns, overridden = _unknowns(network), set(map(set_name, network.source.settings))
    values = {}
    for name in given:
        if name in unknowns:
            cells = Cells(name, unknowns[name].axes, given, name)
            values[name] = checked_values(unknowns[name], cells, complete=False, yields=name in overridden)
        elif name not in overridden:
            raise _no_such_unknown(name, "params", network)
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
    converged = setting(document.get("converged"))
    if not isinstance(converged, bool | None):
        raise Error(f"{place_of(document, 'converged')}: converged must be true or false")
    settings, faults = saved_settings(document, source, limits)
    network = build(replace(source, settings={**settings, **source.settings}))
    network = _with_splits(document, network)
    faults += _changed_cuts(document, network)

    unknowns, entries = _unknowns(network), _entries(document)
    overridden = set(map(set_name, source.settings))
    values: dict[str, np.ndarray] = {}
    support: dict[str, np.ndarray] = {}
    for name, (holder, key) in entries.items():
        try:
            if name in unknowns:
                values[name], rows = _read_entry(unknowns[name], section_of(holder, key), name in overridden)
                support |= {} if rows is None else {name: rows}
            elif name not in overridden:
                raise _no_such_unknown(name, place_of(holder, key), network)
        except Error as error:
            faults.append(str(error))
    if lacking := [name for name in unknowns if name not in entries and name not in overridden]:
        faults.append(
            f"the spec has unknowns that the file lacks: {listed_safely(lacking)}; "
            "to fit one, list it with value: '?'"
        )
    if faults:
        raise _misfit(document, network, faults)
    return network, Estimates(values, support, converged, _history(document))


def _history(document: Mapping[str, Any]) -> tuple[float, ...]:
    history = document.get("history", [])
    with suppress(TypeError, ValueError):
        if isinstance(history, list | tuple):
            return tuple(float(str(value).replace(".inf", "inf").replace(".nan", "nan")) for value in history)
    raise Error(f"{place_of(document, 'history')}: history must be a list of log-likelihoods")


def _misfit(document: Mapping[str, Any], network: Network, faults: list[str]) -> Error:
    constants = section_of(document, "constants")
    causes = [
        f"the file was saved with {name} = {value}, and {name} is now {network.constants[name]}"
        for name, value in constants.items()
        if name in network.constants and setting(value) != setting(network.constants[name])
    ]
    more = [f"and {len(faults) - _MOST_FAULTS} more"] * (len(faults) > _MOST_FAULTS)
    file = document.file if isinstance(document, Section) else "params"
    return Error(
        "\n  ".join([f"{file} does not fit {network.source.file}:", *causes, *faults[:_MOST_FAULTS], *more])
    )


def _unknowns(network: Network) -> dict[str, Parameter]:
    return {name: parameter for name, parameter in network.parameters.items() if parameter.unknown.any()}


def _no_such_unknown(name: Any, place: str, network: Network) -> Error:
    if any(name in names for names in (network.parameters, network.formulas, network.constants)):
        return Error(f"{place}: {name} is not unknown in the spec; to change it, use --set (in Python, set=)")
    known = _unknowns(network)
    hint = suggestion(str(name), known) or f"it has {listed_safely(known) or 'none'}"
    return Error(f"{place}: the spec has no unknown called {quoted(name)}; {hint}")


def _require_keys(section: Mapping[str, Any], allowed: Collection[str], what: str) -> None:
    for key in section:
        if key not in allowed:
            raise Error(
                f"{place_of(section, key)}: {what} has no {quoted(key)}; it may have {listed_safely(allowed)}"
            )


def _changed_cuts(document: Mapping[str, Any], network: Network) -> list[str]:
    """With other borders, the same labels would stand for other readings."""
    saved = section_of(document, "cuts")
    return [
        f"{place_of(saved, name)}: {name} was fitted with cuts {setting(saved[name])}, "
        f"and the spec has {list(v.cuts)}"
        for name, v in network.variables.items()
        if v.cuts and name in saved and setting(saved[name]) != list(v.cuts)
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
    named, rules = section_of(document, "parameters"), section_of(document, "variables")
    entries = {name: (named, name) for name in named}
    for rule in rules:
        entries |= {f"{rule}.{argument}": (rules[rule], argument) for argument in section_of(rules, rule)}
    return entries


def _read_entry(
    parameter: Parameter, entry: Mapping[str, Any], overridden: bool
) -> tuple[np.ndarray, np.ndarray | None]:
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

    values = checked_values(
        parameter, cells(name, "value", len(axes)), complete=not overridden, yields=overridden
    )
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
    if parameter.owner is None and len(saved) == len(titles):
        return parameter.axes  # Its axes are known by their labels, whatever their domains are now called.
    raise Error(
        f"{place_of(entry, 'by')}: {parameter.name} is by {listed_safely(saved) or 'nothing'} here, and by "
        f"{listed_safely(titles) or 'nothing'} in the spec"
    )
