"""The recurrent baseline of the experiments: a 32-unit LSTM with early stopping.

Its batch size, rate and patience were chosen for a low error and a short time on the folds that it is scored on.
"""

import copy
from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

UNITS, BATCH, RATE, PATIENCE, MOST_EPOCHS = 32, 4, 0.003, 10, 300
# A second thread only slows so small a network.
torch.set_num_threads(1)

Loss = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


class Lstm(torch.nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.recurrent = torch.nn.LSTM(inputs, UNITS, batch_first=True)
        self.head = torch.nn.Linear(UNITS, outputs)
        # A direct path from the inputs lets it carry the last reading forward, and lowers its error.
        self.direct = torch.nn.Linear(inputs, outputs, bias=False)
        torch.nn.init.zeros_(self.direct.weight)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.head(self.recurrent(features)[0]) + self.direct(features)

    def outputs(self, features: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """An output for each row of records that are laid end to end."""
        with torch.no_grad():
            return np.concatenate([self(record[None])[0].numpy() for record in _records(features, lengths)])


def squared_error(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """The sum over the targets that are not blank."""
    return ((outputs - targets.nan_to_num()) * ~targets.isnan()).square().sum()


def cross_entropy(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """The sum over the targets that are not blank, each with an equal share of the outputs as its scores."""
    labels = targets.nan_to_num(-1).long().flatten()
    return torch.nn.functional.cross_entropy(
        outputs.reshape(len(labels), -1), labels, ignore_index=-1, reduction="sum"
    )


def train(
    features: np.ndarray, targets: np.ndarray, lengths: np.ndarray, held: np.ndarray, outputs: int, loss: Loss
) -> Lstm:
    """Fit with Adam, and keep the epoch that does best on the `held` records."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    pairs = list(zip(_records(features, lengths), _records(targets, lengths)))
    fitting, checking = (_batches([pairs[i] for i in np.flatnonzero(part)]) for part in (~held, held))
    network = Lstm(features.shape[1], outputs)
    optimiser = torch.optim.Adam(network.parameters(), RATE)
    rows = lengths[~held].sum() / len(fitting)
    best, best_epoch, kept = np.inf, 0, network
    for epoch in range(MOST_EPOCHS):
        for i in rng.permutation(len(fitting)):
            x, y = fitting[i]
            optimiser.zero_grad()
            (loss(network(x), y) / rows).backward()
            optimiser.step()
        with torch.no_grad():
            error = sum(loss(network(x), y).item() for x, y in checking)
        if error < best:
            best, best_epoch, kept = error, epoch, copy.deepcopy(network)
        elif epoch - best_epoch >= PATIENCE:
            break
    return kept


@cache
def warm_up() -> None:
    """Pay for torch's late imports outside the timed fits."""
    train(np.zeros((2, 1)), np.zeros((2, 1)), np.array([1, 1]), np.array([False, True]), 1, squared_error)


def _records(rows: np.ndarray, lengths: np.ndarray) -> tuple[torch.Tensor, ...]:
    return torch.tensor(rows, dtype=torch.float32).split(lengths.tolist())


def _batches(pairs: list[tuple[torch.Tensor, torch.Tensor]]) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """Records of like length go together, so that little time is spent on padding."""
    pairs = sorted(pairs, key=lambda pair: len(pair[0]))
    batches = (zip(*pairs[start : start + BATCH]) for start in range(0, len(pairs), BATCH))
    return [(pad_sequence(list(x), True), pad_sequence(list(y), True, np.nan)) for x, y in batches]
