"""What a report says about the model itself: its network, its tables, its checks and its size."""

import textwrap
from collections.abc import Iterator
from functools import partial
from itertools import takewhile

from ..network.bound import Bound
from ..network.ir import Network, Reward, Rule, Variable
from ..syntax.wording import figure
from .cards import Card, Group, Section, graphed, part, unless_refused
from .dot import shortened
from .network_drawing import network_graph
from .rspn_drawing import rspn_graph
from .tables import PLAIN_ROWS, obstacle, reward_table, rule_table, shown_times

# Past these numbers of rules, the tables start folded, and the later ones are left out.
_OPEN_TABLES, _MOST_TABLES = 20, 300
_MOST_DRAWN = 400
_ARROWS = "An arrow means “has a direct effect on”. Point at a variable, or tap it, to pick out its arrows."


def description(network: Network) -> str:
    """The comment at the top of a spec, where its author says what it is and how far to trust it."""
    lines = network.source.text[:20_000].lstrip("\ufeff \r\n").splitlines()
    return shortened(" ".join(line.strip("# \t") for line in takewhile(lambda x: x[:1] == "#", lines)), 1200)


def model_figures(bound: Bound) -> list[tuple[str, str]]:
    network = bound.network
    roles = {
        "hidden": "hidden variable",
        "observed": "observed variable",
        "input": "input",
        "action": "action",
    }
    figures = [
        (str(n), name + "s" * (n != 1)) for role, name in roles.items() if (n := len(network.named(role)))
    ]
    figures += [(f"{network.horizon:,}", "decisions ahead")] if network.horizon else []
    figures += [(f"{network.discount:g}", "discount")] * (network.discount != 1)
    return figures + [(str(len(bound.unknowns)), "parameters still to fit")] * bool(bound.unknowns)


def network_card(bound: Bound, caption: str = _ARROWS) -> Card:
    if len(bound.network.variables) > _MOST_DRAWN:
        return Card(
            "Network", "", "There are too many variables to draw here; `trspnc graph` draws them all."
        )
    return Card("Network", graphed(network_graph(bound), "network"), caption, wide=True)


def model_section(bound: Bound, seed: int) -> Section:
    network = bound.network
    nodes: list[Rule | Reward] = [*_rules(network), *network.rewards]
    folded = len(nodes) > _OPEN_TABLES
    tables = [
        card
        for node in nodes[:_MOST_TABLES]
        for card in unless_refused(_title(network, node), partial(_table_cards, bound, node, folded))
    ]
    intro = "Each row gives the chances, or the reward, for one combination of what the variable depends on."
    intro += f" These are the first {_MOST_TABLES} of {len(nodes):,} tables." * (len(nodes) > _MOST_TABLES)
    parents = {child: ", ".join(map(str, rule.parents)) for rule in network.later for child in rule.children}
    variables = [
        (v.name, f"{v.role}: {_values(v)}", parents.get(v.name, "")) for v in network.variables.values()
    ]
    listing = Card(
        "Variables",
        part("listing", ("name", "role and values", "depends on"), variables),
        wide=True,
        folded=len(variables) > 8,
    )
    checks = unless_refused("Checks", partial(_checks, bound, seed))
    groups = [
        Group("", "", [network_card(bound), listing, *_conditions(network)]),
        Group("Tables", intro, tables),
        Group("Checks and size", "", checks + unless_refused("Size", partial(_sizes, bound))),
    ]
    opening = "Time runs in slices. Each slice depends on the one before it."
    return Section("model", "The model", opening, model_figures(bound), groups)


def _rules(network: Network) -> Iterator[Rule]:
    """In the order of the declarations, each variable's start before its later rule."""
    order = {name: position for position, name in enumerate(network.variables)}
    return iter(sorted(network.rules.values(), key=lambda rule: (order[rule.children[0]], not rule.initial)))


