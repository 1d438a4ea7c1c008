"""The planner against its targets, and beside Storm and pyAgrum. Prints one Markdown table.

The figures of SARSOP and pomdp-solve are a recorded run (sarsop_bounds.csv, exact_values.csv), and are not
measured here. Each contender runs alone, in a process of its own with a cap on time and memory. Our time
includes reading the model, and leaves out Python's imports. Peak memory is the resident size of that process.
"""

import argparse
import csv
import math
import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib import import_module
from itertools import cycle
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import trspn_dsl as trspn

ROOT = Path(__file__).parent.parent
POMDP = ROOT.parent / "shared" / "data" / "pomdp"
PEERS = ("storm", "limid")
MEMORY_CAP = 8 << 30


@dataclass(frozen=True)
class Case:
    """The goal is a gap of at most `gap` with a lower bound of at least `lower`, within `seconds` and `megabytes`.

    The true value lies in `interval`, and the recorded solver took `recorded` seconds.
    """

    name: str
    path: Path
    gap: float
    seconds: float
    settings: dict[str, Any] = field(default_factory=dict)
    lower: float = -math.inf
    interval: tuple[float, float] = (-math.inf, math.inf)
    recorded: float | None = None
    megabytes: float = math.inf

    def load(self) -> trspn.Model:
        return trspn.load(self.path, set=self.settings)

    def is_met(self, lower: float, upper: float) -> bool:
        return lower >= self.lower and upper - lower <= self.gap


class Result(NamedTuple):
    seconds: float
    lower: float
    upper: float
    megabytes: float = 0.0


def _recorded(name: str) -> list[dict[str, Any]]:
    with open(POMDP / name) as file:
        return [{k: v if k == "file" else float(v) for k, v in row.items()} for row in csv.DictReader(file)]


def cases() -> Iterator[Case]:
    specs = ROOT / "specs"
    yield Case("vsd.dbn", specs / "vsd.dbn", 1e-3, 10, interval=(73.38307, 73.40853), megabytes=1000)
    yield Case("vsd_full.dbn", specs / "vsd_full.dbn", 1e-2, 60)
    yield Case("network.dbn, N = 12", specs / "network.dbn", math.inf, 60, {"N": 12})
    if not POMDP.is_dir():
        print(f"the public models are skipped: {POMDP} is absent", file=sys.stderr)
        return
    last = {row["file"]: row for row in _recorded("sarsop_bounds.csv")}
    for name, row in sorted(last.items(), key=lambda item: item[1]["solve_seconds"] > 1):
        lower, upper, seconds = row["lower"], row["upper"], row["load_seconds"] + row["solve_seconds"]
        goal = (upper - lower, 4, {}, lower) if seconds > 1 else (1e-3, 0.2, {}, -math.inf)
        yield Case(name, POMDP / name, *goal, (lower, upper), seconds)
    rocks = POMDP / "RockSample_11_11.pomdpx"
    yield Case(f"{rocks.name}, run on to a limit", rocks, math.inf, 120, megabytes=500)
    for row in _recorded("exact_values.csv"):
        if row["seconds"] > 1:
            settings = {"horizon": int(row["horizon"]), "discount": row["discount"]}
            name = f"{row['file']}, horizon {settings['horizon']}, discount {row['discount']:g}"
            known = (row["value"],) * 2, row["seconds"]
            yield Case(name, POMDP / row["file"], 1e-6, row["seconds"] / 10, settings, -math.inf, *known)


