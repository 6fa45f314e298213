import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.signal import lfilter

from lagwise.model.data import ModelData
from lagwise.model.dynamic import DynamicModel
from lagwise.model.estimates import response_curves
from lagwise.model.links import read_links
from lagwise.model.recursion import Recursion
from lagwise.model.responses import Impacts, Impulses
from lagwise.prepare import Prepared, fit_preparation
from lagwise.reading import as_panel
from lagwise.stats.terms import MEAN, SATURATING, SQUARE, Term, lagged_terms
from lagwise.stats.windows import Timeline


def predict(model, values):
    rows, inputs = np.arange(len(values)), model.inputs(np.empty((len(values), 0)))
    ahead = model.predict(values, inputs, Timeline.single(len(values)), rows)
    return np.where(rows[:, None] < model.lags, np.nan, ahead)


def model_data(**series):
    panel = as_panel(pd.DataFrame(series))
    return ModelData.of(Prepared.of(fit_preparation(panel, False), panel))


def persistent(rng, rows, root=0.8):
    return lfilter([1], [1, -root], rng.normal(size=rows))


def links_of(source, terms, effect=1):
    found = read_links(source.columns, [source.fit(effect, terms, selected=False)]).matrices(
        source.data.n_series
    )
    return {name: matrix[0, effect] for name, matrix in found.items()}


def test_an_equation_equals_statsmodels():
    rng = np.random.default_rng(0)
    x = 50 + 10 * persistent(rng, 300)
    y = 0.03 * np.roll(x, 2) + rng.normal(size=300)
    link = links_of(model_data(x=x, y=y), [Term(1, 1), Term(0, 2)])
    fit = sm.OLS(y[2:], sm.add_constant(np.c_[y[1:-1], x[:-2]])).fit()
    assert (link["lag"], link["sign"]) == (2, 1)
    assert link["slope"] == pytest.approx(fit.params[2], rel=1e-9)
    assert link["slope_high"] - link["slope"] == pytest.approx(1.968 * fit.HC3_se[2], rel=0.05)


def test_the_sign_and_lag_come_from_the_response():
    rng = np.random.default_rng(1)
    x = persistent(rng, 2000)
    # The coefficients are about -1, 0.9 at lag 1, and nothing else: the second only cancels.
    y = -np.roll(x, 1) + persistent(rng, 2000, 0.9)
    link = links_of(model_data(x=x, y=y), lagged_terms([0, 1], [1, 2, 3]))
    assert (link["lag"], link["sign"]) == (1, -1)
    # Here the response goes on growing after the only lag that acts.
    y = lfilter([0, 0, 0.5], [1, -1.5, 0.7], x) + lfilter(
        [1], [1, -1.5, 0.7], rng.normal(size=2000)
    )
    link = links_of(model_data(x=x, y=y), lagged_terms([0, 1], [1, 2, 3, 4]))
    assert (link["lag"], link["sign"]) == (2, 1)


def test_a_lag_that_takes_back_an_earlier_one_is_not_the_main_one():
    x, noise = np.random.default_rng(6).normal(size=(2, 2000))
    y = -np.roll(x, 2) + 1.1 * np.roll(x, 3) + noise
    link = links_of(model_data(x=x, y=y), [Term(0, 2), Term(0, 3)])
    assert (link["lag"], link["sign"]) == (2, -1)


def test_products_that_cancel_leave_a_link_its_sign():
    rng = np.random.default_rng(7)
    x, slow = rng.normal(size=3000), persistent(rng, 3000, 0.99) / 7
    y = np.roll(x * (-0.3 + slow - np.roll(slow, 1)), 1) + rng.normal(size=3000)
    terms = [Term(0, 1), Term.product((0, 1), (2, 1)), Term.product((0, 1), (2, 2))]
    assert links_of(model_data(x=x, y=y, slow=slow), terms)["sign"] == -1


def test_a_curved_link_has_its_average_slope_and_a_curve_on_the_users_axis():
    rng = np.random.default_rng(2)
    z = rng.normal(size=4000)
    y = 3 * np.tanh(2 * np.roll(z, 1)) + 0.5 * rng.normal(size=4000)
    source = model_data(x=100 + 5 * z, y=y)
    link = links_of(source, [Term(0, 1, SATURATING)])
    assert link["slope_low"] < np.mean(6 / np.cosh(2 * z) ** 2) / 5 < link["slope_high"]
    equation = source.fit(1, [Term(0, 1, SATURATING)])
    curve = response_curves(source.columns, [equation], np.ones((2, 2)), np.ones((2, 2), bool))
    assert curve["response"] == pytest.approx(3 * np.tanh(2 * (curve["value"] - 100) / 5), abs=0.2)
    assert np.all(curve["low"] <= curve["high"])
    even = links_of(model_data(x=z, y=np.roll(z, 1) ** 2 + y / 9), [Term(0, 1, SQUARE)])
    assert even["lag"] == 1
    assert np.isnan([even["sign"], even["slope"]]).all()


