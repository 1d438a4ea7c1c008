"""The shipped specs verify, generated/ holds what they compile to, and a module needs only numpy."""

import json
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import trspn_dsl as trspn
from trspn_dsl.verification.compiling import compile_targets, module_file

ROOT = Path(__file__).parents[2]
SPECS = sorted(path.stem for path in (ROOT / "specs").glob("*.dbn"))
REGENERATE = "run: make generated"

USE = """
import importlib, importlib.util, json, sys

sys.path[:0] = sys.argv[1:]
assert not any(map(importlib.util.find_spec, ["trspn_dsl", "scipy", "pandas", "threadpoolctl"]))
import numpy as np

for name in json.load(sys.stdin):
    module = importlib.import_module(name)
    if any(np.isnan(value).any() for value in module.PARAMS.values()):
        continue
    if name.endswith("rspn"):
        blank = {"input": 0, "action": 0, "hidden": -1, "observed": -1}
        data = {n: np.full((2, 3), blank[v.role]) for n, v in module.VARIABLES.items()}
        assert np.allclose(module.e_step(data)[0], 0)
        for question in (module.log_likelihood, module.filter, module.smooth, module.predict, module.decode):
            question(data)
    else:
        inputs = {n: v.labels[0] for n, v in module.VARIABLES.items() if v.role == "input"}
        start = module.start(rng=0, inputs=inputs)
        beliefs = module.initial_belief(start.seen, inputs=inputs)
        chosen = module.backup(beliefs, module.final_reward(inputs=inputs), inputs=inputs).actions
        seen = module.step(start.states, chosen, rng=0, inputs=inputs).seen
        assert np.isclose(module.update(beliefs, chosen, seen, inputs=inputs).beliefs.sum(), 1)

import tiger_pomdp, tiger_rspn

heard = tiger_pomdp.update(tiger_pomdp.initial_belief(), [0], {"heard": [0]}).beliefs
filtered = tiger_rspn.filter({"heard": [[-1, 0]], "act": [[0, -1]]})["tiger"]
print(json.dumps([tiger_pomdp.marginals(heard)["tiger"][0].tolist(), filtered[0, 1].tolist()]))
"""


@cache
def compiled(spec):
    model = trspn.load(ROOT / "specs" / f"{spec}.dbn")
    compilation = compile_targets(model)
    return compilation, {module_file(model, target): text for target, text in compilation.sources.items()}


def all_modules():
    return {name: text for spec in SPECS for name, text in compiled(spec)[1].items()}


@pytest.mark.parametrize("spec", SPECS)
def test_every_shipped_spec_compiles_and_verifies(spec):
    compilation, _ = compiled(spec)
    verification = compilation.verification
    assert verification.ok, str(verification.failed)
    assert verification["enumeration = generated code"].status == "passed"
    assert (verification["POMDP belief = RSPN filter"].status == "passed") == ("pomdp" in compilation.sources)


def test_the_generated_folder_is_current():
    held = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "generated").glob("*.py")}
    modules = all_modules()
    assert [name for name in sorted(held | modules) if held.get(name) != modules.get(name)] == [], REGENERATE


def test_the_modules_run_where_only_numpy_can_be_imported(tmp_path):
    installed = Path(np.__file__).parent.parent
    for folder in installed.glob("numpy*"):
        (tmp_path / folder.name).symlink_to(folder)
    names = [f"{spec}_{target}" for spec in ("tiger", "hiv", "vsd") for target in ("rspn", "pomdp")]
    names += ["icu_trend_rspn"]
    for name in names:
        (tmp_path / f"{name}.py").write_text(all_modules()[f"{name}.py"], encoding="utf-8")
    run = subprocess.run(
        [sys.executable, "-I", "-S", "-B", "-W", "error", "-c", USE, tmp_path],
        input=json.dumps(names),
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )
    assert run.returncode == 0, run.stderr
    assert np.allclose(json.loads(run.stdout), [[0.85, 0.15]] * 2)
