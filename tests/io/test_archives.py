"""The habits of particular archives, loggers and dashboards."""

import numpy as np
import pandas as pd
import pytest

from lagwise.reading import read

SEASONS = np.array(["DJFMAMJJASONDJ"[month : month + 3] for month in range(12)])


def day_numbers(times):
    return ((times - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)).round(5)


@pytest.mark.parametrize("name", ["time", "when", ""])
@pytest.mark.parametrize("freq", ["15s", "min", "15min", "h", "B", "W", "MS", "QE"])
def test_a_spreadsheets_day_numbers_are_known_by_their_steps(noise, save, name, freq):
    frame = noise(freq=freq)
    panel = read(save(frame.assign(date=day_numbers(frame.date)).rename(columns={"date": name})))
    np.testing.assert_array_equal(panel.times, frame.date)
    assert panel.names == ("a", "b", "c")


@pytest.mark.parametrize("step", [1, 10, 0.5, 0.04, 0.02, 0.001, 1 / 30, 1 / 60, 1 / 256, 1 / 360])
def test_seconds_and_counts_of_that_size_stay_numbers(noise, step):
    times = 45_000 + step * np.arange(60)
    panel = read(noise().assign(time=times))
    np.testing.assert_array_equal(panel.times, times)
    assert any("a spreadsheet's dates, from 2023-03-15" in note for note in panel.notes)
    panel = read(noise().assign(time_s=45_000 + np.arange(60) / 24))
    assert (panel.clock.unit, len(panel.notes)) == ("second", 1)


@pytest.mark.parametrize(
    ("freq", "columns"),
    [
        ("MS", lambda t: {"SEAS": SEASONS[t.month - 1], "YR": t.year}),
        (
            "MS",
            lambda t: {"year": t.year, "month": t.month, "decimal": t.year + t.day_of_year / 366},
        ),
        (
            "10min",
            lambda t: {"#YY": t.year, "MM": t.month, "DD": t.day, "hh": t.hour, "mm": t.minute},
        ),
        ("h", lambda t: {"station": 44, "MESS_DATUM": t.strftime("%Y%m%d%H")}),
        ("h", lambda t: {"time": t.strftime("%Y%m%d:%H%M")}),
        ("90s", lambda t: {"time": t.strftime("%Y%m%dT%H%M%S")}),
        ("h", lambda t: {"date": t.date, "time": (t.hour / 24).to_numpy().round(6)}),
    ],
)
def test_clocks_of_archives(noise, save, freq, columns):
    frame = noise(freq=freq)
    times = pd.DatetimeIndex(frame.pop("date"))
    panel = read(save(pd.concat([pd.DataFrame(columns(times)), frame], axis=1)))
    np.testing.assert_array_equal(panel.times, times)
    assert panel.names == ("a", "b", "c")


@pytest.mark.parametrize(
    ("above", "clock"),
    [
        ("Made from the 2024 data.\nThe rate is from Smith, Inc.\n\n,a,b\n", "column 1"),
        ("TOA5,Weir,CR1000,12\nstamp,a,b\nTS,Deg C,%\n,Avg,Smp\n", "stamp"),
    ],
)
def test_titles_and_units_name_no_column(noise, save, above, clock):
    panel = read(save(above + noise(30, "ab", "D").to_csv(index=False, header=False)))
    assert (panel.names, panel.clock.name) == (("a", "b"), clock)


def test_a_saved_pandas_series_keeps_its_name(noise, save):
    assert read(save(noise(freq="D").set_index("date").a.rename_axis(None).to_csv())).names == (
        "a",
    )


def test_a_weather_offices_marks_and_remarks(noise, save):
    frame = noise(36, "ab", "MS")
    rows = [
        f" {t.year} {t.month:3} {a:8}{'*' * (t.month == 3)} {b:8}#{'  Early' * (t.year > 2022)}"
        for t, a, b in frame.to_numpy()
    ]
    above = [
        "Weir",
        "Estimated data is marked with a * after the value.",
        " yyyy mm a b",
        " degC mm",
    ]
    panel = read(save("\n".join(above + rows)))
    assert (panel.names, panel.clock.unit) == (("a", "b"), "month")
    np.testing.assert_array_equal(panel.values, frame[["a", "b"]])


