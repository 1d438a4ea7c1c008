"""Seeded records with blanks, and values for the unknowns, on which evaluators are compared."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ..data.dataset import Dataset
from ..inference.ancestral import draw_records
from ..network.bound import Bound
from ..network.ir import Network, Parameter
from ..network.rulecode import compiled_rules
from ..rspn.evidence import Record
from ..runtime.rules import Params, grid
from .enumeration import joint_size


def guess_params(bound: Bound, rng: np.random.Generator, scale: float = 1.0) -> dict[str, np.ndarray]:
    """`bound.params` with a random value in each unknown cell.

    Rules may not be valid for all values, so a `scale` under 1 makes a more cautious guess: the user's starting
    value if there is one, and otherwise a small positive number.
    """
    params = dict(bound.params)
    for name in bound.unknowns:
        params[name] = _guess(bound.network.parameters[name], params[name], rng, scale)
    return params


def _guess(parameter: Parameter, value: np.ndarray, rng: np.random.Generator, scale: float) -> np.ndarray:
    unknown, even = np.isnan(value), rng.uniform(0.1, 0.9, value.shape)
    if parameter.kind == "dist":
        shares = unknown * even**2
        left = np.maximum(1 - np.nansum(value, axis=-1, keepdims=True), 0)
        return np.where(
            unknown, left * shares / np.maximum(shares.sum(axis=-1, keepdims=True), 1e-300), value
        )
    if parameter.kind == "covariance":
        known = np.abs(np.nan_to_num(value)).sum(axis=-1, keepdims=True)
        guess = scale * (even + even.swapaxes(-1, -2) - 1) / value.shape[-1]
        guess = guess + np.eye(value.shape[-1]) * (1.5 + known + known**2) / scale
    elif scale == 1:
        guess = {"real": 4 * even - 2, "positive": 0.5 + 1.5 * even, "prob": even}[parameter.kind]
    else:
        guess = scale * even
    if scale < 1:
        guess = np.where(np.isnan(parameter.start), guess, parameter.start)
    return np.where(unknown, guess, value)


def whole_records(
    network: Network,
    params: Params,
    lengths: Sequence[int],
    rng: np.random.Generator,
    floors: Mapping[str, float] | None = None,
    steady: bool = False,
) -> list[Record]:
    """Records with every cell, drawn from the model. What is conditioned on is drawn evenly: a real or count
    input from just above its entry in `floors`, or above 0.

    With `steady`, each input has one value throughout, as it has in a plan without a horizon.
    """
    fixed: dict[str, np.ndarray] = {}
    for name in network.given:
        variable, floor = network.variables[name], (floors or {}).get(name, 0)
        shape = (len(lengths), 1 if variable.static else max(lengths))
        shape = (1, 1) if steady and variable.role == "input" else shape
        if variable.domain is not None:
            fixed[name] = rng.integers(len(variable.domain), size=shape)
        elif variable.kind == "count":
            fixed[name] = np.floor(floor) + rng.integers(2, size=shape)
        else:
            fixed[name] = floor + rng.uniform(0.1, 0.9, shape)
    drawn = draw_records(network, params, len(lengths), max(lengths), rng, fixed)
    finite = [name for name in drawn if network.is_finite(name)]
    return [
        Record(
            length,
            {name: [(position,) for position in drawn[name][i, :length].tolist()] for name in finite},
            {name: drawn[name][i, :length].tolist() for name in drawn if name not in finite},
        )
        for i, length in enumerate(lengths)
    ]


def blanked(
    network: Network, record: Record, rng: np.random.Generator, chances: Mapping[str, float], most: float
) -> Record:
    """Each variable's cells made blank with its chance, as far as that leaves `most` entries in the joint."""
    cells = [(name, t) for name in chances for t in range(record.length) if rng.random() < chances[name]]
    chosen, size = [], joint_size(record)
    for i in rng.permutation(len(cells)):
        name, t = cells[i]
        factor = len(network.domain(name)) // len(record.labels[name][t]) if name in record.labels else 1
        if size * factor <= most:
            chosen.append((name, t))
            size *= factor
    return record.without(network, chosen)


def check_rules(network: Network, params: Params, records: Sequence[Record]) -> None:
    """Raise the `RuleFault` of any rule with a real parent that is undefined in a slice of the records."""
    for key, rule in network.rules.items():
        compiled = compiled_rules(network)[key]
        slices = [
            (record, t)
            for record in records
            for t in range(record.length)
            if rule in (network.later if t else network.first)
        ]
        if compiled.reads_data and slices:
            axes = dict(zip(compiled.sizes, grid(*compiled.sizes.values(), 1)))
            parents = [
                axes[str(p)] if str(p) in axes else [record.value(p, t) for record, t in slices]
                for p in rule.parents
            ]
            compiled.evaluate(params, np.array([t for _, t in slices]), *parents)


def dataset_of(network: Network, records: Sequence[Record]) -> Dataset:
    """The records as the library takes them. A variable that none of them has gets no column."""
    columns, label_sets = {}, {}
    for name, variable in network.variables.items():
        if variable.domain is None:
            columns[name] = np.array([value for record in records for value in record.numbers[name]], float)
            continue
        size = len(variable.domain)
        cells = [allowed for record in records for allowed in record.labels[name]]
        sets = sorted({allowed for allowed in cells if 1 < len(allowed) < size})
        codes = [a[0] if len(a) == 1 else -1 if len(a) == size else size + sets.index(a) for a in cells]
        if variable.role != "hidden" or (max(codes) >= 0 and size > 1):
            columns[name] = np.array(codes)
        if sets:
            label_sets[name] = np.array([np.isin(np.arange(size), allowed) for allowed in sets])
    return Dataset(columns, np.array([record.length for record in records]), label_sets)


def arrays_of(data: Dataset) -> dict[str, np.ndarray]:
    """The columns as a generated module takes them: subjects by slices, blank past each record's end."""
    inside = np.arange(data.longest) < data.lengths[:, None]
    arrays = {}
    for name, column in data.columns.items():
        arrays[name] = np.full(inside.shape, math.nan if column.dtype.kind == "f" else -1)
        arrays[name][inside] = column
    return arrays
