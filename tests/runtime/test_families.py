"""Each family against scipy."""

import numpy as np
import pytest
from scipy import special, stats

from trspn_dsl.runtime import families
from trspn_dsl.runtime.composites import Density, Mixture, MvNormal
from trspn_dsl.runtime.history import summary_before
from trspn_dsl.runtime.special import log_gamma

PAIRS = [
    (families.Normal(3, 2), stats.norm(3, 2)),
    (families.LogNormal(1, 0.5), stats.lognorm(0.5, scale=np.e)),
    (families.Gamma(2.5, 0.3), stats.gamma(2.5, scale=1 / 0.3)),
    (families.Gamma(400, 8), stats.gamma(400, scale=1 / 8)),
    (families.Poisson(4), stats.poisson(4)),
    (families.Poisson(3000), stats.poisson(3000)),
    (families.NegBinomial(4, 2.5), stats.nbinom(2.5, 2.5 / 6.5)),
    (families.NegBinomial(40, 300), stats.nbinom(300, 300 / 340)),
    (families.Binomial(10, 0.3), stats.binom(10, 0.3)),
]
POINTS = np.array([0, 1, 3, 7, 10, 50, 3000.0])


@pytest.mark.parametrize("family, reference", PAIRS)
def test_density_cdf_moments_and_samples(family, reference):
    density = Density((), [(True, family)])
    expected = (reference.logpdf if hasattr(reference.dist, "pdf") else reference.logpmf)(POINTS)
    np.testing.assert_allclose(density.log_density(POINTS), expected, rtol=1e-11)
    np.testing.assert_allclose(density.cdf(POINTS), reference.cdf(POINTS), atol=1e-11)
    assert density.cdf([-np.inf, np.inf]).tolist() == [0, 1]
    np.testing.assert_allclose(density.moments(), reference.stats())
    draws = family.sample(np.random.default_rng(0), (20_000,))
    assert draws.mean() == pytest.approx(reference.mean(), abs=4 * reference.std() / 20_000**0.5)
    assert draws.std() == pytest.approx(reference.std(), rel=0.05)


def test_a_negative_binomial_of_huge_size_is_a_poisson():
    found = families.NegBinomial(4, 1e14).log_density(POINTS[:5])
    np.testing.assert_allclose(found, stats.poisson(4).logpmf(POINTS[:5]), atol=1e-11)


def test_log_gamma():
    x = np.geomspace(1e-8, 1e12, 200)
    np.testing.assert_allclose(log_gamma(x), special.gammaln(x), rtol=1e-14, atol=1e-14)


MEAN, COVARIANCE = np.array([1.0, -2, 0.5]), np.array([[2, 0.6, -0.4], [0.6, 1, 0.3], [-0.4, 0.3, 1.5]])


@pytest.mark.parametrize("kept", [[0, 1, 2], [0, 2], [1, 2], [1]])
def test_blank_members_are_marginalised(kept):
    x = np.where(np.isin(range(3), kept), [0.3, -1.0, 2.0], np.nan)
    expected = stats.multivariate_normal(MEAN[kept], COVARIANCE[np.ix_(kept, kept)]).logpdf(x[kept])
    assert MvNormal(*MEAN, *COVARIANCE.ravel()).log_density(*x[:, None]) == pytest.approx(expected)


def test_a_member_is_conditioned_on_the_others():
    recorded = (np.array(0.3), np.array(np.nan), np.array(2.0))
    slope = np.linalg.solve(COVARIANCE[np.ix_([0, 2], [0, 2])], COVARIANCE[[0, 2], 1])
    expected = MEAN[1] + slope @ ([0.3, 2.0] - MEAN[[0, 2]]), COVARIANCE[1, 1] - slope @ COVARIANCE[[0, 2], 1]
    assert MvNormal(*MEAN, *COVARIANCE.ravel()).member(1, recorded).moments() == pytest.approx(expected)


def test_a_mixture_draws_each_component_by_its_weight():
    mixture = Mixture([0.2, 0.5, 0.3], [families.Normal(mean, 0.1) for mean in (0, 1, 2)])
    draws = mixture.sample(np.random.default_rng(0), (20_000,))
    np.testing.assert_allclose(np.bincount(draws.round().astype(int)) / 20_000, [0.2, 0.5, 0.3], atol=0.015)


def test_summaries_of_the_past_stay_within_a_subject_and_survive_long_gaps():
    values = np.r_[1, np.nan, 4, np.full(5000, np.nan), 7, 9]
    lengths = np.array([5003, 2])
    recent, last = (summary_before(values, lengths, half_life) for half_life in (2, 0))
    np.testing.assert_allclose(recent[[0, 1, 2, 3, 5002, 5003, 5004]], [np.nan, 1, 1, 3, 3, np.nan, 7])
    np.testing.assert_allclose(last[[0, 2, 3, 5002, 5003, 5004]], [np.nan, 1, 4, 4, np.nan, 7])
