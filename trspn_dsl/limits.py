"""The sizes past which a job is refused before anything is allocated."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

from .errors import Error, LimitError


@dataclass(frozen=True)
class Limits:
    spec_bytes: int = 2_000_000
    file_bytes: int = 200_000_000
    nesting: int = 100
    expansion: int = 100_000
    table_cells: int = 50_000_000
    interface: int = 1 << 22
    action_sets: int = 1 << 16
    slices: int = 20_000_000
    nodes: int = 2_000_000

    @classmethod
    def of(cls, raised: "Limits | Mapping[str, float] | None") -> "Limits":
        if isinstance(raised, Limits):
            return raised
        names = [field.name for field in fields(cls)]
        for name, value in (raised or {}).items():
            if name not in names:
                raise Error(f"there is no limit called '{name}'; the limits are {', '.join(names)}")
            if not isinstance(value, int | float) or not 1 <= value < 2**62:
                raise Error(f"the limit {name} must be a positive number, not {value!r}")
        return cls(**{name: int(value) for name, value in (raised or {}).items()})

    def hint(self, name: str) -> str:
        return f"the limit is {getattr(self, name):,}; raise it with --limit {name}=N (in Python, limits=)"

    def require(self, name: str, size: float, what: str) -> None:
        """Refuse `size` if it is past the limit `name`. `what` names the place, the cause and the size."""
        if size > getattr(self, name):
            raise LimitError(f"{what}: {self.hint(name)}")
