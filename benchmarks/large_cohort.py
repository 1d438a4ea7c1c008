"""Fit one EM pass to a folder of Parquet files, and report the time and the peak memory of the process.

    python -m benchmarks.large_cohort [--rows 50000000] [--by-time] [--predict]

The files go to a scratch folder, which is removed afterwards. They take about 30 bytes a row.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from .encoding import SPECS, vital_signs

LENGTH, FILE_ROWS = 50, 1_000_000


def write_cohort(folder: Path, rows: int, by_time: bool) -> None:
    """With `by_time`, a file holds one slice of many subjects, so every subject spans 50 files."""
    folder.mkdir()
    for number in range(rows // FILE_ROWS):
        table = vital_signs(FILE_ROWS // LENGTH, LENGTH, first=number * FILE_ROWS // LENGTH)
        if by_time:
            table = table.assign(id=table.index + number // LENGTH * FILE_ROWS, t=number % LENGTH)
        table.to_parquet(folder / f"part-{number}.parquet")


def measure(*arguments: object) -> None:
    command = [sys.executable, "-c", "from trspn_dsl.cli.main import main; main()", *map(str, arguments)]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"{arguments[0]} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{arguments[0]:<8}{time.perf_counter() - start:>8.1f} s{peak / 1e9:>8.2f} GB at most", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=50_000_000)
    parser.add_argument("--by-time", action="store_true", help="spread each subject over many files")
    parser.add_argument("--predict", action="store_true", help="also score, and predict to a Parquet file")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        spec, folder, params = SPECS / "icu_response.dbn", Path(scratch, "cohort"), Path(scratch, "fit.yaml")
        # A child starts with its parent's peak memory on record, so the parent must stay small.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_cohort, folder, options.rows, options.by_time).result()
        measure("fit", spec, folder, "-o", params, "--max-iter", 1, "--restarts", 1)
        if options.predict:
            measure("score", spec, folder, "--params", params)
            measure(
                "predict", spec, folder, "--params", params, "--var", "hr", "-o", Path(scratch, "hr.parquet")
            )


if __name__ == "__main__":
    main()
