"""Several strategies in one table, with incremental cost-effectiveness ratios."""

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import Error
from ..network.bound import Bound
from .valuation import valuation

if TYPE_CHECKING:
    import pandas as pd


def compare(
    bound: Bound,
    strategies: Mapping[str, Any],
    inputs: Mapping[str, Any] | None = None,
    cost: str | None = None,
    effect: str | None = None,
    runs: int | None = None,
    seed: int | None = 0,
) -> "pd.DataFrame":
    """A row for each named strategy: each reward, the `total`, and whether that is `exact`.

    Where one is simulated, `NAME.low` and `NAME.high` give 95% intervals. With two rewards named as `cost`
    and `effect`, rows go from the cheapest, and `icer` is the cost of a further unit of effect against the
    strategy in `versus`. A cost is a negative reward. `verdict` marks the strategies that are dominated.
    """
    import pandas as pd

    if not isinstance(strategies, Mapping) or not strategies:
        raise Error('strategies must be a dict such as {"wait": {"surg": False}, "best": plan}')
    parts = list(dict.fromkeys(reward.name for reward in bound.network.rewards))
    if (cost is None) != (effect is None) or (cost is not None and cost == effect):
        raise Error(
            "a cost-effectiveness ratio needs two rewards: one as the cost, and another as the effect"
        )
    for name in (cost, effect):
        if name is not None and name not in parts:
            raise Error(f"there is no reward called {name!r}; the rewards are {', '.join(parts) or 'none'}")

    def titled(word: str) -> str:
        return f"({word})" if word in parts else word

    found = [valuation(bound, strategy, inputs, runs, seed) for strategy in strategies.values()]
    means = np.array([[*one.means, one.means.sum()] for one in found])
    margins = np.array([one.margins for one in found])
    columns: dict[str, Any] = {}
    for name, mean, margin in zip([*parts, titled("total")], means.T, margins.T):
        columns[name] = mean
        if any(one.runs for one in found):
            columns |= {f"{name}.low": mean - margin, f"{name}.high": mean + margin}
    columns[titled("exact")] = [not one.runs for one in found]
    table = pd.DataFrame(columns, pd.Index(list(strategies), name=titled("strategy")))
    if cost is None or effect is None:
        return table
    if (table[cost] >= 0).all() and table[cost].any():
        advice = "a cost is a negative reward, so write it with a minus sign"
        warnings.warn(f"{cost} is never negative, and so counts as a saving; {advice}", stacklevel=2)
    table = table.sort_values([cost, effect], ascending=False, kind="stable")
    ratios = _ratios(-table[cost].to_numpy(), table[effect].to_numpy(), list(table.index))
    return table.assign(**{titled(name): column for name, column in ratios.items()})


def _ratios(costs: np.ndarray, effects: np.ndarray, names: list[str]) -> dict[str, list]:
    """Strategies come from the cheapest. One is dominated if a cheaper one does as much good, and extendedly
    dominated if a mix of two others does."""

    def ratio(low: int, high: int) -> float:
        return float((costs[high] - costs[low]) / (effects[high] - effects[low]))

    verdicts, frontier = ["efficient"] * len(names), [0]
    for i in range(1, len(names)):
        best = frontier[-1]
        if effects[i] <= effects[best] + 1e-12 * abs(effects[best]):
            same = np.allclose([costs[i], effects[i]], [costs[best], effects[best]], rtol=1e-12, atol=0)
            verdicts[i] = "tied" if same else "dominated"
            continue
        while len(frontier) > 1 and ratio(frontier[-2], frontier[-1]) > ratio(frontier[-1], i):
            verdicts[frontier.pop()] = "extendedly dominated"
        frontier.append(i)
    against = dict(zip(frontier[1:], frontier))
    rows = range(len(names))
    return {
        "extra_cost": [costs[i] - costs[against[i]] if i in against else np.nan for i in rows],
        "extra_effect": [effects[i] - effects[against[i]] if i in against else np.nan for i in rows],
        "icer": [ratio(against[i], i) if i in against else np.nan for i in rows],
        "versus": [names[against[i]] if i in against else None for i in rows],
        "verdict": verdicts,
    }
