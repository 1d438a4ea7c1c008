"""The dense tables of an imported model, read straight from its arrays."""

import numpy as np

from trspn_dsl.network.expressions import Point


def _dense(model, node, axes, tail, rename=str):
    sizes = [len(model.network.domain(axis.removeprefix("prev(").rstrip(")"))) for axis in axes]
    table = np.zeros(sizes + tail)
    for cell in np.ndindex(*sizes):
        at = {parent: cell[axes.index(rename(parent))] for parent in node.parents}
        case = next(
            case
            for case in node.cases
            if all(pattern is None or at[parent] in pattern for parent, pattern in zip(at, case.patterns))
        )
        if tail and isinstance(case.result, Point):
            table[cell][int(case.result.value.value)] = 1
        else:
            read = case.result if tail else case.result.value
            table[cell] = model.params[read.name][tuple(at[parent] for parent in read.indices)]
    return table


def probabilities(model, key, *axes):
    rule = model.network.rules[key]
    return _dense(model, rule, axes, [len(model.network.domain(rule.children[0]))])


def amounts(model, *axes):
    """The sum of the rewards of one step, with `axes` spelled as a transition reward's parents."""
    return sum(
        _dense(model, reward, axes, [], str if reward.timing == "transition" else "prev({})".format)
        for reward in model.network.rewards
    )
