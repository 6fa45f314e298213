"""Missing-value codes, and the caps and rare events that look like them."""

import numpy as np
import pandas as pd
import pytest

from lagwise.reading import read

ROWS = 600
SOME = np.random.default_rng(1).random(ROWS) < 0.05


def readings(kind):
    rng = np.random.default_rng(0)
    wet = rng.random(ROWS) < 0.3
    return {
        "inches": (wet * rng.gamma(0.6, 0.5, ROWS)).round(2),
        "millimetres": np.minimum(wet * rng.gamma(0.7, 14, ROWS), 68).round(1),
        "waves": rng.gamma(6, 0.3, ROWS).round(2),
        "directions": 10.0 * rng.integers(1, 37, ROWS),
        "shocks": rng.normal(0, 3, ROWS).round(2),
        "oktas": 1.0 * rng.integers(0, 9, ROWS),
        "latency": rng.lognormal(4.5, 0.3, ROWS).round(),
    }[kind]


def first_column(values, other=0.0):
    noise = np.random.default_rng(2).normal(size=ROWS)
    frame = pd.DataFrame({"x": values, "other": noise + other})
    return read(frame, categorical="none").values[:, 0]


@pytest.mark.parametrize(
    ("kind", "code"),
    [
        *[("inches", 99.99), ("millimetres", 99.99), ("waves", 99), ("directions", 990)],
        *[("shocks", 123456789), ("shocks", 1e9), ("shocks", 8888), ("waves", 327.67)],
        *[("oktas", 99), ("waves", -9.9), ("latency", 65535)],
    ],
)
def test_a_repeated_value_far_outside_the_readings_is_a_gap(kind, code):
    values = readings(kind)
    found = first_column(np.where(SOME, code, values))
    np.testing.assert_array_equal(found, np.where(SOME, np.nan, values))


def test_a_code_may_fill_one_stretch_or_stand_beside_another():
    values = readings("shocks")
    values[:200], values[300:305] = 123456789, -9999
    assert np.isnan(first_column(values)).sum() == 205


@pytest.mark.parametrize("share", [0.2, 0.7])
def test_a_flag_is_off_where_it_has_the_code(share):
    on = np.random.default_rng(0).random(ROWS) < share
    np.testing.assert_array_equal(first_column(np.where(on, 1, -9999)), on)


REAL = {
    "a time-out": np.where(SOME, 30_000, readings("latency")),
    "a round dose": np.where(SOME, 250, readings("waves")),
    "a shop that is shut": np.where(SOME, 0, 5000 + readings("latency")),
    "a cap": np.minimum(8 * readings("latency"), 999),
    "a cap on a heavy tail": np.minimum(np.random.default_rng(0).pareto(1, ROWS) * 12, 999),
    "a percentage": np.minimum(60 + 20 * readings("waves"), 99).round(),
    "an uptime": np.random.default_rng(0).choice([99.9, 99.97, 99.98, 99.99], ROWS),
    "a list price": np.where(readings("waves") < 2.4, 99.99, 90 - 10 * readings("waves")),
    "a level that is held": np.where(np.arange(ROWS) > 400, 8123, readings("latency")),
    "a heater": 1437.0 * SOME,
}


@pytest.mark.parametrize("kind", REAL)
def test_caps_and_rare_events_are_readings(kind):
    np.testing.assert_array_equal(first_column(REAL[kind]), REAL[kind])


def test_a_far_value_that_moves_another_series_is_an_event():
    values = np.where(SOME, 327.67, readings("waves"))
    np.testing.assert_array_equal(first_column(values, 4 * np.roll(SOME, 2)), values)
