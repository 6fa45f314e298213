import numpy as np
import pytest
from scipy.signal import lfilter

from lagwise.stats.regression import Regression
from lagwise.stats.unit_roots import level_chi2, long_run_relation
from lagwise.stats.windows import Timeline

ROWS = 200


@pytest.mark.parametrize(("root", "correlation", "trends"), [(1, 0, 0), (0, 0.9, 0), (0, -0.9, 1)])
def test_a_wandering_level_is_rejected_at_about_the_nominal_rate(root, correlation, trends):
    rng, statistics = np.random.default_rng(0), []
    for _ in range(800):
        steps, other = rng.standard_normal((2, ROWS))
        errors = correlation * steps + np.sqrt(1 - correlation**2) * other
        x, y = steps.cumsum(), lfilter([1], [1, -root], errors)
        fit = Regression(np.c_[x, y, np.arange(ROWS)][:-1, : 2 + trends], y[1:])
        statistics.append(fit.coefficients[0, 0] ** 2 / fit.covariance(robust=False)[0, 0])
    assert np.mean(np.array(statistics) > 3.84) > 0.12
    assert 0.02 < np.mean(level_chi2(np.array(statistics), correlation, trends) > 3.84) < 0.07


@pytest.mark.parametrize("causes", [1, 3])
def test_unrelated_walks_have_no_long_run_relation(causes):
    rng, timeline = np.random.default_rng(causes), Timeline.single(ROWS)
    tables = rng.standard_normal((300, ROWS, causes + 1)).cumsum(axis=1)
    found = [long_run_relation(table, timeline, 0, range(1, causes + 1)) for table in tables]
    assert 0.005 < np.mean([one is not None for one in found]) < 0.075


def test_the_relation_keeps_only_the_walks_that_matter():
    steps = np.random.default_rng(0).standard_normal((2000, 4))
    values = steps.cumsum(axis=0)
    values[:, 0] = lfilter([0, 0.2], [1, -0.8], 2 * values[:, 1] - values[:, 3] + steps[:, 0])
    found = long_run_relation(values, Timeline.single(2000), 0, [1, 2, 3], level=0.01)
    assert found.causes.tolist() == [1, 3]
    assert np.all(np.abs(found.coefficients - [2, -1]) < 3 * found.errors)
    assert found.speed == pytest.approx(0.2, abs=0.02)
