"""What is too large is refused, with its place, by a process that may not have 2 GB."""

import json
import re
import subprocess
import sys
from dataclasses import fields

import pytest

from trspn_dsl.limits import Limits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")

COIN = "observed x : bool\nx ~ uniform\n"
ENTITIES = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(10))
FILES = {
    "power.dbn": "const N = 9^9^9\n" + COIN,
    "loop.dbn": COIN + "for i in 1..1000000000 {\n    reward r | x = i\n}\n",
    "nested.dbn": COIN + "param p = " + "(" * 5000 + "1" + ")" * 5000,
    "long.dbn": COIN + "#" * Limits().spec_bytes,
    "cells.dbn": "observed a, b, c, d : 1..1000\na, b, c ~ uniform\nd | a, b, c ~ ?\n",
    "actions.dbn": "horizon 2\naction a[1..40] : bool\n"
    + COIN
    + "for i in 1..40 {\n    reward r | a[i] = a[i]\n}\n",
    "interface.dbn": """hidden h[1..40] : bool
for i in 1..40 {
    initial h[i] ~ uniform
    h[i] | prev(h[i]), prev(h[i % 40 + 1]) ~ bernoulli(0.1 + 0.4 * prev(h[i]) + 0.4 * prev(h[i % 40 + 1]))
}
observed x : bool
x | h[1] ~ bernoulli(0.1 + 0.8 * h[1])
""",
    "coin.dbn": COIN,
    "short.csv": "t,x\n0,1\n1,1\n",
    "gap.csv": "t,x\n0,1\n1,1\n1000000000000,0\n",
    "bomb.pomdpx": f'<!DOCTYPE pomdpx [<!ENTITY e0 "ha">{ENTITIES}]>\n<pomdpx>&e10;</pomdpx>',
    "states.pomdp": "discount: 0.9\nvalues: reward\nstates: 1000000000\nactions: 2\nobservations: 2\n",
}
REFUSALS = {
    "check power.dbn": r"power.dbn:1",
    "check loop.dbn": r"loop.dbn:3.*--limit expansion",
    "check nested.dbn": r"nested.dbn:3.*--limit nesting",
    "check long.dbn": r"long.dbn.*--limit spec_bytes",
    "check cells.dbn": r"cells.dbn:3.*--limit table_cells",
    "solve actions.dbn": r"actions.dbn:2.*a\[1\].*--limit action_sets",
    "compile actions.dbn --target pomdp -o out.py": r"actions.dbn:2.*a\[1\].*--limit action_sets",
    "compile interface.dbn --target rspn -o out.py": r"interface.dbn:\d.*h\[1\].*--limit interface",
    "score interface.dbn short.csv": r"interface.dbn:\d.*h\[1\].*--limit interface",
    "score coin.dbn gap.csv": r"gap.csv:4.*--limit slices",
    "sample coin.dbn --subjects 1 --length 1000000000000": r"--limit slices",
    "forecast coin.dbn short.csv --steps 1000000000000": r"--limit slices",
    "check bomb.pomdpx": r"bomb.pomdpx.*entit",
    "check states.pomdp": r"states.pomdp:3.*--limit",
}
RUNNER = """
import contextlib, io, json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
from trspn_dsl.cli.main import main
for command in sys.argv[1:]:
    status = 0
    with contextlib.redirect_stderr(io.StringIO()) as messages, contextlib.redirect_stdout(io.StringIO()):
        try:
            main(command.split())
        except SystemExit as stop:
            status = stop.code
    print(json.dumps([status, messages.getvalue()]), flush=True)
"""


def test_each_refusal_names_its_place(tmp_path):
    """One process runs them all, since starting it takes longer than any refusal."""
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    run = subprocess.run(
        [sys.executable, "-c", RUNNER, *REFUSALS], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert run.returncode == 0, run.stderr
    outcomes = dict(zip(REFUSALS, map(json.loads, run.stdout.splitlines()), strict=True))
    wrong = {
        command: (status, message)
        for command, (status, message) in outcomes.items()
        if status != 1 or not re.search(REFUSALS[command], message, re.DOTALL | re.IGNORECASE)
    }
    assert not wrong


def test_the_page_states_each_limit(specs):
    page = (specs.parent / "docs" / "limits.md").read_text()
    for limit in fields(Limits):
        assert f"| `{limit.name}` | {limit.default:,} |" in page
