"""Tokens to logical lines: a statement, or one row of a table, however many lines of text it takes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from lark import Token

from .vocabulary import STATEMENT_WORDS

CLOSERS = {"(": ")", "[": "]", "{": "}"}
# After one of these a brace opens a table or a loop, and a minus subtracts.
ENDS_OPERAND = frozenset(("NAME", "NUMBER", "STRING", "RPAR", "RSQB", "RBRACE", "QMARK", "UNDERSCORE"))
# These never stand inside brackets. If the file lacks a closing bracket, it belongs before a line with one.
SIGNS = frozenset(("|", "~", "=", "->"))


@dataclass
class Line:
    """`tokens` holds comments too, and `braces` says which of them open or close a table or a loop. `before`
    and `after` count the tables and loops that are open around the line.

    `unclosed` is a bracket that the line should have closed. For a table or loop, the line has no tokens.
    """

    before: int
    after: int
    tokens: list[Token] = field(default_factory=list)
    braces: list[int] = field(default_factory=list)
    unclosed: Token | None = None

    @property
    def code(self) -> list[Token]:
        return [token for token in self.tokens if token.type != "COMMENT"]


def logical_lines(tokens: Sequence[Token]) -> Iterator[Line]:
    nesting = _Nesting(tokens)
    line = Line(0, 0)
    for _, group in groupby((token for token in tokens if token.type != "NEWLINE"), lambda token: token.line):
        row = list(group)
        if nesting.brackets and nesting.shows_open_bracket(row):
            yield nesting.abandon_brackets(line)
        if not nesting.brackets:
            if nesting.shows_open_table(row):
                yield nesting.abandon_block()
            line = Line(len(nesting.blocks), len(nesting.blocks))
        for token in row:
            nesting.take(token, line, alone=len(row) == 1)
        if not nesting.brackets:
            yield line
    if nesting.brackets:
        yield nesting.abandon_brackets(line)
    while nesting.blocks:
        yield nesting.abandon_block()


def _starts_statement(row: Sequence[Token]) -> bool:
    return row[0].value in STATEMENT_WORDS and len(row) > 1 and row[1].type == "NAME"


class _Nesting:
    """What is open. `blocks` holds the brace of each table or loop, and whether it is a table's."""

    def __init__(self, tokens: Sequence[Token]) -> None:
        self.brackets: list[Token] = []
        self.blocks: list[tuple[Token, bool]] = []
        counts = Counter(token.value for token in tokens)
        self.lacking = {opener: counts[opener] - counts[closer] for opener, closer in CLOSERS.items()}

    def take(self, token: Token, line: Line, alone: bool) -> None:
        text = token.value
        if (
            text == "{"
            and not self.brackets
            and (line.tokens[-1].type in ENDS_OPERAND if line.tokens else alone)
        ):
            start = line.braces[-1] + 1 if line.braces else 0
            self.blocks.append((token, line.tokens[start : start + 1] != ["for"]))
            line.braces.append(len(line.tokens))
        elif text in CLOSERS:
            self.brackets.append(token)
        elif text in (")", "]", "}") and self.brackets:
            self.brackets.pop()
        elif text == "}" and self.blocks:
            self.blocks.pop()
            line.braces.append(len(line.tokens))
        line.tokens.append(token)
        line.after = len(self.blocks)

    def shows_open_bracket(self, row: Sequence[Token]) -> bool:
        opener = self.brackets[-1].value
        if _starts_statement(row) or (row[0].value == "}" and opener != "{"):
            return True
        return self.lacking[opener] > 0 and any(token.value in SIGNS for token in row)

    def shows_open_table(self, row: Sequence[Token]) -> bool:
        signs = SIGNS.intersection(token.value for token in row)
        if not (self.blocks and self.blocks[-1][1]) or "->" in signs:
            return False
        return _starts_statement(row) or (bool(signs) and self.lacking["{"] > 0)

    def abandon_brackets(self, line: Line) -> Line:
        line.unclosed = self.brackets[-1]
        while self.brackets:
            self.lacking[self.brackets.pop().value] -= 1
        return line

    def abandon_block(self) -> Line:
        self.lacking["{"] -= 1
        brace, _ = self.blocks.pop()
        return Line(len(self.blocks) + 1, len(self.blocks), unclosed=brace)
