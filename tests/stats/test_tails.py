"""The small statistics, each against an independent implementation."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.tsa.stattools import adfuller

from lagwise.stats.dependence import correlation_tests, partial_correlations
from lagwise.stats.innovations import recent_power, volatility_weights
from lagwise.stats.scaling import normal_scores
from lagwise.stats.significance import benjamini_hochberg, log_coincidence_tail, log_f_tail
from lagwise.stats.unit_roots import dickey_fuller
from lagwise.stats.windows import Timeline


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_f_tail_equals_scipy_and_does_not_underflow():
    statistics = np.array([0.5, 4, 80])
    np.testing.assert_allclose(log_f_tail(statistics, 3, 200), stats.f.logsf(statistics, 3, 200))
    # With two degrees of freedom the tail is (1 + 2 F / d)^(-d / 2).
    assert log_f_tail(np.array(1e6), 2, 1000) == pytest.approx(-500 * np.log1p(2e3))


def test_benjamini_hochberg_equals_scipy(rng):
    p_values = rng.random(200) ** 3
    np.testing.assert_allclose(
        benjamini_hochberg(p_values), stats.false_discovery_control(p_values)
    )


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_dickey_fuller_equals_statsmodels(rng):
    walk = rng.standard_normal(300).cumsum()
    expected = adfuller(walk, maxlag=3, autolag=None)[0]
    assert dickey_fuller(walk, Timeline.single(300), 3)[0] == pytest.approx(expected)


def test_coincidences_follow_the_binomial():
    expected = np.log(2 * stats.binom.sf(2, 12, 0.01))
    assert log_coincidence_tail(np.full(12, 0.01), 3) == pytest.approx(expected)


def test_correlation_tests_hold_their_level_under_shared_volatility(rng):
    errors = rng.standard_normal((1000, 40)) * np.exp(0.7 * rng.standard_normal((1000, 1)))
    errors -= errors.mean(axis=0)
    correlation, p_values = correlation_tests(errors)
    np.testing.assert_allclose(correlation, np.corrcoef(errors.T), atol=1e-12)
    assert 0.03 < np.mean(p_values[np.triu_indices(40, 1)] < 0.05) < 0.07


def test_partial_correlation_of_a_chain_has_its_closed_form():
    chain = np.array([[1, 0.6, 0.36], [0.6, 1, 0.6], [0.36, 0.6, 1]])
    partial = partial_correlations(chain, 10**12)
    assert partial[0, 1:] == pytest.approx([0.6 / np.sqrt(1.36), 0], abs=1e-9)


def test_normal_scores_equal_scipy_ranks(rng):
    values = rng.integers(9, size=(50, 1)).astype(float)
    expected = stats.norm.ppf((stats.rankdata(values) - 0.5) / 50)
    np.testing.assert_allclose(normal_scores(values)[:, 0], expected - expected.mean())


def test_weights_appear_only_with_bursts_and_never_look_ahead(rng):
    steady = rng.standard_normal((600, 3))
    assert volatility_weights(steady[:, 0], recent_power(steady)) is None
    wild = steady * np.where(abs(np.arange(600) - 350) <= 50, 8, 1)[:, None]
    weights = volatility_weights(wild[:, 0], recent_power(wild))
    assert weights[350] < weights[200] / 10
    assert weights[300] > weights[200] / 2
