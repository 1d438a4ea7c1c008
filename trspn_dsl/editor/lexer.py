"""Highlighting for Pygments, and so for Sphinx, MkDocs and Jupyter. It is registered as `dbn`."""

from pygments.lexer import RegexLexer, words
from pygments.token import Comment, Error, Keyword, Name, Number, Operator, Punctuation, String, Whitespace

from ..syntax.vocabulary import BARE_WORDS, DISTRIBUTIONS, FUNCTIONS, KEYWORDS, KINDS, LAGS, TYPES

# As in the grammar, whatever is neither a space nor ASCII punctuation goes on a name.
LETTER = r"[^\s\x00-\x2f\x3a-\x40\x5b-\x5e\x60\x7b-\x7f]"
END = f"(?!{LETTER})"


class DbnLexer(RegexLexer):
    name = "DBN"
    aliases = ["dbn"]
    filenames = ["*.dbn"]
    mimetypes = ["text/x-dbn"]
    tokens = {
        "root": [
            (r"\s+", Whitespace),
            (r"#.*", Comment.Single),
            (r'"(?:[^"\\\n]|\\.)*"', String.Double),
            (r"\.\.|->|[=!<>]=|[-+*/%^<>=~|]", Operator),
            (r"(?:[0-9]+(?:\.(?!\.)[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?", Number),
            (words(KEYWORDS, suffix=END), Keyword),
            (words(("true", "false"), suffix=END), Keyword.Constant),
            (words(("t", "_", *BARE_WORDS), suffix=END), Name.Builtin.Pseudo),
            (r"\?", Name.Builtin.Pseudo),
            (words((*FUNCTIONS, *DISTRIBUTIONS, *LAGS), suffix=r"(?=\s*\()"), Name.Builtin),
            # Before these signs the word is a label or a variable, as in {positive, negative}.
            (words({*TYPES, *KINDS}, suffix=END + r"(?!\s*(?:[,:|~})]|->))"), Keyword.Type),
            (f"{LETTER}+", Name),
            (r"[()\[\]{},:]", Punctuation),
            (r".", Error),
        ]
    }
