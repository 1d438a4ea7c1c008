"""Text to statements. A faulty line is reported and stepped over, so one run finds every syntax error."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

from lark import Lark, Token, UnexpectedToken
from lark.lark import PostLex
from lark.parsers.lalr_interactive_parser import InteractiveParser

from ..errors import Error, Span
from ..limits import Limits
from .builder import Builder, Placed
from .codes import Code
from .lines import CLOSERS, Line, logical_lines
from .mistakes import unexpected
from .reporting import Fault, Reporter
from .tree import Node, children


@dataclass
class Parsed:
    """`unread` holds the words of statements that could not be parsed, which may have declared anything."""

    statements: list[Node] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    unread: set[str] = field(default_factory=set)


class _KeepAll(PostLex):
    """Lark drops the terminals that no rule takes, unless a post-lexer asks for them."""

    always_accept = ("COMMENT", "STRAY")

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        return stream


@cache
def grammar() -> Lark:
    text = files("trspn_dsl.grammar").joinpath("dbn.lark").read_text(encoding="utf-8")
    return Lark(
        text, parser="lalr", lexer="basic", keep_all_tokens=True, transformer=Builder(), postlex=_KeepAll()
    )


def normalised(text: str) -> str:
    """The text as it is read from a file: no byte-order mark, and one kind of line end."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def open_text(file: str, text: str, limits: Limits) -> Reporter:
    if not isinstance(text, str):
        raise Error(f"the text of a spec must be a str, not {type(text).__name__}")
    size = len(text.encode(errors="replace"))
    limits.require("spec_bytes", size, f"{file} has {size:,} bytes")
    return Reporter(file, normalised(text), limits)


def parse(report: Reporter) -> Parsed:
    parsed = Parsed()
    statement: list[Line] = []
    for line in logical_lines(list(grammar().lex(report.text))):
        parsed.lines.append(line)
        if statement or line.code:
            statement.append(line)
        if statement and line.after == 0:
            node = _statement(statement, report)
            if node:
                parsed.statements.append(node)
            else:
                parsed.unread.update(token.value for line in statement for token in line.code)
            statement = []
    return parsed


def _statement(lines: list[Line], report: Reporter) -> Node | None:
    parser = grammar().parse_interactive("")
    failed, depth = False, 0
    for line in lines:
        # After a fault in a line that opens or closes a table or loop, the parser is not where the text is.
        if not line.unclosed and (line.before != depth or not line.code):
            continue
        before = parser.copy(deepcopy_values=False)
        try:
            _feed(parser, line, report)
            depth = line.after
        except Fault as fault:
            report.add(fault.code, fault.span, fault.title, fault.hint)
            failed, parser = True, before
            depth = depth if line.after >= depth else -1
    if not failed:
        with report.attempt():
            (node,) = parser.feed_eof()
            if sum(len(line.tokens) for line in lines) > report.limits.nesting:
                _check_depth(node, report)
            return node
    return None


def _feed(parser: InteractiveParser, line: Line, report: Reporter) -> None:
    if bracket := line.unclosed:
        title, hint = f"this `{bracket}` is never closed", f"add the `{CLOSERS[bracket]}` that ends it"
        raise Fault(Code.UNCLOSED, _placed(bracket, report.file).span, title, hint)
    tokens = [_placed(token, report.file) for token in line.code]
    last = tokens[-1].span
    tokens.append(_placed(Token("NEWLINE", "\n", line=last.line, column=last.end_column), report.file))
    depth = line.before
    for position, token in enumerate(tokens):
        depth += (token.value in CLOSERS) - (token.value in (")", "]", "}"))
        report.require("nesting", depth, token.span, "brackets nest too deeply here")
        try:
            parser.feed_token(token)
        except UnexpectedToken:
            raise unexpected(tokens, position, parser.accepts(), line.before > 0) from None


def _placed(token: Token, file: str) -> Placed:
    placed = Placed("STRAY" if token.type == "NAME" and not token.isidentifier() else token.type, token.value)
    line, column = token.line or 1, token.column or 1
    placed.span = Span(file, line, column, line, column + len(token))
    return placed


def _check_depth(statement: Node, report: Reporter) -> None:
    """Later stages recurse over the tree. A statement's own structure takes its first few levels."""
    level, depth = [statement], -5
    while level:
        report.require("nesting", depth, level[0].span, "this expression nests too deeply")
        level, depth = [child for node in level for child in children(node)], depth + 1
