"""The process as the search walks it: places that hold beliefs, and the links between them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..pomdp.process import Move, Process
from .arrays import Table
from .budget import Budget
from .informed import FirstBounds
from .supports import Restricted, covering_supports

# A *patient* search keeps its belief graph closed, and values it as a whole. That pays where the discount is so
# slight that looking deeper hardly moves a bound, and where beliefs have so few states that closing costs little.
PATIENT = 0.99
NARROW = 16


class Leg(NamedTuple):
    """The outcomes of one action set that share a move and a target. An action set's outcomes are the
    observation classes of all its branches, numbered end to end."""

    target: "Place"
    move: Move | Restricted
    likelihood: np.ndarray
    outcomes: np.ndarray


class Link:
    """The legs of several action sets that share a move and a target, with a row for each outcome.

    Likelihoods are shared between places, and a copy for each link would outweigh all else that is stored.
    """

    def __init__(self, number: int, source: "Place", leg: Leg) -> None:
        self.number, self.source, self.target, self.move = number, source, leg.target, leg.move
        self.likelihoods: dict[int, np.ndarray] = {}  # by action set
        self.action = Table(dtype=np.intp)
        self.outcome = Table(dtype=np.intp)

    def add(self, action: int, leg: Leg) -> None:
        known = self.likelihoods.get(action)
        self.likelihoods[action] = leg.likelihood if known is None else np.vstack([known, leg.likelihood])
        self.action.append(action, len(leg.outcomes))
        self.outcome.append(leg.outcomes)

    def likelihood(self, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The classes of the action sets that are marked in `used`, and their rows."""
        parts = [part for action, part in self.likelihoods.items() if used[action]]
        return used[self.action.rows].nonzero()[0], parts[0] if len(parts) == 1 else np.concatenate(parts)

    def joint(self, beliefs: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Each belief after a step that ends in its class, not normalised."""
        used = np.bincount(self.action.rows[classes], minlength=self.source.choices) > 0
        listed, likelihood = self.likelihood(used)
        moved = self.move.push(beliefs)
        self.source.space.budget.count(14, 6 * moved.size + push_cells(self.move, moved))
        return moved * likelihood[listed.searchsorted(classes)]


@dataclass(slots=True)
class Arrivals:
    """Beliefs after one step along a link. Each has the `rows` of the belief that it came from and one of
    the link's `classes`. `joint` is not normalised: its rows sum to `mass`."""

    link: Link
    rows: np.ndarray
    classes: np.ndarray
    mass: np.ndarray
    joint: np.ndarray


class Place:
    """A slice and a visible state, and perhaps only some of its hidden states (`support`).

    Slice -1 is the start: one belief and one action set, which leads into slice 0.
    """

    def __init__(self, space: "Space", t: int, visible: int, support: np.ndarray | None) -> None:
        process = space.process
        self.space, self.number = space, len(space.places)
        self.t, self.visible, self.support = t, visible, support
        self.size = 1 if t < 0 else process.size(visible) if support is None else len(support)
        self.is_last = t == process.horizon
        self.discount = 1.0 if t < 0 else process.discount
        self.choices = 1 if t < 0 or self.is_last else len(process.actions)
        self.links: dict[tuple[int, int], Link] = {}
        self.widths = np.zeros(self.choices, np.intp)
        self._legs: dict[int, list[Leg]] = {}

    def own(self, values: np.ndarray) -> np.ndarray:
        """The columns of this place, out of those of its visible state."""
        return values if self.support is None else values[..., self.support]

    def share(self, values: np.ndarray) -> np.ndarray:
        """The columns of this place, out of those of all states."""
        offsets = self.space.process.offsets
        return self.own(values[..., offsets[self.visible] : offsets[self.visible + 1]])

    @cached_property
    def allowed(self) -> np.ndarray:
        return np.zeros(1, np.intp) if self.choices == 1 else self.space.process.allowed(self.t, self.visible)

    @cached_property
    def rewards(self) -> np.ndarray:
        process = self.space.process
        if self.t < 0:
            return np.full((1, 1), process.weights @ process.opening)
        return self.own(process.rewards(self.t, self.visible))

    @cached_property
    def planes(self) -> np.ndarray:
        """Allowed action sets x hidden states: the value if every later state were seen."""
        space, process = self.space, self.space.process
        if self.is_last:
            return self.share(space.first.informed[self.t])[None]
        later = space.first.informed[space.after(self.t)]
        kinds = process.transition_of[self.allowed]
        _, examples, kind_of = np.unique(kinds, return_index=True, return_inverse=True)
        expected = [
            sum(
                move.pull(later[None, process.offsets[visible] : process.offsets[visible + 1]])
                for visible, move in process.transitions(self.t, self.visible, int(action))
            )
            for action in self.allowed[examples]
        ]
        space.budget.count(30 * len(expected), 4 * self.size * len(kinds))
        return self.rewards[self.allowed] + self.discount * self.own(np.concatenate(expected))[kind_of]

    @cached_property
    def ceiling(self) -> float:
        """No plan earns more than this from any state here."""
        return float(self.planes.max())

    def hopes(self, beliefs: np.ndarray) -> np.ndarray:
        """Beliefs x action sets: an upper bound on each one's value, and -inf where it is not allowed."""
        values = beliefs @ self.planes.T
        if len(self.allowed) == self.choices:
            return values
        padded = np.full((len(beliefs), self.choices), -np.inf)
        padded[:, self.allowed] = values
        return padded

    def legs(self, action: int) -> list[Leg]:
        """Built when first needed: most action sets fall to a bound before anything asks."""
        if action not in self._legs:
            legs, width = [], 0
            for kernel in self.space.process.kernels(self.t, self.visible, action):
                legs += self.space.legs(self, kernel.visible, kernel.move, kernel.likelihood, width)
                width += len(kernel.likelihood)
            for leg in legs:
                key = (id(leg.move), leg.target.number)
                if key not in self.links:
                    self.links[key] = Link(len(self.space.links), self, leg)
                    self.space.links.append(self.links[key])
                self.links[key].add(action, leg)
            self._legs[action], self.widths[action] = legs, width
        return self._legs[action]

    def cells(self, wanted: np.ndarray) -> float:
        """About how many cells `successors` gives for each belief."""
        used = wanted.any(axis=0)
        for action in (used & (self.widths == 0)).nonzero()[0].tolist():
            self.legs(action)
        return float(wanted.sum(axis=0) @ self.widths) * self.size / len(wanted)

    def successors(self, beliefs: np.ndarray, wanted: np.ndarray) -> Iterator[Arrivals]:
        """All that can follow the pairs marked in `wanted`, beliefs x action sets. Call `cells` first."""
        used = np.logical_or.reduce(wanted)
        actions = set(used.nonzero()[0].tolist())
        for link in self.links.values():
            if actions.isdisjoint(link.likelihoods):
                continue
            listed, likelihood = link.likelihood(used)
            asked = wanted[:, link.action.rows[listed]]
            sources = np.logical_or.reduce(asked, axis=1).nonzero()[0]
            if len(sources) < len(beliefs):
                moved, asked = link.move.push(beliefs[sources]), asked[sources]
            else:
                moved = link.move.push(beliefs)
            mass = moved @ likelihood.T
            rows, classes = (asked & (mass > 1e-290)).nonzero()
            if len(rows):
                joint = likelihood[classes]
                joint *= moved if len(moved) == 1 else moved[rows]
                self.space.budget.count(20, 3 * joint.size + 4 * mass.size + push_cells(link.move, moved))
                yield Arrivals(link, sources[rows], listed[classes], mass[rows, classes], joint)


def push_cells(move: Move | Restricted, moved: np.ndarray) -> float:
    """The nominal cost of having pushed beliefs through `move`."""
    return moved.size * {"identity": 0, "dense": move.shape[0] / 10, "sparse": 20, "chain": 100}[move.kind]


class Space:
    """The places of a process, made as they are reached."""

    def __init__(self, process: Process, first: FirstBounds, budget: Budget, split: bool = True) -> None:
        self.process, self.first, self.budget = process, first, budget
        self.places: list[Place] = []
        self.links: list[Link] = []
        self._found: dict[tuple[int, int, int], Place] = {}
        self._supports = covering_supports(process) if split else np.zeros((0, 0), bool)
        self.start = self.place(-1, 0)
        narrow = np.diff(process.offsets).max() <= NARROW
        self.patient = process.horizon is None and (narrow or PATIENT < process.discount < 1)

    @property
    def bytes(self) -> int:
        """The first bounds, and each place's rewards and planes."""
        first = sum(part.nbytes for part in vars(self.first).values())
        return first + 16 * sum(place.size * place.choices for place in self.places)

    def after(self, t: int) -> int:
        return 0 if self.process.horizon is None else t + 1

    def place(self, t: int, visible: int, cover: int = -1) -> Place:
        if (t, visible, cover) not in self._found:
            support = None if cover < 0 else self._supports[cover].nonzero()[0]
            self.places.append(Place(self, t, visible, support))
            self._found[t, visible, cover] = self.places[-1]
        return self._found[t, visible, cover]

    def legs(self, source: Place, visible: int, move: Move, likelihood: np.ndarray, first: int) -> list[Leg]:
        t = self.after(source.t)
        if not len(self._supports):
            return [Leg(self.place(t, visible), move, likelihood, first + np.arange(len(likelihood)))]
        rows = Restricted.rows(move, source.support)
        possible = (likelihood > 0) & rows.any(axis=0)
        classes = np.flatnonzero(possible.any(axis=1))
        fits = possible[classes].astype(np.float32) @ ~np.transpose(self._supports) == 0
        covers = np.where(fits.any(axis=1), fits.argmax(axis=1), -1)
        legs = []
        for cover in np.unique(covers).tolist():
            target, members = self.place(t, visible, cover), classes[covers == cover]
            legs.append(
                Leg(target, Restricted(target.own(rows)), target.own(likelihood[members]), first + members)
            )
        return legs
