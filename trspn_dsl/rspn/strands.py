"""The parts of a network that are independent given the data, and so need never be held together."""

from collections.abc import Collection

from ..network.ir import Network


def strands(network: Network, summed: Collection[str], interface: Collection[str]) -> list[frozenset[str]]:
    """The variables that have a rule, grouped by the arcs that the data does not cut.

    `summed` are the variables that may be an axis within a slice, and `interface` those that cross time as one.
    Groups that carry nothing across time join the first, since a pass of their own would cost more than it saves.
    """
    groups = {child: frozenset(rule.children) for rule in network.first for child in rule.children}
    for rule in network.rules.values():
        uncut = [p.variable for p in rule.parents if p.variable in (summed if p.lag == "now" else interface)]
        joined = frozenset[str]().union(*(groups[name] for name in (*rule.children, *uncut)))
        groups.update(dict.fromkeys(joined, joined))
    others = [group for group in dict.fromkeys(groups.values()) if not group.isdisjoint(interface)][1:]
    return [frozenset(groups).difference(*others), *others]
