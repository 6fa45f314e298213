"""Text stays text in a spreadsheet, and comes back unchanged."""

import csv
import io
from itertools import product

import numpy as np
import pandas as pd
import pytest

from lagwise.errors import DataError
from lagwise.spreadsheet import guard, read_csv, to_csv, unguard


def round_trip(frame, folder):
    path = folder / "table.csv"
    path.write_bytes(to_csv(frame).encode())
    return read_csv(path)


@pytest.mark.parametrize(
    ("text", "guarded"),
    [("=A1", "'=A1"), ("''@x", "'''@x"), ("\tx", "'\tx"), ("'tis", "'tis"), ("a-b", "a-b")],
)
def test_only_formulas_gain_an_apostrophe(text, guarded):
    assert guard(text) == guarded
    assert unguard(guarded) == text


@pytest.mark.parametrize("dtype", [str, object, "category"])
def test_awkward_text_is_inert_and_comes_back(dtype, tmp_path):
    names = ["".join(letters) for letters in product("=+-@\t\r\n'\", é0", repeat=3)]
    frame = pd.DataFrame({"cause": names, "=note": names}, dtype=dtype)
    rows = csv.reader(io.StringIO(to_csv(frame), newline=""))
    assert not any(cell.startswith(tuple("=+-@\t\r")) for row in rows for cell in row)
    assert round_trip(frame, tmp_path).to_dict("list") == {"cause": names, "=note": names}


def test_types_come_back(tmp_path):
    frame = pd.DataFrame(
        {
            "cause": ["1", "2", "3"],
            "effect": ["NA", "nan", "True"],
            "code": ["007", "008", "009"],
            "lag": [1, -2, 3],
            "score": [-0.1 - 0.2, np.inf, np.nan],
            "p": [1e-300, 1 / 3, 1.0],
            "selected": [True, False, True],
        }
    )
    pd.testing.assert_frame_equal(round_trip(frame, tmp_path), frame, check_exact=True)
    assert list(round_trip(frame[:0], tmp_path).columns) == list(frame.columns)


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2,3\n", b"a,b\n\xff,1\n"])
def test_an_unreadable_file_is_named(content, tmp_path):
    (tmp_path / "bad.csv").write_bytes(content)
    with pytest.raises(DataError, match=r"bad\.csv"):
        read_csv(tmp_path / "bad.csv")
