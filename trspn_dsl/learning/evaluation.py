"""Cross-validation by subject: fit on the other folds, then predict each held-out row from its own past."""

import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..data.dataset import Dataset
from ..data.encoding import encode
from ..errors import DataError, Error
from ..extras import need
from ..inference.answers import Answers
from ..inference.engine import engine_of
from ..inference.particles import Sampling, column_of
from ..inference.posteriors import rule_params
from ..inference.prediction import SAMPLES, predictable, predictions
from ..inference.settings import whole_number
from ..network.bound import Bound
from ..network.ir import BOOL, Network, Variable
from ..runtime.history import summary_before
from ..syntax.wording import counted
from .evaluation_metrics import (
    METRICS,
    covered,
    label_baselines,
    label_scores,
    number_baselines,
    number_scores,
)
from .fitting import fit


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Every figure is for subjects that the fit did not see.

    `scores` has a row for each variable and predictor, and `folds` one for each fold. `predictions` is the
    table of `predict` for every row, and `fold_of` gives each subject's fold.
    """

    scores: pd.DataFrame
    folds: pd.DataFrame
    predictions: pd.DataFrame
    fold_of: pd.Series

    @property
    def log_likelihood(self) -> float:
        return float(self.folds["log_likelihood"].sum())

    def headline(self) -> str:
        per_row = self.log_likelihood / self.folds["rows"].sum()
        return f"held-out log-likelihood {self.log_likelihood:.2f} ({per_row:.4f} a row)"

    def __repr__(self) -> str:
        return f"{self.headline()}\n{show_scores(self.scores)}"


def show_scores(scores: pd.DataFrame) -> str:
    return scores.dropna(axis=1, how="all").to_string(na_rep="", float_format="{:.4f}".format)


def evaluate(
    bound: Bound,
    data: Any,
    variables: Any = None,
    folds: int = 5,
    group: Any = None,
    level: float = 0.95,
    seed: int = 0,
    on_fold: Callable[[int], None] | None = None,
    **fit_options: Any,
) -> Evaluation:
    """`group` keeps subjects together: a column's name, or a Series or dict from subjects to groups.

    `level` is the probability of the intervals whose coverage is scored. Other options go to `fit`.
    """
    need("sklearn.metrics", "evaluate")
    network = bound.network
    data = encode(network, data, keep=[group] if isinstance(group, str) else []).whole()
    names = predictable(network, variables)
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise Error(f"level must lie between 0 and 1, not {level!r}")
    fold_of = deal_folds(data, whole_number(folds, "folds", 2), group)
    if network.has_unknowns and bound.estimates.support:
        warnings.warn(
            "each fold starts from values that were learned earlier; if that was from these subjects, the "
            "scores are too good. Evaluate the spec without its parameter file",
            stacklevel=3,
        )
    sampling = Sampling(SAMPLES, whole_number(seed, "seed", 0))
    parts, records = [], []
    for fold in range(folds):
        test, model, converged = data.take(fold_of == fold), bound, True
        start = time.perf_counter()
        if network.has_unknowns:
            result = fit(bound, data.take(fold_of != fold), seed=seed, **fit_options)
            if result.interrupted:
                raise KeyboardInterrupt
            model, converged = result.model, result.converged
        seconds, params = time.perf_counter() - start, rule_params(model)
        parts.append(predictions(model.network, params, test, names, sampling, cdf=True))
        log_likelihood = engine_of(model.network).log_likelihood(test, params).sum()
        records.append(
            {
                "subjects": len(test),
                "rows": test.rows,
                "log_likelihood": log_likelihood,
                "converged": converged,
                "seconds": seconds,
            }
        )
        if on_fold:
            on_fold(fold)
    row_folds = fold_of.repeat(data.lengths)
    answers = _reordered(Answers.joined(parts), np.argsort(np.argsort(row_folds, kind="stable")))
    return Evaluation(
        _score_table(network, data, answers, row_folds, level),
        pd.DataFrame(records).rename_axis("fold"),
        _without_cdf(network, answers).table(network, data.index, False),
        pd.Series(fold_of, data.subjects, name="fold"),
    )


def deal_folds(data: Dataset, folds: int, group: Any = None) -> np.ndarray:
    """Each subject's fold: the groups, or else the subjects, are sorted and dealt in turn."""
    if group is None:
        groups, count = np.arange(len(data)), len(data)
    else:
        groups, distinct = pd.factorize(_groups(data, group), sort=True)
        count = len(distinct)
        if (groups < 0).any():
            raise DataError(f"subject {data.subjects[groups.argmin()]} has no group")
    if count < folds:
        what = "subject" if group is None else "group"
        remedy = "ask for fewer with --folds (in Python, folds=)" if count > 1 else "it needs at least two"
        raise DataError(f"cross-validation in {folds} folds cannot split {counted(count, what)}; {remedy}")
    return groups % folds


