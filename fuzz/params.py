"""Fuzz the reader of parameter files."""

import tempfile
from pathlib import Path

from harness import LIMITS, fuzz, trspn

SPEC = """
const K = 2
hidden z : 1..K
observed x, y, w : real
observed answer : {no, null, "a b"}
param sd : positive = ?
initial z ~ ?
z | prev(z) ~ ?
(x, y) | z ~ mvnormal(?, ?)
w | z ~ normal(?, sd)
answer | z ~ {no: 0.2, null: ?, "a b": ?}
"""
WORDS = [
    "&a ",
    "*a",
    "<<: ",
    "!!python/object ",
    "!!binary ",
    "? ",
    "- ",
    "---\n",
    "{}",
    "[]",
    "~",
    ".nan",
    ".inf",
]
WORDS += [
    "1e999",
    "-1",
    "0x1f",
    "99999999",
    "2020-01-01",
    '"?"',
    "horizon",
    "splits",
    "set",
    "components",
    "K",
]
FILE = Path(tempfile.mkdtemp(prefix="trspn-fuzz-")) / "fit.yaml"


def seed(splits: int) -> bytes:
    rows = "".join(f"{i % 7},{i % 5},{i % 3 * 40 + i % 11},null\n" for i in range(400))
    FILE.with_suffix(".csv").write_text("x,y,w,answer\n" + rows)
    fit = trspn.loads(SPEC).fit(FILE.with_suffix(".csv"), restarts=1, max_iter=2, seed=0, split_leaves=splits)
    fit.model.save_params(FILE)
    return FILE.read_bytes()


def load(data: bytes) -> None:
    FILE.write_bytes(data)
    trspn.loads(SPEC, params=FILE, limits=LIMITS)


fuzz(load, [seed(0), seed(2)], WORDS)
