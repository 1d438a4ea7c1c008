"""What the compiler settles about a POMDP: which variables make the state, and which rules a step needs."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from typing import Any

from .rules import Arc, Rule, Variable


@dataclass(frozen=True, eq=False)
class Term:
    """A reward, an `observe` or a `require`: `function(params, t, *parents)` gives its number or truth.

    `timing` says in which slices it holds: slice, transition or final for a reward; first or later for an
    `observe`. A reward that is counted `ahead` reads variables outside the state, so its mean is taken on the
    way into its slice.
    """

    name: str
    function: Callable[..., Any]
    parents: tuple[Arc, ...]
    line: int
    timing: str = "slice"
    timed: bool = False
    ahead: bool = False


@dataclass(frozen=True, eq=False)
class Layout:
    """`first` and `later` hold the rules of slice 0 and of the others, parents first, without the actions'.

    The state is `visible`, which the planner knows, and `hidden`, which beliefs range over.
    """

    file: str
    variables: Mapping[str, Variable]
    first: tuple[Rule, ...]
    later: tuple[Rule, ...]
    visible: tuple[str, ...]
    hidden: tuple[str, ...]
    actions: Mapping[str, tuple[Any, ...]]
    cuts: Mapping[str, tuple[float, ...]]
    defaults: Mapping[str, float]
    static: tuple[str, ...]
    rewards: tuple[Term, ...]
    reveals: tuple[Term, ...]
    requirements: tuple[Term, ...]
    horizon: int | None
    discount: float

    def named(self, role: str) -> tuple[str, ...]:
        return tuple(name for name, variable in self.variables.items() if variable.role == role)

    def size(self, name: str) -> int:
        """The number of labels, or of the intervals between cuts."""
        return len(self.variables[name].labels) or len(self.cuts.get(name, ())) + 1

    def sizes(self, names: Iterable[str]) -> dict[str, int]:
        return {name: self.size(name) for name in names}

    def labels(self, name: str) -> tuple[str, ...]:
        """A variable's labels; for a real or a count, its intervals."""
        if self.variables[name].labels:
            return self.variables[name].labels
        cuts = [f"{cut:.15g}" for cut in self.cuts[name]]
        return (f"<{cuts[0]}", *(f"{low} to <{high}" for low, high in pairwise(cuts)), f">={cuts[-1]}")

    @cached_property
    def action_sets(self) -> tuple[dict[str, Any], ...]:
        """Every combination of the actions, with the last one running fastest."""
        return tuple(dict(zip(self.actions, values)) for values in product(*self.actions.values()))

    @cached_property
    def action_count(self) -> int:
        return math.prod(map(len, self.actions.values()))

    @cached_property
    def parts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(term.name for term in self.rewards))

    @cached_property
    def _ancestries(self) -> dict[Any, tuple[Rule, ...]]:
        return {}

    def ancestry(self, t: int, names: Iterable[str]) -> tuple[Rule, ...]:
        """The rules that these variables of slice t depend on within it, parents first."""
        key = (t == 0, tuple(names))
        if key not in self._ancestries:
            needed, found = set(key[1]), []
            for rule in reversed(self.later if t else self.first):
                if needed.intersection(rule.children):
                    needed.update(arc.variable for arc in rule.parents if arc.lag == "now")
                    found.append(rule)
            self._ancestries[key] = tuple(found[::-1])
        return self._ancestries[key]

    def actions_read(self, readers: Iterable[Rule | Term]) -> tuple[str, ...]:
        read = {arc.variable for reader in readers for arc in reader.parents}
        return tuple(name for name in self.actions if name in read)
