"""What the word at a place is, and where it is declared. Places count from 1, as in a `Span`."""

from collections.abc import Iterator
from functools import cached_property

from ..errors import Span
from ..network.build import Analysis
from ..network.ir import Domain, Variable
from ..network.values import described
from ..syntax import tree
from ..syntax.tree import Name, Node
from ..syntax.vocabulary import (
    BARE_WORDS,
    DISTRIBUTIONS,
    FUNCTIONS,
    spelled,
)
from ..syntax.wording import listed

SIGNATURES = {**FUNCTIONS, **DISTRIBUTIONS, "prev": ("x",), "last": ("x",), "recent": ("x", "half_life")}
MEANINGS = {
    "t": "The number of the slice being generated.",
    "rest": "What the other probabilities leave of 1.",
    "uniform": "The same probability for every label.",
    "prev": "The value in the slice before.",
    "last": "The latest value recorded before this slice.",
    "recent": "The mean of the earlier values, with weights that halve every `half_life` slices.",
    "missing": "True where a real or count parent has no value.",
    "succ": "The next member, staying at the last.",
    "pred": "The member before, staying at the first.",
}


def _holds(span: Span, line: int, column: int) -> bool:
    return (span.line, span.column) <= (line, column) <= (span.end_line, span.end_column)


class Insight:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.symbols = analysis, analysis.symbols

    @cached_property
    def definitions(self) -> dict[str, Name]:
        names: list[Name] = []
        for statement in self.analysis.statements:
            if isinstance(statement, tree.Declaration):
                names += [each.name for each in statement.names]
            elif isinstance(statement, tree.Const | tree.DomainDefinition | tree.Param):
                names.append(statement.name)
        return {name.text: name for name in reversed(names)}

    @cached_property
    def _label_sets(self) -> list[dict[str, Span]]:
        nodes = tree.descend(*self.analysis.statements)
        sets = [
            n.entries for n in nodes if isinstance(n, tree.Braces) and not any(e.value for e in n.entries)
        ]
        return [
            {e.key.text: e.key.span for e in entries if isinstance(e.key, Name | tree.Quoted)}
            for entries in sets
        ]

    def _around(self, line: int, column: int) -> list[Node]:
        """The nodes that hold a place, outermost first."""
        path: list[Node] = []
        nodes = self.analysis.statements
        while node := next((node for node in nodes if _holds(node.span, line, column)), None):
            path.append(node)
            nodes = tree.children(node)
        return path

    def _members(self, name: str) -> list[Variable]:
        variables = self.symbols.variables
        if name in self.symbols.arrays:
            return [variable for member, variable in variables.items() if member.startswith(f"{name}[")]
        return [variables[name]] if name in variables else []

    def domains_of(self, name: str) -> list[Domain]:
        """The domains whose labels may stand near a name."""
        if array := self.symbols.array(name):
            return [axis.domain for axis in array.axes]
        own = [variable.domain for variable in self._members(name)[:1] if variable.domain]
        return [*own, *self.symbols.arrays.get(name, ())]

    def _expected(self, path: list[Node]) -> list[Domain]:
        """The domains of the statement's own variables, with the one that the place most likely wants first."""
        *_, statement = (node for node in path if node is path[0] or isinstance(node, tree.Repeatable))
        nodes = [statement]
        row = next((node for node in path if isinstance(node, tree.TableRow)), None)
        if row and isinstance(statement, tree.RuleStatement | tree.RewardStatement):
            nodes[:0] = [
                parent
                for parent, pattern in zip(statement.parents, row.patterns)
                if any(pattern is n for n in path)
            ]
        nodes[:0] = [node for node in path[-3:] if isinstance(node, tree.Indexed | tree.Chain)]
        names = dict.fromkeys(node.text for node in tree.descend(*nodes) if isinstance(node, Name))
        return [domain for name in names for domain in self.domains_of(name)]

    def _word(self, line: int, column: int) -> tuple[Name | tree.Quoted, list[Node], Domain | None] | None:
        """The word at a place, the nodes around it, and its domain if it is a label."""
        path = self._around(line, column)
        if not path or not isinstance(word := path[-1], Name | tree.Quoted):
            return None
        parent = path[-2]
        if isinstance(parent, tree.Applied) and parent.name is word:
            return word, path, None
        in_pattern = any(isinstance(node, tree.Pattern) for node in path)
        if isinstance(word, Name) and word.text in self.definitions and not in_pattern:
            return word, path, None
        known = [*self._expected(path), *self.all_domains()]
        return word, path, next((d for d in known if d.kind == "labels" and word.text in d.labels), None)

    def all_domains(self) -> Iterator[Domain]:
        for name in self.symbols.declared:
            yield from [self.symbols.domains[name]] if name in self.symbols.domains else self.domains_of(name)

    def definition(self, line: int, column: int) -> Span | None:
        if (found := self._word(line, column)) is None:
            return None
        word, path, domain = found
        if domain:
            return next(
                (labels[word.text] for labels in self._label_sets if tuple(labels) == domain.labels), None
            )
        counters = {loop.counter.text: loop.counter for loop in path if isinstance(loop, tree.Loop)}
        name = (
            (counters.get(word.text) or self.definitions.get(word.text)) if isinstance(word, Name) else None
        )
        return name.span if name else None

    def hover(self, line: int, column: int) -> tuple[Span, str, str] | None:
        """The word's place, what it is in the language's own syntax, and a remark."""
        if (found := self._word(line, column)) is None:
            return None
        word, path, domain = found
        text = word.text
        if domain:
            return word.span, described(domain), f"Label {domain.labels.index(text) + 1} of {len(domain)}."
        if isinstance(word, tree.Quoted):
            return None
        if isinstance(path[-2], tree.Applied) and path[-2].name is word and text in SIGNATURES:
            return word.span, f"{text}({', '.join(SIGNATURES[text])})", MEANINGS.get(text, "")
        if declared := self.declaration(text):
            return word.span, "\n".join([declared, *self._headers(text)]), ""
        if any(isinstance(loop, tree.Loop) and loop.counter.text == text for loop in path):
            return word.span, text, "A loop's counter."
        return (word.span, text, MEANINGS[text]) if text in ("t", *BARE_WORDS) else None

    def _headers(self, name: str) -> list[str]:
        members = {variable.name for variable in self._members(name)[:4]}
        rules = self.analysis.network.rules.values() if self.analysis.network else ()
        return [
            " | ".join(filter(None, [rule.key, ", ".join(map(str, rule.parents))]))
            for rule in rules
            if members.intersection(rule.children)
        ]

    def declaration(self, name: str) -> str:
        """The declaration of a name, with its constants worked out."""
        symbols = self.symbols
        if members := self._members(name):
            axes = ", ".join(map(described, symbols.arrays.get(name, ())))
            variable = members[0]
            type_ = described(variable.domain) if variable.domain else variable.kind
            cuts = f" cuts [{listed(f'{cut:.9g}' for cut in variable.cuts)}]" if variable.cuts else ""
            return f"{variable.role} {name}{f'[{axes}]' if axes else ''} : {type_}{cuts}{' static' * variable.static}"
        if name in symbols.domains:
            return f"domain {described(symbols.domains[name])}"
        if name in symbols.constants:
            value = symbols.constants[name].constant
            return f"const {name} = {spelled(value) if isinstance(value, str) else str(value).lower()}"
        if array := symbols.array(name):
            titles = [axis.domain.name or described(axis.domain) for axis in array.axes]
            kind = f"dist({titles.pop()})" if array.kind == "dist" else array.kind
            axes = ", ".join(titles)
            text = f"param {name}{f'[{axes}]' if axes else ''} : {kind}"
            if (parameter := symbols.parameters.get(name)) and parameter.unknown.any():
                return f"{text} = ?"
            return f"{text} = {parameter.value:.9g}" if parameter and not array.axes else text
        return ""
