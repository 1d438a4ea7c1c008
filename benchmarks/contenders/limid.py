"""pyAgrum's exact solver, on a flat model with a horizon, unrolled to an influence diagram with no forgetting."""

import time
from collections.abc import Iterator

import numpy as np
from pyagrum import influence_diagram as gum

from trspn_dsl.planning.problem import open_process

from ..planning import Case, Result


def results(case: Case) -> Iterator[Result]:
    if case.path.suffix != ".pomdp" or "horizon" not in case.settings:
        return
    process = open_process(case.load())
    kernels = [process.kernels(0, 0, action)[0] for action in range(len(process.actions))]
    moves = np.array([kernel.move.dense() for kernel in kernels])
    findings = np.zeros((len(kernels), process.state_count, max(len(k.likelihood) for k in kernels)))
    for table, kernel in zip(findings, kernels):
        table[:, : len(kernel.likelihood)] = kernel.likelihood.T
    diagram = gum.InfluenceDiagram()

    def add(name: str, parents: list[str], table: np.ndarray) -> None:
        paid = name.startswith("reward")
        variable = gum.LabelizedVariable(name, "", 1 if paid else table.shape[-1])
        (diagram.addUtilityNode if paid else diagram.addChanceNode)(variable)
        for parent in parents[::-1]:
            diagram.addArc(parent, name)
        (diagram.utility if paid else diagram.cpt)(name).fillWith(table.ravel().tolist())

    add("state0", [], process.all_start())
    for t in range(process.horizon):
        diagram.addDecisionNode(gum.LabelizedVariable(f"action{t}", "", len(kernels)))
        if t:
            add(f"state{t}", [f"action{t - 1}", f"state{t - 1}"], moves)
            add(f"seen{t}", [f"action{t - 1}", f"state{t}"], findings)
            diagram.addArc(f"seen{t}", f"action{t}")
        add(f"reward{t}", [f"action{t}", f"state{t}"], process.discount**t * process.all_rewards(t))
    start = time.perf_counter()
    solver = gum.ShaferShenoyLIMIDInference(diagram)
    solver.addNoForgettingAssumption([f"action{t}" for t in range(process.horizon)])
    solver.makeInference()
    value = solver.MEU()["mean"]
    yield Result(time.perf_counter() - start, value, value)
