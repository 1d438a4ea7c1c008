"""What a search may spend, and how it is stopped."""

import re
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any, Literal

from ..errors import Error
from ..runtime.workers import ONE_BLAS_THREAD

TIME_LIMIT = 60.0
MEMORY_LIMIT = 3e8

Reason = Literal["gap", "time", "memory", "interrupt", "precision"]


class Stop(Exception):
    """Ends a search. It is raised only where both bounds and the plan are whole."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(reason)
        self.reason = reason


class Budget:
    """The clock only ever stops a search. What the search does next is decided by `effort`, a count of its
    work in nominal seconds, so that a search which reaches its gap gives the same plan every time."""

    def __init__(self, seconds: float, memory: float) -> None:
        self.started = time.monotonic()
        self.seconds = seconds
        self.memory = memory
        self.effort = 0.0
        self.overhead = 0.0  # the part of `effort` that larger batches would not add to
        self.interrupted = False
        self._measure: Callable[[], float] | None = None
        self._measure_at = 0.0

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    @property
    def reason(self) -> Reason | None:
        return "interrupt" if self.interrupted else "time" if self.spent() else None

    def spent(self, grace: float = 0.0) -> bool:
        return self.interrupted or self.elapsed >= self.seconds + grace

    def count(self, calls: float, cells: float = 0, products: float = 0) -> None:
        """Note numpy calls, array cells passed over, and multiplications inside matrix products."""
        self.overhead += 1.5e-6 * calls
        self.effort += 1.5e-6 * calls + 5e-10 * cells + 4e-11 * products

    def check(self) -> None:
        if reason := self.reason:
            raise Stop(reason)
        if self._measure and self.effort >= self._measure_at:
            self._measure_at = 1.03 * self.effort + 0.002
            if self._measure() > self.memory:
                raise Stop("memory")

    @contextmanager
    def measuring(self, measure: Callable[[], float]) -> Iterator[None]:
        """Let `check` ask now and then how many bytes the search takes."""
        self._measure = measure
        try:
            yield
        finally:
            self._measure = None

    @contextmanager
    def guarding(self) -> Iterator[None]:
        """The setting of a search. Its products are small, and on a busy machine BLAS threads wait on each other."""
        with ONE_BLAS_THREAD, self._catching_interrupts():
            yield

    @contextmanager
    def _catching_interrupts(self) -> Iterator[None]:
        """Let the first Ctrl-C end the search in good order. A second one ends the program as usual."""
        if (
            threading.current_thread() is not threading.main_thread()
            or signal.getsignal(signal.SIGINT) is not signal.default_int_handler
        ):
            yield
            return

        def note(*_: object) -> None:
            self.interrupted = True
            signal.signal(signal.SIGINT, signal.default_int_handler)

        signal.signal(signal.SIGINT, note)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def amount(name: str, given: Any) -> float | None:
    if given is not None and (
        isinstance(given, bool) or not isinstance(given, Real) or not float(given) >= 0
    ):
        raise Error(f"{name} must be a number, 0 or more, not {given!r}")
    return None if given is None else float(given)


def open_budget(time_limit: Any, memory_limit: Any) -> Budget:
    if isinstance(memory_limit, str):
        size = re.fullmatch(r"\s*(\d+\.?\d*(?:e\d{1,2})?)\s*([kmgt]?)(i?)b?\s*", memory_limit.lower())
        if not size:
            raise Error(f"memory_limit must be a size such as 500MB or 2GB, not {memory_limit!r}")
        memory_limit = float(size[1]) * (1024 if size[3] else 1000) ** " kmgt".index(size[2] or " ")
    seconds, memory = amount("time_limit", time_limit), amount("memory_limit", memory_limit)
    return Budget(TIME_LIMIT if seconds is None else seconds, MEMORY_LIMIT if memory is None else memory)
