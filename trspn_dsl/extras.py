"""Libraries that only some features need."""

from importlib import import_module
from types import ModuleType

from .errors import Error


def need(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise Error(f'this needs {module}; in the project\'s folder, run: pip install ".[{extra}]"') from None
