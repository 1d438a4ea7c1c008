import itertools
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given

import trspn_dsl as trspn
from tests import strategies
from trspn_dsl.network.bound import Bound
from trspn_dsl.network.estimates import Estimates
from trspn_dsl.network.ir import Split
from trspn_dsl.network.mixtures import split_network
from trspn_dsl.rspn.layers import build_rspn
from trspn_dsl.rspn.nodes import Cell, Leaf, Product, Sum
from trspn_dsl.rspn.sizes import unrolled_size
from trspn_dsl.verification.samples import guess_params

HMM = """
hidden z : {a, b}
observed y : 0..1
initial z ~ uniform
z | prev(z) {
    a -> [0.9, 0.1]
    b -> [0.2, 0.8]
}
y | z {
    a -> [0.8, 0.2]
    b -> [0.3, 0.7]
}
"""


def guessed(bound):
    return Bound(bound.network, Estimates(guess_params(bound, np.random.default_rng(0))))


@given(strategies.specs(unknowns=True, states=12))
def test_explicit_nodes_are_complete_decomposable_and_normalised(text):
    rspn = build_rspn(guessed(trspn.loads(text)))
    for length in (1, 2, 3):
        graph, scopes = rspn.unroll(length), {}
        for node in graph.nodes:
            below = [scopes[child] for child in node.children]
            own = {(name, node.t) for name in node.variables} if isinstance(node, Leaf) else set()
            scopes[node] = own.union(*below)
            if isinstance(node, Sum):
                assert all(scope == scopes[node] for scope in below)
                assert math.isnan(sum(node.weights)) or sum(node.weights) == pytest.approx(1)
            if isinstance(node, Product):
                assert sum(map(len, below)) == len(scopes[node])
        assert sum(1 + len(node.children) for node in graph.nodes) == unrolled_size(rspn, length)


def test_the_values_of_all_records_sum_to_one():
    graph = trspn.loads(HMM).rspn().unroll(4)
    records = itertools.product((0, 1), repeat=4)
    assert sum(math.exp(graph.log_likelihood({"y": y})) for y in records) == pytest.approx(1)
    assert graph.log_likelihood({}) == pytest.approx(0)


def test_flows_give_the_published_posterior():
    flows = trspn.loads(HMM).rspn().unroll(4).flows({"y": [0, 1, 1, 0]})
    first = [
        sum(f for cell, f in slice_.items() if cell.rule == "y" and cell.parents == (0,))
        for slice_ in flows.slices
    ]
    assert first == pytest.approx([0.4579, 0.3089, 0.3374, 0.5890], abs=5e-5)
    assert sum(flow for cell, flow in flows.cells.items() if cell.rule == "z") == pytest.approx(3)


def test_copies_of_the_template_share_identifiers():
    graph = trspn.loads(HMM).rspn().unroll(6)
    copies = Counter(node.identifier for node in graph.nodes)
    assert {(key.piece, count) for key, count in copies.items()} == {
        ("top", 1),
        ("template", 4),
        ("bottom", 1),
    }
    sums = [node for node in graph.nodes if isinstance(node, Sum)]
    assert len({(node.identifier, node.cells) for node in sums}) == len({node.identifier for node in sums})


def test_inputs_are_conditioned_on():
    graph = trspn.loads("input u : 1..3\nobserved y : bool\ny | u ~ bernoulli(u / 4)").rspn().unroll(2)
    assert graph.log_likelihood({"u": [1, 3], "y": [True, False]}) == pytest.approx(math.log(0.25 * 0.25))
    with pytest.raises(trspn.DataError, match="u is conditioned on, so it needs one label in slice 1"):
        graph.log_likelihood({"u": [1, None]})


def test_each_cell_leads_to_its_parameters(specs):
    graph = trspn.load(specs / "vsd.dbn").rspn().unroll(2)
    closing = Cell("size", (2, 0), 0, t=1)
    weights = {
        cell: w for node in graph.nodes if isinstance(node, Sum) for cell, w in zip(node.cells, node.weights)
    }
    assert graph.parameters(closing) == (("closure", (2,)),)
    assert graph.parameters(Cell("size", (2, 1), 0, t=1)) == (("repair", (2,)),)
    assert graph.parameters(Cell("size", (2, 0), 3, t=1)) == ()
    assert weights[closing] == pytest.approx(0.025 * math.exp(-1 / 36))


def test_a_model_with_unknowns_unrolls_but_is_not_evaluated(specs):
    model = trspn.load(specs / "icu_trend.dbn")
    graph = model.rspn().unroll(2)
    assert all(map(math.isnan, next(n for n in graph.nodes if isinstance(n, Sum) and n.cells).weights))
    leaf = next(node for node in graph.nodes if isinstance(node, Leaf) and node.variables == ("hr",))
    read = graph.parameters(leaf)
    assert len(read) == 6 and {place for _, place in read} == {leaf.cell.parents}
    with pytest.raises(trspn.Error, match="unknown"):
        graph.log_likelihood({"vaso": [True, False]})


def test_a_split_leaf_is_a_sum_node():
    network = trspn.loads(
        "hidden z : bool\nobserved x : real\nz ~ [0.25, 0.75]\nx | z ~ normal(?, 1)"
    ).network
    bound = guessed(Bound(split_network(network, [Split("x", 0, (1,), 3)])))
    graph = build_rspn(bound).unroll(1)
    (mixture,) = (node for node in graph.nodes if isinstance(node, Sum) and node.mixture)

    def value(source):
        ((name, place),) = graph.parameters(source)
        return bound.params[name][place]

    def density(leaf):
        return math.exp(-((0.5 - value(leaf)) ** 2) / 2) / math.sqrt(math.tau)

    assert mixture.weights == pytest.approx([value(cell) for cell in mixture.cells])
    expected = 0.75 * sum(weight * density(leaf) for weight, leaf in zip(mixture.weights, mixture.children))
    assert graph.log_likelihood({"z": [True], "x": [0.5]}) == pytest.approx(math.log(expected))


@pytest.mark.parametrize("length", [0, -1, 2.5, "3", True, None])
def test_a_bad_length_is_an_error(length):
    with pytest.raises(trspn.Error, match="whole number of slices"):
        trspn.loads(HMM).rspn().unroll(length)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"w": [0, 1]}, "no variable called 'w'"),
        ({"y": [0]}, "y needs a list of 2 cells"),
        ({"y": [0, -1]}, "y in slice 1 is -1"),
        ([0, 1], "a record is a mapping"),
    ],
)
def test_a_bad_record_is_an_error(record, message):
    with pytest.raises(trspn.Error, match=message):
        trspn.loads(HMM).rspn().unroll(2).log_likelihood(record)


def test_nothing_flows_for_an_impossible_record():
    graph = trspn.loads("observed y : bool\ny = true").rspn().unroll(1)
    assert graph.log_likelihood({"y": [False]}) == -math.inf
    with pytest.raises(trspn.DataError, match="impossible"):
        graph.flows({"y": [False]})
