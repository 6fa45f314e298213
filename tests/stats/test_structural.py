import numpy as np
import pytest
from scipy.signal import lfilter

from lagwise.stats.windows import Timeline
from lagwise.structure.structural import fit_structure
from lagwise.structure.whittle import Layout, Likelihood
from lagwise.structure.window_covariance import WindowCovariance, geweke_parts

PAIR = np.array([[0, 1]])


def covariance(values, depth):
    timeline = Timeline.single(len(values))
    return WindowCovariance.of(values, timeline, timeline.rows(depth), depth)


def mixtures(rng, rows):
    sources = [lfilter([1], [1, -memory], rng.standard_normal(rows)) for memory in (0.8, 0.2)]
    return np.array(sources).T @ np.array([[1, 0.5], [0.6, 1]])


def test_geweke_parts_equal_those_of_plain_regressions():
    values = mixtures(np.random.default_rng(0), 300)
    now, past = values[2:], np.hstack([values[1:-1], values[:-2]])

    def errors(response, columns):
        design = np.c_[np.ones(len(past)), past[:, columns]]
        return now[:, response] - design @ np.linalg.lstsq(design, now[:, response])[0]

    a, b = errors(0, slice(None)), errors(1, slice(None))
    ratios = errors(1, [1, 3]).var() / b.var(), errors(0, [0, 2]).var() / a.var()
    expected = np.log([*ratios, 1 / (1 - np.corrcoef(a, b)[0, 1] ** 2)])
    assert geweke_parts(covariance(values, 2).blocks(PAIR))[0] == pytest.approx(expected, abs=1e-6)


def test_score_and_information_are_the_derivatives_of_the_deviance():
    layout, rng = Layout(observed=3, hidden=1, depth=1), np.random.default_rng(0)
    parameters = 0.15 * rng.standard_normal(layout.size)
    _, shocks, noise = layout.split(parameters)
    shocks[:], noise[:] = np.triu(shocks) + np.eye(4), 0.3
    free = np.flatnonzero(parameters)

    def slopes(function):
        steps = 1e-5 * np.eye(layout.size)[free]
        return np.array([function(parameters + h) - function(parameters - h) for h in steps]) / 2e-5

    observed = covariance(rng.standard_normal((200, 3)), 2).spectrum
    expected = slopes(lambda at: Likelihood(layout, at, observed).deviance / -2)
    fit = Likelihood(layout, parameters, observed)
    assert fit.score(free)[0] == pytest.approx(expected, abs=1e-6)
    # Where the data equal the model, the information is the curvature.
    curvature = slopes(lambda at: -Likelihood(layout, at, fit.implied).score(free)[0])
    assert fit.information(free) == pytest.approx(curvature, abs=1e-6)
    assert fit.score(free)[1] == pytest.approx(np.diag(curvature), abs=1e-6)


def test_the_slope_on_a_noisy_cause_is_not_attenuated():
    shocks, own, error = np.random.default_rng(0).standard_normal((3, 20_000))
    cause = lfilter([1], [1, -0.7], shocks)
    values = np.c_[cause + error, 0.6 * np.roll(cause, 1) + own]
    fit = fit_structure(covariance(values, 6), 0, np.full((3, 2, 2), 15.0), np.full((2, 2), 15.0))
    coefficients, _, noise = fit.layout.split(fit.parameters)
    assert coefficients[1] == pytest.approx(np.array([[0.7, 0], [0.6, 0]]), abs=0.03)
    assert noise[0] == pytest.approx(1, abs=0.1)
