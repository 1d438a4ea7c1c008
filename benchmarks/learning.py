"""Whether default fits find the published optima for many seeds, and how long fits take.

Run from the project's folder: python -m benchmarks.learning [SEEDS]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import trspn_dsl as trspn
from tests.learning.references import REFERENCES

ROOT = Path(__file__).parent.parent
DATA = ROOT.parent / "shared" / "data"
PHYSIONET = """
hidden z : 1..16
observed hr, map, rr, sbp : real
initial z ~ ?
z | prev(z) ~ ?
hr, map, rr, sbp | z ~ normal(?, ?)
"""


def published(seeds: int) -> None:
    for name, (file, text, value) in REFERENCES.items():
        reached, slowest = 0, 0.0
        for seed in range(seeds):
            start = time.perf_counter()
            model = trspn.loads(text)
            fit = model.fit(model.encode(DATA / "hmm" / file, origin="first"), prior=0, seed=seed)
            reached += abs(fit.log_likelihood - value) <= 0.01
            slowest = max(slowest, time.perf_counter() - start)
        print(f"{name:<16}{reached} of {seeds} seeds within 0.01, the slowest in {slowest:.2f} s", flush=True)


def whole_process(spec: Path, table: str, folder: Path) -> None:
    command = [Path(sys.executable).with_name("trspnc"), "fit", spec, DATA / "icu" / table]
    start = time.perf_counter()
    subprocess.run(
        [*command, "--id", "stay_id", "--time", "hour", "-o", folder / "fit.yaml"],
        check=True,
        capture_output=True,
    )
    print(f"{spec.stem:<16}{time.perf_counter() - start:.2f} s as a whole process", flush=True)


if __name__ == "__main__":
    if not DATA.is_dir():
        sys.exit(f"this needs the outside data in {DATA}")
    published(int(sys.argv[1]) if sys.argv[1:] else 10)
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("icu_response", "icu_action", "icu_trend"):
            whole_process(ROOT / "specs" / f"{name}.dbn", "mimic4_demo_hourly.csv", Path(scratch))
        (spec := Path(scratch) / "physionet.dbn").write_text(PHYSIONET)
        whole_process(spec, "physionet2012_seta_hourly.csv.gz", Path(scratch))
