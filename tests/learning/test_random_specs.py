"""Whatever a spec holds, the score is the likelihood's slope and learning only climbs."""

import numpy as np
import pytest
from hypothesis import assume, given, settings

import trspn_dsl as trspn
from tests.learning.helpers import never_falls, with_values
from tests.strategies import specs
from trspn_dsl.learning.result import fit_as_given
from trspn_dsl.learning.uncertainty import score
from trspn_dsl.verification.samples import blanked, dataset_of, guess_params, whole_records


def example(text):
    """The model, the same with random values, and records of that with some cells blank."""
    rng, model = np.random.default_rng(0), trspn.loads(text)
    network = model.network
    truth = with_values(model, **guess_params(model, rng))
    chances = {name: 0.2 * network.is_finite(name) for name in network.named("observed")}
    chances |= dict.fromkeys(network.named("hidden"), 1.0)
    records = whole_records(network, truth.params, [1, 2, 4, 4] * 6, rng)
    return model, truth, dataset_of(network, [blanked(network, r, rng, chances, np.inf) for r in records])


def check_score(truth, data):
    fit = fit_as_given(truth, data, prior=0)
    task, theta = fit.task, fit.theta
    layout = task.problem.layout
    cells, partners, signs = layout.independent(theta, ~layout.cells(task.problem.stepwise))
    move = np.zeros(layout.size)
    move[cells] = 1e-6 * np.random.default_rng(0).normal(size=len(cells)) * theta[cells]
    np.add.at(move, partners, signs * move[cells])
    slope = (task.log_likelihood(theta + move) - task.log_likelihood(theta - move)) / 2
    assert score(task, theta, 1).gradient @ move == pytest.approx(slope, rel=1e-4, abs=1e-9)


@settings(max_examples=12)
@given(specs(unknowns=True, states=12))
def test_the_score_is_the_slope_and_steps_climb(text):
    model, truth, data = example(text)
    assume(model.unknowns)
    check_score(truth, data)
    assert never_falls(truth.fit(data, max_iter=1, prior=0))
    fit = model.fit(data, restarts=1, max_iter=5)
    assert never_falls(fit)
    assert fit.model.log_likelihood(data).sum() == pytest.approx(fit.log_likelihood)
