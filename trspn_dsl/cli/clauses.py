"""The shell's spelling of events and settings: `size@6=null`, `hr@3>100`, `surg=false`, `vaso=_,1,1`."""

import csv
import math
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from typer import BadParameter

from ..errors import Error

if TYPE_CHECKING:
    from ..inference.events import Outcomes
    from ..network.ir import Network, Variable

_CLAUSE = re.compile(
    r"\s*([^@=<>!]+?)\s*(?:@\s*([0-9]{1,18})(?:\.\.([0-9]{1,18}))?\s*)?([<>!=]=|[<>=])(.+)", re.S
)


def read_evidence(network: "Network", clauses: Iterable[str] | None) -> dict[Any, "Outcomes"]:
    """Clauses that all hold. Commas list alternatives, and `@2..5` means each of those slices."""
    evidence: dict[Any, Outcomes] = {}
    for clause in clauses or ():
        variable, keys, relation, text = _split(network, clause, "NAME@SLICE=VALUE, as in size@6=null")
        outcomes = _outcomes(variable, relation, text)
        for key in keys:
            evidence[key] = evidence[key] & outcomes if key in evidence else outcomes
    return evidence


def read_do(network: "Network", clauses: Iterable[str] | None) -> dict[Any, Any]:
    """Commas list one value for each slice, with `_` for none; `a:0.3,b:0.7` is a distribution."""
    do: dict[Any, Any] = {}
    for clause in clauses or ():
        variable, keys, relation, text = _split(network, clause, "NAME=VALUE or NAME@SLICE=VALUE for --do")
        if relation != "=":
            raise BadParameter(f"--do sets a value with =, so it cannot take '{clause}'")
        items, labels = _items(variable, text), variable.domain.labels if variable.domain else ()
        value: Any = [None if item in ("_", "") and item not in labels else item for item in items]
        if all(":" in item and item not in labels for item in items):
            value = dict(item.rsplit(":", 1) for item in items)
        elif len(items) == 1:
            value = value[0]
        for key in keys:
            if do.setdefault(key, value) != value:
                raise BadParameter(f"--do sets {variable.name} twice")
    return do


def _split(network: "Network", clause: str, expected: str) -> tuple["Variable", list[Any], str, str]:
    from ..inference.settings import variable_named

    if not (match := _CLAUSE.fullmatch(clause)):
        raise BadParameter(f"expected {expected}, not '{clause}'")
    name, first, last, relation, text = match.groups()
    variable, keys = variable_named(network, name), [name]
    if first is not None:
        slices = range(int(first), int(last or first) + 1)
        if not slices:
            raise BadParameter(f"the slices of '{clause}' run backwards")
        network.limits.require("slices", slices.stop, f"'{clause}' reaches too far")
        keys = [(name, t) for t in slices]
    return variable, keys, relation.replace("==", "="), text.strip()


def _items(variable: "Variable", text: str) -> list[str]:
    if variable.domain and text in variable.domain.labels:
        return [text]
    if text[:1] + text[-1:] in ("[]", "{}"):
        text = text[1:-1]
    items = next(csv.reader([text.replace("\n", " ")], skipinitialspace=True))
    return [item.strip() for item in items] or [""]


def _outcomes(variable: "Variable", relation: str, text: str) -> "Outcomes":
    from ..inference.events import Outcomes, between, outcomes_of

    items = _items(variable, text)
    if relation == "=":
        return outcomes_of(variable, items)
    if relation == "!=":
        if variable.domain is None:
            raise Error(f"!= needs a variable with labels; compare {variable.name} with <, <=, > or >=")
        excluded = outcomes_of(variable, items)
        return Outcomes(tuple(i for i in range(len(variable.domain)) if not excluded.hold(i)))
    end = items[0] if len(items) == 1 else text
    if relation.startswith("<"):
        return between(variable, -math.inf, end, False, relation == "<=")
    return between(variable, end, math.inf, relation == ">=", False)
