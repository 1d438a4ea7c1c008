"""What a fit gives: the model, how well it fits, and how sure its numbers are."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.cohort import Records
from ..network.bound import Bound
from ..runtime.workers import ONE_BLAS_THREAD
from .climbing import Run
from .options import PRIOR
from .passes import Point, Task
from .survey import recorded_rows, survey

if TYPE_CHECKING:
    from .summary import Summary
    from .uncertainty import Uncertainty


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """`model` holds the estimates. If `ahead`, it is one M-step past the last point that `run` evaluated."""

    model: Any
    task: Task
    run: Run
    restarts: int = 1
    ahead: bool = field(default=False, kw_only=True)
    interrupted: bool = field(default=False, kw_only=True)

    def __repr__(self) -> str:
        state = "converged" if self.converged else "not converged"
        return f"<Fit of {self.task.network.name}: log-likelihood {self.log_likelihood:.4f}, {state}>"

    def _repr_html_(self) -> str | None:
        from ..report.display import fit_html

        return fit_html(self)

    @property
    def converged(self) -> bool:
        return bool(self.model.estimates.converged)

    @property
    def iterations(self) -> int:
        return self.run.iterations + self.ahead

    @cached_property
    def theta(self) -> np.ndarray:
        return self.run.point.step.theta if self.ahead else self.run.point.theta

    @cached_property
    def point(self) -> Point:
        """The model's own E-step, on all of the data."""
        return self.task.point(self.theta) if self.ahead or self.interrupted else self.run.point

    @cached_property
    def log_likelihood(self) -> float:
        """Of `model`, on all of the data, without the prior."""
        return (
            self.task.log_likelihood(self.theta)
            if self.ahead or self.interrupted
            else self.point.log_likelihood
        )

    @cached_property
    def history(self) -> list[float]:
        """The objective (log-likelihood plus log prior) at the start and after each iteration. It never falls."""
        if not self.ahead:
            return list(self.run.history)
        return [*self.run.history, self.log_likelihood + self.task.maximiser.log_prior(self.theta)]

    @cached_property
    def free_parameters(self) -> int:
        return self.task.problem.free_parameters

    @cached_property
    def rows(self) -> int:
        """The rows that record something, which is the sample size of BIC."""
        return recorded_rows(self.task.network, self.task.data)

    @property
    def aic(self) -> float:
        return 2 * self.free_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return math.log(max(self.rows, 1)) * self.free_parameters - 2 * self.log_likelihood

    @cached_property
    def uncertainty(self) -> "Uncertainty":
        from .uncertainty import uncertainty

        with ONE_BLAS_THREAD:
            return uncertainty(self.task, self.theta, self.point.step)

    def summary(self, errors: bool = True) -> "Summary":
        """Estimates by name, and what to know about them. Standard errors cost a pass for each free parameter."""
        from .summary import summarise

        return summarise(self, errors)


def fit_as_given(bound: Bound, data: Records, prior: float = PRIOR) -> Fit:
    """A model that was fitted earlier, beside its data again: for its summary, without moving anything."""
    task = Task(bound.network, data, survey(bound.network, data, prior))
    point = task.point(task.problem.layout.pack(bound.fitted_params()))
    return Fit(bound, task, Run(point, list(bound.estimates.history)))
