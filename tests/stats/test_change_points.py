import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.signal import lfilter

from lagwise.heterogeneity.change_points import change_p_value, find_levels, switching_p_value
from lagwise.heterogeneity.slopes import group_slopes, local_residuals, slope_departures


@pytest.mark.parametrize(("segments", "components"), [(2, 1), (8, 3), (40, 1)])
def test_the_test_for_change_holds_its_level(segments, components):
    rng = np.random.default_rng(0)
    weights = rng.uniform(1, 20, (2000, segments, components))
    estimates = 3 + rng.standard_normal(weights.shape) / np.sqrt(weights)
    weights[:, 2::5] = 0
    assert 0.01 < np.mean(change_p_value(estimates, weights) <= 0.05) <= 0.055


def test_two_segments_give_the_z_test_at_the_share_of_a_step():
    p_value = change_p_value(np.array([[0.0], [2.0]]), np.array([[4.0], [12.0]]))
    assert p_value == pytest.approx(2 * stats.norm.sf(2 / np.sqrt(1 / 4 + 1 / 12)) / 0.4)


@pytest.mark.parametrize(
    "pattern", ["0000011111", "0001000000000", "0101100101101001", "000111222000111"]
)
def test_levels_are_recovered(pattern):
    truth = np.array(list(pattern), dtype=int)
    estimates = 7 * truth[:, None] + np.random.default_rng(1).standard_normal((len(truth), 1))
    labels = find_levels(estimates, np.ones_like(estimates))
    assert ((labels[:, None] == labels) == (truth[:, None] == truth)).all()


def test_persistence_alone_is_no_agreement():
    rng, segments = np.random.default_rng(2), np.arange(40)
    step, later, blocks = (segments >= 12) * 1, (segments >= 19) * 1, segments // 10 % 2
    assert switching_p_value(step, step, rng) == pytest.approx(1 / 39, abs=0.01)
    assert switching_p_value(step, later, rng) > 0.2
    assert switching_p_value(blocks, blocks, rng) < 0.002


def test_local_slopes_are_each_segments_own_regression():
    x, z, noise = np.random.default_rng(3).standard_normal((3, 600))
    y = np.repeat([0.0, 0.2], 300) * x + z + noise * np.abs(x)
    bounds = np.array([0, 300, 598, 600])
    rest, freedom = local_residuals(np.column_stack([x, y]), z[:, None], bounds)
    slopes, weights = slope_departures(rest[:, :1], rest[:, 1:], bounds, freedom, lumpy=False)
    for segment, rows in enumerate([slice(0, 300), slice(300, 598)]):
        fit = sm.OLS(y[rows], sm.add_constant(np.column_stack([x, z])[rows])).fit(cov_type="HC1")
        assert slopes[segment].item() == pytest.approx(fit.params[1])
        assert weights[segment].item() ** -0.5 == pytest.approx(fit.bse[1], rel=0.15)
    assert weights[2].item() == 0


def test_the_variance_of_a_slope_follows_bartletts_formula():
    slow = lfilter([1], [1, -0.6], np.random.default_rng(4).standard_normal((40_000, 2)), axis=0)
    term, response = (slow / slow.std(axis=0)).T[:, :, None, None]
    weights = group_slopes(term, response, np.arange(0, 40_001, 500), np.full(80, 499), False)[1]
    assert np.mean(500 / weights) == pytest.approx(1.36 / 0.64, rel=0.1)
