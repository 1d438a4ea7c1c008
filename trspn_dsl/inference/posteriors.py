"""Likelihoods, posteriors and best paths as pandas objects, indexed by the data's own subject and time."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from ..data.cohort import Records
from ..data.dataset import Dataset
from ..network.bound import Bound
from ..network.ir import Domain, Network
from ..runtime.rules import Params
from .engine import engine_of
from .settings import chosen_names


def rule_params(bound: Bound) -> Params:
    """The parameters, or an error if one that a rule reads is unknown. Those of rewards may stay unknown."""
    if not bound.unknowns:
        return bound.params
    network = bound.network
    return bound.fitted_params(
        dict.fromkeys(n for rule in network.rules.values() for n in network.parameters_of(rule))
    )


@lru_cache(maxsize=1024)
def _headers(name: str, domain: Domain | None) -> pd.Index:
    return pd.Index(
        [f"{name}={label}" for label in domain.labels] if domain else [f"{name}.mean", f"{name}.sd"]
    )


def frame(network: Network, arrays: Mapping[str, np.ndarray], index: pd.Index) -> pd.DataFrame:
    """A column for each label of a finite variable, and for the mean and sd of any other."""
    parts = []
    for name, array in arrays.items():
        headers = _headers(name, network.variables[name].domain)
        parts.append(pd.DataFrame(array[: len(headers)].T, columns=headers.view(), copy=False))
    table = parts[0] if len(parts) == 1 else pd.concat(parts, axis=1)
    table.index = index.view()
    return table


def _scores(part: Dataset, network: Network, params: Params) -> pd.Series:
    values = engine_of(network).log_likelihood(part, params)
    return pd.Series(values, part.subjects.view(), name="log_likelihood", copy=False)


def log_likelihood(bound: Bound, data: Records) -> pd.Series:
    parts = list(data.map(_scores, bound.network, rule_params(bound)))
    return parts[0] if len(parts) == 1 else pd.concat(parts)


def _posteriors(question: str, bound: Bound, data: Records, variables: Any) -> pd.DataFrame:
    network, whole = bound.network, data.whole()
    names = chosen_names(network, variables, network.named("hidden"))
    return frame(
        network, getattr(engine_of(network), question)(whole, rule_params(bound), names), whole.index
    )


def filtered(bound: Bound, data: Records, variables: Any = None) -> pd.DataFrame:
    return _posteriors("filter", bound, data, variables)


def smoothed(bound: Bound, data: Records, variables: Any = None) -> pd.DataFrame:
    return _posteriors("smooth", bound, data, variables)


def decoded(bound: Bound, data: Records) -> pd.DataFrame:
    network, whole = bound.network, data.whole()
    paths = engine_of(network).decode(whole, rule_params(bound))
    columns = {name: _members(network.domain(name), path) for name, path in paths.items()}
    return pd.DataFrame(columns, whole.index.view(), copy=False)


def _members(domain: Domain, positions: np.ndarray) -> Any:
    if domain.kind == "labels":
        return pd.Categorical.from_codes(positions, pd.Index(domain.labels), ordered=True, validate=False)
    return (
        positions.astype(bool) if domain.kind == "bool" else np.add(positions, domain.start, dtype=np.int64)
    )