def _values(variable: Variable) -> str:
    if variable.domain is None:
        return "a number" if variable.kind == "real" else "a count"
    labels = variable.domain.labels
    if variable.domain.kind == "range":
        return f"{labels[0]} to {labels[-1]}"
    return ", ".join(labels[:24]) + f" and {len(labels) - 24:,} more" * (len(labels) > 24)


def _title(network: Network, node: Rule | Reward) -> str:
    if isinstance(node, Reward):
        terms = [reward for reward in network.rewards if reward.name == node.name]
        which = f", {terms.index(node) + 1} of {len(terms)}" * (len(terms) > 1)
        return f"{node.name}: {'' if node.timing == 'slice' else node.timing + ' '}reward{which}"
    return ", ".join(node.children) + " at the start" * node.initial


def _quoted(network: Network, first: int, last: int) -> str:
    lines = network.source.text.replace("\r\n", "\n").split("\n", last)[first - 1 : last]
    return textwrap.dedent("\n".join(lines[:40] + ["…"] * (len(lines) > 40)))


def _table_cards(bound: Bound, node: Rule | Reward, folded: bool) -> Iterator[Card]:
    network, title, reason = bound.network, _title(bound.network, node), obstacle(bound, node)
    if not reason and isinstance(node, Reward) and len(node.cases) == 1 and network.source.format == "dbn":
        rows = network.joint_states(parent.variable for parent in node.parents)
        reason = f"this says in brief what would take {rows:,} rows" * (rows > 2 * PLAIN_ROWS)
    if reason:
        text = _quoted(
            network, node.span.line, max(s.end_line for s in (node.span, *(c.span for c in node.cases)))
        )
        yield Card(title, part("source", text), f"There is no table, since {reason}.", folded=folded)
        return
    for t in shown_times(network, node):
        table = reward_table(bound, node, t) if isinstance(node, Reward) else rule_table(bound, node.key, t)
        when = f", in slice {t}" * network.reads_time(node)
        yield Card(
            title + when,
            part("heat_map", table),
            table.note.removeprefix(f"In slice {t}."),
            folded=folded,
        )


def _conditions(network: Network) -> Iterator[Card]:
    spans = [*(reveal.span for reveal in network.reveals), *(rule.span for rule in network.requirements)]
    if lines := dict.fromkeys(_quoted(network, span.line, span.end_line) for span in spans):
        caption = "“observe” says when a hidden variable is seen, and “require” which choices are allowed."
        yield Card(
            "Tests and limits on choices",
            part("source", "\n".join(lines)),
            caption,
            wide=True,
            folded=len(lines) > 12,
        )


def _checks(bound: Bound, seed: int) -> Iterator[Card]:
    from ..verification.checks import verify

    verification = verify(bound, seed)
    caption = "These show that the computation matches the model. They cannot show that the model matches the world."
    yield Card(verification.summary(), part("checks", verification.checks), caption, wide=True)


def _sizes(bound: Bound) -> Iterator[Card]:
    from .explanation import explain

    explanation = explain(bound)
    counts, cost, pomdp = explanation.parameters, explanation.cost, explanation.pomdp
    numbers = {
        "joint states of one slice": counts.states,
        "action sets": counts.action_sets,
        "numbers in one flat transition table": counts.flat,
        "numbers in the model's own tables": counts.factored,
        "free numbers, to learn from data": explanation.free_parameters,
    }
    costs = {
        f"nodes in the {name} network": explanation.nodes[name].nodes
        for name in ("top", "template", "bottom")
    }
    if cost:
        costs["multiplications to score one slice"] = cost.multiplications
    if pomdp and bound.network.rewards:
        costs["states that a plan must follow"] = pomdp.reachable_states or pomdp.states
    for title, rows in (("Parameter counts", numbers), ("Cost", costs)):
        yield Card(title, part("listing", (), [(what, figure(count)) for what, count in rows.items()], True))
    if len(bound.network.variables) <= _MOST_DRAWN / 4:
        yield Card("The recurrent sum-product network", graphed(rspn_graph(bound)), wide=True, folded=True)
