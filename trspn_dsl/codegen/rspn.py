"""Schedules to the source of an RSPN module."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..errors import LimitError
from ..network.bound import Bound
from ..network.ir import Network
from ..network.pysource import Namer, quote
from ..network.rulecode import rules_source
from ..rspn.schedule import Factor, Lowering, Purpose, Schedule, lower
from .assemble import params_source, render, standalone

SUMMARIES: dict[Purpose, tuple[tuple[str, str], tuple[str, str]]] = {
    "record": (
        ("top", "Slice 0."),
        ("template", "Every later slice. The bottom is this, with its result summed."),
    ),
    "ahead": (
        ("top_ahead", "Slice 0, given only its inputs."),
        ("template_ahead", "A later slice, given the earlier ones and its inputs."),
    ),
    "choice": (
        ("top_choice", "Slice 0, given all but its actions."),
        ("template_choice", "A later slice, given all but its actions."),
    ),
}


class Function(NamedTuple):
    name: str
    summary: str
    lines: tuple[str, ...]


def rspn_source(bound: Bound) -> str:
    """The standalone module: one lowering for complete data, and one for any data if that fits the limits."""
    network, hidden = bound.network, bound.network.named("hidden")
    behaviour = any(name not in network.given for name in network.named("action"))
    purposes: list[Purpose] = ["ahead", "choice"] if behaviour else ["ahead"]
    seen = [name for name in network.variables if name not in hidden]
    lowerings = [lower(network, seen, hidden, purposes)]
    with suppress(LimitError):
        lowerings.append(lower(network, (), (), purposes))
    return standalone(linked_source(network, lowerings, bound.params))


def linked_source(network: Network, lowerings: Sequence[Lowering], params: Mapping[str, np.ndarray]) -> str:
    """The module as the library runs it, importing the runtime and not holding a copy."""
    functions: dict[tuple[str, ...], Function] = {}
    namer = Namer()

    def define(schedule: Schedule, name: str, summary: str) -> str:
        lines = _lines(network, schedule)
        if lines not in functions:
            functions[lines] = Function(namer.fresh(name), summary, lines)
        return functions[lines].name

    def names(strand: Mapping[Purpose, tuple[Schedule, Schedule]], ending: str) -> dict[Purpose, list[str]]:
        return {
            purpose: [
                define(s, name + ending, summary) for s, (name, summary) in zip(both, SUMMARIES[purpose])
            ]
            for purpose, both in strand.items()
        }

    named = []
    for number, lowering in enumerate(lowerings):
        strands = lowering.strands
        titles = [f" of {strand['record'][0].exit_axes[0]}" for strand in strands] if strands[1:] else [""]
        named.append(
            (lowering, [names(s, title + " with blanks" * number) for s, title in zip(strands, titles)])
        )
    return render(
        "rspn.py.jinja",
        name=network.name,
        rules=rules_source(network),
        params=params_source(params),
        functions=functions.values(),
        lowerings=named,
    )


def _lines(network: Network, schedule: Schedule) -> tuple[str, ...]:
    """Each factor is declared just before the product that takes it."""
    namer, factors = Namer(["s", "message"]), schedule.factors
    names, lines = {0: "message"}, [f"message = s.message({', '.join(map(repr, factors[0].axes))})"]

    def name_of(part: int) -> str:
        if part not in names:
            factor = factors[part]
            indicator = f", {name_of(part - 1)}" if factor.kind == "table" and factor.columns else ""
            names[part] = namer.fresh(_title(factor))
            lines.extend(dict.fromkeys(quote(network, rule.span) for rule in factor.rules))
            lines.append(f"{names[part]} = s.{factor.kind}({_arguments(factor)}{indicator})")
        return names[part]

    for number, product in enumerate(schedule.products, len(factors)):
        parts = [name_of(part) for part in product.parts]
        names[number] = (
            "message" if "message" in parts else namer.fresh(" ".join(["over", *product.axes[:3]]))
        )
        summed = f", sum_out={list(product.summed)!r}" if product.summed else ""
        lines.append(f"{names[number]} = s.product({', '.join(parts)}{summed})")
    return (*lines, f"return s.result({', '.join(['message', *map(repr, schedule.exit_axes)])})")


def _title(factor: Factor) -> str:
    if factor.kind == "indicator":
        return factor.axes[0]
    if factor.kind == "table":
        return f"p {factor.rules[0].children[0]}"
    return " ".join(["leaves of", *factor.axes[:3]]) if factor.axes else "leaves"


def _arguments(factor: Factor) -> str:
    keys, axes = [rule.key for rule in factor.rules], list(factor.axes)
    if factor.kind == "indicator":
        return f"{axes[0]!r}, {list(factor.columns)!r}"
    if factor.kind == "table":
        return f"{keys[0]!r}, {axes!r}"
    return (
        f"{axes!r}"
        + f", rules={keys!r}" * bool(keys)
        + f", evidence={list(factor.columns)!r}" * bool(factor.columns)
    )
