"""What users wait for besides the large passes: whole commands, one short record, and growth with size."""

import subprocess
import sys
import tempfile
import timeit
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from trspn_dsl.codegen.assemble import execute
from trspn_dsl.codegen.rspn import rspn_source

from .contenders import hmmlearn, ours
from .encoding import SPECS, vital_signs
from .workloads import hmm, workload

TRSPNC = Path(sys.executable).with_name("trspnc")


def best(call: Callable[[], Any], number: int = 1, repeat: int = 3) -> float:
    call()
    return min(timeit.repeat(call, number=number, repeat=repeat)) / number


def table(*headings: str) -> None:
    print(f"\n| {' | '.join(headings)} |\n" + "| --- " * len(headings) + "|")


def many_variables(count: int) -> str:
    """Four coupled chains, and a tree of findings below each."""
    return f"""horizon 12
        hidden z[0..3] : 0..2
        hidden h[0..{count // 2 - 5}] : bool
        observed y[0..{count // 2 - 2}] : bool
        action treat : bool
        for i in 0..3 {{
            initial z[i] ~ uniform
            z[i] | prev(z[i]), prev(z[(i + 1) % 4]), prev(treat) ~ ?
            h[i] | z[i] ~ ?
            reward health | z[i] = z[i]
        }}
        for i in 4..{count // 2 - 5} {{
            h[i] | h[i - 4] ~ ?
        }}
        for i in 0..{count // 2 - 2} {{
            y[i] | h[i % {count // 2 - 4}] ~ ?
        }}"""


def commands(folder: Path) -> None:
    def seconds(command: str, repeat: int = 3) -> str:
        arguments = [TRSPNC, *command.replace("specs/", f"{SPECS}/").split()]
        call = timeit.Timer(lambda: subprocess.run(arguments, cwd=folder, check=True, capture_output=True))
        return f"{min(call.repeat(repeat, 1)):.2f}"

    (folder / "200_variables.dbn").write_text(many_variables(200))
    table("Command", "Seconds")
    for command in (
        "--help",
        "check specs/vsd.dbn",
        "compile specs/vsd.dbn",
        "compile specs/vsd_full.dbn",
        "compile 200_variables.dbn",
        "explain specs/vsd.dbn",
        "solve specs/tiger.dbn",
        "value specs/hiv.dbn --each combination",
        "query specs/tiger.dbn tiger@3=left --do act=listen",
    ):
        print(f"| `{command}` | {seconds(command)} |", flush=True)

    table("Command on `icu_response.dbn`, CSV in and out", "100 rows", "1,000,000 rows")
    sizes = {"tiny.csv": vital_signs(2, 50), "large.csv": vital_signs(20_000, 50)}
    for name, rows in sizes.items():
        rows.round(1).to_csv(folder / name, index=False)
    for command in ("fit", "score", "filter", "smooth", "predict", "decode", "forecast --steps 1"):
        options = "-o {0}.yaml" if command == "fit" else "--params {0}.yaml -o out.csv"
        times = [
            seconds(f"{command} specs/icu_response.dbn {name} {options.format(name)}", 1) for name in sizes
        ]
        print(f"| `{command}` | {' | '.join(times)} |", flush=True)


def scoring_calls(states: int, subjects: int, slices: int) -> list[Callable[[], Any]]:
    w = hmm("", states, subjects, slices, normals=3)
    model, frame = ours.model_and_table(w)
    module, data = execute(rspn_source(model)), model.encode(frame)
    arrays = {
        f"x{i}": np.ascontiguousarray(column).reshape(subjects, slices) for i, column in enumerate(w.values.T)
    }
    return [
        hmmlearn.tasks(w)["likelihood"][0],
        lambda: model.log_likelihood(data),
        lambda: module.log_likelihood(arrays),
        lambda: model.log_likelihood(frame),
    ]


def interfaces() -> None:
    table("Likelihood, in ms", "hmmlearn", "`Model`, encoded", "Generated module", "`Model`, DataFrame")
    for states, subjects, slices in ((4, 1, 50), (16, 1, 50), (16, 5000, 72)):
        times = [best(call, max(200 // subjects, 1)) for call in scoring_calls(states, subjects, slices)]
        shown = " | ".join(f"{1000 * seconds:.3g}" for seconds in times)
        print(f"| {states} states, {subjects:,} x {slices} | {shown} |", flush=True)


def peak_megabytes(call: Callable[[], Any]) -> float:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def growth() -> None:
    table("Ten times the rows: time; MB allocated", "Likelihood", "Smoothing", "Decoding", "EM pass")
    for key in ("small", "medium", "large", "long", "iohmm", "factorial"):
        sizes = []
        for scale in (1, 10):
            calls = [call for call, _ in ours.tasks(workload(key, scale=scale)).values()]
            sizes.append([(best(call, repeat=2), peak_megabytes(call)) for call in calls])
        cells = [f"{b[0] / a[0]:.1f}x; {a[1]:.0f} to {b[1]:.0f}" for a, b in zip(*sizes)]
        print(f"| {workload(key).name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        commands(Path(folder))
    interfaces()
    growth()


if __name__ == "__main__":
    main()
