"""Likelihood, smoothing, decoding and one EM pass, beside the peers. Prints one Markdown table.

Each contender runs alone, in a process of its own with a cap on time and memory. A time is the best of several
calls after the first. Peak memory is the resident size of that whole process.
"""

import argparse
import io
import logging
import multiprocessing
import resource
import secrets
import sys
import time
import warnings
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np

from . import machine
from .workloads import ICU, KEYS, NEED_OUTSIDE_DATA, TASKS, workload

PEERS = ("hmmlearn", "dynamax", "pomegranate", "pyagrum", "tuned_jax")
MEMORY_CAP = 16 << 30
SECONDS_TO_START = 120


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    answer: Any


def _peak_megabytes() -> float:
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def _contend(pipe: Connection, contender: str, key: str, seed: int, scale: int, wanted: list[str]) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    warnings.simplefilter("ignore")
    logging.disable()
    if contender != "ours":
        # A peer that passes the cap on memory shows as "failed".
        sys.stderr = io.StringIO()
    tasks = import_module(f".contenders.{contender}", __package__).tasks(workload(key, seed, scale))
    pipe.send([task for task in wanted if task in tasks])
    for call, read in (tasks[task] for task in wanted if task in tasks):
        Path("/proc/self/clear_refs").write_text("5")
        times: list[float] = []
        while not times or (sum(times) < 1 and len(times) < 100) or (sum(times) < 4 and len(times) < 3):
            result, start = None, time.perf_counter()
            result = call()
            times.append(time.perf_counter() - start)
            pipe.send(None)
        pipe.send(Timing(min(times[1:] or times), _peak_megabytes(), read(result)))


def run(
    contender: str, key: str, seed: int, scale: int, cap: float, wanted: list[str]
) -> dict[str, Timing | str]:
    """For each task that the contender can express, its timing or why it has none."""
    context = multiprocessing.get_context("spawn")
    pipe, far_end = context.Pipe()
    process = context.Process(target=_contend, args=(far_end, contender, key, seed, scale, wanted))
    process.start()
    far_end.close()
    results: dict[str, Timing | str] = {}

    def receive(seconds: float) -> Any:
        if not pipe.poll(seconds):
            raise TimeoutError
        return pipe.recv()

    try:
        wanted = receive(SECONDS_TO_START)
        for task in wanted:
            while (message := receive(cap)) is None:
                continue
            results[task] = message
    except (TimeoutError, EOFError) as stop:
        failed, *rest = (task for task in wanted if task not in results)
        why = f"> {cap:g} s" if isinstance(stop, TimeoutError) else "failed"
        process.kill()
        # Every other task does the likelihood's work and more.
        results |= dict.fromkeys([failed, *rest], why)
        if failed != "likelihood" and rest:
            results |= run(contender, key, seed, scale, cap, rest)
    process.join()
    return results


def agrees(task: str, ours: Any, theirs: Any) -> bool:
    """To the precision of the float32 peers. Rounding and padding may move a few states of a best path."""
    if task == "likelihood":
        return bool(abs(ours - theirs) <= 5e-3 * abs(ours))
    if task == "decoding":
        return bool(np.mean(ours == theirs) >= 0.98)
    return bool(np.abs(ours - theirs).max() <= 5e-3)


def _cell(timing: Timing | str | None, agreed: bool = True) -> str:
    if not isinstance(timing, Timing):
        return timing or "-"
    shown = f"{timing.seconds * 1000:,.{0 if timing.seconds >= 0.1 else 1}f} ({timing.megabytes:,.0f})"
    return shown if agreed else f"{shown} differs"


def _ratios(own: Timing, others: dict[str, Timing | str | None], cap: float) -> dict[str, float]:
    """A peer that ran out of time counts as having taken the cap. The tuned code counts among the libraries only
    where none of them can express the task."""
    ratios = {
        name: (other.seconds if isinstance(other, Timing) else cap) / own.seconds
        for name, other in others.items()
        if other not in (None, "failed")
    }
    everyone = min(ratios.values(), default=0.0)
    return {
        "libraries": min((r for name, r in ratios.items() if name != "tuned_jax"), default=everyone),
        "all": everyone,
    }


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=KEYS, help=f"some of {', '.join(KEYS)}")
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    parser.add_argument(
        "--seed", type=int, default=secrets.randbelow(10_000), help="draws the last workload's sizes"
    )
    parser.add_argument("--scale", type=int, default=1, help="multiplies the synthetic workloads' rows")
    parser.add_argument("--cap", type=float, default=10, help="seconds that one call may take")
    options = parser.parse_args(arguments)
    rates, ratios = machine.measure(), {"libraries": list[float](), "all": list[float]()}
    print(f"Milliseconds (peak MB); seed {options.seed}. Each ratio is to the fastest of its group.\n")
    headings = [
        "Workload",
        "Task",
        "trspnc",
        *options.peers,
        "Ratio: libraries",
        "Ratio: all",
        "Of the limit",
    ]
    print(f"| {' | '.join(headings)} |\n" + "| --- " * len(headings) + "|")
    for key in options.workloads:
        if key in NEED_OUTSIDE_DATA and not ICU.is_dir():
            print(f"{key} is skipped: {ICU} is absent", file=sys.stderr)
            continue
        w = workload(key, options.seed, options.scale)
        ours, *peers = (
            run(c, key, options.seed, options.scale, options.cap, list(TASKS))
            for c in ("ours", *options.peers)
        )
        for task in TASKS:
            own, others = ours[task], [peer.get(task) for peer in peers]
            if not isinstance(own, Timing):
                sys.exit(f"{w.name}, {task}: trspnc {own}")
            cells = [
                _cell(o, not isinstance(o, Timing) or agrees(task, own.answer, o.answer)) for o in others
            ]
            for group, ratio in _ratios(own, dict(zip(options.peers, others)), options.cap).items():
                ratios[group] += [ratio] if ratio else []
                cells.append(f"{ratio:.1f}x" if ratio else "-")
            row = [w.name if task == TASKS[0] else "", task, _cell(own), *cells]
            print(f"| {' | '.join(row)} | {rates.least_seconds(w, task) / own.seconds:.0%} |", flush=True)
    print()
    for group, values in ratios.items():
        if values:
            short = f"{sum(ratio < 2 for ratio in values)} of {len(values)} cells are under 2x"
            print(
                f"Against {group}: geometric mean {geometric_mean(values):.1f}x, lowest {min(values):.1f}x; {short}."
            )
    print(
        f"The machine's rates, each second on all cores: {rates.products / 1e9:.0f}e9 multiply-adds in a matrix "
        f"product, {rates.exps / 1e9:.1f}e9 exps, {rates.cells / 1e9:.0f}e9 cells of a plain pass."
    )


if __name__ == "__main__":
    main()
