"""A network as the source of a POMDP module."""

from collections.abc import Iterable, Sequence
from weakref import WeakKeyDictionary

from ..errors import Span
from ..network.bound import Bound
from ..network.expressions import Parent
from ..network.ir import Network, Rule
from ..network.pysource import comment, quote
from ..network.rulecode import RuleWriter, arc_source
from ..pomdp.reduction import Reduction, chance_rules, planning_parameters
from ..pomdp.refusals import plannable
from ..runtime.pomdp_layout import Layout
from .assemble import execute, params_source, render, standalone


def pomdp_source(bound: Bound) -> str:
    """The standalone module."""
    network = bound.network
    reduction = plannable(network)
    source = render(
        "pomdp.py.jinja",
        name=network.name,
        model=_model_source(network, reduction),
        params=params_source(bound.params),
        planned=planning_parameters(network),
    )
    return standalone(source)


_LAYOUTS: WeakKeyDictionary[Network, Layout] = WeakKeyDictionary()


def compiled_layout(network: Network) -> Layout:
    """The LAYOUT of the module, which holds no parameter's value and so serves them all."""
    if network not in _LAYOUTS:
        _LAYOUTS[network] = execute(_model_source(network, plannable(network)), "pomdp").LAYOUT
    return _LAYOUTS[network]


def compiled_terms(network: Network) -> Layout:
    """A layout with no state, for the rewards and conditions of a network that need not be plannable."""
    return execute(_model_source(network, Reduction((), (), (), frozenset())), "terms").LAYOUT


class _Terms:
    """Writes the function of each reward, `observe` and `require`, and its entry in the layout."""

    def __init__(self, network: Network, writer: RuleWriter) -> None:
        self.network, self.writer = network, writer
        self.functions: list[str] = []

    def entry(self, name: str, function: str, parents: Sequence[Parent], span: Span, **flags: object) -> str:
        arcs = "".join(f"{arc_source(parent)}, " for parent in parents).rstrip()
        options = "".join(f", {flag}={value!r}" for flag, value in flags.items() if value)
        return f"Term({name!r}, {function}, ({arcs}), line={span.line}{options}),"

    def rewards(self, reduction: Reduction) -> Iterable[str]:
        for reward in self.network.rewards:
            function = self.writer.namer.fresh(f"reward {reward.name}")
            self.functions.append(self.writer.cases(function, reward))
            flags = {"timed": self.network.reads_time(reward), "ahead": reward in reduction.ahead}
            yield self.entry(
                reward.name, function, reward.parents, reward.span, timing=reward.timing, **flags
            )

    def conditions(self, rows: Iterable[tuple]) -> Iterable[str]:
        for stem, name, timing, parents, condition, span in rows:
            function = self.writer.namer.fresh(stem)
            body = self.writer.expression(function, parents, condition)
            self.functions.append(f"{quote(self.network, span)}\n{body}")
            timed = self.network.reads_time(condition)
            yield self.entry(name, function, parents, span, timing=timing, timed=timed)


def _model_source(network: Network, reduction: Reduction) -> str:
    writer = RuleWriter(network)
    rules, terms = writer.module(), _Terms(network, writer)
    variables = network.variables.values()

    def listed(rules: Iterable[Rule]) -> Iterable[str]:
        for rule in chance_rules(network, rules):
            barren = "" if rule in reduction.needed else "; nothing seen or earned depends on it"
            yield f"RULES[{rule.key!r}],  {comment(f'line {rule.span.line}{barren}')}"

    def axes(names: Iterable[str]) -> Iterable[str]:
        return (f"{name!r},  {comment(', '.join(network.domain(name).labels), 80)}" for name in names)

    reveals = [
        row
        for r in network.reveals
        for row in (
            (f"observe first {r.variable}", r.variable, "first", (), r.initially, r.span),
            (f"observe {r.variable}", r.variable, "later", r.parents, r.condition, r.span),
        )
    ]
    requirements = [
        ("require", "require", None, r.parents, r.condition, r.span) for r in network.requirements
    ]
    lists = {
        "visible": ("The part of the state that the planner knows.", axes(reduction.visible)),
        "hidden": ("The axes of a belief, the last running fastest.", axes(reduction.hidden)),
        "first": ("The factors of slice 0.", listed(network.first)),
        "later": ("The factors of every other slice.", listed(network.later)),
        "rewards": ("Terms that share a name are one part.", terms.rewards(reduction)),
        "reveals": ("When each hidden variable is seen.", terms.conditions(reveals)),
        "requirements": ("What an action set must meet.", terms.conditions(requirements)),
    }
    plain = {
        "actions": {name: network.domain(name).values for name in network.named("action")},
        "cuts": {v.name: tuple(map(float, v.cuts)) for v in variables if v.cuts},
        "defaults": {v.name: float(v.default) for v in variables if v.default is not None},
        "static": tuple(v.name for v in variables if v.static),
        "horizon": network.horizon,
        "discount": float(network.discount),
    }
    lines = ["LAYOUT = Layout(", "    file=SPEC,", "    variables=VARIABLES,"]
    for field, (meaning, items) in lists.items():
        entries = [f"        {item}" for item in items]
        lines += (
            [f"    # {meaning}", f"    {field}=(", *entries, "    ),"] if entries else [f"    {field}=(),"]
        )
    lines += [*(f"    {field}={value!r}," for field, value in plain.items()), ")", ""]
    imports = "from trspn_dsl.runtime.pomdp_layout import Layout, Term\n"
    return "\n\n".join([imports + rules, *terms.functions, "\n".join(lines)])
