"""What rules a network out as a POMDP, whatever its parameters."""

from collections.abc import Iterator, Sequence

from ..errors import PlanningError
from ..network.ir import Network, Reward, Rule
from .reduction import Reduction, needed_rules, reduce_state


def refusals(network: Network) -> list[str]:
    """Each reason why the network cannot be planned with, starting with its place."""
    return [*_real_variables(network), *without_horizon(network)]


def plannable(network: Network) -> Reduction:
    """The reduced state, or an error that gives every refusal or the limit that is passed."""
    if reasons := refusals(network):
        raise PlanningError("\n".join(reasons))
    reduction = reduce_state(network)
    _within(network, "action_sets", network.named("action"), "action sets")
    _within(network, "interface", reduction.visible + reduction.hidden, "states to plan over")
    if network.horizon is not None:
        network.limits.require(
            "slices", network.horizon, f"{network.source.file} has the horizon {network.horizon:,}"
        )
    return reduction


def _within(network: Network, limit: str, names: Sequence[str], what: str) -> None:
    if names:
        count = network.joint_states(names)
        shown = ", ".join(names[:12]) + f" and {len(names) - 12} more" * (len(names) > 12)
        amount = f"{count:,}" if count < 10**30 else f"about 2^{count.bit_length() - 1}"
        network.limits.require(
            limit, count, f"{network.variables[names[-1]].span}: {shown} give {amount} {what}"
        )


def _real_variables(network: Network) -> Iterator[str]:
    reals = [name for name in network.named("observed") if not network.is_finite(name)]
    for name in reals:
        variable = network.variables[name]
        if not variable.cuts:
            yield (
                f"{variable.span}: a plan cannot branch on the {variable.kind} variable {name}; "
                "add `cuts [...]` to its declaration, to say which intervals the planner sees"
            )
    readers: list[Rule | Reward] = [*needed_rules(network), *network.rewards]
    for reader in readers:
        for name in dict.fromkeys(parent.variable for parent in reader.parents if parent.variable in reals):
            use = (
                f"is a parent of {reader.key}"
                if isinstance(reader, Rule)
                else f"feeds the reward {reader.name}"
            )
            yield (
                f"{reader.span}: the {network.variables[name].kind} variable {name} {use}, which planning cannot "
                "follow; declare it with labels and `cuts`, so that it is finite"
            )


def without_horizon(network: Network) -> Iterator[str]:
    if network.horizon is not None:
        return
    remedy = "add a `horizon` line, or give one with --set horizon=N"
    timed = [(r.span, f"the rule of {r.key}") for r in needed_rules(network) if network.reads_time(r)]
    timed += [(r.span, f"the reward {r.name}") for r in network.rewards if network.reads_time(r)]
    timed += [(r.span, f"`observe {r.variable}`") for r in network.reveals if network.reads_time(r.condition)]
    timed += [(r.span, "`require`") for r in network.requirements if network.reads_time(r.condition)]
    for span, what in dict.fromkeys(timed):
        yield f"{span}: {what} reads t, so planning needs a horizon; {remedy}"
    for reward in network.rewards:
        if reward.timing == "final":
            yield f"{reward.span}: the final reward {reward.name} is never earned without a horizon; {remedy}"
