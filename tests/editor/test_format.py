import json
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import trspn_dsl as trspn
from tests.conftest import ROOT
from tests.strategies import specs as random_specs
from trspn_dsl.syntax import formatter
from trspn_dsl.syntax.formatter import format_spec
from trspn_dsl.syntax.parser import grammar

UNTIDY = """

#  Heading   \t
hidden   a,b:{ x,y, }   # first
param p [ 1 .. 2 ]:prob=[ ? ( .5 ) ,1e-3]# second


for i in - 1 .. 1{ reward r|a=- i^- 2 -(- 1) }
( u,v )|b~mvnormal ( ?,? )
a|prev ( a ),b{

  x or y,_ if not(t<2)->{x:1}
        # between rows
  状態,_->[
  0.5,   # half
  0.25
  +0.25,
      ]
else->y

}"""
TIDY = """\
#  Heading
hidden a, b : {x, y}                  # first
param p[1..2] : prob = [?(.5), 1e-3]  # second

for i in -1..1 {
    reward r | a = -i ^ -2 - (-1)
}
(u, v) | b ~ mvnormal(?, ?)
a | prev(a), b {
    x or y, _ if not (t < 2) -> {x: 1}
    # between rows
    状態, _                  -> [
        0.5,  # half
        0.25
          + 0.25,
    ]
    else                     -> y
}
"""


def test_the_layout():
    assert format_spec(UNTIDY) == TIDY
    assert format_spec(TIDY) == TIDY
    assert format_spec("\ufeff" + UNTIDY.replace("\n", "\r\n")) == TIDY


@pytest.mark.parametrize(
    "text", ["", "# alone\n", "w {\n    {} -> 1\n}\n", "input x : 1. ..2\n", "x {  # open\n}\n"]
)
def test_odd_texts_are_kept(text):
    assert format_spec(text) == text


@pytest.mark.parametrize("path", sorted(ROOT.glob("specs/*.dbn")), ids=lambda path: path.stem)
def test_every_shipped_spec_is_formatted(path):
    text = path.read_text(encoding="utf-8")
    assert format_spec(text) == text


def scrambled(text, rng, comments):
    """The same tokens with other spaces between them; with `comments`, other line breaks too."""
    words, depth = [], 0
    for token in grammar().lex(text):
        if comments and (depth or token == "\n") and rng.random() < 0.2:
            words.append(f"# note {len(words)}\n")
        depth += (token in ("(", "[")) - (token in (")", "]"))
        words += [token, "" if token.type == "COMMENT" else rng.choice([" ", "   ", "\t"])]
    return "".join(words)


def meaning(text):
    network = trspn.loads(text).network
    tables = [*network.rules.values(), *network.rewards]
    cases = [(table.parents, [(c.patterns, c.guard, c.result) for c in table.cases]) for table in tables]
    return cases, {name: repr(parameter.value) for name, parameter in network.parameters.items()}


@given(random_specs(), st.integers())
def test_random_specs_keep_their_meaning_and_comments(text, seed):
    rng = random.Random(seed)
    assert format_spec(scrambled(text, rng, comments=False)) == format_spec(text)
    untidy = scrambled(text, rng, comments=True)
    tidy = format_spec(untidy)
    assert format_spec(tidy) == tidy
    assert re.findall(r"# note \d+", tidy) == re.findall(r"# note \d+", untidy)
    assert meaning(tidy) == meaning(text)


def test_a_layout_that_changes_the_meaning_is_not_written(trspnc, tmp_path, monkeypatch):
    path = tmp_path / "a.dbn"
    path.write_text("const K=1-2")
    monkeypatch.setattr(formatter, "_with_comments", lambda printed: ["const K = 1 + 2\n"])
    status, _, err = trspnc("fmt", path)
    assert (status, path.read_text()) == (1, "const K=1-2") and "change the meaning" in err


def test_the_command(trspnc, tmp_path):
    untidy, broken = tmp_path / "untidy.dbn", tmp_path / "broken.dbn"
    untidy.write_text("const K=1")
    broken.write_text("const K=(")
    status, out, _ = trspnc("fmt", "--check", "--json", untidy)
    assert (status, json.loads(out)["changed"], untidy.read_text()) == (1, [str(untidy)], "const K=1")
    assert "+const K = 1\n" in trspnc("fmt", "--diff", untidy)[1]
    status, _, err = trspnc("fmt", broken, untidy)
    assert (status, broken.read_text(), untidy.read_text()) == (1, "const K=(", "const K = 1\n")
    assert "broken.dbn:1:9" in err
    assert trspnc("fmt", "--check", untidy) == (0, "", "")
