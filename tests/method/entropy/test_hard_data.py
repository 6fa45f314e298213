"""What fools a naive test of a pair, for every entropy and kernel method."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import lagwise

METHODS = ["te", "vl-te", "vl-granger", "paavl-te", "rbf-granger", "kernel-granger"]
pytestmark = pytest.mark.parametrize("method", METHODS)


def random_walks(rng):
    return rng.standard_normal((2, 300)).cumsum(axis=1)


def shared_bursts(rng):
    return rng.standard_normal((2, 300)) * np.where(np.arange(300) % 97 < 20, 4, 1)


def seasonal_rain(rng):
    return np.maximum(np.sin(np.arange(600) * np.pi / 6) + rng.standard_normal((2, 600)) - 1, 0)


def same_step_with_gaps(rng):
    values = lfilter([1], [1, -0.8], rng.standard_normal((2, 600)) + 2 * rng.standard_normal(600))
    return np.where(rng.random(values.shape) < 0.15, np.nan, values)


def follower_of_a_gappy_cause(rng):
    y = lfilter([1], [1, -0.8], rng.standard_normal(401))
    return y[:-1] + 0.3 * rng.standard_normal(400), np.where(rng.random(400) < 0.3, np.nan, y[1:])


@pytest.mark.parametrize(
    "draw",
    [random_walks, shared_bursts, seasonal_rain, same_step_with_gaps, follower_of_a_gappy_cause],
)
def test_few_false_alarms(method, draw):
    drawn = (draw(np.random.default_rng(seed)) for seed in range(12))
    tables = (pd.DataFrame({"x": x, "y": y}) for x, y in drawn)
    results = (lagwise.discover(table, method, targets="y", max_lag=4, jobs=1) for table in tables)
    assert sum(len(result.links) for result in results) <= 3  # of 12 at 5%


def test_wind_and_rain_as_causes_and_a_category_as_an_effect(method):
    rng = np.random.default_rng(1)
    wind, noise = rng.integers(16, size=1000), rng.standard_normal((3, 1000))
    rain = np.maximum(noise[0] - 1.3, 0)
    dust = np.cos(np.roll(wind, 2) * np.pi / 8) - 4 * np.roll(rain, 1) + 0.5 * noise[1]
    alert = np.array(["low", "mid", "high"])[np.digitize(np.roll(dust, 3) + noise[2], [-1, 0.5])]
    table = pd.DataFrame({"wind": [f"w{k}" for k in wind], "rain": rain, "dust": dust})
    links = lagwise.discover(table.assign(alert=alert), method, max_lag=3, alpha=0.01).links
    found = {
        (row.cause, row.effect): (row.lag, row.sign)
        for row in links.fillna({"sign": 0}).itertuples()
    }
    assert found == {("wind", "dust"): (2, 0), ("rain", "dust"): (1, -1), ("dust", "alert"): (3, 0)}


def test_an_exact_copy_and_an_exact_rule(method):
    x = np.random.default_rng(1).standard_normal(302)
    table = pd.DataFrame({"x": x[2:], "y": x[:-2], "z": np.arange(300) % 2})
    links = lagwise.discover(table, method, max_lag=3).links
    assert links[["cause", "effect", "lag"]].to_numpy().tolist() == [["x", "y", 2]]


def test_series_that_freeze_together_are_not_linked(method):
    table = pd.DataFrame(np.random.default_rng(3).standard_normal((400, 2)), columns=["x", "y"])
    table.loc[200:280] = [1.5, -1.2]
    result = lagwise.discover(table, method)
    assert result.links.empty
    assert any("stuck" in note for note in result.notes)


def test_too_few_rows_give_notes_and_no_link(method):
    table = pd.DataFrame(np.random.default_rng(2).standard_normal((12, 2)))
    table.iloc[1::2, 0] = table.iloc[::2, 1] = np.nan
    result = lagwise.discover(table, method, max_lag=8)
    assert result.pairs.p_value.isna().all()
    assert any("capped at 3" in note for note in result.notes)
    assert any("Too few rows" in note for note in result.notes)
