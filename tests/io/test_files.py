"""Headers, numbers, workbooks and damaged files."""

import numpy as np
import openpyxl
import pytest

from lagwise.errors import DataError, SettingError
from lagwise.reading import read

ROWS = ["1.5,20", "0.25,35", "2.75,15", "1.25,50", "3.5,5", "0.5,45"]
BODY = "\n".join(ROWS) + "\n"
VALUES = [[float(cell) for cell in row.split(",")] for row in ROWS]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a,b\n" + BODY, "a b"),
        (BODY, "x0 x1"),
        ("0,1\n" + BODY, "0 1"),
        ("a,2\n" + BODY, "a 2"),
        ("# made by a logger\n# a,b\n" + BODY, "a b"),
        ("sep=,\na,b\n" + BODY, "a b"),
        ("Operator,Lab two\nSerial,1047\na,b\n" + BODY, "a b"),
        ("a,b\n(kg),m/s\n" + BODY, "a b"),
        ("north,south\nflow,flow\n" + BODY, "north south"),
        ("a,b\n" + BODY + "Mean,28.3\n\nSource: a survey, 2021\n", "a b"),
        ("a,b\n" + BODY.replace("50\n", "50\n\n# paused\n  \n"), "a b"),
        ("a,b,\n" + BODY, "a b"),
        ("a,b\n" + BODY.replace("\n", ",\n"), "a b"),
        ('"a", "b"\n' + BODY.replace(",", ', "').replace("\n", '"\n'), "a b"),
        ("  a     b\n" + BODY.replace(",", "    "), "a b"),
        (
            '"a" "b"\n' + "".join(f'"{n}" {row}\n' for n, row in enumerate(ROWS)).replace(",", " "),
            "a b",
        ),
        (",a,b\n" + "".join(f"{n},{row}\n" for n, row in enumerate(ROWS)), "a b"),
    ],
)
def test_the_table_is_found(save, text, names):
    panel = read(save(text))
    assert panel.names == tuple(names.split())
    assert panel.values.tolist() == VALUES


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,200.50", "-$3", "($4.25)", "$7"], [1200.5, -3, -4.25, 7]),
        (["5%", "12.5 %", "−3%", "+1%"], [5, 12.5, -3, 1]),
        (["1.5K", "2M", "700", "1B"], [1500, 2e6, 700, 1e9]),
        (["12 kg", "3.5 kg", "7 kg", "40 kg"], [12, 3.5, 7, 40]),
        (["1\u00a0234\u00a0567,5", "2,25", "１２", "1,5E+2"], [1234567.5, 2.25, 12, 150]),
        (["1,23,456.5", "12,345", "7", "9"], [123456.5, 12345, 7, 9]),
        (["TRUE", "false", "False", "True"], [1, 0, 0, 1]),
    ],
)
def test_numbers_as_people_write_them(noise, save, cells, values):
    assert read(save(noise(4).assign(x=cells))).values[:, 3].tolist() == values


def test_a_mark_that_could_be_either_is_not_guessed(save):
    path = save("a;b\n1.234;1\n987;5\n2.500;2\n640;9\n")
    with pytest.raises(DataError, match=r"'1.234' in column 'a', row 2.*--decimal"):
        read(path)
    assert read(path, decimal=",").values[:, 0].tolist() == [1234, 987, 2500, 640]
    assert read(path, decimal=".").values[:, 0].tolist() == [1.234, 987, 2.5, 640]


@pytest.mark.parametrize("row", [0, 1, 300, 999])
@pytest.mark.parametrize("cell", ["error", "<0.5", "inf", "1,2,3"])
def test_a_stray_cell_is_named_wherever_it_is(noise, save, row, cell):
    frame = noise(1000, "ab").astype(object)
    frame.loc[row, "b"] = cell
    with pytest.raises(DataError, match=f"column 'b', row {row + 2} of table.csv"):
        read(save(frame))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows of data"),
        ("a,b\n" + BODY + "1,2,3\n" + BODY, "Row 8 of table.csv has 3 fields"),
        ("a,b\n" + BODY + "1\n" + BODY, "Row 8 of table.csv has 1 field"),
        ("a,b\n" + BODY.replace(".", ","), "Row 2 of table.csv has 3 fields"),
        ("a,b\n" + BODY + '1,"2\n' + BODY, "row 8"),
        ("a,a\n" + BODY, "More than one column"),
        ("a,b\n\0\1\2\0" * 9, "not text"),
    ],
)
def test_a_damaged_file_gets_a_message(save, text, message):
    with pytest.raises(DataError, match=message):
        read(save(text))


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.npy", "a.csv.gz", "a.json"])
def test_a_file_that_is_not_what_its_name_says(save, name):
    with pytest.raises(DataError, match=name):
        read(save("a,b\n" + BODY, name))


@pytest.mark.parametrize(
    "option", ["encoding", "layout", "decimal", "date_order", "resample", "separator"]
)
def test_a_wrong_option_is_named(save, option):
    with pytest.raises(SettingError, match=f"{option}= in Python"):
        read(save("a,b\n" + BODY), **{option: "sideways"})


def test_encodings(save):
    path = save("поток,уровень\n" + BODY, encoding="cp1251")
    assert read(path, encoding="cp1251").names == ("поток", "уровень")
    with pytest.raises(DataError, match="--encoding"):
        read(path, encoding="utf-8")
    assert read(save("Température,b\n" + BODY.replace("-", "−"))).names == ("Température", "b")


def test_sheets_are_chosen_and_joined(noise, tmp_path):
    frame, path = noise(freq="D"), tmp_path / "book.xlsx"
    prices = (frame.b * 30 + 70).abs().round(2)
    book = openpyxl.Workbook()  # its first sheet stays empty
    for name, values in (("gold", frame.a), ("oil", prices)):
        sheet = book.create_sheet(name)
        for row in [("Date", "Price"), *zip(frame.date, values, strict=True)]:
            sheet.append(row)
    for (cell,) in sheet["B2:B40"]:
        cell.number_format = "yyyy-mm-dd"
    book.save(path)
    with pytest.raises(DataError, match=r"2 sheets: 'gold' and 'oil'.*--sheet"):
        read(path)
    with pytest.raises(SettingError, match="Did you mean 'gold'"):
        read(path, sheet="gld")
    panel = read(path, sheet=["gold", "3"])
    assert panel.names == ("gold.Price", "oil.Price")
    np.testing.assert_allclose(panel.values, np.column_stack([frame.a, prices]))


@pytest.mark.parametrize("names", [["101", "205"], ["1M", "3M"], ["Na", "K"], ["m", "s"]])
@pytest.mark.parametrize("freq", [None, "D"])
def test_names_that_look_like_something_else(noise, save, names, freq):
    frame = noise(names=names, freq=freq)
    panel = read(save(frame))
    assert panel.names == tuple(names)
    np.testing.assert_array_equal(panel.values, frame[names])


def test_an_open_quotation_mark_does_not_swallow_rows(save):
    rows = BODY.replace("\n", ",ok\n")
    with pytest.raises(DataError, match="quotation mark in row 8"):
        read(save("a,b,state\n" + rows + '1,2,"odd\n' + rows))


def test_commas_in_numbers_and_dates_are_not_separators(noise, save):
    frame = noise(freq="D").assign(a=lambda f: f.a.abs())
    rows = [
        f"({a:.4f})|{a + 5:.4f}|{t:%b %d, %Y}" for a, t in zip(frame.a, frame.date, strict=True)
    ]
    panel = read(save("\n".join(["a|b|date", *rows]).replace(".", ",")))
    np.testing.assert_array_equal(panel.values[:, 0], -frame.a)
