"""The checker's way to compute an expression for many combinations at once, by the code that models run."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .expressions import Expr, Parent
from .ir import Network, Reward
from .rulecode import RuleWriter


class Vectorised:
    """`network` must have all of its formulas by the first call. Results are NaN where undefined."""

    def __init__(self, network: Network, params: Mapping[str, np.ndarray]) -> None:
        self.network, self.params = network, params

    @cached_property
    def _writer(self) -> RuleWriter:
        return RuleWriter(self.network)

    @cached_property
    def _namespace(self) -> dict[str, Any]:
        namespace: dict[str, Any] = {}
        exec(self._writer.module(), namespace)
        return namespace

    @cached_property
    def _name(self) -> str:
        return self._writer.namer.fresh("probe")

    def _run(self, source: str, t: Any, values: Sequence[Any]) -> np.ndarray:
        exec(source, self._namespace)
        with np.errstate(all="ignore"):
            return self._namespace[self._name](self.params, np.asarray(t, float), *values)

    def expression(self, expression: Expr, t: Any, values: Mapping[Parent, Any]) -> np.ndarray:
        return self._run(
            self._writer.expression(self._name, list(values), expression), t, list(values.values())
        )

    def reward(self, reward: Reward, t: Any, values: Mapping[Parent, Any]) -> np.ndarray:
        return self._run(
            self._writer.cases(self._name, reward), t, [values[parent] for parent in reward.parents]
        )
