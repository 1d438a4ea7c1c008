"""The process of a generated module, for any parameters, inputs and weights."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from .errors import Error
from .pomdp_inputs import Inputs
from .pomdp_layout import Layout
from .pomdp_process import Process, part_weights
from .rules import Params


class Opener:
    """Keeps the last few processes, so that calls with the same settings share their work."""

    def __init__(self, layout: Layout, params: Params, planned: tuple[str, ...]) -> None:
        self.layout, self.params, self.planned = layout, params, planned
        self._recent: dict[Any, Process] = {}

    def __call__(
        self,
        params: Mapping[str, Any] | None = None,
        inputs: Mapping[str, Any] | None = None,
        weights: Mapping[str, float] | None = None,
    ) -> Process:
        """`params` replaces some of PARAMS; `inputs` gives each a value, or a list by slice; `weights` scales
        the named rewards."""
        values = {**self.params, **{name: self._checked(name, v) for name, v in (params or {}).items()}}
        digests = [hashlib.sha256(np.ascontiguousarray(values[name]).data).digest() for name in self.planned]
        key = (*digests, repr(Inputs(self.layout, inputs).values), *part_weights(self.layout.parts, weights))
        found = self._recent.get(key)
        if found is None:
            if lacking := [name for name in self.planned if np.isnan(values[name]).any()]:
                raise Error(f"these unknowns have no values: {'; '.join(lacking)}. Give them in params")
            found = Process(self.layout, {name: v.copy() for name, v in values.items()}, inputs, weights)
            self._recent = dict([*self._recent.items(), (key, found)][-4:])
        return found

    def _checked(self, name: str, value: Any) -> np.ndarray:
        if name not in self.params:
            raise Error(f"there is no parameter called {name!r}; see PARAMS")
        if np.shape(value) != self.params[name].shape:
            raise Error(
                f"the parameter {name} has the shape {self.params[name].shape}, not {np.shape(value)}"
            )
        return np.asarray(value, float)
