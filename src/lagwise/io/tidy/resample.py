"""Averaging a recording to a coarser step."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from lagwise.arrays import Array, Bools, Floats, Ints
from lagwise.errors import DataError, SettingError
from lagwise.io.names import flag, quoted
from lagwise.io.panel import BUSINESS_DAY
from lagwise.io.table import require_size
from lagwise.io.tidy.columns import NO_EVENT, THE_TRIAL, Column
from lagwise.io.tidy.recording import Recording
from lagwise.io.time.clocks import Timing
from lagwise.io.time.dates import DAY, MONTH, as_duration
from lagwise.io.time.spacing import SECONDS, measure, shared_ticks
from lagwise.wording import counted

_RULE = re.compile(r"(\d{1,9}(?:\.\d+)?)?\s*([a-zA-Z]*)(?::(mean|sum|last|max|min|median))?")
_UNITS = {name: unit for unit in SECONDS for name in (unit, f"{unit}s", f"{unit}ly")} | {
    **{"y": "year", "q": "quarter", "mo": "month", "w": "week", "d": "day", "daily": "day"},
    **{"h": "hour", "min": "minute", "s": "second", "sec": "second", "ms": "millisecond"},
}
_ROUND_STEPS = (
    (1, "second"),
    (10, "second"),
    (1, "minute"),
    (10, "minute"),
    (1, "hour"),
    (1, "day"),
)
_MONDAY = np.datetime64("1970-01-05", "us")


def resample(recording: Recording, rule: str) -> Recording:
    """One row for each period of `rule`: the mean (or `:sum`, ..), or the commonest category."""
    size, unit, how = _parse(rule)
    given, weights = len(recording.trial), None
    if recording.held:
        recording, weights = _at_every_start(recording, size, unit)
    fine = timing = recording.clock
    if unit and size * SECONDS[unit] >= DAY:  # days start at the local midnight
        timing = replace(timing, times=timing.local, offsets=None, zone="")
    coarse = replace(timing, times=period_starts(timing, size, unit))
    first = firsts(coarse.times, recording.trial)
    period = f"{size:g} {unit or timing.unit}{'' if size == 1 else 's'}"
    if first.sum() < 3:
        raise SettingError(
            f"Steps of {period} leave too few rows. Give {flag('resample')} a shorter one."
        )
    note = f"Resampled to the {how} of every {period}: {given:,} rows became {first.sum():,}."
    reduced = collapse(recording, coarse, how, [note], weights)
    if how != "sum" or (absent := _beside_absent_rows(fine, recording.trial, size, unit)) is None:
        return reduced
    starts, lost = np.flatnonzero(first), np.zeros(first.sum(), dtype=bool)
    for column, summed in zip(recording.columns, reduced.columns, strict=True):
        if column.is_series and not column.categories:
            partial = np.logical_or.reduceat(absent | np.isnan(column.values), starts)
            lost |= partial & ~np.isnan(summed.values)
            summed.values[partial] = np.nan
    if lost.any():
        count = counted(int(lost.sum()), "period")
        reduced.notes.append(f"A sum that lacks some of its readings is a gap, as in {count} here.")
    return reduced


def in_even_steps(log: Recording) -> Recording:
    """Values logged on change, at the round step that is just below the usual wait for one."""
    wait = np.median(np.diff(log.clock.times) / np.timedelta64(1, "s"))
    steps = [(size * SECONDS[unit], f"{size} {unit}") for size, unit in _ROUND_STEPS]
    return resample(log, max((one for one in steps if one[0] <= wait), default=steps[0])[1])


def _at_every_start(
    recording: Recording, size: float, unit: str | None
) -> tuple[Recording, Floats]:
    """Held values with a row at the start of each period too, and how long each row lasts."""
    timing = recording.clock
    ends = period_starts(timing, size, unit)[[0, -1]]
    assert unit is not None  # a clock of dates takes no plain number
    # Half a period apart, probes miss none of them, however the months differ.
    stride = np.timedelta64(int(np.clip(size * SECONDS[unit] * 5e5, 1, 2**60)), "us")
    require_size((ends[1] - ends[0]) / stride / 2, len(recording.columns), chosen=True)
    probes = np.arange(timing.times[0], timing.times[-1], stride)
    probed = timing.take(np.searchsorted(timing.times, probes, side="right") - 1)
    by_day = timing.offsets is not None and size * SECONDS[unit] >= DAY
    ahead = probed.offsets if by_day else np.timedelta64(0, "us")
    starts = period_starts(replace(probed, times=probes + ahead), size, unit) - ahead
    times = np.union1d(timing.times, starts[starts > timing.times[0]])
    filled = recording.take(np.searchsorted(timing.times, times, side="right") - 1)
    lengths = np.append(np.diff(times).astype(float), 1)
    return replace(filled, timing=replace(filled.clock, times=times)), lengths


def in_rounds(recording: Recording) -> Recording:
    """One row for each round, if the series have rows of their own, a few moments apart."""
    timing, rows = recording.timing, []
    for column in recording.columns if timing else ():
        if column.is_series:
            rows.append(np.flatnonzero(~np.isnan(column.values)))
            if 1.5 * len(rows[-1]) > len(recording.trial):
                return recording
    if timing is None or len(rows) < 2 or not len(filled := np.concatenate(rows)):
        return recording
    series = np.repeat(np.arange(len(rows)), list(map(len, rows)))
    found = shared_ticks(recording.trial[filled] * len(rows) + series, timing.take(filled))
    if found is None:
        return recording
    kept, first = np.unique(filled, return_index=True)
    ticks = replace(timing.take(kept), times=found[0][first])
    return collapse(recording.take(kept), ticks, "last", [found[1]])


def firsts(times: Array, trial: Ints) -> Bools:
    """Which rows begin a run of equal times."""
    return np.append(True, (times[1:] != times[:-1]) | (np.diff(trial) != 0))


def collapse(
    recording: Recording, timing: Timing, how: str, notes: list[str], weights: Floats | None = None
) -> Recording:
    """One row for each run of equal times."""
    first = firsts(timing.times, recording.trial)
    bins = np.cumsum(first) - 1
    return replace(
        recording,
        columns=[replace(c, values=_reduce(c, bins, how, weights)) for c in recording.columns],
        trial=recording.trial[first],
        timing=timing.take(first),
        notes=[*recording.notes, *notes],
    )


def _beside_absent_rows(timing: Timing, trial: Ints, size: float, unit: str | None) -> Bools | None:
    """The rows next to a step of their period that has no row. None for a log of events.

    A step that never has a row, such as the night of a shop, is not absent.
    """
    if not firsts(timing.times, trial).all():
        return None
    try:
        spacing = measure(timing, trial)
    except DataError:
        return None
    clock, dated = spacing.clock, timing.times.dtype.kind == "M"
    times = timing.local if unit and size * SECONDS[unit] >= SECONDS["day"] else timing.times
    seconds = clock.size * SECONDS.get(clock.unit.removeprefix("business "), 1)
    step = as_duration(np.array(seconds)) if dated else np.median(np.diff(times) / spacing.moves)
    if dated and seconds >= MONTH:
        times = times.astype("M8[M]").astype("M8[us]") + np.timedelta64(14, "D")
    ticks = np.rint((times - times[0]) / step)
    # A schedule shows once it has come round a few times.
    cycles = [rows for rows in clock.periods if rows % 1 == 0 and 3 * rows < np.ptp(ticks)]
    cycle = 7 if clock.unit == BUSINESS_DAY else max(cycles, default=1) if seconds <= DAY else 1
    holes, absent = (spacing.moves > 1) | (np.diff(trial) != 0), np.zeros(len(trial), dtype=bool)
    own = period_starts(replace(timing, times=times), size, unit)
    for way, open_ended in ((1, np.append(holes, True)), (-1, np.append(True, holes))):
        inside = period_starts(replace(timing, times=times + way * step), size, unit) == own
        absent |= open_ended & inside & np.isin((ticks + way) % cycle, ticks % cycle)
    return absent


def period_starts(timing: Timing, size: float, unit: str | None) -> Array:
    """The start of the period that each reading falls in. Weeks start on Monday."""
    times = timing.times
    months = max(1, round(size * SECONDS[unit] / MONTH)) if unit and SECONDS[unit] >= MONTH else 0
    if times.dtype.kind != "M":
        if unit and timing.unit not in SECONDS:
            raise SettingError(
                f"The data has no dates, so it has no {unit}s. Give {flag('resample')} a plain "
                "number: of rows, or of the clock's own units."
            )
        if timing.year_days and months:
            return _model_months(times, timing.year_days, months)
        size *= SECONDS[unit] / SECONDS[timing.unit] if unit else 1
        return np.floor(times / size + 1e-9) * size
    if unit is None:
        raise SettingError(f"The clock holds dates, so {flag('resample')} needs a unit, as in 6h.")
    if months:
        return times.astype(f"M8[{months}M]").astype("M8[us]")
    length = np.timedelta64(int(np.clip(round(size * SECONDS[unit] * 1e6), 1, 2**60)), "us")
    return np.asarray(_MONDAY + (times - _MONDAY) // length * length)


def _model_months(days: Floats, year_days: int, months: int) -> Floats:
    """The first day of each run of `months`, in a calendar whose years are all alike."""
    lengths = [30] * 12 if year_days == 360 else [31, year_days - 337, *(31, 30, 31, 30, 31) * 2]
    starts = np.cumsum([0, *lengths[:-1]])
    month = 12 * (days // year_days) + np.searchsorted(starts, days % year_days, side="right") - 1
    year, month = np.divmod(month // months * months, 12)
    return np.asarray(year * year_days + starts[month.astype(int)])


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


def _reduce(column: Column, bins: Ints, how: str, weights: Floats | None) -> Floats:
    """`weights` are how long each row lasts, if rows differ in that."""
    if not column.values.size:
        return column.values
    known = ~np.isnan(column.values)
    shares = known * (1.0 if weights is None else weights)
    if column.aside == THE_TRIAL:
        reduced = column.values[np.flatnonzero(np.diff(bins, prepend=-1))]
    elif column.categories:
        counts = np.zeros((bins[-1] + 1, len(column.categories)), dtype=np.float32)
        np.add.at(counts, (bins[known], column.values[known].astype(int)), shares[known])
        if column.categories[0] == NO_EVENT:  # an event counts, however brief
            counts[:, 0] = counts[:, 1:].sum(axis=1) == 0
        reduced = counts.argmax(axis=1)
    elif weights is not None and how == "mean":
        # About each period's lowest value, so that a value held throughout stays exactly itself.
        low = np.fmin.reduceat(column.values, np.flatnonzero(np.diff(bins, prepend=-1)))
        above = np.bincount(bins, shares * np.nan_to_num(column.values - low[bins]))
        reduced = low + above / np.maximum(np.bincount(bins, shares), 1)
    else:
        reduced = pd.Series(column.values).groupby(bins).agg(how).to_numpy()
    return np.where(np.bincount(bins, known) > 0, reduced, np.nan)
