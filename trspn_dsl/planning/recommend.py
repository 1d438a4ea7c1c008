"""What a plan would do after a history, and what each other choice would cost."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import DataError, Error
from ..network.bound import Bound
from .budget import open_budget
from .histories import History, by_visible, read_history
from .outlook import Outlook
from .resuming import search_again
from .wording import action_text

if TYPE_CHECKING:
    import pandas as pd

    from .plan import Plan

# The seconds for a new search, where a history leads to a slice and visible state that `solve` never met.
UNCHARTED = 1.0
SHOWN = 10


class Recommendation:
    """The choice for slice `t`. Values are expected totals from this slice on, discounted to it.

    Taking `action` and then following the plan earns at least `value`, and no plan earns more than `upper`.
    """

    def __init__(self, history: History, state: np.ndarray, time_limit: float | None) -> None:
        self._history, self._state, self._time_limit = history, state, time_limit
        plan = history.plan
        self._parts = by_visible(plan.process, state)
        self.t = len(history.rows) - 1
        self._outlooks = [(plan.outlook, self.t)]
        self._hopes = sum(plan.outlook.hopes(self.t, visible, part)[0] for visible, part in self._parts)
        self.upper = float(np.max(self._hopes))
        if self.upper == -np.inf:
            raise DataError(
                f"{history.place(self.t)}: no action set is sure to meet every `require` while the cells that "
                "they read are blank"
            )
        values = self._values(every=len(self._parts) > 1)
        slot = 0 if plan.process.horizon is None else self.t
        if time_limit is None and any(
            (slot, visible) not in plan.graph.vectors for visible, _ in self._parts
        ):
            time_limit = UNCHARTED
        unsettled = self.upper - values.max() > plan.target and not plan.process.fully_observed
        if time_limit is not None and unsettled:
            found = search_again(plan.graph, self.t, state, plan.target, open_budget(time_limit, None))
            self._outlooks.append((Outlook(found.graph), 0))
            self.upper = min(self.upper, found.upper)
            values = self._values(every=len(self._parts) > 1)
        self._choice = int(plan.outlook.best(values))
        self.action: dict[str, Any] = dict(plan.process.actions[self._choice])
        self.value = float(values.max())
        self.upper = max(self.upper, self.value)

    def _values(self, every: bool) -> np.ndarray:
        return np.max(
            [
                sum(outlook.action_values(t, visible, part, every)[0] for visible, part in self._parts)
                for outlook, t in self._outlooks
            ],
            axis=0,
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each allowed action set, best first: its `value`, the `loss` against the choice, and an `upper` bound."""
        import pandas as pd

        process = self._history.plan.process
        values = np.minimum(self._values(every=True), self.value)
        values[self._choice] = self.value
        order = np.lexsort((np.arange(len(values)) != self._choice, -values))[: np.isfinite(values).sum()]
        domains, positions = process.layout.actions, process.choices.positions()
        index = pd.Index(["wait"])
        if domains:
            codes = [positions[name][order] for name in domains]
            index = pd.MultiIndex(list(domains.values()), codes, names=list(domains), verify_integrity=False)
        upper = np.clip(np.asarray(self._hopes)[order], values[order], self.upper)
        return pd.DataFrame(
            {"value": values[order], "loss": self.value - values[order], "upper": upper},
            index if len(domains) > 1 else index.get_level_values(0),
        )

    @property
    def alternatives(self) -> pd.Series:
        """What each allowed action set is worth if the plan is followed after it, best first."""
        return self.table["value"]

    @cached_property
    def belief(self) -> pd.Series:
        """The hidden variables given the history: the last row of `filter`."""
        import pandas as pd

        from ..inference.posteriors import filtered
        from ..network.interventions import intervene

        history, model = self._history, self._history.plan.model
        if not model.network.named("hidden"):
            return pd.Series(dtype=float, name="belief")
        network = intervene(model.network, cut=() if history.observed else model.network.named("action"))
        return filtered(Bound(network, model.estimates), history.dataset()).iloc[-1].rename("belief")

    def after(
        self, observation: Mapping[str, Any], action: Mapping[str, Any] | None = None
    ) -> Recommendation:
        """The next slice's choice, once this one's action set is taken and `observation` is seen.

        `action` overrides some of the recommended actions. This is one belief update, however long the history.
        """
        if not hasattr(action or {}, "items"):
            raise Error(f"action must map names to values, not be {action!r}")
        history = self._history.extended({**self.action, **(action or {})}, observation)
        return Recommendation(history, history.belief(self._state), self._time_limit)

    def options(self) -> list[dict[str, Any]]:
        """The rows of `table`, each with its `action` as a dict."""
        actions = self.table.index.to_frame().to_dict("records") if self.action else [{}]
        return [{"action": action, **row} for action, row in zip(actions, self.table.to_dict("records"))]

    def summary(self, most: int | None = SHOWN) -> str:
        """The choice, the belief, and the `most` best alternatives."""
        lines = [f"t={self.t}: {action_text(self.action)}"]
        if len(self.belief):
            width = max(map(len, self.belief.index))
            lines += ["", "belief", *(f"  {label:{width}}  {p:.4f}" for label, p in self.belief.items())]
        shown = [(f"  {action_text(option['action'])}", option) for option in self.options()[:most]]
        width = max(len("alternatives"), *(len(text) for text, _ in shown))
        lines += ["", f"{'alternatives':{width}}  {'value':>12}  {'loss':>10}"]
        lines += [
            f"{text:{width}}  {option['value']:12.7g}  {option['loss']:10.4g}" for text, option in shown
        ]
        if more := len(self.table) - len(shown):
            lines.append(f"  and {more:,} more; --all lists them (in Python, .alternatives)")
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return f"<Recommendation for slice {self.t}: {action_text(self.action)}, worth {self.value:.7g}>"


def recommend(
    plan: Plan,
    history: Any = None,
    actions: str | None = None,
    *,
    time_limit: float | None = None,
    id: str | None = None,
    time: str | None = None,
    step: Any = None,
    origin: Any = None,
) -> Recommendation:
    network = plan.model.network
    if actions not in (None, "observed", "chosen"):
        raise Error(f'actions must be "observed" or "chosen", not {actions!r}')
    open_budget(time_limit, None)
    behaviours = [
        rule for rule in network.rules.values() if network.variables[rule.children[0]].role == "action"
    ]
    observed = actions == "observed" and bool(behaviours)
    if history is None or (isinstance(history, Mapping) and not any(map(np.ndim, history.values()))):
        rows = replace(History(plan, ()), observed=observed).extended({}, history or {})
        return Recommendation(rows, rows.belief(), time_limit)
    for rule in behaviours if actions is None else ():
        if hidden := [p.variable for p in rule.parents if network.variables[p.variable].role == "hidden"]:
            raise Error(
                f"{rule.span}: the choice of {rule.children[0]} depends on the hidden {hidden[0]}, so say who chose "
                'the earlier actions: actions="observed" if others did, which makes them evidence, or '
                'actions="chosen" if the plan did (in the shell, --actions)'
            )
    rows = read_history(plan, history, observed, id=id, time=time, step=step, origin=origin)
    return Recommendation(rows, plan.trail.belief(rows), time_limit)
