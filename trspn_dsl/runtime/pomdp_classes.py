"""Observation classes. Two observations say the same if their likelihoods are proportional: they lead to one
belief, so a plan loses nothing by telling them apart no further."""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .pomdp_factors import Algebra, Axes, Factor, Space

CLASS = "(class)"


def _rounded_bits(array: np.ndarray) -> np.ndarray:
    """Non-negative numbers to 12 significant digits, in a form that can be compared."""
    return (np.ascontiguousarray(array + 0.0).view(np.int64) + (1 << 11)) >> 12


class Merged(NamedTuple):
    """`rows` has one for each class. For each row that was given: its class or -1, and its share of it."""

    rows: np.ndarray
    classes: np.ndarray
    shares: np.ndarray


def _afford_merge(algebra: Algebra, rows: int, columns: int, names: Iterable[str]) -> None:
    """Merging takes a few copies of the rows, and a key for each."""
    algebra.guard(
        rows * (4 * columns + 64), f"telling apart {rows:,} joint observations of {', '.join(names)}"
    )


def merge_proportional(rows: np.ndarray) -> Merged:
    """Add up proportional rows, and drop those of zeros. Classes are numbered as they first occur."""
    totals = rows.sum(axis=1)
    live = np.flatnonzero(totals)
    keys = _rounded_bits(rows[live] / totals[live, None]).view(f"V{8 * rows.shape[1]}").ravel().tolist()
    numbers: dict[bytes, int] = {}
    classes, shares = np.full(len(rows), -1), np.zeros(len(rows))
    classes[live] = found = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)
    shares[live] = totals[live] / np.bincount(found, totals[live])[found]
    first = live[np.unique(found, return_index=True)[1]]
    return Merged(rows[first] / shares[first, None], classes, shares)


@dataclass(frozen=True, eq=False)
class Finding:
    """Seen variables that depend on each other given the states of both slices, and on no other seen one.

    `likelihood` has the axis CLASS first, then the state variables that it depends on. It `looks_back` if one
    of those belongs to the earlier slice.
    """

    outcomes: Space
    likelihood: Factor
    classes: np.ndarray
    shares: np.ndarray
    looks_back: bool

    def __len__(self) -> int:
        return len(self.likelihood.table)


class Findings:
    """Makes findings and their combinations, each once."""

    def __init__(self, algebra: Algebra) -> None:
        self.algebra = algebra
        self._by_factors: dict[Any, Finding] = {}
        self._by_content: dict[Any, Finding] = {}
        self._combined: dict[Any, Classes] = {}

    def of(self, factors: tuple[Factor, ...], seen: Mapping[str, int], before: Axes, after: Axes) -> Finding:
        """The likelihood of `seen` given the hidden axes of the two slices, in the product of `factors`."""
        key = (factors, *seen)
        if key not in self._by_factors:
            lengths = {axis: n for factor in factors for axis, n in zip(factor.axes, factor.table.shape)}
            before, after = (tuple(axis for axis in axes if axis in lengths) for axes in (before, after))
            axes = (*seen, *before, *after)
            _afford_merge(
                self.algebra,
                math.prod(seen.values()),
                math.prod(map(lengths.__getitem__, before + after)),
                seen,
            )
            joint = self.algebra.contract(factors, axes).aligned(axes)
            shape = joint.shape[len(seen) + len(before) :]
            self._by_factors[key] = self._conditional(
                joint.reshape(math.prod(seen.values()), -1, math.prod(shape)),
                seen,
                dict(zip(before + after, joint.shape[len(seen) :])),
                after,
            )
        return self._by_factors[key]

    def revealed(self, name: str, size: int) -> Finding:
        """A state variable, seen as it is."""
        if name not in self._by_factors:
            _afford_merge(self.algebra, size, size, [name])
            self._by_factors[name] = self._conditional(
                np.eye(size)[:, None], {name: size}, {name: size}, (name,)
            )
        return self._by_factors[name]

    def _conditional(
        self, joint: np.ndarray, seen: Mapping[str, int], given: dict[str, int], after: Axes
    ) -> Finding:
        """`joint` has the axes: outcomes, earlier states, later states."""
        total = joint.sum(axis=0)
        table = joint / np.where(total > 0, total, 1)
        common = table.max(axis=1, keepdims=True)
        looks_back = table.shape[1] > 1 and bool(((common - table > 1e-13 * common) & (total > 0)).any())
        if not looks_back:
            table, given = common, {axis: given[axis] for axis in after}
        key = (tuple(seen), tuple(given), hashlib.sha256(_rounded_bits(table).data).digest())
        if key not in self._by_content:
            rows, classes, shares = merge_proportional(table.reshape(len(table), -1))
            likelihood = Factor((CLASS, *given), rows.reshape(len(rows), *given.values()))
            self._by_content[key] = Finding(Space(seen), likelihood, classes, shares, looks_back)
        return self._by_content[key]

    def combined(self, findings: tuple[Finding, ...], states: Space) -> "Classes":
        """Findings that do not look back, merged one at a time so that their full product is never held."""
        if (findings, states) not in self._combined:
            likelihood, merges = np.ones((1, len(states))), []
            if findings:
                so_far, last = self.combined(findings[:-1], states), findings[-1]
                names = (name for finding in findings for name in finding.outcomes.sizes)
                _afford_merge(self.algebra, len(so_far.likelihood) * len(last), len(states), names)
                columns = last.likelihood.offsets(states.positions(last.likelihood.axes))
                table = last.likelihood.table.reshape(len(last), -1)[:, np.atleast_1d(columns)]
                merged = merge_proportional((so_far.likelihood[:, None] * table).reshape(-1, len(states)))
                likelihood, merges = merged.rows, [*so_far.merges, merged]
            self._combined[findings, states] = Classes(findings, likelihood, merges)
        return self._combined[findings, states]


@dataclass(frozen=True, eq=False)
class Classes:
    """`likelihood` has the axes: classes, hidden states. Each merge takes (class so far, finding's class)."""

    findings: tuple[Finding, ...]
    likelihood: np.ndarray
    merges: Sequence[Merged]

    def classify(self, seen: Mapping[str, np.ndarray]) -> tuple[Any, Any]:
        """Each observation's class, or -1, and its share of the class."""
        classes, shares = np.zeros((), np.intp), np.ones(())
        for finding, merge in zip(self.findings, self.merges):
            outcome = finding.outcomes.code(seen)
            own = finding.classes[outcome]
            pair = np.maximum(classes, 0) * len(finding) + own
            classes = np.where((classes < 0) | (own < 0), -1, merge.classes[pair])
            shares = shares * finding.shares[outcome] * merge.shares[pair]
        return classes, shares

    @cached_property
    def outcome_count(self) -> int:
        return math.prod(int((finding.classes >= 0).sum()) for finding in self.findings)
