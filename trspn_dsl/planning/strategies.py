"""The strategies that users write: a fixed schedule, or a Python function."""

import inspect
import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import Error
from ..inference.settings import cell_named, encode_value, entries, schedule, unset_error, variable_named
from ..network.bound import Bound
from ..network.ir import Network

# The most calls for which a function is made into a table.
MOST_CALLS = 200_000
# A function that gives one answer this many times in all is taken not to draw at random.
TRIALS = 200
PAST = ("history", "belief")


@dataclass(frozen=True, eq=False)
class Setting:
    """What a strategy sets one variable to: a position or a number, or NaN to leave it to its rule.

    The axes of `table` are the slice (of length 1 if that does not matter), and then each of `reads`.
    """

    table: np.ndarray
    reads: tuple[str, ...] = ()

    def at(self, t: int, values: Mapping[str, Any]) -> Any:
        return self.table[(min(t, len(self.table) - 1), *(values[name] for name in self.reads))]


def scheduled(network: Network, do: Any, inputs: Any) -> dict[str, Setting]:
    """A `do` schedule together with the inputs. A list needs no entry for slice `horizon`."""
    for key in entries(inputs, "inputs"):
        if (variable := cell_named(network, key)[0]).role != "input":
            raise Error(
                f"{variable.name} is {variable.role} and no input; set it in a fixed schedule instead"
            )
    do, inputs, horizon = entries(do, "a schedule"), entries(inputs, "inputs"), network.horizon
    if both := do.keys() & inputs.keys():
        raise Error(f"{both.pop()} is set both by the strategy and as an input")
    given = {}
    for key, value in {**inputs, **do}.items():
        variable, t = cell_named(network, key)
        listed = np.iterable(value) and not isinstance(value, str | Mapping)
        if horizon is None and (listed or t is not None):
            raise Error(
                f"a schedule by slice for {variable.name} needs a horizon; give one value, or set horizon"
            )
        if listed and variable.static:
            raise Error(f"{variable.name} is static, so it takes one value and not a list")
        if listed and t is None:
            value = list(value)
            if len(value) - (horizon or 0) not in (0, 1):
                raise Error(
                    f"the list for {variable.name} has {len(value)} values, but the horizon is {horizon}"
                )
            value += [None] * (len(value) == horizon)
        given[key] = value
    return {name: Setting(values[0]) for name, values in schedule(network, given, (horizon or 0) + 1).items()}


def completed(network: Network, settings: Mapping[str, Setting]) -> dict[str, Setting]:
    """With the `default` of each input and rule-less action, wherever nothing sets it."""
    filled = dict(settings)
    for name in network.given:
        default = network.variables[name].default
        setting = settings.get(name, Setting(np.full(1, np.nan)))
        if default is not None:
            setting = Setting(np.where(np.isnan(setting.table), default, setting.table), setting.reads)
        filled[name] = setting
    return filled


def is_read(network: Network, name: str) -> bool:
    readers = (*network.rules.values(), *network.rewards, *network.requirements, *network.reveals)
    return any(parent.variable == name for reader in readers for parent in reader.parents)  # type: ignore[attr-defined]


def unset_action(network: Network, name: str, t: int | None) -> Error:
    return unset_error(network, name, "in some slice" if t is None else f"in slice {t}", ", value a plan")


class Function:
    """A strategy in Python. It is given what its parameters name: `t`, a variable of the current slice,
    `history` (the subject's rows so far) or `belief` (the last row of their filter). A lone parameter of any
    other name is the history."""

    def __init__(self, bound: Bound, function: Callable[..., Any]) -> None:
        network = bound.network
        self.bound, self.network, self.function = bound, network, function
        self.actions = network.named("action")
        shown = {*network.named("observed"), *network.named("input"), *(r.variable for r in network.reveals)}
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):
            raise Error(f"cannot tell which arguments the strategy {function!r} takes") from None
        parameters = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        known = {"t", *PAST, *shown}
        used = [p for p in parameters if p.name in known or p.default is p.empty]
        self.reads = {p.name: p.name for p in used}
        self.positional = [p.name for p in used if p.kind == p.POSITIONAL_ONLY]
        for name in [name for name in self.reads if name not in known]:
            if (
                name in network.variables
                or "history" in self.reads.values()
                or len(used) > 1 + ("t" in self.reads)
            ):
                raise Error(
                    f"a strategy cannot be given {name!r}; its parameters may be t, history, belief, "
                    f"or a variable that the planner sees ({', '.join(sorted(shown)) or 'there is none'})"
                )
            self.reads[name] = "history"

    @property
    def remembers(self) -> bool:
        return any(name in PAST for name in self.reads.values())

    def __call__(self, view: Mapping[str, Any]) -> tuple[float, ...]:
        """The position of each action, or NaN for one that is left to its rule or default."""
        arguments = {name: view[meaning] for name, meaning in self.reads.items()}
        choice = self.function(*(arguments.pop(name) for name in self.positional), **arguments)
        choice = getattr(choice, "action", choice)
        if not isinstance(choice, Mapping):
            if len(self.actions) != 1 or choice is None:
                raise Error(
                    f"a strategy must return a dict of actions ({', '.join(self.actions)}), not {choice!r}"
                )
            choice = {self.actions[0]: choice}
        for name in choice:
            if variable_named(self.network, name).role != "action":
                raise Error(f"a strategy may choose only actions, and {name} is none")
        return tuple(
            math.nan if choice.get(name) is None else encode_value(self.network.variables[name], choice[name])
            for name in self.actions
        )

    def steady(self, view: Mapping[str, Any], calls: int) -> tuple[float, ...] | None:
        """The answer, or None if repeated calls differ."""
        first, *others = (self(view) for _ in range(max(2, calls)))
        return first if all(np.array_equal(first, other, equal_nan=True) for other in others) else None

    def tabulated(self) -> dict[str, Setting] | None:
        """Its choices as tables, if it reads only t and finite variables that are always known."""
        network, names = self.network, tuple(name for name in self.reads.values() if name != "t")
        if "t" in self.reads and network.horizon is None:
            raise Error("a strategy that reads t needs a horizon")
        known = {*network.named("observed"), *network.named("input")}
        if not all(name in known and network.is_finite(name) for name in names):
            return None
        axes = [
            range(network.horizon or 1 if "t" in self.reads else 1),
            *(network.domain(n).values for n in names),
        ]
        shape = tuple(len(axis) for axis in axes)  # type: ignore[arg-type]
        if math.prod(shape) > MOST_CALLS:
            return None
        choices = []
        for point in itertools.product(*axes):  # type: ignore[call-overload]
            try:
                choices.append(self.steady(dict(zip(("t", *names), point)), TRIALS // math.prod(shape)))
            except (Error, LookupError):
                # The point may be one that never comes up; following the cohort will tell.
                return None
            if choices[-1] is None:
                return None
        table = np.array(choices, float).reshape(*shape, len(self.actions))
        return {name: Setting(table[..., i], names) for i, name in enumerate(self.actions)}
