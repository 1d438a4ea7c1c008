"""The result of one row of a rule: a distribution or a value, held to the variable's type."""

from collections.abc import Sequence

from ..syntax import tree
from ..syntax.codes import Code
from ..syntax.reporting import Fault
from ..syntax.tree import Applied, Conditional, Node
from ..syntax.vocabulary import DISTRIBUTIONS
from ..syntax.wording import counted
from .arrays import mismatch, partly_indexed, spread
from .covariances import covariance_of
from .expressions import Expr, Family, Lookup, Number, Point, Result, Row, Weights
from .ir import Axis, Domain, Parameter, Variable
from .lowering import check_arguments, member, number, positions, taken
from .scope import Scope
from .shares import is_uniform, known_cells, lists_shares, shares_of, weights_of
from .textbook import unfit
from .values import described

SERVES = {
    **dict.fromkeys(("normal", "lognormal", "gamma"), ("real",)),
    **dict.fromkeys(("poisson", "negbinomial"), ("count",)),
    **dict.fromkeys(("bernoulli", "softmax"), ("finite",)),
    "binomial": ("finite", "count"),
    "mvnormal": ("joint",),
}
EXAMPLES = {
    "finite": "a list or map of probabilities, uniform, bernoulli(p), binomial(n, p) or softmax([...])",
    "real": "normal(mean, sd), lognormal(mu, sigma) or gamma(shape, rate)",
    "count": "poisson(rate), negbinomial(mean, size) or binomial(n, p)",
    "joint": "mvnormal(mean, covariance)",
}
# What a bare `?` stands for as each argument, where that is not any real number.
KINDS = {
    **dict.fromkeys(("sd", "sigma", "shape", "rate", "size"), "positive"),
    "p": "prob",
    "negbinomial mean": "positive",
}


def is_distribution(node: Node, scope: Scope) -> bool:
    if isinstance(node, Conditional):
        return is_distribution(node.then, scope) or is_distribution(node.otherwise, scope)
    named = isinstance(node, Applied) and node.name.text in DISTRIBUTIONS
    return named or lists_shares(node) or partly_indexed(node, scope) is not None


def result_of(node: Node, sign: str, children: Sequence[Variable], scope: Scope) -> Result:
    """`sign` is "~" or "=" where the body asks for a distribution or for a value."""
    child, sort = children[0], "joint" if len(children) > 1 else children[0].kind
    word = node.text if isinstance(node, tree.Name) else ""
    is_label = child.domain is not None and child.domain.position(word) is not None
    if is_label and is_uniform(node) and sign == "{":
        hint = 'write "uniform" for the label, or {else: 1} for the distribution'
        raise Fault(Code.AMBIGUOUS, node.span, "`uniform` could be the label or the distribution", hint)
    if (is_label and not (sign == "~" and is_uniform(node))) or not is_distribution(node, scope):
        return _point(node, sign, child, sort, scope)
    if sign == "=":
        raise Fault(
            Code.WRONG_DISTRIBUTION, node.span, "`=` takes a value, but this is a distribution", "write `~`"
        )
    name = node.name.text if isinstance(node, Applied) else ""
    if sort not in SERVES.get(name, ("finite",)):
        names = ", ".join(variable.name for variable in children)
        what = {"joint": "are given jointly", "count": "is a count"}.get(sort, f"is {sort}")
        title = f"{f'`{name}`' if name else 'a table of probabilities'} does not fit: `{names}` {what}"
        hint = (
            "put its variables in brackets, as in `(hr, map) ~ mvnormal(?, ?)`" if name == "mvnormal" else ""
        )
        raise Fault(Code.WRONG_DISTRIBUTION, node.span, title, hint or f"write {EXAMPLES[sort]}")
    if isinstance(node, Applied) and name != "bernoulli":
        return _family(node, children, scope)
    assert child.domain is not None
    return _finite_result(node, Axis(child.name, child.domain), scope)


def _point(node: Node, sign: str, child: Variable, sort: str, scope: Scope) -> Result:
    if child.domain is None:
        value = number(node, scope.without_unknowns())
        if sort != "count":
            hint = f"write {EXAMPLES[sort]}; a number that is computed belongs in a `param` or a reward"
            raise Fault(
                Code.WRONG_DISTRIBUTION, node.span, "a real variable needs a density, not one value", hint
            )
        if isinstance(value, Number) and (value.value < 0 or value.value % 1):
            raise Fault(
                Code.OUT_OF_RANGE, node.span, f"{value.value:.9g} is no count", "a count is 0, 1, 2, ..."
            )
    else:
        try:
            value = member(node, child.domain, scope)
        except Fault as fault:
            if isinstance(node, tree.Numeral) and 0 < node.value < 1 and len(child.domain) == 2:
                fault.hint = f"for a probability of {child.domain.labels[1]}, write bernoulli({node.value})"
            raise
    if sign == "~":
        hint = f"write `=` for a value, or after `~` {EXAMPLES[sort]}"
        raise Fault(Code.WRONG_DISTRIBUTION, node.span, "`~` takes a distribution, but this is a value", hint)
    return Point(value)


