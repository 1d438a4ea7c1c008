"""The words of the language, for the checker and for editors."""

import json

STATEMENT_WORDS = (
    *("model", "horizon", "discount", "const", "domain", "hidden", "observed", "input", "action", "param"),
    *("initial", "observe", "require", "reward", "transition", "final", "for"),
)
KEYWORDS = (*STATEMENT_WORDS, "from", "cuts", "static", "default", "in", "if", "else", "and", "or", "not")
# No bare name or label may be one of these.
RESERVED = frozenset((*KEYWORDS, "true", "false", "t", "id", "let", "given", "stop", "_"))
# These mean something only in their own places, so a label may share their spelling.
BARE_WORDS = ("rest", "uniform")
TYPES = ("bool", "real", "count")
KINDS = ("real", "positive", "prob", "dist")
LAGS = ("prev", "last", "recent")

FUNCTIONS = {
    **dict.fromkeys(("exp", "log", "sqrt", "abs", "floor", "sigmoid", "logit", "succ", "pred"), ("x",)),
    **dict.fromkeys(("min", "max"), ("a", "b", "...")),
    "missing": ("parent",),
}
DISTRIBUTIONS = {
    "bernoulli": ("p",),
    "binomial": ("n", "p"),
    "softmax": ("scores",),
    "normal": ("mean", "sd"),
    "lognormal": ("mu", "sigma"),
    "gamma": ("shape", "rate"),
    "poisson": ("rate",),
    "negbinomial": ("mean", "size"),
    "mvnormal": ("mean", "covariance"),
}


def spelled(label: str) -> str:
    """A named label as a spec writes it: bare where that is allowed, and otherwise quoted."""
    bare = label.isidentifier() and label not in RESERVED and label not in BARE_WORDS
    return label if bare else json.dumps(label, ensure_ascii=False)
