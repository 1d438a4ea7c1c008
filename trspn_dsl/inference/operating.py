"""Records with `do` applied: the network after surgery, and the columns that go with it."""

from collections.abc import Collection, Mapping

import numpy as np

from ..network.bound import Bound
from ..network.interventions import intervene, joint_members, setting_of, switch_of
from ..network.ir import Network
from ..runtime.rules import Params
from .posteriors import rule_params
from .stepping import Arrays


def operate(
    network: Network, kept: Collection[str], columns: Mapping[str, np.ndarray], settings: Arrays
) -> tuple[Network, Arrays]:
    """Put `settings`, floats with NaN where nothing is set, into the columns, and cut the rules there."""
    settings = {name: values for name, values in settings.items() if name in kept}
    marks = {name: mark for name, values in settings.items() if (mark := ~np.isnan(values)).any()}
    cut = wholly_set(network, settings)
    switched = marks.keys() - cut - set(network.given)
    result = {name: values for name, values in columns.items() if name in kept}
    for name, mark in marks.items():
        finite = network.is_finite(name)
        values = np.where(mark, settings[name], result.get(name, -1 if finite else np.nan))
        result[name] = values.astype(np.int32) if finite else values
        if name in switched:
            result[switch_of(name)] = mark.astype(np.int8)
            if not finite:
                result[setting_of(name)] = np.where(mark, values, 0.0)
    return intervene(network, cut, switched, network.variables.keys() - set(kept)), result


def wholly_set(network: Network, settings: Arrays) -> set[str]:
    """The variables whose rules `operate` would cut in every slice."""
    return {name for name, values in settings.items() if not np.isnan(values).any()} - joint_members(network)


def params_after(bound: Bound, settings: Arrays) -> Params:
    """The parameters. Those that only cut rules read may still be unknown."""
    if not bound.unknowns:
        return bound.params
    return rule_params(Bound(intervene(bound.network, wholly_set(bound.network, settings)), bound.estimates))
