"""However a table is written, it reads back as the same panel."""

import csv
import io
import random

import numpy as np
import pandas as pd
import pytest

from lagwise.reading import read

NAMES = {
    "utf-8": ["温度", "Größe €", "=1+1"],
    "utf-8-sig": ["<script>", "a, b", "[bold]"],
    "utf-16": ["поток", "x; y", "$x^$"],
    "cp1252": ["Température", "Débit m³/s", "Höhe"],
    "gb18030": ["温度", "湿度", "气压"],
}
DATES = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d/%m/%y",
    "%d-%b-%y",
    "%d %B %Y",
    "%b %d, %Y",
    "%a, %d %b %Y",
]
TIMES = [" %H:%M", " %H:%M:%S", " %I:%M %p", " %H.%M.%S"]
NUMBERS = [(".", ""), (".", ""), (",", ""), (".", ","), (",", "."), (",", " "), (".", "'")]
TITLES = [[], [["Monthly report"], []], [["Source", "Survey office"], ["Station", "1047"], []]]
FOOTERS = [[], [[], []], [["Source: Survey office, 2021."]], [["Total", "1", "2", "3"]]]


def make_table(rng, names, freq):
    numbers = np.random.default_rng(rng.randrange(10**6))
    rows = rng.randrange(40, 120)
    values = (numbers.normal(size=(rows, 3)) * [1, 4000, 30]).round(2)
    values[1:-1][numbers.random((rows - 2, 3)) < 0.04] = np.nan
    frame = pd.DataFrame(values, columns=names)
    if freq:
        start = pd.Timestamp("1985-01-01") + pd.Timedelta(days=rng.randrange(4000))
        frame.index = pd.date_range(start, periods=rows, freq=freq)
    return frame


def spell(rng, frame, dated):
    decimal, thousands = rng.choice(NUMBERS)
    gap = rng.choice(["", "NA", "NaN", ".", "n/a", "#N/A", "-", "null", "None"])
    negative = rng.choice(["-{}", "-{}", "({})", "{}-"])

    def number(value):
        if np.isnan(value):
            return gap
        text = f"{abs(value):,.2f}".translate({ord(","): thousands, ord("."): decimal})
        return negative.format(text) if value < 0 else text

    header, body = list(frame.columns), [[number(value) for value in row] for row in frame.values]
    if dated:
        form = rng.choice(DATES) + (rng.choice(TIMES) if frame.index.hour.any() else "")
        place = rng.choice([0, 0, 3])
        header.insert(place, rng.choice(["Date", "time", "when"]))
        for row, moment in zip(body, frame.index, strict=True):
            row.insert(place, moment.strftime(form))
        body = rng.choice([body, body[::-1], rng.sample(body, len(body))])
    footer = [row[: len(header)] for row in rng.choice(FOOTERS)]
    rows = [*rng.choice(TITLES), header, *body, *footer]
    if rng.random() < 0.3:  # as a spreadsheet saves it
        rows = [row + [""] * (len(header) + 2 - len(row)) for row in rows]
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=rng.choice(",;\t|"),
        lineterminator=rng.choice(["\n", "\r\n", "\r"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows(rows)
    return text.getvalue()


def assert_same(panel, expected):
    assert panel.series == expected.series
    np.testing.assert_array_equal(panel.values, expected.values)
    np.testing.assert_array_equal(panel.steps, expected.steps)
    np.testing.assert_array_equal(panel.trial, expected.trial)
    np.testing.assert_array_equal(panel.times, expected.times)


@pytest.mark.parametrize("seed", range(50))
def test_any_spelling_reads_back(seed, save):
    rng = random.Random(seed)
    encoding, freq = rng.choice(list(NAMES)), rng.choice([None, "D", "h", "MS", "B", "W", "QE"])
    frame = make_table(rng, NAMES[encoding], freq)
    panel = read(save(spell(rng, frame, dated=bool(freq)), encoding=encoding))
    assert_same(panel, read(frame))
    if freq != "B":  # there a row with no values is a holiday
        np.testing.assert_array_equal(panel.values, frame.to_numpy())


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("form", ["xlsx", "parquet", "csv.gz", "long", "across", "files", "halves"])
def test_any_layout_reads_back(seed, form, tmp_path):
    rng = random.Random(seed)
    frame = make_table(rng, ["温度", "Größe €", "flow"], rng.choice(["D", "MS", "h"]))
    frame = frame.rename_axis("date")
    paths = [tmp_path / (f"table.{form}" if form in ("xlsx", "parquet", "csv.gz") else "one.csv")]
    if form == "xlsx":
        frame.to_excel(paths[0], startrow=2, startcol=1)
    elif form == "parquet":
        frame.to_parquet(paths[0])
    elif form == "long":
        frame.melt(ignore_index=False, var_name=rng.choice(["series", "what"])).to_csv(paths[0])
    elif form == "across":
        frame.T.rename_axis("name").to_csv(paths[0])
    elif form in ("files", "halves"):
        paths.append(tmp_path / "two.csv")
        parts = (
            (frame.iloc[:, :1], frame.iloc[::-1, 1:])
            if form == "files"
            else (frame[20:], frame[:22])
        )
        for part, path in zip(parts, paths, strict=True):
            part.to_csv(path)
    else:
        frame.to_csv(paths[0])
    assert_same(read(*paths), read(frame))
