"""Tables of answers, which say how far Monte Carlo may have moved them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..network.ir import Network
from .posteriors import frame
from .stepping import Arrays


@dataclass(frozen=True)
class Answers:
    """Arrays of shape (labels or moments, rows). `errors` holds the standard errors of the sampled ones."""

    values: Arrays
    errors: Arrays

    @staticmethod
    def joined(parts: "Iterable[Answers]") -> "Answers":
        first, *others = parts = list(parts)
        if not others:
            return first
        sampled = {name for part in parts for name in part.errors}
        return Answers(
            {name: np.hstack([part.values[name] for part in parts]) for name in first.values},
            {name: np.hstack([part.error(name) for part in parts]) for name in sampled},
        )

    def error(self, name: str) -> np.ndarray:
        return self.errors[name] if name in self.errors else np.zeros_like(self.values[name])

    def table(self, network: Network, index: pd.Index, with_errors: bool) -> pd.DataFrame:
        """`attrs["standard_error"]` holds the largest error of each sampled column, and is empty if none is.

        `with_errors` adds every cell's error, in columns that end in ".se".
        """
        table = frame(network, self.values, index)
        largest = {}
        if self.errors:
            largest = frame(network, self.errors, index).max().to_dict()
        if with_errors:
            errors = frame(network, {name: self.error(name) for name in self.values}, index)
            table = pd.concat([table, errors.add_suffix(".se")], axis=1)
        table.attrs["standard_error"] = largest
        return table


def largest_errors(errors: Iterable[Mapping[str, float]]) -> dict[str, float]:
    largest: dict[str, float] = {}
    for part in errors:
        for column, error in part.items():
            largest[column] = max(error, largest.get(column, 0.0))
    return largest


def joined_tables(parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    tables = list(parts)
    table = pd.concat(tables) if tables[1:] else tables[0]
    table.attrs["standard_error"] = largest_errors(part.attrs["standard_error"] for part in tables)
    return table
