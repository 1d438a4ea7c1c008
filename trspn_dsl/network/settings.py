"""What `set` fixes. Each value is turned into syntax, and then checked like the text that it replaces."""

import re
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from ..errors import Error, Span
from ..syntax import tree
from ..syntax.codes import Code
from ..syntax.reporting import Fault
from ..syntax.tree import Node
from ..syntax.wording import listed, nearest
from .symbols import Symbols

PART = re.compile(r"([^\[\]]+)\[(.+)\]")


class Settings:
    """A key is a name, or a part of a parameter such as "closure[small]"."""

    def __init__(self, symbols: Symbols) -> None:
        self.whole: dict[str, Any] = {}
        self.parts: dict[str, list[tuple[list[str], Any]]] = {}
        self.limits = symbols.report.limits
        for key, value in symbols.source.settings.items():
            part = PART.fullmatch(key) if isinstance(key, str) else None
            if part and symbols.declared.get(part[1]) == "parameter":
                labels = [label.strip().strip('"') for label in part[2].split(",")]
                self.parts.setdefault(part[1], []).append((labels, value))
            else:
                _check_name(str(key), symbols)
                self.whole[key] = value

    def __contains__(self, name: str) -> bool:
        return name in self.whole or name in self.parts

    def value(self, name: str, span: Span) -> Node:
        return self._syntax(self.whole[name], span, 0)

    def overrides(self, name: str, span: Span) -> list[tuple[tuple[Node, ...], Node]]:
        return [
            (tuple(tree.Quoted(span, label) for label in labels), self._syntax(value, span, 0))
            for labels, value in self.parts.get(name, ())
        ]

    def _syntax(self, value: Any, span: Span, depth: int) -> Node:
        if depth > self.limits.nesting:
            raise Fault(Code.LIMIT, span, "this value nests too deeply", self.limits.hint("nesting"))
        if hasattr(value, "to_dict") and getattr(value, "ndim", 0) == 1:
            value = value.to_dict()
        elif hasattr(value, "tolist"):
            value = value.tolist()
        if isinstance(value, bool):
            return tree.Name(span, "true" if value else "false")
        if isinstance(value, int | float | Fraction) and -1e308 < value < 1e308:
            return tree.Numeral(span, float(value))
        if isinstance(value, str):
            return tree.Unknown(span) if value == "?" else tree.Quoted(span, value)
        if isinstance(value, list | tuple):
            return tree.Vector(span, tuple(self._syntax(item, span, depth + 1) for item in value))
        if isinstance(value, Mapping):
            pairs = ([self._syntax(part, span, depth + 1) for part in pair] for pair in value.items())
            return tree.Braces(span, tuple(tree.Entry(span, key, item) for key, item in pairs))
        shown = value if value is None or isinstance(value, float) else f"this {type(value).__name__}"
        hint = "give a finite number, a truth, a label, or a list or dict of them"
        raise Fault(Code.BAD_SETTING, span, f"{shown} cannot be a value", hint)


def _check_name(name: str, symbols: Symbols) -> None:
    known = [*symbols.named("constant", "parameter"), "horizon", "discount"]
    if name in known or symbols.report.errors:
        return
    cause = f"it is a {symbols.declared[name]}" if name in symbols.declared else "there is no such name"
    hint = nearest(name, known) or f"these can be set: {listed(known, ' and ', 30)}"
    raise Error(f"cannot set `{name}` in {symbols.source.file}: {cause}; {hint}")
