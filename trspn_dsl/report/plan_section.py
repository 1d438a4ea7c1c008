"""What a report says about a plan."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import groupby

from ..planning.course import course, pathways
from ..planning.plan import STOPS, Plan
from ..planning.tornado import tornado
from ..planning.worth import worth_of_tests
from ..syntax.wording import listed_safely
from .cards import Card, Group, Section, part, plotted, unless_refused
from .plan_plots import MOST_BARS, RARE, columns_of, course_figure, plot_rewards, tests_figure, tornado_figure
from .tables import amount, percent
from .tree_drawing import fitting_tree

_TREE_NODES, _MOST_PATHWAYS, _MOST_COURSES, _THINNEST = 400, 8, 7, 10


def plan_figures(plan: Plan) -> list[tuple[str, str]]:
    """The bounds are rounded outwards, so that what is said of them stays true."""
    size = max(abs(plan.lower), abs(plan.upper))
    digits = min(max(1 - math.floor(math.log10(max(min(plan.gap, size / 100), size / 1e6, 1e-9))), 0), 10)
    lower, upper = math.floor(plan.lower * 10**digits), math.ceil(plan.upper * 10**digits)
    figures = [(lower, "this plan earns at least"), (upper, "no plan earns more than")]
    texts = [(f"{number / 10**digits:,.{digits}f}".replace("-", "−"), meaning) for number, meaning in figures]
    return [*texts, (amount(plan.gap, 2), "the most that a better plan could add")]


def plan_intro(plan: Plan) -> str:
    sentences = [
        f"Values are expected totals of the model's rewards. The search stopped because {STOPS[plan.stopped]}."
    ]
    for title, given in (("Inputs", plan.inputs), ("Weights", plan.weights)):
        if given:
            sentences.append(f"{title}: {', '.join(f'{name} = {value}' for name, value in given.items())}.")
    if plan.binned:
        sentences.append(f"The bounds are for plans that see only the intervals of {', '.join(plan.binned)}.")
    return " ".join(sentences)


def tree_card(plan: Plan, depth: int | None, nodes: int) -> Card:
    tree = fitting_tree(plan, depth, nodes)
    decisions, horizon = 1 + max(node.t for node in tree.walk()), plan.model.network.horizon
    caption = (
        "Each line gives how often something is seen, and what to do then. “Worth” is what is still to come."
    )
    if decisions != horizon:
        caption += f" These are the first {decisions}{f' of {horizon}' if horizon else ''} decisions."
    return Card("What to do", part("tree", tree), caption, wide=True)


def plan_section(plan: Plan, depth: int | None, for_tornado: float, for_tests: float, seed: int) -> Section:
    analyses = [
        *unless_refused("Each reward's share", partial(_rewards, plan)),
        *unless_refused("The worth of each test", partial(_tests, plan, for_tests)),
        *unless_refused("Which numbers matter most", partial(_tornado, plan, for_tornado)),
        *unless_refused("The data behind the plan", partial(_support, plan)),
    ]
    advice = [
        tree_card(plan, depth, _TREE_NODES),
        *unless_refused("Pathways", partial(_pathways, plan, seed)),
    ]
    courses = unless_refused("Course", partial(_course, plan))
    groups = [
        Group("", "", advice),
        Group("Where the value comes from", "", analyses),
        Group("The course of a cohort that follows the plan", "", courses),
    ]
    return Section("plan", "The plan", plan_intro(plan), plan_figures(plan), groups)


def _pathways(plan: Plan, seed: int) -> Iterator[Card]:
    """A tree can show only the first few decisions; these run on, by leaving out what is seen."""
    if not plan.model.network.named("action"):
        return
    shares = pathways(plan, seed)
    rows = [(share, list(_stages(path))) for path, share in list(shares.items())[:_MOST_PATHWAYS]]
    caption = "What is done, and in which slices, in a simulated cohort that follows the plan."
    if others := list(shares.values())[_MOST_PATHWAYS:]:
        caption += f" The other {percent(sum(others))} take {len(others):,} rarer pathways."
    yield Card("The commonest pathways", part("pathways", rows), caption, wide=True)


def _stages(path: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    for label, stretch in groupby(range(len(path)), path.__getitem__):
        first, *later = stretch
        yield f"{first}–{later[-1]}" if later else str(first), label


def _rewards(plan: Plan) -> Iterator[Card]:
    if plan.process.parts:
        yield Card("Each reward's share", plotted(plot_rewards(plan)))


def _tests(plan: Plan, seconds: float) -> Iterator[Card]:
    worths = worth_of_tests(plan, time_limit=seconds).dropna()
    if len(worths):
        caption = "The model was solved again without each action that shows something. "
        caption += "The true loss lies in the pale part of the bar, which a longer --time-limit narrows."
        unused = worths.index[worths["uses"] == 0]
        caption += f" This plan never uses {', '.join(unused)}." * bool(len(unused))
        yield Card("The worth of each test", plotted(tests_figure(worths)), caption)


def _tornado(plan: Plan, seconds: float) -> Iterator[Card]:
    swings = tornado(plan, time_limit=seconds)
    if swings.empty:
        return
    caption = "Each parameter is lowered and raised by a quarter (a probability, in its odds). The plan stays as it is."
    caption += f" These are the {MOST_BARS} widest swings of {len(swings)}." * (len(swings) > MOST_BARS)
    if skipped := swings.attrs["skipped"]:
        caption += (
            f" Not tried, for lack of time (see --time-limit) or of a valid range: {listed_safely(skipped)}."
        )
    yield Card("Which numbers matter most", plotted(tornado_figure(swings)), caption)
    rows = [
        (
            row.Index,
            " to ".join("×" * row.scaled + amount(end, 3) for end in (row.low, row.high)),
            " to ".join(amount(end, 6) for end in (row.at_low, row.at_high)),
        )
        for row in swings.head(MOST_BARS).itertuples()
    ]
    yield Card("The ranges tried", part("listing", ("", "range", "the plan earns"), rows, True))


def _course(plan: Plan) -> Iterator[Card]:
    network, shares = plan.model.network, course(plan)
    if network.named("action"):
        caption = f"The commonest of those that reach {RARE:.1%} of the cohort in some slice."
        yield Card("Actions taken", plotted(course_figure(network, shares, None)), caption)
    states = [
        name
        for name, v in network.variables.items()
        if v.role != "action" and columns_of(network, shares, name)
    ]
    for name in states[:_MOST_COURSES]:
        yield Card(name, plotted(course_figure(network, shares, name)))
    if more := states[_MOST_COURSES:]:
        yield Card("Not drawn", "", ", ".join(more), wide=True)


def _support(plan: Plan) -> Iterator[Card]:
    support = plan.support()
    if len(support):
        rows = [
            (name, amount(row.iloc[0], 3), amount(row.iloc[1], 3))
            for name, row in support.head(_THINNEST).iterrows()
        ]
        caption = "The learned numbers that the plan relies on, those with the least data first."
        yield Card(
            "The data behind the plan",
            part("listing", ("", "rows of data", "uses a subject"), rows, True),
            caption,
        )
