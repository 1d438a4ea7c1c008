"""The least spread that a fit may give a density, so that no leaf collapses onto one value."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..runtime.arithmetic import vector
from .terms import Term

NORMALS = ("normal", "lognormal", "mvnormal")


def floors_of(term: Term, floors: Mapping[str, float]) -> np.ndarray:
    """The least sd of each child, on the scale on which the family is normal."""
    return np.array([floors["log " * (term.family == "lognormal") + child] for child in term.children])


def narrowest(term: Term, arguments: Sequence[np.ndarray], floors: Mapping[str, float]) -> tuple[Any, range]:
    """A density's least sd in any direction, counted in floors, and the arguments that set it."""
    if term.family == "gamma":
        return np.sqrt(arguments[0]) / arguments[1] / floors_of(term, floors)[0], range(2)
    if term.family not in NORMALS:
        return np.array(np.inf), range(0)
    d, least = len(term.children), floors_of(term, floors)
    if term.family != "mvnormal":
        return arguments[1] / least[0], range(1, 2)
    covariance = vector(*arguments[d:])
    scaled = covariance.reshape(*covariance.shape[:-1], d, d) / np.outer(least, least)
    return np.sqrt(np.abs(np.linalg.eigvalsh(scaled)[..., 0])), range(d, len(arguments))
