"""Where the parts of a cohort are kept and worked on: on this machine's disk, or on Dask's workers."""

import io
import os
import pickle
import tempfile
import threading
import uuid
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from operator import getitem
from typing import Any, BinaryIO, Protocol, TypeVar

from ..errors import Error
from ..extras import need
from ..network.ir import Network

T = TypeVar("T")


class Workers(Protocol):
    """A handle stands for a value that the workers hold. Each call is `function(*values, *arguments)`."""

    def keep(self, function: Callable[..., Any], handles: Sequence[Any], *arguments: Any) -> Any:
        """A handle on the result."""

    def keep_each(
        self, count: int, function: Callable[..., Any], handles: Sequence[Any], *arguments: Any
    ) -> list[Any]:
        """A handle on each of the `count` items of the result."""

    def run(self, function: Callable[..., T], jobs: Sequence[Sequence[Any]], *arguments: Any) -> Iterator[T]:
        """The results themselves, one for each list of handles, in order."""


class _Spool:
    """A scratch file that has no name, so that no record outlives the process, however it ends."""

    def __init__(self) -> None:
        self.file: BinaryIO = tempfile.TemporaryFile()  # noqa: SIM115
        self.lock = threading.Lock()
        weakref.finalize(self, self.file.close)


@dataclass(frozen=True)
class _Stored:
    spool: _Spool
    offset: int

    def load(self) -> Any:
        with self.spool.lock:
            self.spool.file.seek(self.offset)
            return pickle.load(self.spool.file)  # Only what this process itself has put there.


class DiskWorkers:
    """This process alone, with one value in memory at a time. The engine's own threads use the cores."""

    def __init__(self) -> None:
        # One file for each function's results, which the system frees with their last handle.
        self._spools: weakref.WeakValueDictionary[Any, _Spool] = weakref.WeakValueDictionary()

    def __reduce__(self) -> Any:
        raise Error(
            "a cohort stays with the process that encoded it; give the other process the folder's path"
        )

    def keep(self, function: Callable[..., Any], handles: Sequence[Any], *arguments: Any) -> Any:
        return self._store(function, next(self.run(function, [handles], *arguments)))

    def keep_each(
        self, count: int, function: Callable[..., Any], handles: Sequence[Any], *arguments: Any
    ) -> list[Any]:
        return [self._store(function, item) for item in next(self.run(function, [handles], *arguments))]

    def run(self, function: Callable[..., T], jobs: Sequence[Sequence[Any]], *arguments: Any) -> Iterator[T]:
        for handles in jobs:
            yield function(*(h.load() if isinstance(h, _Stored) else h for h in handles), *arguments)

    def _store(self, function: Callable[..., Any], value: Any) -> _Stored:
        try:
            spool = self._spools.get(function) or self._spools.setdefault(function, _Spool())
            with spool.lock:
                offset = spool.file.seek(0, os.SEEK_END)
                pickle.dump(value, spool.file, pickle.HIGHEST_PROTOCOL)
                spool.file.flush()
        except OSError as error:
            raise Error(
                f"cannot keep the encoded cohort in {tempfile.gettempdir()}: {error.strerror}; "
                "set TMPDIR to a disk with more room"
            ) from None
        return _Stored(spool, offset)


class DaskWorkers:
    """Every handle is a future with a recipe behind it, so Dask makes again whatever a dead worker held."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self._networks: weakref.WeakKeyDictionary[Network, Any] = weakref.WeakKeyDictionary()

    @classmethod
    def connect(cls, scheduler: Any) -> "DaskWorkers":
        """`scheduler` is a client, a cluster or an address."""
        distributed = need("distributed", "dask")
        if isinstance(scheduler, distributed.Client):
            return cls(scheduler)
        try:
            client = distributed.Client(scheduler, set_as_default=False, timeout=10)
        except (OSError, ValueError, TypeError) as error:
            raise Error(f"cannot reach the Dask scheduler {scheduler}: {error}") from None
        workers = cls(client)
        weakref.finalize(workers, client.close)
        try:
            client.wait_for_workers(1, timeout=60)
        except TimeoutError:
            raise Error(
                f"the Dask scheduler {scheduler} has no workers; start one with: dask worker {scheduler}"
            ) from None
        return workers

    def keep(self, function: Callable[..., Any], handles: Sequence[Any], *arguments: Any) -> Any:
        return self._submit(*_Call.of(function, arguments), handles)

    def keep_each(
        self, count: int, function: Callable[..., Any], handles: Sequence[Any], *arguments: Any
    ) -> list[Any]:
        whole = self.keep(function, handles, *arguments)
        return self.client.map(getitem, [whole] * count, range(count))

    def run(self, function: Callable[..., T], jobs: Sequence[Sequence[Any]], *arguments: Any) -> Iterator[T]:
        call, networks = _Call.of(function, arguments)
        # Results wait on the workers until their turn, so only so many are asked for ahead.
        ahead = 8 * max(1, sum(self.client.nthreads().values()))
        pending: deque[Any] = deque()
        with _reporting_lost_work():
            for handles in jobs:
                pending.append(self._submit(call, networks, handles))
                if len(pending) > ahead:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    def _submit(self, call: "_Call", networks: Sequence[Network], handles: Sequence[Any]) -> Any:
        key = f"{call.name}-{uuid.uuid4().hex}"
        return self.client.submit(call, list(map(self._shipped, networks)), *handles, key=key)

    def _shipped(self, network: Network) -> Any:
        """A network travels once, and so stays one object on each worker, whose compiled code is cached."""
        if network not in self._networks:
            self._networks[network] = self.client.submit(pickle.loads, pickle.dumps(network), pure=False)
        return self._networks[network]


def running_client() -> Any:
    """The Dask client that this process has started, if any."""
    with suppress(ImportError, ValueError):
        from distributed import default_client

        return default_client()


@contextmanager
def _reporting_lost_work() -> Iterator[None]:
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    try:
        yield
    except KilledWorker:
        raise Error(
            "Dask's workers died again and again on one part of the cohort; give them more memory"
        ) from None
    except CancelledError as error:
        raise Error(f"Dask gave the work up: {error}") from None


@dataclass(frozen=True)
class _Call:
    """A function and its last arguments, pickled with a number in place of each network inside them."""

    name: str
    pickled: bytes

    @classmethod
    def of(cls, function: Callable[..., Any], arguments: Sequence[Any]) -> "tuple[_Call, list[Network]]":
        from cloudpickle import Pickler

        networks: dict[Network, int] = {}

        class Numbering(Pickler):
            def persistent_id(self, item: object) -> int | None:
                return networks.setdefault(item, len(networks)) if isinstance(item, Network) else None

        Numbering(buffer := io.BytesIO()).dump((function, arguments))
        return cls(getattr(function, "__name__", "call").strip("_<>"), buffer.getvalue()), list(networks)

    def __call__(self, networks: Sequence[Network], *values: Any) -> Any:
        class Restoring(pickle.Unpickler):
            def persistent_load(self, number: int) -> Network:
                return networks[number]

        function, arguments = Restoring(io.BytesIO(self.pickled)).load()
        return function(*values, *arguments)
