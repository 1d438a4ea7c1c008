"""What to say about a token that the grammar did not expect."""

import unicodedata
from collections.abc import Sequence
from itertools import pairwise

from .builder import Placed
from .codes import Code
from .reporting import Fault
from .vocabulary import KEYWORDS, STATEMENT_WORDS
from .wording import listed, nearest

# What people bring from other languages and from word processors.
HABITS = {
    **dict.fromkeys("'‘’“”„`", 'quote a label with straight double quotes, as in "very high"'),
    **dict.fromkeys("−–—", "write a plain `-`"),
    **dict.fromkeys("×·", "write `*`"),
    '"': "close the quotes on the same line",
    "&": "write `and`",
    "!": "write `not`",
    ";": "put each statement or row on a line of its own",
    "\\": "a line continues only inside brackets, so put the expression in ( )",
    "→": "write `->`",
    "≤": "write `<=`",
    "≥": "write `>=`",
    "≠": "write `!=`",
    "\0": "save the file as UTF-8 text",
}
PAIRS = {
    ("*", "*"): "write `^` for a power",
    ("/", "/"): "write floor(a / b) to divide and round down; a comment starts with `#`",
    ("|", "|"): "write `or`",
    ("=", ">"): "write `->` before a row's result",
    **{("%", end): "`%` is the remainder; write 5% as 0.05" for end in ",)]}\n"},
    **{("in", bracket): "write `x == a or x == b`, or in a table the pattern `a or b`" for bracket in "([{"},
}
SHAPES = {
    "model": "model NAME",
    "horizon": "horizon 24",
    "discount": "discount 0.95",
    "const": "const K = 8",
    "domain": "domain Grade = {mild, severe}",
    "param": "param NAME[AXES] : KIND = VALUE",
    "observe": "observe size if prev(echo)",
    "require": "require surg + cath <= 1",
    "reward": "reward NAME | PARENTS = VALUE",
    "transition": "transition reward NAME | PARENTS = VALUE",
    "final": "final reward NAME | PARENTS = VALUE",
    "for": "for i in 1..N { ... }",
    **{role: f'{role} NAME : TYPE from "column" cuts [1, 2]' for role in ("hidden", "observed")},
    "input": 'input NAME : TYPE from "column" cuts [1, 2] static default VALUE',
    "action": 'action NAME : TYPE from "column" cuts [1, 2] default VALUE',
}
EXPECTED = {
    "COLON": "`:`",
    "COMMA": "`,`",
    "VBAR": "`|`",
    "TILDE": "`~`",
    "EQUAL": "`=`",
    "ARROW": "`->`",
    "LBRACE": "`{`",
    "RPAR": "`)`",
    "RSQB": "`]`",
    "RBRACE": "`}`",
    "ELSE": "`else`",
    "IN": "`in`",
    "NEWLINE": "the end of the line",
}


def unexpected(tokens: Sequence[Placed], position: int, accepted: set[str], in_block: bool) -> Fault:
    """`tokens` is one logical line with its line end, and `accepted` the terminals that could have come."""
    token, first = tokens[position], tokens[0].value
    before = tokens[position - 1].value if position else ""
    after = tokens[position + 1].value if position + 1 < len(tokens) else ""
    if token.type == "STRAY":
        return _stray(token)
    if token.value in KEYWORDS and "NAME" in accepted and after in (*",:|~=}])\n", "->", "or", "=="):
        return _reserved(token)
    if position == 1 and first in KEYWORDS and token.value in (*",|~", "->"):
        return _reserved(tokens[0])
    found = "the end of the line" if token.type == "NEWLINE" else f"`{token[:40]}`"
    title = f"expected {_expected(accepted, position)}, but found {found}"
    hint = PAIRS.get((before, token.value)) or PAIRS.get((token.value, after))
    if not hint and position == 1 and tokens[0].type == "NAME" and token.type in ("NAME", "NUMBER"):
        hint = nearest(first, STATEMENT_WORDS)
    return Fault(Code.SYNTAX, token.span, title, hint or _advice(tokens, position, accepted, in_block))


def _advice(tokens: Sequence[Placed], position: int, accepted: set[str], in_block: bool) -> str:
    token, first = tokens[position], tokens[0].value
    if token.value == "=" and {"COMMA", "RPAR"} <= accepted:
        return "arguments have no names, as in normal(0, 1); write `==` to compare"
    if token.value == "=" and "COMPARE" in accepted and "EQUAL" not in accepted:
        return "write `==` to compare" + ", and `->` before a row's result" * ("ARROW" in accepted)
    if token.type == "NEWLINE" and "NUMBER" in accepted and position > 2:
        return "a line continues only inside brackets, so put the expression in ( )"
    if position == 0 and token.value == "{":
        return "put the `{` at the end of the line before"
    if position == 0 and token.value in (")", "]", "}"):
        return "no bracket is open here"
    words = [part.value for part in tokens[:position]]
    if "->" not in words and {("~", "{"), ("=", "{")} & set(pairwise(words)) and token.value in ("->", "_"):
        return "a table's `{` follows the parents directly, and a map's entries are `label: probability`"
    if first == "let":
        return "name a number with `const` or `param`, and a value that reads parents with a hidden variable"
    if first in SHAPES:
        return f"the form is `{SHAPES[first]}`"
    if "ARROW" in accepted or any(part.value == "->" for part in tokens) or (in_block and position == 0):
        return "a row is `PATTERNS -> RESULT`, `PATTERNS if GUARD -> RESULT` or `else -> RESULT`, one a line"
    return "a rule is `x | PARENTS ~ DISTRIBUTION`, `x | PARENTS = VALUE` or `x | PARENTS { ROWS }`"


def _expected(accepted: set[str], position: int) -> str:
    if position == 0:
        return "a statement" if "HIDDEN" in accepted else "a row"
    if "NAME" in accepted:
        return "a value" if "NUMBER" in accepted else "a name"
    if accepted == {"STRING"}:
        return "quoted text"
    return listed((words for name, words in EXPECTED.items() if name in accepted), " or ") or "an operator"


def _reserved(token: Placed) -> Fault:
    hint = f'choose another name; as a label, write "{token}" in quotes'
    return Fault(Code.RESERVED, token.span, f"`{token}` is a reserved word", hint)


def _stray(token: Placed) -> Fault:
    odd = next((c for c in token if not f"a{c}".isidentifier()), token[0])
    shown = f"`{odd}`" if odd.isprintable() else f"U+{ord(odd):04X} {unicodedata.name(odd, '')}".strip()
    hint = HABITS.get(odd, "a name has letters, digits and `_`; a label in double quotes may be any text")
    return Fault(Code.BAD_TEXT, token.span, f"the character {shown} cannot stand here", hint)
