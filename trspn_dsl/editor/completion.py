"""The words that may come next, for an editor to offer."""

from dataclasses import dataclass, field

from ..network.ir import Domain
from ..network.values import described
from ..syntax.parser import grammar
from ..syntax.vocabulary import BARE_WORDS, KEYWORDS, KINDS, STATEMENT_WORDS, TYPES, spelled
from .insight import SIGNATURES, Insight


@dataclass(frozen=True)
class Suggestion:
    """`sort` is that of a declared name, or "label", "function" or "keyword"."""

    text: str
    sort: str
    detail: str = field(default="", compare=False)


def suggestions(insight: Insight, line: int, column: int) -> list[Suggestion]:
    """The likeliest first. The line being typed seldom parses, so this reads its words alone."""
    lines = insight.symbols.report.lines
    typed = list(grammar().lex(lines[line - 1][: column - 1])) if line <= len(lines) else []
    if typed and typed[-1].type == "COMMENT":
        return []
    if typed and typed[-1].end_column == column and typed[-1].isidentifier():
        typed.pop()
    header = _table_header(insight, line)
    if not typed and header is None:
        return [*_names(insight, "variable"), *(Suggestion(word, "keyword") for word in STATEMENT_WORDS)]
    if typed[-2:] in (["prev", "("], ["last", "("], ["recent", "("]):
        return _names(insight, "variable")
    if typed[-1:] == [":"] and typed[0] in ("hidden", "observed", "input", "action", "param"):
        words = KINDS if typed[0] == "param" else TYPES
        return [*(Suggestion(word, "keyword") for word in words), *_names(insight, "domain", "constant")]
    near = [domain for word in [*reversed(typed), *(header or ())] for domain in insight.domains_of(word)]
    found = [
        *_labels(near),
        *_names(insight, "variable", "parameter", "constant", "domain"),
        *_labels([] if near else list(insight.all_domains())),
        *(Suggestion(name, "function", f"{name}({', '.join(parts)})") for name, parts in SIGNATURES.items()),
        *(Suggestion(word, "keyword") for word in ("true", "false", "t", *BARE_WORDS)),
        *(
            Suggestion(word, "keyword")
            for word in KEYWORDS
            if word not in STATEMENT_WORDS or word == "reward"
        ),
    ]
    return list(dict.fromkeys(found))


def _table_header(insight: Insight, line: int) -> list[str] | None:
    """The words of the header of the table that a line lies in."""
    header = None
    for earlier in insight.analysis.lines:
        if earlier.tokens and (earlier.tokens[0].line or 0) >= line:
            break
        if earlier.braces:
            header = [token.value for token in earlier.code] if earlier.after > earlier.before else None
    return None if header is None or header[0] == "for" else header


def _names(insight: Insight, *sorts: str) -> list[Suggestion]:
    return [
        Suggestion(name, sort, insight.declaration(name))
        for name, sort in insight.symbols.declared.items()
        if sort in sorts
    ]


def _labels(domains: list[Domain]) -> list[Suggestion]:
    named = [(domain, described(domain)) for domain in dict.fromkeys(domains) if domain.kind == "labels"]
    return [
        Suggestion(spelled(label), "label", detail) for domain, detail in named for label in domain.labels
    ]
