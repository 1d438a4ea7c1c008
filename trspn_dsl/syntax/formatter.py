"""The one layout of a spec. It keeps every comment, and the line breaks that stand inside brackets."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from lark import Token
from rich.cells import cell_len

from ..errors import Error, SpecError
from ..limits import Limits
from .lines import CLOSERS, ENDS_OPERAND, Line
from .parser import Parsed, open_text, parse

INDENT = "    "
# A row whose patterns and guard are wider than this does not push the arrows of the others along.
WIDEST_ALIGNED = 60


@dataclass
class Printed:
    """One line of the result. A table's row has its patterns and guard in `head`, and the rest in `code`."""

    indent: str = ""
    code: str = ""
    comment: str = ""
    head: str = ""
    table: int = 0


def format_spec(text: str, file: str = "model.dbn", limits: Limits | None = None) -> str:
    """Raises `SpecError` for syntax errors. Other faults do not keep a spec from being laid out."""
    limits = limits or Limits()
    before = _parsed(text, file, limits)
    printed = list(_printed(before.lines))
    _align_arrows(printed)
    result = "".join(_with_comments(printed))
    try:
        after = _parsed(result, file, Limits(spec_bytes=4 * len(result), nesting=limits.nesting))
        same = after.statements == before.statements and _comments(after) == _comments(before)
    except SpecError:
        same = False
    except RecursionError:
        raise Error(f"{file} nests too deeply to be formatted") from None
    if not same:
        raise Error(f"formatting would change the meaning of {file}, so it is left as it is; this is a bug")
    return result


def _parsed(text: str, file: str, limits: Limits) -> Parsed:
    report = open_text(file, text, limits)
    parsed = parse(report)
    if report.errors:
        raise SpecError(*report.diagnostics)
    return parsed


def _comments(parsed: Parsed) -> list[str]:
    return [token.rstrip() for line in parsed.lines for token in line.tokens if token.type == "COMMENT"]


def _pieces(line: Line) -> Iterator[tuple[list[Token], int]]:
    """The line cut at the braces of tables and loops, each piece with its change of depth."""
    cuts = sorted({0, *(at + 1 if line.tokens[at] == "{" else at for at in line.braces)})
    cuts = [at for at in cuts if at == 0 or (at < len(line.tokens) and line.tokens[at].type != "COMMENT")]
    for start, end in zip(cuts, [*cuts[1:], len(line.tokens)]):
        braces = [line.tokens[at].value for at in line.braces if start <= at < end]
        yield line.tokens[start:end], braces.count("{") - braces.count("}")


def _printed(lines: Iterable[Line]) -> Iterator[Printed]:
    depth, table, last_line, opened = 0, 0, 0, True
    for tokens, change in (piece for line in lines for piece in _pieces(line)):
        if (tokens[0].line or 0) > last_line + 1 and not opened and change >= 0:
            yield Printed()
        depth += min(change, 0)
        table += change != 0
        yield from _statement(tokens, INDENT * depth, table)
        depth += max(change, 0)
        last_line, opened = tokens[-1].line or 0, change > 0


def _statement(tokens: Sequence[Token], indent: str, table: int) -> Iterator[Printed]:
    """A statement or row. Each line that leaves brackets open indents those that follow by one step."""
    levels: list[int] = []
    previous: Token | None = None
    unary = False
    for _, group in groupby(tokens, lambda token: token.line):
        row = list(group)
        level = levels[-1] + (row[0] not in CLOSERS.values()) if levels else 0
        printed = Printed(indent + INDENT * level, table=table)
        if previous and previous.type in ENDS_OPERAND and row[0] not in (*CLOSERS.values(), ","):
            printed.indent += "  " * (row[0].type != "COMMENT")
        for token, following in zip(row, [*row[1:], None]):
            if token.type == "COMMENT":
                printed.comment = token.rstrip()
                continue
            if token == "," and following in CLOSERS.values():
                continue
            if token == "->" and row[0] is tokens[0]:
                printed.head, printed.code = printed.code, ""
            if printed.code and previous and not unary and _spaced(previous, token, inside=bool(levels)):
                printed.code += " "
            printed.code += token
            if token in CLOSERS:
                levels.append(level)
            elif token in CLOSERS.values() and levels:
                levels.pop()
            unary = token == "-" and (previous is None or previous.type not in ENDS_OPERAND)
            previous = token
        yield printed


def _spaced(previous: Token, token: Token, inside: bool) -> bool:
    if previous in CLOSERS or token in CLOSERS.values() or token == ",":
        return False
    if ".." in (previous, token):
        # `1. .. 3` would read as another number if it were closed up.
        return previous.endswith(".") if token == ".." else token.startswith(".")
    if token in ("(", "["):
        return previous.type not in ("NAME", "QMARK")
    return not (token == ":" and inside)


def _align_arrows(printed: Sequence[Printed]) -> None:
    for _, group in groupby((line for line in printed if line.head), lambda line: line.table):
        rows = list(group)
        widest = max((width for row in rows if (width := cell_len(row.head)) <= WIDEST_ALIGNED), default=0)
        for row in rows:
            row.code = f"{_padded(row.head, widest)} {row.code}"


def _padded(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))


def _with_comments(printed: Sequence[Printed]) -> Iterator[str]:
    """The comments that end neighbouring lines start in one column."""
    for trailing, group in groupby(printed, lambda line: bool(line.code and line.comment)):
        lines = list(group)
        widest = max(cell_len(line.indent + line.code) for line in lines) + 2 if trailing else 0
        for line in lines:
            yield f"{_padded(line.indent + line.code, widest)}{line.comment}\n"
