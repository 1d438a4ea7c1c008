"""A cohort simulated under any strategy, on the model's own rules."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..codegen.pomdp import compiled_terms
from ..inference.noise import Fresh
from ..inference.settings import unset_error
from ..inference.stepping import Stepper
from ..network.bound import Bound
from ..network.expressions import Parent
from ..network.ir import Network
from ..runtime.pomdp_layout import Term
from ..runtime.pomdp_tables import term_amount
from .flows import breach
from .strategies import Setting, is_read, unset_action

Arrays = dict[str, np.ndarray]
# From the slice and what each run has seen in it (-1 for what is hidden) to the positions of some actions.
Chooser = Callable[[int, Arrays, Arrays], Mapping[str, Any]]


@dataclass(frozen=True, eq=False)
class Slice:
    """Every variable's values in each run, and what each part earned in the slice or on the way into it."""

    t: int
    values: Arrays
    earned: np.ndarray


def simulate(
    bound: Bound,
    settings: Mapping[str, Setting],
    chooser: Chooser | None,
    binding: tuple[int, ...],
    slices: int,
    noise: Fresh,
) -> Iterator[Slice]:
    """`slices` decisions, and the slice after them. Earnings are discounted to slice 0."""
    network, layout = bound.network, compiled_terms(bound.network)
    actions, (runs,) = network.named("action"), noise.shape
    stepper = Stepper(network, _sampled_params(bound, settings, chooser))
    stepper.carried |= earlier_parents(network)
    needed = [name for name in network.given if is_read(network, name) and network.is_finite(name)]
    past, chosen = stepper.origin(), Arrays()
    for t in range(slices + 1):
        fixed = {name: np.asarray(s.at(t, {})) for name, s in settings.items() if not s.reads}
        values = stepper.given(fixed)

        def amount(term: Term, t: int = t, past: Arrays = past, values: Arrays = values) -> np.ndarray:
            parents = [values[arc.variable] if arc.lag == "now" else past[arc.name] for arc in term.parents]
            return term_amount(layout, term, bound.params, t, parents)

        for name in needed:
            if name not in actions and (values[name] < 0).any() and (t < slices or _read_now(network, name)):
                raise unset_error(network, name, f"in slice {t}")
        for rule in stepper.rules(t):
            if rule.children[0] not in actions:
                values |= stepper.draw(rule, t, past, values, fixed, noise)
        if t < slices:
            fixed |= {name: s.at(t, values) for name, s in settings.items() if s.reads}
            if chooser:
                reveals = [term for term in layout.reveals if term.timing == ("later" if t else "first")]
                seen = _seen(network, values, [(term.name, amount(term)) for term in reveals], runs)
                for name, choice in chooser(t, seen, chosen).items():
                    fixed[name] = np.where(np.isnan(choice), fixed.get(name, np.nan), choice)
            values |= stepper.given({name: fixed[name] for name in actions if name in fixed})
            if blank := [name for name in needed if name in actions and (values[name] < 0).any()]:
                raise unset_action(network, blank[0], t)
            for rule in stepper.rules(t):
                if rule.children[0] in actions:
                    values |= stepper.draw(rule, t, past, values, fixed, noise)
            chosen = {name: np.broadcast_to(values[name], runs) for name in actions}
            for number in binding:
                if not amount(layout.requirements[number]).all():
                    raise breach(network, number, t)
        earned = np.zeros((runs, len(layout.parts)))
        due = {"slice": t < slices, "transition": t > 0, "final": t == network.horizon}
        for term in layout.rewards:
            if due[term.timing]:
                weight = network.discount ** (t - (term.timing == "transition"))
                earned[:, layout.parts.index(term.name)] += weight * amount(term)
        yield Slice(t, values, earned)
        if t < slices:
            past = stepper.advance(past, values)


def earlier_parents(network: Network) -> dict[str, Parent]:
    """What rewards and `observe` lines read of earlier slices, which the rules alone may not carry on."""
    headers = [*(r.parents for r in network.rewards), *(r.parents for r in network.reveals)]
    return {str(p): p for parents in headers for p in parents if p.lag != "now"}


def _read_now(network: Network, name: str) -> bool:
    """Whether the last slice reads this input."""
    rules = [rule for rule in network.later if network.variables[rule.children[0]].role != "action"]
    rewards = [reward for reward in network.rewards if reward.timing != "slice"]
    return any(p.variable == name and p.lag == "now" for r in (*rules, *rewards) for p in r.parents)  # type: ignore[attr-defined]


def _sampled_params(bound: Bound, settings: Mapping[str, Setting], chooser: Chooser | None) -> Any:
    """A behaviour rule that is never followed needs no fitted values."""
    network = bound.network

    def followed(name: str) -> bool:
        if network.variables[name].role != "action":
            return True
        return chooser is None and (
            name not in settings or np.isnan(settings[name].table[: network.horizon]).any()
        )

    readers = [*(rule for rule in network.rules.values() if followed(rule.children[0])), *network.rewards]
    return bound.fitted_params({name for r in readers for name in network.parameters_of(r)})  # type: ignore[arg-type]


def _seen(network: Network, values: Arrays, reveals: list[tuple[str, np.ndarray]], runs: int) -> Arrays:
    seen = {name: values[name] for name in (*network.named("input"), *network.named("observed"))}
    for name, holds in reveals:
        seen[name] = np.where(holds, values[name], seen.get(name, -1))
    return {name: np.broadcast_to(column, runs) for name, column in seen.items()}
