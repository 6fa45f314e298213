"""Bare arrays: which axis is which, what the series are called, and how fast they were sampled."""

from typing import Any

import numpy as np

from lagwise.arrays import Floats
from lagwise.data.names import flag
from lagwise.data.options import AXES, Options
from lagwise.data.panel import Label
from lagwise.data.table import Cells, Table, require_size, rows_into
from lagwise.errors import DataError, SettingError

SECONDS_COLUMN = "time (s)"
_FEWEST_ROWS = 10  # with fewer, and more series than that, the axes are all but surely swapped


def is_array(data: Any) -> bool:
    """Whether the data is plain numbers with two or three axes."""
    return isinstance(data, np.ndarray) and data.dtype.kind in "fiub" and data.ndim in (2, 3)


def array_table(arrays: Any, options: Options) -> Table:
    """One array, or a list with one for each trial."""
    listed = isinstance(arrays, list | tuple)
    ndim = 3 if listed else arrays.ndim
    axes = options.axes or AXES[-ndim:]
    if listed and len(axes) == 2:
        axes = (AXES[0], *axes)
    if sorted(axes) != sorted(AXES[-ndim:]) or (listed and axes[0] != AXES[0]):
        raise SettingError(
            f"The data has {ndim} axes, so {flag('axes')} must name {', '.join(AXES[-ndim:])}, in "
            "the order that the data has them."
        )
    if listed:
        trials = [one if axes[1] == "time" else one.T for one in arrays]
    else:
        turned = arrays.transpose([axes.index(axis) for axis in AXES[-ndim:]])
        trials = [turned] if ndim == 2 else list(turned)
    if not trials or min(map(len, trials)) == 0 or len({one.shape[1] for one in trials}) > 1:
        raise DataError(
            "Every trial needs rows, and the same series as the others. If a trial's array is "
            f"(series, time), say so with {flag('axes')}."
        )
    require_size(sum(map(len, trials)), trials[0].shape[1], bool(options.columns or options.layout))
    trials = [np.ma.filled(one.astype(np.float64, copy=False), np.nan) for one in trials]
    if not (options.axes or options.layout):
        _require_time_down(trials, ndim)
    names = options.names or tuple(f"x{position}" for position in range(trials[0].shape[1]))
    if len(names) != trials[0].shape[1]:
        raise SettingError(
            f"{flag('names')} has {len(names):,} names, for {trials[0].shape[1]:,} series. "
            f"If the series lie along another axis, say so with {flag('axes')}."
        )
    table = stacked(trials, names, as_trials=ndim == 3)
    return with_clock(table, SECONDS_COLUMN, table.rows / options.rate) if options.rate else table


def stacked(trials: list[Floats], names: Any, as_trials: bool) -> Table:
    """Arrays of (rows, series), one below the other."""
    parts = np.repeat(np.arange(len(trials)), list(map(len, trials)))
    values = trials[0].T if len(trials) == 1 else np.concatenate([one.T for one in trials], axis=1)
    return Table.of(list(names), values, rows_into(parts), parts=parts if as_trials else None)


def with_clock(table: Table, label: Label, times: Cells) -> Table:
    table.columns = {label: times} | table.columns
    table.index, table.clock = (*table.index, label), label
    return table


def _require_time_down(trials: list[Floats], ndim: int) -> None:
    """More series than rows is rare, and is how an array of (channels, times) looks."""
    rows, series = trials[0].shape
    if series <= max(map(len, trials)) or rows < 2:
        return
    sample = [one[:rows, :2000] for one in trials[:20] if len(one) >= rows]
    down, across = _memory(sample), _memory([one.T for one in sample])
    # Trials need to show that time runs down. A single wide table is taken at its word.
    doubtful = across > down / 2 - 0.05 if ndim == 3 else across > max(down, 0) + 0.3
    if rows < _FEWEST_ROWS or doubtful:
        order = ", ".join(AXES[-ndim:])
        swapped = ",".join((AXES[0], "series", "time")[-ndim:])
        raise DataError(
            f"The axis order of an array is ({order}), which here makes {series:,} series of "
            f"{rows:,} rows. If time is the last axis, as in (epochs, channels, times), give "
            f"'{swapped}' to {flag('axes')}, as in lagwise.read(data, axes='{swapped}'). If not, "
            f"give it '{order.replace(' ', '')}'."
        )


def _memory(trials: list[Floats]) -> float:
    """The usual correlation of each row with the next, once every column's mean is removed."""
    values = np.nan_to_num(np.array(trials), posinf=0, neginf=0)
    values = values / max(np.abs(values).max(), 1e-300)
    # Neither the levels of the columns nor what all of them share may pass for memory.
    values -= values.mean(axis=1, keepdims=True)
    values -= values.mean(axis=2, keepdims=True)
    spread = np.maximum((values**2).sum(axis=(0, 1)), 1e-300)
    return float(np.median((values[:, 1:] * values[:, :-1]).sum(axis=(0, 1)) / spread))
