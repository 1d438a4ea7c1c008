"""Which variables a planner has to follow: what crosses time, and matters to something seen or earned."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..network.expressions import Expr, Number, Parent
from ..network.ir import Network, Reward, Rule

# Up to this many states, rewards are kept in their own slice even though that widens the state.
ROOMY = 64


@dataclass(frozen=True)
class Reduction:
    """`needed` holds the rules that are not barren. `ahead` holds the rewards whose mean is taken on the way
    into their slice, which spares the state the variables that they read."""

    visible: tuple[str, ...]
    hidden: tuple[str, ...]
    needed: tuple[Rule, ...]
    ahead: frozenset[Reward]


def chance_rules(network: Network, rules: Iterable[Rule]) -> tuple[Rule, ...]:
    """The planner chooses the actions, so their behaviour rules are cut."""
    return tuple(rule for rule in rules if network.variables[rule.children[0]].role != "action")


def needed_rules(network: Network) -> tuple[Rule, ...]:
    rules = chance_rules(network, network.rules.values())
    needed = {*network.named("observed"), *(reveal.variable for reveal in network.reveals)}
    needed.update(parent.variable for reward in network.rewards for parent in reward.parents)
    rules_of: dict[str, list[Rule]] = {}
    for rule in rules:
        for child in rule.children:
            rules_of.setdefault(child, []).append(rule)
    pending = list(needed)
    while pending:
        read = {parent.variable for rule in rules_of.get(pending.pop(), ()) for parent in rule.parents}
        pending += read - needed
        needed |= read
    return tuple(rule for rule in rules if needed.intersection(rule.children))


def planning_parameters(network: Network) -> tuple[str, ...]:
    """Those that a plan depends on; a behaviour rule's do not count."""
    conditions = [r.condition for r in network.reveals] + [r.condition for r in network.requirements]
    readers: list[Rule | Reward | Expr] = [*needed_rules(network), *network.rewards, *conditions]
    return tuple(sorted({name for reader in readers for name in network.parameters_of(reader)}))


def reduce_state(network: Network) -> Reduction:
    def chance(parents: Iterable[Parent], lag: str) -> set[str]:
        names = {parent.variable for parent in parents if parent.lag == lag}
        return {name for name in names if network.variables[name].role in ("hidden", "observed")}

    needed = needed_rules(network)
    readers: list[Rule | Reward] = [*needed, *network.rewards]
    state = set().union(*(chance(reader.parents, "prev") for reader in readers))
    state = state.union(*(chance(requirement.parents, "now") for requirement in network.requirements))
    own_slice = [reward for reward in network.rewards if reward.timing != "transition"]
    for reward in own_slice:
        # The action is chosen after its slice has been seen, so this mean cannot be taken beforehand.
        if any(network.variables[parent.variable].role == "action" for parent in reward.parents):
            state |= chance(reward.parents, "now")
    wider = state.union(*(chance(reward.parents, "now") for reward in own_slice))
    if network.joint_states(wider) <= ROOMY:
        state = wider
    always = {r.variable for r in network.reveals if r.condition == r.initially == Number(1.0)}
    known = {*network.named("observed"), *always}
    return Reduction(
        visible=tuple(name for name in network.variables if name in state and name in known),
        hidden=tuple(name for name in network.variables if name in state and name not in known),
        needed=needed,
        ahead=frozenset(reward for reward in own_slice if not chance(reward.parents, "now") <= state),
    )
