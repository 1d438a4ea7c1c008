"""The forms in which a network is compiled, one for each pattern of complete columns."""

from collections.abc import Callable, Mapping, Sequence

from .errors import Error
from .records import Records
from .rules import Rule, Variable
from .slices import Node, Slice

Describer = Callable[[Slice], Node]


class NeedsSampling(Error):
    """A prediction has no exact form."""


class Lowering:
    """The slices for data in which each variable of `complete` is never blank, so that it is an index and not
    an axis, and in which those of `unrecorded` have no column.

    Strands are parts of the network that are independent given such data. Each has, for each purpose, slice 0
    and every later one: "record" reads a whole row, "ahead" predicts a row from the earlier ones and its inputs,
    and "choice" predicts its actions.
    """

    def __init__(
        self,
        variables: Mapping[str, Variable],
        rules: Mapping[str, Rule],
        complete: Sequence[str],
        unrecorded: Sequence[str],
        strands: Sequence[Mapping[str, tuple[Describer, Describer]]],
    ) -> None:
        self.complete, self.unrecorded = frozenset(complete), frozenset(unrecorded)
        self.strands = [
            {
                purpose: (Slice(first, variables, rules, True), Slice(later, variables, rules, False))
                for purpose, (first, later) in strand.items()
            }
            for strand in strands
        ]


def first_fitting(lowerings: Sequence[Lowering], records: Records, purpose: str) -> Lowering:
    for lowering in lowerings:
        if lowering.complete <= records.complete and not lowering.unrecorded & records.recorded:
            return lowering
    blank = ", ".join(sorted(lowerings[-1].complete - records.complete))
    raise Error(f"this module needs {blank} complete: with blanks in all such columns the model is too large")
