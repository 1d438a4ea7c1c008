"""The four experiments of Dejl et al. (2022), Treatment-RSPN, beside an LSTM and two baselines.

    python -m benchmarks.experiments [--only response] [--table mimic4_demo_hourly.csv]

The clinical experiments use the open MIMIC-IV demo, which is not the paper's cohort. Patients are sorted by
`subject_id` and dealt into five folds. The output is Markdown, as in docs/experiments.md.
"""

import argparse
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

import trspn_dsl as trspn
from trspn_dsl.data.dataset import Dataset
from trspn_dsl.inference.particles import column_of
from trspn_dsl.learning.evaluation import deal_folds, evaluate, score_frame, score_variable
from trspn_dsl.network.ir import Network
from trspn_dsl.runtime.history import summary_before

ROOT = Path(__file__).parent.parent
TABLE = ROOT.parent / "shared" / "data" / "icu" / "mimic4_demo_hourly.csv"
FOLDS = 5
GENERATORS = 20
SIGNS = ("hr", "map_min", "rr")
ONE_START = ", one start"
TITLES = {"auroc": "AUROC", "f1": "Macro F1", "f1_weighted": "Weighted F1", "brier": "Brier"}


def synthetic() -> None:
    """Learn iohmm.dbn from samples of random generating models."""
    blank = trspn.load(ROOT / "specs" / "iohmm.dbn")
    shortfalls = []
    for seed in range(GENERATORS):
        rng = np.random.default_rng(seed)
        shapes = {name: parameter.value.shape for name, parameter in blank.network.parameters.items()}
        tables = {name: rng.dirichlet(np.ones(shape[-1]), shape[:-1]) for name, shape in shapes.items()}
        truth = trspn.load(ROOT / "specs" / "iohmm.dbn", params=tables)
        train, test = (truth.sample(2000, 50, 2 * seed + part, do={"u": "uniform"}) for part in range(2))
        true, learned = (model.log_likelihood(test).sum() for model in (truth, blank.fit(train).model))
        shortfalls.append((true - learned) / -true)
    table = pd.Series(shortfalls).agg(["median", "max"]).map("{:.4%}".format).set_axis(["Median", "Worst"])
    show(
        "Synthetic IOHMM",
        table.to_frame("Shortfall in test log-likelihood").rename_axis(f"of {GENERATORS} models"),
    )


def action(path: Path) -> None:
    """Next hour's vasopressor, from binned minimum pressure, fluids and the earlier hours."""
    specs = ["icu_escalation.dbn", "icu_action.dbn"]
    scores, seconds = contest(path, specs, ["vaso"], Reads(now=("pressure", "fluid"), before=("vaso",)))
    for variable, title in (("vaso", "every hour"), ("vaso (starts)", "hours with no vasopressor running")):
        table = scores.loc[variable]
        shown = table[["auroc", "f1", "brier"]].rename(columns=TITLES).map("{:.4f}".format)
        show(
            f"Action: {title} ({table['cells'].iloc[0]:,} hours)",
            shown,
            seconds if variable == "vaso" else {},
        )


def response(path: Path) -> None:
    """Next hour's vital signs, from the earlier signs and treatments."""
    specs = ["icu_trend.dbn", f"icu_trend.dbn{ONE_START}", "icu_response.dbn"]
    scores, seconds = contest(path, specs, SIGNS, Reads(before=(*SIGNS, "vaso", "fluid")))
    errors = pd.DataFrame({name: scores.loc[name, "rmse"] for name in SIGNS})
    table = errors.assign(Mean=errors.mean(axis=1)).map("{:.3f}".format)
    coverage = scores["coverage"].groupby("predictor").mean().map("{:.1%}".format, na_action="ignore")
    show("Response: RMSE", table.assign(**{"95% intervals hold": coverage}), seconds)
    print(f"icu_trend.dbn fits {seconds['LSTM'] / seconds['icu_trend.dbn']:.1f} times as fast as the LSTM.\n")


def binned(path: Path) -> None:
    """Next hour's binned vital signs, from the earlier bins and treatments."""
    specs = ["icu_binned.dbn", "icu_binned_trend.dbn"]
    scores, seconds = contest(path, specs, SIGNS, Reads(before=(*SIGNS, "vaso", "fluid")))
    means = scores.groupby("predictor", sort=False)[["f1_weighted", "auroc", "brier"]].mean()
    show(
        "Binned covariates: means over the three signs",
        means.rename(columns=TITLES).map("{:.4f}".format),
        seconds,
    )


@dataclass(frozen=True)
class Reads:
    """What the LSTM sees of a row, and of the row before it: all that any spec in its contest sees."""

    now: tuple[str, ...] = ()
    before: tuple[str, ...] = ()


