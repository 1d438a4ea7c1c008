"""How many cells a second `sample` makes, the DataFrame included. Neither id nor t counts as a cell."""

import time
from pathlib import Path

import numpy as np

import trspn_dsl as trspn

SPECS = Path(__file__).parent.parent / "specs"
SHAPES = ((20_000, 50), (200, 2000), (1, 100_000), (1, 1_000_000))


def chain(states: int, outputs: str) -> trspn.Model:
    rng = np.random.default_rng(0)
    moves = 0.9 * np.eye(states) + 0.1 * rng.dirichlet(np.ones(states), states)
    return trspn.loads(f"""
        domain State = 1..{states}
        hidden z : State
        param moves[State] : dist(State) = {moves.tolist()}
        initial z ~ uniform
        z | prev(z) ~ moves[prev(z)]
        {outputs}
    """)


def cases() -> dict[str, tuple[trspn.Model, dict]]:
    normals = "observed a, b, c : real\na, b, c | z ~ normal(z, 1)"
    trend = """
        observed a, b : real
        a | z, recent(a, 4) ~ normal(z + (0 if missing(recent(a, 4)) else 0.5 * recent(a, 4)), 1)
        b | z, last(b) ~ normal(z + (0 if missing(last(b)) else 0.8 * last(b)), 1)
    """
    vsd = trspn.load(SPECS / "vsd.dbn")
    return {
        "4 states, 8 symbols": (chain(4, "observed x : 0..7\nx | z ~ {z: 0.5, else: rest}"), {}),
        "16 states, 3 normals": (chain(16, normals), {}),
        "128 states, 3 normals": (chain(128, normals), {}),
        "3 states, 2 autoregressions": (chain(3, trend), {}),
        "network.dbn": (trspn.load(SPECS / "network.dbn"), {"reboot": "uniform"}),
        "vsd.dbn": (vsd, dict.fromkeys(vsd.network.given, {True: 0.05, False: 0.95})),
    }


def main() -> None:
    print(f"{'million cells a second':<30}", *(f"{f'{n:,} x {length:,}':>16}" for n, length in SHAPES))
    for title, (model, do) in cases().items():
        rates = []
        for subjects, length in SHAPES:
            seconds = []
            for seed in range(3):
                start = time.perf_counter()
                table = model.sample(subjects, length, seed, do)
                seconds.append(time.perf_counter() - start)
            rates.append(len(table) * (table.shape[1] - 2) / min(seconds) / 1e6)
        print(f"{title:<30}", *(f"{rate:16.1f}" for rate in rates), flush=True)


if __name__ == "__main__":
    main()
