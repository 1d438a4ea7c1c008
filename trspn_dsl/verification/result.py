"""What `verify` reports."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    """`detail` says what was covered, what is wrong, or why the check did not run."""

    name: str
    status: Literal["passed", "failed", "skipped"]
    detail: str

    def __str__(self) -> str:
        return f"{self.status:8}{self.name}: {self.detail}"


@dataclass(frozen=True)
class Verification:
    model: str
    checks: tuple[Check, ...]

    @property
    def ok(self) -> bool:
        """No check failed. Some may have been skipped."""
        return not self.failed

    @property
    def failed(self) -> tuple[Check, ...]:
        return tuple(check for check in self.checks if check.status == "failed")

    @property
    def skipped(self) -> tuple[Check, ...]:
        return tuple(check for check in self.checks if check.status == "skipped")

    def __bool__(self) -> bool:
        return self.ok

    def __getitem__(self, name: str) -> Check:
        return {check.name: check for check in self.checks}[name]

    def summary(self) -> str:
        statuses = [check.status for check in self.checks]
        counts = [f"{statuses.count(s)} {s}" for s in ("passed", "failed", "skipped") if s in statuses]
        return f"{self.model}: {'verified' if self.ok else 'NOT verified'} ({', '.join(counts)})"

    def __repr__(self) -> str:
        return "\n".join([*map(str, self.checks), self.summary()])
