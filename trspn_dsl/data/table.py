"""A user's table, in whatever form it came, before any cell is given a meaning."""

import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import DataError
from ..syntax.wording import counted, quoted
from .sources import Lines

# How far down a file its header may stand.
TITLE_ROWS = 200


@dataclass(frozen=True, eq=False)
class Table:
    """`column(i)` reads the cells under `names[i]`. In a text file or a sheet, every cell is text."""

    file: str
    form: Literal["text", "sheet", "parquet", "frame", "partition"]
    names: Sequence[str]
    column: Callable[[int], pd.Series]
    rows: int
    lines: Lines
    delimiter: str = ""

    @property
    def typed(self) -> bool:
        return self.form not in ("text", "sheet")

    def take(self, rows: np.ndarray) -> "Table":
        return replace(
            self, column=lambda i: self.column(i).iloc[rows], rows=len(rows), lines=self.lines.take(rows)
        )

    def refuse(self, column: int, wrong: np.ndarray, cause: str, remedy: str = "") -> NoReturn:
        """Stop at the first of the `wrong` cells. `cause` goes after the cell's own text."""
        cell = self.column(column).iloc[int(wrong.argmax())]
        shown = "a blank" if cell is None or pd.isna(cell) is True or cell_text(cell) == "" else quoted(cell)
        refuse_rows(self.lines, self.names[column], wrong, f"{shown} {cause}", remedy)


def refuse_rows(lines: Lines, column: str, wrong: np.ndarray, cause: str, remedy: str = "") -> NoReturn:
    place = f"{lines.place(int(wrong.argmax()))}, column {quoted(column)}"
    raise DataError(f"{place}: {cause}{others(int(wrong.sum()) - 1)}{'; ' * bool(remedy)}{remedy}")


def others(count: int) -> str:
    return f" (and {counted(count, 'more row')} like it)" * bool(count)


def option(name: str, value: str) -> str:
    """How to pass an option, in the shell and in Python."""
    typed = value if re.fullmatch(r"[-.:\w]+", value) else repr(value)
    return f"--{name} {typed} (in Python, {name}={value!r})"


def cell_text(cell: object) -> str:
    """A cell of any type as it would be typed."""
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, float | np.floating) and float(cell).is_integer() and abs(float(cell)) < 2**53:
        return str(int(cell))
    return "" if cell is None else str(cell)


def folded(text: str) -> str:
    """Text without the differences that saving and retyping bring: case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def text_column(cells: pa.Array | pa.ChunkedArray) -> pd.Series:
    return pd.Series(pd.arrays.ArrowExtensionArray(cells), copy=False)


def header_row(rows: Sequence[Sequence[str]], wanted: Iterable[str]) -> tuple[int, int]:
    """Which row is the header, below any title, and how many of the `wanted` columns it names.

    It is the first that names the most; where none names any, the first with the most words for cells.
    """
    names = set(map(folded, wanted))
    named = [len(names.intersection(map(folded, row))) for row in rows]
    if any(named):
        return int(np.argmax(named)), max(named)
    words = [sum(cell.strip()[:1].isalpha() for cell in row) for row in rows]
    return int(np.argmax(words or [0])), 0


def warn_of_rows_in_title(rows: Sequence[Sequence[str]], header: int, lines: Lines) -> None:
    """Sorting a whole file moves its header down, and the rows above it must not pass for a title."""
    filled = [[cell for cell in map(str.strip, row) if cell] for row in rows[: header + 1]]
    alike = [
        i
        for i, cells in enumerate(filled[:-1])
        if 2 * len(cells) > len(filled[-1]) and sum(cell[0].isdigit() for cell in cells) > 1
    ]
    if alike:
        warnings.warn(
            f"{lines.place(alike[0])}: this row looks like data{others(len(alike) - 1)}, but stands above the "
            f"header at {lines.place(header)} and is not read",
            stacklevel=2,
        )
