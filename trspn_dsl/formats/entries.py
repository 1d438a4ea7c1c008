"""Tables as .pomdp and POMDPX files give them: a list of entries with wildcards, of which the last wins."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..errors import Diagnostic, Span, SpecError
from ..limits import Limits
from ..network.ir import Axis, Domain, Source
from ..syntax.codes import Code
from ..syntax.wording import quoted

# A position on each axis, or None for the whole axis.
Cells = tuple[int | None, ...]
# One number for all those cells, or an array with a dimension for each axis of the table.
Values = float | np.ndarray

_ALL = slice(None)


def line_span(source: Source, line: int) -> Span:
    text = source.excerpt(Span(source.file, line, 1, line, 1))
    return Span(source.file, line, len(text) - len(text.lstrip()) + 1, line, len(text.rstrip()) + 1)


def fault(source: Source, line: int, code: Code, title: str, hint: str = "") -> SpecError:
    span = line_span(source, line)
    return SpecError(Diagnostic(code, title, span, source.excerpt(span), hint))


def positions(domain: Domain) -> dict[str, int | None]:
    """What each word of an entry means. A number stands for a position, unless it is some member's name."""
    numbers = {str(position): position for position in range(len(domain))}
    return {**numbers, **{label: position for position, label in enumerate(domain.labels)}, "*": None}


def parse_numbers(source: Source, line: int, words: Sequence[str], probabilities: bool) -> list[float]:
    try:
        numbers = list(map(float, words))
        if math.isfinite(sum(numbers)) and not (probabilities and numbers and min(numbers) < 0):
            return numbers
    except ValueError:
        pass
    for word in words:
        try:
            number = float(word)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            hint = "write decimals with a point, and put spaces between numbers" if "," in word else ""
            raise fault(source, line, Code.SYNTAX, f"expected a number, not {quoted(word)}", hint)
        if probabilities and number < 0:
            raise fault(source, line, Code.BAD_PROBABILITY, f"the probability {word} is negative")
    raise fault(source, line, Code.SYNTAX, "these numbers are too large to add up")


def identity(source: Source, limits: Limits, line: int, size: int) -> np.ndarray:
    """The identity matrix as a view of one short row, so that a file may repeat it at no cost."""
    what = f"{source.file}:{line}: this identity matrix has {size * size:,} cells"
    limits.require("table_cells", size * size, what)
    return sliding_window_view(np.arange(1 - size, size) == 0, size)[::-1]


@dataclass
class Entries:
    """`title` names the table in messages, and `line` is where it begins. Unwritten cells are 0."""

    title: str
    axes: tuple[Axis, ...]
    line: int
    written: dict[Cells, tuple[Values, int]] = field(default_factory=dict)

    def write(self, cells: Cells, values: Values, line: int) -> None:
        # Dropping what is overwritten bounds the work for a file that repeats a wildcard.
        self.written.pop(cells, None)
        self.written[cells] = values, line

    def shape(self, kept: int = 0) -> tuple[int, ...]:
        """The table's shape, with 1 for each axis that no entry tells apart, except the last `kept`."""
        used = [any(at is not None for at in column) for column in zip(*self.written)]
        used = used or [False] * len(self.axes)
        for shape in {v.shape for v, _ in self.written.values() if isinstance(v, np.ndarray)}:
            used = [already or size > 1 for already, size in zip(used, shape)]
        free = len(self.axes) - kept
        return tuple(len(axis.domain) if used[i] or i >= free else 1 for i, axis in enumerate(self.axes))

    def dense(self, shape: tuple[int, ...]) -> np.ndarray:
        table = np.zeros(shape)
        blank = True
        for cells, (values, _) in self.written.items():
            if isinstance(values, np.ndarray):
                table[tuple([_ALL if at is None else slice(at, at + 1) for at in cells])] = values
            elif blank and not values:
                continue  # Files begin by clearing the table. Pages that stay untouched cost no memory.
            elif None in cells:
                table[tuple([_ALL if at is None else at for at in cells])] = values
            else:
                table[cells] = values
            blank = False
        return table

    def split(self, axis: int) -> list["Entries"]:
        """The entries that hold at each position of `axis`. None of the parts tells that axis apart."""
        parts = [Entries(self.title, self.axes, self.line) for _ in self.axes[axis].domain.labels]
        for cells, (values, line) in self.written.items():
            at = cells[axis]
            general = (*cells[:axis], None, *cells[axis + 1 :])
            for position in range(len(parts)) if at is None else (at,):
                if isinstance(values, np.ndarray) and values.shape[axis] > 1:
                    parts[position].write(general, values.take([position], axis), line)
                else:
                    parts[position].write(general, values, line)
        return parts

    def rescale_rows(self, source: Source, table: np.ndarray, outcomes: int = 1, case: str = "") -> None:
        """Make each distribution over the last `outcomes` axes sum to 1, if rounding can explain its sum."""
        lead = table.shape[: table.ndim - outcomes]
        rows = table.reshape(math.prod(lead), -1)
        with np.errstate(over="ignore"):
            totals = rows.sum(axis=1)
        off = np.flatnonzero(abs(totals - 1) > 1e-14)
        for chunk in np.array_split(off, 1 + off.size * rows.shape[1] // 1_000_000):
            block = rows[chunk]
            wrong = chunk[abs(totals[chunk] - 1) > _rounding_slack(block)]
            if wrong.size:
                row = tuple(map(int, np.unravel_index(wrong[0], lead))) if lead else ()
                raise self._row_fault(source, row, lead, float(totals[wrong[0]]), case)
            rows[chunk] = block / totals[chunk, None]

    def _row_fault(
        self, source: Source, row: tuple[int, ...], lead: tuple[int, ...], total: float, case: str
    ) -> SpecError:
        lines = [
            line
            for cells, (_, line) in self.written.items()
            if all(at is None or at == position for at, position in zip(cells, row))
        ]
        given = [case] * bool(case) + [
            f"{axis.title} = {axis.domain.labels[position]}"
            for axis, position, size in zip(self.axes, row, lead)
            if size > 1
        ]
        what = self.title + (f" for {', '.join(given)}" if given else "")
        if not lines:
            return fault(source, self.line, Code.GAP, f"the file gives no {what}")
        return fault(source, lines[-1], Code.BAD_SUM, f"the {what} sum to {total:.10g}, not 1")


def _rounding_slack(rows: np.ndarray) -> np.ndarray:
    """How far each row's sum may be from 1: a unit in the fourth decimal for each number that ends there."""
    scaled = np.minimum(rows, 2) * 1e4
    short = abs(scaled - np.rint(scaled)) < 1e-9
    slack = np.where(short, 1e-4, 1e-5).sum(axis=1, where=rows > 0)
    return np.clip(slack, 1e-4, 0.1) + 1e-12
