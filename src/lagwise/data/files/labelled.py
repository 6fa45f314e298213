"""xarray's DataArray and Dataset, and the calendars of climate models."""

import re
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from lagwise.arrays import Array
from lagwise.data.files.arrays import stacked, with_clock
from lagwise.data.files.cells import cells_of, label_of
from lagwise.data.names import find, flag, plain
from lagwise.data.options import NONE, Options
from lagwise.data.panel import Label
from lagwise.data.table import Table, require_shape
from lagwise.data.time.dates import DAY, as_duration, from_parts
from lagwise.errors import DataError

_TIME = re.compile(r"(valid )?(times?|dates?|t|samples?|steps?|years?|frames?)")
_TRIAL = re.compile(
    r"(trial|epoch|subject|session|run|member|ensemble|reali[sz]ation|number)s?( id)?"
)
_YEAR_DAYS = {"360_day": 360, "noleap": 365, "365_day": 365, "all_leap": 366, "366_day": 366}


def is_labelled(data: Any) -> bool:
    return hasattr(type(data), "dims") and hasattr(type(data), "coords")


def labelled_table(data: Any, options: Options) -> Table:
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
    names, blocks = list[Label](), []
    for name, variable in variables.items():
        variable = variable.expand_dims({d: n for d, n in sizes.items() if d not in variable.dims})
        values = variable.transpose(*trial, time, *places[name]).to_numpy().astype(float)
        spread = [dim for dim in places[name] if data.sizes[dim] > 1]
        own = [] if spread and (name is None or len(variables) == 1) else [name or "x0"]
        for place in product(*(_ticks(data, dim, len(spread) + len(own)) for dim in spread)):
            parts = (*own, *place)
            names.append(label_of(parts if len(parts) > 1 else parts[0]))
        blocks.append(values.reshape(int(np.prod(list(sizes.values()))), data.sizes[time], -1))
    table = stacked(list(np.concatenate(blocks, axis=2)), names, as_trials=bool(trial))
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


def _with_times(table: Table, label: Label, times: Array) -> Table:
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