def test_marks_of_quality_are_aside_and_ticks_are_events(noise):
    frame = noise(200).assign(a_flag=["A", "P"] * 100, fog=lambda f: np.where(f.b > 1, 1, np.nan))
    panel = read(frame)
    assert panel.names == ("a", "b", "c", "fog")
    np.testing.assert_array_equal(panel.values[:, 3], frame.b > 1)


def test_short_codes_of_nines(noise):
    frame = noise(200).abs()
    frame.iloc[::20] = [99, -9.99, 999]
    assert np.isnan(read(frame).values).sum(axis=0).tolist() == [10, 10, 10]
    assert np.isnan(read(frame[["a"]]).values).sum() == 10


def test_several_labels_name_the_series_of_a_long_table(noise):
    wide = noise(30, ["F.AT", "F.BE", "M.AT", "M.BE"], "MS")
    long = wide.melt("date", value_name="OBS_VALUE").assign(OBS_FLAG=["p", *[None] * 119])
    long[["sex", "geo"]] = long.pop("variable").str.split(".", expand=True)
    for rows in (long, long.sort_values("date", kind="stable")):
        panel = read(rows)
        assert panel.names == tuple(wide)[1:]
        np.testing.assert_array_equal(panel.values, wide.iloc[:, 1:])


def test_a_series_that_is_scraped_more_often_joins_the_rounds(noise):
    parts = [
        noise(100 * often, ["Value"], f"{30 // often}s", f"2024-01-01 10:00:{at:02}", at).assign(
            sensor_id=at
        )
        for at, often in [(0, 1), (4, 1), (7, 2)]
    ]
    panel = read(pd.concat(parts))
    assert (panel.clock.describe(), panel.n_series) == ("30 seconds", 3)


def test_a_slip_among_zones_makes_no_series(noise):
    times = pd.date_range("2023-10-15", periods=600, freq="h", tz="Europe/Berlin")
    frame = noise(600, "a").assign(time=times.tz_localize(None), zone=times.strftime("%Z"))
    frame.loc[0, "zone"] = "summer"
    assert read(frame).names == ("a",)
    assert read(frame.replace("CEST", "summer")).names == ("a", "zone")


def test_a_smooth_index_with_fewer_digits_at_first_was_not_interpolated():
    rng = np.random.default_rng(0)
    index = 30 + np.cumsum(0.3 + np.cumsum(rng.normal(0, 0.01, 700)) + rng.normal(0, 0.06, 700))
    index = np.append(index[:560].round(1), index[560:].round(3))
    assert not np.isnan(read({"cpi": index, "b": rng.normal(size=700)}).values).any()


def test_whole_degrees_are_no_categories(noise):
    wave = np.sin(np.arange(2000) / 40)
    frame = noise(2000).assign(degrees=(3 * wave).round())
    assert read(frame.assign(a=frame.a + frame.degrees**2)).series[3].kind == "continuous"


def test_spreads_are_set_aside_and_not_their_rates(noise):
    rates = noise(400, ["base", "short", "long"]).cumsum().round(2) + 90
    frame = rates.assign(s=rates.short - rates.base, l=rates.long - rates.base).round(2)
    assert read(frame).names == tuple(rates)


def test_a_name_that_follows_each_series_belongs_to_it(noise, save):
    text = noise(30, "abcdef").to_csv(index=False, header=["N", "ANOM", "E", "ANOM", "W", "ANOM"])
    assert read(save(text)).names == ("N", "N.ANOM", "E", "E.ANOM", "W", "W.ANOM")


def test_words_keep_their_meaning_across_files(noise, save):
    frame = noise(freq="D").assign(sky=["rain", "sun"] * 15 + ["fog", "sun"] * 15)
    joined = read(save(frame[:30], "one.csv"), save(frame[30:], "two.csv")).to_frame()
    assert joined.sky.tolist() == frame.sky.tolist()


def test_a_season_does_not_stand_in_for_the_month_nor_rain_for_minutes(noise):
    times = pd.date_range("2021", periods=1200, freq="6h")
    clock = {"season": SEASONS[times.quarter * 3 - 3], "year": times.year, "month": times.month}
    rain = np.random.default_rng(0).poisson(2, 1200)
    panel = read(noise(1200).assign(**clock, day=times.day, hour=times.hour, mm=rain))
    np.testing.assert_array_equal(panel.times, times)
    assert "mm" in panel.names
