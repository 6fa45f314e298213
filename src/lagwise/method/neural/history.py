"""The rows that a user gives a fitted model to forecast from."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lagwise.arrays import Floats
from lagwise.data.panel import Series
from lagwise.errors import DataError
from lagwise.wording import counted, listed


def history_values(history: Any, series: Sequence[Series], fewest: int) -> Floats:
    """(rows, series) numbers, with the categories coded as they were in the fit."""
    labels = [one.label for one in series]
    if np.ndim(history) != 2 or len(history) < fewest:
        raise DataError(
            f"The history must be a frame or array of at least {counted(fewest, 'row')}."
        )
    if not hasattr(history, "columns"):
        if np.shape(history)[1] != len(labels):
            raise DataError(f"The history must have {len(labels)} columns: {listed(labels)}.")
        history = pd.DataFrame(history, columns=labels)
    if absent := [label for label in labels if label not in history.columns]:
        raise DataError(f"The history lacks {listed(absent)}. Give every fitted series.")
    for clock in (getattr(history, "index", []), *(history[name] for name in history.columns)):
        if (
            pd.api.types.is_datetime64_any_dtype(clock)
            and not pd.Index(clock).is_monotonic_increasing
        ):
            raise DataError("The history's times do not rise. Give one run, oldest row first.")
    return np.column_stack([_numbers(pd.Series(np.asarray(history[s.label])), s) for s in series])


def _numbers(cells: pd.Series, series: Series) -> Floats:
    codes = {name: code for code, name in enumerate(series.categories)}
    found = cells.astype(str).map(codes) if codes else pd.to_numeric(cells, errors="coerce")
    numbers: Floats = found.where(cells.notna()).to_numpy(dtype=float, na_value=np.nan)
    if len(faults := np.flatnonzero(~np.isfinite(numbers) & cells.notna())):
        raise DataError(
            f"Row {faults[0] + 1} of {series.name!r} is {str(cells[faults[0]])!r}, which the model "
            "cannot read. Correct it, or leave it empty."
        )
    return numbers
