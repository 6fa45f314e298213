"""Frames, arrays and lists of them, as tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lagwise.errors import DataError, SettingError
from lagwise.io.files.arrays import (
    array_table,
    is_array,
    is_labelled,
    is_recording,
    labelled_table,
    recording_table,
)
from lagwise.io.files.cells import cells_of, label_of
from lagwise.io.names import flag, quoted
from lagwise.io.options import Options
from lagwise.io.panel import Label
from lagwise.io.table import RawTable, require_shape, restarts, rows_into

_ACCEPTED = (
    "Give a path, a pandas or polars frame, a dict of columns, an array of (rows, series), a "
    "list of frames or arrays (one for each trial), or an MNE or xarray object."
)


def table_of(data: Any, options: Options, source: str = "") -> RawTable:
    """Any data in memory as a table. The caller's object is only read."""
    listed = isinstance(data, list | tuple) and len(data) > 0
    if is_array(data) or (listed and all(is_array(one) and one.ndim == 2 for one in data)):
        return array_table(data, options)
    for option in ("axes", "names", "rate"):
        if getattr(options, option):
            raise SettingError(f"{flag(option)} is for arrays of numbers. Other data has labels.")
    if is_recording(data):
        return recording_table(data, options)
    if is_labelled(data):
        return labelled_table(data, options)
    if _is_trials(data):
        return _stack([_frame(one, options) for one in data], options)
    frame, index = _with_index(_frame(data, options))
    return _table(frame, np.arange(len(frame)) + bool(source), index=index, source=source)


def frames_to_join(sources: Sequence[Any]) -> dict[str, pd.DataFrame]:
    """Several frames or series by name. In a list they are trials if they share any numbers."""
    listed = len(sources) == 1 and isinstance(sources[0], list | tuple)
    given = sources[0] if listed else sources
    if len(given) < 2 or not all(isinstance(one, pd.DataFrame | pd.Series) for one in given):
        return {}
    frames = {f"frame {number}": pd.DataFrame(one) for number, one in enumerate(given)}
    measured = [label for one in frames.values() for label in one.select_dtypes("number")]
    return {} if listed and len(set(measured)) < len(measured) else frames


def _is_trials(data: Any) -> bool:
    if isinstance(data, list | tuple) and data:
        first = data[0]
        if isinstance(first, Mapping):
            return all(np.ndim(column) for column in first.values())
        if isinstance(first, list | tuple):
            return bool(first) and isinstance(first[0], list | tuple | np.ndarray)
        return len(getattr(first, "shape", ())) >= 2
    return isinstance(data, np.ndarray) and data.ndim == 3 and len(data) > 0


def _frame(data: Any, options: Options) -> pd.DataFrame:
    if hasattr(data, "collect") and not isinstance(data, pd.DataFrame | pd.Series):
        data = data.collect()
    shape: tuple[int, ...] = getattr(data, "shape", ())
    if len(shape) == 2:
        require_shape(shape[0], shape[1], options)
    if not isinstance(data, pd.DataFrame) and hasattr(data, "to_pandas"):
        data = data.to_pandas()
    if isinstance(data, pd.DataFrame):
        return data
    try:
        records = isinstance(data, list) and data and isinstance(data[0], Mapping)
        if records or isinstance(data, Mapping | pd.Series):
            return pd.DataFrame(data)
        if isinstance(data, list | tuple) and data and len(getattr(data[0], "shape", ())) == 1:
            raise DataError(
                "A list of one-dimensional arrays could be rows, series or trials. Give a dict "
                "of columns, or one array of (rows, series)."
            )
        return _array_frame(data)
    except DataError:
        raise
    except (ValueError, TypeError) as error:
        raise DataError(f"The data is not a table ({error}). {_ACCEPTED}") from None


def _array_frame(data: Any) -> pd.DataFrame:
    array = np.asanyarray(data, dtype=object if isinstance(data, list | tuple) else None)
    if array.dtype.names:
        return pd.DataFrame(array)
    if array.ndim not in (1, 2):
        what = f"has {array.ndim} dimensions" if array.ndim else f"is a {type(data).__name__}"
        raise DataError(f"The data {what}. {_ACCEPTED}")
    if array.dtype == object and array.size and np.ndim(array.flat[0]):
        raise DataError(f"The rows of the data differ in length. {_ACCEPTED}")
    frame = pd.DataFrame(array, copy=np.ma.isMaskedArray(array))
    frame.columns = [f"x{position}" for position in range(frame.shape[1])]
    return frame


def _with_index(frame: pd.DataFrame) -> tuple[pd.DataFrame, tuple[Label, ...]]:
    """The frame with its index as columns, unless that is only pandas' own numbering."""
    index = frame.index
    if index.nlevels == 1 and index.name is None and index.dtype.kind in "iu":
        if index.has_duplicates and not index.hasnans and restarts(index.to_numpy()) is not None:
            frame = frame.assign(**{"row number": index})
        return frame, ()
    frame, added = frame.copy(deep=False), dict[Label, Any]()
    frame.columns = pd.Index([label_of(column) for column in frame.columns], dtype=object)
    for level, name in enumerate(index.names):
        if name is None and index.nlevels > 1:
            name = "time" if level == index.nlevels - 1 else f"level {level}"
        elif name is None:
            name = "index"
        elif label_of(name) in frame.columns:
            continue
        label = f"{name} (index)" if name in frame.columns else label_of(name)
        added[label] = index.get_level_values(level)
    if added:
        frame = pd.concat([pd.DataFrame(added), frame.reset_index(drop=True)], axis=1)
    return frame, tuple(added)


def _stack(frames: Sequence[pd.DataFrame], options: Options) -> RawTable:
    """Trials one after another, with columns matched by name."""
    lengths = np.array([len(frame) for frame in frames])
    require_shape(lengths.sum(), frames[0].shape[1], options)
    flat, indexes = zip(*map(_with_index, frames), strict=True)
    for number, frame in enumerate(flat):
        if not len(frame) or not frame.columns.is_unique:
            fault = "two columns of one name" if len(frame) else "no rows"
            raise DataError(f"Trial {number} (counting from 0) has {fault}. Mend or remove it.")
    joined = pd.concat(flat, ignore_index=True)
    parts = np.repeat(np.arange(len(flat)), lengths)
    table = _table(joined, rows_into(parts), index=indexes[0], parts=parts)
    for number, frame in enumerate(flat):
        if frame.shape[1] < joined.shape[1]:
            for column in joined.columns.difference(frame.columns, sort=False):
                table.faults.setdefault(
                    label_of(column),
                    f"Trial {number} (counting from 0) has no column {quoted(column)}. Give every "
                    f"trial the same columns, or choose those they share with {flag('columns')}.",
                )
    return table


def _table(frame: pd.DataFrame, rows: Any, **rest: Any) -> RawTable:
    labels = [label_of(column) for column in frame.columns]
    table = RawTable.of(labels, (cells_of(column) for _, column in frame.items()), rows, **rest)
    for position, (label, dtype) in enumerate(zip(labels, frame.dtypes, strict=True)):
        if dtype.kind == "M" and (zoned := pd.DatetimeIndex(frame.iloc[:, position])).tz:
            ahead = zoned.tz_localize(None) - zoned.tz_convert(None)
            table.offsets[label] = ahead.to_numpy("timedelta64[us]")
            table.zones[label] = getattr(zoned.tz, "key", getattr(zoned.tz, "zone", "")) or ""
        if dtype.kind == "c":
            table.faults[label] = (
                f"Column {quoted(label)} holds complex numbers. Give their real and imaginary "
                "parts, or their size, as columns."
            )
    return table