def _finite_result(node: Node, outcome: Axis, scope: Scope) -> Result:
    """A row of probabilities that is written out, or read from a parameter."""
    domain = outcome.domain
    if not lists_shares(node):
        return parameter_row(node, domain, scope)
    shares = shares_of(node, domain, scope)
    cells = known_cells(shares, domain, node.span)
    if cells is None or not cells.unknown.any():
        return weights_of(shares, domain, node.span, scope)
    assert scope.unknowns is not None
    return Row(scope.unknowns.array("table", "dist", (outcome,), cells, node.span), scope.unknowns.parents)


def parameter_row(node: Node, domain: Domain, scope: Scope) -> Row | Weights:
    found = partly_indexed(node, scope)
    assert found is not None
    array, indices = found
    if len(indices) < len(array.axes) - 1:
        title = f"`{array.name}` needs {counted(len(array.axes) - 1, 'index', 'indices')} to give one row"
        hint = f"index {', '.join(axis.title for axis in array.axes[:-1])}, and leave the last axis open"
        raise Fault(Code.WRONG_COUNT, node.span, title, hint)
    if isinstance(array, Parameter) and array.kind != "dist" and array.unknown.any():
        title = f"the unknowns of `{array.name}` are used as a row of probabilities, but need not sum to 1"
        raise Fault(
            Code.WRONG_TYPE, node.span, title, "declare its last axis as the kind, as in `: dist(Size)`"
        )
    axis, before = array.axes[-1].domain, positions(indices, array.axes, scope)
    places = [domain.position(label) for label in axis.labels]
    if None in places:
        numbered = axis.kind != "labels" and (array.kind != "dist" or "bool" in (axis.kind, domain.kind))
        if len(axis) != len(domain) or not numbered:
            raise mismatch(node, array.name, axis, domain)
        places = list(range(len(domain)))
    if isinstance(array, Parameter) and places == list(range(len(domain))):
        return Row(array.name, before)
    cells = (Lookup(array.name, (*before, Number(float(i)))) for i in range(len(axis)))
    return Weights(tuple((Number(float(place or 0)), cell) for place, cell in zip(places, cells)))


def _argument(title: str, node: Node, kind: str, scope: Scope) -> Expr:
    if scope.unknowns:
        scope.unknowns.enter(title, node)
    return number(node, scope, kind)


def _each_member(title: str, nodes: Sequence[Node], domain: Domain, scope: Scope) -> list[Expr]:
    pairs = zip(domain.labels, nodes)
    return scope.symbols.report.each(
        lambda pair: _argument(f"{title} {pair[0]}", pair[1], "real", scope), pairs
    )


def _vector(node: Node, domain: Domain, scope: Scope, in_order: bool = False) -> tuple[Node, ...]:
    """One `?` stands for a list of them."""
    node = taken(node, scope)
    if not isinstance(node, tree.Unknown):
        return spread(node, domain, scope, in_order)
    if not isinstance(node.start, tree.Vector | tree.Braces):
        return (node,) * len(domain)
    return tuple(tree.Unknown(start.span, start) for start in spread(node.start, domain, scope))


def _family(node: Applied, children: Sequence[Variable], scope: Scope) -> Family:
    name, domain = node.name.text, children[0].domain
    check_arguments(node, DISTRIBUTIONS[name])
    first = node.arguments[0]
    if name == "softmax":
        assert domain is not None
        scores = _vector(first, domain, scope)
        if isinstance(first, tree.Unknown):
            # Only differences between scores can be learned.
            scores = (tree.Numeral(first.span, 0.0), *scores[1:])
        return Family("softmax", tuple(_each_member("score", scores, domain, scope)))
    if name == "mvnormal":
        members = Domain(tuple(child.name for child in children))
        means = _each_member("mean", _vector(first, members, scope, in_order=True), members, scope)
        return Family("mvnormal", (*means, *covariance_of(node.arguments[1], members, scope)))

    def lowered(pair: tuple[str, Node]) -> Expr:
        title, argument = pair
        kind = KINDS.get(f"{name} {title}") or KINDS.get(title, "real")
        return _argument(title, argument, kind, scope.without_unknowns() if title == "n" else scope)

    arguments = scope.symbols.report.each(lowered, zip(DISTRIBUTIONS[name], node.arguments))
    for (title, place), value in zip(zip(DISTRIBUTIONS[name], node.arguments), arguments):
        if isinstance(value, Number) and (complaint := unfit(name, title, value.value)):
            hint = f"the form is {name}({', '.join(DISTRIBUTIONS[name])})"
            raise Fault(Code.OUT_OF_RANGE, place.span, complaint, hint)
    if domain:
        _check_trials(node, arguments[0], domain)
    return Family(name, tuple(arguments))  # type: ignore[arg-type]


def _check_trials(node: Applied, trials: Expr, domain: Domain) -> None:
    top = trials.value if isinstance(trials, Number) else 0
    if domain.kind == "labels" or not domain.start <= 0 <= top < domain.start + len(domain):
        title = f"`binomial` runs over 0..{f'{top:.15g}' if top else 'n'}, which {described(domain)} does not hold"
        raise Fault(Code.WRONG_DISTRIBUTION, node.span, title, "declare the variable as 0..n, or as a count")
