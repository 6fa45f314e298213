"""Forecasts from a fitted result, in the user's units."""

import json
import tarfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lagwise

ROWS = 600


@cache
def table():
    """A random walk, a series with a trend that follows its steps, and one with a season."""
    steps, errors, other = np.random.default_rng(0).standard_normal((3, ROWS + 10))
    clock = np.arange(ROWS + 10)
    return pd.DataFrame(
        {
            "walk": 1e6 + np.cumsum(steps),
            "sales": 500 + 0.5 * clock + 20 * np.roll(steps, 2) + 2 * errors,
            "heat": 1e-3 * (10 * np.sin(2 * np.pi * clock / 12) + other),
        }
    )


@cache
def fitted(method="cmlp"):
    return lagwise.discover(table()[:ROWS], method, max_lag=3)


@pytest.mark.parametrize("method", ["var-lasso", "cmlp", "clstm"])
def test_forecasts_carry_on_in_the_users_units(method):
    ahead, true = fitted(method).model.forecast(10), table()[ROWS:].set_axis(range(1, 11))
    misses = (ahead - true).abs()
    assert list(ahead.columns) == ["walk", "sales", "heat"]
    assert misses.sales[:2].max() < 8
    assert misses.heat.max() < 4e-3
    assert abs(ahead.walk[1] - table().walk[ROWS - 1]) < 0.6


def test_a_saved_model_holds_no_rows_and_forecasts_the_same(tmp_path):
    fitted().save(tmp_path / "out")
    again, past = lagwise.load(tmp_path / "out").model, table()[:ROWS]
    pd.testing.assert_frame_equal(again.forecast(3, past), fitted().model.forecast(3, past))
    with pytest.raises(lagwise.SettingError, match="history="):
        again.forecast(3)
    (arrays,) = (tmp_path / "out").rglob("*.npz")
    assert not any(name.startswith(("recent", "first_row")) for name in np.load(arrays))


@pytest.mark.parametrize("method", ["var-lasso", "cmlp", "clstm", "gcgan", "crvae", "tcdf"])
def test_a_format_1_folder_forecasts_as_it_did(method, tmp_path):
    """The archive was written by the first release, and is never rewritten."""
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    result = lagwise.load(tmp_path / method)
    expected = json.loads((tmp_path / "forecasts.json").read_text())[method]
    np.testing.assert_allclose(result.model.forecast(3), expected, atol=1e-3)
    assert result.links[["cause", "effect"]].values.tolist() == [["walk", "sales"]]
    assert len(result.details.training_curves)
    # That format kept the last rows, which a new save does not pass on.
    result.save(tmp_path / "again")
    again = lagwise.load(tmp_path / "again")
    assert not {"first_row", "recent.levels"} & set(again.arrays)


def test_the_errors_have_their_size_in_the_users_units():
    spreads = np.sqrt(np.diag(fitted().model.residual_covariance))
    np.testing.assert_allclose(spreads, [1, 2, 1e-3], rtol=0.2)


def test_the_lasso_gives_slopes_from_its_model():
    result = fitted("var-lasso")
    (link,) = result.links.itertuples()
    assert (link.cause, link.effect, link.lag, link.sign) == ("walk", "sales", 2, 1)
    assert link.slope_low < 20 < link.slope_high < link.slope_low + 1
    assert link.slope in result.model.coefficients.coefficient.map(pytest.approx).tolist()


def test_a_history_continues_the_clock():
    model, past = fitted().model, table()[:ROWS]
    for ahead in (model.forecast(3, past), model.forecast(3, past[-50:], start=ROWS - 50)):
        pd.testing.assert_frame_equal(ahead, model.forecast(3), rtol=1e-6)
    with pytest.raises(lagwise.SettingError, match="start="):
        model.forecast(3, past[-50:])


def test_predictions_use_only_earlier_rows():
    model, changed = fitted().model, table().copy()
    changed.loc[300:, "walk"] += 5
    before, after = model.predict(table()), model.predict(changed)
    pd.testing.assert_frame_equal(before[:301], after[:301])
    assert (before.sales - table().sales)[5:].std() < 3


def test_a_categorical_effect_is_found_and_forecast():
    drive = np.random.default_rng(0).standard_normal(400)
    state = pd.cut(np.roll(drive, 1), [-9, -0.5, 0.5, 9], labels=["low", "mid", "high"])
    frame = pd.DataFrame({"drive": drive, "state": state.astype(str)})
    result = lagwise.discover(frame, "cmlp", max_lag=3)
    assert result.links[["cause", "effect", "lag"]].values.tolist() == [["drive", "state", 1]]
    assert pd.isna(result.links.sign[0])
    assert np.mean(result.model.predict(frame).state.astype(str) == frame.state) > 0.9


def test_flags_and_arrays_serve_as_history():
    rng = np.random.default_rng(0)
    flag, word = rng.random(400) < 0.5, rng.choice(["off", "on"], 400)
    level = 3 * np.roll(flag, 1) + 5 * np.roll(word == "on", 1) + rng.standard_normal(400) / 10
    frame = pd.DataFrame({"flag": flag, "word": word, "level": level})
    model = lagwise.discover(frame, "cmlp", max_lag=3).model
    assert (model.predict(frame).level - level).std() < 0.3
    pd.testing.assert_frame_equal(model.forecast(1, frame.to_numpy()), model.forecast())


def test_what_cannot_be_forecast_is_explained():
    model, past = fitted().model, table()[:ROWS]
    with pytest.raises(lagwise.DataError, match="lacks heat"):
        model.forecast(1, past.drop(columns="heat"))
    with pytest.raises(lagwise.DataError, match="Row 1 of 'heat'"):
        model.forecast(1, past.assign(heat="warm"))
    with pytest.raises(lagwise.DataError, match="at least"):
        model.forecast(1, past[:2])
    with pytest.raises(lagwise.DataError, match="oldest row first"):
        model.forecast(1, past.assign(day=pd.date_range("2020", periods=ROWS))[::-1])
    with pytest.raises(lagwise.SettingError, match="history="):
        model.forecast(past)
    narrow = lagwise.discover(past, "cmlp", max_lag=3, targets="sales").model
    assert list(narrow.forecast().columns) == ["sales"]
    with pytest.raises(lagwise.SettingError, match="one step ahead"):
        narrow.forecast(2)
