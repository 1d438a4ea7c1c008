"""YAML as parameter files use it. Every scalar stays text until its place gives it a meaning, so that `no`
and `null` can be labels and `1e-5` a number."""

from collections.abc import Mapping
from typing import Any

import yaml

from ..errors import Error
from ..limits import Limits
from ..syntax.wording import quoted

_MAP, _LIST = "tag:yaml.org,2002:map", "tag:yaml.org,2002:seq"


class Section(dict[str, Any]):
    """A mapping that knows the place of each of its keys."""

    def __init__(self, place: str, file: str) -> None:
        super().__init__()
        self.place, self.file = place, file
        self.lines: dict[str, int] = {}


def place_of(mapping: object, key: object = None) -> str:
    """The start of a message about `mapping[key]`, or about the mapping itself."""
    if not isinstance(mapping, Section):
        return "params"
    return f"{mapping.file}:{mapping.lines[key]}" if key in mapping.lines else mapping.place


def section_of(holder: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    section = holder.get(key, {})
    if not isinstance(section, Mapping):
        raise Error(f"{place_of(holder, key)}: {key} must hold 'name: value' lines, not {quoted(section)}")
    return section


def read_yaml(text: str, file: str, limits: Limits) -> Any:
    try:
        _require_tree(text, file, limits)
        return _plain(yaml.compose(text, yaml.CBaseLoader), file)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"{file}:{mark.line + 1}:{mark.column + 1}" if mark else file
        raise Error(f"{place}: this is not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, UnicodeError, RecursionError) as error:
        raise Error(f"{file}: this is not valid YAML: {str(error).splitlines()[0]}") from None


def _require_tree(text: str, file: str, limits: Limits) -> None:
    """Aliases let a few lines stand for billions of cells, and deep nesting would overflow the stack."""
    depth = 0
    for event in yaml.parse(text, yaml.CBaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
            limits.require("nesting", depth, f"{file}:{_line(event)}: this nests {depth} deep")
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        elif isinstance(event, yaml.AliasEvent):
            raise Error(
                f"{file}:{_line(event)}: a parameter file takes no YAML alias; write out the "
                f"value of *{event.anchor}, or tie the unknowns with `param` in the spec"
            )


def _line(part: Any) -> int:
    return part.start_mark.line + 1


def _plain(node: Any, file: str) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, file) for item in node.value]
    if not isinstance(node, yaml.MappingNode):
        return "" if node is None else node.value
    section = Section(f"{file}:{_line(node)}", file)
    for key, value in node.value:
        line = _line(key)
        if not isinstance(key, yaml.ScalarNode):
            raise Error(f"{file}:{line}: a key must be one name or label; put quotes round it")
        if key.value in section:
            raise Error(
                f"{file}:{line}: {key.value!r} is given twice, here and on line {section.lines[key.value]}"
            )
        section[key.value], section.lines[key.value] = _plain(value, file), line
    return section


class Inline(dict[Any, Any]):
    """A mapping to write on one line."""


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(Inline, lambda dumper, data: dumper.represent_mapping(_MAP, data, flow_style=True))
_Dumper.add_representer(tuple, lambda dumper, data: dumper.represent_sequence(_LIST, data, flow_style=True))


def yaml_text(document: Mapping[str, Any]) -> str:
    """A tuple, like an `Inline`, takes one line."""
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 30)
