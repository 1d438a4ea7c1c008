"""Any model with actions as a Gymnasium environment.

It draws from the rules themselves, so it also takes the models that planning refuses: those with real
parents, with readings that have no cuts, or with more states than could be listed.
"""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import Error, PlanningError, Span
from ..extras import need
from ..inference.noise import Fresh
from ..inference.settings import encode_array, entries, variable_named
from ..inference.stepping import Arrays, Stepper
from ..network import interpret
from ..network.bound import Bound
from ..network.expressions import Expr, Parent
from ..network.ir import Reward, Rule, Variable
from ..pomdp.reduction import needed_rules, planning_parameters
from ..runtime.pomdp_process import part_weights
from .rollouts import earlier_parents

if TYPE_CHECKING:
    import gymnasium
else:
    gymnasium = need("gymnasium", "gym")

# Gymnasium's checker objects to a Box without bounds.
_LARGEST = 1e300


class Environment(gymnasium.Env):
    """An action is a position in `actions`, and an observation a dict of what the planner would see.

    Rewards are not discounted, except that the final reward is weighed by `discount` and paid with the last
    step. The total of `discount ** t * reward` is thus what `solve` and `value` measure.
    """

    def __init__(
        self,
        model: Bound,
        inputs: Mapping[str, Any] | None = None,
        weights: Mapping[str, float] | None = None,
    ) -> None:
        network = self.network = model.network
        names = network.named("action")
        if not names:
            raise Error(f"{network.source.file} has no action, so there is nothing for an agent to choose")
        count = network.joint_states(names)
        network.limits.require("action_sets", count, f"{', '.join(names)} give {count:,} action sets")
        self.discount, self.horizon = network.discount, network.horizon
        self.actions = [
            dict(zip(names, chosen)) for chosen in product(*(network.domain(n).values for n in names))
        ]
        self._choices = [dict(zip(names, at)) for at in np.ndindex(*(len(network.domain(n)) for n in names))]
        parts = list(dict.fromkeys(reward.name for reward in network.rewards))
        self._weights = dict(zip(parts, part_weights(parts, weights).tolist()))
        self._inputs = self._encoded_inputs(entries(inputs, "inputs"))
        self._params = model.fitted_params(planning_parameters(network))
        self._stepper = Stepper(
            network, self._params, {c for rule in needed_rules(network) for c in rule.children}
        )
        self._stepper.carried |= earlier_parents(network)
        self._masks: dict[tuple, np.ndarray] = {}
        self._timed = any(network.reads_time(requirement.condition) for requirement in network.requirements)
        self._t: int | None = None

        self._shown = [*network.named("observed"), *dict.fromkeys(r.variable for r in network.reveals)]
        spaces = {name: _space(network.variables[name]) for name in self._shown}
        self._clocked = "t" not in spaces and (bool(self.horizon) or not spaces)
        if self._clocked:
            spaces["t"] = gymnasium.spaces.Discrete((self.horizon or 0) + 1)
        self.observation_space = gymnasium.spaces.Dict(list(spaces.items()))
        self.action_space = gymnasium.spaces.Discrete(count)
        options = {"model": model, "inputs": inputs, "weights": weights}
        self.spec = gymnasium.envs.registration.EnvSpec(
            "trspn/Model-v0", f"{__name__}:Environment", kwargs=options
        )

    def _encoded_inputs(self, given: Mapping[str, Any]) -> dict[str, np.ndarray]:
        network = self.network
        for name in given:
            if variable_named(network, name).role != "input":
                raise Error(f"{name} is not an input of {network.name}")
        encoded = {}
        for variable in (network.variables[name] for name in network.named("input")):
            values = encode_array(variable, given.get(variable.name))
            if values.ndim > (not variable.static):
                raise Error(
                    f"{variable.name} takes one value{'' if variable.static else ', or a list by slice'}"
                )
            if variable.default is not None:
                values = np.where(np.isnan(values), variable.default, values)
            if np.isnan(values).any() and (variable.domain or variable.name not in given):
                raise Error(f"the input {variable.name} has no value; give it with inputs=")
            encoded[variable.name] = values
        return encoded

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        self._arrive(0, self._stepper.origin())
        return self._observation(), {"action_mask": self.action_masks()}

    def step(self, action: Any) -> tuple[dict, float, bool, bool, dict]:
        """An action set that `require` forbids is replaced by the first allowed one; `info["action"]` tells."""
        t = self._t
        if t is None or t == self.horizon:
            raise Error("the episode has not begun or has ended; call reset() first")
        if not self.action_space.contains(action):
            raise Error(f"an action is a whole number from 0 to {len(self.actions) - 1}, not {action!r}")
        mask = self.action_masks()
        taken = int(action) if mask[int(action)] else int(mask.argmax())
        self._values |= {name: np.array(at) for name, at in self._choices[taken].items()}
        parts = dict.fromkeys(self._weights, 0.0)
        self._earn(parts, "slice", 1)
        self._arrive(t + 1, self._stepper.advance(self._past, self._values))
        self._earn(parts, "transition", 1)
        if ended := t + 1 == self.horizon:
            self._earn(parts, "final", self.discount)
        reward = float(sum(self._weights[name] * amount for name, amount in parts.items()))
        info = {"action": dict(self.actions[taken]), "rewards": parts, "action_mask": self.action_masks()}
        return self._observation(), reward, ended, False, info

    def action_masks(self) -> np.ndarray:
        """1 for each action set that is allowed now. `action_space.sample(mask)` takes it."""
        requirements = self.network.requirements
        if not requirements or self._t == self.horizon:
            return np.full(len(self.actions), self._t != self.horizon or self._t is None, np.int8)
        parents = [p for r in requirements for p in r.parents if p.variable not in self._choices[0]]
        key = (self._t * self._timed, *self._read(parents).values())  # type: ignore[operator]
        if key not in self._masks:
            mask = [
                all(self._compute(r.condition, r.parents, r.span, at) for r in requirements)
                for at in self._choices
            ]
            if not any(mask):
                raise PlanningError(
                    f"{requirements[-1].span}: no action set meets every `require` in slice {self._t}"
                )
            self._masks[key] = np.array(mask, np.int8)
        return self._masks[key].copy()

    def _arrive(self, t: int, past: Arrays) -> None:
        fixed = {}
        for name, values in self._inputs.items():
            # The last slice has no decision, so a list may end before it unless a rule there reads it.
            if values.ndim and t >= len(values) and (t != self.horizon or self._read_on_arrival(name)):
                raise Error(f"{name} is needed in slice {t}, but its list has only {len(values)} values")
            fixed[name] = values[min(t, len(values) - 1)] if values.ndim else values
        self._t, self._past = t, past
        self._values = self._stepper.step(t, past, fixed, Fresh(self.np_random, (1,)))

    def _read_on_arrival(self, name: str) -> bool:
        readers: tuple[Rule | Reward, ...] = (
            *needed_rules(self.network),
            *(r for r in self.network.rewards if r.timing != "slice"),
        )
        return any(Parent(name) in reader.parents for reader in readers)

    def _read(self, parents: Iterable[Parent]) -> dict[Parent, float]:
        return {
            p: (self._values[p.variable] if p.lag == "now" else self._past[str(p)]).item() for p in parents
        }

    def _compute(
        self,
        what: Reward | Expr,
        parents: Iterable[Parent],
        span: Span,
        chosen: Mapping[str, int] | None = None,
    ) -> float:
        values: dict[Parent, float] = {Parent(name): at for name, at in (chosen or {}).items()}
        values |= self._read(parent for parent in parents if parent not in values)
        context = interpret.Context(self.network, self._params, self._t or 0, values)
        try:
            return (interpret.amount if isinstance(what, Reward) else interpret.evaluate)(what, context)  # type: ignore[arg-type]
        except interpret.Undefined as error:
            raise Error(f"{span}: in slice {self._t}, {error}") from None

    def _earn(self, parts: dict[str, float], timing: str, weight: float) -> None:
        for reward in self.network.rewards:
            if reward.timing == timing:
                parts[reward.name] += weight * self._compute(reward, reward.parents, reward.span)

    def _observation(self) -> dict[str, Any]:
        revealed = {
            r.variable
            for r in self.network.reveals
            if self._compute(r.condition if self._t else r.initially, r.parents, r.span)
        }
        seen: dict[str, Any] = {}
        for name in self._shown:
            variable, value = self.network.variables[name], self._values[name].item()
            if variable.domain:
                hidden = variable.role == "hidden" and name not in revealed
                seen[name] = np.int64(len(variable.domain) if hidden else value)
            elif variable.cuts:
                seen[name] = np.int64(np.searchsorted(variable.cuts, value, side="right"))
            else:
                seen[name] = np.array([value], float)
        return {**seen, "t": np.int64((self._t or 0) * bool(self.horizon))} if self._clocked else seen


def _space(variable: Variable) -> "gymnasium.Space":
    """A hidden variable has one more value, which means that it is not shown."""
    if variable.domain:
        return gymnasium.spaces.Discrete(len(variable.domain) + (variable.role == "hidden"))
    if variable.cuts:
        return gymnasium.spaces.Discrete(len(variable.cuts) + 1)
    return gymnasium.spaces.Box(0 if variable.kind == "count" else -_LARGEST, _LARGEST, (1,), np.float64)
