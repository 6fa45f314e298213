"""Averaging a recording to a coarser step."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from lagwise.arrays import Array, Floats, Ints
from lagwise.data.names import flag, quoted
from lagwise.data.tidy.columns import THE_TRIAL, Column
from lagwise.data.tidy.recording import Recording
from lagwise.data.time.clocks import Timing
from lagwise.data.time.dates import MONTH
from lagwise.data.time.spacing import SECONDS
from lagwise.errors import SettingError

_RULE = re.compile(r"(\d{1,9}(?:\.\d+)?)?\s*([a-zA-Z]*)(?::(mean|sum|last|max|min|median))?")
_UNITS = {name: unit for unit in SECONDS for name in (unit, f"{unit}s", f"{unit}ly")} | {
    **{"y": "year", "q": "quarter", "mo": "month", "w": "week", "d": "day", "daily": "day"},
    **{"h": "hour", "min": "minute", "s": "second", "sec": "second", "ms": "millisecond"},
}
_MONDAY = np.datetime64("1970-01-05", "us")


def resample(recording: Recording, rule: str) -> Recording:
    """One row for each period of `rule`: the mean (or `:sum`, ..), or the commonest category."""
    size, unit, how = _parse(rule)
    timing = recording.timing
    if timing is None:
        rows = np.arange(len(recording.trial))
        timing = Timing(("row",), 1.0 * (rows - np.searchsorted(recording.trial, recording.trial)))
    if unit and size * SECONDS[unit] >= SECONDS["day"]:  # days start at the local midnight
        timing = replace(timing, times=timing.local, offsets=None, zone="")
    times = period_starts(timing, size, unit)
    first = np.append(True, (times[1:] != times[:-1]) | (np.diff(recording.trial) != 0))
    bins = np.cumsum(first) - 1
    period = f"{size:g} {unit or timing.unit}{'' if size == 1 else 's'}"
    if bins[-1] < 2:
        raise SettingError(
            f"Steps of {period} leave too few rows. Give {flag('resample')} a shorter one."
        )
    note = f"Resampled to the {how} of every {period}: {len(bins):,} rows became {bins[-1] + 1:,}."
    return replace(
        recording,
        columns=[
            replace(column, values=_reduce(column, bins, how)) for column in recording.columns
        ],
        trial=recording.trial[first],
        timing=replace(timing, times=times).take(first),
        notes=[*recording.notes, note],
    )


def period_starts(timing: Timing, size: float, unit: str | None) -> Array:
    """The start of the period that each reading falls in. Weeks start on Monday."""
    times = timing.times
    if times.dtype.kind != "M":
        if unit and timing.unit not in SECONDS:
            raise SettingError(
                f"The data has no dates, so it has no {unit}s. Give {flag('resample')} a plain "
                "number: of rows, or of the clock's own units."
            )
        size *= SECONDS[unit] / SECONDS[timing.unit] if unit else 1
        return np.floor(times / size + 1e-9) * size
    if unit is None:
        raise SettingError(f"The clock holds dates, so {flag('resample')} needs a unit, as in 6h.")
    if SECONDS[unit] >= MONTH:
        months = max(1, round(size * SECONDS[unit] / MONTH))
        return (
            (times.astype("M8[M]").astype(np.int64) // months * months)
            .astype("M8[M]")
            .astype("M8[us]")
        )
    length = np.timedelta64(int(np.clip(round(size * SECONDS[unit] * 1e6), 1, 2**60)), "us")
    return np.asarray(_MONDAY + (times - _MONDAY) // length * length)


def _parse(rule: str) -> tuple[float, str | None, str]:
    found = _RULE.fullmatch(rule.strip())
    if found and (found[1] or found[2]) and float(found[1] or 1) > 0:
        # To pandas, MS is the start of a month.
        unit = _UNITS.get("month" if found[2] in ("MS", "ME") else found[2].lower())
        if unit or not found[2]:
            return float(found[1] or 1), unit, found[3] or "mean"
    raise SettingError(
        f"{flag('resample')} is a step such as 30s, 15min, 6h, day, week, month, quarter or year, "
        f"or a plain number, not {quoted(rule)}. Add :sum, :last, :median, :min or :max for "
        "something other than the mean."
    )


def _reduce(column: Column, bins: Ints, how: str) -> Floats | None:
    if column.values is None:
        return None
    known = ~np.isnan(column.values)
    if column.aside == THE_TRIAL:
        reduced = column.values[np.flatnonzero(np.diff(bins, prepend=-1))]
    elif column.categories:
        counts = np.zeros((bins[-1] + 1, len(column.categories)), dtype=np.int32)
        np.add.at(counts, (bins[known], column.values[known].astype(int)), 1)
        reduced = counts.argmax(axis=1)
    else:
        reduced = pd.Series(column.values).groupby(bins).agg(how).to_numpy()
    return np.where(np.bincount(bins, known) > 0, reduced, np.nan)
