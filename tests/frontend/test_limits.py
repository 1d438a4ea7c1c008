import pytest

import trspn_dsl as trspn
from tests.frontend.oversized import BASE, OVERSIZED
from trspn_dsl.network.interpret import Context, amount
from trspn_dsl.syntax.formatter import format_spec


@pytest.mark.parametrize("name", OVERSIZED)
def test_an_oversized_spec_is_refused_with_its_line_and_cause(name):
    text, line, words = OVERSIZED[name]
    with pytest.raises(trspn.SpecError) as caught:
        trspn.loads(text)
    assert any(
        found.span.line == line and words in found.title + found.hint for found in caught.value.diagnostics
    )


def test_a_limit_can_be_lowered_and_raised():
    text = BASE + "for i in 1..30 {\nreward r = i\n}"
    with pytest.raises(trspn.SpecError, match="--limit expansion=N"):
        trspn.loads(text, limits={"expansion": 20})
    assert len(trspn.loads(text, limits={"expansion": 40}).network.rewards) == 30
    with pytest.raises(trspn.LimitError, match="spec_bytes"):
        trspn.loads(text, limits={"spec_bytes": 10})


def test_nesting_past_what_python_can_follow_is_still_an_error_of_ours():
    text = BASE + "reward r = " + "-" * 3000 + "t"
    with pytest.raises(trspn.SpecError, match="nests too deeply"):
        trspn.loads(text, limits={"nesting": 10**6})
    with pytest.raises(trspn.Error, match="nests too deeply"):
        format_spec(text, limits=trspn.limits.Limits(nesting=10**6))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("t" + " + t - 1" * 1000, 2 + 1000),
        ("t" + " * t / 2" * 500, 2),
        ("t == 0" + " or t == 1" * 500 + " or t == 2", 1),
        ("max(" + "1 - t, " * 500 + "t)", 2),
        ("exp(" * 45 + "t" + ") * 0" * 45, 0),
    ],
    ids=["sum", "product", "or", "max", "nested"],
)
def test_long_expressions_within_the_limits_keep_their_value(expression, expected):
    network = trspn.loads(f"{BASE}reward r = {expression}").network
    assert amount(network.rewards[0], Context(network, {}, t=2)) == expected


def test_a_long_chain_of_constants_needs_no_recursion():
    steps = "".join(f"const c{i} = c{i + 1} + 1\n" for i in range(1500))
    assert trspn.loads(f"{BASE}{steps}const c1500 = 0").network.constants["c0"] == 1500


def test_a_file_that_is_no_spec_stops_after_a_hundred_errors():
    with pytest.raises(trspn.SpecError, match="stopped after 100 errors") as caught:
        trspn.loads("1,2,3\n" * 1000)
    assert len(caught.value.diagnostics) == 101


@pytest.mark.parametrize("text", ["{{\n}\nh3|h1{", "w{{}->1}", b"observed x : bool"])
def test_what_the_fuzzer_found_is_an_error_of_ours(text):
    with pytest.raises(trspn.Error):
        trspn.loads(text)
