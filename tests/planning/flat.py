"""Random flat POMDPs, with their values from the arrays alone."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

import trspn_dsl as trspn


@dataclass(frozen=True)
class Flat:
    """`moves` is actions x states x states, `findings` actions x states x observations, `rewards` actions x states."""

    start: np.ndarray
    moves: np.ndarray
    findings: np.ndarray
    rewards: np.ndarray
    discount: float

    def model(self, **settings):
        def numbers(array):
            return " ".join(map(repr, array.ravel().tolist()))

        actions, states, observations = self.findings.shape
        lines = [
            f"discount: {self.discount}\nvalues: reward\nstates: {states}\nactions: {actions}",
            f"observations: {observations}\nstart: {numbers(self.start)}",
            *(f"T: {a}\n{numbers(table)}" for a, table in enumerate(self.moves)),
            *(f"O: {a}\n{numbers(table)}" for a, table in enumerate(self.findings)),
            *(f"R: {a} : {s} : * : * {reward}" for (a, s), reward in np.ndenumerate(self.rewards)),
        ]
        return trspn.loads("\n".join(lines), set=settings, format="pomdp")

    def best(self, horizon):
        """The optimal value, by trying every plan."""
        beliefs, paid = self.start[None], []
        for t in range(horizon):
            if t:
                beliefs = np.einsum("bs,asz,azo->baoz", beliefs, self.moves, self.findings)
                beliefs = beliefs.reshape(-1, len(self.start))
            paid.append(beliefs @ self.rewards.T)
        values = paid.pop().max(axis=1)
        for rewards in reversed(paid):
            values = (rewards + self.discount * values.reshape(*rewards.shape, -1).sum(axis=2)).max(axis=1)
        return float(values[0])

    def earned(self, plan):
        """What the graph of a plan with no horizon earns: one linear system over its nodes and the states."""
        graph, process = plan.graph, plan.process
        (name,), (_, states, observations) = plan.model.network.named("observed"), self.findings.shape
        nodes = [int(graph.start[0][0])]
        numbers, blocks, rewards = {nodes[0]: 0}, [], []
        for row, node in enumerate(nodes):
            action = int(graph.act(0, 0, np.array([node]))[0])
            branches = process.successors(0, 0, action, np.zeros((0, process.size(0))))
            following = graph.follow(0, 0, np.array([node]), branches)
            rewards.append(self.rewards[action])
            for seen, (branch, kind) in enumerate(
                zip(*process.classify(0, 0, action, {name: np.arange(observations)}))
            ):
                if branch >= 0:
                    if (later := int(following[branch][0, kind])) not in numbers:
                        numbers[later] = len(nodes)
                        nodes.append(later)
                    step = self.moves[action] * self.findings[action, :, seen] * self.rewarding
                    i, j = step.nonzero()
                    blocks.append((row * states + i, numbers[later] * states + j, step[i, j]))
        rows, columns, chances = map(np.concatenate, zip(*blocks))
        size = len(nodes) * states
        system = sparse.eye_array(size) - self.discount * sparse.csc_array(
            (chances, (rows, columns)), (size, size)
        )
        return float(self.start @ np.atleast_1d(spsolve(system.tocsc(), np.concatenate(rewards)))[:states])

    @property
    def rewarding(self):
        """With no discount, the last state is the end."""
        return (np.arange(len(self.start)) < len(self.start) - 1) | (self.discount < 1)


def random_flat(seed, states=4, actions=3, observations=3, discount=0.9):
    """Rows are dense, sparse or certain, and rewards of any scale and sign. With no discount, every plan ends."""
    rng = np.random.default_rng(seed)

    def rows(*shape):
        table = rng.gamma(rng.choice([0.2, 1]), size=shape) * (rng.random(shape) < rng.choice([0, 0.4, 1, 1]))
        table += 0.3 * (rng.integers(shape[-1], size=shape[:-1])[..., None] == np.arange(shape[-1]))
        return table / table.sum(axis=-1, keepdims=True)

    moves = np.array([rows(states, states) for _ in range(actions)])
    staying = rng.choice([0, 0.8, 0.95, 1], (actions, 1, 1))
    moves = staying * np.eye(states) + (1 - staying) * moves
    rewards = (rng.normal(size=(actions, states)) + rng.choice([-3, 0, 0, 3])) * rng.choice([1e-3, 1, 1, 1e3])
    if discount == 1:
        ending = rng.uniform(0.05, 0.4, (actions, states, 1))
        ending[:, -1], rewards[:, -1] = 1, 0
        moves = (1 - ending) * moves + ending * np.eye(states)[-1]
    findings = np.array([rows(states, observations) for _ in range(actions)])
    return Flat(rows(1, states)[0], moves, findings, rewards, discount)
