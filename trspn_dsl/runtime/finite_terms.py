"""The terms of finite variables: looked up in a table where the rule allows it, and otherwise computed by row."""

from functools import cached_property
from typing import Any

import numpy as np

from .lanes import Tile
from .records import Records
from .statistics import Counts
from .terms import Reducer, Term, evidence_table, one_hot, totals_by


class Computed(Term):
    """A finite rule with a real or count parent."""

    def _joint(self, tile: Tile, needed: Any = True) -> np.ndarray:
        """Axes: cells, the labels that a closed child may have, rows."""
        allowed = evidence_table(tile.lanes.records, self.rule.children[0], self.rule.size)
        rows = np.moveaxis(self.evaluate(tile, needed), -1, -2) * allowed.take(self.codes(tile), axis=1)
        return np.broadcast_to(rows, (*self.shape, *rows.shape[-2:])).reshape(self.cells, -1, tile.size)

    def _shares(self, tile: Tile, flow: np.ndarray, needed: Any = True) -> np.ndarray:
        joint = self._joint(tile, needed)
        return joint / np.maximum(joint.sum(axis=1, keepdims=True), 5e-324) * flow[:, None]

    def codes(self, tile: Tile) -> np.ndarray:
        """The closed child's cells, with 0 for a blank."""
        return self.recorded(tile)[0].astype(np.intp) + 1

    def logs(self, tile: Tile) -> np.ndarray:
        if self.open:
            rows = self.evaluate(tile).swapaxes(self.axes.index(self.rule.children[0]), -1)[..., 0]
            return self.flat(np.log(rows, order="C"), tile)
        return np.log(self._joint(tile, self.codes(tile) > 0).sum(axis=1))

    def collect(self, tile: Tile, flow: np.ndarray, reduce: Reducer) -> Any:
        kept = np.ones(tile.size, bool) if self.open else self.codes(tile) > 0
        return reduce(
            self.rule.key, self.rows(tile, flow if self.open else self._shares(tile, flow, kept), kept)
        )

    def posterior(self, tile: Tile, flow: np.ndarray, name: str, cdf: bool) -> np.ndarray:
        return self._shares(tile, flow).sum(axis=0)


class Tabulated(Computed):
    """A finite rule whose parents are all finite. One that reads t is tabulated a tile at a time."""

    def table(self, times: Any = 0) -> np.ndarray:
        """Axes: cells, cases, a closed child's labels (or one entry), times."""
        table = self.from_header(self.everywhere(times).swapaxes(-1, -2))
        return table.reshape(self.cells, self.cases, -1, table.shape[-1])

    @cached_property
    def fixed_table(self) -> np.ndarray:
        return self.table()

    @cached_property
    def _fixed_columns(self) -> dict[bool, np.ndarray]:
        return {}

    def _by_code(self, table: np.ndarray, records: Records) -> np.ndarray:
        """`table` with codes for labels: a blank, then each label, then each set of labels."""
        if self.open:
            return table
        sets = [np.compress(allowed, table, 2).sum(2, keepdims=True) for allowed in self._sets(records)]
        return np.concatenate([np.ones_like(table[:, :, :1]), table, *sets], axis=2)

    def _sets(self, records: Records) -> Any:
        return records.label_sets.get(self.rule.children[0], ())

    def _index(self, tile: Tile) -> tuple[np.ndarray, int, np.ndarray | None]:
        """Each row's column in a table of times x cases x codes, the number of columns, and those times.

        A closed child's columns count from -1, so that its own cells serve as the index where they can.
        """
        if self.open:
            index, count = self.case(tile), self.cases
        else:
            index, codes = self.recorded(tile)[0], 1 + self.rule.size + len(self._sets(tile.lanes.records))
            count = self.cases * codes
            if self.given:
                index = self.case(tile).astype(np.intp) * codes + index.astype(np.intp)
        if not self.rule.timed:
            return index, count, None
        times, places = tile.distinct_times()
        return places * count + index.astype(np.intp), count * len(times), times

    def lookup(self, tile: Tile, logarithmic: bool) -> np.ndarray:
        index, _, times = self._index(tile)
        reusable = times is None and not tile.lanes.records.label_sets
        columns = self._fixed_columns.get(logarithmic) if reusable else None
        if columns is None:
            table = self._by_code(
                self.fixed_table if times is None else self.table(times), tile.lanes.records
            )
            columns = (np.log(table) if logarithmic else table).transpose(0, 3, 1, 2).reshape(self.cells, -1)
            columns = np.ascontiguousarray(
                columns if self.open else np.concatenate([columns[:, 1:], columns[:, :1]], 1)
            )
            if reusable:
                self._fixed_columns[logarithmic] = columns
        return columns.take(index, axis=1, mode="wrap")

    def logs(self, tile: Tile) -> np.ndarray:
        return self.lookup(tile, True)

    def collect(self, tile: Tile, flow: np.ndarray, reduce: Reducer) -> Any:
        index, count, times = self._index(tile)
        totals = totals_by(index, count, flow, 0 if self.open else -1)
        return (
            totals if times is None else [(times, totals.reshape(self.cells, len(times), -1).swapaxes(1, 2))]
        )

    def finish(self, total: Any, records: Records) -> Counts:
        pieces = total if self.rule.timed else [(np.zeros(1, np.intp), total)]
        labels = 1 if self.open else self.rule.size
        counts = np.zeros((self.cells, self.cases, labels, max(times[-1] for times, _ in pieces) + 1))
        for times, totals in pieces:
            totals = totals.reshape(self.cells, self.cases, -1, len(times))
            counts[..., times] += totals if self.open else totals[:, :, 1 : 1 + labels]
            for code, allowed in enumerate(() if self.open else self._sets(records), 1 + labels):
                shares = self.table(times) * allowed[:, None]
                shares /= np.maximum(shares.sum(axis=2, keepdims=True), 5e-324)
                counts[..., times] += shares * totals[:, :, code, None]
        return Counts(self.to_header(counts))

    def posterior(self, tile: Tile, flow: np.ndarray, name: str, cdf: bool) -> np.ndarray:
        if self.given or self.rule.timed or tile.lanes.records.label_sets:
            return super().posterior(tile, flow, name, cdf)
        cells = self.recorded(tile)[0]
        return (self.fixed_table[:, 0, :, 0].T @ flow) * (cells < 0) + one_hot(cells, self.rule.size)
