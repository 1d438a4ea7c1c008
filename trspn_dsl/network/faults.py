"""Saying why a rule or reward has no value at one point. The interpreter retraces what numpy could only flag."""

import math
from collections.abc import Mapping
from typing import Any

from ..errors import Diagnostic
from ..runtime.rules import RuleFault
from ..syntax.codes import Code
from .expressions import Parent
from .interpret import Context, Undefined, amount, matches, result_log_density, row_of
from .ir import Network, Reward, Rule

ADVICE = {
    "arithmetic": (Code.UNDEFINED, "give this case a row of its own, or a branch with `if`"),
    "blank": (
        Code.UNDEFINED,
        "add a row `if missing(...)`, or read an earlier value with last(...) or recent(...); "
        "an input may also be `static` or have a `default`",
    ),
    "unknown": (Code.UNDEFINED, "fit the model first, or give a parameter file"),
    "index": (Code.NOT_A_MEMBER, "lengthen the axis, or hold the index inside it with min(...) or max(...)"),
    "member": (Code.NOT_A_MEMBER, "hold the value inside its domain with min, max, succ or pred"),
    "argument": (Code.OUT_OF_RANGE, "hold it inside its range with min(...) or max(...)"),
    "probability": (Code.BAD_PROBABILITY, "hold it inside [0, 1] with min(...), max(...) or sigmoid(...)"),
    "sum": (Code.BAD_SUM, "the given probabilities may sum to 1 at most, and `rest` takes what remains"),
    "gap": (Code.GAP, "add a row for it, or end the table with `else -> ...`"),
}


def circumstances(network: Network, parents: Mapping[Parent, float], t: int | None) -> str:
    """Such as "prev(size) = large, t = 13". The inputs that an intervention adds are left out."""

    def shown(parent: Parent, value: float) -> str:
        domain = network.variables[parent.variable].domain
        return domain.labels[int(value)] if domain else "blank" if math.isnan(value) else f"{value:.9g}"

    words = [
        f"{parent} = {shown(parent, value)}"
        for parent, value in parents.items()
        if "(" not in parent.variable
    ]
    return ", ".join(words if t is None else [*words, f"t = {t}"])


def explain(table: Rule | Reward, context: Context, what: str = "") -> tuple[int | None, Diagnostic] | None:
    """The number of the row at fault, if it is a row's, and the diagnostic; None if all is well."""
    network, at_fault = context.network, None
    try:
        for at_fault, case in enumerate(table.cases):  # noqa: B007
            if matches(case, table.parents, context):
                break
        else:
            at_fault = None
            raise Undefined("no row matches", "gap")
        if isinstance(table, Reward):
            amount(table, context)
        elif domain := network.variables[table.children[0]].domain:
            row_of(case.result, domain, context)
        else:
            result_log_density(case.result, context, [math.nan])
    except Undefined as cause:
        code, hint = ADVICE[cause.kind]
        what = what or (
            f"the rule of `{table.key}`" if isinstance(table, Rule) else f"the reward `{table.name}`"
        )
        where = circumstances(network, context.parents, context.t if network.reads_time(table) else None)
        span = table.span if at_fault is None else table.cases[at_fault].span
        title = f"in {what}, {cause}{f', where {where}' if where else ''}"
        return at_fault, Diagnostic(code.value, title, span, network.source.excerpt(span), hint)
    return None


def context_of(fault: RuleFault, rule: Rule, network: Network, params: Mapping[str, Any]) -> Context:
    return Context(network, params, fault.t, {parent: fault.values[str(parent)] for parent in rule.parents})


def explain_fault(network: Network, params: Mapping[str, Any], fault: RuleFault) -> Diagnostic:
    """A fault that running code met, as `check` would have reported it."""
    rule = network.rules[fault.key]
    if found := explain(rule, context_of(fault, rule, network, params)):
        return found[1]
    # The two evaluators round differently, so a value at the very edge of its range can fail only one.
    span = rule.span if fault.case is None else rule.cases[fault.case].span
    code, hint = ADVICE["argument"]
    return Diagnostic(code.value, str(fault).partition(": ")[2], span, network.source.excerpt(span), hint)
