"""Collecting diagnostics, so that one run reports every independent fault."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from ..errors import Diagnostic, Span, SpecError
from ..limits import Limits
from .codes import Code

MOST_ERRORS = 100

Item = TypeVar("Item")
Made = TypeVar("Made")


class Fault(Exception):
    """Something wrong at one place. It abandons the piece of work that the nearest `attempt` encloses."""

    def __init__(self, code: Code, span: Span, title: str, hint: str = "") -> None:
        self.code, self.span, self.title, self.hint = code, span, title, hint


class Reported(Exception):
    """The work at hand rests on something whose fault has been reported, so there is no more to say."""


class Reporter:
    """`circumstance` ends each title, to say which turn of a loop went wrong."""

    def __init__(self, file: str, text: str, limits: Limits) -> None:
        self.file, self.text, self.limits = file, text, limits
        self.lines = text.split("\n")
        self.circumstance = ""
        self.errors = 0
        self._found: dict[tuple[Span, Code], Diagnostic] = {}

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return sorted(self._found.values(), key=lambda found: (found.span.line, found.span.column))

    def add(self, code: Code, span: Span, title: str, hint: str = "") -> None:
        if (span, code) in self._found:
            return
        warning = code.startswith("W")
        line = self.lines[span.line - 1] if span.line <= len(self.lines) else ""
        title += self.circumstance
        self._found[span, code] = Diagnostic(
            code.value, title, span, line, hint, "warning" if warning else "error"
        )
        self.errors += not warning
        if self.errors == MOST_ERRORS and code != Code.LIMIT:
            raise self.refusal(
                span, f"checking stopped after {MOST_ERRORS} errors", "mend these, then check again"
            )

    def refusal(self, span: Span, title: str, hint: str) -> SpecError:
        """The error that ends the whole run, since going on would take too long."""
        self.add(Code.LIMIT, span, title, hint)
        return SpecError(*self.diagnostics)

    def require(self, limit: str, size: float, span: Span, title: str) -> None:
        if size > getattr(self.limits, limit):
            raise Fault(Code.LIMIT, span, title, self.limits.hint(limit))

    @contextmanager
    def attempt(self) -> Iterator[None]:
        try:
            yield
        except Fault as fault:
            self.add(fault.code, fault.span, fault.title, fault.hint)
        except Reported:
            assert self.errors, "work was given up without a diagnostic"

    def each(self, work: Callable[[Item], Made], items: Iterable[Item]) -> list[Made]:
        """Do all of the work even where some of it fails, and only then give up."""
        made, failed = [], False
        for item in items:
            try:
                made.append(work(item))
            except Fault as fault:
                self.add(fault.code, fault.span, fault.title, fault.hint)
                failed = True
            except Reported:
                failed = True
        if failed:
            raise Reported
        return made
