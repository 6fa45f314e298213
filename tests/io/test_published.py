"""Files as their publishers wrote them."""

import numpy as np
import pandas as pd
import pytest

from lagwise.errors import DataError
from lagwise.reading import as_panel, read


@pytest.mark.parametrize(
    ("pattern", "shape", "step", "start"),
    [
        ("beijing_air/*", (35064, 12), "1 hour", "2013-03-01"),
        ("messy/AirQuality*", (9357, 13), "1 hour", "2004-03-10"),
        ("messy/fred_unrate*", (277, 2), "1 quarter", "1947-01-01"),
        ("messy/fred_fedfunds*", (312, 2), "1 month", "1999-12-01"),
        ("messy/yahoo_aapl*", (6081, 6), "1 business day", "1984-09-07"),
        ("messy/yahoo_msft*", (65, 6), "1 business day", "2003-06-19"),
        ("messy/moutai*", (4581, 11), "1 business day", "2001-08-27"),
        ("messy/grunfeld*", (220, 3), "1 year", "1935"),
        ("messy/worldbank*", (55, 251), "1 year", "1961"),
        ("messy/gkd*", (1095, 3), "1 day", "2017-01-01"),
        ("messy/coingecko*", (1947, 1), "1 day", "2019-01-01"),
    ],
)
def test_shape_and_clock(shared_data, pattern, shape, step, start):
    panel = read(*shared_data.glob(pattern))
    assert (panel.values.shape, panel.clock.describe()) == (shape, step)
    assert str(panel.times[0]).startswith(start)
    assert set(np.diff(panel.steps)[np.diff(panel.trial) == 0]) == {1}
    assert not (panel.values == -200).any()


@pytest.mark.parametrize(
    ("messy", "clean"),
    [("veilleux_semicolon", "predator_prey_cc05a"), ("gas_furnace_cr_line_endings", "gas_furnace")],
)
def test_the_same_as_the_clean_copy(shared_data, messy, clean):
    expected = pd.read_csv(shared_data / "small_real" / f"{clean}.csv")
    np.testing.assert_allclose(read(shared_data / "messy" / f"{messy}.csv").values, expected)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("crypto*", r"'XRP', 'USDT', 'ETH'.*--sheet"),
        ("us_trade*", r"'1992' in row 2.*'Jan. - Dec.' in row 3"),
        ("coingecko*", r"Too few series.*several files"),
    ],
)
def test_messages(shared_data, pattern, message):
    with pytest.raises(DataError, match=message):
        as_panel(list((shared_data / "messy").glob(pattern)))


def test_sheets_join_a_text_file(shared_data):
    messy = shared_data / "messy"
    panel = read(*messy.glob("crypto*"), *messy.glob("coingecko*"), sheet=["ETH", "BTC"])
    assert panel.names == ("ETH.Price", "BTC.Price", "market_cap")
    assert panel.values[0].tolist() == [130.66, 3834.7, 119_539_754_303]


def test_benchmark_files_lose_nothing(shared_data):
    folders = [
        "dream3",
        "netsim",
        "lorenz96_esru",
        "mocap",
        "it_monitoring",
        "danube",
        "small_real",
    ]
    for path in (path for folder in folders for path in (shared_data / folder).glob("*.csv")):
        if ".truth" not in path.name:
            expected = pd.read_csv(path).drop(
                columns=["trial", "time", "date", "day"], errors="ignore"
            )
            panel = read(path, missing="none" if path.name.startswith("mom") else None)
            assert panel.names == tuple(expected), path.name
            np.testing.assert_allclose(panel.values[~np.isnan(panel.values[:, 0])], expected)
