"""Plan files: a zip archive of JSON, the model's text and raw numbers. Opening one runs no code from it."""

import hashlib
import json
import math
import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from ..errors import Error
from ..files import StrPath, replacing
from ..formats.params import open_params, params_text, parse_params
from ..limits import Limits
from ..network.bound import Bound
from ..network.ir import Network, Source
from ..pomdp.process import Process
from .graph import PolicyGraph
from .informed import FirstBounds
from .plan import STOPS, Plan
from .problem import open_process

FORMAT = "trspn plan"
VERSION = 1
REAL, WHOLE = np.dtype("<f8"), np.dtype("<i4")

_FIELDS: dict[str, Any] = {
    "file": str,
    "language": str,
    "set": list,
    "inputs": dict,
    "weights": dict,
    "lower": float,
    "upper": float,
    "target": float,
    "seconds": float,
    "stopped": str,
    "fingerprint": str,
    "standing": int,
    "root": int,
    "nodes": int,
    "vectors": list,
}


class _Damaged(Exception):
    pass


def write_plan(plan: Plan, path: StrPath) -> None:
    source, graph, first = plan.model.network.source, plan.graph, plan.graph.first
    header = {
        "format": FORMAT,
        "version": VERSION,
        "file": source.file,
        "language": source.format,
        "set": [[name, value] for name, value in source.settings.items()],
        "inputs": plan.inputs,
        "weights": plan.weights,
        **{name: float(getattr(plan, name)) for name in ("lower", "upper", "target", "seconds")},
        "stopped": plan.stopped,
        "standing": graph.standing,
        "root": graph.root,
        "nodes": len(graph.actions),
        "vectors": [[t, visible, len(vectors)] for (t, visible), vectors in graph.vectors.items()],
    }
    header, texts = _plain(header), {"model": source.text}
    if plan.model.estimates.values or plan.model.network.splits:
        texts["params.yaml"] = params_text(plan.model)
    texts["plan.json"] = json.dumps(header | {"fingerprint": _fingerprint(plan.process, header, texts)})
    arrays: dict[str, tuple[np.dtype, Iterable[np.ndarray]]] = {
        "informed": (REAL, [first.informed]),
        "standing": (REAL, [first.standing]),
        "floor": (REAL, [first.floor]),
        "policies": (WHOLE, [first.policies]),
        "actions": (WHOLE, [graph.actions]),
        "widths": (WHOLE, [np.diff(graph.borders)]),
        "edges": (WHOLE, [graph.edges]),
        "vectors": (REAL, graph.vectors.values()),
    }
    with (
        replacing(path) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, text in texts.items():
            archive.writestr(name, text.encode("utf-8", "surrogatepass"))
        for name, (dtype, parts) in arrays.items():
            with archive.open(name, "w", force_zip64=True) as member:
                for part in parts:
                    member.write(np.ascontiguousarray(part, dtype).tobytes())


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return value.tolist()
    return list(map(_plain, value)) if np.iterable(value) and not isinstance(value, str) else value


def _fingerprint(process: Process, header: Mapping[str, Any], texts: Mapping[str, str]) -> str:
    """It changes if the model is edited, or its states are numbered anew: the bounds would no longer hold."""
    digest = hashlib.sha256(json.dumps([texts, header["set"], header["inputs"], header["weights"]]).encode())
    digest.update(np.asarray(process.offsets, WHOLE).tobytes())
    for name, positions in sorted(process.states.all.positions().items()):
        digest.update(name.encode() + np.asarray(positions, WHOLE).tobytes())
    return digest.hexdigest()[:32]


def read_plan(
    path: StrPath,
    limits: Limits,
    read_network: Callable[[Source, Limits], Network],
    bind: Callable[..., Bound] = Bound,
) -> Plan:
    """`bind` makes the plan's model from a network and its estimates."""
    try:
        with open(path, "rb") as file:
            try:
                with zipfile.ZipFile(file) as archive:
                    return _Reader(archive, str(path), limits).plan(read_network, bind)
            except (_Damaged, zipfile.BadZipFile) as fault:
                raise Error(f"{path} is not a plan file, or is damaged: {fault}") from None
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror or error}") from None
    except (NotImplementedError, UnicodeDecodeError):
        raise Error(
            f"{path} is not a plan file: it is a kind of archive that `solve` does not write"
        ) from None


