"""The held-out test, the rules on top of it, and the screen."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.stats import t as student

import lagwise
from lagwise.method.neural.block import slope_test
from lagwise.method.neural.evidence import otsu_cut
from lagwise.method.neural.heads import Heads
from lagwise.method.neural.networks import MLP, WithSkip
from lagwise.method.neural.plan import InputColumns, InputScreen
from lagwise.prepare import Prepared, fit_preparation
from lagwise.stats.regression import Regression
from lagwise.stats.windows import Timeline


def test_the_slope_test_is_no_bolder_than_least_squares():
    rng = np.random.default_rng(0)
    controls, tested = np.c_[np.ones(400), rng.standard_normal((400, 3))], rng.standard_normal(400)
    target = 0.15 * tested + controls[:, 1] + rng.standard_normal(400)
    fit = sm.OLS(target, np.c_[tested, controls]).fit()
    log_p, correlation = slope_test(Regression(controls, target), tested)
    expected = student.logsf(fit.tvalues[0], fit.df_resid)
    assert expected - 1e-6 <= log_p < 0.8 * expected
    assert correlation == pytest.approx(fit.tvalues[0] / np.hypot(fit.tvalues[0], 395**0.5))
    assert slope_test(Regression(controls, target), -tested)[0] == 0


def test_a_contribution_is_shared_between_the_paths_by_their_variances():
    """The network gives relu(x), of variance (1 - 1/π) / 2, and the linear path x / 2 + y."""
    values, timeline = np.random.default_rng(0).standard_normal((2000, 3)), Timeline.single(2000)
    panel = lagwise.read(values)
    table = InputColumns.of(Prepared.of(fit_preparation(panel, False), panel))
    network = WithSkip(MLP(1), 1, 1)
    heads = Heads.of(network, 1, np.array([0]), np.arange(3)[None], table, timeline, "cpu")
    weights = {"input": [[[1, 0, 0]]], "skip": [[[0.5, 1, 0]]], "output": [[1]]}
    weights |= {"bias": [[0]], "bias_output": [[0]]}
    parameters = {name: np.array([one], dtype=np.float32) for name, one in weights.items()}
    bent = (1 - 1 / np.pi) / 2
    shares = heads.network_shares(parameters, timeline.rows(1), 3)
    np.testing.assert_allclose(shares, [[bent / (bent + 0.25), 0, np.nan]], atol=0.02)


def test_otsu_minimises_the_spread_within_the_classes():
    values = np.sort(np.random.default_rng(0).gamma(1, size=40))
    spreads = [k * values[:k].var() + (40 - k) * values[k:].var() for k in range(1, 40)]
    assert np.sum(values < otsu_cut(values)) == np.argmin(spreads) + 1


def test_the_screen_keeps_straight_bent_and_multiplied_causes():
    values = np.random.default_rng(0).standard_normal((1000, 200)).astype(np.float32)
    values[:, 0] += 0.3 * np.roll(values[:, 50], 3)
    values[:, 1] += 0.3 * np.roll(values[:, 60], 2) ** 2
    values[:, 2] += 1.5 * np.roll(values[:, 70], 1) * np.roll(values[:, 80], 2)
    timeline = Timeline.single(1000)
    reads, _ = InputScreen.of(values, timeline, timeline.rows(3), 3).choose(values, np.arange(3), 8)
    for kept, needed in zip(reads, ({0, 50}, {1, 60}, {2, 70, 80}), strict=True):
        assert len(set(kept)) == 8
        assert needed <= set(kept)
