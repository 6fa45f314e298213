"""CSV that a spreadsheet opens without evaluating anything, and that reads back unchanged."""

import csv
import re
from collections.abc import Collection
from os import PathLike
from typing import Any

import pandas as pd

from lagwise.errors import DataError

NAME_COLUMNS = ("cause", "effect", "series")

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = r"(-?((0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?|inf))?"
_INTEGER = r"-?(0|[1-9][0-9]{0,17})"


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would evaluate."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguard(text: str) -> str:
    """Undo `guard`."""
    return text.removeprefix("'") if _FORMULA.match(text) else text


def to_csv(frame: pd.DataFrame) -> str:
    """The frame as CSV without its index, with text cells and headers guarded."""
    safe = frame.rename(columns=_guard_cell)
    texts = list(safe.columns)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            cells = frame.iloc[:, position].astype(object).map(_guard_cell)
            safe.isetitem(position, cells)
            texts.extend(cells)
    # Before Python 3.13 the writer leaves a carriage return unquoted, which would end the row.
    has_return = any(isinstance(text, str) and "\r" in text for text in texts)
    quoting = csv.QUOTE_NONNUMERIC if has_return else csv.QUOTE_MINIMAL
    return str(safe.to_csv(index=False, lineterminator="\n", quoting=quoting))


def read_csv(path: str | PathLike[str], text: Collection[str] = NAME_COLUMNS) -> pd.DataFrame:
    """Read what `to_csv` wrote. Columns named in `text` stay text, whatever they look like."""
    try:
        # With the header read as a row, a longer row is an error and not taken for an index.
        with open(path, encoding="utf-8-sig", newline="") as file:  # noqa: PTH123
            cells = pd.read_csv(file, header=None, dtype=str, na_filter=False)
    except (OSError, ValueError) as error:
        raise DataError(
            f"Cannot read {path}: {str(error).strip()}. Give a comma-separated UTF-8 file."
        ) from error
    names = [unguard(name) for name in cells.iloc[0]]
    frame = cells.iloc[1:].reset_index(drop=True)
    for position, name in enumerate(names):
        column = frame[position]
        frame[position] = column.map(unguard) if name in text else _typed(column)
    return frame.set_axis(names, axis="columns")


def _guard_cell(cell: Any) -> Any:
    return guard(cell) if isinstance(cell, str) else cell


def _typed(column: pd.Series) -> pd.Series:
    """Numbers or flags where every cell is one, else text; an empty cell is missing."""
    if column.str.fullmatch(_INTEGER).all():
        return column.astype("int64")
    if column.str.lower().isin(["true", "false"]).all():
        return column.str.lower() == "true"
    present = column.where(column != "")
    if column.str.fullmatch(_NUMBER).all():
        return present.astype(float)
    return present.map(unguard, na_action="ignore")
