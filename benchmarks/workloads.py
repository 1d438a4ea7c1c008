"""The sequence workloads: models with random parameters, and records for them."""

from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path

import numpy as np

ICU = Path(__file__).parents[2] / "shared" / "data" / "icu"
TASKS = ("likelihood", "smoothing", "decoding", "EM pass")


@dataclass(frozen=True)
class Workload:
    """Independent chains with sensors. Rows are subjects laid end to end.

    Each chain has a start (states,) and transitions (inputs, states, states). A symbol sensor is the chains that
    it reads, a table (their states..., symbols) and a column. `values` has a column for each normal sensor of the
    first chain, with NaN for a blank.
    """

    name: str
    lengths: np.ndarray
    starts: list[np.ndarray]
    transitions: list[np.ndarray]
    inputs: np.ndarray | None = None
    sensors: list[tuple[tuple[int, ...], np.ndarray, np.ndarray]] = field(default_factory=list)
    means: np.ndarray | None = None
    sds: np.ndarray | None = None
    values: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.starts))

    @property
    def rows(self) -> int:
        return int(self.lengths.sum())

    @property
    def has_blanks(self) -> bool:
        return self.values is not None and bool(np.isnan(self.values).any())

    def groups(self) -> set[frozenset[int]]:
        """The chains, joined where a sensor reads several."""
        groups = {frozenset([chain]) for chain in range(len(self.starts))}
        for chains, *_ in self.sensors:
            read = {group for group in groups if group.intersection(chains)}
            groups = groups - read | {frozenset().union(*read)}
        return groups

    def flat(self) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """The start, transitions and symbol tables over the joint states, for peers that know no factors."""
        positions = np.indices(self.shape).reshape(len(self.shape), -1)
        tables = [table[tuple(positions[list(chains)])] for chains, table, _ in self.sensors]
        transitions = np.array([reduce(np.kron, matrices) for matrices in zip(*self.transitions)])
        return reduce(np.kron, self.starts), transitions, tables

    def first_chain(self, joint: np.ndarray) -> np.ndarray:
        """Probabilities over the joint states (the last axis), summed to those of the first chain."""
        return joint.reshape(*joint.shape[:-1], self.shape[0], -1).sum(axis=-1)

    def batches(self, key: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """For the subjects that share each key: their rows (subjects, slices), and which of those exist."""
        starts, batches = np.cumsum(self.lengths) - self.lengths, []
        for value in np.unique(key):
            slices = np.arange(self.lengths[key == value].max())
            live = slices < self.lengths[key == value, None]
            batches.append((np.where(live, starts[key == value, None] + slices, 0), live))
        return batches


def _rows(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return rng.dirichlet(np.ones(shape[-1]), shape[:-1])


def _sticky(rng: np.random.Generator, inputs: int, states: int) -> np.ndarray:
    return 0.5 * _rows(rng, inputs, states, states) + 0.5 * np.eye(states)


def _draw(rng: np.random.Generator, rows: np.ndarray) -> np.ndarray:
    return np.minimum((rng.random((len(rows), 1)) > rows.cumsum(axis=1)).sum(axis=1), rows.shape[1] - 1)


def _path(
    rng: np.random.Generator, start: np.ndarray, transitions: np.ndarray, inputs: np.ndarray
) -> np.ndarray:
    if len(inputs) == 1 and inputs.size > 1000:
        # One long record is drawn in pieces side by side, which only makes its joints less likely.
        return _path(rng, start, transitions, inputs.reshape(1000, -1))
    states = [_draw(rng, np.tile(start, (len(inputs), 1)))]
    for column in inputs.T[1:]:
        states.append(_draw(rng, transitions[column, states[-1]]))
    return np.array(states).T.ravel()


def hmm(
    name: str,
    states: int,
    subjects: int,
    slices: int,
    symbols: int = 0,
    normals: int = 0,
    inputs: int = 1,
    left_to_right: bool = False,
    seed: int = 0,
) -> Workload:
    rng = np.random.default_rng(seed)
    start, transitions = _rows(rng, states), _sticky(rng, inputs, states)
    if left_to_right:
        stay = np.append(rng.uniform(0.7, 0.9, states - 1), 1)
        start, transitions = np.eye(states)[0], (np.diag(stay) + np.diag(1 - stay[:-1], 1))[None]
    given = rng.integers(inputs, size=(subjects, slices))
    path = _path(rng, start, transitions, given)
    workload = Workload(
        name, np.full(subjects, slices), [start], [transitions], given.ravel() if inputs > 1 else None
    )
    if symbols:
        table = _rows(rng, states, symbols)
        return replace(workload, sensors=[((0,), table, _draw(rng, table[path]))])
    means, sds = rng.normal(0, 2, (states, normals)), rng.uniform(0.7, 1.5, (states, normals))
    return replace(workload, means=means, sds=sds, values=rng.normal(means[path], sds[path]))


def factorial(name: str, chains: int, states: int, subjects: int, slices: int, pairs: int) -> Workload:
    """A sensor on each chain, and on each of the first `pairs` pairs of neighbours."""
    rng = np.random.default_rng(0)
    starts, transitions = list(_rows(rng, chains, states)), [_sticky(rng, 1, states) for _ in range(chains)]
    paths = [_path(rng, *chain, np.zeros((subjects, slices), int)) for chain in zip(starts, transitions)]
    sensors = []
    for read in [*((chain,) for chain in range(chains)), *((i, i + 1) for i in range(pairs))]:
        table = _rows(rng, *[states] * len(read), 4)
        sensors.append((read, table, _draw(rng, table[tuple(paths[chain] for chain in read)])))
    return Workload(name, np.full(subjects, slices), starts, transitions, sensors=sensors)


def icu(name: str, file: str, columns: list[str], states: int) -> Workload:
    import pandas as pd

    rng, table = np.random.default_rng(0), pd.read_csv(ICU / file)
    values = table[columns].to_numpy(float)
    centre, spread = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    shape = (states, len(columns))
    return Workload(
        name,
        table.groupby("stay_id", sort=False).size().to_numpy(),
        [_rows(rng, states)],
        [_sticky(rng, 1, states)],
        means=centre + spread * rng.normal(0, 0.7, shape),
        sds=spread * rng.uniform(0.7, 1.2, shape),
        values=values,
    )


def _drawn(seed: int) -> Workload:
    rng = np.random.default_rng(seed)
    states, subjects, slices = (
        int(np.exp(rng.uniform(*np.log(r)))) for r in ((2, 64), (100, 10_000), (10, 300))
    )
    normals = int(rng.integers(1, 6))
    name = f"drawn: {states} states, {normals} normals, {subjects:,} x {slices}"
    return hmm(name, states, subjects, slices, normals=normals, seed=seed)


def workload(key: str, seed: int = 0, scale: int = 1) -> Workload:
    """`seed` draws the sizes of the "drawn" workload, and `scale` multiplies a synthetic one's rows."""
    makers = {
        "small": lambda: hmm("4 states, 8 symbols, 10,000 x 50", 4, 10_000 * scale, 50, symbols=8),
        "medium": lambda: hmm("16 states, 3 normals, 5,000 x 72", 16, 5_000 * scale, 72, normals=3),
        "large": lambda: hmm("128 states, 3 normals, 500 x 100", 128, 500 * scale, 100, normals=3),
        "long": lambda: hmm("4 states, 8 symbols, 1 x 1,000,000", 4, 1, 1_000_000 * scale, symbols=8),
        "iohmm": lambda: hmm(
            "IOHMM, 4 inputs, 16 states, 5,000 x 72", 16, 5_000 * scale, 72, normals=3, inputs=4
        ),
        "factorial": lambda: factorial("factorial, 5 x 4 states, 200 x 50", 5, 4, 200 * scale, 50, pairs=1),
        "coupled": lambda: factorial("the same, with every chain coupled", 5, 4, 200 * scale, 50, pairs=4),
        "physionet": lambda: icu(
            "PhysioNet 2012, 16 states",
            "physionet2012_seta_hourly.csv.gz",
            ["hr", "map", "rr", "sbp", "gcs"],
            16,
        ),
        "mimic": lambda: icu("MIMIC-IV demo, 8 states", "mimic4_demo_hourly.csv", ["hr", "map_min", "rr"], 8),
        "left-to-right": lambda: hmm(
            "left to right, 16 states, 5,000 x 72", 16, 5_000 * scale, 72, normals=3, left_to_right=True
        ),
        "drawn": lambda: _drawn(seed),
    }
    return makers[key]()


KEYS = (
    "small",
    "medium",
    "large",
    "long",
    "iohmm",
    "factorial",
    "coupled",
    "physionet",
    "mimic",
    "left-to-right",
    "drawn",
)
NEED_OUTSIDE_DATA = ("physionet", "mimic")
