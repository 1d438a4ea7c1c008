"""The expressions and distributions of the IR.

Expressions are untyped arithmetic on numbers. A finite value is its position in its domain, so the checker
adds a range's start where a member is used as a number, and subtracts it where a number is used as a member.
Truth is 1 or 0. A fault (a blank, an index outside its axis, log(-1)) makes a value undefined, and that is
an error only if it reaches the result: `Choose`, `and` and `or` do not pass on a branch that is not taken.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias


@dataclass(frozen=True)
class Parent:
    """One arc, as a rule's header spells it. It is also the expression that reads that parent."""

    variable: str
    lag: Literal["now", "prev", "last", "recent"] = "now"
    half_life: float = 0.0

    def __str__(self) -> str:
        if self.lag == "recent":
            return f"recent({self.variable}, {self.half_life:.15g})"
        return self.variable if self.lag == "now" else f"{self.lag}({self.variable})"


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Time:
    """The number of the slice being generated."""


@dataclass(frozen=True)
class Lookup:
    """One cell of a `Parameter` or `Formula`, with a position for each dimension of its shape."""

    name: str
    indices: "tuple[Expr, ...]" = ()


@dataclass(frozen=True)
class Choose:
    """`options[index]`. It carries `a if c else b` as `Choose(c, (b, a))`, and maps between domains."""

    index: "Expr"
    options: "tuple[Expr, ...]"


@dataclass(frozen=True)
class Call:
    """An operator or function.

    Two arguments: `+ - * / % ^ == != < <= > >= and or min max`; `and` and `or` take truths.
    One argument: `neg not exp log sqrt abs floor sigmoid logit`, and `missing` of a real or count parent.
    Any number: `rest`, which is 1 minus their sum, or 0 where they reach 1 within rounding or exceed it.
    """

    function: str
    arguments: "tuple[Expr, ...]"


Expr: TypeAlias = Number | Time | Parent | Lookup | Choose | Call


@dataclass(frozen=True)
class Point:
    """A certain result: a finite variable's position, a count, or the amount of a reward."""

    value: Expr


@dataclass(frozen=True)
class Weights:
    """(position, probability) pairs. Pairs at one position add up; unnamed positions share `others` evenly.

    `uniform` is `Weights((), Number(1))`, and `bernoulli(p)` has the pairs (0, rest(p)) and (1, p).
    """

    entries: tuple[tuple[Expr, Expr], ...]
    others: Expr | None = None


@dataclass(frozen=True)
class Row:
    """The last dimension of a `Parameter` as probabilities, with a position for each dimension before it."""

    name: str
    indices: tuple[Expr, ...] = ()


@dataclass(frozen=True)
class Family:
    """A named distribution, with its arguments in the language's order.

    `softmax` has one score for each position. `mvnormal` of d members has d means, then the d x d
    covariance row by row.
    """

    name: Literal["binomial", "softmax", "normal", "lognormal", "gamma", "poisson", "negbinomial", "mvnormal"]
    arguments: tuple[Expr, ...]


@dataclass(frozen=True)
class Mixture:
    """A leaf that learning has split. It adds no variable."""

    weights: tuple[Expr, ...]
    components: tuple[Family, ...]


Result: TypeAlias = Point | Weights | Row | Family | Mixture


def walk(node: "Expr | Result | tuple | None") -> Iterator[Expr | Result]:
    """Every expression and result at or under `node`, parents before children."""
    if isinstance(node, tuple):
        for item in node:
            yield from walk(item)
    elif node is not None and not isinstance(node, str):
        yield node
        if not isinstance(node, (Number, Parent)):
            for part in vars(node).values():
                yield from walk(part)
