"""Arrays, bare or labelled by xarray or MNE: their axes, their names and their rate."""

import re
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from lagwise.arrays import Array, Floats
from lagwise.errors import DataError, SettingError
from lagwise.io.files.cells import cells_of, label_of
from lagwise.io.names import find, flag, listed, plain
from lagwise.io.options import AXES, NONE, Options
from lagwise.io.panel import Label
from lagwise.io.table import Cells, RawTable, require_shape, require_size, rows_into
from lagwise.io.time.dates import DAY, as_duration, from_parts

SECONDS_COLUMN = "time (s)"
_FEWEST_ROWS = 10  # with fewer, and more series than that, the axes are all but surely swapped
_TIME = re.compile(r"(valid )?(times?|dates?|t|samples?|steps?|years?|frames?)")
_TRIAL = re.compile(
    r"(trial|epoch|subject|session|run|member|ensemble|reali[sz]ation|number)s?( id)?"
)
_YEAR_DAYS = {"360_day": 360, "noleap": 365, "365_day": 365, "all_leap": 366, "366_day": 366}


def is_array(data: Any) -> bool:
    """Whether the data is plain numbers with two or three axes."""
    return isinstance(data, np.ndarray) and data.dtype.kind in "fiub" and data.ndim in (2, 3)


def array_table(arrays: Any, options: Options) -> RawTable:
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


def stacked(trials: list[Floats], names: Any, as_trials: bool) -> RawTable:
    """Arrays of (rows, series), one below the other."""
    parts = np.repeat(np.arange(len(trials)), list(map(len, trials)))
    values = trials[0].T if len(trials) == 1 else np.concatenate([one.T for one in trials], axis=1)
    return RawTable.of(list(names), values, rows_into(parts), parts=parts if as_trials else None)


def with_clock(table: RawTable, label: Label, times: Cells) -> RawTable:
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


def is_recording(data: Any) -> bool:
    return all(hasattr(type(data), name) for name in ("ch_names", "get_data", "get_channel_types"))


def recording_table(data: Any, options: Options) -> RawTable:
    """The good channels, on a clock of seconds. Each epoch is a trial."""
    kinds = dict(zip(data.ch_names, data.get_channel_types(), strict=True))
    aside = {
        "marked as bad": data.info["bads"],
        "a channel of triggers": [name for name, kind in kinds.items() if kind == "stim"],
    }
    aside = {why: [n for n in names if not options.asks_for(n)] for why, names in aside.items()}
    picks = [p for p, name in enumerate(kinds) if not any(name in one for one in aside.values())]
    names, epoched = [data.ch_names[pick] for pick in picks], hasattr(data, "events")
    require_shape(len(data.times) * (len(data.events) if epoched else 1), len(picks), options)
    if epoched:
        data = data if data.preload else data.copy()  # loading drops bad epochs, in place
        trials = [epoch.T for epoch in data.get_data(picks, verbose="error")]
    elif hasattr(data, "n_times"):
        whole = data.get_data(picks, reject_by_annotation="NaN", verbose="error").T
        trials = np.split(whole, _boundaries(data))
    else:
        trials = [data.get_data(picks).T]
    table = stacked(trials, names, as_trials=epoched or len(trials) > 1)
    table.notes += [
        f"Set aside {listed(one, most=50)}: {why}." for why, one in aside.items() if one
    ]
    if epoched:
        for label, column in _conditions(data).items():
            if label not in table.columns:
                table.columns[label] = cells_of(column)[table.parts]
                table.extras += (label,)
    elif len(trials) > 1:
        table.notes.append(f"The recording is joined from {len(trials):,} pieces; each is a trial.")
    times = np.asarray(data.times)
    return with_clock(table, SECONDS_COLUMN, times[table.rows] if epoched else times)


def _boundaries(raw: Any) -> list[int]:
    """The rows at which recordings were joined, or a stretch was cut out. These take no time."""
    marks = raw.annotations
    joins = ["boundary" in text.lower() for text in marks.description]
    rows = np.rint((marks.onset[joins] - raw.first_time) * raw.info["sfreq"]).astype(int)
    return sorted({row for row in rows.tolist() if 0 < row < raw.n_times})


def _conditions(epochs: Any) -> pd.DataFrame:
    """What is known of each epoch. Its event is also its condition, unless the metadata has one."""
    names = {code: name for name, code in epochs.event_id.items()}
    events = pd.Categorical([names.get(code, str(code)) for code in epochs.events[:, 2]])
    known = pd.DataFrame({"event": events, "condition": events})
    if epochs.metadata is None:
        return known
    return known.assign(**epochs.metadata.rename(columns=str).reset_index(drop=True))


def is_labelled(data: Any) -> bool:
    return hasattr(type(data), "dims") and hasattr(type(data), "coords")


