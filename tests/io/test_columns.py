"""What is set aside, and what never is."""

import numpy as np
import pandas as pd
import pytest

from lagwise.reading import read


def test_what_is_not_a_series_is_set_aside_and_named(noise):
    frame = noise(200, freq="D").drop([20, 21, 90])
    extras = {
        "No": frame.index,
        "ramp": np.arange(197) * 0.1,
        "month": frame.date.dt.month,
        "weekday": frame.date.dt.day_name(),
        "is_weekend": frame.date.dt.day_of_week > 4,
        "ticket": [f"T-{n}" for n in range(197)],
        "loaded": frame.date + pd.Timedelta(days=2),
        "flat": 0.3,
        "nothing": np.nan,
        "fahrenheit": (1.8 * frame.a + 32).round(4),
        "mirror": -1e-6 * frame.b,
        "patchy": (frame.c + 1e8).where(frame.a > -0.5),
    }
    panel = read(frame.assign(**extras)[::-1])
    assert panel.names == ("a", "b", "c")
    aside = " ".join(note for note in panel.notes if note.startswith("Set aside"))
    assert [name for name in extras if repr(name) not in aside] == []
    assert read(frame.assign(**extras), columns=["a", "is_weekend"]).n_series == 2


def test_copies_of_rare_events_and_of_categories(noise):
    frame = noise(3000)
    rare, wind = frame.a > 3, pd.qcut(frame.b, 3, labels=list("NES")).astype(str)
    panel = read(frame.assign(rare=rare, same=5 * rare, wind=wind, again=wind + "!"))
    assert panel.names == ("a", "b", "c", "rare", "wind")


@pytest.mark.parametrize(
    "change", [lambda x: x, lambda x: x * 1e-6, lambda x: x + 1e8, lambda x: x + 1.7e9]
)
@pytest.mark.parametrize(
    "name", ["x", "T", "t", "time", "id", "day", "min", "step", "cpu_time", "run"]
)
def test_a_real_series_is_kept_whatever_its_name_and_units(noise, name, change):
    rng = np.random.default_rng(0)
    frame = noise(300, "ab")
    real = [
        rng.normal(size=300),
        rng.normal(size=300).cumsum(),
        rng.poisson(8, 300) * 1.0,
        rng.integers(0, 1000, 300) * 1.0,
        (20 + 5 * np.sin(np.arange(300) / 9) + rng.normal(0, 0.3, 300)).round(),
    ]
    if name in ("x", "T", "cpu_time"):
        real += [rng.poisson(20, 300).cumsum() * 1.0, np.arange(300) + rng.normal(0, 0.1, 300)]
    for values in real:
        panel = read(pd.DataFrame({name: change(values), **frame}))
        assert (panel.names, panel.clock) == ((name, "a", "b"), None)
        np.testing.assert_array_equal(panel.values[:, 0], change(values))


def test_close_relatives_are_not_copies(noise):
    frame = noise(300)
    spike = 1e6 * (np.arange(300) == 7)
    trend = 1e4 * np.arange(300)
    related = {
        "near": frame.a + 0.01 * frame.b,
        "later": frame.a.shift(2),
        "up1": trend + frame.a,
        "up2": trend + frame.b,
        "spike1": spike + frame.a,
        "spike2": spike + frame.b,
    }
    assert read(frame.assign(**related)).n_series == 9


@pytest.mark.parametrize("code", [-200, -999, -9999, -99.9, 9999, -32768, 1e20])
@pytest.mark.parametrize("count", [1, 30, 170])
def test_a_missing_value_code_is_a_gap(noise, code, count):
    frame = noise(200) * 5 + [0, 900, 20]
    frame.iloc[:count, :2] = code
    panel = read(frame)
    assert np.isnan(panel.values).sum(axis=0).tolist() == [count, count, 0]
    assert any("missing-value code" in note for note in panel.notes)
    assert not np.isnan(read(frame, missing="none").values).any()


def test_a_code_among_the_readings_is_known_by_its_pile(noise):
    frame = noise(400) * 2000
    frame.iloc[::20, 0] = -999
    assert np.isnan(read(frame).values).sum(axis=0).tolist() == [20, 0, 0]


def test_real_repeated_values_are_not_codes():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "rain": np.where(rng.random(2000) < 0.9, 0, 50 + rng.exponential(size=2000)),
            "signal": np.maximum(rng.normal(-85, 10, 2000).round(), -99),
            "balance": rng.normal(0, 400, 2000).round(),
            "order": rng.choice([-200, -100, 0, 100, 200], 2000),
            "switch": rng.choice([0, -200], 2000),
            "capped": np.minimum(rng.exponential(300, 2000).round(), 999),
        }
    )
    np.testing.assert_array_equal(read(frame).values, frame)


def test_the_users_own_marks(noise, save):
    frame = noise().astype(object)
    frame.loc[[1, 2, 3], "a"] = ["offline", -7, "inf"]
    panel = read(save(frame), missing=["offline", "-7", "inf"])
    assert np.flatnonzero(np.isnan(panel.values[:, 0])).tolist() == [1, 2, 3]


def test_a_slip_in_a_label_makes_no_new_trial_or_category(noise):
    frame = noise().assign(
        trial=np.repeat(["Big Co", "Small Co"], 30), state="Raw", gene=["Aa", "aa"] * 30
    )
    frame.loc[7, ["trial", "state"]] = "Big\u00a0Co", "raw."
    panel = read(frame)
    assert (panel.trial_names, panel.names) == (("Big Co", "Small Co"), ("a", "b", "c", "gene"))


def test_a_code_in_one_column_erases_nothing_in_another(noise):
    rng = np.random.default_rng(0)
    frame = noise(500).assign(
        order=rng.choice([-200, -100, 0, 100, 200], 500),
        depth=rng.normal(-200, 2, 500).round(),
        power=np.maximum(rng.normal(0, 200, 500), -200),
    )
    frame.loc[:20, "a"] = -200
    assert np.isnan(read(frame).values).sum(axis=0).tolist() == [21, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("words", [["deploy"], ["deploy", "restart"]])
def test_rare_events_in_words_are_a_series(noise, save, words):
    frame = noise(200, freq="h")
    events = pd.Series(np.resize(words, 200)).where(frame.a > 1)
    remarks = pd.Series([f"visit {n}" for n in range(200)]).where(frame.b > 1)
    panel = read(save(frame.assign(event=events, seen=remarks)))
    assert panel.names == ("a", "b", "c", "event")
    assert panel.series[3].categories == ("(none)", *words)
    np.testing.assert_array_equal(panel.values[:, 3] > 0, frame.a > 1)


@pytest.mark.parametrize("words", [["off", "on"], ["manual", "auto"], ["Low", "Medium", "High"]])
def test_a_state_that_changes_once_is_a_series(noise, words):
    panel = read(noise().assign(pump=np.repeat(words, 60 // len(words))))
    assert (panel.n_trials, panel.names[-1]) == (1, "pump")
