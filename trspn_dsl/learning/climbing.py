"""One run of EM, with SQUAREM's extrapolation (Varadhan and Roland, 2008). Its objective never falls."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ..errors import DataError
from ..runtime.rules import RuleFault
from .maximising import Maximiser
from .passes import Point
from .shares import finite

Evaluate = Callable[[np.ndarray], Point | None]


@dataclass(eq=False)
class Run:
    """`behind` is the point from which a plain step led here, and `calm` counts the small gains in a row.

    `reach` bounds the extrapolation, and `length` is the part of a numeric step that last held.
    """

    point: Point
    history: list[float] = field(default_factory=list)
    passes: int = 0
    behind: np.ndarray | None = None
    calm: int = 0
    blocked: bool = False
    reach: float = 4.0
    length: float = 1.0

    def __post_init__(self) -> None:
        self.history = self.history or [self.point.objective]

    @property
    def iterations(self) -> int:
        return len(self.history) - 1

    @property
    def converged(self) -> bool:
        return self.calm >= 2

    @property
    def prospect(self) -> float:
        """The objective that a few more rounds of a step and a leap would reach, at the latest round's pace."""
        if self.iterations < 4:
            return np.inf
        return self.history[-1] + 4 * (self.history[-1] - self.history[-3])

    def accept(self, point: Point, tol: float) -> None:
        gain = point.objective - self.point.objective
        # Small gains that grow are the way off a saddle. Plain steps and leaps take turns.
        earlier = self.history[-2] - self.history[-3] if len(self.history) > 2 else 0.0
        self.calm = self.calm + 1 if gain <= min(tol, max(earlier, tol / 1000)) else 0
        self.point = point
        self.history.append(point.objective)


@dataclass(frozen=True, eq=False)
class Climber:
    """A run has converged once two iterations in a row have gained under `tol`, and ever less."""

    evaluate: Evaluate
    maximiser: Maximiser
    tol: float

    def iterate(self, run: Run) -> None:
        if not (run.behind is not None and self._leap(run)):
            self._walk(run)

    def nearness(self, run: Run) -> float:
        """From 0 to 1: how many of the orders of magnitude from its first gain down to `tol` a run has passed."""
        tol = max(self.tol, 1e-12)
        first, latest = (np.log(max(np.ptp(part) / tol, 1)) for part in (run.history, run.history[-3:]))
        return float(1 - latest / first) if first else 0.0

    def _tried(self, run: Run, theta: np.ndarray) -> Point | None:
        """A trial point at which a rule is not valid, or a record impossible, is simply outside."""
        run.passes += 1
        try:
            point = self.evaluate(theta) if np.isfinite(theta).all() else None
        except (RuleFault, DataError):
            return None
        return point if point and np.isfinite(point.objective) else None

    def _walk(self, run: Run) -> None:
        """A plain step. The part of it that is not sure to improve is halved until it does."""
        here, problem = run.point, self.maximiser.problem
        doubtful = problem.solved_by["numeric"] if problem.solved_by["numeric"].any() else problem.layout.free
        noise, length = 1e-12 * abs(here.objective) + 1e-10, min(2 * run.length, 1.0)
        for attempt in range(12):
            held_back = (1 - length) * (here.step.theta - here.theta) * doubtful
            point = self._tried(run, here.step.theta - held_back)
            if point and point.objective >= here.objective:
                run.behind, run.length = here.theta if length == 1 else None, max(length, 2**-10)
                return run.accept(point, self.tol)
            if point and point.objective >= here.objective - max(noise, self.tol / 4):
                break
            length = 0.0 if attempt == 10 else length / 2 ** (1 + attempt // 3)
        run.behind, run.blocked = None, point is None
        run.accept(here, self.tol)

    def _leap(self, run: Run) -> bool:
        """Extrapolate from the last two steps, and let one more step settle the result."""
        here, layout = run.point, self.maximiser.problem.layout
        assert run.behind is not None
        scaled = (layout.shares | layout.positive) & (np.minimum(run.behind, here.step.theta) > 0)
        with np.errstate(all="ignore"):
            first, second, third = (
                np.where(scaled, np.log(theta), theta) for theta in (run.behind, here.theta, here.step.theta)
            )
            velocity, bend = finite(second - first), finite(third - 2 * second + first)
            weights = finite(here.step.stiffness * np.where(scaled, here.theta**2, 1))
            length = min(float(np.sqrt(weights @ velocity**2 / (weights @ bend**2))), run.reach)
            run.behind = None
            if not length > 1.2:
                return False
            far = first + 2 * length * velocity + length**2 * bend
            # A probability that underflows could never come back.
            far = np.where(
                scaled, np.exp(far.clip(np.minimum(third, np.maximum(third - 5, -300)), third + 5)), far
            )
            far = np.where(layout.shares & ~scaled, here.step.theta, far)
            far = layout.normalised(np.maximum(far, np.minimum(self.maximiser.lowest(), here.theta)))
        landing = self._tried(run, np.where(layout.free, far, layout.known))
        point = landing and self._tried(run, landing.step.theta)
        if not point or point.objective < here.objective:
            run.reach = max(length / 4, 2.0)
            return False
        run.reach *= 4 if length == run.reach else 1
        run.accept(point, self.tol)
        return True