def ours(case: Case) -> Iterator[Result]:
    """A short case is the median of five runs. With no gap to reach, the search takes a sixth of its time."""

    def stop_at_goal(lower: float, upper: float, _: float) -> None:
        if case.lower > -math.inf and case.is_met(lower, upper):
            raise KeyboardInterrupt

    if case.gap == math.inf:
        options = {"time_limit": case.seconds / 6}
    else:
        options = {"gap": case.gap if case.lower == -math.inf else 0, "time_limit": max(case.seconds, 20)}
    trspn.load(ROOT / "specs" / "tiger.dbn").solve()
    runs: list[Result] = []
    while len(runs) < 5 and sum(run.seconds for run in runs) < 1:
        start = time.perf_counter()
        plan = case.load().solve(progress=stop_at_goal, **options)
        runs.append(Result(time.perf_counter() - start, plan.lower, plan.upper))
    yield sorted(runs)[len(runs) // 2]


def _contend(pipe: Connection, contender: str, case: Case) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    results = ours if contender == "ours" else import_module(f".contenders.{contender}", __package__).results
    try:
        for result in results(case):
            peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
            pipe.send(result._replace(megabytes=int(peak) / 1024))
    except MemoryError:
        pipe.send("too large")
    pipe.send(None)


def run(contender: str, case: Case, cap: float) -> Result | str:
    """The last result that the contender gives within `cap` seconds, or why it has none."""
    context = multiprocessing.get_context("spawn")
    pipe, far_end = context.Pipe()
    process = context.Process(target=_contend, args=(far_end, contender, case))
    process.start()
    far_end.close()
    messages, end, failure = [], time.monotonic() + cap, f"> {cap:g} s"
    try:
        while pipe.poll(max(end - time.monotonic(), 0)):
            if (message := pipe.recv()) is None:
                failure = "-"
                break
            messages.append(message)
    except EOFError:
        failure = "failed"
    process.kill()
    process.join()
    return next(
        (m for m in reversed(messages) if isinstance(m, Result)), messages[-1] if messages else failure
    )


def _overlaps(result: Result, lower: float, upper: float) -> bool:
    """SARSOP's bounds were recorded to six digits, and Storm works to about as many."""
    slack = 1e-5 * max(1, abs(result.lower))
    return result.lower <= upper + slack and result.upper >= lower - slack


def _peer_cell(case: Case, own: Result, result: Result | str) -> str:
    if isinstance(result, str):
        return result
    note = "" if _overlaps(result, own.lower, own.upper) else ", differs"
    if case.is_met(result.lower, result.upper) and case.gap < math.inf:
        return f"{result.seconds:.3g} s ({result.megabytes:,.0f} MB){note}"
    return f"only [{result.lower:.4g}, {result.upper:.4g}]{note}"


def _row(case: Case, own: Result, others: list[Result | str]) -> list[str]:
    goal = "any bounds" if case.gap == math.inf else f"gap {case.gap:.3g}"
    goal += f", lower {case.lower:g}" * (case.lower > -math.inf)
    met = (
        case.is_met(own.lower, own.upper) and own.seconds <= case.seconds and own.megabytes <= case.megabytes
    )
    recorded = case.recorded and f"{case.recorded:.3g} s ({case.recorded / own.seconds:.1f}x)"
    return [
        case.name,
        f"{goal} in {case.seconds:.3g} s" + f" and {case.megabytes:,} MB" * (case.megabytes < math.inf),
        f"{own.seconds:.3g} s ({own.megabytes:,.0f} MB)",
        f"[{own.lower:.7g}, {own.upper:.7g}]",
        "wrong" if not _overlaps(own, *case.interval) else "yes" if met else "no",
        recorded or "-",
        *(_peer_cell(case, own, other) for other in others),
    ]


def _median_milliseconds(call: Any, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def _other_waits() -> Iterator[tuple[str, str, float, float]]:
    """Each model, with what is waited for, the milliseconds allowed and the milliseconds taken."""
    import pandas as pd

    plan = trspn.load(ROOT / "specs" / "vsd.dbn").solve()
    seen = {"symp": "moderate", "cyan": False, "death": False}
    advice, row = plan.recommend(seen), seen | plan.process.actions[0]
    yield (
        "vsd.dbn",
        "`after`: one update and its choice",
        2,
        _median_milliseconds(lambda: advice.after(seen), 200),
    )
    growing = cycle([pd.DataFrame([*[row] * t, seen]) for t in range(24)])
    taken = _median_milliseconds(lambda: plan.recommend(next(growing)), 240)
    yield "vsd.dbn", "`recommend` on a DataFrame that grows by a row", 2, taken
    if (rocks := POMDP / "RockSample_11_11.pomdpx").exists():
        first_plan = _median_milliseconds(lambda: trspn.load(rocks).solve(time_limit=0), 1)
        yield rocks.name, "load and give a first plan", 2000, first_plan


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the cases whose names hold one of these")
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    parser.add_argument("--cap", type=float, default=10, help="seconds that a peer's process may take")
    options = parser.parse_args(arguments)
    titles = {"storm": "Storm", "limid": "pyAgrum"}
    headings = ["Model", "Goal", "trspnc", "Bounds", "Met", "Recorded", *map(titles.get, options.peers)]
    print(f"| {' | '.join(headings)} |\n" + "| --- " * len(headings) + "|")
    for case in cases():
        if not options.names or any(name in case.name for name in options.names):
            if isinstance(own := run("ours", case, 120), str):
                sys.exit(f"{case.name}: trspnc {own}")
            others = [run(peer, case, options.cap) for peer in options.peers]
            print(f"| {' | '.join(_row(case, own, others))} |", flush=True)
    for name, wait, allowed, taken in () if options.names else _other_waits():
        row = [name, f"{wait} in {allowed:,} ms", f"{taken:.3g} ms", "-", "yes" if taken <= allowed else "no"]
        print(f"| {' | '.join(row + ['-'] * (len(headings) - len(row)))} |")


if __name__ == "__main__":
    main()
