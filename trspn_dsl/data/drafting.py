"""A first spec for a table: a hidden state, and a variable for each column that can be one."""

import json
import re
import shlex
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import DataError
from ..syntax import vocabulary
from ..syntax.formatter import format_spec
from ..syntax.wording import counted, quoted
from .cells import TRUTHS
from .chunks import open_chunk, parquet_chunks
from .headers import Names, lookalikes
from .ids import read_ids
from .numbers import BLANKS, factorized, read_numbers
from .reading import open_table
from .rows import without_empty_rows
from .table import Table, folded
from .times import likely_step, read_times

MOST_LABELS = 20
_MOST_LEVELS = 8
_LARGEST_MEAN_COUNT = 10
_TAKEN = {
    "K",
    *vocabulary.RESERVED,
    *vocabulary.BARE_WORDS,
    *vocabulary.LAGS,
    *vocabulary.FUNCTIONS,
    *vocabulary.DISTRIBUTIONS,
}
_RULES = {"real": "normal(?, ?)", "count": "poisson(?)"}


@dataclass(frozen=True, eq=False)
class Column:
    """`type` is as a spec writes it, and empty for a column that is left out. `values` is NaN at blanks."""

    title: str
    type: str
    note: str
    values: np.ndarray | None = None


def draft_spec(path: Path, id: str | None = None, time: str | None = None, spec: str = "SPEC") -> str:
    """`spec` is the name under which the draft will be saved."""
    if path.is_dir():
        table = open_chunk(next(iter(parquet_chunks(path)[0]), path), 0, ())
    else:
        table = open_table(path, [id or "id", time or "t"])
    id_column, time_column = _key(table, "id", id), _key(table, "time", time)
    table = without_empty_rows(table, time_column if id_column is None else id_column)
    subjects, ids = read_ids(table, id_column)
    titles = [folded(title) for title in table.names]
    columns = [
        _column(table, i)
        if titles[i] and titles.count(titles[i]) == 1
        else Column(title, "", "no name of its own")
        for i, title in enumerate(table.names)
        if i not in (id_column, time_column)
    ]
    usable = [column for column in columns if column.type]
    if not usable:
        raise DataError(f"{table.file} has no column of numbers or of up to {MOST_LABELS} labels to model")
    changing = [column for column in usable if _changes(column, subjects, len(ids))] or usable

    options = _options(table, subjects, id_column, time_column, usable)
    size = f"{table.rows:,} rows of {counted(len(ids), 'subject')}"
    command = shlex.join(["trspnc", "fit", spec, str(path), *options, "-o", "fit.yaml"])
    text = "\n".join(
        [
            f"# A first model of {quoted(path.name)}: {size}{' in its first part' * path.is_dir()}.",
            "# Check each type, remove what does not matter, and fit it:",
            f"#     {_one_line(command)}",
            f"model {_identifier(path.name.partition('.')[0], ())}",
            "",
            "# The number of hidden states. Compare several with: trspnc evaluate --sweep K=2,4,8",
            "const K = 2",
            "",
            *_body(columns, changing, table.names),
            "",
        ]
    )
    return format_spec(text)


def _body(columns: list[Column], changing: list[Column], titles: Collection[str]) -> list[str]:
    # A column of the same name would be taken as evidence on the hidden state.
    state = _identifier("state", list(map(folded, titles)))
    names = [state]
    declared, constant, left_out = [], [], []
    by_rule: dict[str, list[str]] = {}
    for column in columns:
        if not column.type:
            left_out.append(f"# Left out: {quoted(column.title)} ({column.note}).")
            continue
        names.append(name := _identifier(column.title, names))
        source = "" if name == column.title else f" from {json.dumps(column.title, ensure_ascii=False)}"
        if column in changing:
            declared.append(f"observed {name} : {column.type}{source}  # {column.note}")
            by_rule.setdefault(_RULES.get(column.type, "?"), []).append(name)
        else:
            constant.append(f"# input {name} : {column.type}{source} static")
    if constant:
        constant[:0] = [
            "",
            "# These never change within a subject. To use one, declare it and make it a parent.",
        ]
    return [
        f"hidden {state} : 1..K",
        *declared,
        *constant,
        *[""] * bool(left_out),
        *left_out,
        "",
        "# Each ? is learned. Declare a treatment as an `action`, and add prev(treatment) to the parents.",
        f"initial {state} ~ ?",
        f"{state} | prev({state}) ~ ?",
        *(f"{', '.join(group)} | {state} ~ {rule}" for rule, group in by_rule.items()),
    ]


