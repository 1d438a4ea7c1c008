"""Time `trspnc report` as a whole process, once the plan or the fit exists; and loading a large POMDPX file.

Run it from the project's folder: python -m benchmarks.reports [NAME...]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
DATA = ROOT.parent / "shared" / "data"
TRSPNC = Path(sys.executable).with_name("trspnc")
VSD, FULL, ICU = (ROOT / "specs" / f"{name}.dbn" for name in ("vsd", "vsd_full", "icu_action"))
MIMIC = [DATA / "icu" / "mimic4_demo_hourly.csv", "--id", "stay_id", "--time", "hour"]

# The command that prepares, if any, and the one that is timed.
CASES = {
    "vsd": (["solve", VSD, "-o", "made"], ["report", VSD, "--plan", "made", "-o", "page.html"]),
    "icu_action": (
        ["fit", ICU, *MIMIC, "-o", "made.yaml"],
        ["report", ICU, "--params", "made.yaml", "--data", *MIMIC, "-o", "page.html"],
    ),
    "vsd_full": ([], ["report", FULL, "-o", "page.html"]),
    "RockSample_11_11": ([], ["check", DATA / "pomdp" / "RockSample_11_11.pomdpx"]),
}


def seconds(arguments: list, folder: str) -> float:
    start = time.perf_counter()
    subprocess.run([TRSPNC, *arguments], cwd=folder, capture_output=True, check=True)
    return time.perf_counter() - start


def main() -> None:
    for name in sys.argv[1:] or CASES:
        preparation, command = CASES[name]
        if not all(argument.exists() for argument in command if isinstance(argument, Path)):
            print(f"{name:20}skipped: the outside data folder ../shared/data is absent")
            continue
        with tempfile.TemporaryDirectory() as folder:
            if preparation:
                seconds(preparation, folder)
            print(f"{name:20}{command[0]:8}{min(seconds(command, folder) for _ in range(3)):6.2f} s")


if __name__ == "__main__":
    main()
