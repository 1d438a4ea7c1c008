"""What a network asks of a table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from ..limits import Limits
from ..network.ir import Network, Variable
from .cells import Spellings


@dataclass(frozen=True)
class Options:
    """How to read a table. In a `history`, which a plan is to continue, the plan may supply the inputs.
    `gap` is the common factor of the time gaps of a whole cohort, where the rows at hand are only some."""

    id: str | None = None
    time: str | None = None
    step: Any = None
    origin: Any = None
    keep: tuple[str, ...] = ()
    history: bool = False
    gap: int | None = None


@dataclass(frozen=True, eq=False)
class Schema:
    """`needed` are the variables that must have a column, and `coding` what each one's codes mean."""

    variables: Mapping[str, Variable]
    spellings: Mapping[str, Spellings]
    needed: frozenset[str]
    coding: Mapping[str, Any]
    reads_time: bool
    limits: Limits

    def wanted(self, options: Options) -> list[str]:
        """The columns to look for."""
        return [options.id or "id", options.time or "t", *(v.column for v in self.variables.values())]


_SCHEMAS: WeakKeyDictionary[Network, Schema] = WeakKeyDictionary()


def schema_of(network: Network) -> Schema:
    if network not in _SCHEMAS:
        _SCHEMAS[network] = _build(network)
    return _SCHEMAS[network]


def _build(network: Network) -> Schema:
    variables, rules = network.variables, network.rules.values()
    used = {name for rule in rules for name in (*rule.children, *(p.variable for p in rule.parents))}
    conditions = [statement.condition for statement in network.reveals]
    conditions += [statement.condition for statement in network.requirements]
    return Schema(
        variables,
        {name: Spellings(v) for name, v in variables.items() if v.domain is not None},
        frozenset(name for name in used if variables[name].role != "hidden"),
        {
            name: (v.kind, v.column, v.domain, v.domain and v.cuts, v.static, v.default)
            for name, v in variables.items()
        },
        any(map(network.reads_time, (*rules, *network.rewards, *conditions))),  # type: ignore[arg-type]
        network.limits,
    )
