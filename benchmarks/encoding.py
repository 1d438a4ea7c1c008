"""Time `Model.encode` on 5 million rows, from a DataFrame and from files, and on one short record.

Run it from the project's folder: python -m benchmarks.encoding [--files]
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from timeit import repeat

import numpy as np
import pandas as pd

import trspn_dsl as trspn
from trspn_dsl.data.writing import write_table

SPECS = Path(__file__).parent.parent / "specs"


def vital_signs(subjects: int, length: int, first: int = 0) -> pd.DataFrame:
    """Rows for icu_response.dbn, with 5% of the readings blank."""
    rng = np.random.default_rng(first)
    rows = subjects * length
    unwell = rng.random(rows // 10).repeat(10) < 0.3
    table = {
        "id": np.arange(first, first + subjects).repeat(length),
        "t": np.tile(np.arange(length), subjects),
    }
    for name, mean, shift in (("hr", 80, 25), ("map_min", 75, -15), ("rr", 16, 8)):
        table[name] = np.where(rng.random(rows) < 0.05, np.nan, rng.normal(mean + shift * unwell, 5))
    return pd.DataFrame(table | {name: rng.random(rows) < 0.1 + 0.3 * unwell for name in ("vaso", "fluid")})


def report(case: str, call: Callable[[], object], calls: int = 1) -> None:
    seconds = min(repeat(call, number=calls, repeat=3)) / calls
    print(f"{case:<52}{seconds * 1000:>10.2f} ms", flush=True)


def frames(model: trspn.Model, numbered: pd.DataFrame) -> None:
    named = numbered.assign(id="stay-" + numbered["id"].astype(str))
    for ids, table in (("integer", numbered), ("text", named)):
        for order, rows in (("in order", table), ("shuffled", table.sample(frac=1, random_state=0))):
            report(f"5,000,000 rows, {ids} ids, {order}", partial(model.encode, rows))
    report("50 rows of icu_response.dbn", partial(model.encode, vital_signs(1, 50)), 200)
    vsd = trspn.load(SPECS / "vsd.dbn")
    schedule = dict.fromkeys(vsd.network.named("action"), False) | {"echo": True}
    report("24 rows of vsd.dbn", partial(vsd.encode, vsd.sample(1, 24, seed=0, do=schedule)), 200)


def files(model: trspn.Model, table: pd.DataFrame) -> None:
    """Beside each, the time that pandas takes merely to read the file."""
    with tempfile.TemporaryDirectory() as folder:
        for name, read in (("rows.csv", pd.read_csv), ("rows.parquet", pd.read_parquet)):
            path = Path(folder, name)
            write_table(table.round(1), path)
            report(f"5,000,000 rows in {name}", partial(model.encode, path))
            report(f"    pandas.{read.__name__} alone", partial(read, path))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", action="store_true", help="read CSV and Parquet, and not DataFrames")
    measure = files if parser.parse_args().files else frames
    measure(trspn.load(SPECS / "icu_response.dbn"), vital_signs(100_000, 50))


if __name__ == "__main__":
    main()
