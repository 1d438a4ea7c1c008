"""Whole records drawn from a network, as arrays of shape (subjects, slices)."""

import math
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from ..network.ir import Network
from ..runtime.rules import Params, RuleFault
from .noise import Fresh, Quantiles
from .stepping import Arrays, Stepper

# Particles in one step: enough to pay for numpy's calls, and few enough to stay in cache.
_WIDTH = 1 << 14
_SHORTEST_CHUNK = 128


def draw_records(
    network: Network,
    params: Params,
    subjects: int,
    length: int,
    rng: np.random.Generator,
    fixed: Mapping[str, np.ndarray] | None = None,
) -> Arrays:
    """Every variable, hidden ones too: positions, or floats.

    `fixed` maps a name to floats that broadcast to (subjects, length), with NaN where its rule is to be
    followed. It must set each input and rule-less action wherever that is read; elsewhere it comes out blank.
    """
    blank = dict.fromkeys(network.given, np.nan)
    fixed = {
        name: np.atleast_2d(np.asarray(value, float)) for name, value in {**blank, **(fixed or {})}.items()
    }
    chain = _chained(network)
    stepper = Stepper(network, params, chain, length)
    records = {name: np.empty((subjects, length), _dtype(network, name)) for name in network.variables}
    for name, values in stepper.given(fixed).items():
        records[name][:] = values
    read = {arc.variable for rule in stepper.first + stepper.later for arc in rule.parents} | chain
    for start in range(0, subjects if chain else 0, _WIDTH):
        block = slice(start, start + _WIDTH)
        _run_chain(
            stepper,
            {name: records[name][block] for name in chain},
            {name: v if len(v) == 1 else v[block] for name, v in fixed.items() if name in read},
            rng,
        )
    _draw_leaves(Stepper(network, params, set(network.variables) - chain, length), records, fixed, rng)
    return records


def _dtype(network: Network, name: str) -> np.dtype:
    domain = network.variables[name].domain
    return np.dtype(float) if domain is None else np.min_scalar_type(-len(domain) - 1)


def _chained(network: Network) -> set[str]:
    """The variables that must be drawn slice by slice: those that look back, and their ancestors."""
    chain: set[str] = set()
    size = -1
    while size < len(chain):
        size = len(chain)
        for rule in reversed(network.first + network.later):
            if rule.initial or any(p.lag != "now" for p in rule.parents) or chain.intersection(rule.children):
                chain.update(rule.children, (parent.variable for parent in rule.parents))
    return chain - set(network.given)


