"""A variable's column as positions in its domain, or as numbers."""

import warnings
from collections import Counter
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from ..network.ir import Variable
from ..syntax.wording import listed_safely, quoted, suggestion
from .numbers import BLANKS, factorized, is_numeric, parse_numbers, plain_numbers, read_numbers
from .table import Table, cell_text, folded

TRUTHS = dict.fromkeys(["false", "f", "no", "n", "off", "0"], 0) | dict.fromkeys(
    ["true", "t", "yes", "y", "on", "1"], 1
)
BLANK, UNKNOWN = -1, -2
_ERASED_BY_PANDAS = {"null", "none", "na", "n/a", "nan", "<na>", "#n/a"}


def position_type(labels: int) -> np.dtype:
    return np.min_scalar_type(-max(labels, 1) - 1)


def read_amounts(table: Table, column: int, variable: Variable) -> np.ndarray:
    """The cells of a real or count variable."""
    numbers = read_numbers(table, column)
    if variable.kind == "count":
        wrong = (numbers < 0) | (numbers > np.floor(numbers))
        if wrong.any():
            table.refuse(column, wrong, f"is not a count: {variable.name} takes the whole numbers from 0")
    return numbers


def _categories(cells: pd.Series) -> tuple[np.ndarray, list[str]] | None:
    """A categorical column is factorized already."""
    values = cells.values
    if not isinstance(values, pd.Categorical):
        return None
    return values.codes, list(map(cell_text, values.categories.tolist()))


class Spellings:
    """The ways in which a table may spell each label of one finite variable."""

    def __init__(self, variable: Variable) -> None:
        assert variable.domain is not None
        self.variable, self.domain = variable, variable.domain
        labels = self.domain.labels
        self.dtype = position_type(len(labels))
        self.exact = {label: i for i, label in enumerate(labels)} | {"": BLANK}
        folds = list(map(folded, labels))
        repeats = Counter(folds)
        self.loose = dict.fromkeys(BLANKS, BLANK)
        if not variable.cuts and sorted(TRUTHS.get(fold, -1) for fold in folds) == [0, 1]:
            self.loose |= {word: int(truth == TRUTHS[folds[1]]) for word, truth in TRUTHS.items()}
        self.loose |= {fold: i if repeats[fold] == 1 else UNKNOWN for i, fold in enumerate(folds) if fold}
        self.numbers: dict[float, int] = {}
        for word, position in self.loose.items():
            with suppress(ValueError):
                number = float(word)
                self.numbers[number] = UNKNOWN if number in self.numbers else position
        self.numbers = {number: i for number, i in self.numbers.items() if np.isfinite(number)}
        self.erasable = [i for i, fold in enumerate(folds) if fold in _ERASED_BY_PANDAS]

    def read(self, table: Table, column: int) -> np.ndarray:
        cells = table.column(column)
        if cells.dtype.kind in "iuf" or (
            is_numeric(cells) and self.domain.kind == "bool" and not self.variable.cuts
        ):
            positions = self._of_numbers(plain_numbers(cells))
        else:
            codes, texts = _categories(cells) or factorized(cells)
            positions = self._of_texts(table, column, codes, texts)[codes]
        if positions.min(initial=0) == UNKNOWN:
            self._refuse(table, column, positions == UNKNOWN)
        if self.erasable and table.form == "frame" and cells.hasnans:
            self.warn_if_erased(positions, getattr(cells.dtype, "categories", ()))
        return positions

    def _of_numbers(self, numbers: np.ndarray) -> np.ndarray:
        if numbers.dtype.kind == "b":
            return numbers.astype(self.dtype)
        cuts, start = self.variable.cuts, self.domain.start
        if self.domain.kind != "labels" and not cuts:
            last = start + len(self.domain) - 1
            if (
                numbers.dtype.kind != "f"
                and len(numbers)
                and start <= numbers.min()
                and numbers.max() <= last
            ):
                return (numbers - np.int64(start) if start else numbers).astype(self.dtype)
            member = (numbers >= start) & (numbers <= last) & (numbers == np.floor(numbers))
            return np.where(member, numbers - np.float64(start), np.isnan(numbers) + UNKNOWN).astype(
                self.dtype
            )
        positions = np.isnan(numbers).astype(self.dtype) + self.dtype.type(UNKNOWN)
        if cuts:
            # A float32 reading of 0.7 lies just under the float64 border 0.7.
            borders = np.array(cuts, numbers.dtype if numbers.dtype.kind == "f" else np.float64)
            positions = np.where(np.isfinite(numbers), borders.searchsorted(numbers, "right"), positions)
        if self.numbers and (self.domain.kind == "labels" or not cuts):
            keys, labels = map(np.array, zip(*sorted(self.numbers.items())))
            nearest = keys.searchsorted(numbers).clip(max=len(keys) - 1)
            positions = np.where(keys[nearest] == numbers, labels[nearest], positions)
        return positions.astype(self.dtype, copy=False)

    def _of_texts(self, table: Table, column: int, codes: np.ndarray, texts: list[str]) -> np.ndarray:
        """A position for each of `texts`, and a blank after them."""
        found = [self.exact.get(text, UNKNOWN) for text in texts]
        many_numbers = bool(self.variable.cuts) and not self.numbers
        for i, text in enumerate(texts if UNKNOWN in found else ()):
            if found[i] == UNKNOWN and not (many_numbers and text[:1].isdigit() and text[-1].isdigit()):
                found[i] = self.exact.get(text.strip(), self.loose.get(folded(text), UNKNOWN))
        positions = np.array([*found, BLANK], self.dtype)
        if UNKNOWN in found:
            rest = [text.strip() if position == UNKNOWN else "" for text, position in zip(texts, found)]
            numbers, _ = parse_numbers(table, column, pa.chunked_array([rest], pa.string()), codes)
            read = np.flatnonzero(~np.isnan(numbers))
            positions[read] = self._of_numbers(numbers[read])
            for i in np.flatnonzero(positions == UNKNOWN).tolist() if many_numbers else ():
                positions[i] = self.loose.get(folded(texts[i]), UNKNOWN)
        return positions

    def _refuse(self, table: Table, column: int, wrong: np.ndarray) -> None:
        variable, labels = self.variable, self.domain.labels
        cell = folded(cell_text(table.column(column).iloc[int(wrong.argmax())]))
        twins = [label for label in labels if folded(label) == cell]
        if len(twins) > 1:
            table.refuse(
                column, wrong, f"could be any of the labels {listed_safely(twins)}", "match the case exactly"
            )
        members = f"{labels[0]}..{labels[-1]}" if self.domain.kind == "range" else listed_safely(labels)
        remedy = f"its labels are {members}"
        if self.domain.kind == "labels" and (hint := suggestion(cell, labels)):
            remedy += f"; {hint}"
        cause = "is neither a finite number nor a label" if variable.cuts else "is not a label"
        table.refuse(column, wrong, f"{cause} of {variable.name}", remedy)

    def warn_if_erased(self, positions: np.ndarray, declared: Collection[str] = ()) -> None:
        """`positions` are those of a DataFrame's column, and `declared` its categories."""
        labels = self.domain.labels
        absent = [labels[i] for i in self.erasable if i not in positions and labels[i] not in declared]
        if absent and BLANK in positions:
            warnings.warn(
                f"the column {quoted(self.variable.column)} has blanks and never shows the label "
                f"{quoted(absent[0])}, which pandas.read_csv turns into a blank; if it did, pass the file's "
                "path, or read it with keep_default_na=False",
                stacklevel=2,
            )