class _Reader:
    def __init__(self, archive: zipfile.ZipFile, path: str, limits: Limits) -> None:
        self.archive, self.path, self.limits = archive, path, limits

    def plan(self, read_network: Callable[[Source, Limits], Network], bind: Callable[..., Bound]) -> Plan:
        header = self._header()
        limit = "spec_bytes" if header["language"] == "dbn" else "file_bytes"
        texts = {"model": self._text("model", limit)}
        source = Source(header["file"], texts["model"], header["language"], dict(header["set"]))
        if "params.yaml" in self.archive.namelist():
            texts["params.yaml"] = self._text("params.yaml")
            params = parse_params(texts["params.yaml"], self.path, self.limits)
            model = bind(*open_params(params, source, self.limits, read_network))
        else:
            model = bind(read_network(source, self.limits))
        process = open_process(model, header["inputs"], header["weights"])
        if header["fingerprint"] != _fingerprint(process, header, texts):
            raise Error(f"{self.path}: the plan was not made for the model that it holds; solve again")
        results = (header[name] for name in ("lower", "upper", "target", "stopped", "seconds"))
        return Plan(model, header["inputs"], header["weights"], self._graph(header, process), *results)

    def _header(self) -> dict[str, Any]:
        try:
            header = json.loads(self._text("plan.json"))
        except (ValueError, RecursionError):
            raise _Damaged("its header is not JSON") from None
        _expect(isinstance(header, dict) and header.get("format") == FORMAT, "header")
        if header.get("version") != VERSION:
            raise Error(
                f"{self.path} is a plan of format version {header.get('version')!r}, and this trspnc reads version "
                f"{VERSION}; upgrade it, or solve again"
            )
        for name, kind in _FIELDS.items():
            _expect(type(header.get(name)) is kind, name)
        _expect(header["stopped"] in STOPS, "stopped")
        _expect(-math.inf < header["lower"] <= header["upper"] < math.inf and header["target"] >= 0, "bounds")
        _expect(
            all(isinstance(pair, list) and list(map(type, pair[:-1])) == [str] for pair in header["set"]),
            "set",
        )
        _expect(
            all(isinstance(row, list) and list(map(type, row)) == [int] * 3 for row in header["vectors"]),
            "vectors",
        )
        return header

    def _graph(self, header: dict[str, Any], process: Process) -> PolicyGraph:
        standing, nodes, choices = header["standing"], header["nodes"], len(process.actions)
        decisions, slices = (1, 1) if process.horizon is None else (process.horizon, process.horizon + 1)
        _expect(standing > 0 and nodes >= 0 and 0 <= header["root"] < standing + nodes, "nodes")
        first = FirstBounds(
            self._array("informed", slices, process.state_count),
            self._array("standing", slices, standing, process.state_count),
            self._array("policies", decisions, standing, process.visible_count, below=choices),
            self._array("floor", slices),
        )
        borders = np.append(0, np.cumsum(self._array("widths", nodes, below=1 << 31), dtype=np.int64))
        for t, visible, count in header["vectors"]:
            _expect(0 <= t < decisions and 0 <= visible < process.visible_count and count > 0, "vectors")
        sizes = [count * process.size(visible) for _, visible, count in header["vectors"]]
        parts = np.split(self._array("vectors", sum(sizes)), np.cumsum(sizes, dtype=np.int64)[:-1])
        return PolicyGraph(
            process,
            first,
            header["root"],
            self._array("actions", nodes, below=choices),
            borders,
            self._array("edges", int(borders[-1]), below=standing + nodes),
            {
                (t, visible): part.reshape(count, -1)
                for (t, visible, count), part in zip(header["vectors"], parts)
            },
        )

    def _size(self, name: str) -> int:
        _expect(name in self.archive.namelist(), name)
        member = self.archive.getinfo(name)
        _expect(member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), name)
        return member.file_size

    def _bytes(self, name: str) -> bytes:
        """No more is unpacked than the size that the archive declares, which the caller has checked."""
        try:
            with self.archive.open(name) as member:
                content = member.read(self._size(name))
        except (zlib.error, EOFError, RuntimeError, ValueError, OverflowError):
            raise _Damaged(f"its part '{name}' cannot be unpacked") from None
        _expect(len(content) == self._size(name), name)
        return content

    def _text(self, name: str, limit: str = "file_bytes") -> str:
        self.limits.require(
            limit, self._size(name), f"{self.path}: its part '{name}' has {self._size(name):,} bytes"
        )
        try:
            return self._bytes(name).decode("utf-8", "surrogatepass")
        except UnicodeDecodeError:
            raise _Damaged(f"its part '{name}' is not UTF-8 text") from None

    def _array(self, name: str, *shape: int, below: int | None = None) -> np.ndarray:
        """Finite numbers, or with `below`, whole numbers from 0 up to it."""
        dtype, cells = REAL if below is None else WHOLE, math.prod(shape)
        _expect(self._size(name) == cells * dtype.itemsize, name)
        # A search within the default memory limit can keep more numbers than one table may have.
        self.limits.require(
            "table_cells",
            cells / 2,
            f"{self.path}: its part '{name}' has {cells:,} numbers, of which half count",
        )
        array: np.ndarray = np.frombuffer(self._bytes(name), dtype).reshape(shape)
        _expect(
            bool((np.abs(array) < 1e300 if below is None else (array >= 0) & (array < below)).all()), name
        )
        return array


def _expect(holds: bool, part: str) -> None:
    if not holds:
        raise _Damaged(f"its '{part}' is missing or wrong")