def _draw_leaves(stepper: Stepper, records: Arrays, fixed: Arrays, rng: np.random.Generator) -> None:
    """The other variables read only their own slice, so all slices are one batch."""
    if not stepper.later:
        return
    subjects, length = next(iter(records.values())).shape
    drawn = {child for rule in stepper.later for child in rule.children}
    read = {arc.variable for rule in stepper.later for arc in rule.parents} - drawn
    height = max(1, _WIDTH // length)
    for first in range(0, subjects, height):
        for start in range(0, length, _WIDTH):
            block = np.s_[first : first + height, start : start + _WIDTH]
            t = np.arange(start, min(start + _WIDTH, length))
            noise = Fresh(rng, (min(height, subjects - first), len(t)))
            values = stepper.given({name: records[name][block] for name in read})
            held = {n: np.broadcast_to(fixed[n], (subjects, length))[block] for n in drawn & fixed.keys()}
            for rule in stepper.later:
                values.update(stepper.draw(rule, t, {}, values, held, noise))
            for name in drawn:
                records[name][block] = values[name]


def _run_chain(stepper: Stepper, records: Arrays, fixed: Arrays, rng: np.random.Generator) -> None:
    subjects, length = next(iter(records.values())).shape
    chunks = min(length // _SHORTEST_CHUNK, math.isqrt(4 * length), _WIDTH // 4 // subjects)
    columns = {name: np.empty((length, subjects), values.dtype) for name, values in records.items()}
    past, noise = stepper.origin(), Fresh(rng, (subjects,))
    for t in range(length):
        if t == 1 and chunks >= 4:
            # A guessed state may meet a fault that the true one never would; the plain loop decides.
            with suppress(RuleFault):
                _Chunks(stepper, columns, fixed, chunks, rng).settle(past)
                break
        values = stepper.step(t, past, {n: v[:, min(t, v.shape[1] - 1)] for n, v in fixed.items()}, noise)
        past = stepper.advance(past, values)
        for name, column in columns.items():
            column[t] = values[name]
    for name, column in columns.items():
        records[name][:] = column.T


class _Chunks:
    """Long records, from slice 1, as chunks that run side by side. A lane is one chunk of one subject.

    Each slice keeps its uniform numbers, so a chunk's end is a function of its start. Chunks run from
    guessed starts, and again until each starts where the one before it ends. That is exactly the record
    that a plain loop would draw from those numbers, and it takes few passes if the process forgets its past
    or has few states.
    """

    def __init__(
        self, stepper: Stepper, columns: Arrays, fixed: Arrays, chunks: int, rng: np.random.Generator
    ) -> None:
        self.stepper, self.columns, self.chunks, self.rng = stepper, columns, chunks, rng
        self.length, self.subjects = next(iter(columns.values())).shape
        self.shape = (-(-(self.length - 1) // chunks), chunks * self.subjects)
        self.fixed = {n: np.broadcast_to(v, (self.subjects, self.length)) for n, v in fixed.items()}
        self.drawn = {name: np.empty(self.shape, column.dtype) for name, column in columns.items()}
        self.uniforms: dict[tuple[str, int], np.ndarray] = {}
        self.kinds = {name: value.dtype for name, value in stepper.origin().items()}

    def settle(self, past: Arrays) -> None:
        true = self._packed(past, self.subjects)
        starts, lanes = true * self.chunks, range(self.shape[1])
        latest: list[tuple[bytes | None, bytes]] = [(None, b"")] * len(lanes)
        known: dict[tuple[int, bytes], bytes] = {}
        passes, finite = 0, all(kind.kind == "i" for kind in self.kinds.values())
        while stale := [lane for lane in lanes if latest[lane][0] != starts[lane]]:
            passes += 1
            if finite and passes >= 4 and passes.bit_count() == 1:
                # A state that lasts, such as death, would move on by one chunk a pass: guess that it does last.
                for lane in {lane % self.subjects: lane for lane in reversed(stale)}.values():
                    starts[lane :: self.subjects] = [starts[lane]] * len(lanes[lane :: self.subjects])
                stale = [lane for lane in lanes if latest[lane][0] != starts[lane]]
            if len(known) > 1 << 18:
                known.clear()
            for lane, end in zip(stale, self._run(np.array(stale), [starts[lane] for lane in stale])):
                known[lane, starts[lane]] = end
                latest[lane] = (starts[lane], end)
            for lane in lanes[: -self.subjects]:
                starts[lane + self.subjects] = known.get((lane, starts[lane]), latest[lane][1])
        for name, column in self.columns.items():
            by_chunk = self.drawn[name].reshape(-1, self.chunks, self.subjects).swapaxes(0, 1)
            column[1:] = by_chunk.reshape(-1, self.subjects)[: self.length - 1]

    def _packed(self, past: Arrays, count: int) -> list[bytes]:
        states = np.empty((count, len(self.kinds)))
        for i, name in enumerate(self.kinds):
            states[:, i] = past[name]
        return [state.tobytes() for state in states]

    def _run(self, lanes: np.ndarray, starts: list[bytes]) -> list[bytes]:
        """Draw these lanes from these states, and return the states in which they end."""
        states = np.frombuffer(b"".join(starts)).reshape(len(lanes), len(self.kinds))
        past = {name: states[:, i].astype(kind) for i, (name, kind) in enumerate(self.kinds.items())}
        chunk, subject = np.divmod(lanes, self.subjects)
        where = slice(None) if len(lanes) == self.shape[1] else lanes

        def source(key: str, i: int) -> np.ndarray:
            if (key, i) not in self.uniforms:
                self.uniforms[key, i] = self.rng.random(self.shape)
            return self.uniforms[key, i][offset, where]

        first, noise = 1 + chunk * self.shape[0], Quantiles(source)
        for offset in range(self.shape[0]):
            t = np.minimum(first + offset, self.length - 1)
            values = self.stepper.step(t, past, {n: v[subject, t] for n, v in self.fixed.items()}, noise)
            past = self.stepper.advance(past, values)
            for name, drawn in self.drawn.items():
                drawn[offset, where] = values[name]
        return self._packed(past, len(lanes))
