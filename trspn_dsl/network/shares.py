"""Rows of probabilities: lists, maps, `uniform`, `bernoulli` and `?`, in rules and in `dist` parameters."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..errors import Span
from ..syntax import tree
from ..syntax.codes import Code
from ..syntax.reporting import Fault, Reported
from ..syntax.tree import Applied, Braces, Name, Node, Unknown, Vector
from .arrays import items_of, value_of
from .expressions import Call, Expr, Lookup, Number, Weights
from .folding import call
from .interpret import MARGIN
from .ir import Axis, Domain
from .lowering import check_arguments, constant, member, number, taken
from .scope import Scope
from .unknowns import Cells, of_kind
from .values import ONE, described


@dataclass(frozen=True)
class Share:
    """One entry. `place` is None for `else`. `amount` is None for `?`, and for `rest`, which sets `rest`."""

    place: Expr | None
    title: str
    span: Span
    amount: Expr | None = None
    rest: bool = False
    start: float = math.nan


def is_uniform(node: Node) -> bool:
    return isinstance(node, Name) and node.text == "uniform"


def lists_shares(node: Node) -> bool:
    bernoulli = isinstance(node, Applied) and node.name.text == "bernoulli"
    return bernoulli or is_uniform(node) or isinstance(node, Vector | Braces | Unknown)


def shares_of(node: Node, domain: Domain, scope: Scope) -> list[Share]:
    each = scope.symbols.report.each
    if isinstance(node, Unknown):
        starts = _starts(node.start, domain, scope) if node.start else [math.nan] * len(domain)
        return [
            Share(Number(float(i)), label, node.span, start=starts[i])
            for i, label in enumerate(domain.labels)
        ]
    if isinstance(node, Vector):
        items = list(enumerate(items_of(node, domain)))
        shares = each(
            lambda item: _share(Number(float(item[0])), domain.labels[item[0]], item[1], scope), items
        )
    elif isinstance(node, Braces):
        shares = each(lambda entry: _entry(entry, domain, scope), node.entries)
    elif isinstance(node, Applied):
        shares = _bernoulli(node, domain, scope)
    else:
        shares = [Share(None, "else", node.span, ONE)]
    for word, repeated in (
        ("rest", [s for s in shares if s.rest]),
        ("else", [s for s in shares if not s.place]),
    ):
        if len(repeated) > 1:
            raise Fault(
                Code.DUPLICATE, repeated[1].span, f"`{word}` is in this distribution twice", "keep one"
            )
    return shares


def _starts(node: Node, domain: Domain, scope: Scope) -> list[float]:
    scope = scope.for_constants()
    cells = known_cells(shares_of(node, domain, scope), domain, node.span) if lists_shares(node) else None
    if cells is None or cells.unknown.any():
        hint = "write a whole row, as in ?([0.9, 0.1]), or single entries, as in [?(0.9), ?]"
        raise Fault(Code.WRONG_TYPE, node.span, "a distribution starts from a row of probabilities", hint)
    return list(cells.value)


def _bernoulli(node: Applied, domain: Domain, scope: Scope) -> list[Share]:
    check_arguments(node, ("p",))
    if len(domain) != 2:
        title = f"`bernoulli` needs two labels, but {described(domain)} has {len(domain)}"
        raise Fault(Code.WRONG_DISTRIBUTION, node.span, title, "write a list or a map of probabilities")
    other = Share(Number(0.0), domain.labels[0], node.span, rest=True)
    return [other, _share(ONE, domain.labels[1], node.arguments[0], scope, "p")]


def _entry(entry: tree.Entry, domain: Domain, scope: Scope) -> Share:
    value = value_of(entry)
    if entry.key is None:
        return _share(None, "else", value, scope)
    report, span = scope.symbols.report, entry.key.span
    place, title = None, "".join(report.lines[span.line - 1][span.column - 1 : span.end_column - 1].split())
    with report.attempt():
        place = member(entry.key, domain, scope)
    if isinstance(place, Number) and 0 <= place.value < len(domain):
        title = domain.labels[int(place.value)]
    share = _share(place, title, value, scope)
    if place is None:
        raise Reported
    return share


def _share(place: Expr | None, title: str, node: Node, scope: Scope, argument: str = "") -> Share:
    node = taken(node, scope)
    if isinstance(node, Name) and node.text == "rest":
        return Share(place, title, node.span, rest=True)
    if isinstance(node, Unknown):
        if node.start is None:
            return Share(place, title, node.span)
        start = of_kind(constant(node.start, scope), "prob", node.span, "this starting value")
        return Share(place, title, node.span, start=start)
    if scope.unknowns:
        scope.unknowns.enter(argument or f"p {title}", node)
    amount = number(node, scope, "prob")
    if isinstance(amount, Number):
        amount = Number(of_kind(amount.value, "prob", node.span, "this probability"))
    return Share(place, title, node.span, amount)


def _remainder(shares: list[Share], span: Span) -> Expr:
    """What the given probabilities leave."""
    known = [share.amount for share in shares if share.amount is not None]
    total = math.fsum(amount.value for amount in known if isinstance(amount, Number))
    if total > 1 + MARGIN and len(known) < len(shares):
        title = f"the given probabilities sum to {total:.9g}, which leaves less than nothing"
        raise Fault(Code.BAD_SUM, span, title, "they may sum to 1 at most")
    return call("rest", *known)


def _open_starts(open_: list[Share], left: float, span: Span) -> np.ndarray:
    """The starting values of shares that must sum to `left`. A last one that is not given follows."""
    starts = np.array([share.start for share in open_])
    lacking, total = np.isnan(starts), np.nansum(starts)
    if not lacking.any() and total > 0:
        return starts * (left / total)
    if total > left + MARGIN or not lacking.any():
        title = f"the starting values sum to {total:.9g}, but the unknowns share {left:.9g}"
        raise Fault(Code.BAD_SUM, span, title, "leave a start out, and it follows from the others")
    return np.where(lacking, max(left - total, 0.0), starts) if lacking.sum() == 1 else starts


def known_cells(shares: list[Share], domain: Domain, span: Span) -> Cells | None:
    """The row as one of a `dist` parameter. None if it reads anything, or ties two labels to one unknown."""
    if not all(isinstance(part, Number | None) for share in shares for part in (share.place, share.amount)):
        return None
    named = [int(share.place.value) for share in shares if isinstance(share.place, Number)]
    if not all(0 <= position < len(domain) for position in named):
        return None
    unnamed = sorted(set(range(len(domain))) - set(named)) if len(named) < len(shares) else []
    places = [[int(s.place.value)] if isinstance(s.place, Number) else unnamed for s in shares]
    left = _remainder(shares, span)
    assert isinstance(left, Number)
    open_ = [(share, place) for share, place in zip(shares, places) if share.amount is None and place]
    free = len(open_) > 1 and left.value > 0
    if free and (len(set(named)) < len(named) or any(len(place) > 1 for _, place in open_)):
        return None
    cells = Cells(np.zeros(len(domain)), np.zeros(len(domain), bool), np.full(len(domain), np.nan))
    for share, place in zip(shares, places):
        amount = share.amount if isinstance(share.amount, Number) else left
        cells.value[place] += amount.value / max(len(place), 1)
    if not free:
        check_sum(total := math.fsum(cells.value[cells.value > 0]), span)
        return replace(cells, value=cells.value / total)
    where = [place[0] for _, place in open_]
    cells.value[where], cells.unknown[where] = np.nan, True
    cells.start[where] = _open_starts([share for share, _ in open_], left.value, span)
    return cells


def check_sum(total: float, span: Span, whose: str = "") -> None:
    if abs(total - 1) > MARGIN:
        title = f"the probabilities{whose} sum to {total:.9g}, not 1"
        raise Fault(Code.BAD_SUM, span, title, "write `rest` for one of them, and it takes what remains")


def _complement(left: Expr) -> Expr:
    """The rest of one probability, without the subtraction that would round a tiny remainder to 0."""
    match left:
        case Call("rest", (Call("sigmoid", (score,)),)):
            return call("sigmoid", call("neg", score))
        case Call("rest", (Call("-", (Number(1.0), remainder)),)):
            return remainder
    return left


def weights_of(shares: list[Share], domain: Domain, span: Span, scope: Scope) -> Weights:
    """Several open shares divide what the others leave, in proportions that are a parameter."""
    left = _remainder(shares, span)
    named = {share.place for share in shares if isinstance(share.place, Number)}
    shares = [s for s in shares if s.place or s.amount or len(named) < len(domain)]
    open_ = [share for share in shares if share.amount is None]
    amounts = [_complement(left)]
    if len(open_) > 1 and left != Number(0.0):
        assert scope.unknowns is not None
        cells = Cells.open(len(open_))
        total = left.value if isinstance(left, Number) else 1.0
        cells.start[:] = _open_starts(open_, total, span) / total
        titles = [share.title for share in open_]
        if len(set(titles)) < len(titles):
            titles = [f"{title} ({count})" for count, title in enumerate(titles, 1)]
        name = scope.unknowns.array("shares", "dist", (Axis("share", Domain(tuple(titles))),), cells, span)
        parts = [Lookup(name, (*scope.unknowns.parents, Number(float(i)))) for i in range(len(open_))]
        amounts = [part if left == ONE else call("*", left, part) for part in parts]
    dealt = iter(amounts)
    pairs = [(share.place, share.amount or next(dealt, left)) for share in shares]
    others = next((amount for place, amount in pairs if place is None), None)
    return Weights(tuple((place, amount) for place, amount in pairs if place), others)
