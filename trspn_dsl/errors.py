"""Every error that users can cause, and the diagnostics that point into a spec."""

from dataclasses import dataclass
from typing import Literal

from .runtime.errors import Error

__all__ = ["DataError", "Diagnostic", "Error", "LimitError", "PlanningError", "Span", "SpecError"]


@dataclass(frozen=True)
class Span:
    """A stretch of a file. Lines and columns count from 1, and the end column is exclusive."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Diagnostic:
    code: str
    title: str
    span: Span
    source_line: str = ""
    hint: str = ""
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        span = self.span
        lines = [f"{span}: {self.severity}[{self.code}]: {self.title}"]
        if self.source_line:
            text = self.source_line.replace("\t", " ")
            end = span.end_column if span.end_line == span.line else len(text) + 1
            marker = " " * (span.column - 1) + "^" * max(1, end - span.column)
            start = max(0, span.column - 80)
            lines += [f"    {part[start : start + 160]}" for part in (text, marker)]
        if self.hint:
            lines.append(f"    hint: {self.hint}")
        return "\n".join(lines)


class SpecError(Error):
    """A model file is wrong. `diagnostics` holds every fault that was found."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


class DataError(Error):
    """A table is wrong, ambiguous, or impossible under the model."""


class LimitError(Error):
    """A job is larger than a stated limit."""


class PlanningError(Error):
    """A model cannot be planned with as it stands."""
