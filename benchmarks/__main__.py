"""The tables of docs/performance.md, in one run."""

from . import encoding, planning, sampling, sequences, waits

if __name__ == "__main__":
    for benchmark in (sequences, planning, waits, encoding, sampling):
        print(f"\n## {benchmark.__name__}\n", flush=True)
        benchmark.main()
