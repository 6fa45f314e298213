"""Layouts that publishers and exporting programs use."""

import calendar

import numpy as np
import openpyxl
import pandas as pd
import pytest

from lagwise.errors import DataError
from lagwise.reading import read

MONTHS = list(calendar.month_abbr)[1:]
INDEX = np.random.default_rng(0).normal(size=(25, 12)).round(2)
KNOWN = INDEX.ravel()[:-4]


def lines(rows, mark=","):
    return "".join(mark.join(map(str, row)) + "\n" for row in rows)


def years(gap="", values=INDEX, tail=()):
    rows = [[1980 + n, *(f"{v:.2f}" for v in row), *tail] for n, row in enumerate(values)]
    rows[-1][9:13] = [gap] * 4
    return rows


def fixed_width(rows):
    return "".join(f"{row[0]}" + "".join(f"{c:>6}" for c in row[1:]) + "\n" for row in rows)


def book(path, sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


NAMED = ["Year", *MONTHS]
BY_MONTH = {
    "plain": lines([NAMED, *years()]),
    "newest first": lines([NAMED, *years()[::-1]]),
    "numbered": lines([["year", *range(1, 13)], *years()]),
    "stars and seasons": "Global means\n"
    + lines([[*NAMED, "J-D", "DJF"], *years("***", tail=["0.5", "***"])]),
    "three-month means": lines(
        [["Year", *("DJFMAMJJASONDJ"[m : m + 3] for m in range(12))], *years()]
    ),
    "range above, code below": "  1980  2004\n"
    + lines(years("-9.90"), "  ")
    + "  -9.9\n An index, from 1980\n"
    + " see the 2 papers of those who made it, and the notes of 2004\n",
    "that, saved by a spreadsheet": lines(
        [[1980, 2004] + [""] * 11, *years("-9.9"), [-9.9] + [""] * 12, ["An index"] + [""] * 12]
    ),
    "a positive code, a date below": lines(years("9999"), " ")
    + "9999\n06/2024\nsince 1980 2 ways\n",
    "columns in reverse": lines(row[::-1] for row in [NAMED, *years()]),
    "no name for the year": lines([MONTHS, *years()], "  "),
    "two tables, touching numbers": "PRESSURE AT 850 MB\n  ANOMALY\n\n"
    + fixed_width([NAMED, *years("-999.9")])
    + "\nPRESSURE AT 850 MB\n  STANDARDIZED  DATA\n\n"
    + fixed_width([NAMED, *years("-999.9", INDEX / 2)]),
    "header on each page": lines([NAMED, *years()[:10], [], NAMED, *years()[10:], NAMED], " "),
    "months down": lines(zip(NAMED, *years(), strict=True)),
}


@pytest.mark.parametrize("layout", BY_MONTH)
def test_a_year_in_each_row_is_one_monthly_series(save, layout):
    panel = read(save(BY_MONTH[layout], "soi.txt"))
    known = ~np.isnan(panel.values[:, 0])
    assert (panel.names, panel.clock.unit) == (("soi",), "month")
    np.testing.assert_array_equal(panel.values[known, 0], KNOWN)
    np.testing.assert_array_equal(panel.times[known], pd.date_range("1980", periods=296, freq="MS"))


def test_such_files_join_and_can_be_left_wide(save):
    paths = save(BY_MONTH["plain"], "nao.csv"), save(BY_MONTH["range above, code below"], "b.data")
    panel = read(paths[0], save(lines([NAMED, *years(values=INDEX[::-1])]), "pdo.csv"))
    assert (panel.names, panel.n_rows) == (("nao", "pdo"), 296)
    assert read(paths[0], layout="wide").n_series == 12
    second = read(save(BY_MONTH["two tables, touching numbers"]), sheet=2)
    np.testing.assert_allclose(second.values[:296, 0], KNOWN / 2, atol=0.006)


def test_stations_by_year_and_month_and_days_by_hour(noise):
    blocks = [noise(10, MONTHS, seed=n).assign(year=range(2000, 2010), at=f"s{n}") for n in (0, 1)]
    panel = read(pd.concat(blocks, ignore_index=True)[["at", "year", *MONTHS]])
    assert panel.names == ("s0", "s1")
    np.testing.assert_array_equal(panel.values[:, 1], blocks[1][MONTHS].to_numpy().ravel())
    days = noise(9, [f"H{hour:02}" for hour in range(1, 25)], "D")
    np.testing.assert_array_equal(read(days).values[:, 0], days.iloc[:, 1:].to_numpy().ravel())


def framed(frame, above="", below=""):
    header, _, body = frame.to_csv(index=False).partition("\n")
    return above.replace("HEADER", header) + body + below


@pytest.mark.parametrize("rows", [40, 900])
@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("HEADER\nTransform:,5,5,2\n", ",,,\n"),
        ("HEADER\nfactors,0,1,1\ntransform,5,5,2\n", ""),
        (
            "Title:,,\n\nSite,East,Start,End,Top\n"
            + "W1,1200,01-01-1990,01-01-1995,7\n" * 6
            + "\n\nHEADER\n",
            "",
        ),
        (
            "Made from the 2024 data\n\nHEADER\n",
            "\n Annual\ndate,a,b,c\n" + "1995,1.5,2,3\n" * 9 + "\nCopyright 2024\n",
        ),
        (
            "HEADER\n",
            "\nSpecial value\n:,not available\nFlags:\np,provisional\nb,break in series\n",
        ),
        ("HEADER\n", "\n" + "".join(f"note {n},of many\n" for n in range(70))),
    ],
)
def test_what_stands_around_the_table_is_skipped_and_named(noise, save, rows, above, below):
    frame = noise(rows, freq="D")
    panel = read(save(framed(frame, above, below)))
    assert panel.names == ("a", "b", "c")
    np.testing.assert_array_equal(panel.values, frame[["a", "b", "c"]])
    assert any("kipped" in note or "not applied" in note for note in panel.notes)


