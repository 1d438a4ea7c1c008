"""What a parameter file sets, which must apply before the spec is checked."""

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
    """The constants and parameters that `set` had fixed when the values were fitted."""
    saved = section_of(document, "set")
    statements = parse(Reporter(source.file, normalised(source.text), limits)).statements if saved else []
    declared = {node.name.text: node for node in statements if isinstance(node, tree.Const | tree.Param)}
    settings, faults = {}, []
    for key, value in saved.items():
        if (name := set_name(key)) not in declared:
            faults.append(f"{place_of(saved, key)}: the spec has no constant or parameter {quoted(name)}")
        elif name not in source.settings:
            settings[key] = value if isinstance(declared[name].value, tree.Quoted) else setting(value)
    return settings, faults
