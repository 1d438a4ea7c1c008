"""Running blocks on every core, with results in a fixed order."""

import ctypes
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from threading import Lock
from typing import Any

import numpy as np


@cache
def _blas_threads() -> tuple[Callable[[], int], Callable[[int], Any]]:
    """The getter and setter of the OpenBLAS that numpy ships with. Generated code cannot ask threadpoolctl."""
    with suppress(OSError, AttributeError):
        library = ctypes.CDLL(np._core._multiarray_umath.__file__)  # type: ignore[attr-defined]
        return library.scipy_openblas_get_num_threads64_, library.scipy_openblas_set_num_threads64_
    return (lambda: 1), (lambda count: None)


class _OneBlasThread:
    """Holds BLAS to one thread for as long as any caller is inside, since its threads would fight ours."""

    def __init__(self) -> None:
        self.lock, self.callers, self.before = Lock(), 0, 1

    def __enter__(self) -> None:
        get, set = _blas_threads()
        with self.lock:
            if self.callers == 0:
                self.before = get()
                set(1)
            self.callers += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.callers -= 1
            if self.callers == 0:
                _blas_threads()[1](self.before)


ONE_BLAS_THREAD = _OneBlasThread()


@cache
def _keep_freed_memory() -> None:
    """glibc gives large blocks back to the system, and faults them in again, until it has seen one freed."""
    np.empty(4_000_000)


@np.errstate(all="ignore")
def _configured(function: Callable[[Any], Any], item: Any) -> Any:
    """Zeros and infinities are part of the arithmetic. A small buffer stops numpy copying broadcast operands."""
    np.setbufsize(128)
    return function(item)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Threads that have settled on their cores start at once. A forked process needs a pool of its own."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return ThreadPoolExecutor(min(cores, 8), "trspn")


def each_in_order(function: Callable[[Any], Any], items: Sequence[Any], large: bool) -> list[Any]:
    """Only a `large` job is worth the threads."""
    _keep_freed_memory()
    with ONE_BLAS_THREAD:
        if not large or len(items) < 2:
            return [_configured(function, item) for item in items]
        return list(_pool(os.getpid()).map(partial(_configured, function), items))
