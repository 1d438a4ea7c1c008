"""Time `trspnc check` as a whole process: on the shipped specs, on large ones, and on ones past a limit.

Run it from the project's folder: python -m benchmarks.frontend
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.frontend.oversized import OVERSIZED

MEMORY_CAP = 2 << 30


def wide(count: int) -> str:
    """A chain of hidden variables, each with a table that reads `t`."""
    rules = "".join(
        f"initial h{i} ~ [0.9, 0.1, 0]\n"
        f"h{i} | prev(h{i}), h{i - 1} {{\n"
        "    2, _ -> 2\n"
        f"    _, 0 -> {{succ(prev(h{i})): risk * exp(-t / 12), prev(h{i}): rest}}\n"
        "    else -> [0.2, 0.5, 0.3]\n}\n"
        for i in range(1, count)
    )
    names = ", ".join(f"h{i}" for i in range(count))
    return f"horizon 24\nparam risk : prob = 0.1\nhidden {names} : 0..2\nh0 ~ uniform\n{rules}"


def long_table(size: int) -> str:
    rows = "".join(f"    {i}, {j} -> [0.25, 0.75]\n" for i in range(size) for j in range(size))
    return f"input a, b : 0..{size - 1}\nobserved x : bool\nx | a, b {{\n{rows}}}\n"


def seconds(path: Path, repeats: int) -> tuple[float, int]:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))

    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        command = [Path(sys.executable).with_name("trspnc"), "check", path]
        status = subprocess.run(command, capture_output=True, preexec_fn=cap).returncode
        times.append(time.perf_counter() - start)
    return min(times), status


def main() -> None:
    cases = {f"{name}.dbn": Path(f"specs/{name}.dbn").read_text() for name in ("tiger", "vsd", "vsd_full")}
    cases |= {"200 variables": wide(200), "2,000 variables": wide(2000), "10,000 rows": long_table(100)}
    cases |= {name: text for name, (text, _, _) in OVERSIZED.items()}
    with tempfile.TemporaryDirectory() as folder:
        for name, text in cases.items():
            path = Path(folder, "spec.dbn")
            path.write_text(text)
            best, status = seconds(path, 5 if name.endswith(".dbn") else 1)
            print(f"{name:24}{best:6.2f} s  {'refused' if status else 'ok'}")


if __name__ == "__main__":
    main()
