"""Excel workbooks, read and written."""

import datetime
import math
import warnings
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils.exceptions import IllegalCharacterError

from ..errors import DataError, Error
from ..syntax.wording import listed_safely
from .sources import Lines
from .table import TITLE_ROWS, Table, cell_text, header_row, text_column, warn_of_rows_in_title

SHEET_ROWS, SHEET_COLUMNS = 1_048_576, 16_384


def read_sheet(path: Path, wanted: Collection[str]) -> Table:
    """The sheet whose header names the most of the `wanted` columns."""
    try:
        with warnings.catch_warnings(action="ignore"), open(path, "rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheet, title = _find_sheet(path, book.worksheets, wanted)
            grid = list(sheet.values)
    except (Error, OSError, MemoryError):
        raise
    except Exception as error:  # A damaged workbook fails in the zip, XML or cell layer, each in its own way.
        raise DataError(f"cannot read {path} as an xlsx workbook: {error}") from None
    lines = Lines((f"{path}, sheet {sheet.title!r}, row ",), first=1)
    warn_of_rows_in_title([list(map(cell_text, row)) for row in grid[: title + 1]], title, lines)
    names, *rows = grid[title:] or [()]
    while rows and all(cell is None for cell in rows[-1]):
        rows.pop()

    def column(i: int) -> pd.Series:
        return text_column(pa.array([_text(row[i]) if i < len(row) else "" for row in rows], pa.string()))

    lines = replace(lines, first=title + 2)
    return Table(str(path), "sheet", list(map(cell_text, names)), column, len(rows), lines)


def _find_sheet(path: Path, sheets: list[Any], wanted: Collection[str]) -> tuple[Any, int]:
    found = []
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs state a size that is too small, which would lose rows.
        top = [list(map(cell_text, row)) for row in islice(sheet.iter_rows(values_only=True), TITLE_ROWS)]
        found.append((*header_row(top, wanted), sum(map(bool, chain(*top))), sheet))
    title, named, _, sheet = max(found, key=lambda entry: entry[1:3])
    rivals = [entry[3].title for entry in found if entry[1] == named]
    if named and len(rivals) > 1:
        raise DataError(
            f"{path}: the sheets {listed_safely(rivals)} each hold such a table; put all rows in one sheet"
        )
    return sheet, title


def _text(cell: object) -> str:
    if isinstance(cell, datetime.timedelta):
        return str(pd.Timedelta(cell))
    text = cell_text(cell)
    # A fourth decimal shows that the point of a stored number such as 1.234 does not mark thousands.
    return text + "0" if isinstance(cell, float) and text[-4:-3] == "." and "e" not in text else text


def write_sheet(parts: Iterable[pd.DataFrame], path: Path) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("data")
    written = 0
    try:
        for part in parts:
            header = [] if written else [list(part.columns)]
            written += len(header) + len(part)
            if written > SHEET_ROWS or part.shape[1] > SHEET_COLUMNS:
                raise Error(
                    f"a sheet holds {SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns, and this table is "
                    "larger; write .csv or .parquet"
                )
            for row in header + part.astype(object).where(part.notna(), None).to_numpy().tolist():
                sheet.append([_cell(sheet, value) for value in row])
    except IllegalCharacterError:
        raise Error(
            "a sheet cannot hold the control character in a label or id; write .csv or .parquet"
        ) from None
    finally:
        sheet.close()
    book.save(path)


def _cell(sheet: Any, value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and math.isfinite(value):
        # openpyxl would round to 16 digits, which is one too few to read the same number back.
        return value if float(f"{value:.16g}") == value else _typed_cell(sheet, repr(value), "n")
    too_long = isinstance(value, int) and abs(value) >= 10**15
    if too_long or isinstance(value, str | float) or getattr(value, "tzinfo", None):
        return _typed_cell(sheet, str(value), "s")  # Stated to be text, so that "=1+1" is no formula.
    return value


def _typed_cell(sheet: Any, text: str, data_type: Any) -> Any:
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = data_type
    return cell
