"""How records are laid out for speed: blocks of subjects, run side by side in lanes, a tile of slices at a time.

Lanes are sorted from longest to shortest, so those that are still running are always the first ones. Their rows
are packed slice by slice, with no padding. A record that is too long to share a block is cut into several lanes.
"""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from math import isqrt
from weakref import proxy

import numpy as np

from .records import Records
from .rules import Arc

# The numbers of cells that one numpy call should see: few enough for the cache, and enough to hide the call.
# They are for one slice of a block, at most and at least; for flows; and for factors.
BLOCK_CELLS = 1 << 17
FEWEST_CELLS = 1 << 14
TILE_CELLS = 1 << 15
BAND_CELLS = 1 << 18
# How many cells a block may keep for its backward pass.
KEPT_CELLS = 1 << 25
# A record is cut only into more than four pieces, of at least this many slices.
SHORTEST_PIECE = 64


class Lanes:
    """Lane i holds `lengths[i]` slices of one subject, from the row `starts[i]`, which is its slice `times[i]`."""

    def __init__(
        self, records: Records, starts: np.ndarray, lengths: np.ndarray, times: np.ndarray, base: int
    ) -> None:
        """`base` is where these lanes' rows begin among the packed rows of their block."""
        # The records keep their layout; a cycle would keep both until the collector next runs.
        self.records: Records = proxy(records)
        self.starts, self.lengths, self.times, self.base = starts, lengths, times, base
        self.count, self.longest = len(lengths), int(lengths[0])
        self.aligned = self.count == 1 or bool((times == times[0]).all())
        self.opening = self.aligned and times[0] == 0
        self.widths: list[int] = (-lengths).searchsorted(np.arange(0, -self.longest - 1, -1)).tolist()
        self.offsets = [0, *accumulate(self.widths[:-1])]
        self._columns: dict[str, np.ndarray] = {}
        self._recorded: dict[str, np.ndarray] = {}
        self.features: dict[tuple[str, ...], tuple[list, np.ndarray]] = {}

    def tiles(self, rows: int, start: int = 0, stop: int | None = None) -> Iterator["Tile"]:
        """Runs of slices with at most `rows` rows, or with one slice."""
        stop = self.longest if stop is None else stop
        while start < stop:
            end = min(max(bisect_right(self.offsets, self.offsets[start] + rows) - 1, start + 1), stop)
            yield Tile(self, start, end)
            start = end

    def column(self, arc: Arc, finite: bool) -> np.ndarray:
        """A parent or child in packed order. Before slice 0, a bool action is false and a number is blank."""
        if arc.name not in self._columns:
            series, back = self.records.series(arc), int(arc.lag == "prev")
            before = back and self.opening
            if series is None or before:
                column = (
                    np.full(self.offsets[-1], 0 if before else -1, np.int8)
                    if finite
                    else np.full(self.offsets[-1], np.nan)
                )
            elif self.count == 1:
                column = series[self.starts[0] - back :][: self.longest]
            else:
                column = np.empty(self.offsets[-1], series.dtype)
                for tile in self.tiles(TILE_CELLS):
                    series.take(tile.rows() - back, out=column[tile.range], mode="clip")
            self._columns[arc.name] = column
        return self._columns[arc.name]

    def require(self, arc: Arc) -> None:
        """Refuse a blank in a finite parent that is read from the data."""
        if arc.variable not in self.records.complete and (column := self.column(arc, True)).min() < 0:
            rows = Tile(self, 0, self.longest).rows()[column < 0] - (arc.lag == "prev")
            others = f" ({len(rows) - 1:,} more rows are like it)" if len(rows) > 1 else ""
            raise self.records.fault(
                rows.min(),
                f"{arc.variable} is blank, but a rule reads it and it has no rule of its own{others}. "
                "Record it, or declare it with `default` (or, for an input, `static`)",
            )

    def recorded(self, name: str) -> np.ndarray:
        """How many values of a real or count each lane holds."""
        if not self.records.blanks[name]:
            return self.lengths
        if name not in self._recorded:
            counts = np.zeros(self.count)
            for tile in self.tiles(TILE_CELLS):
                tile.add_by_lane(1.0 - np.isnan(tile.column(Arc(name, name), False)), counts)
            self._recorded[name] = counts
        return self._recorded[name]


