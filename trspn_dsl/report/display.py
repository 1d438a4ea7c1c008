"""How a Model, a Fit and a Plan show themselves in a notebook. Without the report extra they stay text."""

from __future__ import annotations

from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING

from .cards import Group, Section, asset, part

if TYPE_CHECKING:
    from ..learning.result import Fit
    from ..network.bound import Bound
    from ..planning.plan import Plan


def _can_draw() -> bool:
    return all(map(find_spec, ("matplotlib", "pygraphviz")))


def _shown(section: Section) -> str:
    return str(part("notebook", section, asset("report.css")))


def model_html(model: Bound) -> str | None:
    if not _can_draw():
        return None
    from .model_section import description, model_figures, network_card

    network, cards = model.network, [network_card(model, caption="")]
    return _shown(
        Section("", network.name, description(network), model_figures(model), [Group("", "", cards)])
    )


def fit_html(fit: Fit) -> str | None:
    if not _can_draw():
        return None
    from .fit_section import curve_cards, estimates_group, fit_figures

    estimates, notes = estimates_group(fit, 1, "fit.summary() has them.")
    folded = replace(estimates, cards=[replace(card, folded=True) for card in estimates.cards])
    groups = [Group("", "", curve_cards(fit.model)), folded]
    return _shown(
        Section("", f"Fit of {fit.model.network.name}", "", fit_figures(fit), groups, warnings=notes)
    )


def plan_html(plan: Plan) -> str | None:
    if not _can_draw():
        return None
    from .plan_section import plan_figures, plan_intro, tree_card

    groups = [Group("", "", [tree_card(plan, None, 40)])]
    return _shown(
        Section("", f"Plan for {plan.model.network.name}", plan_intro(plan), plan_figures(plan), groups)
    )
