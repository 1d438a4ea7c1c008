"""Cells as numbers: blanks, decimal commas and thousands marks."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .table import Table, cell_text

BLANKS = frozenset(
    ["", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "none", "nil", "\\n"]
    + [".", "-", "--", "\u2013", "\u2014", "?"]
)
_SPACES = " '\u2019\u00a0\u202f\u2009"
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


def _grammar(decimal: str, thousands: str) -> str:
    whole = rf"\d+|[1-9]\d{{0,2}}([{thousands}{_SPACES}]\d{{3}})+"
    return rf"^[-+]?(({whole})([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$"


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def is_numeric(cells: pd.Series) -> bool:
    return cells.dtype.kind in "biuf"


def plain_numbers(cells: pd.Series) -> np.ndarray:
    """A numeric column as a numpy array, which may share its memory. Blanks are NaN."""
    if isinstance(cells.dtype, np.dtype):
        # Other programs' files can bring foreign byte orders and half floats, which pandas cannot index.
        plain = np.float32 if cells.dtype == np.float16 else cells.dtype.newbyteorder("=")
        return np.asarray(cells.values, plain)
    if cells.hasnans:
        return cells.to_numpy(np.float64, na_value=np.nan)
    return cells.to_numpy(getattr(cells.dtype, "numpy_dtype", None))


def as_text(cells: pd.Series) -> pa.ChunkedArray:
    """Any column as text, without the spaces round it. Blanks are empty."""
    if getattr(cells.dtype, "storage", None) == "pyarrow" and cells.dtype.type is str:
        text = pa.chunked_array(pa.array(cells.array))
    else:
        codes, distinct = factorized(cells)
        text = pa.chunked_array(
            [pa.array([*distinct, ""], pa.large_string()).take(codes % (len(distinct) + 1))]
        )
    return pc.utf8_trim_whitespace(text.fill_null(""))


def factorized(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    """A code for each cell, -1 for a blank, and the text of each code."""
    try:
        codes, distinct = pd.factorize(cells.values)  # type: ignore[arg-type]
    except (TypeError, pa.ArrowException):  # Lists and the like cannot be hashed.
        codes, distinct = pd.factorize(cells.map(str, na_action="ignore").to_numpy(object))
    return codes, [cell if type(cell) is str else cell_text(cell) for cell in distinct.tolist()]


def read_numbers(table: Table, column: int) -> np.ndarray:
    """A column as finite floats, with NaN for a blank."""
    cells = table.column(column)
    if is_numeric(cells):
        numbers = plain_numbers(cells).astype(np.float64)
    else:
        numbers, unread = parse_numbers(table, column, as_text(cells))
        if unread.any():
            table.refuse(column, unread, "is not a number", "leave the cell empty where there is no value")
    if np.isinf(numbers).any():
        table.refuse(column, np.isinf(numbers), "is not a finite number", "leave the cell empty")
    return numbers


def parse_numbers(
    table: Table, column: int, text: pa.ChunkedArray, codes: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Floats, NaN where a cell is blank or no number, and a mask of the latter.

    `text` holds the column's cells, or with `codes` its distinct ones.
    """
    text = pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(BLANKS)), None, text)
    if table.delimiter == "," or _shows_mark(text[:1000], ".") or not _matches(text, _EITHER).any():
        try:
            return text.cast(pa.float64()).to_numpy().copy(), np.zeros(len(text), bool)
        except pa.ArrowInvalid:
            pass
    text = pc.replace_substring(text, "\u2212", "-")
    mark = _decimal_mark(table, column, text, codes)
    readable = _matches(text, _GRAMMARS[mark])
    digits = pc.replace_substring_regex(text, f"[{'.,'.replace(mark, '')}{_SPACES}]", "")
    numbers = pc.if_else(readable, pc.replace_substring(digits, ",", "."), None).cast(pa.float64())
    return numbers.to_numpy().copy(), ~readable & text.is_valid().to_numpy()


def _matches(text: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).fill_null(False).to_numpy()


def _only_with(text: pa.ChunkedArray, mark: str) -> np.ndarray:
    """The cells that are numbers only if `mark` is the decimal mark."""
    return _matches(text, _GRAMMARS[mark]) & ~_matches(text, _GRAMMARS[".,".replace(mark, "")])


def _shows_mark(text: pa.ChunkedArray, mark: str) -> bool:
    return bool(_only_with(text, mark).any())


def _decimal_mark(table: Table, column: int, text: pa.ChunkedArray, codes: np.ndarray | None) -> str:
    """The column's own cells settle it; failing that, the rest of the table must leave no doubt."""

    def rows(cells: np.ndarray) -> np.ndarray:
        return cells if codes is None else np.append(cells, False)[codes]

    points, commas = _only_with(text, "."), _only_with(text, ",")
    if points.any() and commas.any():
        odd, mark, usual = (
            (commas, "comma", "point") if commas.sum() <= points.sum() else (points, "point", "comma")
        )
        table.refuse(column, rows(odd), f"has a decimal {mark}, where other cells have a decimal {usual}")
    doubtful = _matches(text, _EITHER)
    if points.any() or commas.any() or not doubtful.any():
        return "," if commas.any() else "."
    beside = range(len(table.names)) if table.form == "text" else ()
    samples = [as_text(table.column(i).iloc[:1000]) for i in beside]
    shown = {mark for mark in ".," for sample in samples if _shows_mark(sample, mark)}
    with_comma = doubtful & pc.match_substring(text, ",").fill_null(False).to_numpy()
    if not with_comma.any() and "," not in shown:
        return "."
    if (with_comma == doubtful).all() and (shown == {","} or (not shown and table.delimiter == ";")):
        return ","
    cause = "is ambiguous: its mark could be for decimals or for thousands"
    table.refuse(
        column, rows(doubtful), cause, "save the numbers without thousands marks, and with one decimal mark"
    )
