"""Fuzz the .dbn parser and checker, and with them the formatter and the editor's queries.

Most byte-level mutations are syntax errors, so half of the inputs swap whole words instead.
"""

import random
import re
from pathlib import Path

import atheris
from harness import LIMITS, SPECS, fuzz, text, trspn

from trspn_dsl.editor.completion import suggestions
from trspn_dsl.editor.insight import Insight
from trspn_dsl.limits import Limits
from trspn_dsl.network.build import analyse
from trspn_dsl.network.ir import Source
from trspn_dsl.network.rulecode import compiled_rules
from trspn_dsl.syntax import vocabulary
from trspn_dsl.syntax.formatter import format_spec

WORDS = [
    *sorted(vocabulary.RESERVED),
    *vocabulary.BARE_WORDS,
    *vocabulary.KINDS,
    *vocabulary.TYPES,
    *(f"{name}(" for name in (*vocabulary.FUNCTIONS, *vocabulary.DISTRIBUTIONS, *vocabulary.LAGS)),
    *("->", "..", "==", "<=", "?(", "1e308", '"'),
]
VALUES = [
    "?",
    "?(0.5)",
    "0",
    "1",
    "-1",
    "2",
    "0.5",
    "1e308",
    "t",
    "true",
    "rest",
    "uniform",
    "[]",
    "{}",
    '"a"',
]
SHAPES = ["({} if {} else {})", "({} + {})", "({} == {})", "({} or {})", "[{}, {}]", "{{{}: {}, else: {}}}"]
SHAPES += ["{}[{}]", "{}..{}", "?({})", "min({}, {})", "succ({})", "prev({})", "missing({})", "({} / {})"]
OPERAND = re.compile(r"(\w+(?:\.\d+)?|\?)")


def mutate(data: bytes, size: int, seed: int) -> bytes:
    rng = random.Random(seed)
    parts = OPERAND.split(text(data))
    places = [i for i in range(1, len(parts), 2) if parts[i] not in vocabulary.KEYWORDS]
    if not places or rng.random() < 0.5:
        return atheris.Mutate(data, size)
    operands = [rng.choice(VALUES) if rng.random() < 0.4 else parts[rng.choice(places)] for _ in range(3)]
    place = rng.choice(places)
    operands[rng.randrange(3)] = parts[place]
    parts[place] = rng.choice(SHAPES).format(*operands) if rng.random() < 0.5 else rng.choice(operands)
    return "".join(parts).encode()[:size]


def target(data: bytes) -> None:
    spec = text(data)
    analysis = analyse(Source("fuzz.dbn", spec), Limits.of(LIMITS))
    list(map(str, analysis.diagnostics))
    if analysis.network and not analysis.symbols.report.errors:
        compiled_rules(analysis.network)
    insight, rng = Insight(analysis), random.Random(data)
    place = rng.randint(1, spec.count("\n") + 1), rng.randint(1, 40)
    insight.hover(*place), insight.definition(*place), suggestions(insight, *place)
    try:
        formatted = format_spec(spec)
    except trspn.SpecError:
        return
    except trspn.Error as error:
        raise AssertionError("the formatter changed the meaning") from error
    assert format_spec(formatted) == formatted


examples = Path(__file__).parent.parent / "tests" / "frontend"
seeds = [path.read_bytes() for path in (*SPECS.glob("*.dbn"), *examples.glob("*/*.dbn"))]
fuzz(target, [seed for seed in seeds if len(seed) < 2000], WORDS, mutate)
