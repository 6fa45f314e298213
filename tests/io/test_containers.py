"""Arrays in any order, MNE's recordings, xarray and netCDF."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from lagwise.errors import DataError, SettingError
from lagwise.io import column_of
from lagwise.reading import read

EPOCHS = np.random.default_rng(0).normal(size=(30, 4, 40))
ROWS = EPOCHS.transpose(0, 2, 1).reshape(-1, 4)
CHANNELS = ["Fz", "Cz", "T", "O1"]


def test_an_array_takes_its_axes_names_and_rate(tmp_path):
    np.save(tmp_path / "eeg.npy", EPOCHS)
    for data in (EPOCHS, list(EPOCHS), tmp_path / "eeg.npy"):
        panel = read(data, axes="epochs, channels, times", names=CHANNELS, rate=128)
        assert (panel.names, panel.n_trials) == (tuple(CHANNELS), 30)
        assert (panel.clock.size, panel.clock.unit) == (1 / 128, "second")
        np.testing.assert_array_equal(panel.values, ROWS)
    np.testing.assert_array_equal(read(EPOCHS.T, axes="time series trials").values, ROWS)
    np.testing.assert_array_equal(read(ROWS.T, axes=["series", "time"]).values, ROWS)


@pytest.mark.parametrize("shape", [(30, 4, 40), (10, 32, 200), (4, 500), (32, 500)])
def test_time_along_the_last_axis_is_not_misread(shape):
    signals = lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=shape))
    with pytest.raises(DataError, match=r"axis order.*series,time' to --axes"):
        read(signals)


def test_more_series_than_rows_is_read_where_time_runs_down():
    shocks = np.random.default_rng(0).normal(size=(40, 21, 100))
    assert read(lfilter([1], [1, -0.7], shocks, axis=1)).n_series == 100
    assert read(shocks[0]).n_series == 100


@pytest.mark.parametrize(
    "options", [{"axes": "time,series"}, {"axes": "up,down"}, {"rate": 0}, {"names": ["a"]}]
)
def test_a_wrong_array_option_is_named(options):
    with pytest.raises(SettingError, match=f"--{next(iter(options))}"):
        read(ROWS.reshape(30, 40, 4), **options)


def test_mne_epochs_and_raw():
    mne = pytest.importorskip("mne")
    info = mne.create_info([*CHANNELS, "STI"], 100.0, ["eeg"] * 4 + ["stim"])
    info["bads"] = ["O1"]
    values = np.concatenate([EPOCHS, EPOCHS[:, :1] > 2], axis=1)
    events = np.column_stack([100 * np.arange(30), np.zeros(30, int), [1, 2] * 15])
    about = pd.DataFrame({"subject": np.repeat(list("pqr"), 10), "rt": np.linspace(0.2, 0.9, 30)})
    with mne.use_log_level("error"):
        epochs = mne.EpochsArray(
            values, info, events, -0.1, {"left": 1, "right": 2}, metadata=about
        )
        raw = mne.io.RawArray(np.hstack(list(values)), info)
        raw.set_annotations(mne.Annotations([1.0], [0.5], ["BAD_blink"]))
    panel = read(epochs, where="event=left", trial="subject")
    assert (panel.names, panel.n_trials) == (("Fz", "Cz", "T"), 30)
    assert (panel.clock.describe(), panel.times[0]) == ("0.01 seconds", -0.1)
    np.testing.assert_array_equal(panel.values, ROWS[:, :3])
    np.testing.assert_array_equal(panel.wanted, panel.trial % 2 == 0)
    assert column_of(panel, "condition").categories == ("left", "right")
    np.testing.assert_array_equal(column_of(panel, "subject").values, panel.trial // 10)
    whole = read(raw)
    assert (whole.names, whole.n_trials) == (panel.names, 1)
    assert np.flatnonzero(np.isnan(whole.values[:, 0])).tolist() == list(range(100, 150))
    assert read(epochs.average()).n_rows == 40


def test_xarray_in_any_order():
    xr = pytest.importorskip("xarray")
    coords = {
        "channel": CHANNELS,
        "time": np.arange(40) / 2,
        "task": ("trial", ["go", "stop"] * 15),
    }
    cube = xr.DataArray(EPOCHS, coords, ["trial", "channel", "time"])
    for data in (cube, cube.transpose("time", "channel", "trial"), cube.to_dataset("channel")):
        panel = read(data)
        assert (panel.names, panel.n_trials) == (tuple(CHANNELS), 30)
        np.testing.assert_array_equal(panel.values, ROWS)
        np.testing.assert_array_equal(column_of(panel, "task").values, panel.trial % 2)
    grid = xr.DataArray(
        ROWS.reshape(-1, 2, 2), {"lat": [5.0, 7.5], "lon": [0, 9]}, ["t", "lat", "lon"]
    )
    assert read(grid).names[1] == "lat=5.lon=9"
    assert read(xr.DataArray(ROWS)).labels == (0, 1, 2, 3)


@pytest.mark.parametrize(
    ("calendar", "freq", "step", "periods"),
    [
        ("360_day", "D", "1 day", (360,)),
        ("360_day", "6h", "6 hours", (4, 1440)),
        ("360_day", "MS", "1 month", (12,)),
        ("noleap", "D", "1 day", (365,)),
        ("standard", "D", "1 day", (7, 365.25)),
    ],
)
def test_netcdf_with_a_models_calendar(tmp_path, calendar, freq, step, periods):
    xr = pytest.importorskip("xarray")
    pytest.importorskip("cftime")
    time = xr.date_range("2003-01-01", periods=1200, freq=freq, calendar=calendar, use_cftime=True)
    data = xr.Dataset({"tas": ("time", ROWS[:, 0]), "pr": ("time", ROWS[:, 1])}, {"time": time})
    data.to_netcdf(tmp_path / "run.nc", engine="scipy")
    panel = read(tmp_path / "run.nc", where="month=2")
    assert (panel.names, panel.clock.describe(), panel.clock.periods) == (
        ("tas", "pr"),
        step,
        periods,
    )
    np.testing.assert_array_equal(panel.values, ROWS[:, :2])
    np.testing.assert_array_equal(panel.wanted, time.month == 2)
    monthly = read(data, resample="month")
    assert (monthly.clock.describe(), monthly.clock.periods) == ("1 month", (12,))
    np.testing.assert_allclose(monthly.values[:, 0], data.tas.resample(time="MS").mean())


def test_a_damaged_netcdf_file_gets_a_message(save):
    with pytest.raises(DataError, match=r"run\.nc cannot be read"):
        read(save("a,b\n1,2\n", "run.nc"))


def test_joined_mne_recordings_are_trials():
    mne = pytest.importorskip("mne")
    info = mne.create_info(CHANNELS, 100.0, "eeg")
    with mne.use_log_level("error"):
        pieces = [mne.io.RawArray(one, info, first_samp=70) for one in EPOCHS[:3]]
        panel = read(mne.concatenate_raws(pieces))
    np.testing.assert_array_equal(panel.values, ROWS[:120])
    np.testing.assert_array_equal(panel.trial, np.repeat(range(3), 40))


def test_netcdfs_valid_range_is_applied(tmp_path):
    xr = pytest.importorskip("xarray")
    values = np.random.default_rng(0).uniform(1, 9, (4, 50)).round(2)
    values[:, 7], values[:, 8] = 12, 10
    limits = {
        "plain": {"valid_range": np.array([0.0, 10])},
        "one_sided": {"valid_max": 10.0},
        "packed": {"valid_range": np.array([-500, 500], "int16")},
        "stated_unpacked": {"valid_range": np.array([0, 10], "float32")},
    }
    data = xr.Dataset({k: ("time", v, limits[k]) for k, v in zip(limits, values, strict=True)})
    packing = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 5.0, "_FillValue": -32767}
    encoding = {"packed": packing, "stated_unpacked": packing}
    data.to_netcdf(tmp_path / "sea.nc", engine="scipy", encoding=encoding)
    values[:, 7] = np.nan
    np.testing.assert_allclose(read(tmp_path / "sea.nc").values, values.T)
