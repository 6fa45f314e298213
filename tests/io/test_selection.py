"""Columns that travel with the rows, the rows that `where` picks, and the local clock."""

import numpy as np
import pandas as pd
import pytest

from lagwise.errors import DataError, SettingError
from lagwise.io import column_of
from lagwise.reading import as_panel, read


def test_a_carried_column_and_a_mask_follow_sorting_and_gaps(noise):
    frame = noise(freq="D").drop([5, 6]).sample(frac=1, random_state=0)
    panel = read(frame, carry="c", where=(frame.a > 0).to_numpy())
    assert panel.names == ("a", "b")
    expected = frame.set_index("date").sort_index().asfreq("D")
    np.testing.assert_array_equal(column_of(panel, "c").values, expected.c)
    np.testing.assert_array_equal(panel.wanted, expected.a > 0)
    by_index = read(frame, where=frame.a.sort_index() > 0)
    np.testing.assert_array_equal(by_index.wanted, expected.a > 0)


def test_they_follow_resampling_and_long_tables(noise):
    frame = noise(240, freq="h").assign(shift=np.repeat(["x", "y"] * 5, 24))
    panel = read(frame, resample="day", carry=["c"], where="shift=y")
    np.testing.assert_allclose(
        column_of(panel, "c").values, frame.c.groupby(frame.index // 24).mean()
    )
    assert panel.wanted.tolist() == [False, True] * 5
    long = frame.melt(["date", "shift"])
    for where in ("shift=y", long["shift"] == "y"):
        np.testing.assert_array_equal(read(long, where=where).wanted, frame["shift"] == "y")


@pytest.mark.parametrize(
    "where", ["month=12,1,2", "Month = Dec, jan, February", "season=djf", {"month": [12, 1, 2]}]
)
def test_the_calendar_picks_rows(noise, where):
    frame = noise(freq="MS")
    for data in (frame, read(frame)):
        np.testing.assert_array_equal(
            as_panel(data, where=where).wanted, frame.date.dt.month.isin([12, 1, 2])
        )


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("month=13", "never '13'"),
        ("mood=good", "'mood' is not in the data"),
        ("a>0", "COLUMN=VALUE"),
        ([True] * 7, "7 values"),
        ([3, 4, 5], "a boolean for each row"),
        (np.zeros(60, bool), "No row"),
    ],
)
def test_a_wrong_where_is_named(noise, where, message):
    with pytest.raises(SettingError, match=message):
        read(noise(freq="D"), where=where)


def test_a_trial_may_be_a_subject_in_a_condition(noise):
    blocks = [
        noise(20, freq="s", seed=s + c).assign(subject=s, dose=c) for s in (1, 2) for c in (0, 5)
    ]
    panel = read(pd.concat(blocks, ignore_index=True).drop(7), trial="subject", carry="dose")
    assert (panel.names, panel.trial_names) == (("a", "b", "c"), ("1.0", "1.5", "2.0", "2.5"))
    codes, names = column_of(panel, "subject").levels()
    assert (codes.tolist(), names) == ([0] * 40 + [1] * 40, ("1", "2"))
    assert column_of(panel.take(slice(10, 30)), "dose").values.tolist() == [0] * 10 + [5] * 10


def test_a_series_of_a_panel_can_become_a_control(noise):
    panel = as_panel(read(noise()), carry="b")
    assert panel.names == ("a", "c")
    np.testing.assert_array_equal(column_of(panel, "b").values, noise().b)
    with pytest.raises(DataError, match="target 'b'"):
        as_panel(read(noise()), carry="b", targets="b")


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Australia/Sydney"])
@pytest.mark.parametrize("freq", ["h", "30min"])
def test_the_local_clock_is_kept(noise, save, zone, freq):
    times = pd.date_range("2021-02-04", "2022-01-04", freq=freq, tz=zone)
    frame, wall = noise(len(times), "ab"), times.tz_localize(None)
    named = frame.assign(time=wall, zone=[time.tzname() for time in times])
    for data in (frame.assign(time=times), frame.assign(time=wall), named):
        panel = read(data)
        assert panel.names == ("a", "b")
        np.testing.assert_array_equal(panel.local_times, wall)
        np.testing.assert_array_equal(panel.steps, np.arange(len(times)))
    days = read(frame.assign(time=times), resample="day")
    np.testing.assert_allclose(days.values, frame.set_index(times).resample("D").mean())
