"""The subject column."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .numbers import BLANKS, as_text, is_numeric, plain_numbers
from .table import Table, folded

_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}


def read_ids(table: Table, column: int | None) -> tuple[np.ndarray, pd.Index]:
    """Each row's position among the distinct ids, and those in order. Ids stay as they were typed."""
    if column is None:
        return np.zeros(table.rows, np.intp), pd.RangeIndex(min(table.rows, 1))
    cells = table.column(column)
    if cells.dtype.kind in "iu" and (isinstance(cells.dtype, np.dtype) or not cells.hasnans):
        return _integer_ids(plain_numbers(cells))
    try:
        codes, distinct = pd.factorize(cells.values)  # type: ignore[arg-type]
    except (TypeError, pa.ArrowException):
        table.refuse(column, np.ones(table.rows, bool), "cannot name a subject")
    ids = pd.Series(
        np.asarray(distinct) if isinstance(distinct, pd.Categorical) else distinct
    ).infer_objects()
    blank = codes < 0
    if is_numeric(ids):
        numbers = plain_numbers(ids)
        whole = numbers.dtype.kind == "f" and (np.abs(numbers) <= 2**53).all() and (numbers % 1 == 0).all()
        ids = pd.Series(numbers.astype(np.int64) if whole else numbers)
    elif ids.dtype.kind not in "mM":
        text = as_text(ids)
        if len(unnamed := np.flatnonzero(_unnamed(text))):
            blank |= np.isin(codes, unnamed)
        ids = _typed_ids(text, as_numbers=not table.typed)
    if blank.any():
        table.refuse(column, blank, "names no subject", "every row needs one")
    last_id = "" if table.typed or not len(codes) else folded(str(ids.iloc[codes[-1]]))
    if last_id.rstrip(":") in _SUMMARIES and (last := codes == codes[-1]).sum() == 1:
        table.refuse(column, last, "marks a summary of the table, and no subject", "remove that row")
    ranks, ordered = ids.factorize(sort=True)
    return ranks[codes], pd.Index(ordered)


def _unnamed(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """NA may be a subject's initials, but among ids that are all numbers it is a blank."""
    spelled, digits = pc.is_in(pc.ascii_lower(text), pa.array(BLANKS)), pc.ascii_is_decimal(text)
    numbered = pc.any(digits).as_py() and pc.all(pc.or_(spelled, digits)).as_py()
    return spelled if numbered else pc.equal(text, "")


def _integer_ids(values: np.ndarray) -> tuple[np.ndarray, pd.Index]:
    if len(values) and (values[1:] >= values[:-1]).all():
        starts = np.concatenate([[0], np.flatnonzero(values[1:] != values[:-1]) + 1, [len(values)]])
        return np.arange(len(starts) - 1).repeat(starts[1:] - starts[:-1]), pd.Index(values[starts[:-1]])
    codes, distinct = pd.factorize(values, sort=True)
    return codes, pd.Index(distinct)


def _typed_ids(text: pa.ChunkedArray, as_numbers: bool) -> pd.Series:
    """A file's ids become integers only if that changes none of them, as it would change 007."""
    if as_numbers:
        with suppress(pa.ArrowInvalid):
            numbers = text.cast(pa.int64())
            if numbers.cast(text.type).equals(text):
                return pd.Series(numbers.to_numpy())
    return text.to_pandas()
