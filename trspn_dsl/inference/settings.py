"""What users name and set in a question: variables, their values, and the schedule that `do` describes.

Values are floats throughout: a position for a finite variable, and NaN where nothing is set.
"""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..errors import Error
from ..network.ir import Network, Variable
from ..syntax.wording import listed, nearest

Schedule = dict[str, np.ndarray]


def whole_number(value: Any, name: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise Error(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def generator(seed: Any) -> np.random.Generator:
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng(whole_number(seed, "seed", 0))


def variable_named(network: Network, name: Any) -> Variable:
    if isinstance(name, str) and name in network.variables:
        return network.variables[name]
    hint = nearest(str(name), network.variables) or f"it has {listed(network.variables)}"
    raise Error(f"{network.name} has no variable {name!r}; {hint}")


def chosen_names(network: Network, variables: Any, default: Sequence[str]) -> tuple[str, ...]:
    """One name or several, checked. The name of an array stands for its members."""
    if variables is None and not default:
        raise Error(f"{network.name} has no variable to report by default; name the variables that you want")
    if variables is None:
        return tuple(default)
    names: list[str] = []
    for name in (
        variables if isinstance(variables, Iterable) and not isinstance(variables, str) else [variables]
    ):
        members = [member for member in network.variables if member.startswith(f"{name}[")]
        names += members or [variable_named(network, name).name]
    if not names:
        raise Error("name at least one variable")
    return tuple(dict.fromkeys(names))


def cell_named(network: Network, key: Any) -> tuple[Variable, int | None]:
    """The variable and slice of a key such as ("size", 6). A bare name has no slice."""
    if isinstance(key, tuple) and len(key) == 2:
        return variable_named(network, key[0]), whole_number(key[1], f"the slice of {key[0]}", 0)
    return variable_named(network, key), None


def entries(argument: Any, name: str) -> Mapping:
    if argument is not None and not isinstance(argument, Mapping):
        raise Error(f'{name} must be a dict such as {{("size", 6): "null"}}, not {argument!r}')
    return argument or {}


def encode_value(variable: Variable, value: Any) -> float:
    """One label or number. Text is read as the shell passes it."""
    domain = variable.domain
    if domain is not None:
        spelling = str(value).lower() if isinstance(value, bool) else str(value)
        for position in (domain.position(value), domain.position(spelling)):
            if position is not None:
                return position
    number = _number(value)
    if domain is None:
        if variable.kind == "real" and np.isfinite(number) or number >= 0 and number.is_integer():
            return number
        wanted = "a finite number" if variable.kind == "real" else "a whole number of at least 0"
        raise Error(f"{variable.name} takes {wanted}, not {value!r}")
    if variable.cuts and np.isfinite(number):
        return int(np.searchsorted(variable.cuts, number, side="right"))
    if (position := domain.position(number)) is not None:
        return position
    raise Error(f"{variable.name} has no label {value!r}; its labels are {listed(domain.labels)}")


def _number(value: Any) -> float:
    try:
        return float(value) if isinstance(value, str | Real | np.bool_) else np.nan
    except (ValueError, OverflowError):
        return np.nan


def show_value(variable: Variable, value: float) -> str:
    return variable.domain.labels[int(value)] if variable.domain else f"{value:.15g}"


def encode_array(variable: Variable, values: Any) -> np.ndarray:
    """Labels or numbers in any shape. None and NaN set nothing."""
    import pandas as pd

    array = np.asarray(values, dtype=None if isinstance(values, np.ndarray | pd.Series) else object)
    if variable.kind == "real" and array.dtype.kind in "fiu" and not np.isinf(array).any():
        return array.astype(float)
    try:
        codes, distinct = pd.factorize(array.ravel())
    except TypeError:
        raise Error(f"the values for {variable.name} must form a list or a table with even rows") from None
    encoded = np.array([*(encode_value(variable, value) for value in distinct.tolist()), np.nan])
    return encoded[codes].reshape(array.shape)


def schedule(
    network: Network,
    do: Any,
    slices: int,
    subjects: int | None = None,
    rng: np.random.Generator | None = None,
) -> Schedule:
    """What `do` sets: for each variable, an array that broadcasts to (subjects, slices).

    A key that names a slice wins over a bare name. Values for each subject, and distributions, need
    `subjects` and `rng`.
    """
    cells = [(*cell_named(network, key), value) for key, value in entries(do, "do").items()]
    settings: Schedule = {}
    for variable, t, value in sorted(cells, key=lambda cell: cell[1] is not None):
        if t is None or variable.static:
            values = _values(variable, value, slices, subjects, rng)
            earlier = settings.setdefault(variable.name, values)
            if variable.static and not np.array_equal(earlier, values, equal_nan=True):
                raise Error(f"{variable.name} is static, but do gives it two values")
        elif t >= slices:
            raise Error(f"do sets {variable.name} in slice {t}, but the last slice is {slices - 1}")
        else:
            values = _values(variable, value, 1, subjects, rng)
            earlier = settings.get(variable.name, np.full((1, 1), np.nan))
            shape = (max(len(earlier), len(values)), slices)
            settings[variable.name] = earlier if earlier.shape == shape else np.full(shape, earlier)
            settings[variable.name][:, t] = values[:, 0]
    return settings


def _values(
    variable: Variable, value: Any, slices: int, subjects: int | None, rng: np.random.Generator | None
) -> np.ndarray:
    import pandas as pd

    name = variable.name
    if _is_distribution(variable, value):
        if rng is None or subjects is None:
            raise Error(f"only sample can draw {name} from a distribution; give it a value here")
        return _drawn(variable, value, (subjects, 1 if variable.static else slices), rng)
    values = encode_array(variable, value)
    if values.ndim == 1:
        by_subject = variable.static or isinstance(value, pd.Series)
        values = values[:, None] if subjects is not None and by_subject else values[None]
        if len(values) == 1 and values.size != slices and not (subjects == 1 and by_subject):
            raise Error(f"do gives {name} a list of {values.size}, but it needs one value or {slices}")
    values = np.atleast_2d(values)
    if values.ndim > 2 or len(values) not in (1, subjects) or values.shape[1] not in (1, slices):
        shapes = f", or an array of shape ({subjects}, 1) or ({subjects}, {slices})" if subjects else ""
        wanted = f"a list of {subjects}" if variable.static and subjects else f"a list of {slices}"
        raise Error(f"do gives {name} the shape {np.shape(value)}, but it needs a value, {wanted}{shapes}")
    if variable.static:
        if not np.array_equal(values, np.broadcast_to(values[:, :1], values.shape), equal_nan=True):
            raise Error(f"{name} is static, so do must give it one value for each subject")
        return values[:, :1]
    return values


def _is_distribution(variable: Variable, value: Any) -> bool:
    if isinstance(value, str):
        return value == "uniform" and variable.domain is not None and value not in variable.domain.labels
    return isinstance(value, Mapping) or hasattr(value, "rvs")


def _drawn(variable: Variable, value: Any, shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    if isinstance(value, str):
        return rng.integers(len(variable.domain or ()), size=shape).astype(float)
    if not isinstance(value, Mapping):
        return encode_array(variable, value.rvs(size=shape, random_state=rng))
    chances = np.array([_number(chance) for chance in value.values()])
    if not ((chances >= 0).all() and abs(chances.sum() - 1) <= 1e-6):
        raise Error(f"the probabilities that do gives {variable.name} must lie in [0, 1] and sum to 1")
    outcomes = np.array([encode_value(variable, label) for label in value], dtype=float)
    return rng.choice(outcomes, size=shape, p=chances / chances.sum())


def with_defaults(network: Network, settings: Schedule) -> Schedule:
    """`settings` with every input and rule-less action, which takes its `default` where nothing sets it."""
    filled = dict(settings)
    for name in network.given:
        default = network.variables[name].default
        values = settings.get(name, np.full((1, 1), np.nan))
        filled[name] = values if default is None else np.where(np.isnan(values), default, values)
    return filled


def unset_error(network: Network, name: str, where: str, ways: str = "") -> Error:
    variable = network.variables[name]
    example = variable.domain.values[0] if variable.domain else 1
    return Error(
        f"the {variable.role} {name} has no rule, and nothing sets it {where}. "
        f"Give it a value with --do {name}={show_value(variable, 0 if variable.domain else 1)} "
        f"(in Python, do={ {name: example}!r}){ways}, or declare a `default` in {variable.span}"
    )
