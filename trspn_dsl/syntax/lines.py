"""Tokens to logical lines: a statement, or one row of a table, however many lines of text it takes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from lark import Token

from .vocabulary import STATEMENT_WORDS

CLOSERS = {"(": ")", "[": "]", "{": "}"}
# A brace after one of these opens a label set or a map. After anything else it opens a table or a loop.
BEFORE_VALUES = frozenset(("~", "=", "->", ":", ",", "(", "[", "in", "else"))
# These never stand inside brackets. If the file lacks a closing bracket, it belongs before a line with one.
SIGNS = frozenset(("|", "~", "=", "->"))


@dataclass
class Line:
    """`tokens` holds comments too. `depth` counts the tables and loops around the line; a closing brace
    stands at the depth of its opening one. `braces` says where among the tokens those of tables and loops
    stand. `unclosed` is a bracket that this line should have closed."""

    depth: int
    tokens: list[Token] = field(default_factory=list)
    braces: list[int] = field(default_factory=list)
    opens: bool = False
    closes: bool = False
    unclosed: Token | None = None

    @property
    def code(self) -> list[Token]:
        return [token for token in self.tokens if token.type != "COMMENT"]


def logical_lines(tokens: Sequence[Token]) -> Iterator[Line]:
    """A table or loop that is never closed gives an empty line whose `unclosed` is its brace."""
    blocks: list[tuple[Token, bool]] = []
    brackets: list[Token] = []
    line, previous = Line(0), ""
    counts = Counter(token.value for token in tokens)
    lacking = {opener: counts[opener] - counts[closer] for opener, closer in CLOSERS.items()}
    for _, group in groupby((token for token in tokens if token.type != "NEWLINE"), lambda token: token.line):
        row = list(group)
        signs = SIGNS.intersection(token.value for token in row)
        starts_statement = row[0].value in STATEMENT_WORDS and len(row) > 1 and row[1].type == "NAME"
        if brackets and (
            starts_statement
            or (signs and lacking[brackets[-1].value] > 0)
            or (row[0].value == "}" and brackets[-1].value != "{")
        ):
            for bracket in brackets:
                lacking[bracket.value] -= 1
            line.unclosed, brackets = brackets[-1], []
            yield line
        if not brackets:
            in_table = blocks and blocks[-1][1]
            if in_table and "->" not in signs and (starts_statement or (signs and lacking["{"] > 0)):
                lacking["{"] -= 1
                yield Line(len(blocks), unclosed=blocks.pop()[0])
            line, previous = Line(len(blocks)), ""
        for token in row:
            line.tokens.append(token)
            text = token.value
            if text == "{" and not brackets and previous not in BEFORE_VALUES:
                start = line.braces[-1] + 1 if line.braces else 0
                blocks.append((token, line.tokens[start].value != "for"))
                line.braces.append(len(line.tokens) - 1)
            elif text in CLOSERS:
                brackets.append(token)
            elif text in (")", "]", "}") and brackets:
                brackets.pop()
            elif text == "}" and blocks:
                blocks.pop()
                line.braces.append(len(line.tokens) - 1)
                line.closes = len(blocks) < line.depth
            if token.type != "COMMENT":
                previous = text
        if not brackets:
            line.opens = len(blocks) > line.depth
            line.depth -= line.tokens[0].value == "}" and line.closes
            yield line
    if brackets:
        line.unclosed = brackets[-1]
        yield line
    while blocks:
        yield Line(len(blocks), unclosed=blocks.pop()[0])
