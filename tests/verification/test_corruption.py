"""`verify` must notice a damaged network or module."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import trspn_dsl as trspn
from tests.strategies import specs
from trspn_dsl.codegen.pomdp import pomdp_source
from trspn_dsl.codegen.rspn import rspn_source
from trspn_dsl.rspn import proofs
from trspn_dsl.rspn.layers import Indicators, Pointers, SumLayer
from trspn_dsl.verification.checks import verify

# The axes have one size, so that swapping two of them changes no shape.
SPEC = """
hidden a, b : 1..3
observed y : 1..3
action act : bool
param sensor[1..3] : dist(1..3) = [[0.7, 0.2, 0.1], [0.1, 0.6, 0.3], [0.05, 0.15, 0.8]]
initial a ~ [0.5, 0.3, 0.2]
initial b ~ uniform
a | prev(a), prev(act) ~ {prev(a): 0.25 if prev(act) else 0.875, else: rest}
b | prev(b), a ~ softmax([0, prev(b) - 2 * a, a / 3])
y | b ~ sensor[b]
reward gain | a, act = a * act
"""


@pytest.fixture(scope="module")
def model():
    return trspn.loads(SPEC)


def failures(model, **parts):
    verification = verify(model, **parts)
    assert verification.ok == (not verification.failed)
    return {check.name for check in verification.failed}


def damaged(rspn, piece, number, *layers):
    """The network with `layers` in place of one layer."""
    old = getattr(rspn, piece).layers
    return replace(
        rspn, **{piece: replace(getattr(rspn, piece), layers=(*old[:number], *layers, *old[number + 1 :]))}
    )


def layer_of(rspn, piece, name):
    return next(
        (i, layer)
        for i, layer in enumerate(getattr(rspn, piece).layers)
        if getattr(layer, "rule", "") == name
    )


def each_edge(layer):
    """The layer's cells with an entry of its own for every edge."""
    sizes = (*layer.shape, layer.fan)
    index = np.array([layer.cells.at(edge) for edge in np.ndindex(sizes)]).reshape(sizes)
    return Pointers(tuple(range(len(sizes))), index)


def test_the_sound_network_passes_however_its_pointers_are_stored(model):
    rspn = model.rspn()
    number, layer = layer_of(rspn, "template", "a")
    assert each_edge(layer).index.size > layer.cells.index.size
    rspn = damaged(rspn, "template", number, replace(layer, cells=each_edge(layer)))
    assert {check.status for check in verify(model, rspn=rspn).checks} == {"passed"}


def test_one_untied_weight(model):
    number, layer = layer_of(model.rspn(), "template", "a")
    cells = each_edge(layer)
    cells.index.flat[4] = layer.cells.index.max() + 1
    assert "tied" in failures(
        model, rspn=damaged(model.rspn(), "template", number, replace(layer, cells=cells))
    )


def test_two_cells_tied_together(model):
    number, layer = layer_of(model.rspn(), "template", "b")
    index = layer.cells.index.copy()
    index[1, 0] = index[0, 0]
    rspn = damaged(model.rspn(), "template", number, replace(layer, cells=replace(layer.cells, index=index)))
    assert failures(model, rspn=rspn) == {"tied"}


def test_a_cell_twice_in_one_sum(model):
    number, layer = layer_of(model.rspn(), "top", "initial a")
    cells = replace(layer.cells, index=np.array([0, 1, 1]))
    rspn = damaged(model.rspn(), "top", number, replace(layer, cells=cells))
    assert failures(model, rspn=rspn) == {"tied", "normalised"}


def test_two_swapped_axes_of_a_table(model):
    number, layer = layer_of(model.rspn(), "template", "b")
    first, second, label = layer.cells.axes
    cells = replace(layer.cells, axes=(second, first, label))
    assert failures(model, rspn=damaged(model.rspn(), "template", number, replace(layer, cells=cells))) == {
        "tied"
    }


def test_two_swapped_axes_of_the_placeholders(model):
    layers = model.rspn().top.layers
    first, second, *others = layers[-1].below
    rspn = damaged(model.rspn(), "top", len(layers) - 1, replace(layers[-1], below=(second, first, *others)))
    assert failures(model, rspn=rspn) == {"tied"}


def test_a_dropped_indicator(model):
    number, _ = layer_of(model.rspn(), "template", "a")
    layer = model.rspn().template.layers[number + 1]
    leaves = Indicators("a", replace(layer.leaves.labels, index=np.array([0, -1, 2])))
    assert "complete" in failures(
        model, rspn=damaged(model.rspn(), "template", number + 1, replace(layer, leaves=leaves))
    )


def test_a_dropped_layer_of_indicators(model):
    number, _ = layer_of(model.rspn(), "template", "a")
    assert "complete" in failures(model, rspn=damaged(model.rspn(), "template", number + 1))


def test_a_leaf_that_is_there_twice(model):
    layers = model.rspn().bottom.layers
    again = replace(layers[-1], below=tuple(range(len(layers[-1].shape))))
    assert "decomposable" in failures(
        model, rspn=damaged(model.rspn(), "bottom", len(layers) - 1, again, layers[-1])
    )


@given(specs(), st.data())
def test_any_one_changed_pointer_of_any_network(text, data):
    rspn = trspn.loads(text).rspn()
    piece = data.draw(st.sampled_from(rspn.pieces))
    number = data.draw(st.integers(0, len(piece.layers) - 1))
    layer = piece.layers[number]
    owner = layer if isinstance(layer, SumLayer) else layer.leaves
    field = next(name for name in ("cells", "labels", "rows") if hasattr(owner, name))
    assume(pointers := getattr(owner, field))
    index = pointers.index.astype(int)
    index.flat[data.draw(st.integers(0, index.size - 1))] += data.draw(st.sampled_from([1, -1, 2]))
    changed = replace(owner, **{field: replace(pointers, index=index)})
    changed = changed if owner is layer else replace(layer, leaves=changed)
    assert list(proofs.untied(damaged(rspn, piece.name, number, changed)))


@pytest.mark.parametrize(
    ("old", "new"),
    [("[0.7, 0.2, 0.1]", "[0.7, 0.1, 0.2]"), ("0.875", "0.87501"), ("def e_step", "def no_step")],
)
def test_a_changed_rspn_module(model, old, new):
    source = rspn_source(model)
    assert old in source
    found = failures(model, sources={"rspn": source.replace(old, new)})
    assert found == {"enumeration = generated code", "flows = generated E-step"}


def test_a_changed_pomdp_module(model):
    source = pomdp_source(model).replace("[0.7, 0.2, 0.1]", "[0.7, 0.1, 0.2]")
    assert failures(model, sources={"pomdp": source}) == {"POMDP belief = RSPN filter"}
