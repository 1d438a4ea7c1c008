"""Fuzz the reader of plan files, and use each plan that opens.

A plan file is a zip archive, whose checksums would stop nearly every mutation. An input that does not begin
like an archive is therefore a list of its members, and is zipped first.
"""

import tempfile
import zipfile
from pathlib import Path

from harness import LIMITS, SPECS, fuzz, trspn

FILE = Path(tempfile.mkdtemp(prefix="trspn-fuzz-")) / "fuzzed.plan"
BORDER = b"\n-member-\n"
WORDS = [
    "null",
    "true",
    "[]",
    "{}",
    "-1",
    "1e999",
    "NaN",
    "99999999999",
    '"pomdp"',
    '"horizon"',
    "params.yaml",
]
SMALL = "discount: 0.5 states: 2 actions: 2 observations: 2 T: * uniform O: * identity R: 0 : 0 : * : * 1"


def members(plan) -> bytes:
    plan.save(FILE)
    with zipfile.ZipFile(FILE) as archive:
        return BORDER.join(name.encode() + b"\n" + archive.read(name) for name in archive.namelist())


def load(data: bytes) -> None:
    if data.startswith(b"PK"):
        FILE.write_bytes(data)
    else:
        parts = dict(member.partition(b"\n")[::2] for member in data.split(BORDER))
        with zipfile.ZipFile(FILE, "w") as archive:
            for name, content in parts.items():
                if name.isascii() and name.decode().isprintable() and name:
                    archive.writestr(name.decode(), content)
    plan = trspn.load_plan(FILE, LIMITS)
    plan.summary()
    plan.tree(2)


models = [trspn.load(SPECS / "tiger.dbn", {"horizon": 3}), trspn.loads(SMALL, format="pomdp")]
seeds = [members(model.solve()) for model in models]
fuzz(load, [*seeds, FILE.read_bytes()], WORDS)
