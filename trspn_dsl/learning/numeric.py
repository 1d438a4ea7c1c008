"""The M-step where there is no closed form: Fisher scoring, whose sums add over blocks of data."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Literal

import numpy as np

from ..runtime.arithmetic import MARGIN, softmax
from ..runtime.families import Distribution
from ..runtime.rules import Params
from .layout import UNREACHED, Layout
from .scores import Outer, density_scores, finite_scores
from .shares import DENSITIES, Share, finite, scatter
from .squares import narrowest
from .terms import FINITE, Term

# A positive number changes by at most this factor in one step.
REACH = 10.0
DAMPINGS = (0.0, 1e-4, 1e-2, *(0.1 * 4.0**power for power in range(24)))


@dataclass
class Scoring:
    """The expected log-likelihood of a group's terms, and its derivatives by the group's cells of theta.

    `penalty` is the part of `value` that pseudo-counts give. `faults` counts the sites without a valid
    distribution, and `narrow` the weight of those at a floor, for each cell that sets their spread.
    """

    value: float
    penalty: float
    faults: int
    narrow: np.ndarray
    gradient: np.ndarray
    information: np.ndarray

    def __add__(self, other: "Scoring") -> "Scoring":
        return Scoring(*(getattr(self, part.name) + getattr(other, part.name) for part in fields(self)))


@dataclass(frozen=True, eq=False)
class Scorer:
    """Scores shares for the `cells` of theta. `floors` holds the least sd of each real variable."""

    cells: np.ndarray
    floors: Mapping[str, float]
    prior: float

    def __call__(self, shares: Iterable[Share], params: Params, order: Literal[0, 1, 2] = 2) -> Scoring:
        """`order` is that of the highest derivative wanted."""
        n = len(self.cells)
        total = Scoring(0.0, 0.0, 0, np.zeros(n), np.zeros(n), np.zeros((n, n) if order == 2 else ()))
        for share in shares:
            where = share.where(params)
            slots = [np.searchsorted(self.cells, slope.slot(where)) for slope in share.term.slopes]
            add = self._table if share.term.family == "table" else self._family
            add(total, share, where, slots, order)
        return total

    def _table(self, total: Scoring, share: Share, where: tuple, slots: list[np.ndarray], order: int) -> None:
        p = np.moveaxis(share.term.arguments[0].function(*where), -1, 0)
        p = np.stack([np.atleast_2d(column) for column in p], axis=1)
        index = slots[0][:, None] + np.arange(p.shape[1])[:, None]
        total.value += _expected_log(share.outcomes, p)
        scatter(total.gradient, index, finite(share.outcomes / p))
        if order == 2:
            scatter(
                total.information.ravel(), index * (len(self.cells) + 1), finite(share.weights[:, None] / p)
            )

    def _family(
        self, total: Scoring, share: Share, where: tuple, slots: list[np.ndarray], order: int
    ) -> None:
        term = share.term
        arguments = [argument(where) for argument in term.arguments]
        if term.family in FINITE:
            p, counts = self._probabilities(total, share, arguments)
        else:
            density = self._density(total, share, arguments, slots)
        if order == 0 or total.value == -np.inf:
            return
        if term.family in FINITE:
            weights, (scores, outers) = np.ones((1, 1)), finite_scores(term.family, p, counts)
        else:
            weights, (scores, outers) = (
                share.weights,
                density_scores(term.family, density.arguments, share.values),
            )
        slopes = [finite(slope.value(where)) for slope in term.slopes]
        weighted = {slope.argument: finite(weights * scores[slope.argument]) for slope in term.slopes}
        for slope, slot, value in zip(term.slopes, slots, slopes):
            scatter(total.gradient, slot, weighted[slope.argument] * value)
        for weight, coefficients in outers if order == 2 else ():
            _add_outer(total.information, (finite(weights * weight), coefficients), term, slots, slopes)

    def _probabilities(
        self, total: Scoring, share: Share, arguments: list[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        if share.term.family == "softmax":
            p = np.moveaxis(softmax(*arguments), -1, 1)
        else:
            p = np.stack(np.broadcast_arrays(*arguments), axis=1)
        valid = (p.min(axis=1) >= 0) & (np.abs(p.sum(axis=1) - 1) <= MARGIN)
        if share.term.family == "choice":
            # Rules forgive a sum just past 1, but an estimate must not live on that margin.
            valid &= p.sum(axis=1) <= 1 + 1e-12 if _has_rest(share.term) else True
        _count_faults(total, share, valid)
        p, counts = np.where(valid[:, None], p, 0.0), share.outcomes
        if self.prior:
            # Every possible outcome is seen a little, so that no estimate makes one impossible.
            # One that an unknown bears on is possible even where its probability has rounded to 0.
            moved = np.isin(range(len(arguments)), [slope.argument for slope in share.term.slopes])
            possible = (p > 0) | (valid[:, None] & (moved[:, None] | (share.term.family == "softmax")))
            pseudo = (self.prior * share.dilution) * (share.applies[:, None] & possible)
            pseudo = np.broadcast_to(pseudo, counts.shape)
            total.penalty += _expected_log(pseudo, p)
            counts = counts + pseudo
        total.value += _expected_log(counts, p)
        return p, counts

    def _density(
        self, total: Scoring, share: Share, arguments: list[np.ndarray], slots: list[np.ndarray]
    ) -> Distribution:
        term = share.term
        density = DENSITIES[term.family](*arguments)
        valid = density.finite() & density.valid()
        if not valid.all():
            plain = [1.0] * len(arguments)
            if term.family == "mvnormal":
                plain[len(term.children) :] = np.eye(len(term.children)).ravel()
            density = DENSITIES[term.family](*(np.where(valid, a, b) for a, b in zip(arguments, plain)))
        width, spreads = narrowest(term, density.arguments, self.floors)
        setters = [slot for slope, slot in zip(term.slopes, slots) if slope.argument in spreads]
        for slot in setters if np.min(width) < 2 else ():
            scatter(total.narrow, slot, share.weights * (width < 2))
        _count_faults(total, share, valid & (width > 0.999) if setters else valid)
        total.value += float(
            finite(share.weights * np.maximum(density.log_density(*share.values), -1e290)).sum()
        )
        return density


def _has_rest(term: Term) -> bool:
    return any(getattr(argument.expression, "function", None) == "rest" for argument in term.arguments)


def _expected_log(counts: np.ndarray, p: np.ndarray) -> float:
    return float((counts * np.log(np.maximum(finite(p), 1e-300))).sum())


def _count_faults(total: Scoring, share: Share, valid: np.ndarray) -> None:
    if not valid.all():
        faults = np.broadcast_to(~valid & share.applies, share.weights.shape)
        total.faults += int(faults.sum())
        if share.weights[faults].any():
            total.value = -np.inf


def _add_outer(
    information: np.ndarray, outer: Outer, term: Term, slots: list[np.ndarray], slopes: list[np.ndarray]
) -> None:
    weight, coefficients = outer
    used = [i for i, slope in enumerate(term.slopes) if slope.argument in coefficients]
    if not used:
        return
    parts = [slopes[i] * coefficients[term.slopes[i].argument] for i in used]
    features = finite(np.stack(np.broadcast_arrays(weight, *parts)[1:], axis=1))
    index = np.stack(np.broadcast_arrays(weight[:, :1], *(slots[i] for i in used))[1:], axis=1)
    if index.shape[2] == 1:
        blocks = ((features * weight[:, None]) @ features.swapaxes(1, 2))[..., None]
    else:
        blocks = (features * weight[:, None])[:, :, None] * features[:, None]
    scatter(information.ravel(), index[:, :, None] * len(information) + index[:, None], blocks)


@dataclass(frozen=True, eq=False)
class Stepper:
    """Moves the `cells` of theta uphill. `lowest` is the least value of every cell of theta."""

    layout: Layout
    cells: np.ndarray
    lowest: np.ndarray
    prior: float

    def log_prior(self, theta: np.ndarray) -> float:
        shares = theta[self.cells[self.layout.shares[self.cells]]]
        return self.prior * float(np.log(shares).sum()) if self.prior else 0.0

    def direction(
        self, theta: np.ndarray, scoring: Scoring, support: np.ndarray, damping: float = 0.0
    ) -> tuple[np.ndarray, float]:
        """The scoring step, kept inside each cell's range, and the gain that it promises.

        Marquardt's `damping` shortens it most in the directions that the data hardly determines.
        """
        layout, own = self.layout, theta[self.cells]
        pseudo = finite(self.prior * layout.shares[self.cells] / own)
        gradient = scoring.gradient + pseudo
        information = scoring.information + np.diag(finite(pseudo / own))
        movable = np.zeros(layout.size, bool)
        movable[self.cells] = (support[self.cells] > UNREACHED) | (pseudo > 0)
        movable &= ~layout.shares | (theta > 0)
        cells, partners, signs = layout.independent(theta, movable)
        first, second = np.searchsorted(self.cells, cells), np.searchsorted(self.cells, partners)
        gradient = gradient[first] + signs * gradient[second]
        information = information[first] + signs[:, None] * information[second]
        information = information[:, first] + signs * information[:, second]
        information += damping * np.diag(np.diagonal(information))

        value, scaled = theta[cells], (layout.positive | layout.shares)[cells]
        low = np.minimum(np.maximum(np.where(scaled, value / REACH, -np.inf), self.lowest[cells]) - value, 0)
        high = np.where(layout.positive[cells], value * (REACH - 1), np.inf)
        move = _bounded_newton(gradient, information, low, high)
        step = np.zeros(layout.size)
        step[cells] = move
        np.add.at(step, partners, signs * move)
        paying = partners[signs < 0]
        length = 1 / np.max(-step[paying] / (theta[paying] * (1 - 1 / REACH)), initial=1)
        return length * step, length * float(gradient @ move) / 2

    def climb(
        self,
        theta: np.ndarray,
        scoring: Scoring,
        score: Callable[..., Scoring],
        support: np.ndarray,
        steps: int,
    ) -> tuple[np.ndarray, float]:
        """Up to `steps` steps, each kept only if it is valid and improves. Gives the value reached too."""
        value = scoring.value + self.log_prior(theta)
        for remaining in reversed(range(steps if np.isfinite(value) else 0)):
            for damping in DAMPINGS:
                step, promise = self.direction(theta, scoring, support, damping)
                if not promise > 1e-11:
                    return theta, value
                trial = theta + step
                tried = score(self.layout.params(trial), 0)
                if tried.faults <= scoring.faults and tried.value + self.log_prior(trial) > value:
                    theta, value = trial, tried.value + self.log_prior(trial)
                    break
            else:
                break
            if remaining:
                scoring = score(self.layout.params(theta))
        return theta, value


def _solve(matrix: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Directions that the data does not determine are left alone."""
    scale = finite(np.maximum(np.diagonal(matrix), 0) ** -0.5)
    return scale * np.linalg.lstsq(finite(matrix * scale * scale[:, None]), finite(target * scale), 1e-14)[0]


def _bounded_newton(
    gradient: np.ndarray, information: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """Cells that would leave their range stop at its end, and the others are solved for again."""
    move = np.zeros(len(gradient))
    loose = ~((low == 0) & (gradient < 0))
    unbounded = None
    while loose.any():
        pull = gradient[loose] - information[loose][:, ~loose] @ move[~loose]
        move[loose] = _solve(information[loose][:, loose], pull)
        unbounded = move.copy() if unbounded is None else unbounded
        outside = (move < low) | (move > high)
        if not outside.any():
            break
        move, loose = move.clip(low, high), loose & ~outside
    if unbounded is None or gradient @ move > move @ information @ move / 2:
        return move
    room = np.where(unbounded < 0, low, high) / unbounded
    return (unbounded * np.min(room, where=room > 0, initial=1)).clip(low, high)
