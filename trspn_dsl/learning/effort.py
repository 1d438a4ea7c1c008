"""How much search a fit gets by default. It goes by sizes alone, so that no clock changes a result."""

import math

import numpy as np

from ..network.ir import Network
from .problem import problem_of

# Starts are compared on a sample of the data, of at most RACE_ROWS, and are drawn from one of GUESS_ROWS.
RACE_ROWS = 24_000
GUESS_ROWS = 3_000
ROWS_BY_UNKNOWN = 60
# Rows times states at which a pass costs twice what it does on a single row.
EVEN_CELLS = 50_000


def _states(network: Network) -> int:
    return math.prod(min(len(network.domain(name)), 1000) for name in network.named("hidden")[:8])


def _row_cost(network: Network) -> int:
    """A rule that reads a real parent is worked out for each row, and costs about as much as all the others."""
    return 1 + sum(rule.reads_data for rule in problem_of(network).rules.values())


def race_rows(network: Network, rows: int) -> int:
    """Enough to tell summits apart, and more where that costs little."""
    cheap = 2 * EVEN_CELLS // (_states(network) * _row_cost(network) ** 2)
    needed = max(ROWS_BY_UNKNOWN * problem_of(network).free_parameters, 4_000)
    return min(max(needed, cheap, rows // 8), RACE_ROWS)


def default_restarts(network: Network, rows: int, given: np.ndarray) -> int:
    """One where the start is given or there is a single summit; otherwise more for more states, which
    make more summits, and fewer where a pass costs more, unless the final climb dwarfs them anyway."""
    problem, states = problem_of(network), _states(network)
    if not np.isnan(given[problem.read]).any():
        return 1
    if not network.named("hidden") and not problem.stepwise:
        return 1 if problem.exact else 12
    sampled = min(race_rows(network, rows), rows)
    cost = _row_cost(network) * (1 + sampled * states / EVEN_CELLS)
    wanted = min(max(4 + 2 * states, 12), 20)
    return min(max(round(1.5 * wanted * math.sqrt(max(rows / sampled / 4, 1)) / cost), 3), wanted)
