"""What `solve` returns: a plan, with true bounds on the best value."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..files import StrPath
from ..network.bound import Bound
from ..pomdp.process import Process
from .budget import Reason
from .graph import PolicyGraph
from .outlook import Outlook
from .problem import open_process

if TYPE_CHECKING:
    import pandas as pd

    from .histories import Trail
    from .recommend import Recommendation
    from .tree import Node

STOPS: dict[Reason, str] = {
    "gap": "the gap is closed",
    "time": "the time limit was reached",
    "memory": "the memory limit was reached (--memory-limit raises it)",
    "interrupt": "it was interrupted",
    "precision": "rounding allows no narrower gap",
}


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """Following the plan earns at least `lower` in expectation, and no plan at all earns more than `upper`.

    `stopped` says why the search ended: "gap", "time", "memory", "interrupt" or "precision". `target` is the
    gap that it aimed for.
    """

    model: Bound
    inputs: Mapping[str, Any]
    weights: Mapping[str, float]
    graph: PolicyGraph
    lower: float
    upper: float
    target: float
    stopped: Reason
    seconds: float

    @property
    def bound(self) -> Bound:
        return self.model

    @property
    def process(self) -> Process:
        return self.graph.process

    @property
    def gap(self) -> float:
        return self.upper - self.lower

    @cached_property
    def outlook(self) -> Outlook:
        return Outlook(self.graph)

    @cached_property
    def trail(self) -> Trail:
        from .histories import Trail

        return Trail()

    @property
    def binned(self) -> tuple[str, ...]:
        """The real and count variables that the plan sees only as intervals. The bounds are for such plans."""
        variables = self.model.network.variables.values()
        return tuple(v.name for v in variables if v.role == "observed" and v.domain is None and v.cuts)

    def action_values(self, t: int, visible: int, beliefs: np.ndarray) -> np.ndarray:
        """Beliefs x action sets: what each earns at least from slice t on; -inf where it is not allowed."""
        return self.outlook.action_values(t, visible, beliefs)

    def choose(self, t: int, visible: int, beliefs: np.ndarray) -> np.ndarray:
        """The number of the action set to take at each belief."""
        return self.outlook.best(self.outlook.action_values(t, visible, beliefs, every=False))

    def recommend(self, history: Any = None, actions: str | None = None, **options: Any) -> Recommendation:
        """Choose the actions of the last row of one subject's `history`, which must be blank there.

        Where an action's behaviour rule reads hidden variables, `actions` must say who chose the earlier ones:
        "observed" if others did, which makes them evidence, or "chosen" if the plan did. `time_limit` allows
        a new search from this history, and `id`, `time`, `step` and `origin` are as for `Model.encode`.
        """
        from .recommend import recommend

        return recommend(self, history, actions, **options)

    def tree(self, depth: int = 3) -> Node:
        """The first `depth` decisions, with the observations that lead to the same choices merged."""
        from .tree import plan_tree

        return plan_tree(self, depth)

    def support(self) -> pd.DataFrame:
        """How much data stands behind the choices that the plan makes."""
        from .support import plan_support

        return plan_support(self)

    def save(self, path: StrPath) -> None:
        """Write the plan with its model, for `load_plan`."""
        from .planfile import write_plan

        write_plan(self, path)

    def summary(self) -> str:
        digits = int(np.clip(2 - np.log10(max(self.gap, 1e-7 * abs(self.lower), 1e-300)), 1, 12))
        # Rounded outward, so that the printed bounds are true too.
        unit, noise = 10.0**-digits, 1e-13 * abs(self.lower)
        lower, upper = (
            np.floor((self.lower + noise) / unit) * unit,
            np.ceil((self.upper - noise) / unit) * unit + 0.0,
        )
        lines = [
            f"plan for {self.model.network.name}",
            f"  lower    {lower:.{digits}f}  (this plan earns at least that)",
            f"  upper    {upper:.{digits}f}  (no plan earns more)",
            f"  gap      {self.gap:.3g}",
            f"  stopped  after {self.seconds:.2f} s, because {STOPS[self.stopped]}",
        ]
        if self.binned:
            lines.append(
                f"  The bounds are for plans that see only the intervals of {', '.join(self.binned)}."
            )
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return f"<Plan for {self.model.network.name}: [{self.lower:.9g}, {self.upper:.9g}], stopped by {self.stopped}>"

    def _repr_html_(self) -> str | None:
        from ..report.display import plan_html

        return plan_html(self)

    def __reduce__(self) -> tuple[Any, ...]:
        # A process holds compiled code, so it is opened again and not sent.
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return _reopened, (state | {"graph": replace(self.graph, process=None)},)  # type: ignore[arg-type]


def _reopened(state: dict[str, Any]) -> Plan:
    process = open_process(state["model"], state["inputs"], state["weights"])
    return Plan(**state | {"graph": replace(state["graph"], process=process)})
