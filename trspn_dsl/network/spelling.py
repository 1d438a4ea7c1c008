"""Words that mean nothing anywhere in the spec.

The checker leaves some text unread: the body of a rule whose variable is misspelled, or a branch that the
constants rule out. This last pass finds the misspellings there too.
"""

from collections import Counter
from collections.abc import Sequence

from ..syntax import tree
from ..syntax.codes import Code
from ..syntax.tree import Name, Node
from ..syntax.vocabulary import BARE_WORDS, DISTRIBUTIONS, FUNCTIONS, KINDS, LAGS, RESERVED, TYPES
from .symbols import Symbols

BUILT_IN = (*FUNCTIONS, *DISTRIBUTIONS, *LAGS, *TYPES, *KINDS, *BARE_WORDS)


def check_words(statements: Sequence[Node], symbols: Symbols) -> None:
    nodes = list(tree.descend(*statements))
    known = {*symbols.declared, *symbols.labels, *BUILT_IN}
    titles = set()
    for node in nodes:
        if isinstance(node, tree.Loop):
            known.add(node.counter.text)
        elif isinstance(node, tree.Entry) and node.value is None and isinstance(node.key, Name | tree.Quoted):
            known.add(node.key.text)
        elif isinstance(node, tree.RewardStatement):
            titles.add(id(node.name))
    names = [node for node in nodes if isinstance(node, Name) and id(node) not in titles]
    blamed = {found.span for found in symbols.report.diagnostics}
    for name in names:
        if name.text not in known and name.text not in RESERVED and name.span not in blamed:
            with symbols.report.attempt():
                raise symbols.undeclared(name, "name", sorted(known), "declare it, or remove it")
    if not symbols.report.errors:
        _warn_of_unused_unknowns(statements, Counter(name.text for name in names), symbols)


def _warn_of_unused_unknowns(statements: Sequence[Node], uses: Counter[str], symbols: Symbols) -> None:
    for name in (statement.name for statement in statements if isinstance(statement, tree.Param)):
        parameter = symbols.parameters.get(name.text)
        if parameter and uses[name.text] == 1 and parameter.unknown.any():
            title = f"nothing reads the unknown `{name.text}`, so no data can give it a value"
            symbols.report.add(Code.UNUSED_UNKNOWN, name.span, title, "use it in a rule, or remove it")
