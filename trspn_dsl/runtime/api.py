"""The arguments and results of a generated module's own functions."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .errors import Error
from .records import Rectangle
from .rules import Params, Variable


def checked_params(defaults: Params, params: Mapping[str, Any] | None) -> dict[str, np.ndarray]:
    """`defaults` with the given values in place of their own."""
    merged = dict(defaults)
    for name, value in (params or {}).items():
        if name not in defaults:
            raise Error(
                f"there is no parameter {name!r}; the parameters are {', '.join(map(repr, defaults))}"
            )
        merged[name] = np.asarray(value, float)
        if merged[name].shape != defaults[name].shape:
            raise Error(
                f"the parameter {name!r} has the shape {defaults[name].shape}, not {merged[name].shape}"
            )
    if unknown := [name for name, value in merged.items() if np.isnan(value).any()]:
        raise Error(
            f"these unknowns have no values yet; give them in params: {', '.join(map(repr, unknown))}"
        )
    return merged


def posteriors(
    ask: Callable[..., Mapping[str, np.ndarray]],
    variables: Mapping[str, Variable],
    table: Rectangle,
    params: Params,
    names: str | Sequence[str] | None,
    role: str,
) -> dict[str, np.ndarray]:
    """Without `names`, the variables that have `role`."""
    if names is None:
        names = [name for name, variable in variables.items() if variable.role == role]
    answers = ask(table.records, params, [names] if isinstance(names, str) else list(names))
    return {name: table.restore(values) for name, values in answers.items()}
