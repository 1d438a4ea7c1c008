"""One question put to every subject: fast in scaled probabilities, then exact in log space where that is needed."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .folding import folded
from .lanes import Block, lay_out
from .passes import Forward, Underflow
from .records import Records
from .semirings import LINEAR, Semiring
from .stages import Stage
from .stitching import Unstitched, can_scan
from .workers import each_in_order

# Threads wait for each other between numpy calls, so they pay only where a call has this many cells' work.
_THREADED_CELLS = 1 << 15
_FEW_SUBJECTS = 32


class Job:
    """`task` is given forward passes in which every subject is safe. `cells` is the size of the largest tensor."""

    def __init__(
        self, records: Records, top: Stage, template: Stage, cells: int, task: Callable[[Forward], Any] | None
    ) -> None:
        self.records, self.top, self.template, self.cells, self.task = records, top, template, cells, task
        self.heft = max(template.slice.heft, cells)
        self.log_likelihood = np.zeros(len(records.lengths))

    @cached_property
    def _cut_below(self) -> float:
        """Pieces of a record that remembers are costly to join. Records of one slice never read the template."""
        long = self.records.rows > len(self.records.lengths)
        return _FEW_SUBJECTS if long and self.template.may_remember else np.inf

    def run(
        self, rings: Sequence[Semiring], subjects: np.ndarray | None = None
    ) -> tuple[np.ndarray, list[Any]]:
        """The log-likelihoods and the task's results. A subject that is unsafe in one semiring goes to the next."""
        records, key = self.records, (self.cells, self.heft, self._cut_below)
        records.passes += 1
        if key not in records.memo:
            records.memo[key] = lay_out(records, np.arange(len(records.lengths)), *key)
        blocks = records.memo[key] if subjects is None else lay_out(records, subjects, *key)
        threaded = any((block.body or block.head).count * self.heft >= _THREADED_CELLS for block in blocks)
        parts = each_in_order(lambda block: self._block(block, rings), blocks, threaded)
        return self.log_likelihood, [result for part in parts for result in part]

    def scores(self, rings: Sequence[Semiring]) -> np.ndarray:
        """The log-likelihoods alone."""
        value = folded(self.top, self.template, self.records) if rings[0] is LINEAR else None
        return self.run(rings)[0] if value is None else np.array([value])

    def _subjects(self, subjects: np.ndarray, rings: Sequence[Semiring], cut: bool) -> list[Any]:
        if not rings:
            self.log_likelihood[subjects] = -np.inf
            return []
        blocks = lay_out(self.records, subjects, self.cells, self.heft, self._cut_below if cut else 0)
        return [result for block in blocks for result in self._block(block, rings)]

    def _block(self, block: Block, rings: Sequence[Semiring]) -> list[Any]:
        try:
            forward = Forward(self.top, self.template, rings[0], block, keep=self.task is not None)
            self.log_likelihood[block.subjects], unsafe = forward.log_likelihood, forward.unsafe
            if not unsafe.any():
                return [self.task(forward)] if self.task else []
        except Underflow:
            return self._block(block, rings[1:])
        except Unstitched:
            in_logs = len(rings) > 1 and can_scan(self.template, block)
            return self._subjects(block.subjects, rings[-1:] if in_logs else rings, cut=in_logs)
        del forward
        cut = block.piece is not None
        safe = self._subjects(block.subjects[~unsafe], rings, cut) if self.task else []
        return safe + self._subjects(block.subjects[unsafe], rings[1:], cut)
