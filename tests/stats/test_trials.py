import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.signal import lfilter

import lagwise
from lagwise.stats.dependence import correlation_tests
from lagwise.stats.robust import trial_clusters


def test_many_trials_are_joined_and_few_are_not_used():
    assert trial_clusters(np.repeat(np.arange(29), 5)) == []
    clusters = trial_clusters(np.repeat(np.arange(250), 2))
    assert clusters[:2] == [slice(0, 6), slice(6, 12)]
    assert clusters[-1].stop == 500


def test_the_clustered_correlation_test_is_that_of_statsmodels():
    rng, trial = np.random.default_rng(0), np.repeat(np.arange(50), 100)
    x, noise = rng.standard_normal((2, len(trial)))
    errors = np.c_[x, rng.normal(0.1, 0.5, 50)[trial] * x + noise]
    fit = sm.OLS(errors.prod(axis=1), np.ones(len(trial))).fit(
        cov_type="cluster", cov_kwds={"groups": trial, "use_correction": False}
    )
    expected = stats.f(1, 49).sf(1.4 * fit.tvalues[0] ** 2)
    assert correlation_tests(errors, 1.0, trial_clusters(trial))[1][0, 1] == pytest.approx(expected)


@pytest.mark.parametrize("method", ["auto", "granger"])
@pytest.mark.parametrize(("shared", "dependent"), [(3, False), (60, True)])
def test_a_signal_that_a_few_trials_share_is_no_link(method, shared, dependent):
    a, b = np.random.default_rng(0).standard_normal((2, 60, 300))
    b[:shared] = lfilter([0.6, 0.5, 0.4, 0.4], 1, a[:shared]) + 0.2 * b[:shared]
    result = lagwise.discover(list(np.stack([a, b], axis=2)), method)
    assert result.matrix("selected").iloc[0, 1] == len(result.same_step) == dependent


def test_channels_whose_trials_are_shuffled_apart_do_not_oppose_each_other():
    rng = np.random.default_rng(0)
    shared = rng.standard_normal((30, 3000)) + 2 * rng.standard_normal(3000)
    a, b = shared + 0.2 * rng.standard_normal((2, 30, 3000))
    result = lagwise.discover(list(np.stack([a, np.roll(b, 1, axis=0)], axis=2)))
    assert result.same_step.empty and result.links.empty