def contest(
    path: Path, specs: Sequence[str], targets: Sequence[str], reads: Reads
) -> tuple[pd.DataFrame, dict[str, float]]:
    """The scores of each spec, the LSTM and the baselines, and the seconds that five fits took."""
    tables, seconds = [], {}
    for spec in specs:
        model = trspn.load(ROOT / "specs" / spec.removesuffix(ONE_START))
        data = model.encode(path, id="stay_id", time="hour", keep=["subject_id"])
        result = evaluate(
            model, data, targets, FOLDS, "subject_id", restarts=1 if ONE_START in spec else None
        )
        own = result.scores.query("predictor == 'model'")
        tables.append(own.rename(index={"model": spec}, level="predictor"))
        seconds[spec] = result.folds["seconds"].sum()
    # The LSTM reads the columns of the last spec, which has them all.
    network, folds = model.network, deal_folds(data, FOLDS, "subject_id")
    columns = {
        name: column_of(network, data, name, np.arange(data.rows))
        for name in network.variables
        if name in data.columns
    }
    outputs, seconds["LSTM"] = lstm_predictions(network, data, columns, folds, targets, reads)
    row_folds = folds.repeat(data.lengths)
    for name, output in zip(targets, outputs):
        rows = score_variable(
            network.variables[name], columns[name], data.lengths, row_folds, {"LSTM": output}
        )
        tables.append(score_frame(list(rows)))
    return pd.concat(tables), seconds


def lstm_predictions(
    network: Network,
    data: Dataset,
    columns: Mapping[str, np.ndarray],
    folds: np.ndarray,
    targets: Sequence[str],
    reads: Reads,
) -> tuple[np.ndarray, float]:
    """Held-out predictions as (targets, entries, rows), and the seconds spent in training."""
    from . import lstm

    labels = len(network.variables[targets[0]].domain or ())
    patients = pd.factorize(data.extras["subject_id"], sort=True)[0]
    predictions, seconds = np.full((len(targets), labels or 2, data.rows), np.nan), 0.0
    for fold in range(FOLDS):
        train, rows = folds != fold, (folds != fold).repeat(data.lengths)
        scales = {
            name: (0, 1) if network.is_finite(name) else (np.nanmean(values[rows]), np.nanstd(values[rows]))
            for name, values in columns.items()
        }
        scaled = {name: (columns[name] - centre) / spread for name, (centre, spread) in scales.items()}
        x, y = features(network, data, scaled, reads), np.column_stack([scaled[name] for name in targets])
        # Every fifth of the fold's own patients decides when to stop.
        held = pd.factorize(patients[train], sort=True)[0] % 5 == 0
        loss = lstm.cross_entropy if labels else lstm.squared_error
        lstm.warm_up()
        start = time.perf_counter()
        fitted = lstm.train(x[rows], y[rows], data.lengths[train], held, len(targets) * (labels or 1), loss)
        seconds += time.perf_counter() - start
        outputs = fitted.outputs(x[~rows], data.lengths[~train]).T.reshape(len(targets), labels or 1, -1)
        for i, name in enumerate(targets):
            if labels:
                predictions[i][:, ~rows] = softmax(outputs[i], axis=0)
            else:
                predictions[i, 0, ~rows] = scales[name][0] + scales[name][1] * outputs[i, 0]
    return predictions, seconds


def features(network: Network, data: Dataset, columns: Mapping[str, np.ndarray], reads: Reads) -> np.ndarray:
    """Labels as indicators. A past value is the latest recorded, beside a flag for whether it is stale."""
    parts = []
    for name, is_past in [(name, False) for name in reads.now] + [(name, True) for name in reads.before]:
        values = columns[name]
        if is_past and np.isnan(values).any():
            stale = np.roll(np.isnan(values), 1)
            stale[data.starts] = True
            parts.append(stale)
        values = summary_before(values, data.lengths, 0) if is_past else values
        if network.is_finite(name):
            parts += [values == label for label in range(len(network.domain(name)))]
        else:
            parts.append(np.nan_to_num(values))
    return np.column_stack(parts).astype(float)


def show(title: str, table: pd.DataFrame, seconds: Mapping[str, float] | None = None) -> None:
    if seconds:
        table = table.assign(**{"Five fits (s)": pd.Series(seconds).map("{:.2f}".format)})
    table = table.fillna("").rename_axis(table.index.name.capitalize()).reset_index()
    lines = [table.columns, ["---"] * table.shape[1], *table.astype(str).to_numpy()]
    print(f"### {title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", end="\n\n", flush=True)


def main() -> None:
    clinical: dict[str, Callable[[Path], None]] = {"action": action, "response": response, "binned": binned}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", action="append", choices=["synthetic", *clinical], help="may repeat")
    parser.add_argument("--table", type=Path, default=TABLE, help="the hourly MIMIC-IV demo table")
    arguments = parser.parse_args()
    for name in arguments.only or ["synthetic", *clinical]:
        if name == "synthetic":
            synthetic()
        elif arguments.table.exists():
            clinical[name](arguments.table)
        else:
            print(f"Skipped {name}: {arguments.table} is absent.\n")


if __name__ == "__main__":
    main()