def _key(table: Table, key: str, given: str | None) -> int | None:
    """The column that was named, or else the default one, or else the first that looks the part."""
    names = Names(table, ())
    if given == "":
        return None
    for name in [given] if given else [{"id": "id", "time": "t"}[key], *lookalikes(key, table.names)]:
        if (found := names.find(name)) is not None:
            return found
    if given:
        raise names.missing(given, f"for --{key}")
    return None


def _options(
    table: Table, subjects: np.ndarray, id: int | None, time: int | None, used: list[Column]
) -> list[str]:
    """What `fit` must be told to read the table."""
    options = []
    spare = [name for name in table.names if name.strip() not in {column.title for column in used}]
    for key, default, column in (("id", "id", id), ("time", "t", time)):
        if column is None:
            options += [f"--{key}", ""] * bool(lookalikes(key, spare))
        elif folded(table.names[column]) != default:
            options += [f"--{key}", table.names[column].strip()]
    if time is not None and (step := likely_step(read_times(table, time), subjects)) != "1":
        options += ["--step", step]
    return options


def _column(table: Table, i: int) -> Column:
    title = table.names[i].strip()
    if lookalikes("id", [title]) or table.column(i).dtype.kind in "mM":
        return Column(title, "", "an identifier or a date")
    with suppress(DataError):
        return _numbers(title, read_numbers(table, i))
    codes, texts = factorized(table.column(i))
    # "none" is more often a grade than a blank.
    folds = [fold if fold == "none" or fold not in BLANKS else "" for fold in map(folded, texts)]
    labels = {fold: text.strip() for fold, text in sorted(zip(folds, texts), reverse=True) if fold}
    if len(labels) > MOST_LABELS:
        return Column(title, "", f"text with {len(labels):,} different values")
    order = sorted(labels)
    values = np.array([order.index(fold) if fold else np.nan for fold in [*folds, ""]])[codes]
    if labels.keys() <= TRUTHS.keys():
        return Column(title, "bool", _note("yes or no", values), values)
    if len(labels) < 2:
        return Column(title, "", "one value only")
    spelled = ", ".join(vocabulary.spelled(labels[fold]) for fold in order)
    return Column(title, f"{{{spelled}}}", _note("put the labels in their natural order", values), values)


def _numbers(title: str, values: np.ndarray) -> Column:
    recorded = values[~np.isnan(values)]
    if not len(recorded):
        return Column(title, "", "always blank")
    low, high, whole = recorded.min(), recorded.max(), (recorded % 1 == 0).all()
    counted = re.search(r"(\b|_)(counts?|n|num|number)(\b|_)", title.lower())
    if whole and low >= 0 and high <= 1:
        kind = "bool"
    elif low == high:
        return Column(title, "", "one value only")
    elif whole and low >= 0 and counted:
        kind = "count"
    elif whole and high - low < min(_MOST_LEVELS, len(recorded) / 2) and abs(low) <= _MOST_LEVELS:
        kind = f"{low:.0f}..{high:.0f}"
    else:
        kind = "count" if whole and low == 0 and recorded.mean() < _LARGEST_MEAN_COUNT else "real"
    return Column(title, kind, _note(f"{low:.6g} to {high:.6g}", values), values)


def _note(text: str, values: np.ndarray) -> str:
    share = np.isnan(values).mean()
    return text + f"; {max(share, 0.01):.0%} blank" * bool(share)


def _changes(column: Column, subjects: np.ndarray, count: int) -> bool:
    """Whether some subject has two values in it."""
    assert column.values is not None
    recorded = ~np.isnan(column.values)
    values, owners = column.values[recorded], subjects[recorded]
    one_each = np.empty(count)
    one_each[owners] = values
    return bool((values != one_each[owners]).any())


def _identifier(title: str, used: Collection[str]) -> str:
    letters = "".join(c if f"_{c}".isidentifier() else " " for c in unicodedata.normalize("NFC", title))
    stem = "_".join(letters.split()).strip("_") or "x"
    name = stem = stem if stem.isidentifier() else f"x{stem}"
    number = 1
    while name in _TAKEN or name in used:
        name, number = f"{stem}_{number}", number + 1
    return name


def _one_line(text: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in text)
