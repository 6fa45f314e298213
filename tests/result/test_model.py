"""`result.model` of the methods that fit equations."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from statsmodels.tsa.api import VAR

import lagwise

CLASSICAL = lagwise.Granger(order=2, robust=False)


@pytest.fixture(scope="module")
def table():
    data = lagwise.simulate("var", series=3, rows=300, lags=2, seed=3).data.to_numpy()
    mixed = data @ [[1, 0.5, 0], [0, 1, 0.3], [0, 0, 1]] * [1, 50, 0.01] + [5, -300, 1]
    return pd.DataFrame(mixed, columns=list("abc"))


@pytest.fixture(scope="module")
def seasonal():
    steps, errors = np.random.default_rng(0).standard_normal((2, 410))
    clock = np.arange(410)
    sales = 500 + 0.5 * clock + 20 * np.roll(steps, 2) + 2 * errors + 40 * np.sin(clock * np.pi / 6)
    return pd.DataFrame({"push": steps, "sales": sales})


def test_the_model_equals_statsmodels(table):
    model, fit = lagwise.discover(table, CLASSICAL, adjust=False).model, VAR(table).fit(2)
    for ours, theirs in (("coefficient", fit.params), ("error", fit.stderr)):
        np.testing.assert_allclose(model.coefficients[ours], theirs.T.to_numpy().ravel(), rtol=1e-8)
    np.testing.assert_allclose(model.residual_covariance, fit.sigma_u, rtol=1e-8)
    by_equation = np.arange(21).reshape(7, 3)[1:].T.ravel()
    expected = fit.cov_params().to_numpy()[np.ix_(by_equation, by_equation)]
    np.testing.assert_allclose(model.covariance, expected, rtol=1e-7)
    np.testing.assert_allclose(model.covariance_of("b"), expected[6:12, 6:12], rtol=1e-7)
    np.testing.assert_allclose(model.predict(table)[2:], fit.fittedvalues, rtol=1e-8)
    np.testing.assert_allclose(model.forecast(6), fit.forecast(table.to_numpy(), 6), rtol=1e-8)


def test_simulated_paths_spread_as_the_forecast_errors_do(table):
    model, fit = lagwise.discover(table, CLASSICAL, adjust=False).model, VAR(table).fit(2)
    last = model.simulate(4, table, paths=4000).xs(4, level="step")
    np.testing.assert_allclose(last.var(), np.diag(fit.mse(4)[-1]), rtol=0.08)
    assert ((last.mean() - model.forecast(4).loc[4]).abs() < 0.06 * last.std()).all()
    pd.testing.assert_frame_equal(model.simulate(20, seed=1), model.simulate(20, seed=1))


@pytest.mark.parametrize("method", ["granger", "pairwise-granger", "toda-yamamoto"])
def test_a_saved_model_has_no_rows_and_goes_on_from_a_history(seasonal, method, tmp_path):
    past = seasonal[:400]
    result = lagwise.discover(past, method, out=tmp_path)
    ahead, loaded = result.model.forecast(10), lagwise.load(tmp_path)
    assert np.abs(ahead.sales[:2].to_numpy() - seasonal.sales[400:402]).max() < 8
    pd.testing.assert_frame_equal(loaded.model.forecast(10, past), ahead)
    pd.testing.assert_frame_equal(loaded.model.forecast(10, past[-30:], start=370), ahead)
    assert loaded.recent is None
    with pytest.raises(lagwise.SettingError, match="history="):
        loaded.model.forecast(2)
    with pytest.raises(lagwise.SettingError, match="start="):
        loaded.model.forecast(2, past[-30:])
    assert loaded.model.simulate(400).sales.mean() == pytest.approx(past.sales.mean(), abs=5)


def test_a_gap_in_the_last_row_is_forecast_first(table):
    model = lagwise.discover(table, CLASSICAL, adjust=False).model
    ragged = table.copy()
    ragged.iloc[-1] = np.nan
    np.testing.assert_allclose(model.forecast(1, ragged), model.forecast(2, table[:-1])[1:])


def test_controls_equal_statsmodels_exog(table):
    dummy = (np.arange(300) % 37 < 4) * 1.0
    data = table.assign(a=table.a + 3 * dummy)
    result = lagwise.discover(data.assign(d=dummy), CLASSICAL, controls="d", adjust=False)
    fit, rows = (
        VAR(data, exog=dummy).fit(2),
        result.model.coefficients.set_index(["effect", "term"]),
    )
    assert rows.coefficient["a", "d"] == pytest.approx(fit.params.a.iloc[1], rel=1e-8)
    assert rows.coefficient["a", "constant"] == pytest.approx(fit.params.a.iloc[0], rel=1e-8)
    expected = fit.forecast(data.to_numpy(), 2, exog_future=np.array([[1.0], [0.0]]))
    np.testing.assert_allclose(result.model.forecast(2, controls={"d": [1, 0]}), expected)
    np.testing.assert_allclose(result.model.predict(data.assign(d=dummy))[2:], fit.fittedvalues)


def test_categories_and_flags_are_forecast_and_drawn():
    rng = np.random.default_rng(0)
    drive = rng.standard_normal(500)
    state = pd.cut(np.roll(drive, 1), [-9, -0.5, 0.5, 9], labels=["low", "mid", "high"])
    frame = pd.DataFrame(
        {"drive": drive, "state": state.astype(str), "flag": rng.random(500) < 0.2}
    )
    model = lagwise.discover(frame, "granger").model
    assert np.mean(model.predict(frame).state.astype(str) == frame.state) > 0.7
    drawn = model.simulate(1500)
    assert set(drawn.state) == {"low", "mid", "high"}
    assert set(drawn.flag.round(9)) == {0, 1}
    assert drawn.flag.mean() == pytest.approx(frame.flag.mean(), abs=0.04)


@pytest.mark.parametrize("method", ["auto", "granger"])
def test_net_and_category_effects(method, tmp_path):
    rng = np.random.default_rng(0)
    promo, mode = rng.standard_normal(3000), rng.choice(list("abc"), 3000, p=[0.5, 0.3, 0.2])
    lift = np.select([mode == "b", mode == "c"], [2.0, -3.0])
    sales = np.convolve(promo, [0, 0.6, -0.5, -0.5])[:3000] + rng.standard_normal(3000)
    frame = pd.DataFrame({"promo": promo, "mode": mode, "sales": sales + np.roll(lift, 2)})
    result = lagwise.discover(frame, method, out=tmp_path)
    net, by_mode = result.details.net_effects.iloc[0], result.details.category_effects
    assert (net.cause, net.reverses_at) == ("promo", 2)
    assert net.net_low < -0.4 < net.net_high
    assert by_mode.category.tolist() == list("abc")
    assert by_mode.response.tolist() == pytest.approx([0, 2, -3] - lift.mean(), abs=0.1)
    assert result.details.lag_profiles.query("notable").lag.tolist() == [1, 2, 3]
    pd.testing.assert_frame_equal(lagwise.load(tmp_path).model.covariance, result.model.covariance)


@pytest.mark.parametrize("method", ["auto", "granger"])
def test_a_smooth_cause_has_a_clear_net_effect_though_its_delay_is_not_sure(method):
    shocks = np.random.default_rng(0).standard_normal((2, 400))
    rain = lfilter([1], np.poly([0.95, 0.6]), shocks[0]) / 8
    level = lfilter([1], [1, -0.5], 0.25 * np.r_[0, 0, rain[:-2]] + shocks[1])
    result = lagwise.discover(pd.DataFrame({"rain": rain, "level": level}), method)
    [link], [net] = result.links.itertuples(), result.details.net_effects.itertuples()
    assert link.slope_low <= 0 < net.net_low < 0.25 < net.net_high
    assert "The delay is not sure" in str(result) and "ver all its delays" in str(result)


def test_a_wild_reading_at_the_start_does_not_hide_the_start(seasonal):
    past = seasonal[:400].copy()
    past.loc[1, "push"] = 1e6
    model = lagwise.discover(past, "granger").model
    pd.testing.assert_frame_equal(model.forecast(2, past), model.forecast(2))
