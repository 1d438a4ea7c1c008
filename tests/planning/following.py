"""Following a plan through every history of the oracle's flat POMDP, as a user would: by asking it."""

import numpy as np


def labelled(network, seen):
    """What a user would record: labels, and for a real or a count, a number in its interval."""
    cells = {}
    for name, position in seen:
        variable = network.variables[name]
        if variable.domain:
            cells[name] = variable.domain.values[position]
        else:
            border = variable.cuts[position - 1] if position else variable.cuts[0] - 1e-3
            cells[name] = (
                border if variable.kind == "real" else int((np.ceil if position else np.floor)(border))
            )
    return cells


def chosen(oracle, advice):
    action = frozenset(
        (name, oracle.network.domain(name).values.index(value)) for name, value in advice.action.items()
    )
    return oracle.action_sets.index(action)


def earned(oracle, plan):
    """The expected total of taking each recommendation."""
    network = oracle.network

    def onward(t, belief, advice):
        assert chosen(oracle, advice) in oracle.allowed(t, belief)
        beliefs, parts = oracle.step(t, belief, oracle.action_sets[chosen(oracle, advice)])
        later = sum(
            oracle.final(after).sum()
            if t + 1 == network.horizon
            else onward(t + 1, after, advice.after(labelled(network, seen)))
            for seen, after in beliefs.items()
        )
        return parts.sum() + network.discount * later

    return sum(
        onward(0, belief, plan.recommend(labelled(network, seen))) for seen, belief in oracle.start().items()
    )