def labelled_table(data: Any, options: Options) -> RawTable:
    """A series for each variable at each place along the dimensions other than time and trials."""
    dims = list(data.sizes)
    time = _time_dimension(data, options)
    named = [name for name in options.trial if name in dims]
    trial = named or [dim for dim in dims if _TRIAL.fullmatch(plain(dim)) and dim != time]
    trial = [] if options.trial == NONE else trial
    variables = dict(data.data_vars) if hasattr(data, "data_vars") else {data.name: data}
    bounds = {one.attrs.get("bounds") or one.encoding.get("bounds") for one in data.coords.values()}
    variables = {
        name: one
        for name, one in variables.items()
        if time in one.dims and one.dtype.kind in "fiub" and name not in bounds - {None}
    }
    if not variables:
        raise DataError(
            f"No variable of numbers runs along {time!r}. Name another with {flag('time')}."
        )
    sizes = {dim: data.sizes[dim] for dim in trial}
    places = {
        name: [d for d in one.dims if d not in (time, *trial)] for name, one in variables.items()
    }
    width = sum(int(np.prod([data.sizes[dim] for dim in dims])) for dims in places.values())
    require_shape(data.sizes[time] * np.prod(list(sizes.values())), width, options)
    names, blocks, outside = list[Label](), [], []
    for name, variable in variables.items():
        variable = variable.expand_dims({d: n for d, n in sizes.items() if d not in variable.dims})
        values = variable.transpose(*trial, time, *places[name]).to_numpy().astype(float)
        low, high = _valid_range(variables[name])
        if (invalid := (values < low) | (values > high)).any():
            values[invalid] = np.nan
            outside.append(name)
        spread = [dim for dim in places[name] if data.sizes[dim] > 1]
        own = [] if spread and (name is None or len(variables) == 1) else [name or "x0"]
        for place in product(*(_ticks(data, dim, len(spread) + len(own)) for dim in spread)):
            parts = (*own, *place)
            names.append(label_of(parts if len(parts) > 1 else parts[0]))
        blocks.append(values.reshape(int(np.prod(list(sizes.values()))), data.sizes[time], -1))
    table = stacked(list(np.concatenate(blocks, axis=2)), names, as_trials=bool(trial))
    if outside:
        table.notes.append(f"Values outside the stated valid range are gaps in {listed(outside)}.")
    rows = {time: table.rows}
    if trial:
        rows |= dict(zip(trial, np.unravel_index(table.parts, list(sizes.values())), strict=True))  # type: ignore[arg-type]
    for name in [*trial, *data.coords]:
        along = data[name].dims
        if len(along) == 1 and along[0] in rows and name not in (time, *table.columns):
            table.columns[name] = cells_of(pd.Series(data[name].to_numpy()))[rows[along[0]]]
            table.extras += (name,)
    if trial:
        table = replace(table, parts=None, trials=tuple(trial))
    return _with_times(table, time, data[time].to_numpy()) if time in data.coords else table


def _valid_range(variable: Any) -> tuple[float, float]:
    """The limits that netCDF's attributes state, which xarray does not apply."""
    stated, stored = variable.attrs, variable.encoding
    ends = stated.get("valid_range", [stated.get("valid_min"), stated.get("valid_max")])
    ends = [np.asarray(end) for end in np.ravel(np.array(ends, dtype=object))]
    if len(ends) != 2:
        return -np.inf, np.inf
    scale, offset = float(stored.get("scale_factor", 1)), float(stored.get("add_offset", 0))
    is_packed = np.dtype(stored.get("dtype", float)).kind in "iu"

    def limit(end: Array, outward: int) -> float:
        if end.dtype.kind not in "fiu":
            return outward * np.inf
        # The conventions state limits as the file stores them; some archives give them unpacked.
        unpacked = is_packed and end.dtype.kind == "f"
        value = float(end) if unpacked else float(end) * scale + offset
        return value + outward * (abs(scale) / 2 if is_packed else 1e-6 * abs(value))

    low, high = limit(ends[0], -1), limit(ends[1], 1)
    return (low, high) if low < high else (-np.inf, np.inf)


def _time_dimension(data: Any, options: Options) -> Any:
    dims = list(data.sizes)
    if not dims:
        raise DataError("The data has no dimensions, and a series needs one of time.")
    if options.time and options.time != NONE:
        return dims[find(dims, options.time[0], "time dimension")]
    dated = [dim for dim in dims if data[dim].dtype.kind == "M" or _calendar(data[dim].to_numpy())]
    named = [dim for dim in dims if _TIME.fullmatch(plain(dim))]
    return [*dated, *named, *(dim for dim in dims if not _TRIAL.fullmatch(plain(dim))), dims[0]][0]


def _ticks(data: Any, dim: Any, n_parts: int) -> list[Any]:
    """The places along a dimension. Among several numbers, each needs its dimension's name."""
    ticks = data[dim].to_numpy()
    if ticks.dtype.kind == "f" or (ticks.dtype.kind in "iu" and n_parts > 1):
        return [f"{dim}={tick:g}" for tick in ticks]
    return [tick.decode() if isinstance(tick, bytes) else tick for tick in ticks.tolist()]


def _calendar(times: Array) -> str:
    return str(getattr(times.flat[0], "calendar", "")) if times.size else ""


def _with_times(table: RawTable, label: Label, times: Array) -> RawTable:
    """Dates where the real calendar has them at even steps, else days on the model's own."""
    if not _calendar(times):
        return with_clock(table, label, cells_of(pd.Series(times))[table.rows])
    year, month, day, day_of_year, hour, minute, second = (
        np.array([getattr(time, part) for time in times], dtype=float)
        for part in ("year", "month", "day", "dayofyr", "hour", "minute", "second")
    )
    seconds, length = 3600 * hour + 60 * minute + second, _YEAR_DAYS.get(_calendar(times))
    if np.all(np.diff(12 * year + month) != 0):
        return with_clock(table, label, from_parts(year, month)[table.rows])
    if not length:
        return with_clock(
            table, label, (from_parts(year, month, day) + as_duration(seconds))[table.rows]
        )
    table.year_days = length
    table.notes.append(f"The calendar has years of {length} days, so the clock counts its days.")
    for name, part in {"year": year, "month": month, "day": day}.items():
        if name not in table.columns:
            table.columns[name] = part[table.rows]
            table.extras += (name,)
    days = length * year + day_of_year - 1 + seconds / DAY
    return with_clock(table, label, days[table.rows])
