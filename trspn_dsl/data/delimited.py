"""CSV, TSV and their kin, plain or compressed."""

import codecs
import csv
import re
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ..errors import DataError
from .sources import Lines
from .table import TITLE_ROWS, Table, header_row, others, text_column

DELIMITERS = ",;\t|"
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_ROUGH_CELL = re.compile(f' *"([^"]*)"|([^{DELIMITERS}]+)')
_SAMPLE_BYTES = 1 << 20


def read_delimited(path: Path, wanted: Collection[str]) -> Table:
    content = _content(path)
    top = content[:_SAMPLE_BYTES].split(b"\n", TITLE_ROWS + 1)[:TITLE_ROWS]
    sample = [line.decode(errors="replace") for line in top]
    title, _ = header_row([list(map("".join, _ROUGH_CELL.findall(line))) for line in sample], wanted)
    delimiter = _delimiter(sample[title : title + 30])
    content = content[sum(len(line) + 1 for line in top[:title]) :]

    header_end = content.find(b"\n") + 1 or len(content)
    _, names = next(_records(path, content[:header_end], delimiter, title, strict=False), (0, []))
    quick = _read_regular(content, header_end, delimiter, len(names))
    if quick:
        columns, marks = quick
        lines = Lines((f"{path}:",), None if marks is None else marks + title + 1, title + 2)
    else:
        names, columns, marks = _read_irregular(path, content, delimiter, title)
        lines = Lines((f"{path}:",), marks)

    def column(i: int) -> pd.Series:
        try:
            return text_column(columns[i].cast(pa.string()))
        except pa.ArrowInvalid:
            raise _not_utf8(path, content, title) from None

    if any("\ufffd" in name for name in map(_mended, names)) and not all(map(str.isascii, wanted)):
        raise _not_utf8(path, content, title)
    return Table(str(path), "text", list(map(_mended, names)), column, len(columns[0]), lines, delimiter)


def _content(path: Path) -> bytes:
    with open(path, "rb") as file:
        content = file.read()
    if compression := COMPRESSIONS.get(path.suffix.lower()):
        content = pa.input_stream(pa.py_buffer(content), compression=compression).read()
    if b"\0" in content[:4096]:
        raise DataError(f"{path}:1: this is not UTF-8 text; save the table as CSV UTF-8, Parquet or xlsx")
    content = content.removeprefix(codecs.BOM_UTF8)
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not content or content.isspace():
        raise DataError(f"{path} is empty")
    return content


def _not_utf8(path: Path, content: bytes, title: int) -> DataError:
    line = title + 1 + content.decode(errors="replace").partition("\ufffd")[0].count("\n")
    return DataError(f"{path}:{line}: this is not UTF-8 text; save the table as CSV UTF-8")


def _mended(text: str) -> str:
    return text.encode(errors="surrogateescape").decode(errors="replace")


def _delimiter(sample: list[str]) -> str:
    """Only a character of the header can be the delimiter. With none, the table has one column."""
    candidates = [mark for mark in DELIMITERS if mark in sample[0]] or ["\t"]
    if len(candidates) == 1:
        return candidates[0]
    import clevercsv

    dialect = clevercsv.Detector().detect("\n".join(line[:2000] for line in sample), delimiters=candidates)
    return dialect.delimiter if dialect and dialect.delimiter else candidates[0]


def _read_regular(
    content: bytes, header_end: int, delimiter: str, width: int
) -> tuple[list[pa.ChunkedArray], np.ndarray | None] | None:
    """The columns, and each row's line below the header if any is skipped; None unless each row is one
    line with a cell for each column. Cells stay bytes, as those of an unused column need not be UTF-8."""
    spaced_quote = b' "' in content and re.search(b'[%s\n] +"' % delimiter.encode(), content)
    if spaced_quote or content.count(b'"', 0, header_end) % 2:
        return None
    names = list(map(str, range(width)))
    body = pa.py_buffer(content).slice(header_end)
    try:
        table = pa.csv.read_csv(
            body,
            pa.csv.ReadOptions(column_names=names),
            pa.csv.ParseOptions(delimiter=delimiter, newlines_in_values=b'"' in content),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.binary())),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) == content.count(b"\n", header_end) + (not content.endswith(b"\n")):
        return table.columns, None
    ends = np.append(np.flatnonzero(np.frombuffer(body, np.uint8) == ord("\n")), body.size)
    filled = np.flatnonzero(np.diff(ends, prepend=-1) > 1) + 1
    return (table.columns, filled) if len(filled) == len(table) else None


def _read_irregular(
    path: Path, content: bytes, delimiter: str, title: int
) -> tuple[list[str], list[pa.ChunkedArray], np.ndarray]:
    """Row by row, for cells that span lines, spaces before quotes, stray delimiters, and faults."""
    records = _records(path, content, delimiter, title)
    _, names = next(records, (0, []))
    while len(names) > 1 and not names[-1].strip():
        names.pop()
    width = len(names)
    rows, marks, ragged = [], [], []
    for line, cells in records:
        if len(cells) >= width and not "".join(cells[width:]).strip():
            rows.append(cells[:width])
            marks.append(line)
        elif "".join(cells).strip():
            ragged.append((line, len(cells)))
    if ragged:
        line, count = ragged[0]
        remedy = "write a delimiter for each blank cell, and remove any notes below the header"
        if count > width:
            remedy = f"put quotes round any cell that holds {delimiter!r}"
        raise DataError(
            f"{path}:{line}: this row has {count} cell{'s' * (count != 1)}, and the header on line "
            f"{title + 1} has {width}{others(len(ragged) - 1)}; {remedy}"
        )
    columns = [[row[i].encode(errors="surrogateescape") for row in rows] for i in range(max(width, 1))]
    return names, [pa.chunked_array([column], pa.binary()) for column in columns], np.array(marks, np.int64)


def _records(
    path: Path, content: bytes, delimiter: str, title: int, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not an empty line, with the line that it starts on."""
    lines = [line + "\n" for line in content.decode(errors="surrogateescape").split("\n")]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    start = 0
    try:
        for cells in reader:
            if strict and reader.line_num > start + 1:
                # A quote that is never closed would swallow the rows below it.
                spanned = lines[start : reader.line_num]
                list(csv.reader(spanned, delimiter=delimiter, skipinitialspace=True, strict=True))
            if lines[start].strip(" \n"):
                yield title + start + 1, cells
            start = reader.line_num
    except csv.Error as error:
        raise DataError(f"{path}:{title + start + 1}: a quote in this row is not closed ({error})") from None