def test_files_pasted_end_to_end_lose_nothing(noise, save):
    frame = noise(80, freq="D")
    text = frame[:50].to_csv(index=False) + frame[50:].to_csv(index=False)
    np.testing.assert_array_equal(read(save(text)).values, frame[["a", "b", "c"]])
    with pytest.raises(DataError, match="'offline' in column 'a', row 42"):
        read(save(framed(noise(40, "ab"), "HEADER\n", "offline,fault\n1.5,2\n2.5,3\n")))


@pytest.mark.parametrize("form", ["csv", "xlsx"])
@pytest.mark.parametrize("names", [None, ["Price", "Ticker"], ["a", "b", "c"]])
@pytest.mark.parametrize("members", [2, 5])
def test_columns_of_several_levels(noise, tmp_path, form, names, members):
    levels = [["North", "South"], ["rain", "flow", "wind", "sun", "snow"][:members], ["lo", "hi"]]
    columns = pd.MultiIndex.from_product(levels[: len(names or "ab")], names=names)
    frame = noise(30, range(len(columns)), "D").set_index("date").set_axis(columns, axis=1)
    (frame.to_csv if form == "csv" else frame.to_excel)(path := tmp_path / f"table.{form}")
    panel = read(path)
    assert (panel.names, panel.clock.name) == (tuple(map(".".join, columns)), "date")
    np.testing.assert_array_equal(panel.values, frame)


@pytest.mark.parametrize(
    ("header", "names"),
    [
        (
            "date,North,,South,\n,rain,flow,rain,flow\n",
            "North.rain North.flow South.rain South.flow",
        ),
        ("date,Air,,Soil,\n,wind,sun,clay,silt\n", "Air.wind Air.sun Soil.clay Soil.silt"),
        ("date,North,,South,\n,10,20,10,20\n", "North.10 North.20 South.10 South.20"),
        ("Price,Open,High,Low,Close\nTicker,A,A,A,A\ndate,,,,\n", "Open High Low Close"),
        ("Site,Weir,Team,Two\ndate,a,b,c,d\n", "a b c d"),
    ],
)
def test_headers_of_several_rows(noise, save, header, names):
    panel = read(save(framed(noise(30, "abcd", "D"), header)))
    assert (panel.names, panel.clock.name) == (tuple(names.split()), "date")


def test_a_statistical_offices_downloads(noise, save, tmp_path):
    frame = noise(30, ["AT", "BE", "CZ"], "QS").set_index("date").round(1)
    frame.iloc[:3, 2] = np.nan
    periods = [f"{time.year}-Q{time.quarter}" for time in frame.index]
    flags = np.resize(["", "", "p", "", "b", "ep", "s"], 30)
    text, sheet = [["geo\\TIME", *periods]], [["Rates"], ["Last updated:", "15/01/2024 23:00"], []]
    sheet += [["TIME", *np.ravel([periods, [""] * 30], "F")], ["GEO (Labels)"]]
    for name, values in frame.items():
        cells = [":" if np.isnan(value) else value for value in values]
        text.append([name, *(f"{cell} {flag}" for cell, flag in zip(cells, flags, strict=True))])
        sheet.append([name, *(one for pair in zip(cells, flags, strict=True) for one in pair)])
    sheet += [[], ["Special value"], [":", "not available"], ["Flags:"], ["p", "provisional"]]
    sheets = {"Summary": [["Contents"], ["Sheet 1", "Rates"]], "Sheet 1": sheet}
    for path in (save(lines(text, "\t"), "a.tsv"), book(tmp_path / "a.xlsx", sheets)):
        panel = read(path)
        assert panel.names == ("AT", "BE", "CZ")
        np.testing.assert_array_equal(panel.values, frame)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["905 MiB", "1.5 GiB", "512 KiB", "7 MiB", "0 B"], [905, 1536, 0.5, 7, 0]),
        (["852 ms", "1.25 s", "500 µs", "2 mins", "9 ms"], [852, 1250, 0.5, 120_000, 9]),
        (["12 req/s", "1.5K req/s", "7 req/s", "0.5 req/s", "3 req/s"], [12, 1500, 7, 0.5, 3]),
        (["900", "1.25 K", "2.5 Mil", "12", "0"], [900, 1250, 2.5e6, 12, 0]),
        (["5 kB/s", "900 B/s", "1.5 MB/s", "8 kB/s", "2 kB/s"], [5, 0.9, 1500, 8, 2]),
        (["300 K", "280.5 K", "290 K", "275 K", "301 K"], [300, 280.5, 290, 275, 301]),
    ],
)
def test_units_that_change_with_size(noise, save, cells, values):
    np.testing.assert_allclose(read(save(noise(5).assign(x=cells))).values[:, 3], values)


def test_units_of_different_things_are_refused(noise, save):
    with pytest.raises(DataError, match="'3 lb' in column 'x', row 4"):
        read(save(noise(5).assign(x=["1 kg", "2 kg", "3 lb", "4.5 kg", "7 kg"])))


def test_rows_may_end_early_by_habit(noise, save):
    frame = noise(freq="D")
    frame.loc[[5, 30], "c"] = np.nan
    text = frame.to_csv(index=False).replace(",\n", "\n")
    np.testing.assert_array_equal(read(save(text)).values, frame[["a", "b", "c"]])
    with pytest.raises(DataError, match=r"Row 61 of table.csv has 3 fields"):
        read(save(noise(freq="D").to_csv(index=False)[:-12]))
