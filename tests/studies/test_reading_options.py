"""Every study takes the options of `lagwise.read`."""

import inspect

import numpy as np
import pandas as pd
import pytest

import lagwise

STUDIES = ("discover", "compare", "contrast", "effects", "evolve", "forecast")


@pytest.mark.parametrize("study", STUDIES)
def test_no_reading_option_is_lacking(study):
    reading = set(inspect.signature(lagwise.read).parameters) - {"paths", "carry", "targets"}
    assert reading <= set(inspect.signature(getattr(lagwise, study)).parameters)


def test_the_options_reach_the_reader():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=[*"ab"])
    frame.loc[:9, "a"] = 0.5
    found = lagwise.discover(frame, "granger", missing=0.5, resample=2)
    assert found.provenance.rows == 100
    assert "Missing values are gaps: 5 in 'a'." in found.notes
    with pytest.raises(lagwise.SettingError, match="read already"):
        lagwise.discover(lagwise.read(frame), decimal=",")


def test_logs_give_sizes_in_per_cent_and_are_remembered(tmp_path):
    shocks = np.random.default_rng(0).normal(scale=0.1, size=(2, 400))
    price = 8 * np.exp(shocks[0])
    frame = pd.DataFrame({"price": price, "sales": np.roll(price, 1) ** -1.5 * np.exp(shocks[1])})
    panel = lagwise.read(frame, logs=["price", "sales"])
    np.testing.assert_allclose(panel.values, 100 * np.log(frame))
    np.testing.assert_allclose(panel.to_frame(), frame)
    result = lagwise.discover(panel, logs="price", jobs=1)
    assert result.links.slope.tolist() == pytest.approx([-1.5], abs=0.15)
    result.save(tmp_path / "out")
    assert [one.logged for one in lagwise.load(tmp_path / "out").series] == [True, True]
    with pytest.raises(lagwise.DataError, match="'price' has 1 value of zero or less"):
        lagwise.discover(frame.replace(price[7], 0), logs="price")


@pytest.mark.parametrize("slope", [0, 2])
def test_a_series_seen_every_few_rows_is_forecast_with_the_rest(slope):
    a, b, slow = np.random.default_rng(0).normal(size=(3, 600))
    slow[np.arange(600) % 3 > 0] = np.nan
    b += slope * np.nan_to_num(np.roll(slow, 1))
    model = lagwise.discover(pd.DataFrame({"a": a, "b": b, "slow": slow}), max_lag=1).model
    assert model.forecast(3).count().tolist() == [3, 3, 3]
