"""The parameters that have unknowns, laid end to end in one vector: `theta`, everywhere in this package."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from ..network.ir import Parameter

# The expected number of rows under which a cell is left as it is: no data reaches it.
UNREACHED = 1e-6


@dataclass(frozen=True, eq=False)
class Layout:
    """A `prob` is followed by its complement, so that it is a row of probabilities like those of a `dist`.

    `known` is NaN in the `free` cells. `row` numbers the rows of probabilities from 1, is 0 elsewhere, and
    `mass` is what the known cells of each row leave. `mirror` is the transposed cell in a covariance.
    """

    parameters: Mapping[str, Parameter]
    slices: Mapping[str, slice]
    known: np.ndarray
    free: np.ndarray
    row: np.ndarray
    mass: np.ndarray
    shares: np.ndarray
    positive: np.ndarray
    mirror: np.ndarray

    @property
    def size(self) -> int:
        return len(self.known)

    def pack(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """The free cells from `values`, and NaN where it has none."""
        theta = self.known.copy()
        for name, place in self.slices.items():
            if name in values:
                theta[place] = _flat(self.parameters[name], values[name])
        return np.where(self.free, theta, self.known)

    def part(self, vector: np.ndarray, name: str) -> np.ndarray:
        """One parameter's cells of a vector like theta, in that parameter's shape."""
        value, start = self.parameters[name].value, self.slices[name].start
        return vector[start : start + value.size].reshape(value.shape)

    def unpack(self, vector: np.ndarray) -> dict[str, np.ndarray]:
        return {name: self.part(vector, name) for name in self.slices}

    def params(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        """Every parameter's array, as the generated code takes them."""
        return {name: p.value for name, p in self.parameters.items()} | self.unpack(theta)

    def cells(self, names: Iterable[str]) -> np.ndarray:
        mask = np.zeros(self.size, bool)
        for name in names:
            mask[self.slices[name]] = True
        return mask

    def row_sums(self, vector: np.ndarray) -> np.ndarray:
        """For each cell of a row of probabilities, the sum of `vector` over that row."""
        return np.bincount(self.row, vector, len(self.mass))[self.row]

    def normalised(self, theta: np.ndarray, fixed: np.ndarray | None = None) -> np.ndarray:
        """`theta` with the free cells of each row scaled to share what its known and `fixed` cells leave."""
        scaled, left = self.shares, self.mass[self.row]
        if fixed is not None:
            scaled = scaled & ~fixed
            left = np.maximum(left - self.row_sums(np.where(self.shares & fixed, theta, 0)), 0)
        total = self.row_sums(np.where(scaled, theta, 0))
        return np.divide(theta * left, total, out=theta.copy(), where=scaled & (total > 0))

    def independent(
        self, theta: np.ndarray, movable: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The `movable` cells that can be chosen freely, each with a partner that moves by `sign` times as much.

        The largest cell of a row pays for the others, and a covariance stays symmetric.
        """
        cells = np.flatnonzero(movable & self.free & (self.mirror >= np.arange(self.size)))
        ranked = cells[np.argsort(theta[cells], kind="stable")]
        largest = np.zeros(len(self.mass), np.intp)
        largest[self.row[ranked]] = ranked
        cells = cells[~self.shares[cells] | (largest[self.row[cells]] != cells)]
        partners = np.where(self.shares[cells], largest[self.row[cells]], self.mirror[cells])
        return cells, partners, np.where(self.shares[cells], -1.0, partners != cells)


def _flat(parameter: Parameter, values: np.ndarray) -> np.ndarray:
    flat = np.asarray(values, float).ravel()
    return np.concatenate([flat, 1 - flat]) if parameter.kind == "prob" else flat


def layout_of(parameters: Mapping[str, Parameter]) -> Layout:
    learned = {name: p for name, p in parameters.items() if p.unknown.any()}
    values = [_flat(p, p.value) for p in learned.values()]
    ends = np.cumsum([len(flat) for flat in values]).tolist()
    slices = {name: slice(end - len(flat), end) for name, flat, end in zip(learned, values, ends)}
    known = np.concatenate([[], *values])
    row, positive, mirror = np.zeros(len(known), np.intp), np.zeros(len(known), bool), np.arange(len(known))
    rows = 1
    for name, parameter in learned.items():
        place, shape, size = slices[name], parameter.value.shape, parameter.value.size
        if parameter.kind in ("prob", "dist"):
            cells = np.arange(place.stop - place.start)
            row[place] = rows + (cells % size if parameter.kind == "prob" else cells // shape[-1])
            rows = row[place.stop - 1] + 1
        elif parameter.kind == "covariance":
            mirror[place] = mirror[place].reshape(shape).swapaxes(-1, -2).ravel()
            positive[place] = mirror[place] == np.arange(place.start, place.stop)
        else:
            positive[place] = parameter.kind == "positive"
    mass = np.maximum(1 - np.bincount(row, np.nan_to_num(known), rows), 0)
    # Unknowns to which their row leaves nothing are zeros.
    known[np.isnan(known) & (row > 0) & (mass[row] < 1e-12)] = 0.0
    free = np.isnan(known)
    return Layout(parameters, slices, known, free, row, mass, free & (row > 0), free & positive, mirror)