class Tile:
    """The slices `start` to `stop` of some lanes. The columns in `masked` count as never recorded."""

    masked: frozenset[str] = frozenset()

    def __init__(self, lanes: Lanes, start: int, stop: int) -> None:
        self.lanes, self.start, self.stop = lanes, start, stop
        self.range = slice(lanes.offsets[start], lanes.offsets[stop])
        self.size = self.range.stop - self.range.start

    def place(self) -> slice:
        """Among the packed rows of the block."""
        return slice(self.lanes.base + self.range.start, self.lanes.base + self.range.stop)

    def column(self, arc: Arc, finite: bool) -> np.ndarray:
        return self.lanes.column(arc, finite)[self.range]

    def split(self, arrays: list[np.ndarray]) -> list[list[np.ndarray]]:
        """For each slice, its rows of each array."""
        if self.stop - self.start == 1:
            return [arrays]
        edges = [offset - self.range.start for offset in self.lanes.offsets[self.start : self.stop + 1]]
        return [[array[..., first:last] for array in arrays] for first, last in zip(edges, edges[1:])]

    def _spread(self, by_lane: np.ndarray, pace: int) -> np.ndarray:
        lanes, steps = self.lanes, np.arange(self.start, self.stop)[:, None]
        width = lanes.widths[self.start]
        grid = by_lane[:width] + pace * steps
        return grid.ravel() if grid.size == self.size else grid[steps < lanes.lengths[:width]]

    def rows(self) -> np.ndarray:
        """Where each row stands in the records."""
        return self._spread(self.lanes.starts, 1)

    def times(self) -> np.ndarray:
        return self._spread(self.lanes.times, 1)

    def distinct_times(self) -> tuple[np.ndarray, np.ndarray]:
        """The values of t in order, and the place of each row's among them."""
        if not self.lanes.aligned:
            return np.unique(self.times(), return_inverse=True)
        times = np.arange(self.start, self.stop) + self.lanes.times[0]
        return times, self.times() - times[0]

    def add_by_lane(self, values: np.ndarray, totals: np.ndarray) -> None:
        width = self.lanes.widths[self.start]
        if width * (self.stop - self.start) == self.size:
            totals[:width] += values.reshape(-1, width).sum(axis=0)
        else:
            totals[:width] += np.bincount(self._spread(np.arange(width), 0), values, width)


class Block:
    """Subjects, longest first. `head` has slice 0 of each, and `body` the rest in lanes of up to `piece` slices.

    `owners` gives each lane's subject. `firsts` lists the lanes that begin a body, and lane `after[i]` goes on
    where lane `before[i]` ends.
    """

    def __init__(self, records: Records, subjects: np.ndarray, piece: int | None = None) -> None:
        self.subjects, self.piece = subjects, piece
        starts, rest = records.starts[subjects], records.lengths[subjects] - 1
        self.rows = len(subjects) + int(rest.sum())
        self.width = self.rows / (int(rest[0]) + 1)
        self.head = Lanes(records, starts, np.ones_like(rest), np.zeros_like(rest), 0)
        piece = piece or max(int(rest[0]), 1)
        counts = -(-rest // piece)
        owners = np.repeat(np.arange(len(subjects)), counts)
        skipped = (np.arange(len(owners)) - np.repeat(np.cumsum(counts) - counts, counts)) * piece
        lengths = np.minimum(rest[owners] - skipped, piece)
        order = np.argsort(-lengths, kind="stable")
        places = np.argsort(order)
        self.owners, self.firsts = owners[order], places[skipped == 0]
        self.after, self.before = places[skipped > 0], places[np.flatnonzero(skipped) - 1]
        times = skipped[order] + 1
        self.body = (
            Lanes(records, starts[self.owners] + times, lengths[order], times, len(subjects))
            if len(order)
            else None
        )

    @cached_property
    def _unpacking(self) -> tuple[slice | np.ndarray, np.ndarray]:
        """The block's rows in the records' order, and where each stands in packed order."""
        parts = [self.head, self.body] if self.body else [self.head]
        rows = np.concatenate([Tile(lanes, 0, lanes.longest).rows() for lanes in parts])
        first, last = int(rows.min()), int(rows.max())
        if last - first + 1 > len(rows):
            places = np.argsort(rows)
            return rows[places], places
        places = np.empty(len(rows), np.intp)
        places[rows - first] = np.arange(len(rows))
        return slice(first, last + 1), places

    def unpack(self, packed: np.ndarray, answer: np.ndarray) -> None:
        """Copy (columns, packed rows) to their place in (columns, rows of the records)."""
        rows, places = self._unpacking
        if not isinstance(rows, slice):
            answer[:, rows] = packed.take(places, axis=1)
        elif packed.shape == answer.shape:
            packed.take(places, axis=1, out=answer, mode="wrap")
        else:
            for source, target in zip(packed, answer[:, rows]):
                source.take(places, out=target, mode="wrap")


def lay_out(records: Records, subjects: np.ndarray, cells: int, heft: int, cut_below: float) -> list[Block]:
    """Neighbouring subjects in blocks, for a slice whose largest tensor has `cells` cells (see `Slice.heft`).

    Records are cut only in a block that has, on average, fewer than `cut_below` subjects a slice.
    The layout never depends on the machine, so neither does the order in which results add up.
    """
    subjects = np.sort(subjects[records.lengths[subjects] > 0])
    ends = np.cumsum(records.lengths[subjects])
    widest = max(BLOCK_CELLS // cells, 16 if cells < BLOCK_CELLS else 1)
    count = max(-(-len(subjects) // widest), min(len(subjects) * heft // FEWEST_CELLS, 2))
    # An even number of blocks keeps two threads busy to the end.
    width = -(-len(subjects) // (count + count % 2 if count > 1 else 1))
    blocks, start = [], 0
    while start < len(subjects):
        done = int(ends[start - 1]) if start else 0
        fitting = int(np.searchsorted(ends, done + KEPT_CELLS // (2 * cells), side="right"))
        stop = min(start + width, max(fitting, start + 1), len(subjects))
        members = subjects[start:stop]
        members = members[np.argsort(-records.lengths[members], kind="stable")]
        rows, longest = int(ends[stop - 1]) - done, int(records.lengths[members[0]])
        piece = max(SHORTEST_PIECE, isqrt(longest) // 4, -(-2 * rows // widest))
        narrow = longest > 4 * piece and rows / longest < min(widest / 16, cut_below)
        blocks.append(Block(records, members, piece if narrow else None))
        start = stop
    return blocks
