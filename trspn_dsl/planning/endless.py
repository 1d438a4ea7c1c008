"""Valuing the belief graph of a model with no horizon, and finding where its best policy spends its time."""

from typing import Any

import numpy as np

from .linear import policy_value
from .upper import Layer


def _transitions(layer: Layer) -> tuple[np.ndarray, Any]:
    """A pair's bound is the first of these plus the second, a sparse matrix, times the nodes' bounds."""
    from scipy.sparse import csr_array

    layer.tips.tidy()
    tips, mass = layer.tips, layer.discount * layer.tip_mass.rows
    constants = layer.pair_reward.rows + np.bincount(
        layer.tip_pair.rows, mass * tips.constant.rows, len(layer.pair_node)
    )
    owners, parts = tips.owner.rows, slice(None)
    matrix = csr_array(
        (tips.weight.rows * mass[owners], (layer.tip_pair.rows[owners], tips.node.rows[parts])),
        shape=(len(constants), len(layer.row)),
    )
    layer.graph.space.budget.count(150, 60 * len(owners))
    return constants, matrix


def settle(layer: Layer, tolerance: float) -> None:
    """Lower the bounds to the graph's own value, or to within about `tolerance` of it."""
    budget = layer.graph.space.budget
    if not len(layer.pair_node):
        return
    constants, matrix = _transitions(layer)
    nodes = np.arange(len(layer.row))
    cells = layer.pair_action.rows * len(nodes) + layer.pair_node.rows
    hopes = layer.hopes.rows.T.copy()
    shrink = float(matrix.sum(axis=1).max())

    def backed_up(bounds: np.ndarray) -> np.ndarray:
        budget.count(12, 3 * matrix.nnz + 10 * len(cells) + 2 * hopes.size)
        values = hopes.copy()
        values.put(cells, np.minimum(hopes.take(cells), constants + matrix @ bounds))
        return values

    bounds = layer.upper.rows.copy()
    for sweep in range(SWEEPS):
        budget.check()
        hopes = backed_up(bounds)
        before, bounds = bounds, hopes.max(axis=0)
        if (before - bounds).max() <= tolerance * max(1 - shrink, 0.001):
            break
        if sweep % 8 == 7 and 0.96 < shrink < 1:
            guess, values = bounds, hopes
            for _ in range(6):
                actions = values.argmax(axis=0)
                pairs = layer.pair.rows[nodes, actions]
                live = (pairs >= 0) & (
                    (constants + matrix @ guess)[pairs] <= hopes[actions, nodes] + tolerance
                )
                chosen = matrix[pairs]
                chosen.data *= np.repeat(live, np.diff(chosen.indptr))
                rewards = np.where(live, constants[pairs], hopes[actions, nodes])
                guess = policy_value(chosen.__matmul__, rewards, guess, budget)
                budget.count(1500, 150 * chosen.nnz + 500 * len(nodes))
                values = backed_up(guess)
                excess = max((values.max(axis=0) - guess).max(), 0) / (1 - shrink)
                if excess <= tolerance:
                    break
            bounds = np.minimum(bounds, guess + excess)
            if excess <= tolerance:
                hopes = backed_up(bounds)
                break
    layer.hopes.rows[:] = hopes.T
    layer.upper.rows[:] = hopes.max(axis=0)


SWEEPS = 60


def occupancy(layer: Layer, arriving: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The discounted visits to each node, roughly, when each node deals its flow to action sets by `shares`."""
    from scipy.sparse import csr_array

    taken = shares[layer.pair_node.rows, layer.pair_action.rows]
    pairs = np.flatnonzero(taken > 0)
    owners, tips = layer.tips_of(pairs)
    positions, nodes, weights = layer.tips.of(tips)
    flows = weights * (layer.discount * taken[pairs][owners] * layer.tip_mass.rows[tips])[positions]
    matrix = csr_array(
        (flows, (nodes, layer.pair_node.rows[pairs][owners][positions])), shape=(len(arriving),) * 2
    )
    total, wave, reached = arriving.copy(), arriving, 0
    for sweep in range(1, 1 << 20):
        before, wave = wave.sum(), matrix @ wave
        total += wave
        if sweep % 8 == 0:
            if reached == (reached := np.count_nonzero(total)) and (sweep >= 24 or wave.sum() < 0.02):
                break
    layer.graph.space.budget.count(150 + 8 * sweep, (60 + 3 * sweep) * len(flows))
    # Later waves are taken to fade as the last one did.
    fading = min(wave.sum() / max(before, 1e-300), 0.999)
    return total + wave * fading / (1 - fading)
