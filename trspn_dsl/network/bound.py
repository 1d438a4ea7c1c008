"""A network together with the values of its parameters: what inference, learning and planning work on."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..errors import Error
from .estimates import Estimates
from .ir import Network


@dataclass(frozen=True, eq=False)
class Bound:
    network: Network
    estimates: Estimates = field(default_factory=Estimates)

    @property
    def params(self) -> dict[str, np.ndarray]:
        """Every parameter's array, read-only, with NaN in the cells that are still unknown."""
        return dict(self._params)

    @cached_property
    def _params(self) -> dict[str, np.ndarray]:
        learned = self.estimates.values
        views = {
            name: np.asarray(learned.get(name, p.value)).view() for name, p in self.network.parameters.items()
        }
        for view in views.values():
            view.flags.writeable = False
        return views

    @cached_property
    def unknowns(self) -> tuple[str, ...]:
        """The parameters that still lack a value."""
        return tuple(name for name, value in self.params.items() if np.isnan(value).any())

    def fitted_params(self, needed: Iterable[str] | None = None) -> dict[str, np.ndarray]:
        """`params`, or an error if one of those `needed` (by default, any) is still unknown."""
        lacking = self.unknowns if needed is None else [name for name in needed if name in self.unknowns]
        if lacking:
            raise Error(
                f"{self.network.source.file} has unknowns without values: {'; '.join(lacking)}. "
                "Fit the model first, or give a parameter file with --params (in Python, params=)"
            )
        return self.params