def test_a_same_step_loop_is_estimated_without_bias_and_simulated():
    rng = np.random.default_rng(3)
    same, values = np.array([[0, -0.6], [0.8, 0]]), np.zeros((6000, 2))
    for t in range(1, 6000):
        values[t] = np.linalg.solve(np.eye(2) - same, 0.7 * values[t - 1] + rng.normal(size=2))
    source = model_data(a=values[:, 0], b=values[:, 1])
    model = DynamicModel.fit(source, {0: [Term(0, 1), Term(1, 0)], 1: [Term(1, 1), Term(0, 0)]}, [])
    slopes = read_links(model.columns, model.equations).matrices(2)["slope"]
    assert [slopes[1, 0], slopes[0, 1]] == pytest.approx([-0.6, 0.8], abs=0.05)
    errors = model.errors_of(rng.standard_normal((30, 2, 400)))
    course = Recursion(model).run(np.zeros((1, 2, 400)), errors)
    assert course[10:].std(axis=(0, 2)) == pytest.approx([1, 1], abs=0.05)


def test_predictions_equal_the_fit_and_survive_the_arrays():
    rng = np.random.default_rng(4)
    source = model_data(
        x=persistent(rng, 200), y=persistent(rng, 200), k=rng.choice(list("abc"), 200)
    )
    terms = [Term(0, 1, MEAN), Term.product((0, 1), (1, 2)), Term(1, 1, SATURATING), Term(3, 2)]
    model = DynamicModel.fit(source, {1: terms}, exogenous=[0, 2])
    model = DynamicModel.from_arrays(source.arrays(model))
    ahead = predict(model, source.values)
    residuals = source.residuals(model.equations[1], np.arange(200))
    assert (source.values - ahead)[4:, 1] == pytest.approx(residuals[4:])
    assert all(200 not in array.shape for array in source.arrays(model).values())


def test_a_hidden_driver_is_followed_without_being_seen():
    rng = np.random.default_rng(5)
    driver = persistent(rng, 1500, 0.95) * 0.31
    series = {f"s{k}": np.roll(driver, k % 2) + 0.5 * rng.normal(size=1500) for k in range(6)}
    source = model_data(**series).with_hidden(driver[:, None])
    model = DynamicModel.fit(
        source, {k: [Term(6, k % 2)] for k in range(6)} | {6: [Term(6, 1)]}, []
    )
    unseen = np.c_[source.values[:, :6], np.full(1500, np.nan)]
    errors = predict(model, unseen) - unseen
    assert np.nanmean(errors[:, :6] ** 2) < 0.35
    assert not len(read_links(model.columns, model.equations).profile["cause"])


def test_bands_hold_a_random_walks_lasting_response():
    walks, held = np.random.default_rng(8).normal(size=(60, 200)).cumsum(axis=1), []
    for first in range(0, 60, 20):
        source = model_data(**{f"s{k}": walks[first + k] for k in range(20)})
        model = DynamicModel.assemble(
            source, [source.fit(k, [Term(k, 1)], selected=False) for k in range(20)], []
        )
        each = Impacts(np.arange(20), np.eye(20))
        bands = Impulses(model, each.causes, 10, 0).responses(each, np.ones(20))[0]
        held.extend((np.diag(bands[1, -1]) <= 1) & (np.diag(bands[2, -1]) >= 1))
    assert np.mean(held) > 0.88


def test_a_band_allows_for_a_link_that_was_narrowly_missed():
    x, noise = np.random.default_rng(9).normal(size=(2, 500))
    noise -= np.roll(x, 1) * (noise @ np.roll(x, 1)) / (x @ x)
    model = DynamicModel.fit(
        model_data(x=x, y=0.13 * np.roll(x, 1) + noise), {0: [], 1: [Term(1, 1)]}, []
    )
    first = Impacts(np.array([0]), np.eye(2, 1))
    bands = Impulses(model, first.causes, 1, 0).responses(first, np.ones(1))[0]
    response, low, high = bands[:, 1, 1, 0]
    assert response == 0
    assert -0.02 < low <= 0 < 0.13 < high


def test_a_slope_may_be_zero_if_its_lag_only_stands_in_for_another():
    rng = np.random.default_rng(10)
    x = persistent(rng, 500, 0.9)
    source = model_data(x=x, y=0.1 * np.roll(x, 1) + rng.normal(size=500))
    profile = read_links(source.columns, [source.fit(1, [Term(0, 2)])]).profile
    assert profile["slope_low"] <= 0 < profile["slope"]
    assert links_of(source, [Term(0, 2)])["slope_low"] > 0.03


def test_a_sum_of_collinear_lags_keeps_its_robust_error():
    rng = np.random.default_rng(11)
    x = lfilter([1], [1, -1.9, 0.95], rng.normal(size=400) * np.exp(persistent(rng, 400) / 3))
    terms = lagged_terms([0], [1, 2, 3])
    equation = model_data(x=x, y=x[::-1]).fit(0, terms, weights=np.ones(400), selected=False)
    fit = sm.OLS(x[3:], sm.add_constant(np.c_[x[2:-1], x[1:-2], x[:-3]])).fit()
    assert equation.covariance.sum() == pytest.approx(fit.cov_HC3[1:, 1:].sum(), rel=0.02)


def test_a_series_that_is_mostly_zero_has_a_stable_linear_model():
    rng, rain = np.random.default_rng(12), np.zeros(3000)
    for t in range(1, 3000):
        wet = rng.random() < (0.8 if rain[t - 1] else 0.01)
        rain[t] = wet * rng.exponential()
    source = model_data(rain=rain, y=rng.normal(size=3000))
    equation = source.fit(0, [Term(0, 1), Term(0, 1, SATURATING)], weights=np.ones(3000))
    model = DynamicModel.assemble(source, [equation], [])
    assert model.linearise()[1, 0, 0] == pytest.approx(source.columns.persistence[0], abs=0.15)
