"""Both highlighters are held to the words of the real grammar and checker."""

import json
import re
from importlib.resources import files

import pytest
from pygments.lexers import get_lexer_by_name
from pygments.token import Error, Keyword, Name, Number, Operator

from tests.conftest import ROOT
from trspn_dsl.editor.lexer import DbnLexer
from trspn_dsl.syntax import vocabulary
from trspn_dsl.syntax.parser import grammar

TEXTMATE = json.loads(files("trspn_dsl.grammar").joinpath("dbn.tmLanguage.json").read_text())["patterns"]
FUNCTIONS = (*vocabulary.FUNCTIONS, *vocabulary.DISTRIBUTIONS, *vocabulary.LAGS)
EXAMPLES = sorted([*ROOT.glob("specs/*.dbn"), *ROOT.glob("tests/frontend/good/*.dbn")])


def textmate(text):
    """TextMate's rule for plain patterns: the earliest match wins, and among those the first listed."""
    pattern = "|".join(f"({each['match']})" for each in TEXTMATE)
    return [(TEXTMATE[match.lastindex - 1]["name"], match[0]) for match in re.finditer(pattern, text)]


def pygments(text):
    return [(kind, word) for kind, word in DbnLexer().get_tokens(text) if word.strip()]


def test_the_keyword_list_is_the_grammars():
    words = {each.pattern.value for each in grammar().terminals if each.pattern.value.isalpha()}
    assert words == set(vocabulary.KEYWORDS)


def test_keywords():
    for word in vocabulary.KEYWORDS:
        assert pygments(word) == [(Keyword, word)]
        assert textmate(word)[0][0].startswith("keyword.")
        for name in (f"{word}_rate", f"my{word}", f"{word}é"):
            assert (pygments(name), textmate(name)) == ([(Name, name)], [("variable.other.dbn", name)])


def test_functions_and_types_are_plain_words_where_they_are_labels():
    for word in FUNCTIONS:
        assert (pygments(f"{word}(")[0][0], textmate(f"{word}(")[0][0]) == (
            Name.Builtin,
            "support.function.dbn",
        )
    for word in (*vocabulary.TYPES, *vocabulary.KINDS):
        assert (pygments(word)[0][0], textmate(word)[0][0]) == (Keyword.Type, "support.type.dbn")
    for word in ("normal", "positive"):
        assert (pygments(f"{word},")[0][0], textmate(f"{word},")[0][0]) == (Name, "variable.other.dbn")
    assert [kind for kind, _ in pygments("1..3")] == [Number, Operator, Number]


def test_the_textmate_grammar_lists_no_word_that_the_language_lacks():
    listed = {
        word
        for each in TEXTMATE
        for words in re.findall(r"\(\?:([a-z_|]+)\)", each["match"])
        for word in words.split("|")
    }
    others = (*vocabulary.TYPES, *vocabulary.KINDS, *vocabulary.BARE_WORDS, "true", "false", "t", "_")
    assert listed == {*vocabulary.KEYWORDS, *FUNCTIONS, *others}


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_both_cut_a_spec_into_the_parsers_tokens(path):
    text = path.read_text(encoding="utf-8")
    expected = [token.value for token in grammar().lex(text) if token.type != "NEWLINE"]
    assert [word for _, word in textmate(text)] == expected
    assert [word for kind, word in pygments(text) if kind is not Error] == expected


def test_the_grammar_folder_is_an_extension_that_names_its_grammar(specs):
    folder = specs.parent / "grammar"
    (grammar,) = json.loads((folder / "package.json").read_text())["contributes"]["grammars"]
    assert json.loads((folder / grammar["path"]).read_text())["scopeName"] == grammar["scopeName"]


def test_pygments_finds_the_lexer():
    assert isinstance(get_lexer_by_name("dbn"), DbnLexer)
