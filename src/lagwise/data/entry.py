"""The two doors: `read` for files and `as_panel` for anything."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lagwise.data.names import find
from lagwise.data.panel import Clock, Panel, Series
from lagwise.errors import DataError

_SPLIT = ["year", "month", "day", "hour"]


def read(
    *paths: Any,
    time: Any = None,
    trial: Any = None,
    columns: Any = None,
    targets: Any = None,
    **options: Any,
) -> Panel:
    """Read a clean CSV file."""
    if len(paths) != 1 or any(options.values()) or not Path(paths[0]).is_file():
        raise DataError("Only one clean CSV file, with no option, can be read so far.")
    return as_panel(pd.read_csv(paths[0]), time=time, trial=trial, columns=columns, targets=targets)


def as_panel(
    data: Any, *, columns: Any = None, targets: Any = None, time: Any = None, trial: Any = None
) -> Panel:
    """The panel of a path, a frame, an array or a list of trials."""
    if isinstance(data, Panel):
        if columns is None:
            return data
        return data.take_series(
            [find(data.labels, c, "column") for c in dict.fromkeys([*columns, *(targets or ())])]
        )
    if isinstance(data, str | Path):
        data = [data]
    if isinstance(data, list | tuple) and isinstance(data[0], str | Path):
        return read(*data, time=time, trial=trial, columns=columns, targets=targets)
    if isinstance(data, list | tuple) or getattr(data, "ndim", 2) == 3:
        frame = pd.concat(
            [_frame(one).assign(trial=k) for k, one in enumerate(data)], ignore_index=True
        )
    else:
        frame = _frame(data)
    trial = trial or ("trial" if "trial" in frame else None)
    codes, names = pd.factorize(frame.pop(trial)) if trial else (np.zeros(len(frame), int), ())
    time = time or next((c for c in frame if str(c).lower() in ("time", "date", "t")), None)
    when = None
    if all(part in frame for part in _SPLIT):
        when = pd.to_datetime(frame[_SPLIT])
        frame = frame.drop(columns=_SPLIT)
    elif time:
        when = frame.pop(time)
        when = when if when.dtype.kind in "iuf" else pd.to_datetime(when)
    order = (
        np.argsort(codes, kind="stable") if when is None else np.lexsort((when.to_numpy(), codes))
    )
    frame, codes = frame.iloc[order], codes[order]
    times = None if when is None else when.to_numpy()[order]
    clock = None
    if times is not None and times.dtype.kind == "M":
        hours = float(np.median(np.diff(times) / np.timedelta64(1, "h")))
        clock = Clock(
            "time", hours, "hour", tuple(p / hours for p in (24, 168, 8766) if p >= 2 * hours)
        )
    for name in targets or ():
        find(list(frame), name, "target")
    if columns is not None:
        frame = frame.iloc[
            :, [find(list(frame), c, "column") for c in dict.fromkeys([*columns, *(targets or ())])]
        ]
    series, values, notes = [], [], []
    for label, column in frame.items():
        distinct = column.nunique()
        if distinct < 2 or label == "No":
            notes.append(f"Set aside {label}: a constant or a counter.")
        elif column.dtype.kind in "iufb":
            series.append(Series(label, "binary" if distinct == 2 else "continuous"))
            values.append(column.to_numpy(float))
        else:
            found, words = pd.factorize(column, sort=True)
            series.append(Series(label, "binary" if distinct == 2 else "categorical", tuple(words)))
            values.append(np.where(found < 0, np.nan, found))
    if len(series) < 2:
        raise DataError("At least two usable series are needed.")
    steps = np.arange(len(codes)) - np.searchsorted(codes, codes)
    return Panel(
        np.column_stack(values),
        tuple(series),
        codes,
        steps,
        clock,
        times,
        tuple(map(str, names)),
        tuple(notes),
    )


def _frame(data: Any) -> pd.DataFrame:
    if isinstance(data, np.ndarray):
        return pd.DataFrame(data).add_prefix("x")
    frame = data.to_pandas() if hasattr(data, "to_pandas") else pd.DataFrame(data)
    return (
        frame.reset_index(names="time")
        if isinstance(frame.index, pd.DatetimeIndex)
        else frame.copy()
    )