def _groups(data: Dataset, group: Any) -> pd.Series:
    if isinstance(group, str):
        if group not in data.extras:
            raise Error(f"the data was encoded without the column '{group}'; encode it with keep=[{group!r}]")
        return pd.Series(data.extras[group])
    if not isinstance(group, Mapping | pd.Series) or not pd.Series(group).index.is_unique:
        raise Error("group must be a column's name, or a Series or dict with one group for each subject")
    return pd.Series(group).reindex(data.subjects)


def _reordered(answers: Answers, rows: np.ndarray) -> Answers:
    return Answers(
        *({name: v[:, rows] for name, v in part.items()} for part in (answers.values, answers.errors))
    )


def _without_cdf(network: Network, answers: Answers) -> Answers:
    parts = (answers.values, answers.errors)
    return Answers(*({name: v if network.is_finite(name) else v[:2] for name, v in p.items()} for p in parts))


def _score_table(
    network: Network, data: Dataset, answers: Answers, folds: np.ndarray, level: float
) -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    for name, values in answers.values.items():
        truth = column_of(network, data, name, np.arange(data.rows))
        if not network.is_finite(name):
            values = np.stack([values[0], covered(values[2], values[3], level)])
        rows += score_variable(network.variables[name], truth, data.lengths, folds, {"model": values}, level)
    if not rows:
        raise DataError(
            f"nothing can be scored: no subject has two recorded values of {', '.join(answers.values)}"
        )
    return score_frame(rows)


def score_frame(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    index = ["variable", "predictor"]
    return pd.DataFrame(rows, columns=[*index, "cells", *METRICS]).set_index(index)


def score_variable(
    variable: Variable,
    truth: np.ndarray,
    lengths: np.ndarray,
    folds: np.ndarray,
    predictors: Mapping[str, np.ndarray],
    level: float = 0.95,
) -> Iterator[dict[str, Any]]:
    """Score predictors and the baselines on the same cells: those recorded, that have an earlier reading.

    A bool action is scored again on the cells where it was last false, as starts are the hard part.
    """
    last = summary_before(truth, lengths, 0)
    baselines: dict[str, np.ndarray] = {}
    for fold in np.unique(folds):
        train = folds != fold
        if variable.domain is None:
            guesses = number_baselines(truth, last, train, level)
        else:
            guesses = label_baselines(truth, last, train, len(variable.domain))
        for name, guess in guesses.items():
            baselines.setdefault(name, np.empty((len(guess), len(truth))))[:, ~train] = guess
    subsets = {variable.name: ~np.isnan(truth + last)}
    if variable.role == "action" and variable.domain == BOOL:
        subsets[f"{variable.name} (starts)"] = subsets[variable.name] & (last == 0)
    for title, cells in subsets.items():
        for name, guess in {**predictors, **baselines}.items() if cells.any() else ():
            if variable.domain is None:
                scores = number_scores(truth[cells], guess[:, cells])
            else:
                scores = label_scores(truth[cells].astype(int), guess[:, cells], ranked=name in predictors)
            yield {"variable": title, "predictor": name, "cells": int(cells.sum()), **scores}


def compare(evaluations: Mapping[str, Evaluation]) -> pd.DataFrame:
    """Several models' scores in one table, each under its key and with its held-out log-likelihood."""
    tables = []
    for title, evaluation in evaluations.items():
        table = evaluation.scores.reset_index()
        own = table["predictor"] == "model"
        table["log_likelihood"] = np.where(own, evaluation.log_likelihood, np.nan)
        table["predictor"] = table["predictor"].mask(own, title)
        table["baseline"] = ~own
        tables.append(table)
    table = pd.concat(tables, ignore_index=True).drop_duplicates(["variable", "predictor"])
    table["place"] = pd.factorize(table["variable"])[0]
    table = table.sort_values(["place", "baseline"], kind="stable").drop(columns=["place", "baseline"])
    return table.set_index(["variable", "predictor"])
