"""CSV, TSV and their kin, plain or compressed."""

import csv
import re
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ..errors import DataError
from ..files import decoded
from ..syntax.wording import counted
from .sources import Lines
from .table import TITLE_ROWS, Table, header_row, others, text_column, warn_of_rows_in_title

DELIMITERS = ",;\t|"
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_ROUGH_CELL = re.compile(f' *"([^"]*)"|([^{DELIMITERS}]+)')
_SAMPLE_CHARACTERS = 1 << 20


def read_delimited(path: Path, wanted: Collection[str]) -> Table:
    stream = pa.input_stream(pa.py_buffer(path.read_bytes()), COMPRESSIONS.get(path.suffix.lower()))
    text = decoded(stream, path, "save the table as CSV UTF-8, xlsx or Parquet")
    if not text or text.isspace():
        raise DataError(f"{path} is empty")
    top = text[:_SAMPLE_CHARACTERS].split("\n", TITLE_ROWS)[:TITLE_ROWS]
    cells = [list(map("".join, _ROUGH_CELL.findall(line))) for line in top]
    title, _ = header_row(cells, wanted)
    warn_of_rows_in_title(cells, title, Lines((f"{path}:",), first=1))
    delimiter = _delimiter(top[title : title + 30])
    text = text[sum(len(line) + 1 for line in top[:title]) :]
    read = _read_regular(path, text, delimiter, title) or _read_irregular(path, text, delimiter, title)
    names, columns, lines = read
    return Table(
        str(path), "text", names, lambda i: text_column(columns[i]), len(columns[0]), lines, delimiter
    )


def _delimiter(sample: list[str]) -> str:
    """Only a character of the header can be the delimiter. With none, the table has one column."""
    candidates = [mark for mark in DELIMITERS if mark in sample[0]] or ["\t"]
    if len(candidates) == 1:
        return candidates[0]
    import clevercsv

    text = "\n".join(line[:2000] for line in sample).replace("\0", "")  # It cannot take a NUL.
    dialect = clevercsv.Detector().detect(text, delimiters=candidates)
    return dialect.delimiter if dialect and dialect.delimiter else candidates[0]


def _read_regular(
    path: Path, text: str, delimiter: str, title: int
) -> tuple[list[str], list[pa.ChunkedArray], Lines] | None:
    """Arrow is fast but tells no line numbers, so it serves where each row is one line with all its cells."""
    header = text[: text.find("\n") + 1] or text
    quotes = '"' in text
    if quotes and (header.count('"') % 2 or (' "' in text and re.search(f'[{delimiter}\n] +"', text))):
        return None
    names = next(_records(path, header, delimiter, title), (0, [""]))[1]
    numbers = list(map(str, range(len(names))))
    body = pa.py_buffer(text.encode()).slice(len(header.encode()))
    try:
        table = pa.csv.read_csv(
            body,
            pa.csv.ReadOptions(column_names=numbers),
            pa.csv.ParseOptions(delimiter=delimiter, newlines_in_values=quotes),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(numbers, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    breaks = np.frombuffer(body, np.uint8) == ord("\n")
    if len(table) == np.count_nonzero(breaks[:-1]) + 1:
        return names, table.columns, Lines((f"{path}:",), first=title + 2)
    filled = np.flatnonzero(np.diff(np.flatnonzero(breaks), prepend=-1, append=body.size) > 1)
    if len(table) == len(filled):
        return names, table.columns, Lines((f"{path}:",), filled + title + 2)
    return None


def _read_irregular(
    path: Path, text: str, delimiter: str, title: int
) -> tuple[list[str], list[pa.ChunkedArray], Lines]:
    """Row by row, for cells that span lines, spaces before quotes, stray delimiters, and faults."""
    records = _records(path, text, delimiter, title)
    _, names = next(records, (0, []))
    while len(names) > 1 and not names[-1].strip():
        names.pop()
    width = len(names)
    rows, marks, ragged = [], [], []
    for line, cells in records:
        if len(cells) >= width and not "".join(cells[width:]).strip():
            rows.append(cells)
            marks.append(line)
        elif "".join(cells).strip():
            ragged.append((line, len(cells)))
    if ragged:
        line, count = ragged[0]
        remedy = "write a delimiter for each blank cell, and remove any notes below the header"
        if count > width:
            remedy = f"put quotes round any cell that holds {delimiter!r}"
        raise DataError(
            f"{path}:{line}: this row has {counted(count, 'cell')}, and the header on line "
            f"{title + 1} has {width}{others(len(ragged) - 1)}; {remedy}"
        )
    columns = [pa.chunked_array([[row[i] for row in rows]], pa.string()) for i in range(max(width, 1))]
    return names, columns, Lines((f"{path}:",), np.array(marks, np.int64))


def _records(path: Path, text: str, delimiter: str, title: int) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not an empty line, with the line that it starts on."""
    lines = [line + "\n" for line in text.split("\n")]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    start = 0
    try:
        for cells in reader:
            if reader.line_num > start + 1:
                # A quote that is never closed would swallow the rows below it.
                spanned = lines[start : reader.line_num]
                list(csv.reader(spanned, delimiter=delimiter, skipinitialspace=True, strict=True))
            if lines[start].strip(" \n"):
                yield title + start + 1, cells
            start = reader.line_num
    except csv.Error as error:
        raise DataError(f"{path}:{title + start + 1}: a quote in this row is not closed ({error})") from None
