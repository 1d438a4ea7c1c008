"""Compile a .dbn model to a recurrent sum-product network or a factored POMDP, then learn, ask and plan."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import DataError, Error, LimitError, PlanningError, SpecError

if TYPE_CHECKING:
    from .loading import load, load_plan, loads
    from .model import Model

__version__ = "0.1.0"
__all__ = [
    "DataError",
    "Error",
    "LimitError",
    "Model",
    "PlanningError",
    "SpecError",
    "load",
    "load_plan",
    "loads",
]

# These load numpy, so they wait until they are asked for: the command line must start at once.
_HOMES = {"load": "loading", "loads": "loading", "load_plan": "loading", "Model": "model"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
