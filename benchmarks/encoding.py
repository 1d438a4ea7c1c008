"""Time `Model.encode` on 5 million DataFrame rows, and on one short record.

python benchmarks/encoding.py
"""

from pathlib import Path
from timeit import repeat

import numpy as np
import pandas as pd

import trspn_dsl as trspn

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


def report(case: str, model: trspn.Model, table: pd.DataFrame, calls: int = 1) -> None:
    seconds = min(repeat(lambda: model.encode(table), number=calls, repeat=3)) / calls
    print(f"{case:<52}{seconds * 1000:>10.2f} ms")


def main() -> None:
    model = trspn.load(SPECS / "icu_response.dbn")
    numbered = vital_signs(100_000, 50)
    named = numbered.assign(id="stay-" + numbered["id"].astype(str))
    for ids, table in (("integer", numbered), ("text", named)):
        report(f"5,000,000 rows, {ids} ids, in order", model, table)
        report(f"5,000,000 rows, {ids} ids, shuffled", model, table.sample(frac=1, random_state=0))
    report("50 rows of icu_response.dbn", model, vital_signs(1, 50), 200)
    vsd = trspn.load(SPECS / "vsd.dbn")
    schedule = dict.fromkeys(vsd.network.named("action"), False) | {"echo": True}
    report("24 rows of vsd.dbn", vsd, vsd.sample(1, 24, seed=0, do=schedule), 200)


if __name__ == "__main__":
    main()
