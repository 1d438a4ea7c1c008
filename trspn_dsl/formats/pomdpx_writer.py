"""Writing POMDPX, with every parameter as a table."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from xml.sax.saxutils import escape

import numpy as np

from ..runtime.pomdp_factors import Factor, earlier
from .exporting import compressed, decimal, distinct, origin, words
from .factored import FactoredPomdp
from .flat_tables import FlatPomdp, Sparse

Entry = tuple[list[str], str]


def flat_lines(flat: FlatPomdp, name: str) -> Iterator[str]:
    states, actions, seen = (
        words(labels, prefix, any_script=True)
        for labels, prefix in ((flat.states, "s"), (flat.actions, "a"), (flat.observations, "o"))
    )

    def entries(table: Sparse, outcomes: list[str]) -> Iterator[Entry]:
        return (([actions[a], states[s], outcomes[o]], p) for a, s, o, p in table.cells())

    start = [(["-"], " ".join(map(decimal, flat.start)))]
    rewards = [
        ([actions[a], states[s]], decimal(flat.rewards[a, s])) for a, s in np.argwhere(flat.rewards).tolist()
    ]
    yield from _document(
        name,
        flat.notes,
        flat.discount,
        [
            _variable("StateVar", 'vnamePrev="state_0" vnameCurr="state_1" fullyObs="false"', states),
            _variable("ObsVar", 'vname="observation"', seen),
            _variable("ActionVar", 'vname="action"', actions),
            '<RewardVar vname="reward"/>',
        ],
        InitialStateBelief=[_function("state_0", [], start)],
        StateTransitionFunction=[
            _function("state_1", ["action", "state_0"], entries(flat.transitions, states))
        ],
        ObsFunction=[_function("observation", ["action", "state_1"], entries(flat.emissions, seen))],
        RewardFunction=[
            _function("reward", ["action", "state_0"], rewards or [(["*", "*"], "0.0")], reward=True)
        ],
    )


def factored_lines(model: FactoredPomdp, name: str) -> Iterator[str]:
    spellings: dict[str, str] = {}
    labels: dict[str, list[str]] = {}
    for (variable, kind), stem in zip(model.kinds.items(), words(model.kinds, "x", any_script=True)):
        own = words(
            model.labels[variable], {"action": "a", "observation": "o"}.get(kind, "s"), any_script=True
        )
        labels[variable] = labels[earlier(variable)] = own
        if kind in ("hidden", "visible"):
            spellings |= {earlier(variable): f"{stem}_0", variable: f"{stem}_1"}
        else:
            spellings[earlier(variable) if kind == "action" else variable] = stem
    parts = words([part for part, _ in model.rewards], "r", any_script=True)
    names = distinct([*spellings.values(), *parts])
    spellings, parts = dict(zip(spellings, names)), names[len(spellings) :]
    action = next(earlier(variable) for variable, kind in model.kinds.items() if kind == "action")

    def declaration(variable: str, kind: str) -> str:
        if kind == "action":
            return _variable("ActionVar", f'vname="{spellings[action]}"', labels[variable])
        if kind == "observation":
            return _variable("ObsVar", f'vname="{spellings[variable]}"', labels[variable])
        both = f'vnamePrev="{spellings[earlier(variable)]}" vnameCurr="{spellings[variable]}"'
        return _variable("StateVar", f'{both} fullyObs="{str(kind == "visible").lower()}"', labels[variable])

    def function(table: Factor, part: str = "", initial: bool = False) -> Iterator[str]:
        if not initial and len(table.axes) == (not part):
            # APPL takes a function without parents only in the initial belief.
            table = Factor((action, *table.axes), table.table[None])
        scope = [spellings[earlier(axis) if initial else axis] for axis in table.axes]
        entries = _entries(table.table, [labels[axis] for axis in table.axes], not part)
        return _function(part or scope.pop(), scope, entries, bool(part))

    yield from _document(
        name,
        model.notes,
        model.discount,
        [
            *map(declaration, model.kinds, model.kinds.values()),
            *(f'<RewardVar vname="{part}"/>' for part in parts),
        ],
        InitialStateBelief=[function(table, initial=True) for table in model.first.values()],
        StateTransitionFunction=[function(model.later[variable]) for variable in model.first],
        ObsFunction=[
            function(table) for variable, table in model.later.items() if variable not in model.first
        ],
        RewardFunction=[function(table, part) for part, (_, table) in zip(parts, model.rewards)],
    )


def _entries(table: np.ndarray, labels: list[list[str]], probabilities: bool) -> Iterator[Entry]:
    """The general rows come first, since the last entry wins."""
    overriding = False
    for patterns, row in reversed(list(compressed(table, table.ndim - probabilities))):
        possible = np.flatnonzero(row)
        cells: list[Entry] = [([], decimal(float(row)))] if not probabilities else []
        if probabilities and len(row) > 16 * (len(possible) + 1):
            cells = [(["*"], "0.0")] * overriding + [([labels[-1][at]], decimal(row[at])) for at in possible]
        elif probabilities:
            cells = [(["-"], " ".join(map(decimal, row)))]
        for instance in product(*([own[at] for at in p] if p else ["*"] for own, p in zip(labels, patterns))):
            yield from (([*instance, *outcome], numbers) for outcome, numbers in cells)
        overriding |= None in patterns


def _variable(tag: str, attributes: str, labels: Sequence[str]) -> str:
    return f"<{tag} {attributes}><ValueEnum>{' '.join(labels)}</ValueEnum></{tag}>"


def _function(
    variable: str, parents: Sequence[str], entries: Iterable[Entry], reward: bool = False
) -> Iterator[str]:
    tag, table = ("Func", "ValueTable") if reward else ("CondProb", "ProbTable")
    yield f'<{tag}><Var>{variable}</Var><Parent>{" ".join(parents) or "null"}</Parent><Parameter type="TBL">'
    for instance, numbers in entries:
        yield f"  <Entry><Instance>{' '.join(instance)}</Instance><{table}>{numbers}</{table}></Entry>"
    yield f"</Parameter></{tag}>"


def _document(
    name: str,
    notes: Sequence[str],
    discount: float,
    variables: Sequence[str],
    **sections: Sequence[Iterator[str]],
) -> Iterator[str]:
    description = "\n".join([origin(name), *notes])
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<pomdpx version="1.0">'
    yield f"<Description>{escape(description)}</Description>\n<Discount>{decimal(discount)}</Discount>"
    yield from ("<Variable>", *(f"  {variable}" for variable in variables), "</Variable>")
    for tag, functions in sections.items():
        if functions:
            yield f"<{tag}>"
            for function in functions:
                yield from function
            yield f"</{tag}>"
    yield "</pomdpx>"
