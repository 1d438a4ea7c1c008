"""Expressions and distributions as elementwise numpy source, in the model's own names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .expressions import (
    Call,
    Choose,
    Expr,
    Lookup,
    Mixture,
    Number,
    Parent,
    Point,
    Result,
    Row,
    Time,
    Weights,
)
from .ir import Domain, Network

# Python's precedence, from loosest to tightest.
COMPARISON, EITHER, BOTH, SUM, PRODUCT, SIGN, ATOM = range(7)

OPERATORS = {"+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT, "%": PRODUCT}
COMPARISONS = {
    "==": "np.equal",
    "!=": "np.not_equal",
    "<": "np.less",
    "<=": "np.less_equal",
    ">": "np.greater",
    ">=": "np.greater_equal",
}
FUNCTIONS = {
    **{name: f"np.{name}" for name in ("exp", "log", "sqrt", "abs", "floor")},
    **{name: name for name in ("sigmoid", "logit", "rest")},
    **{"^": "np.float_power", "min": "np.minimum", "max": "np.maximum"},
}
# Operations that can turn defined values into an undefined one.
PARTIAL = ("/", "%", "^", "log", "sqrt", "logit", "exp")
CLASSES = {
    "normal": "Normal",
    "lognormal": "LogNormal",
    "gamma": "Gamma",
    "poisson": "Poisson",
    "negbinomial": "NegBinomial",
    "binomial": "Binomial",
    "mvnormal": "MvNormal",
}


class Code(NamedTuple):
    """`truth` marks a numpy bool, and `size` an integer that is known to lie in range(size)."""

    text: str
    precedence: int = ATOM
    may_fail: bool = False
    truth: bool = False
    size: int | None = None

    def inside(self, precedence: int) -> str:
        return self.text if self.precedence >= precedence else f"({self.text})"

    def number(self) -> "Code":
        # numpy would add two bools as `or`.
        return Code(f"1.0 * {self.inside(ATOM)}", PRODUCT) if self.truth else self


@dataclass(frozen=True)
class Emitter:
    """`parents` and `formulas` give the identifiers that stand for them."""

    network: Network
    parents: Mapping[Parent, str]
    formulas: Mapping[str, str]

    def number(self, expression: Expr) -> str:
        return self.code(expression).number().text

    def numbers(self, expressions: tuple[Expr, ...]) -> str:
        return ", ".join(map(self.number, expressions))

    def code(self, node: Expr) -> Code:
        if isinstance(node, Number):
            return _literal(float(node.value))
        if isinstance(node, Time):
            return Code("t")
        if isinstance(node, Parent):
            domain = self.network.variables[node.variable].domain
            return (
                Code(self.parents[node], size=len(domain))
                if domain
                else Code(self.parents[node], may_fail=True)
            )
        if isinstance(node, Lookup):
            return self._lookup(node)
        if isinstance(node, Choose):
            index, options = self.code(node.index), [self.code(option).number() for option in node.options]
            may_fail = any(option.may_fail for option in options)
            if index.truth and len(options) == 2:
                return Code(
                    f"np.where({index.text}, {options[1].text}, {options[0].text})", may_fail=may_fail
                )
            may_fail |= not index.size or index.size > len(options)
            return Code(f"choose({', '.join(code.text for code in (index, *options))})", may_fail=may_fail)
        return self._call(node)

    def _lookup(self, node: Lookup | Row) -> Code:
        if node.name in self.formulas:
            arguments = ", ".join(["p", "t", *map(self.number, node.indices)])
            return Code(f"{self.formulas[node.name]}({arguments})", may_fail=True)
        array = f"p[{node.name!r}]"
        indices = [self.code(index).number() for index in node.indices]
        listed = ", ".join(index.text for index in indices)
        shape = self.network.parameters[node.name].value.shape
        if all(index.size and index.size <= size for index, size in zip(indices, shape)):
            return Code(f"{array}[{listed}]" if indices else array)
        return Code(f"pick({array}, {listed})", may_fail=True)

    def _call(self, node: Call) -> Code:
        name, codes = node.function, [self.code(argument) for argument in node.arguments]
        if name == "missing":
            return Code(f"np.isnan({codes[0].text})", truth=True)
        if name != "rest" and all(isinstance(argument, Number) for argument in node.arguments):
            # Python's own numbers raise where numpy's become undefined.
            codes[0] = Code(f"np.float64({codes[0].text})", may_fail=codes[0].may_fail)
        may_fail = name in PARTIAL or any(code.may_fail for code in codes)
        if name in ("and", "or", "not"):
            return _logic(name, codes, may_fail)
        codes = [code.number() for code in codes]
        listed = ", ".join(code.text for code in codes)
        if name in COMPARISONS:
            if may_fail:
                return Code(f"compare({COMPARISONS[name]}, {listed})", may_fail=True)
            return Code(f"{codes[0].inside(SUM)} {name} {codes[1].inside(SUM)}", COMPARISON, truth=True)
        if name in OPERATORS:
            level = OPERATORS[name]
            if name == "*":
                # Products of integers would wrap round where floats only lose digits.
                codes = [
                    code._replace(text=f"{code.text}.0") if code.text.isdigit() else code for code in codes
                ]
            return Code(f"{codes[0].inside(level)} {name} {codes[1].inside(level + 1)}", level, may_fail)
        if name == "neg":
            return Code(f"-{codes[0].inside(ATOM)}", SIGN, may_fail)
        return Code(f"{FUNCTIONS[name]}({listed})", may_fail=may_fail)

    def result(self, result: Result, domain: Domain | None) -> str:
        """A row of probabilities over `domain`, or without one a `Distribution`."""
        if isinstance(result, Row):
            return self._lookup(result).text
        if isinstance(result, Mixture):
            components = ", ".join(self.result(component, None) for component in result.components)
            return f"Mixture([{self.numbers(result.weights)}], [{components}])"
        if isinstance(result, Point):
            value = self.number(result.value)
            return f"certain({len(domain)}, {value})" if domain else f"Exactly({value})"
        if isinstance(result, Weights):
            assert domain is not None
            return self._weights(result, len(domain))
        arguments = self.numbers(result.arguments)
        if result.name == "softmax":
            return f"softmax({arguments})"
        if domain:
            return f"binomial({len(domain)}, {arguments}{f', {domain.start}' if domain.start else ''})"
        return f"{CLASSES[result.name]}({arguments})"

    def _weights(self, result: Weights, size: int) -> str:
        places = [place.value if isinstance(place, Number) else -1 for place, _ in result.entries]
        plain = result.others is None and len(set(places)) == len(places) and set(places) <= set(range(size))
        if plain and size <= 4 * len(places) + 4:
            shares = dict(zip(places, (share for _, share in result.entries)))
            return f"vector({self.numbers(tuple(shares.get(i, Number(0)) for i in range(size)))})"
        entries = ", ".join(f"({self.numbers(entry)})" for entry in result.entries)
        others = "" if result.others is None else f", {self.number(result.others)}"
        return f"weighted({size}, [{entries}]{others})"


def _literal(value: float) -> Code:
    if value.is_integer() and abs(value) < 1000:
        return Code(str(int(value)), SIGN if value < 0 else ATOM, size=int(value) + 1 if value >= 0 else None)
    text = repr(value).replace("inf", "np.inf").replace("nan", "np.nan")
    return Code(text, SIGN if value < 0 else ATOM, may_fail="np" in text)


def _logic(name: str, codes: list[Code], may_fail: bool) -> Code:
    if may_fail:
        first, last = codes[0].text, codes[-1].number().text
        options = {"and": f"0, {last}", "or": f"{last}, 1", "not": "1, 0"}[name]
        return Code(f"choose({first}, {options})", may_fail=True)
    truths = [code.inside(SIGN) if code.truth else f"({code.inside(SUM)} != 0)" for code in codes]
    if name == "not":
        return Code(f"~{truths[0]}", SIGN, truth=True)
    return (
        Code(" & ".join(truths), BOTH, truth=True)
        if name == "and"
        else Code(" | ".join(truths), EITHER, truth=True)
    )
