"""Sizes of curved links, against what the system that made the table does."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import lagwise


def response(found, cause, effect, step):
    return found.responses.set_index(["cause", "effect", "step"]).loc[cause, effect, step]


@pytest.fixture(scope="module")
def showers():
    """Four days in five are dry, and the first 2 mm of a shower soak away."""
    rng = np.random.default_rng(0)
    rain = (rng.random(4000) < 0.2) * rng.exponential(5, 4000)
    runoff = np.maximum(rain - 2, 0)
    flow = lfilter([0, 1], [1, -0.6], runoff) + lfilter([1], [1, -0.6], rng.normal(size=4000))
    return rain, runoff, lagwise.discover(pd.DataFrame({"rain": rain, "flow": flow}), jobs=1)


def test_the_size_of_rain_is_not_that_of_the_dry_days(showers):
    rain, runoff, result = showers
    line = np.polyfit(rain, runoff, 1)[0]
    [link], [gain] = result.links.itertuples(), lagwise.effects(result).gains.itertuples()
    assert line - 0.1 < link.slope_low < line < link.slope_high < line + 0.1
    assert gain.gain == pytest.approx(line / 0.4, rel=0.05)


def test_a_sentence_is_of_its_own_push(showers):
    rain, runoff, result = showers
    added = np.mean(np.maximum(rain + 10 - 2, 0) - runoff)
    found = lagwise.effects(result, "rain", size=10)
    assert response(found, "rain", "flow", 1).response == pytest.approx(added, rel=0.05)
    # In these units the sentences choose a step of 1,000, and one unit would do nothing.
    finer = pd.DataFrame({"rain": 500 * rain, "flow": np.roll(runoff, 1) + np.sin(rain.cumsum())})
    [own], [asked] = (
        lagwise.effects(finer, "rain", size=size).sentences()[""] for size in (None, 1000)
    )
    assert own.replace(",000", "000") == asked.replace(",000", "000")


def test_a_curve_that_turns_back_is_averaged_over_the_seasons():
    rng, day = np.random.default_rng(0), np.arange(2200)
    temp = (
        15 + 10 * np.sin(2 * np.pi * day / 365.25) + lfilter([2], [1, -0.6], rng.normal(size=2200))
    )

    def demand(temp):
        return 3 * np.maximum(17 - temp, 0) + 5 * np.maximum(temp - 20, 0)

    table = pd.DataFrame({"temp": temp, "demand": demand(temp) + rng.normal(size=2200)})
    table.index = pd.date_range("2015", periods=2200)
    found = lagwise.effects(table, "temp", size=3, exogenous="temp")
    added = np.mean(demand(temp + 3) - demand(temp))
    assert response(found, "temp", "demand", 0).response == pytest.approx(added, abs=0.7)
    assert "That is an average" in found.sentences()[""][0]


@pytest.fixture(scope="module")
def chaos():
    return lagwise.discover(lagwise.simulate("lorenz96", series=6, rows=500, seed=0).data, jobs=1)


@pytest.mark.parametrize("size", [1, 100])
def test_a_push_in_a_loop_of_products_arrives_whole(chaos, size):
    assert chaos.model.dynamics.confined.any()
    cause = chaos.links.cause.iloc[0]
    found = lagwise.effects(chaos, cause, steps=3, size=size)
    assert response(found, cause, cause, 0).response == pytest.approx(size, rel=0.05)
    assert len(found.clear)


def test_a_slope_is_that_of_all_rows_where_the_volatile_ones_differ():
    rng = np.random.default_rng(0)
    stormy = np.repeat(rng.random(60) < 0.3, 50)
    x, noise = rng.normal(size=(2, 3000))
    y = np.where(stormy, 3.0, 0.5) * np.roll(x, 1) + np.where(stormy, 4.0, 0.5) * noise
    [link] = lagwise.discover(pd.DataFrame({"x": x, "y": y}), jobs=1).links.itertuples()
    assert link.slope_low < 0.5 + 2.5 * stormy.mean() < link.slope_high


def test_feedback_within_a_step_does_not_inflate_the_unit(shared_data):
    result = lagwise.discover(shared_data / "known/insurance_adverts.csv", jobs=1)
    found, slopes = lagwise.effects(result), result.links.set_index("cause").slope
    assert result.links.lag.tolist() == [0, 0]
    assert response(found, "adverts", "adverts", 0).response == pytest.approx(1)
    assert response(found, "adverts", "quotes", 0).response == pytest.approx(slopes["adverts"])
