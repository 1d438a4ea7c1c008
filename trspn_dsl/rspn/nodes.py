"""The explicit nodes of an unrolled RSPN."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias


class Identifier(NamedTuple):
    """The same in every copy of the template. `part` tells a layer's nodes from the leaves that they hold."""

    piece: str
    layer: int
    node: int
    part: str = "node"


class Cell(NamedTuple):
    """A place in a rule's table: the positions of its finite parents, and the slice if the rule reads t.

    `entry` is the position of the child's label or of a mixture's component, and None for the whole row.
    """

    rule: str
    parents: tuple[int, ...]
    entry: int | None = None
    t: int | None = None


@dataclass(frozen=True, eq=False, slots=True)
class Sum:
    """A weighted sum over the labels of `variables`, or over the components of a `mixture`.

    Each weight is the value of its cell, and NaN where that is unknown or depends on a real parent. A variable
    that is conditioned on has no cells, and even weights.
    """

    identifier: Identifier
    t: int
    variables: tuple[str, ...]
    children: "tuple[Node, ...]" = field(repr=False)
    weights: tuple[float, ...]
    cells: tuple[Cell, ...] = field(repr=False)
    mixture: bool = False


@dataclass(frozen=True, eq=False, slots=True)
class Product:
    identifier: Identifier
    t: int
    children: "tuple[Node, ...]" = field(repr=False)


@dataclass(frozen=True, eq=False, slots=True)
class Leaf:
    """The indicator of the label at `position`, or else the distribution that `cell` holds."""

    identifier: Identifier
    t: int
    variables: tuple[str, ...]
    position: int | None = None
    cell: Cell | None = None
    children: tuple[()] = field(default=(), repr=False)


Node: TypeAlias = Sum | Product | Leaf
