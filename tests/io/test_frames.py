"""Frames, arrays and trials; and choosing series."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from lagwise import limits
from lagwise.errors import DataError, LimitError, SettingError
from lagwise.io import locate
from lagwise.reading import as_panel, read


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.to_records(index=False),
        lambda frame: frame.astype("Float64"),
        lambda frame: frame.astype("float64[pyarrow]"),
        lambda frame: frame.astype(object),
        lambda frame: frame.astype(str),
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).lazy(),
    ],
)
def test_every_kind_of_frame_gives_the_same_values(noise, convert):
    frame = noise()
    frame.iloc[5, 1] = np.nan
    panel = as_panel(convert(frame))
    assert panel.names == ("a", "b", "c")
    np.testing.assert_array_equal(panel.values, frame.to_numpy())


def test_arrays(noise):
    values = noise().to_numpy()
    assert as_panel(values).names == ("x0", "x1", "x2")
    np.testing.assert_array_equal(as_panel(values.tolist()).values, values)
    masked = as_panel(np.ma.masked_greater(values, 1))
    np.testing.assert_array_equal(np.isnan(masked.values), values > 1)
    cube = as_panel(values.reshape(3, 20, 3))
    assert cube.trial_names == ("0", "1", "2")
    np.testing.assert_array_equal(cube.steps, np.tile(np.arange(20), 3))


def test_the_callers_data_is_neither_changed_nor_shared(noise):
    frame = noise(freq="D").set_index("date")[::-1].abs()
    frame.iloc[3, 0] = -999
    before = frame.copy()
    as_panel(frame).values[:] = 0
    pd.testing.assert_frame_equal(frame, before)


def test_trials_are_matched_by_column_name(noise):
    one, two = noise(30, freq="D"), noise(20, freq="D", seed=1)
    panel = as_panel([one, two[["c", "date", "a", "b"]]])
    assert np.bincount(panel.trial).tolist() == [30, 20]
    np.testing.assert_array_equal(panel.values[30:], two[["a", "b", "c"]])
    with pytest.raises(DataError, match=r"Trial 1 .* no column 'c'"):
        as_panel([one, two.drop(columns="c")])
    assert as_panel([one, two.drop(columns="c")], columns=["a", "b"]).n_series == 2


@pytest.mark.parametrize(
    ("index", "step"),
    [
        (pd.date_range("2020", periods=60, freq="15min"), "15 minutes"),
        (pd.period_range("2001Q1", periods=60, freq="Q"), "1 quarter"),
        (pd.Index(np.arange(60) * 2.5, name="depth"), "2.5 steps"),
        (pd.timedelta_range(0, periods=60, freq="2s"), "2 seconds"),
        (pd.Index(pd.date_range("2020", periods=60).date), "1 day"),
        (pd.date_range("2020", periods=60).strftime("%d %b %Y"), "1 day"),
    ],
)
def test_an_index_is_the_clock(noise, index, step):
    frame = noise().set_index(index)
    panel = as_panel(frame.sample(frac=1, random_state=0))
    assert panel.clock.describe() == step
    np.testing.assert_array_equal(panel.values, frame)


@pytest.mark.parametrize("names", [None, ["mouse", "day"], ["trial", "time"]])
def test_a_two_level_index_is_trial_and_time(noise, names):
    frame = noise().set_index(pd.MultiIndex.from_product([[7, 8, 9], range(20)], names=names))
    panel = as_panel(frame.sort_index(level=1))
    assert panel.trial_names == ("7", "8", "9")
    np.testing.assert_array_equal(panel.values, frame)


def test_kinds_of_series(noise):
    frame = noise()
    frame["on"] = frame.a > 0
    frame["maybe"] = (frame.b > 0).astype("boolean").mask(frame.b > 1)
    frame["door"] = np.where(frame.c > 0, "open", "shut")
    frame["level"] = pd.cut(frame.a + frame.b, [-9, -1, 1, 9], labels=["low", "mid", "high"])
    frame["rain"] = np.array(["none", "light", "heavy"])[(frame.c * 1e4).astype(int) % 3]
    panel = as_panel(frame)
    assert [(series.kind, series.categories) for series in panel.series[3:]] == [
        ("binary", ()),
        ("binary", ()),
        ("binary", ("open", "shut")),
        ("categorical", ("low", "mid", "high")),
        ("categorical", ("heavy", "light", "none")),
    ]
    np.testing.assert_array_equal(panel.values[:, 6], frame.level.cat.codes)


def test_integer_labels_stay_integers(noise):
    panel = as_panel(noise(names=[10, 20, 30]), columns=["30"], targets=[10])
    assert panel.labels == (30, 10)
    assert locate(panel, "10", "cause") == locate(panel, 10, "cause") == 1


def test_an_unknown_name_gets_a_suggestion(noise):
    frame = noise(names=["rainfall", "flow"])
    with pytest.raises(SettingError, match=r"target 'rainfal'.*Did you mean 'rainfall'"):
        as_panel(frame, targets="rainfal")
    with pytest.raises(SettingError, match=r"cause 'flw'.*Did you mean 'flow'"):
        locate(as_panel(frame), "flw", "cause")


def test_a_target_is_kept_or_refused(noise):
    frame = noise().assign(twice=lambda f: 2 * f.a, flat=1.0)
    assert as_panel(frame, targets=["twice"]).names == ("b", "c", "twice")
    for data in (frame, as_panel(frame)):
        with pytest.raises(DataError, match=r"target 'flat'.*constant"):
            as_panel(data, targets=["flat"])


def test_faults_in_columns_left_out_do_not_matter(noise):
    frame = noise().astype({"c": object}).assign(d=np.inf, e=1j)
    frame.loc[7, "c"] = "broken"
    assert as_panel(frame, columns=["a", "b"]).names == ("a", "b")
    for name, message in [
        ("c", "'broken' in column 'c', row 7"),
        ("d", "infinity"),
        ("e", "complex"),
    ]:
        with pytest.raises(DataError, match=message):
            as_panel(frame, columns=["a", name])


def test_one_series_is_read_but_not_enough(noise):
    frame = noise(names="a").assign(flat=3)
    assert read(frame).names == ("a",)
    with pytest.raises(DataError, match=r"at least two.*'flat': constant.*several files"):
        as_panel(frame)


@pytest.mark.parametrize(
    "data",
    [
        None,
        3.5,
        [],
        {},
        {1, 2},
        pd.DataFrame(),
        pd.DataFrame({"a": [], "b": []}),
        pd.DataFrame({"a": [1.0], "b": [2.0]}),
        pd.DataFrame(np.eye(9)[:, :3], columns=["a", "a", "b"]),
        np.full((20, 2), np.nan),
        np.zeros((2, 2, 2, 2)),
        np.zeros((0, 5, 2)),
        [[1, 2], [3]],
        {"a": [1, 2], "b": [1]},
        {"a": 1, "b": 2},
        [np.ones(9), np.ones(9)],
        [np.eye(9), "a.csv"],
        [np.eye(9), np.eye(8)],
        "no such file.csv",
    ],
)
def test_what_is_not_a_table_is_refused(data):
    with pytest.raises(DataError):
        as_panel(data)


def test_limits(save, noise, monkeypatch):
    with pytest.raises(LimitError, match="20,000,000 rows"):
        as_panel(np.broadcast_to(0.0, (limits.MAX_ROWS + 1, 2)))
    with pytest.raises(LimitError, match="10,001 series"):
        as_panel(np.random.default_rng(0).normal(size=(5, limits.MAX_SERIES + 1)))
    monkeypatch.setattr(limits, "MAX_ROWS", 50)
    with pytest.raises(LimitError, match="50 rows"):
        as_panel(save(noise(1000)))
    with pytest.raises(LimitError, match="50 rows"):
        as_panel(save(noise(51)))


def test_a_panel_survives_becoming_a_frame(noise):
    trials = [noise(freq="D", seed=n).drop(5) for n in range(2)]
    panel = as_panel([one.assign(wind=np.where(one.a > 0, "N", "S")) for one in trials])
    again = as_panel(panel.to_frame())
    assert (again.series, again.trial_names) == (panel.series, panel.trial_names)
    np.testing.assert_array_equal(again.values, panel.values)
    np.testing.assert_array_equal(again.times, panel.times)
