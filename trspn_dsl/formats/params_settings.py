"""The constants and fixed parameters of a parameter file, which must apply before the spec is checked."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..limits import Limits
from ..network.ir import Source
from ..syntax import tree
from ..syntax.parser import normalised, parse
from ..syntax.reporting import Reporter
from ..syntax.wording import quoted
from .params_yaml import place_of, section_of


def set_name(key: object) -> str:
    """What a key of `set` changes, whole or in part: "closure[small]" changes closure."""
    return str(key).partition("[")[0]


def setting(value: Any) -> Any:
    """A number or a truth where the text is one, and otherwise a label."""
    if isinstance(value, Mapping):
        return {key: setting(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(setting, value))
    if not isinstance(value, str):
        return value
    for read in (int, float) if any(map(str.isdigit, value)) else ():
        with suppress(ValueError):
            return read(value)
    return {"true": True, "false": False}.get(value.lower(), value)


def saved_settings(
    document: Mapping[str, Any], source: Source, limits: Limits
) -> tuple[dict[str, Any], list[str]]:
    """The constants and the fixed parameters that the values were fitted with."""
    saved = {tree.Const: section_of(document, "constants"), tree.Param: section_of(document, "set")}
    statements = (
        parse(Reporter(source.file, normalised(source.text), limits)).statements
        if any(saved.values())
        else []
    )
    declared = {node.name.text: node for node in statements if isinstance(node, tree.Const | tree.Param)}
    constants = {name for name, node in declared.items() if isinstance(node, tree.Const)}
    settings, faults = {}, []
    for kind, section in saved.items():
        for key, value in section.items():
            name = set_name(key)
            if not isinstance(declared.get(name), kind):
                faults.append(
                    f"{place_of(section, key)}: the spec has no {kind.__name__.lower()} {quoted(name)}"
                )
                continue
            read = {part.text for part in tree.descend(declared[name].value) if isinstance(part, tree.Name)}
            # A constant that is worked out from others follows them when one is set anew.
            follows = kind is tree.Const and read & constants and constants & source.settings.keys()
            if not follows and name not in source.settings:
                settings[key] = value if isinstance(declared[name].value, tree.Quoted) else setting(value)
    return settings, faults
