"""The planner's belief after any history, by the network's own filter."""

from dataclasses import replace

import numpy as np

from ..data.dataset import Dataset
from ..errors import DataError
from ..inference.engine import engine_of
from ..inference.posteriors import rule_params
from ..network.bound import Bound
from ..network.expressions import Number, Parent, Weights
from ..network.interventions import intervene, remembered
from ..network.ir import BOOL, Case, Network, Rule, Variable
from ..pomdp.process import Process


def belief_after(bound: Bound, process: Process, data: Dataset, evidence_actions: bool) -> np.ndarray:
    """The probability of each state in the last row of one subject's record.

    Blanks, recorded hidden cells and exact real values all count. With `evidence_actions` the earlier actions
    were chosen by their behaviour rules, and so say something of those rules' parents.
    """
    names = tuple(process.states.sizes)
    base = bound.network if evidence_actions else intervene(bound.network, cut=bound.network.named("action"))
    network = remembered(base, ("tracked", names), lambda: _tracked(base, names))
    tossed = {_coin(name): np.zeros(int(data.lengths.sum()), np.int8) for name in names}
    record = Dataset({**data.columns, **tossed}, data.lengths, data.label_sets)
    vars(record).update(subjects=data.subjects)
    axes, joint = engine_of(network).messages(record, rule_params(Bound(network, bound.estimates)))
    last = joint[..., -1].sum(axis=tuple(i for i, axis in enumerate(axes) if axis not in names))
    positions = process.states.all.positions()
    belief = np.broadcast_to(
        last[tuple(positions[axis] for axis in axes if axis in names)], process.state_count
    )
    for name in set(names).difference(axes):
        belief = belief * (positions[name] == data.columns[name][-1])
    if not belief.sum() > 0:
        raise DataError(
            f"{data.place(0, int(data.lengths[0]) - 1)}: the plan's model cannot reach this state"
        )
    return belief / belief.sum()


def _coin(name: str) -> str:
    return f"coin({name})"


def _tracked(network: Network, names: tuple[str, ...]) -> Network:
    """A fair coin that reads prev(x) changes no posterior, and makes the filter carry x."""
    variables, rules = dict(network.variables), []
    for name in names:
        span = variables[name].span
        variables[_coin(name)] = Variable(_coin(name), "observed", "finite", BOOL, span, _coin(name))
        fair = Case((None,), None, Weights((), Number(1.0)), span)
        rules.append(Rule((_coin(name),), (Parent(name, "prev"),), (fair,), span))
    return replace(
        network, variables=variables, first=(*rules, *network.first), later=(*rules, *network.later)
    )
