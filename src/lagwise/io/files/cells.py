"""pandas' labels and columns as a table's own."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lagwise.io.panel import Label
from lagwise.io.table import Cells, Text


def label_of(column: Any) -> Label:
    if isinstance(column, tuple):
        return ".".join(str(part) for part in column if part != "")
    is_integer = isinstance(column, int | np.integer) and not isinstance(column, bool)
    return int(column) if is_integer else str(column)


def cells_of(column: pd.Series) -> Cells:
    if column.dtype == object:
        column = column.infer_objects()
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        if dtype.categories.dtype.kind in "Mm":
            return cells_of(pd.Series(np.asarray(column)))
        words = pa.array([str(word) for word in dtype.categories], pa.string())
        return Text(column.cat.codes.to_numpy(np.int32), words, declared=True)[:]
    if isinstance(dtype, pd.PeriodDtype):
        return cells_of(column.dt.to_timestamp())
    if dtype.kind in "fiub":
        if isinstance(dtype, np.dtype):
            return column.to_numpy().astype(np.float64, copy=False)
        return column.to_numpy(np.float64, na_value=np.nan)
    if dtype.kind == "c":
        return np.full(len(column), np.nan)
    if dtype.kind == "m":
        return column.to_numpy("timedelta64[us]")
    if dtype.kind == "M":
        return pd.DatetimeIndex(column).tz_localize(None).to_numpy("datetime64[us]")
    if isinstance(dtype, pd.StringDtype):
        return Text.of(pa.chunked_array(pa.array(column, pa.large_string())))
    gaps = column.isna().to_numpy()
    return Text.of([None if gap else as_text(cell) for cell, gap in zip(column, gaps, strict=True)])


def as_text(cell: object) -> str:
    """A cell as text. A fraction gets an exponent, so that 1.234 cannot be taken for 1234."""
    if not isinstance(cell, float | np.floating):
        return str(cell)
    text = repr(float(cell)).removesuffix(".0")
    return f"{text}e0" if "." in text and "e" not in text else text
