"""Valuing the belief graph of a model with no horizon, and finding where its best policy spends its time."""

from typing import Any

import numpy as np

from .budget import Budget
from .linear import policy_value
from .upper import Layer

SWEEPS = 60


class _Graph:
    """A layer as a decision process. A pair's bound is `constants + matrix @ bounds`."""

    def __init__(self, layer: Layer, budget: Budget) -> None:
        from scipy.sparse import csr_array

        layer.tips.tidy()
        tips, mass, pairs = layer.tips, layer.discount * layer.tip_mass.rows, layer.tip_pair.rows
        self.budget, self.pair = budget, layer.pair.rows
        self.constants = layer.pair_reward.rows + np.bincount(
            pairs, mass * tips.constant.rows, len(layer.pair_node)
        )
        self.matrix = csr_array(
            (tips.weight.rows * mass[tips.owner.rows], (pairs[tips.owner.rows], tips.node.rows)),
            shape=(len(self.constants), len(self.pair)),
        )
        self.cells = layer.pair_action.rows.astype(np.intp) * len(self.pair) + layer.pair_node.rows
        budget.count(150, 60 * len(tips.owner))

    def values(self, hopes: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """Action sets x nodes: each pair's bound given the nodes' `bounds`, and `hopes` where there is no pair."""
        self.budget.check()
        self.budget.count(12, 3 * self.matrix.nnz + 10 * len(self.cells) + 3 * hopes.size)
        values = hopes.copy()
        values.put(self.cells, self.constants + self.matrix @ bounds)
        return values

    def solved(self, hopes: np.ndarray, bounds: np.ndarray, tolerance: float) -> np.ndarray:
        """Bounds by policy iteration, raised by the most that its last change could add up to."""
        nodes, shrink = np.arange(len(bounds)), float(self.matrix.sum(axis=1).max())
        best, values = bounds, self.values(hopes, bounds)
        for _ in range(10 if shrink < 1 else 0):
            actions = values.argmax(axis=0)
            pairs = self.pair[nodes, actions]
            chosen = self.matrix[pairs]
            chosen.data *= np.repeat(pairs >= 0, np.diff(chosen.indptr))
            rewards = np.where(pairs >= 0, self.constants[pairs], hopes[actions, nodes])
            bounds = policy_value(self._counted(chosen), rewards, bounds, self.budget)
            values = self.values(hopes, bounds)
            excess = max((values.max(axis=0) - bounds).max(), 0) / (1 - shrink)
            best = np.minimum(best, bounds + excess)
            if excess <= tolerance:
                break
        return best

    def _counted(self, matrix: Any) -> Any:
        def step(bounds: np.ndarray) -> np.ndarray:
            self.budget.count(20, 3 * matrix.nnz + 10 * len(bounds))
            return matrix @ bounds

        return step


def settle(layer: Layer, tolerance: float) -> None:
    """Lower the bounds to the graph's own value, or to within about `tolerance` of it."""
    space = layer.graph.space
    if not len(layer.pair_node):
        return
    graph, hopes, bounds = _Graph(layer, space.budget), layer.hopes.rows.T.copy(), layer.upper.rows
    solving = space.patient and layer.discount < 1
    if solving:
        bounds = graph.solved(hopes, bounds, tolerance)
    for _ in range(5 if solving else SWEEPS):
        np.minimum(hopes, graph.values(hopes, bounds), out=hopes)
        before, bounds = bounds, hopes.max(axis=0)
        if (before - bounds).max() <= tolerance * max(1 - layer.discount, 0.01):
            break
    layer.hopes.rows[:] = hopes.T
    layer.upper.rows[:] = bounds


def occupancy(layer: Layer, arriving: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The discounted visits to each node, roughly, when each node deals its flow to action sets by `shares`."""
    from scipy.sparse import csr_array

    taken = shares[layer.pair_node.rows, layer.pair_action.rows]
    pairs = np.flatnonzero(taken > 0)
    owners, tips = layer.tips_of(pairs)
    positions, nodes, weights = layer.tips.of(tips)
    flows = weights * (layer.discount * taken[pairs][owners] * layer.tip_mass.rows[tips])[positions]
    sources = layer.pair_node.rows[pairs][owners][positions]
    matrix = csr_array((flows, (nodes, sources)), shape=(len(arriving), len(arriving)))
    total, wave, reached, sweeps = arriving.copy(), arriving, -1, 0
    while reached < (reached := int(np.count_nonzero(total))) or (sweeps < 24 and wave.sum() > 0.02):
        for _ in range(8):
            before, wave = wave, matrix @ wave
            total += wave
        sweeps += 8
    layer.graph.space.budget.count(150 + 8 * sweeps, (60 + 3 * sweeps) * len(flows))
    # Later waves are taken to fade as the last one did.
    fading = min(wave.sum() / max(before.sum(), 1e-300), 0.999)
    return total + wave * fading / (1 - fading)
