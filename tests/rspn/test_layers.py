import math
import random

import pytest
from hypothesis import given

import trspn_dsl as trspn
from tests import strategies
from trspn_dsl.rspn import proofs
from trspn_dsl.rspn.layers import Distributions, SumLayer
from trspn_dsl.rspn.sizes import parameter_counts, piece_size

PROOFS = (proofs.incomplete, proofs.undecomposable, proofs.unnormalised, proofs.untied)


def faults(rspn):
    return [fault for proof in PROOFS for fault in proof(rspn)]


@given(strategies.specs(unknowns=True))
def test_any_spec_gives_a_sound_network(text):
    assert faults(trspn.loads(text).rspn()) == []


def test_the_template_of_an_iohmm_is_that_of_the_paper(specs):
    rspn = trspn.load(specs / "iohmm.dbn").rspn()
    layers = [(type(layer).__name__, [str(held) for held in layer.context]) for layer in rspn.template.layers]
    assert rspn.interface == ("z",)
    assert layers == [
        ("SumLayer", ["prev(z)"]),
        ("ProductLayer", ["prev(z)", "u"]),
        ("SumLayer", ["prev(z)", "u"]),
        ("ProductLayer", ["u", "z"]),
        ("ProductLayer", ["u", "z"]),
    ]
    assert (rspn.top.inputs, rspn.top.outputs, rspn.bottom.outputs) == ((), ("z",), ())


def test_a_childless_variable_releases_its_parents():
    pairs = "".join(
        f"hidden h{i} : 1..3\nobserved o{i} : bool\nh{i} ~ ?\no{i} | h{i} ~ ?\n" for i in range(9)
    )
    assert piece_size(trspn.loads(pairs).rspn().template).width == 3


def test_the_last_slice_holds_no_indicator_that_nothing_reads():
    rspn = trspn.loads("hidden z : bool\ninitial z ~ ?\nz | prev(z) ~ ?").rspn()
    assert isinstance(rspn.template.layers[0], SumLayer)
    assert [type(layer.leaves) for layer in rspn.bottom.layers] == [Distributions]


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_statements_does_not_widen_a_tree(seed):
    lines = ["hidden n[1..127] : bool", "n[1] ~ ?", *(f"n[{i}] | n[{i // 2}] ~ ?" for i in range(2, 128))]
    random.Random(seed).shuffle(lines)
    assert piece_size(trspn.loads("\n".join(lines)).rspn().single).width <= 2**6


def test_a_network_far_too_wide_to_unroll_is_still_proved():
    grid = """
        const N = 70
        hidden a[1..N], b[1..N] : bool
        for i in 1..N {
            a[i] ~ ?
            b[i] | a[i], a[i % N + 1], a[(i + 8) % N + 1], a[(i + 29) % N + 1] ~ ?
        }
    """
    rspn = trspn.loads(grid).rspn()
    assert faults(rspn) == []
    with pytest.raises(trspn.LimitError, match="unrolled to 2 slices"):
        rspn.unroll(2)


def test_parameter_counts_follow_section_5_3_of_peek(specs):
    counts = parameter_counts(trspn.load(specs / "vsd.dbn").network)
    assert (counts.states, counts.action_sets) == (4**7 * 2**2, 2**6)
    assert counts.flat == 65536**2 * 64
    # size, pmart, res, shunt, pmhyp, fail, symp, cyan, death
    assert counts.factored == 32 + 64 + 16 + 64 + 64 + 32 + 16 + 8 + 64
    assert round(math.log10(counts.flat / counts.factored)) == 9
